//! One admitted request, and its run on the engine.

use std::sync::Arc;

use axum::body::Bytes;
use serde_json::{Value, json};
use tokio::sync::mpsc;

use crate::answer::describe;
use crate::query::Query;
use crate::state::{Screen, Server};
use diagnostics::{Class, Error, Event, EventKind, Events, Redactor};
use engine::{Output, Request, RunCommand};

pub struct Call {
    pub server: Arc<Server>,
    /// This request's own, so that the secrets it learns are dropped when it ends.
    pub redactor: Arc<Redactor>,
    /// The variable parts of the path.
    pub names: Vec<String>,
    pub query: Query,
    /// In lower case, with no parameters.
    pub content_type: String,
    pub body: Bytes,
    /// For a client that asked for events.
    pub stream: Option<mpsc::Sender<Event>>,
    pub record: Record,
}

/// What goes under `armada_run` in the answer, beside Armada's fields.
#[derive(Default)]
pub struct Record {
    pub result: Value,
    pub errors: Vec<Error>,
    /// Whether the run went as far as the releases, after which no failure counts as bad input.
    pub has_run: bool,
    warnings: Vec<Value>,
    text: Option<String>,
}

impl Call {
    /// Runs a command to its end, or until the server stops.
    pub async fn run(&mut self, command: RunCommand) -> Result<Output, Vec<Error>> {
        let (server, screen) = (self.server.clone(), self.screen()?);
        let settings = &server.settings;
        let mut connect = settings.connect.clone();
        let give_up_after = self.query.number("give_up_after")?.map(u64::from);
        connect.wait.give_up_after = give_up_after.map(std::time::Duration::from_secs);
        let mut run = server.runner.start(Request {
            command,
            connect,
            downloads: settings.downloads.clone(),
            allowlist: settings.allowlist.clone(),
            env: None,
            redactor: self.redactor.clone(),
        });
        while let Some(Some(event)) = server.stop.run_until_cancelled(run.next_event()).await {
            self.show(event);
        }
        run.cancel();
        while let Some(event) = run.next_event().await {
            self.show(event);
        }
        let output = run.result().await?;
        if let Output::Summary(summary) = &output {
            self.record.errors = summary.all_errors().cloned().collect();
        }
        (self.record.result, self.record.has_run) = (json!(output), true);
        self.record.text = screen.map(|screen| (settings.render)(&output, screen));
        Ok(output)
    }

    /// Does `work` outside a run, and shows its events.
    pub async fn with_events<T, F: Future<Output = T>>(
        &mut self,
        work: impl FnOnce(Events) -> F,
    ) -> T {
        let (sender, mut events) = mpsc::unbounded_channel();
        let ended = work(Events::new(self.redactor.clone(), move |event| {
            drop(sender.send(event))
        }))
        .await;
        while let Ok(event) = events.try_recv() {
            self.show(event);
        }
        ended
    }

    /// `None` unless the client asked for the result as text.
    fn screen(&self) -> Result<Option<Screen>, Error> {
        let length = |name| {
            Ok::<_, Error>(
                self.query
                    .number(name)?
                    .map(|it| it.clamp(1, 10_000) as usize),
            )
        };
        let screen = Screen {
            size: length("columns")?.zip(length("rows")?),
            colour: self.query.flag("colour")?,
        };
        Ok(self.query.flag("text")?.then_some(screen))
    }

    /// Logs an event, which is already masked, and streams it.
    fn show(&mut self, event: Event) {
        let chart = event.chart.as_deref();
        let line = |text: &str| self.redactor.line(text);
        match &event.kind {
            EventKind::Info(text) | EventKind::Finished { text, .. } => {
                tracing::info!(chart, "{}", line(text))
            }
            EventKind::Debug(text) => tracing::debug!(chart, "{}", line(text)),
            EventKind::Stuck { object, reason, .. } => {
                tracing::warn!(chart, "{}", line(&format!("{object}: {reason}")))
            }
            EventKind::PluginLog { plugin, line: text } => {
                tracing::info!(chart, plugin, "{}", line(text))
            }
            EventKind::Warning(warning) => {
                tracing::warn!(chart, "{}", line(&describe(warning)));
                let mut entry = json!(warning);
                entry["chart"] = chart.into();
                self.record.warnings.push(entry);
            }
            _ => {}
        }
        if let Some(stream) = &self.stream {
            drop(stream.try_send(event));
        }
    }

    /// The document that `--output json` would print, and the text if it was asked for.
    pub fn into_document(self, command: &str) -> Value {
        let Record {
            result,
            errors,
            has_run,
            warnings,
            text,
        } = self.record;
        for error in &errors {
            tracing::error!(
                code = error.code.id,
                "{}",
                self.redactor.line(&describe(error))
            );
        }
        let is_input = !has_run && errors.iter().any(|error| error.code.class == Class::Input);
        let mut document = json!({
            "version": 1,
            "command": command,
            "ok": errors.is_empty(),
            "exit_code": if is_input { 2 } else { u8::from(!errors.is_empty()) },
            "result": result,
            "errors": errors,
            "warnings": warnings,
        });
        if let Some(text) = text {
            document["text"] = text.into();
        }
        document
    }
}
