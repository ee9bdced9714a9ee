//! What every stage of the pipeline has at hand for one release.

use std::sync::Arc;

use cluster::wait::Wait;
use diagnostics::{Phase, Result};
use manifest::{Action, DriftMode};
use plugin::{ActionCall, ActionPhase, ReleaseContext};
use release::{CallContext, Policy, Release, ReleaseLabels, interrupted};
use tokio::sync::OwnedSemaphorePermit;

use crate::connection::{Connection, Writer};
use crate::drift::DriftCheck;
use crate::progress::ChartProgress;
use crate::site::{PreparedSite, Target};

/// The plugin calls of one phase, in order.
pub type PhaseActions<'a> = (ActionPhase, &'a [Action]);

/// One release on its way through the pipeline.
pub struct ReleaseReconciler<'a> {
    pub site: &'a PreparedSite,
    pub connection: &'a Connection,
    pub target: &'a Target,
    pub progress: ChartProgress,
    pub wait: Wait,
    pub lock_id: String,
}

impl<'a> ReleaseReconciler<'a> {
    pub fn new(site: &'a PreparedSite, target: &'a Target, mut progress: ChartProgress) -> Self {
        progress.enter(Phase::Observing);
        Self::unannounced(site, target, progress)
    }

    /// Enters no phase, so the chart shows as running only if a later step does.
    pub fn unannounced(
        site: &'a PreparedSite,
        target: &'a Target,
        progress: ChartProgress,
    ) -> Self {
        Self {
            site,
            connection: &site.connection,
            target,
            wait: new_wait(site, target, &progress),
            progress,
            lock_id: site.lock_id(),
        }
    }

    /// Forgets what the wait has seen, before it turns to another revision.
    pub fn restart_wait(&mut self) {
        self.wait = new_wait(self.site, self.target, &self.progress);
    }

    /// A call with what is left of the chart's timeout.
    pub fn call(&self) -> CallContext {
        self.connection
            .call(self.progress.left(), &self.progress.events)
    }

    /// Queues for a slot of `--concurrency`.
    pub async fn slot(&mut self) -> Result<OwnedSemaphorePermit> {
        let round_trip = self.connection.cluster.round_trip();
        if let Some(slot) = self.connection.helm_slots.try_acquire(round_trip) {
            return Ok(slot);
        }
        let slot = async { self.connection.helm_slot().await.ok_or_else(interrupted) };
        self.progress
            .queued(self.connection.unless_stopped(slot))
            .await
    }

    /// The latest revision, from the run's bulk reading.
    pub async fn get_cached(&self) -> Result<Option<Release>> {
        let latest = self
            .connection
            .releases()
            .get_cached(&self.target.desired.id);
        self.connection.unless_stopped(latest).await
    }

    /// The latest revision, read now.
    pub async fn observe(&self) -> Result<Option<Release>> {
        let latest = self.connection.releases().observe(&self.target.desired.id);
        self.connection.unless_stopped(latest).await
    }

    pub fn policy(&self) -> Policy<'_> {
        let options = &self.site.options;
        Policy {
            protected: self.target.chart.protected,
            purge_failed: options.purge_failed,
            redeploy: options.redeploy,
            retry_failed_jobs: options.retry_failed_jobs,
            lock: &self.lock_id,
            timeout: self.target.timeout,
        }
    }

    pub fn drift_mode(&self) -> DriftMode {
        self.site
            .options
            .drift
            .unwrap_or(self.target.chart.drift.mode)
    }

    /// The comparison with live objects, by the chart's rules and what `release` records as expected.
    pub fn drift_check<'b>(&'b self, release: &'b Release) -> DriftCheck<'b> {
        DriftCheck {
            connection: self.connection,
            id: &release.id,
            mode: self.drift_mode(),
            ignore: &self.target.chart.drift.ignore,
            expected: &release.labels.expected,
            events: &self.progress.events,
        }
    }

    /// `labels`, with those that say whose the release is.
    pub fn with_owner(&self, labels: ReleaseLabels) -> ReleaseLabels {
        ReleaseLabels {
            owner: Some(self.site.owner()),
            protected: self.target.chart.protected.is_some(),
            labels_namespace: self
                .site
                .site
                .namespace_labels
                .contains_key(&self.target.chart.namespace),
            ..labels
        }
    }

    /// Calls the plugins of one phase. `disturbs` is marked before their first write to the cluster.
    pub async fn act(
        &mut self,
        (phase, actions): PhaseActions<'_>,
        context: &Arc<ReleaseContext>,
        mut disturbs: Option<&mut Release>,
        writer: &Writer,
    ) -> Result<()> {
        for action in actions {
            writer.check().await?;
            let call = ActionCall {
                phase,
                chart: &self.target.chart,
                context,
                deadline: self.progress.deadline,
                events: &self.progress.events,
            };
            let mark = writer.mark_disturbed(disturbs.as_deref_mut());
            let queued = writer
                .unless_stopped(self.site.plugins.act(action, call, mark))
                .await?;
            self.progress.deadline += queued;
        }
        Ok(())
    }
}

fn new_wait(site: &PreparedSite, target: &Target, progress: &ChartProgress) -> Wait {
    let (chart, waiters) = (Arc::clone(&target.chart), Arc::new(site.plugins.clone()));
    site.connection
        .waits
        .begin(chart, Some(waiters), progress.events.clone())
}
