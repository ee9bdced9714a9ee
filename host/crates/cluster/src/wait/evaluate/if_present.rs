//! Judges objects for the final check, which is more lenient with those that no wait names.

use std::sync::Arc;

use super::Evaluator;
use crate::store::{Object, Selector};
use crate::wait::plan::Check;
use crate::wait::status::{ObjectStatus, ObjectStatuses};
use crate::wait::{Verdict, rules};
use crate::{KubeObject, locked};
use diagnostics::{Result, code};

impl Evaluator {
    pub(super) async fn if_present(
        &mut self,
        check: &Check,
        statuses: &mut ObjectStatuses,
    ) -> Result<()> {
        let Selector::Name(name) = &check.query.selector else {
            return Ok(());
        };
        let mut status = match self.status_if_present(check, statuses).await {
            Ok(Some(status)) => status,
            Err(error) if check.criteria.implied && error.code == code::cluster::FORBIDDEN => {
                let name = self.name(&check.kind.kind, &check.query.namespace, name);
                let mut status = ObjectStatus::new(name, Verdict::Ready);
                status.pass_over(&format!("is not checked: {error}"));
                status
            }
            other => return other.map(drop),
        };
        status.is_own = true;
        if check.kind.is("batch", "Job") {
            status.own_job = Some((check.query.namespace.to_string(), name.to_string()));
        }
        statuses.add(status);
        Ok(())
    }

    async fn status_if_present(
        &mut self,
        check: &Check,
        statuses: &mut ObjectStatuses,
    ) -> Result<Option<ObjectStatus>> {
        let Some(object) = self.present_or_failed(check).await? else {
            return Ok(None);
        };
        let value = object.value();
        let is_being_deleted = value.is_terminating() && !check.kind.is("batch", "Job");
        // Whether a claim binds is for the native wait, or for the pods that use it, to find.
        if check.criteria.implied && check.kind.is("", "PersistentVolumeClaim") && !is_being_deleted
        {
            return Ok(None);
        }
        let mut status = self.examine(check, &object, &value, statuses).await?;
        if is_being_deleted {
            status.verdict = Verdict::Failed(
                "is being deleted; once it is gone, --redeploy makes it again".into(),
            );
        }
        if !check.criteria.implied || status.may_be_stale {
            return Ok(Some(status));
        }
        if let Some(why) = rules::reason_to_pass(&value, &status.verdict) {
            status.pass_over(&why);
        }
        let is_written = locked(&self.history).write_ended.is_some();
        match status.verdict {
            Verdict::Stuck(_) => drop(self.was_stuck.insert(status.name.clone())),
            // A crash loop looks like a normal start for a moment in each round.
            Verdict::Waiting(_) if !is_written && !self.was_stuck.contains(&status.name) => {
                status.verdict = Verdict::Ready;
            }
            _ => {}
        }
        Ok(Some(status))
    }

    /// The object, or a Job that was seen to fail before it deleted itself.
    async fn present_or_failed(&mut self, check: &Check) -> Result<Option<Arc<Object>>> {
        let present = self.view.select(&check.kind, &check.query).await?.pop();
        if present.is_some() || !check.kind.is("batch", "Job") {
            return Ok(present);
        }
        let deleted = self.view.deleted_job(&check.query).await;
        let has_failed = |job: &Arc<Object>| {
            rules::judge(&check.kind, &job.value(), &check.criteria).is_failed()
        };
        Ok(deleted
            .last
            .filter(|job| !deleted.is_behind && has_failed(job)))
    }
}
