//! An evaluation of a revision that is already there, to decide what to do with it.

use std::time::Duration;

use tokio::time::{Instant, timeout};

use super::monitor::Monitor;
use super::plan::{OwnObject, WaitPlan};
use super::{Wait, WaitTarget, rules};
use crate::locked;
use diagnostics::Result;

/// How long a single evaluation rides out an outage.
const READINESS_TIMEOUT: Duration = Duration::from_secs(90);

/// The longest pause that a plugin may add to a single evaluation.
const SETTLING: Duration = Duration::from_secs(15);

/// What one evaluation of a revision found.
#[derive(Debug, Clone, Default)]
pub struct Readiness {
    /// The namespace and name of each of its Jobs that failed, or is gone with its outcome unknown.
    pub failed_jobs: Vec<(String, String)>,
    /// Each object that is not ready, with the reason.
    pub not_ready: Vec<String>,
    /// When to evaluate again, if a plugin wants a moment before it trusts a status.
    pub settled_at: Option<Instant>,
}

impl Wait {
    /// One evaluation, with no waiting. It covers both the wait and the final check.
    pub async fn readiness(&self, target: &WaitTarget) -> Result<Readiness> {
        let mut monitor = self.monitor.lock().await;
        let plan = self.plan_with_implied(&target.objects).await?;
        let own = OwnObject::all(&target.objects, &[], &self.chart.namespace);
        let evaluation = async {
            loop {
                monitor.evaluate(&plan, target).await?;
                match Readiness::from_statuses(&mut monitor, &plan, &own).await {
                    Ok(readiness) => return Ok(readiness),
                    Err(error) => monitor.retry_outage(error).await?,
                }
            }
        };
        match timeout(READINESS_TIMEOUT, evaluation).await {
            Ok(readiness) => readiness,
            Err(_) => Err(monitor.timeout().await),
        }
    }
}

impl Readiness {
    /// The last evaluation's statuses, and what has become of the `own` Jobs that it passed over.
    async fn from_statuses(
        monitor: &mut Monitor,
        plan: &WaitPlan,
        own: &[OwnObject<'_>],
    ) -> Result<Self> {
        let not_ready = monitor.statuses.not_ready();
        locked(&monitor.evaluator.history).waited |= !not_ready.is_empty();
        monitor.warn();
        let failed = not_ready.iter().filter(|status| status.verdict.is_failed());
        let mut readiness = Self {
            failed_jobs: failed.filter_map(|status| status.own_job.clone()).collect(),
            not_ready: not_ready.iter().map(ToString::to_string).collect(),
            settled_at: monitor.evaluator.next_plugin_check(SETTLING),
        };
        for own in own.iter().filter(|own| own.is_job() && !plan.covers(own)) {
            let jobs = monitor.evaluator.view.select(&own.kind, &own.query).await?;
            if let Some(job) = jobs.first()
                && rules::judge(&own.kind, &job.value(), &rules::Criteria::default()).is_failed()
            {
                readiness
                    .failed_jobs
                    .push((job.namespace.to_string(), own.name.to_owned()));
            }
        }
        Ok(readiness)
    }
}
