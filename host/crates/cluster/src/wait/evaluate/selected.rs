//! The objects that a selector matches, less those that say nothing about the release.

use std::sync::Arc;

use super::Evaluator;
use crate::store::{Object, OwnerReference, Selector};
use crate::wait::plan::Check;
use crate::wait::status::ObjectStatuses;
use crate::wait::{Verdict, rules};
use crate::{ApiType, KubeObject, selector};
use diagnostics::Result;
use manifest::Version;

impl Evaluator {
    pub(super) async fn selected(
        &mut self,
        check: &Check,
        required: bool,
        statuses: &mut ObjectStatuses,
    ) -> Result<()> {
        let mut matched = false;
        for object in self.view.select(&check.kind, &check.query).await? {
            matched |= match &object.owner {
                _ if matches!(check.query.selector, Selector::Name(_)) => {
                    let status = self
                        .examine(check, &object, &object.value(), statuses)
                        .await?;
                    statuses.add(status);
                    true
                }
                Some(owner) if check.kind.is("", "Pod") => {
                    self.owned_pod(check, required, &object, owner, statuses)
                        .await?
                }
                Some(owner) if check.kind.is("batch", "Job") && &*owner.kind == "CronJob" => false,
                _ => self.one_of_many(check, &object, statuses).await?,
            };
        }
        if matched || !required || self.completed_and_left(check).await {
            return Ok(());
        }
        let (kind, namespace) = (&check.kind, &check.query.namespace);
        let (name, why) = match &check.query.selector {
            Selector::Name(name) => (self.name(&kind.kind, namespace, name), "does not exist"),
            Selector::Labels(labels) if !labels.is_empty() => (
                format!("{} with {}", kind.name(), selector(labels)),
                "nothing matches this selector",
            ),
            _ => (kind.name(), "there are none"),
        };
        let status = self.absent(name, why, statuses);
        statuses.add(status);
        Ok(())
    }

    /// False if the object is left out.
    async fn one_of_many(
        &mut self,
        check: &Check,
        object: &Arc<Object>,
        statuses: &mut ObjectStatuses,
    ) -> Result<bool> {
        let (value, is_pod) = (object.value(), check.kind.is("", "Pod"));
        if value.is_terminating() {
            return Ok(self.is_complete(check, object));
        }
        if value.is_test() || is_pod && rules::is_evicted(&value) {
            return Ok(false);
        }
        let mut status = self.examine(check, object, &value, statuses).await?;
        if let Verdict::Failed(why) = &status.verdict {
            // The back end waits for hooks, so one that failed belongs to another revision.
            let is_hook = value.hook_events().next().is_some();
            // A pod's owner replaces it, perhaps from a better spec.
            let is_replaceable = is_pod && object.owner.is_some();
            if is_hook || is_replaceable && value["status"]["phase"] == "Failed" {
                return Ok(false);
            }
            if is_replaceable {
                status.verdict = Verdict::Stuck(why.clone());
            }
        }
        statuses.add(status);
        Ok(true)
    }

    async fn owned_pod(
        &mut self,
        check: &Check,
        required: bool,
        pod: &Arc<Object>,
        owner: &OwnerReference,
        statuses: &mut ObjectStatuses,
    ) -> Result<bool> {
        if &*owner.kind == "Job" {
            return Ok(required && pod.value()["status"]["phase"] == "Succeeded");
        }
        // v2 leaves owned pods to their owners' entries, unless there is nothing else to wait for
        // (`PodWait.get_exclude_reason` in Armada's `handlers/wait.py`).
        if self.chart.version == Version::V2 && !required {
            return Ok(false);
        }
        if statuses.has(&self.name(&owner.kind, &pod.namespace, &owner.name)) {
            return Ok(true);
        }
        // A ready pod does not vouch for a controller that is still rolling out.
        if let Some(kind) =
            ApiType::well_known("apps", &owner.kind).filter(|kind| kind.kind != "ReplicaSet")
        {
            let check = Check::named(kind, &pod.namespace, &owner.name);
            if let Some(controller) = self.view.select(&check.kind, &check.query).await?.first() {
                return self.one_of_many(&check, controller, statuses).await;
            }
        }
        self.one_of_many(check, pod, statuses).await
    }

    async fn completed_and_left(&mut self, check: &Check) -> bool {
        if !check.kind.is("batch", "Job") {
            return false;
        }
        let last = self.view.deleted_job(&check.query).await.last;
        last.is_some_and(|job| self.is_complete(check, &job))
    }

    /// Whether it is a Job, not from before the write, that has completed.
    fn is_complete(&self, check: &Check, job: &Object) -> bool {
        check.kind.is("batch", "Job")
            && !self.view.is_old(&check.kind, job)
            && rules::judge(&check.kind, &job.value(), &check.criteria) == Verdict::Ready
    }
}
