//! The objects that a release's manifest names, which must be accounted for even when gone.

use std::time::Duration;

use super::Evaluator;
use crate::KubeObject;
use crate::store::Selector;
use crate::wait::plan::Check;
use crate::wait::status::{ObjectStatus, ObjectStatuses};
use crate::wait::{Verdict, WaitTarget, rules};
use diagnostics::Result;

/// How long the watch may take to tell how a Job ended, once a read has shown that it is gone.
const DELETION_EVENT_TIMEOUT: Duration = Duration::from_secs(10);

impl Evaluator {
    pub(super) async fn own(
        &mut self,
        check: &Check,
        target: &WaitTarget,
        statuses: &mut ObjectStatuses,
    ) -> Result<()> {
        let Selector::Name(name) = &check.query.selector else {
            return Ok(());
        };
        let title = self.name(&check.kind.kind, &check.query.namespace, name);
        let is_job = check.kind.is("batch", "Job");
        let mut status = match self.view.select(&check.kind, &check.query).await?.first() {
            Some(object) => {
                let value = object.value();
                let mut status = self.examine(check, object, &value, statuses).await?;
                if is_job && value.is_terminating() && self.view.is_old(&check.kind, object) {
                    status.verdict =
                        Verdict::Waiting("is of an earlier revision, and being deleted".into());
                }
                status
            }
            None if is_job => self.gone_job(check, name, title, target, statuses).await?,
            None => self.absent(title, "does not exist", statuses),
        };
        status.is_own = true;
        if is_job {
            status.own_job = Some((check.query.namespace.to_string(), name.to_string()));
            if status.is_ready() && self.records_jobs {
                self.completed
                    .send_if_modified(|jobs| jobs.insert(name.to_string()));
            }
        }
        statuses.add(status);
        Ok(())
    }

    async fn gone_job(
        &mut self,
        check: &Check,
        name: &str,
        title: String,
        target: &WaitTarget,
        statuses: &mut ObjectStatuses,
    ) -> Result<ObjectStatus> {
        let deleted = self.view.deleted_job(&check.query).await;
        let pending = deleted.is_behind && self.within(DELETION_EVENT_TIMEOUT, &title, statuses);
        // Until the watch has caught up, the last Job of this name may be an earlier revision's.
        if let Some(job) = deleted.last.as_ref().filter(|_| deleted.is_new || !pending) {
            let value = job.value();
            if matches!(
                rules::judge(&check.kind, &value, &check.criteria),
                Verdict::Ready | Verdict::Failed(_)
            ) {
                return self.examine(check, job, &value, statuses).await;
            }
        }
        let seen =
            target.jobs_seen_complete.contains(name) || self.completed.borrow().contains(name);
        let verdict = if seen || target.adopted && deleted.last.is_none() {
            Verdict::Ready
        } else if pending {
            Verdict::Waiting("is gone, and its outcome is not known yet".into())
        } else {
            Verdict::Failed("is gone, and no run saw it complete".into())
        };
        Ok(ObjectStatus::new(title, verdict))
    }

    /// A hook has a status only once this write has made it.
    pub(super) async fn hook(
        &mut self,
        check: &Check,
        statuses: &mut ObjectStatuses,
    ) -> Result<()> {
        let mut hook = self.view.select(&check.kind, &check.query).await?.pop();
        if hook.is_none() && check.kind.is("batch", "Job") {
            hook = self.view.deleted_job(&check.query).await.last;
        }
        if let Some(hook) = hook.filter(|hook| !self.view.is_old(&check.kind, hook)) {
            let value = hook.value();
            let mut status = self.examine(check, &hook, &value, statuses).await?;
            status.is_own = true;
            status.is_ended_hook = match check.kind.is("", "Pod") {
                true => value["status"]["phase"] == "Failed",
                false => rules::judge(&check.kind, &value, &check.criteria).is_failed(),
            };
            statuses.add(status);
        }
        Ok(())
    }
}
