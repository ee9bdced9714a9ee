//! Pure readiness rules, and the engine that feeds them from watches.
//!
//! `plan` says which objects a chart waits for and `rules` when each is ready; neither does I/O.
//! `look` applies both to what `view` shows of the cluster, and `follow` repeats that at each change.

mod blocked;
mod engine;
mod evaluate;
mod evidence;
mod monitor;
mod plan;
mod readiness;
mod rules;
mod status;
mod stuck;
mod view;

use std::collections::BTreeSet;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

pub use blocked::PendingRevision;
pub use engine::{Wait, WaitEngine};
pub use readiness::Readiness;

use crate::ApiType;
use diagnostics::{Events, Result};
use manifest::{ChartDocument, WaitResource};

/// Settings that hold for every chart of a run.
#[derive(Debug, Clone, Copy, Default)]
pub struct WaitOptions {
    /// Whether an explanation may quote a container's log.
    pub pod_logs: bool,
    /// Overrides each chart's `wait.give_up_after`.
    pub give_up_after: Option<Duration>,
}

/// The revision to wait for.
#[derive(Debug, Clone, Default)]
pub struct WaitTarget {
    /// Its rendered objects, hooks aside.
    pub objects: Vec<Value>,
    /// Its Jobs that an earlier run saw complete.
    pub jobs_seen_complete: BTreeSet<String>,
    /// Someone else wrote it, so a Job that is gone is taken to have completed.
    pub adopted: bool,
    /// This run has just changed it, so no verdict counts before a consistent read.
    pub written: bool,
}

/// What a rule says of one object, with the reason.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    Ready,
    /// On its way.
    Waiting(String),
    /// In trouble that it often recovers from.
    Stuck(String),
    /// Beyond recovery, which ends the wait.
    Failed(String),
}

impl Verdict {
    fn reason(&self) -> &str {
        match self {
            Self::Ready => "ready",
            Self::Waiting(why) | Self::Stuck(why) | Self::Failed(why) => why,
        }
    }

    /// Higher is worse.
    fn severity(&self) -> u8 {
        match self {
            Self::Ready => 0,
            Self::Waiting(_) => 1,
            Self::Stuck(_) => 2,
            Self::Failed(_) => 3,
        }
    }

    fn is_failed(&self) -> bool {
        matches!(self, Self::Failed(_))
    }
}

/// A plugin's verdict, and when to ask again even if the object does not change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub ask_again: Option<Duration>,
}

/// Rules for custom resources that come from outside.
#[async_trait]
pub trait Waiters: Send + Sync {
    /// `None` if no plugin is named by the entry or claims the type.
    async fn judge(
        &self,
        kind: &ApiType,
        entry: Option<&WaitResource>,
        chart: &ChartDocument,
        object: &Value,
        events: &Events,
    ) -> Option<Result<Judgement>>;
}
