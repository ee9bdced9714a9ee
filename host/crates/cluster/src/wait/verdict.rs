//! What a rule or a plugin says of one object.

use std::time::Duration;

use async_trait::async_trait;
use diagnostics::{Events, Result};
use manifest::{ChartDocument, WaitResource};
use serde_json::Value;

use crate::ApiType;

/// What a rule says of one object, with the reason.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Verdict {
    #[default]
    Ready,
    /// On its way.
    Waiting(String),
    /// In trouble that it often recovers from.
    Stuck(String),
    /// Beyond recovery, which ends the wait.
    Failed(String),
}

impl Verdict {
    pub(super) fn reason(&self) -> &str {
        match self {
            Self::Ready => "ready",
            Self::Waiting(why) | Self::Stuck(why) | Self::Failed(why) => why,
        }
    }

    /// Higher is worse.
    pub(super) fn severity(&self) -> u8 {
        match self {
            Self::Ready => 0,
            Self::Waiting(_) => 1,
            Self::Stuck(_) => 2,
            Self::Failed(_) => 3,
        }
    }

    pub(super) fn is_failed(&self) -> bool {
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
