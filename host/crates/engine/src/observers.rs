//! Sends a run's events to the site's observers, in the background so that they cannot delay or fail it.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use cluster::locked;
use diagnostics::{Error, Events, code};
use futures::future::join_all;
use manifest::{Observer, RunEvent, Site};
use plugin::Plugins;
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::output::{ChartResult, Mask, Outcome, Output};

/// How long the end of a run waits for observers to take the events before `run.finished`.
const BACKLOG_TIME: Duration = Duration::from_secs(5);
/// How many different failures of one observer are shown.
const FAILURES_SHOWN: usize = 5;

/// The observers of one run. The default tells nobody.
#[derive(Clone, Default)]
pub struct Observers {
    /// The command's name, if it is one that observers are told of.
    command: Option<&'static str>,
    started: Arc<Mutex<Option<Started>>>,
}

struct Started {
    /// The fields that every event has.
    common: Value,
    events: Events,
    recipients: Vec<Arc<Recipient>>,
    /// One for each recipient, so that a slow one holds up no other.
    queues: Vec<mpsc::UnboundedSender<(RunEvent, Value)>>,
    tasks: JoinSet<()>,
}

struct Recipient {
    observer: Observer,
    plugins: Plugins,
    events: Events,
    failures: Mutex<BTreeSet<String>>,
}

impl Observers {
    pub fn new(command: Option<&'static str>) -> Self {
        Self {
            command,
            ..Self::default()
        }
    }

    /// Tells of the run's start, as soon as its plugins have been checked.
    pub fn start(&self, site: &Site, plugins: &Plugins, events: &Events) {
        let Some(command) = self.command.filter(|_| !site.observers.is_empty()) else {
            return;
        };
        let mut started = Started {
            common: json!({
                "command": command,
                "manifest": site.name,
                "environment": site.environment.as_ref().map(|it| &it.name),
            }),
            events: events.clone(),
            recipients: Vec::new(),
            queues: Vec::new(),
            tasks: JoinSet::new(),
        };
        for observer in &site.observers {
            let recipient = Arc::new(Recipient {
                observer: observer.clone(),
                plugins: plugins.clone(),
                events: events.clone(),
                failures: Mutex::default(),
            });
            let (queue, mut queued) = mpsc::unbounded_channel();
            started.recipients.push(recipient.clone());
            started.queues.push(queue);
            started.tasks.spawn(async move {
                while let Some((event, data)) = queued.recv().await {
                    recipient.tell(event, &data).await;
                }
            });
        }
        started.send(RunEvent::RunStarted, json!({}));
        *locked(&self.started) = Some(started);
    }

    /// Tells how a chart ended, unless nothing happened to it.
    pub fn chart_ended(&self, result: &ChartResult) {
        let event = match result.outcome {
            Outcome::Installed | Outcome::Upgraded | Outcome::Deleted => RunEvent::ChartSucceeded,
            Outcome::Repaired => RunEvent::ChartRepaired,
            Outcome::Failed => RunEvent::ChartFailed,
            _ => return,
        };
        let Some(started) = &*locked(&self.started) else {
            return;
        };
        let mut result = result.clone();
        result.mask(&started.events.redactor().always_masking());
        let data = json!({"chart": result.json()});
        started.send(event, data.clone());
        if result.rolled_back_to.is_some() {
            started.send(RunEvent::ChartRolledBack, data);
        }
    }

    /// Tells of the run's end. It takes at most [`BACKLOG_TIME`] and one call's time.
    pub async fn finish(&self, result: &Result<Output, Vec<Error>>) {
        let Some(mut started) = locked(&self.started).take() else {
            return;
        };
        started.queues.clear();
        let backlog = async { while started.tasks.join_next().await.is_some() {} };
        if tokio::time::timeout(BACKLOG_TIME, backlog).await.is_err() {
            started.tasks.shutdown().await;
            let message =
                "an observer has not kept up, and is not told of some of the run's events";
            started.events.warn(
                Error::new(code::plugin::NOT_NOTIFIED, message)
                    .hint("name fewer `events`; `run.finished` has every chart's result"),
            );
        }
        let (mut summary, mut errors) = match result {
            Ok(Output::Summary(summary)) => (
                Some(summary.clone()),
                summary.all_errors().cloned().collect(),
            ),
            Ok(_) => (None, Vec::new()),
            Err(errors) => (None, errors.clone()),
        };
        let redactor = started.events.redactor().always_masking();
        errors.mask(&redactor);
        summary.mask(&redactor);
        let data = json!({
            "ok": errors.is_empty(),
            "interrupted": errors.iter().any(|error| error.code == code::run::INTERRUPTED),
            "errors": errors,
            "result": summary,
        });
        let data = started.complete(RunEvent::RunFinished, data);
        let recipients = started.recipients.iter();
        join_all(recipients.map(|it| it.tell(RunEvent::RunFinished, &data))).await;
    }
}

impl Started {
    fn complete(&self, event: RunEvent, mut data: Value) -> Value {
        data["event"] = event.name().into();
        data["time"] = json!(jiff::Timestamp::now());
        for (key, value) in self.common.as_object().into_iter().flatten() {
            data[key] = value.clone();
        }
        data
    }

    fn send(&self, event: RunEvent, data: Value) {
        let data = self.complete(event, data);
        for queue in &self.queues {
            drop(queue.send((event, data.clone())));
        }
    }
}

impl Recipient {
    async fn tell(&self, event: RunEvent, data: &Value) {
        if !self.observer.events.contains(&event) {
            return;
        }
        let told = self
            .plugins
            .notify(&self.observer.call, event, data, &self.events);
        let Err(error) = told.await else {
            return;
        };
        let mut failures = locked(&self.failures);
        if failures.len() < FAILURES_SHOWN && failures.insert(error.message.clone()) {
            let error = error.context(format_args!("`{}` was not delivered", event.name()));
            self.events
                .warn(error.with_code(code::plugin::NOT_NOTIFIED));
        }
    }
}
