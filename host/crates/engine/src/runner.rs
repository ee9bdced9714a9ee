//! The one entry point: it starts runs, and holds what they share.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use diagnostics::{Error, Event, Events, code};
use fetch::{Env, net::Net};
use plugin::{Sandbox, bundle::Trust};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::command;
use crate::connection::RunContext;
use crate::helm_slots::HelmSlots;
use crate::observers::Observers;
use crate::output::{Mask, Output};
use crate::request::Request;

/// Lives as long as the process. Its runs go on side by side, within its limits.
pub struct Runner {
    env: Env,
    cache_dir: PathBuf,
    helm_slots: HelmSlots,
    sandbox: Sandbox,
}

/// A run in progress. Dropping it ends the run at once; [`Run::cancel`] ends it in good order.
pub struct Run {
    /// `None` marks the end, since a watch may hold a sender for longer than the run lasts.
    events: mpsc::UnboundedReceiver<Option<Event>>,
    cancel: CancellationToken,
    result: JoinHandle<Option<Result<Output, Vec<Error>>>>,
    _abort: DropGuard,
}

impl Runner {
    /// `concurrency` is how many Helm processes may be starting at once, over all runs.
    pub fn new(env: Env, cache_dir: PathBuf, concurrency: Option<NonZeroUsize>) -> Self {
        Self {
            env,
            cache_dir,
            helm_slots: HelmSlots::new(concurrency),
            sandbox: Sandbox::default(),
        }
    }

    /// Starts a run. Call it within a tokio runtime.
    pub fn start(&self, request: Request) -> Run {
        let (sender, events) = mpsc::unbounded_channel();
        let (sink, redactor) = (sender.clone(), request.redactor);
        let sink = Events::new(redactor.clone(), move |event| drop(sink.send(Some(event))));
        let env = request.env.unwrap_or_else(|| self.env.clone());
        let mut allowlist = request.allowlist;
        if Trust::is_required(request.command.trust(), &env) {
            allowlist.restrict_env();
        }
        let (cancel, abort) = (CancellationToken::new(), CancellationToken::new());
        let cx = RunContext {
            net: Net::new(request.downloads, env, sink.clone()).with_allowlist(allowlist),
            connect: request.connect,
            cache_dir: self.cache_dir.clone(),
            helm_slots: self.helm_slots.clone(),
            sandbox: self.sandbox.clone(),
            cancel: cancel.clone(),
            events: sink,
            observers: Observers::new(request.command.observed_as()),
            began: tokio::time::Instant::now(),
        };
        let runtime = tokio::runtime::Handle::current();
        let _abort = abort.clone().drop_guard();
        // On a thread of its own, so that parsing a large site does not hold up other runs.
        let result = tokio::task::spawn_blocking(move || {
            let run = abort.run_until_cancelled(async {
                let result = Box::pin(command::run(request.command, &cx)).await;
                cx.observers.finish(&result).await;
                result
            });
            let mut result = runtime.block_on(run);
            result.mask(&redactor);
            drop(sender.send(None));
            result
        });
        Run {
            events,
            cancel,
            result,
            _abort,
        }
    }
}

impl Run {
    /// The next event, already masked, or `None` once the run has ended.
    pub async fn next_event(&mut self) -> Option<Event> {
        let event = self.events.recv().await.flatten();
        if event.is_none() {
            self.events.close();
        }
        event
    }

    /// Starts no further write, stops those in progress, and frees the lock.
    pub fn cancel(&self) {
        self.cancel.cancel();
    }

    /// The result, already masked. An error means that no release was tried.
    pub async fn result(self) -> Result<Output, Vec<Error>> {
        let ended_early = || Err(Error::new(code::run::INTERNAL, "the run ended early").into());
        self.result.await.ok().flatten().unwrap_or_else(ended_early)
    }
}
