//! The objects that a selector matches, less those that say nothing about the release.

use std::sync::Arc;

use super::Looker;
use crate::store::{Object, Owner, Pick};
use crate::wait::finding::Findings;
use crate::wait::plan::Check;
use crate::wait::{Verdict, rules};
use crate::{ApiType, selector};
use diagnostics::Result;
use manifest::Version;

impl Looker {
    pub(super) async fn selected(
        &mut self,
        check: &Check,
        required: bool,
        findings: &mut Findings,
    ) -> Result<()> {
        let mut matched = false;
        for object in self.view.select(&check.kind, &check.query).await? {
            matched |= match &object.owner {
                _ if matches!(check.query.pick, Pick::Name(_)) => {
                    self.named(check, &object, findings).await?
                }
                Some(owner) if check.kind.is("", "Pod") => {
                    self.owned_pod(check, required, &object, owner, findings)
                        .await?
                }
                Some(owner) if check.kind.is("batch", "Job") && &*owner.kind == "CronJob" => false,
                _ => self.one_of_many(check, &object, findings).await?,
            };
        }
        if matched || !required || self.completed_and_left(check).await {
            return Ok(());
        }
        let (kind, namespace) = (&check.kind, &check.query.namespace);
        let (name, why) = match &check.query.pick {
            Pick::Name(name) => (self.name(&kind.kind, namespace, name), "does not exist"),
            Pick::Labels(labels) if !labels.is_empty() => (
                format!("{} with {}", kind.name(), selector(labels)),
                "nothing matches this selector",
            ),
            _ => (kind.name(), "there are none"),
        };
        let finding = self.absent(name, why, findings);
        findings.add(finding);
        Ok(())
    }

    async fn named(
        &mut self,
        check: &Check,
        object: &Arc<Object>,
        findings: &mut Findings,
    ) -> Result<bool> {
        let finding = self
            .examine(check, object, &object.value(), findings)
            .await?;
        findings.add(finding);
        Ok(true)
    }

    /// False if the object is left out.
    async fn one_of_many(
        &mut self,
        check: &Check,
        object: &Arc<Object>,
        findings: &mut Findings,
    ) -> Result<bool> {
        let (value, is_pod) = (object.value(), check.kind.is("", "Pod"));
        if rules::is_terminating(&value) {
            return Ok(self.is_complete(check, object));
        }
        if rules::is_test(&value) || is_pod && rules::is_evicted(&value) {
            return Ok(false);
        }
        let mut finding = self.examine(check, object, &value, findings).await?;
        if let Verdict::Failed(why) = &finding.verdict {
            // The back end waits for hooks, so one that failed belongs to another revision.
            let is_hook = rules::hook_events(&value).next().is_some();
            // A pod's owner replaces it, perhaps from a better spec.
            let is_replaceable = is_pod && object.owner.is_some();
            if is_hook || is_replaceable && value["status"]["phase"] == "Failed" {
                return Ok(false);
            }
            if is_replaceable {
                finding.verdict = Verdict::Stuck(why.clone());
            }
        }
        findings.add(finding);
        Ok(true)
    }

    async fn owned_pod(
        &mut self,
        check: &Check,
        required: bool,
        pod: &Arc<Object>,
        owner: &Owner,
        findings: &mut Findings,
    ) -> Result<bool> {
        if &*owner.kind == "Job" {
            return Ok(required && pod.value()["status"]["phase"] == "Succeeded");
        }
        // v2 leaves owned pods to their owners' entries, unless there is nothing else to wait for.
        if self.chart.version == Version::V2 && !required {
            return Ok(false);
        }
        if findings.has(&self.name(&owner.kind, &pod.namespace, &owner.name)) {
            return Ok(true);
        }
        // A ready pod does not vouch for a controller that is still rolling out.
        if let Some(kind) =
            ApiType::well_known("apps", &owner.kind).filter(|kind| kind.kind != "ReplicaSet")
        {
            let check = Check::named(kind, &pod.namespace, &owner.name);
            if let Some(controller) = self.view.select(&check.kind, &check.query).await?.first() {
                return self.one_of_many(&check, controller, findings).await;
            }
        }
        self.one_of_many(check, pod, findings).await
    }

    async fn completed_and_left(&mut self, check: &Check) -> bool {
        if !check.kind.is("batch", "Job") {
            return false;
        }
        let last = self.view.departed(&check.query).await.last;
        last.is_some_and(|job| self.is_complete(check, &job))
    }

    /// Whether it is a Job, not from before the write, that has completed.
    fn is_complete(&self, check: &Check, job: &Object) -> bool {
        check.kind.is("batch", "Job")
            && !self.view.is_old(&check.kind, job)
            && rules::judge(&check.kind, &job.value(), &check.terms) == Verdict::Ready
    }
}
