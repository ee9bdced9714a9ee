//! Brings Tiller's records to a state from which the next write does what it should.
//!
//! Tiller patches from a stored manifest: the deployed one for an upgrade, else the latest. It
//! refuses to write over a pending revision, or to patch an object that this manifest lacks. So
//! we first write interim revisions, which run no hook and leave every object as it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::calls::{TillerRequest, number};
use super::convert::{config, template};
use super::hapi::release as hapi;
use super::hapi::{Code, chart, rpc};
use super::inventory::Inventory;
use super::notes::is_unsettled;
use super::operation::Operation;
use super::storage::ALL_STATUSES;
use super::stored::{Head, Stored};
use crate::{Status, remove_and_wait};
use diagnostics::Result;
use manifest::{Values, yaml};

/// How many failed revisions in a row are taken into account.
const MAX_HISTORY: usize = 12;

/// The write to prepare for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    Install,
    Upgrade { force: bool },
    Rollback,
}

/// The revisions that may have left something in the cluster.
#[derive(Default)]
struct History {
    revisions: BTreeMap<u32, Arc<Stored>>,
    /// From this one on, objects may still be there.
    floor: u32,
    /// The highest that Tiller calls deployed.
    deployed: Option<u32>,
}

impl History {
    fn add(&mut self, stored: Arc<Stored>, last_deployed: Option<u32>) {
        let Head { revision, code, .. } = stored.head;
        let deleted = stored.head.deleted.map(|_| revision);
        self.floor = self
            .floor
            .max(last_deployed.max(deleted).unwrap_or_default());
        self.deployed = self
            .deployed
            .max((code == Code::Deployed).then_some(revision));
        self.revisions.insert(revision, stored);
        let (floor, deployed) = (self.floor, self.deployed);
        let oldest = self
            .revisions
            .keys()
            .rev()
            .nth(MAX_HISTORY)
            .map_or(floor, |oldest| floor.max(*oldest));
        self.revisions.retain(|revision, _| {
            *revision >= oldest || *revision == floor || Some(*revision) == deployed
        });
    }
}

impl Operation<'_> {
    /// Prepares for a write of the `wanted` objects, and returns the release's inventory.
    pub(super) async fn prepare(&mut self, goal: Goal, wanted: &[Value]) -> Result<Inventory> {
        // No failed or pending revision can have left anything behind.
        let is_clean = self
            .known
            .head()
            .is_none_or(|head| head.status() == Status::Deployed);
        let (mut history, mut inventory) = self.inventory(is_clean, wanted).await?;
        // Tiller cannot install a chart that has no objects, except over an earlier revision.
        let is_empty_install = self.known.latest.is_none() && wanted.is_empty();
        if is_clean && !is_empty_install && !inventory.read_new(&self.tiller.cluster).await? {
            return Ok(inventory);
        }
        self.read_live(&mut inventory).await?;
        if self.known.head().is_some_and(is_unsettled) {
            let untouched = self
                .known
                .last_deployed
                .filter(|good| inventory.is_unchanged_since(*good));
            self.clear_pending(untouched.unwrap_or(self.known.revision()), &inventory)
                .await?;
            (history, inventory) = self.inventory(false, wanted).await?;
            self.read_live(&mut inventory).await?;
        }
        let latest = self.known.revision();
        let is_deployed = history.deployed == Some(latest);
        let (base, is_allowed) = match goal {
            Goal::Install => (latest, !is_deployed && !is_empty_install),
            // Over a failed revision, `force` answers any error by deleting the whole release.
            Goal::Upgrade { force } => (
                history.deployed.unwrap_or(latest),
                is_deployed || (history.deployed.is_some() && !force),
            ),
            Goal::Rollback => (latest, true),
        };
        if is_allowed && inventory.can_start_from(base) {
            return Ok(inventory);
        }
        let upgrades = matches!(goal, Goal::Upgrade { .. });
        if !(upgrades
            && inventory.can_start_from(latest)
            && inventory.missing_from(latest).is_empty())
        {
            let by_update = is_deployed || (upgrades && history.deployed.is_some());
            self.store_revision(inventory.live_objects(), by_update, !upgrades)
                .await?;
        }
        let is_undeployed = |head: &Head| head.code != Code::Deployed;
        if upgrades && self.known.head().is_some_and(is_undeployed) {
            self.interim(self.rollback_to(self.known.revision()), false)
                .await?;
        }
        Ok(inventory)
    }

    async fn inventory(&self, is_clean: bool, wanted: &[Value]) -> Result<(History, Inventory)> {
        let (mut history, last_deployed) = (History::default(), self.known.last_deployed);
        if is_clean {
            self.known
                .latest
                .iter()
                .for_each(|latest| history.add(Arc::clone(latest), last_deployed));
        } else {
            let fold = |history: &mut History, row: hapi::Release| {
                history.add(
                    Arc::new(Stored::of(hapi::Release { chart: None, ..row })),
                    last_deployed,
                )
            };
            history = self
                .tiller
                .storage
                .client
                .scan(std::slice::from_ref(&self.id.name), ALL_STATUSES, fold)
                .await?;
        }
        let revisions: Vec<_> = history.revisions.values().cloned().collect();
        let (cluster, events) = (&self.tiller.cluster, &self.call.events);
        let inventory = Inventory::new(cluster, self.id, &revisions, wanted, events).await?;
        Ok((history, inventory))
    }

    async fn read_live(&self, inventory: &mut Inventory) -> Result<()> {
        inventory
            .read_all(
                &self.tiller.cluster,
                &self.tiller.storage.client,
                &self.call.events,
            )
            .await
    }

    fn rollback_to(&self, revision: u32) -> TillerRequest {
        TillerRequest::Rollback(rpc::RollbackRequest {
            name: self.id.name.clone(),
            version: number(revision),
            disable_hooks: true,
            description: Head::interim(self.known.last_deployed),
            ..rpc::RollbackRequest::default()
        })
    }

    /// Clears a pending revision by a rollback, the only call that Tiller allows on one.
    async fn clear_pending(&mut self, revision: u32, inventory: &Inventory) -> Result<()> {
        self.call.events.info(format!(
            "clearing the pending revision {} by a rollback to revision {revision}",
            self.known.revision()
        ));
        self.interim(self.rollback_to(revision), true).await?;
        // The rollback has recreated the Jobs and pods that pre actions deleted, which cannot be patched.
        for (kind, namespace, name) in inventory.missing_from(revision) {
            if kind.is("batch", "Job") || kind.is("", "Pod") {
                remove_and_wait(&self.tiller.cluster, &kind, &namespace, &name, self.call).await?;
            }
        }
        Ok(())
    }

    /// Stores `objects` as a revision's manifest. The revision fails if it has an object that Tiller
    /// does not expect, or with `must_fail`; Tiller stores it either way.
    async fn store_revision(
        &mut self,
        mut objects: Vec<Value>,
        by_update: bool,
        must_fail: bool,
    ) -> Result<()> {
        self.call.events.debug(format!(
            "recording the objects as they are, as revision {}",
            self.known.revision().saturating_add(1)
        ));
        if must_fail {
            // The API server refuses this name, and Tiller stops before it deletes anything.
            objects.push(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "armada-run_interim"}}));
        }
        let hooks = self
            .known
            .latest
            .iter()
            .flat_map(|latest| &latest.hooks)
            .map(|hook| format!("{}\n", hook.manifest));
        let chart = Some(literal(objects.iter().map(yaml::to_string).chain(hooks)));
        let (name, values, description) = (
            self.id.name.clone(),
            Some(config(&Values::new())),
            Head::interim(self.known.last_deployed),
        );
        let change = if by_update {
            TillerRequest::Update(rpc::UpdateRequest {
                name,
                chart,
                values,
                description,
                disable_hooks: true,
                reset_values: true,
                ..rpc::UpdateRequest::default()
            })
        } else {
            let namespace = self.id.namespace.clone();
            TillerRequest::Install(rpc::InstallRequest {
                name,
                namespace,
                chart,
                values,
                description,
                disable_hooks: true,
                reuse_name: true,
                ..rpc::InstallRequest::default()
            })
        };
        self.interim(change, true).await
    }
}

/// A chart that renders exactly these documents.
fn literal(documents: impl Iterator<Item = String>) -> chart::Chart {
    // Tiller trims each document, which would take the last line break from a block of text.
    let stream: String = documents
        .map(|document| format!("---\n{document}# end\n"))
        .collect();
    chart::Chart {
        metadata: Some(chart::Metadata {
            name: "armada-run-interim".into(),
            version: "1.0.0".into(),
            api_version: "v1".into(),
            ..chart::Metadata::default()
        }),
        templates: vec![template(
            "templates/objects.yaml",
            r#"{{ .Files.Get "objects.yaml" }}"#,
        )],
        files: vec![chart::File {
            path: "objects.yaml".into(),
            data: stream.into(),
        }],
        ..chart::Chart::default()
    }
}
