//! Emits events, through the redactor.

use std::sync::Arc;

use jiff::Timestamp;

use crate::{Error, Event, EventKind, Redactor};

/// A cheap handle that masks events and passes them to a sink.
#[derive(Clone)]
pub struct Events {
    sink: Arc<dyn Fn(Event) + Send + Sync>,
    redactor: Arc<Redactor>,
    chart: Option<Arc<str>>,
}

impl Events {
    /// Sends every event to `sink`, which must not block.
    pub fn new(redactor: Arc<Redactor>, sink: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            sink: Arc::new(sink),
            redactor,
            chart: None,
        }
    }

    /// A handle that drops every event.
    pub fn silent() -> Self {
        Self::new(Arc::default(), |_| {})
    }

    /// A handle that drops every event, and still teaches this one's redactor.
    pub fn muted(&self) -> Self {
        Self::new(self.redactor.clone(), |_| {})
    }

    /// A handle whose events are tagged with a chart.
    pub fn for_chart(&self, chart: &str) -> Self {
        Self {
            chart: Some(self.redactor.line(chart).into()),
            ..self.clone()
        }
    }

    /// The redactor, which must be taught each secret as soon as it is read.
    pub fn redactor(&self) -> &Arc<Redactor> {
        &self.redactor
    }

    /// Masks an event and sends it on.
    pub fn emit(&self, kind: EventKind) {
        let kind = self.redactor.event(kind);
        (self.sink)(Event {
            at: Timestamp::now(),
            chart: self.chart.clone(),
            kind,
        });
    }

    /// Emits [`EventKind::Debug`].
    pub fn debug(&self, text: impl Into<String>) {
        self.emit(EventKind::Debug(text.into()));
    }

    /// Emits [`EventKind::Info`].
    pub fn info(&self, text: impl Into<String>) {
        self.emit(EventKind::Info(text.into()));
    }

    /// Emits [`EventKind::Warning`].
    pub fn warn(&self, warning: Error) {
        self.emit(EventKind::Warning(warning));
    }
}
