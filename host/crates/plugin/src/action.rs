//! Runs an action, before or after an install or an upgrade.

use std::sync::Arc;
use std::time::Duration;

use serde::Deserialize;
use tokio::time::Instant;

use crate::calls::settings;
use crate::live::WriteGate;
use crate::sandbox::CallSubject;
use crate::sandbox::bindings::action;
use crate::{Plugins, ReleaseContext};
use diagnostics::{Events, Result};
use manifest::{Action, ChartDocument};

/// When an action runs.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ActionPhase {
    PreInstall,
    PostInstall,
    #[default]
    PreUpgrade,
    PostUpgrade,
}

impl From<ActionPhase> for action::Phase {
    fn from(phase: ActionPhase) -> Self {
        match phase {
            ActionPhase::PreInstall => Self::PreInstall,
            ActionPhase::PostInstall => Self::PostInstall,
            ActionPhase::PreUpgrade => Self::PreUpgrade,
            ActionPhase::PostUpgrade => Self::PostUpgrade,
        }
    }
}

/// The release that an action runs for, and when it must end.
#[derive(Clone, Copy)]
pub struct ActionCall<'a> {
    pub phase: ActionPhase,
    pub chart: &'a ChartDocument,
    pub context: &'a Arc<ReleaseContext>,
    pub deadline: Instant,
    pub events: &'a Events,
}

impl Plugins {
    /// Runs one action. Dropping the future stops the plugin. `before_write` runs before its first
    /// write to the cluster, and not at all if it makes none. Returns how long it waited for
    /// other calls to free memory, which the caller adds to the chart's deadline.
    pub async fn act(
        &self,
        action: &Action,
        call: ActionCall<'_>,
        before_write: impl Future<Output = Result<()>>,
    ) -> Result<Duration> {
        let ActionCall { chart, events, .. } = call;
        let member = self.0.member(&action.plugin)?;
        let compiled = self.0.compiled(member, events).await?;
        let left = call.deadline.saturating_duration_since(Instant::now());
        let time = action.timeout.map_or(left, |timeout| timeout.min(left));
        let (write_gate, failed_to_prepare) = WriteGate::new(before_write);
        let mut scope = self.scope(member, chart, time, Some(write_gate), events);
        scope.subject = Some(CallSubject::of(chart, Some(call.context)));
        let clock = scope.clock.clone();
        let call = action::Call {
            phase: call.phase.into(),
            chart: chart.name.clone(),
            release: chart.release.clone(),
            namespace: chart.namespace.clone(),
            settings: settings(&action.with),
        };
        tokio::select! {
            biased;
            error = failed_to_prepare => Err(error),
            ended = compiled.run(&call, scope) => ended.map(|()| clock.time_queued()).map_err(|error| error.at(&action.at)),
        }
    }
}
