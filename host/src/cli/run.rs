//! Runs a command on the engine, and turns its result into a reply.

use std::num::NonZeroUsize;

use diagnostics::Error;
use engine::{ConnectOptions, Output, Request, RunCommand, Runner};
use fetch::{Allowlist, net::NetSettings};
use serde_json::json;

use super::context::{Context, Reply};
use crate::terminal;

/// All of a request but its command.
#[derive(Default)]
pub struct RunSettings {
    pub connect: ConnectOptions,
    pub downloads: NetSettings,
    pub allowlist: Allowlist,
    pub concurrency: Option<NonZeroUsize>,
}

impl RunSettings {
    /// Shows the run's events until it ends, and passes a signal on to it.
    pub async fn run(self, command: RunCommand, cx: &Context) -> Result<Output, Vec<Error>> {
        let mut run = runner(self.concurrency, cx).start(Request {
            command,
            connect: self.connect,
            downloads: self.downloads,
            allowlist: self.allowlist,
            env: None,
            redactor: cx.events.redactor().clone(),
        });
        while let Some(Some(event)) = cx.cancel.run_until_cancelled(run.next_event()).await {
            (cx.show)(event);
        }
        run.cancel();
        while let Some(event) = run.next_event().await {
            (cx.show)(event);
        }
        run.result().await
    }
}

pub fn runner(concurrency: Option<NonZeroUsize>, cx: &Context) -> Runner {
    Runner::new(cx.env.clone(), cx.cache_dir.clone(), concurrency)
}

pub fn reply(output: &Output, cx: &Context) -> Reply {
    let (errors, has_failed) = match output {
        Output::Summary(summary) => {
            let errors = Vec::from_iter(summary.all_errors().cloned());
            // The run may have changed the cluster, so no failure counts as bad input.
            let has_failed = !errors.is_empty();
            (errors, has_failed)
        }
        Output::Plan(plan) => (
            plan.charts
                .iter()
                .filter_map(|chart| chart.error.clone())
                .collect(),
            false,
        ),
        Output::Status(status) => (Vec::new(), !(status.matches && status.ready)),
        _ => (Vec::new(), false),
    };
    let text = terminal::output(output, terminal::Size::of(std::io::stdout()), cx.colour);
    Reply {
        errors,
        exit: has_failed.then_some(1),
        ..Reply::new(text, json!(output))
    }
}
