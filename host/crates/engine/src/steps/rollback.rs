//! Returns a release to an earlier revision, without losing data.

use cluster::KubeObject;
use diagnostics::{Error, Events, Phase, Result, code};
use release::deletions::Intent;
use release::{Release, ReleaseId, ReleaseLabels, Rollback, Status};
use serde_json::Value;

use super::applied::{AppliedObjects, clear_residue};
use super::restart::restart;
use super::stored_manifest::{as_served, store};
use crate::connection::{Connection, Writer};
use crate::deletions::Deletions;
use crate::drift::Refusal;
use crate::hook_data;
use crate::output::DataEntry;
use crate::progress::ChartProgress;
use crate::revision::Revision;

/// What a rollback will do.
pub struct RollbackPlan {
    pub latest: Revision,
    target: Revision,
    deletions: Deletions,
    /// The data that is deleted, and what is kept.
    pub data: Vec<DataEntry>,
    applied: AppliedObjects,
    to: Rollback,
}

impl RollbackPlan {
    pub async fn new(
        connection: &Connection,
        latest: Release,
        to: Rollback,
        events: &Events,
    ) -> Result<Self> {
        let target = Revision::read(connection, latest.at(to.revision), events)
            .await
            .map_err(|error| match error.code {
                code::release::RACE => {
                    let message = format!(
                        "release {} no longer has revision {}",
                        latest.id, to.revision
                    );
                    Error::new(code::release::NOT_FOUND, message)
                        .hint("`helm history` lists its revisions")
                }
                _ => error,
            })?;
        let latest = Revision::read_leniently(connection, latest, events).await?;
        let applied = AppliedObjects::read(connection, &latest, events).await?;
        let id = &latest.release.id;
        let deletions = Deletions::plan(
            connection,
            id,
            applied.dropped(target.objects(), id),
            Intent::Write,
            &[],
        )
        .await?;
        let mut data = hook_data::replaced(connection, id, &target.content, "rollback").await?;
        data.extend(deletions.entries());
        Ok(Self {
            data,
            latest,
            target,
            deletions,
            applied,
            to,
        })
    }

    /// Fails if it would overwrite a Secret's key that someone has changed.
    pub async fn check_secrets(&self, connection: &Connection, events: &Events) -> Result<()> {
        let (id, wanted) = (&self.latest.release.id, self.target.objects());
        let changed = self.applied.changed_secrets(connection, id, wanted, events);
        let latest = AppliedObjects {
            deployed: self.latest.objects().to_vec(),
            ..AppliedObjects::default()
        };
        Refusal::check(id, &changed.await?, events.redactor(), |finding| {
            (connection.releases().patches_three_way() || !latest.is_unchanged(finding, id))
                .then_some(Refusal::SecretRolledBack)
        })
    }

    /// Writes the earlier revision as the next one.
    pub async fn execute(&self, writer: &Writer, progress: &mut ChartProgress) -> Result<Revision> {
        progress.enter(Phase::RollingBack);
        let (before, events) = (&self.latest.release, &progress.events);
        let call = writer.call(progress.left(), events);
        let objects = self.store_manifests(writer).await?;
        if before.first_failed().is_some() {
            // A rollback patches from the latest revision, however little of that was applied.
            let from = AppliedObjects {
                deployed: objects,
                failed: self.applied.all(),
                ..AppliedObjects::default()
            };
            let stale = from
                .stale(writer, &before.id, self.target.objects(), events)
                .await?;
            let due = from.ahead_of_write(&stale, &before.id);
            from.patch_ahead(writer, before, &due, &call).await;
        }
        self.deletions.guard(writer, &call).await?;
        let rolled_back = writer
            .backend()
            .await?
            .rollback(before, self.to, &call)
            .await;
        // The new revision inherits the labels of its target, which describe work that is long done.
        let relabel = async |release: &mut Release, good: u32| {
            let labels = ReleaseLabels {
                inputs: release.labels.inputs.clone(),
                good: Some((release.revision, good)),
                residue: before.first_failed(),
                ..before.labels.lasting()
            };
            writer.update_labels(release, |old| *old = labels).await
        };
        if rolled_back.is_err()
            && let Ok(Some(mut failed)) = writer.releases().observe(&before.id).await
            && failed.revision > before.revision
            && failed.is_foreign()
            && failed.status != Status::Deployed
        {
            let _ = relabel(&mut failed, before.last_good().unwrap_or(0)).await;
        }
        let mut release = rolled_back?;
        progress.result.revision = Some(release.revision);
        progress.result.data = self.data.clone();
        relabel(&mut release, self.to.revision).await?;
        let mut restored = Revision::written(writer, release, events).await?;
        self.deletions.finish(writer, events).await?;
        clear_residue(writer, &self.applied, &mut restored, &call).await?;
        if self.to.recreate_pods && !writer.releases().recreates_pods() {
            restart(writer, &restored, events).await?;
        }
        Ok(restored)
    }

    /// Helm 3 refuses to patch a live object that the latest manifest lacks, and deletes only what
    /// that has (`Update` in pkg/kube/client.go). So it gets each of the release's objects that exists.
    async fn store_manifests(&self, writer: &Writer) -> Result<Vec<Value>> {
        let id = &self.latest.release.id;
        let mut latest = as_served(writer, self.latest.objects()).await?;
        let target = as_served(writer, self.target.objects()).await?;
        for object in self.applied.deployed.iter().chain(&target) {
            if object.find_in(&latest, &id.namespace).is_none()
                && let Some(objects) = writer.cluster.objects_like(object, &id.namespace).await?
                && let Ok(Some(live)) = objects.get(object.name()).await
                && ReleaseId::owner_of(&live).as_ref() == Some(id)
            {
                latest.push(object.clone());
            }
        }
        for (revision, objects) in [(&self.latest, &latest), (&self.target, &target)] {
            if revision.objects() != objects {
                store(writer, &revision.release, objects).await?;
            }
        }
        Ok(latest)
    }
}
