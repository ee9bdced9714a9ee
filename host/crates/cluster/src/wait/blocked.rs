//! Explaining a write that blocks: Helm and Tiller say nothing while they wait for hooks or pods.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::monitor::Monitor;
use super::plan::{Check, CheckRole, OwnObject, WaitPlan};
use super::status::ObjectStatus;
use super::{Verdict, Wait, WaitTarget};
use crate::KubeObject;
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
    pub async fn monitor_write(&self, pending: &PendingRevision) -> Error {
        let mut monitor = self.monitor.lock().await;
        monitor.reset_progress();
        match self.until_failed(&mut monitor, pending).await {
            Ok(fatal) => monitor
                .error(&fatal)
                .await
                .details(self.hook_deadlock(&monitor, pending)),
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
    pub async fn explain(&self, pending: &PendingRevision) -> Vec<String> {
        let mut monitor = self.monitor.lock().await;
        monitor.abort_reports();
        monitor.evaluator.invalidate();
        let evaluate = async { evaluate(&mut monitor, &self.plan_of(pending).await?).await };
        if !matches!(timeout(EXPLAIN_TIMEOUT, evaluate).await, Ok(Ok(()))) {
            return Vec::new();
        }
        let mut lines = monitor
            .diagnostics
            .details(&monitor.statuses.not_ready())
            .await;
        lines.extend(self.hook_deadlock(&monitor, pending));
        lines
    }

    async fn until_failed(
        &self,
        monitor: &mut Monitor,
        pending: &PendingRevision,
    ) -> Result<ObjectStatus> {
        let plan = self.plan_of(pending).await?;
        let mut deadlock_check = Some(Instant::now() + HOOK_DEADLOCK_AFTER);
        loop {
            evaluate(monitor, &plan).await?;
            // What the write has not touched yet may be the very thing that it comes to fix.
            if let Some(fatal) = monitor.review(|status| status.is_written && !status.is_ended_hook)
            {
                return Ok(fatal);
            }
            let is_stuck = monitor
                .statuses
                .all()
                .any(|status| matches!(status.verdict, Verdict::Stuck(_)));
            match deadlock_check {
                Some(moment) if !is_stuck && Instant::now() < moment => {
                    monitor.statuses.recheck_at(moment)
                }
                Some(_) => {
                    if let Some(deadlock) = self.hook_deadlock(monitor, pending) {
                        monitor.evaluator.events.info(deadlock);
                        deadlock_check = None;
                    }
                }
                None => {}
            }
            monitor.changed().await;
        }
    }

    async fn plan_of(&self, pending: &PendingRevision) -> Result<WaitPlan> {
        let mut checks = self.plan(&pending.objects).await?.checks;
        checks.retain(|check| check.role == CheckRole::Own);
        for check in &mut checks {
            check.criteria.backend_waits = pending.deferred.is_some();
        }
        checks.extend(
            self.hooks(pending)
                .map(|hook| Check::of(&hook, CheckRole::Hook)),
        );
        Ok(WaitPlan {
            checks,
            ..WaitPlan::default()
        })
    }

    /// The hooks that a write can block on.
    fn hooks<'a>(
        &self,
        pending: &'a PendingRevision,
    ) -> impl Iterator<Item = OwnObject<'a>> + use<'a> {
        let hooks = OwnObject::all(&pending.hooks, &[], &self.chart.namespace).into_iter();
        hooks.filter(|hook| (hook.is_job() || hook.kind.is("", "Pod")) && !hook.object.is_test())
    }

    /// Says so if objects that are not ready keep hooks from starting, which they may depend on.
    fn hook_deadlock(&self, monitor: &Monitor, pending: &PendingRevision) -> Option<String> {
        let event = pending.deferred?;
        let (mut deferred, mut earlier) = (Vec::new(), Vec::new());
        for hook in self.hooks(pending) {
            match hook.object.hook_events().any(|one| one == event) {
                true => deferred.push(monitor.evaluator.name_of(&hook)),
                false => earlier.push(monitor.evaluator.name_of(&hook)),
            }
        }
        let not_ready = monitor.statuses.not_ready();
        let is_elsewhere = deferred.iter().any(|hook| monitor.statuses.has(hook))
            || not_ready
                .iter()
                .any(|status| earlier.contains(&status.name));
        let blocker = not_ready.iter().find(|status| status.own_job.is_none())?;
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

/// An evaluation that leaves out what the back end has yet to make.
async fn evaluate(monitor: &mut Monitor, plan: &WaitPlan) -> Result<()> {
    let evaluated = monitor.evaluate(plan, &WaitTarget::default()).await;
    monitor.statuses.retain(|status| status.object.is_some());
    evaluated
}
