//! What failed revisions and hand edits have left in the cluster, which Helm's next write would not undo.
//!
//! Helm patches from the last deployed revision (`prepareUpgrade` in pkg/action/upgrade.go), and for a
//! custom resource, like Tiller for any object, without reading the live one (`createPatch` in
//! pkg/kube/client.go).

use std::sync::Arc;

use cluster::KubeObject;
use cluster::live::{Cause, PatchScope, as_stored};
use diagnostics::{Events, Result, code};
use manifest::DriftMode;
use release::{CallContext, Release, ReleaseId};
use serde_json::Value;

use super::stored_manifest::{as_served, store};
use crate::connection::{Connection, Writer};
use crate::drift::{self, Finding, Refusal};
use crate::revision::Revision;

/// The objects of the revisions that may have left something in the cluster.
#[derive(Default)]
pub struct AppliedObjects {
    /// Those of the last deployed revision, which a write patches from.
    pub deployed: Vec<Value>,
    /// Those of the failed revisions since, and those that were patched in ahead of a write.
    pub failed: Vec<Value>,
    /// The revisions that a write starts from, where they name an API version that is no longer served.
    pub unserved: Vec<(Release, Vec<Value>)>,
}

impl AppliedObjects {
    pub async fn read(connection: &Connection, latest: &Revision, events: &Events) -> Result<Self> {
        let (release, mut applied) = (&latest.release, Self::default());
        // The revision before the first failed one is the last that was deployed.
        let first = match release.first_failed() {
            Some(failed) => failed.saturating_sub(1),
            None => release.revision,
        };
        let earlier = latest.earlier(connection, first.max(1)).await;
        let patched = earlier.iter().map(|(_, content)| content);
        let patched = patched
            .chain([&latest.content])
            .filter(|_| release.first_failed().is_some())
            .flat_map(|content| content.patched_objects());
        let patched = as_served(connection, &Vec::from_iter(patched)).await?;
        patched
            .iter()
            .for_each(|object| events.redactor().learn_object(object));
        let earlier = earlier.iter().map(|(revision, content)| {
            (
                *revision,
                content.readable_part().objects(events).unwrap_or_default(),
            )
        });
        for (revision, objects) in
            std::iter::once((release.revision, latest.objects().to_vec())).chain(earlier)
        {
            let (stored, objects) = (objects.clone(), as_served(connection, &objects).await?);
            if objects != stored
                && [Some(release.revision), release.last_deployed].contains(&Some(revision))
            {
                applied
                    .unserved
                    .push((release.at(revision), objects.clone()));
            }
            if Some(revision) == release.last_deployed {
                applied.deployed = objects;
            } else {
                let known = std::mem::take(&mut applied.failed);
                applied.failed = objects
                    .into_iter()
                    .filter(|object| !known.contains(object))
                    .collect();
                applied.failed.extend(known);
            }
        }
        applied.failed.extend(patched);
        Ok(applied)
    }

    /// Rewrites the stored manifests that name a removed API version, to use one that is served.
    pub async fn store_as_served(&self, writer: &Writer, events: &Events) -> Result<()> {
        for (revision, objects) in &self.unserved {
            events.info(format!(
                "moving revision {} to the API versions that the cluster serves",
                revision.revision
            ));
            store(writer, revision, objects).await?;
        }
        Ok(())
    }

    /// Each object that `next` does not have, once, and whether only failed revisions had it.
    pub fn dropped(&self, next: &[Value], id: &ReleaseId) -> Vec<(Value, bool)> {
        let (mut seen, mut dropped) = (next.to_vec(), Vec::new());
        for (at, object) in self.deployed.iter().chain(&self.failed).enumerate() {
            if object.find_in(&seen, &id.namespace).is_none() {
                seen.push(object.clone());
                dropped.push((object.clone(), at >= self.deployed.len()));
            }
        }
        dropped
    }

    pub fn all(&self) -> Vec<Value> {
        [&*self.deployed, &*self.failed].concat()
    }

    /// What these revisions have left in the live counterparts of `wanted`.
    pub async fn stale(
        &self,
        connection: &Connection,
        id: &ReleaseId,
        wanted: &[Value],
        events: &Events,
    ) -> Result<Vec<Finding>> {
        self.compare(connection, id, wanted, DriftMode::Ignore, events)
            .await
    }

    async fn compare(
        &self,
        connection: &Connection,
        id: &ReleaseId,
        wanted: &[Value],
        mode: DriftMode,
        events: &Events,
    ) -> Result<Vec<Finding>> {
        let check = drift::DriftCheck {
            connection,
            id,
            mode,
            ignore: &[],
            expected: &Default::default(),
            events,
        };
        Ok(check
            .run(wanted, &self.all(), drift::Reading::Fresh)
            .await?
            .drifted)
    }

    /// Whether the last deployed revision already has the wanted value, so that Helm's patch may skip the field.
    pub fn is_unchanged(&self, finding: &Finding, id: &ReleaseId) -> bool {
        let Some(deployed) = finding.object.find_in(&self.deployed, &id.namespace) else {
            return false;
        };
        finding
            .field()
            .is_none_or(|field| field.path.get(&as_stored(deployed)) == field.wanted.as_ref())
    }

    /// The keys of Secrets in `next` whose live value none of these revisions has set.
    pub async fn changed_secrets(
        &self,
        connection: &Connection,
        id: &ReleaseId,
        next: &[Value],
        events: &Events,
    ) -> Result<Vec<Finding>> {
        let secrets = Vec::from_iter(next.iter().filter(|it| it.is("", "Secret")).cloned());
        let mut found = self
            .compare(connection, id, &secrets, DriftMode::Force, events)
            .await?;
        found.retain(|finding| Refusal::of_loss(finding) == Some(Refusal::SecretChanged));
        Ok(found)
    }

    /// Of the drift from the next revision, what to patch before that is written: what the write
    /// would skip, or trip over. The revision's own changes wait for its pre-upgrade hooks.
    pub fn ahead_of_write(&self, drifted: &[Finding], id: &ReleaseId) -> Vec<Finding> {
        let is_due = |finding: &&Finding| match finding.field() {
            None => false,
            // The write may generate other values than its dry run did.
            Some(field) if field.cause == Cause::Stale && finding.object.kind() == "Secret" => {
                false
            }
            Some(field) => match finding.object.find_in(&self.deployed, &id.namespace) {
                Some(_) => self.is_unchanged(finding, id),
                None => field.wanted.is_none(),
            },
        };
        drifted.iter().filter(is_due).cloned().collect()
    }

    /// The same findings with the deployed revision's objects, so that a patch which has to widen
    /// brings in nothing of the next revision.
    pub fn towards_deployed(&self, mut findings: Vec<Finding>, id: &ReleaseId) -> Vec<Finding> {
        for finding in &mut findings {
            if let Some(deployed) = finding.object.find_in(&self.deployed, &id.namespace) {
                finding.object = Arc::new(deployed.clone());
            }
        }
        findings
    }

    /// Patches ahead of a write over `latest`. A failed patch is ignored, since the write or the
    /// comparison after it reports the problem.
    pub async fn patch_ahead(
        &self,
        writer: &Writer,
        latest: &Release,
        findings: &[Finding],
        call: &CallContext,
    ) {
        for findings in findings.chunk_by(|a, b| a.object == b.object) {
            let patch = async {
                if let Some(Finding { object, .. }) = findings.first()
                    && !self.deployed.contains(object)
                    && !self.failed.contains(object)
                {
                    match drift::patch_within(writer, &latest.id, findings, PatchScope::Field, call)
                        .await
                    {
                        Err(error) if error.code == code::cluster::REFUSED => {}
                        patched => return patched,
                    }
                    // A wider patch brings in fields of `object`. If the write then never began, they
                    // would pass for someone else's additions.
                    let content = writer.releases().content(latest).await?;
                    let manifest = content.manifest_with_patched(object);
                    writer
                        .backend()
                        .await?
                        .replace_manifest(latest, manifest)
                        .await?;
                }
                drift::patch(writer, &latest.id, findings, call).await
            };
            if let Err(error) = patch.await {
                call.events.debug(error.to_string());
            }
        }
    }
}

/// After a write: removes the fields that only earlier revisions had.
pub async fn clear_residue(
    writer: &Writer,
    applied: &AppliedObjects,
    written: &mut Revision,
    call: &CallContext,
) -> Result<()> {
    if written.release.labels.residue.is_none() {
        return Ok(());
    }
    let id = &written.release.id;
    let stale = applied
        .stale(writer, id, written.objects(), &call.events)
        .await?;
    drift::patch(writer, id, &stale, call).await?;
    writer
        .update_labels(&mut written.release, |labels| labels.residue = None)
        .await
}
