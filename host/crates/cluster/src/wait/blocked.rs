//! Explaining a write that blocks: Helm and Tiller say nothing while they wait for hooks or pods.

use crate::KubeObject;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::monitor::Monitor;
use super::plan::{Check, CheckRole, Own, WaitPlan};
use super::status::ObjectStatus;
use super::{Verdict, Wait, WaitTarget};
use diagnostics::{Error, Result};

/// After so long, a release that is not ready may well be waiting for its own hook.
const HOOK_DEADLOCK_AFTER: Duration = Duration::from_secs(20);
/// How long the explanation of a failure may keep its error waiting.
const EXPLAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// A revision that the back end is writing.
#[derive(Debug, Clone, Default)]
pub struct PendingRevision {
    /// Its rendered objects, hooks aside.
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
    /// The hooks' event, such as `post-install`, that the back end holds back until all is ready.
    pub deferred: Option<&'static str>,
}

impl Wait {
    /// Reports on the revision's hooks and objects for as long as the write blocks. Returns only
    /// if the write is not worth finishing.
    pub async fn monitor_write(&self, writing: &PendingRevision) -> Error {
        let mut monitor = self.monitor.lock().await;
        monitor.reset_progress();
        match self.until_failed(&mut monitor, writing).await {
            Ok(fatal) => monitor
                .error(&fatal)
                .await
                .details(self.cycle(&monitor, writing)),
            Err(error) => {
                monitor
                    .evaluator
                    .events
                    .debug(format!("cannot follow the write: {error}"));
                std::future::pending().await
            }
        }
    }

    /// Lines that say what a failed write was waiting for.
    pub async fn explain(&self, writing: &PendingRevision) -> Vec<String> {
        let mut monitor = self.monitor.lock().await;
        monitor.abort_reports();
        monitor.evaluator.invalidate();
        let evaluate = async { evaluate(&mut monitor, &self.plan_of(writing).await?).await };
        if !matches!(timeout(EXPLAIN_TIMEOUT, evaluate).await, Ok(Ok(()))) {
            return Vec::new();
        }
        let mut lines = monitor
            .diagnostics
            .details(&monitor.statuses.not_ready())
            .await;
        lines.extend(self.cycle(&monitor, writing));
        lines
    }

    async fn until_failed(
        &self,
        monitor: &mut Monitor,
        writing: &PendingRevision,
    ) -> Result<ObjectStatus> {
        let plan = self.plan_of(writing).await?;
        let mut suspicion = Some(Instant::now() + HOOK_DEADLOCK_AFTER);
        loop {
            evaluate(monitor, &plan).await?;
            // What the write has not touched yet may be the very thing that it comes to mend.
            if let Some(fatal) =
                monitor.review(|finding| finding.is_written && !finding.is_spent_hook)
            {
                return Ok(fatal);
            }
            let is_stuck = monitor
                .statuses
                .all()
                .any(|finding| matches!(finding.verdict, Verdict::Stuck(_)));
            match suspicion {
                Some(moment) if !is_stuck && Instant::now() < moment => {
                    monitor.statuses.recheck_at(moment)
                }
                Some(_) => {
                    if let Some(cycle) = self.cycle(monitor, writing) {
                        monitor.evaluator.events.info(cycle);
                        suspicion = None;
                    }
                }
                None => {}
            }
            monitor.changed().await;
        }
    }

    async fn plan_of(&self, writing: &PendingRevision) -> Result<WaitPlan> {
        let mut checks = self.plan(&writing.objects).await?.checks;
        checks.retain(|check| check.role == CheckRole::Own);
        checks.extend(
            self.hooks(writing)
                .map(|hook| Check::of(&hook, CheckRole::Hook)),
        );
        Ok(WaitPlan {
            checks,
            ..WaitPlan::default()
        })
    }

    /// The hooks that a write can block on.
    fn hooks<'a>(&self, writing: &'a PendingRevision) -> impl Iterator<Item = Own<'a>> + use<'a> {
        let hooks = Own::all(&writing.hooks, &[], &self.chart.namespace).into_iter();
        hooks.filter(|hook| (hook.is_job() || hook.kind.is("", "Pod")) && !hook.object.is_test())
    }

    /// Says so if objects that are not ready keep hooks from starting, which they may depend on.
    fn cycle(&self, monitor: &Monitor, writing: &PendingRevision) -> Option<String> {
        let event = writing.deferred?;
        let name = |hook: &Own| {
            monitor
                .evaluator
                .name(&hook.kind.kind, &hook.query.namespace, hook.name)
        };
        let (deferred, earlier): (Vec<Own>, Vec<Own>) = self
            .hooks(writing)
            .partition(|hook| hook.object.hook_events().any(|one| one == event));
        let (deferred, earlier): (Vec<String>, Vec<String>) = (
            deferred.iter().map(name).collect(),
            earlier.iter().map(name).collect(),
        );
        let not_ready = monitor.statuses.not_ready();
        let is_elsewhere = deferred.iter().any(|hook| monitor.statuses.has(hook))
            || not_ready
                .iter()
                .any(|finding| earlier.contains(&finding.name));
        let blocker = not_ready.iter().find(|finding| finding.own_job.is_none())?;
        (!deferred.is_empty() && !is_elsewhere).then(|| {
            format!(
                "with the native wait on, the {event} hooks ({}) start only once {} is ready; if it needs them, \
                 each waits for the other: set `wait.native.enabled: false`",
                deferred.join(", "),
                blocker.name
            )
        })
    }
}

/// A look that leaves out what the back end has yet to make.
async fn evaluate(monitor: &mut Monitor, plan: &WaitPlan) -> Result<()> {
    let looked = monitor.evaluate(plan, &WaitTarget::default()).await;
    monitor.statuses.retain(|finding| finding.object.is_some());
    looked
}
