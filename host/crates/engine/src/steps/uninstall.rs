//! Uninstalls a release.

use cluster::KubeObject;
use diagnostics::{Events, Result, code};
use release::deletions::Intent;
use release::{CallContext, Release, ReleaseId, Status, Uninstall, is_leftover_hook, remove_hooks};
use serde_json::Value;

use super::applied::AppliedObjects;
use super::stored_manifest::{as_served, store};
use crate::connection::{Connection, Writer};
use crate::deletions::Deletions;
use crate::revision::Revision;

/// The command that deletes one release.
pub fn delete_command(ReleaseId { namespace, name }: &ReleaseId) -> String {
    format!("armada-run delete --releases {name} --namespace {namespace}")
}

/// What an uninstall deletes: the objects of the last deployed revision and of the failed ones since.
#[derive(Default)]
pub struct UninstallPlan {
    pub deletions: Deletions,
    stored: Vec<Value>,
    /// What the latest revision's manifest must be, since an uninstall goes by that alone.
    objects: Vec<Value>,
    hooks: Vec<Value>,
}

impl UninstallPlan {
    pub async fn new(
        connection: &Connection,
        release: &Release,
        leaving: &[ReleaseId],
        events: &Events,
    ) -> Result<Self> {
        let latest = match Revision::read_leniently(connection, release.clone(), events).await {
            _ if release.status == Status::Uninstalled => return Ok(Self::default()),
            // A revision that cannot be decoded must still be deletable.
            Err(error) if error.code == code::release::UNREADABLE => return Ok(Self::default()),
            latest => latest?,
        };
        let applied = AppliedObjects::read(connection, &latest, events).await?;
        let served = as_served(connection, latest.objects()).await?;
        let mut dropped = Vec::from_iter(served.iter().map(|object| (object.clone(), false)));
        dropped.extend(applied.dropped(&served, &release.id));
        let deletions =
            Deletions::plan(connection, &release.id, dropped, Intent::Delete, leaving).await?;
        Ok(Self {
            objects: deletions.manifest(&served),
            deletions,
            hooks: latest.content.hook_objects().collect(),
            stored: latest.target.objects,
        })
    }

    /// Also waits until the objects are gone, or a new install would adopt one that is about to vanish.
    pub async fn execute(
        &self,
        writer: &Writer,
        release: &Release,
        how: Uninstall,
        call: &CallContext,
    ) -> Result<()> {
        // Once the record is gone, nothing knows of the hooks that would fail the next install.
        let is_in_the_way = |live: &Value| {
            let runs_once = !release::is_replaced_hook(live);
            is_leftover_hook(live) || runs_once && ["Job", "Pod"].contains(&live.kind())
        };
        remove_hooks(
            writer.cluster().await?,
            self.hooks.clone(),
            &release.id,
            call,
            is_in_the_way,
        )
        .await?;
        let is_for_delete = |hook: &Value| hook.hook_events().any(|it| it.ends_with("-delete"));
        let runs_hooks = !how.no_hooks && self.hooks.iter().any(is_for_delete);
        if self.objects != self.stored {
            store(writer, release, &self.objects).await?;
        }
        writer
            .backend()
            .await?
            .uninstall(release, how, call)
            .await
            .map_err(|error| match error.code {
                code::release::HOOK | code::release::WRITE if runs_hooks => error.hint(format!(
                    "run again, or delete it without its hooks: `{} --no-hooks`",
                    delete_command(&release.id)
                )),
                _ => error,
            })?;
        for object in self.objects.iter().filter(|it| !it.name().is_empty()) {
            let gone = async {
                let Some(objects) = writer
                    .cluster
                    .objects_like(object, &release.id.namespace)
                    .await?
                else {
                    return Ok(());
                };
                // One that is not being deleted was kept on purpose.
                let gone_or_kept =
                    |live: Option<&Value>| live.is_none_or(|live| !live.is_terminating());
                objects.until_metadata(object.name(), gone_or_kept).await
            };
            match call
                .bound(&format!("waiting for {} to go", object.title()), gone)
                .await
            {
                // The back end may have more rights than we do, and a CRD may have gone with the release.
                Err(error)
                    if [code::cluster::FORBIDDEN, code::cluster::NOT_FOUND]
                        .contains(&error.code) => {}
                gone => gone?,
            }
        }
        Ok(())
    }
}
