//! What can happen in a run, error codes, and the one redactor that every event passes.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

pub mod code;
mod error;
mod redact;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::Serialize;

pub use code::{Class, Code};
pub use error::{Error, Location, Result, causes, closest};
pub use redact::Redactor;

/// Something that happened, already masked and free of terminal escapes.
#[derive(Debug, Clone)]
pub struct Event {
    pub at: Timestamp,
    /// The chart document that it concerns, if any.
    pub chart: Option<Arc<str>>,
    pub kind: EventKind,
}

/// The kinds of [`Event`].
#[derive(Debug, Clone)]
pub enum EventKind {
    /// Shown only under `--debug`.
    Debug(String),
    Info(String),
    Warning(Error),
    /// A download moved on. The last event of each has `finished` set, after a failure too.
    Download {
        location: String,
        bytes: u64,
        total: Option<u64>,
        finished: bool,
    },
    /// The run is about to walk this many charts.
    Planned {
        charts: usize,
    },
    /// The chart entered a phase. `left` is what remains of its timeout, where one applies.
    Phase {
        phase: Phase,
        left: Option<Duration>,
    },
    /// The state of a wait changed. `reason` describes one object that is not ready.
    Waiting {
        ready: usize,
        total: usize,
        reason: String,
    },
    /// An object is in trouble that it may yet recover from.
    Stuck {
        object: String,
        reason: String,
        events: Vec<String>,
        log: Vec<String>,
    },
    /// A line that a plugin wrote.
    PluginLog {
        plugin: String,
        line: String,
    },
    /// The chart's turn is over. `text` is a short outcome, such as `upgraded to revision 3`.
    Finished {
        text: String,
        error: Option<Error>,
    },
}

/// Where a chart is on its way through a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Phase {
    Observing,
    /// Waiting for a slot of `--concurrency`. It is only announced, and no part of a result.
    Queued,
    /// Waiting for someone else's pending revision to end.
    Settling,
    Rendering,
    Purging,
    PreActions,
    Installing,
    Upgrading,
    Waiting,
    PostActions,
    Testing,
    RollingBack,
    Deleting,
}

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

    /// A handle whose events are tagged with a chart.
    pub fn for_chart(&self, chart: &str) -> Self {
        Self {
            chart: Some(chart.into()),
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
