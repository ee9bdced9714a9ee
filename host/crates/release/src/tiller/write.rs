//! Installs, upgrades and rolls back, with our labels in place before Tiller begins.

use std::sync::Arc;

use async_trait::async_trait;

use super::calls::{TillerRequest, number};
use super::hapi::release::hook::Event;
use super::hapi::{Code, rpc};
use super::inventory::Inventory;
use super::notes::Note;
use super::operation::Operation;
use super::recover::Goal;
use super::stored::Stored;
use super::{Tiller, convert, failure, hooks};
use crate::{
    Backend, CallContext, Desired, Release, ReleaseLabels, Rollback, Status, Uninstall, Write,
    WriteKind, short_digest,
};
use diagnostics::{Error, Result, code};

#[async_trait]
impl Backend for Tiller {
    async fn write(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        write: Write,
        call: &CallContext,
    ) -> Result<Release> {
        let Write {
            kind,
            wait,
            labels,
            slot,
            ..
        } = write;
        let (id, revision) = (&desired.id, over.map_or(0, |over| over.revision));
        let (goal, events): (_, &[Event]) = match kind {
            WriteKind::Install => (
                Goal::Install,
                &[Event::CrdInstall, Event::PreInstall, Event::PostInstall],
            ),
            WriteKind::Upgrade(options) => {
                let force = options.force;
                let events: &[Event] = match options.no_hooks {
                    true => &[],
                    false => &[Event::PreUpgrade, Event::PostUpgrade],
                };
                (Goal::Upgrade { force }, events)
            }
        };
        let in_flight = self.in_flight.enter(&id.name);
        let mut next = self
            .preview(desired, over, goal != Goal::Install, call)
            .await?;
        (next.head.id, next.head.revision) = (id.clone(), revision.saturating_add(1));
        if goal != Goal::Install {
            next.head.code = Code::PendingUpgrade;
        }
        let next = Arc::new(next);
        in_flight.show(&next);
        drop(slot);
        let mut operation = Operation::begin(self, id, revision, labels, call).await?;
        let inventory = operation
            .prepare(goal, &next.objects(&call.events)?)
            .await?;
        let (name, chart, values) = (
            id.name.clone(),
            Some(convert::chart(desired)?),
            Some(convert::config(&desired.values)),
        );
        let change = match kind {
            WriteKind::Install => {
                let (namespace, reuse_name) =
                    (id.namespace.clone(), operation.known.latest.is_some());
                if reuse_name {
                    // Tiller makes it only for a first install.
                    self.cluster.ensure_namespace(&namespace).await?;
                }
                TillerRequest::Install(rpc::InstallRequest {
                    name,
                    namespace,
                    chart,
                    values,
                    wait,
                    reuse_name,
                    ..rpc::InstallRequest::default()
                })
            }
            WriteKind::Upgrade(options) => TillerRequest::Update(rpc::UpdateRequest {
                name,
                chart,
                values,
                wait,
                reset_values: true,
                disable_hooks: options.no_hooks,
                recreate: options.recreate_pods,
                force: options.force && may_force(&inventory, call),
                ..rpc::UpdateRequest::default()
            }),
        };
        operation.labels.inputs = Some((
            operation.known.revision().saturating_add(1),
            digest(desired),
        ));
        operation
            .finish(change, &hooks::at(&next.hooks, events), wait)
            .await
    }

    async fn rollback(
        &self,
        release: &Release,
        to: Rollback,
        call: &CallContext,
    ) -> Result<Release> {
        let id = &release.id;
        let target = self
            .storage
            .client
            .revision(&id.name, to.revision)
            .await?
            .map(Stored::of)
            .ok_or_else(|| {
                Error::new(
                    code::release::NOT_FOUND,
                    format!("Tiller no longer has revision {} of {id}", to.revision),
                )
                .hint("`helm history` lists its revisions")
            })?;
        let labels = ReleaseLabels {
            good: Some((release.revision, release.last_good().unwrap_or(0))),
            residue: release.first_failed(),
            ..release.labels.lasting()
        };
        let mut operation = Operation::begin(self, id, release.revision, labels, call).await?;
        self.wait_out(id, &mut operation.known, call).await?;
        let inventory = operation
            .prepare(Goal::Rollback, &target.objects(&call.events)?)
            .await?;
        let change = TillerRequest::Rollback(rpc::RollbackRequest {
            name: id.name.clone(),
            version: number(to.revision),
            recreate: to.recreate_pods,
            force: to.force && may_force(&inventory, call),
            ..rpc::RollbackRequest::default()
        });
        operation
            .finish(
                change,
                &hooks::at(&target.hooks, &[Event::PreRollback, Event::PostRollback]),
                false,
            )
            .await
    }

    async fn set_labels(
        &self,
        release: &Release,
        mut labels: ReleaseLabels,
        adopt: Option<&Desired>,
    ) -> Result<Release> {
        let Release { id, revision, .. } = release;
        if let Some(desired) = adopt {
            labels.inputs = Some((*revision, digest(desired)));
        }
        let mut known = self.storage.at(id, *revision).await?;
        let note = known
            .newest(&id.name)
            .map(|newest| known.note.with_labels(&newest.head, &labels));
        self.storage
            .put_note(&id.name, &mut known, note.unwrap_or_default())
            .await?;
        Ok(Release {
            labels,
            ..release.clone()
        })
    }

    async fn replace_manifest(&self, release: &Release, manifest: String) -> Result<()> {
        self.storage.forget(&release.id.name);
        super::records::replace_manifest(&self.cluster, &self.namespace, release, &manifest).await
    }

    /// Only our note calls it failed. The next write clears it from Tiller's records.
    async fn mark_failed(&self, release: &Release, call: &CallContext) -> Result<()> {
        let id = &release.id;
        let mut known = self.storage.observe(&id.name).await?;
        self.wait_out(id, &mut known, call).await?;
        if known.revision() > release.revision {
            return Ok(());
        }
        self.storage.settle(&id.name, &mut known).await
    }

    async fn wait_out_overtaken(&self, release: &Release, call: &CallContext) -> Result<bool> {
        let known = self.storage.remembered(&release.id.name);
        let is_overtaken = known.is_some_and(|known| known.is_overtaken());
        if is_overtaken {
            self.mark_failed(release, call).await?;
        }
        Ok(is_overtaken)
    }

    async fn uninstall(&self, release: &Release, how: Uninstall, call: &CallContext) -> Result<()> {
        let (id, client) = (&release.id, &self.storage.client);
        let mut known = self.storage.at(id, release.revision).await?;
        self.wait_out(id, &mut known, call).await?;
        self.storage.forget(&id.name);
        // In one call with the purge, Tiller would keep quiet about what it failed to delete.
        if let Some(latest) = known
            .latest
            .as_ref()
            .filter(|latest| latest.head.status() != Status::Uninstalled)
        {
            let hooks = hooks::at(&latest.hooks, &[Event::PreDelete, Event::PostDelete]);
            hooks::remove_leftovers(&self.cluster, &hooks, id, call).await?;
            let keeps_history = Uninstall {
                purge: false,
                ..how
            };
            match client
                .uninstall(&id.name, keeps_history, hooks::steps(&hooks), call)
                .await
            {
                Ok(Some(kept)) if !kept.is_empty() => call
                    .events
                    .info(kept.split_whitespace().collect::<Vec<_>>().join(" ")),
                Err(error) if !failure::is_already_gone(&error) => return Err(error),
                _ => {}
            }
        }
        if how.purge || known.latest.is_none() {
            client
                .uninstall(&id.name, Uninstall::PURGE, 1, call)
                .await?;
            known.latest = None;
            self.storage
                .put_note(&id.name, &mut known, Note::default())
                .await?;
            self.storage.forget(&id.name);
        }
        Ok(())
    }

    async fn test(&self, release: &Release, call: &CallContext) -> Result<Vec<String>> {
        let (name, stored) = (&release.id.name, self.stored(release).await?);
        let tests = hooks::at(
            &stored.hooks,
            &[Event::ReleaseTestSuccess, Event::ReleaseTestFailure],
        );
        self.storage.forget(name);
        let passed = self
            .storage
            .client
            .test(name, hooks::steps(&tests), call)
            .await?;
        Ok(tests
            .iter()
            .map(|test| test.name.clone())
            .filter(|test| !passed.contains(test))
            .collect())
    }
}

/// `force` deletes an object whose patch is refused (`updateResource` in pkg/kube/client.go).
fn may_force(inventory: &Inventory, call: &CallContext) -> bool {
    let Some(object) = inventory.stateful_change() else {
        return true;
    };
    let message =
        format!("`force` is left off, because {object} changes and Tiller might delete it");
    call.events.warn(
        Error::new(code::tiller::NOT_FORCED, message).hint("change it in an upgrade of its own"),
    );
    false
}

/// For the label that says that we wrote a revision. Inputs are compared with what Tiller stores.
fn digest(desired: &Desired) -> String {
    short_digest(&hex::encode(desired.chart.digest()))
}
