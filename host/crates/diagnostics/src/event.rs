//! What a run reports while it works.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::error::Error;

/// Something that happened, already masked and free of terminal escapes.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    /// The chart document that it concerns, if any.
    pub chart: Option<Arc<str>>,
    #[serde(flatten)]
    pub kind: EventKind,
}

/// The kinds of [`Event`].
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "type", content = "data", rename_all = "kebab-case")]
pub enum EventKind {
    /// Shown only under `--debug`.
    Debug(String),
    Info(String),
    Warning(Error),
    /// A download made progress. The last event of each has `finished` set, after a failure too.
    Download {
        location: String,
        bytes: u64,
        total: Option<u64>,
        finished: bool,
    },
    /// The run is about to process this many charts.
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
    /// An object is failing, but may still recover.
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
    /// The chart is done. `text` is a short outcome, such as `upgraded to revision 3`.
    Finished {
        text: String,
        error: Option<Error>,
    },
}

/// The stage that a chart has reached.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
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
    /// Patching live objects that have drifted.
    Repairing,
    Waiting,
    PostActions,
    Testing,
    RollingBack,
    Deleting,
}
