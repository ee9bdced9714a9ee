//! Installs, upgrades and rolls back, with our marks in place before Tiller begins.

use std::sync::Arc;

use serde_json::Value;

use super::calls::{TillerRequest, number};
use super::hapi::release::hook::Event;
use super::hapi::{Code, rpc};
use super::inventory::Inventory;
use super::operation::Operation;
use super::recover::Goal;
use super::stored::Stored;
use super::{Tiller, check, convert, hooks};
use crate::{
    CallContext, Desired, Release, ReleaseLabels, Rollback, Write, WriteKind, interrupted,
    short_digest,
};
use diagnostics::{Error, Result, code};

/// The name that a dry run goes by while the real one is taken.
const STAND_IN: &str = "armada-run-dry-run";

impl Tiller {
    /// The next revision, as Tiller would store it.
    ///
    /// Tiller refuses a dry run over most states of a release. So this is always the dry install
    /// of a free name, with a template that puts the real facts into `.Release` before any other runs.
    pub(super) async fn preview(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        upgrades: bool,
        call: &CallContext,
    ) -> Result<Stored> {
        let (mut chart, mut name) = (convert::chart(desired)?, desired.id.name.clone());
        if let Some(over) = over {
            let revision = if upgrades {
                over.revision.saturating_add(1)
            } else {
                1
            };
            let facts = [
                ("Name", Value::from(name)),
                ("IsUpgrade", upgrades.into()),
                ("IsInstall", (!upgrades).into()),
                ("Revision", revision.into()),
            ];
            let text = facts
                .map(|(key, value)| format!("{{{{ $_ := set .Release \"{key}\" {value} }}}}"))
                .concat();
            // The deepest path is rendered first.
            chart.templates.push(convert::template(
                &format!("templates/{}release.yaml", "first/".repeat(200)),
                text,
            ));
            name = STAND_IN.to_owned();
        }
        let request = rpc::InstallRequest {
            name,
            namespace: desired.id.namespace.clone(),
            chart: Some(chart),
            values: Some(convert::config(&desired.values)),
            disable_crd_hook: upgrades,
            ..rpc::InstallRequest::default()
        };
        let dry_run = call
            .cancel
            .run_until_cancelled(self.storage.client.dry_run(request));
        let record = dry_run.await.ok_or_else(interrupted)??;
        check::check_size(&record)?;
        Ok(Stored::of(record))
    }

    pub(super) async fn write_revision(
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

    pub(super) async fn roll_back(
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
            owner: release.labels.owner.clone(),
            protected: release.labels.protected,
            ..ReleaseLabels::default()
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
}

/// `force` deletes an object whose patch is refused.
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

/// For the mark that says that we wrote a revision. Inputs are compared with what Tiller stores.
pub(super) fn digest(desired: &Desired) -> String {
    short_digest(&hex::encode(desired.chart.digest()))
}
