//! A release's objects as its recent revisions list them, as they are, and as they should be.

use std::collections::BTreeMap;
use std::sync::Arc;

use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::client::Client;
use super::failure::EXISTS_HINT;
use super::hapi::release as hapi;
use super::storage::ALL_STATUSES;
use super::stored::{Head, Stored};
use crate::{POLICY, ReleaseId, STATEFUL_KINDS, type_of};
use cluster::live::{Cause, Difference, as_stored, compare, covers};
use cluster::{ApiType, Cluster, KubeObject};
use diagnostics::{Error, Events, Result, code};

/// Kind, namespace and name.
type Key = (String, String, String);

#[derive(Default)]
struct Item {
    /// `None` if the cluster does not serve it.
    kind: Option<ApiType>,
    /// By revision.
    listed: BTreeMap<u32, Value>,
    wanted: Option<Value>,
    live: Option<Value>,
    /// Whether `live` is this release's.
    ours: bool,
}

impl Item {
    /// The fields in which the live object differs from `rendered` because another revision set them.
    fn stale(&self, rendered: &Value) -> Vec<Difference> {
        let listed = Vec::from_iter(self.listed.values());
        let differences = self
            .live
            .iter()
            .flat_map(|live| compare(rendered, live, &listed));
        differences
            .filter(|one| one.cause == Cause::Stale)
            .collect()
    }

    /// The latest rendering, with the values that are live in the fields that it never applied. `None` unless
    /// the object exists and is ours.
    fn actual(&self) -> Option<Value> {
        let latest = self
            .listed
            .values()
            .next_back()
            .filter(|_| self.live.is_some() && self.ours)?;
        let mut actual = latest.clone();
        if actual.as_object_mut()?.remove("stringData").is_some() {
            actual["data"] = as_stored(latest)["data"].take();
        }
        let listed = Vec::from_iter(self.listed.values().map(as_stored));
        for Difference { path, live, .. } in self.stale(latest) {
            // Without the server's defaults: Tiller cannot patch within a field that is newer than
            // itself, such as a `grpc` probe.
            let written = listed.iter().filter_map(|object| path.get(object));
            let written =
                written.filter(|it| live.as_ref().is_some_and(|live| covers(it, live, false)));
            let written = written.max_by_key(|it| it.to_string().len());
            path.set(&mut actual, written.cloned().or(live));
        }
        Some(actual)
    }

    /// Whether Tiller's patch from `base` to `wanted`, made without reading the object, is sure to be enough.
    fn patch_suffices(&self, base: &Value, wanted: &Value) -> bool {
        let stored = as_stored(wanted);
        let is_overwritten = |stale: &Difference| {
            // A list is patched in parts, so only a plain value is sure to be replaced.
            let values = [
                stale.wanted.as_ref(),
                stale.live.as_ref(),
                stale.path.get(&stored),
            ];
            values[0] != values[2]
                && values
                    .iter()
                    .flatten()
                    .all(|value| !value.is_array() && !value.is_object())
        };
        self.stale(wanted).is_empty() || self.stale(base).iter().all(is_overwritten)
    }

    /// Whether it is no longer wanted, and its policy or the run's guard keeps it.
    fn is_orphaned(&self) -> bool {
        self.wanted.is_none()
            && self
                .live
                .as_ref()
                .is_some_and(|live| live.annotation(POLICY) == Some("keep"))
    }

    fn created(&self) -> Option<Timestamp> {
        self.live.as_ref()?.created()
    }

    /// Whether this revision may have created the object. One that failed with "already exists" did not.
    fn is_made_by(&self, head: &Head) -> bool {
        let Some(created) = self.created() else {
            return true;
        };
        // The server's stamp is cut to whole seconds.
        let too_early = head.description.contains("already exists")
            && head.since.duration_since(created) > SignedDuration::from_secs(1);
        !too_early && head.deleted.is_none_or(|deleted| created <= deleted)
    }
}

pub(super) struct Inventory {
    id: ReleaseId,
    heads: BTreeMap<u32, Head>,
    items: BTreeMap<Key, Item>,
}

impl Inventory {
    /// Asks the cluster only for its types.
    pub(super) async fn new(
        cluster: &Cluster,
        id: &ReleaseId,
        history: &[Arc<Stored>],
        wanted: &[Value],
        events: &Events,
    ) -> Result<Self> {
        let mut inventory = Self {
            id: id.clone(),
            heads: BTreeMap::new(),
            items: BTreeMap::new(),
        };
        for stored in history {
            inventory
                .heads
                .insert(stored.head.revision, stored.head.clone());
            for object in stored.objects(events)? {
                inventory
                    .item(cluster, &object)
                    .await?
                    .listed
                    .insert(stored.head.revision, object);
            }
        }
        for object in wanted {
            inventory.item(cluster, object).await?.wanted = Some(object.clone());
        }
        Ok(inventory)
    }

    async fn item(&mut self, cluster: &Cluster, object: &Value) -> Result<&mut Item> {
        let kind = type_of(cluster, object).await?;
        let item = self
            .items
            .entry(key(object, kind.as_ref(), &self.id))
            .or_default();
        item.kind = kind.or(item.kind.take());
        Ok(item)
    }

    /// Reads the objects that no revision here lists, and tells whether any exists.
    pub(super) async fn read_new(&mut self, cluster: &Cluster) -> Result<bool> {
        let new = self
            .items
            .iter_mut()
            .filter(|(_, item)| item.listed.is_empty());
        try_join_all(new.map(|(key, item)| read_live(cluster, key, item))).await?;
        Ok(self.items.values().any(|item| item.live.is_some()))
    }

    /// Reads every object, and refuses a wanted one that is someone else's.
    pub(super) async fn read_all(
        &mut self,
        cluster: &Cluster,
        client: &Client,
        events: &Events,
    ) -> Result<()> {
        try_join_all(
            self.items
                .iter_mut()
                .map(|(key, item)| read_live(cluster, key, item)),
        )
        .await?;
        for item in self.items.values_mut() {
            item.ours = item
                .listed
                .keys()
                .filter_map(|revision| self.heads.get(revision))
                .any(|head| item.is_made_by(head));
        }
        if self.foreign().next().is_some() && !self.heads.is_empty() {
            self.search_history(client, events).await?;
        }
        let names: Vec<String> = self
            .foreign()
            .map(|((kind, _, name), _)| format!("{kind}/{name}"))
            .collect();
        match names.split_first() {
            None => Ok(()),
            Some((first, others)) => Err(Error::new(
                code::tiller::EXISTS,
                format!(
                    "{first} already exists, and release {} did not make it",
                    self.id
                ),
            )
            .details(others.iter().map(|other| format!("so does {other}")))
            .hint(EXISTS_HINT)),
        }
    }

    fn foreign(&self) -> impl Iterator<Item = (&Key, &Item)> {
        self.items
            .iter()
            .filter(|(_, item)| item.wanted.is_some() && item.live.is_some() && !item.ours)
    }

    /// Finds the objects that an old revision made and left behind, as a rollback leaves a claim.
    async fn search_history(&mut self, client: &Client, events: &Events) -> Result<()> {
        type Found = (BTreeMap<u32, Timestamp>, Vec<(Key, u32, Value)>);
        let fold = |(began, found): &mut Found, row: hapi::Release| {
            let stored = Stored::of(hapi::Release { chart: None, ..row });
            began.insert(stored.head.revision, stored.head.since);
            if !self
                .foreign()
                .any(|((.., name), _)| stored.manifest.contains(name))
            {
                return;
            }
            for object in stored.objects(events).unwrap_or_default() {
                let is_it = |(known, item): &(&Key, &Item)| {
                    key(&object, item.kind.as_ref(), &self.id) == **known
                        && item.is_made_by(&stored.head)
                };
                let known = self.foreign().find(is_it);
                found.extend(known.map(|(known, _)| (known.clone(), stored.head.revision, object)));
            }
        };
        let (began, found) = client
            .scan(std::slice::from_ref(&self.id.name), ALL_STATUSES, fold)
            .await?;
        for (key, revision, object) in found {
            let Some(item) = self.items.get_mut(&key) else {
                continue;
            };
            // An object that was made after the revision's time only shares the name.
            let ended = began
                .range(revision.saturating_add(1)..)
                .next()
                .map(|(_, since)| *since);
            if item
                .created()
                .zip(ended)
                .is_none_or(|(created, ended)| created <= ended)
            {
                item.listed.insert(revision, object);
                item.ours = true;
            }
        }
        Ok(())
    }

    /// Whether patching from this revision's manifest gives the wanted objects, and no others.
    pub(super) fn can_start_from(&self, revision: u32) -> bool {
        self.items.values().all(|item| {
            match (item.actual(), item.listed.get(&revision), &item.wanted) {
                // If it is listed but someone else's, Tiller would delete it.
                (None, listed, _) => item.live.is_none() || listed.is_none(),
                (Some(_), Some(listed), Some(wanted)) => item.patch_suffices(listed, wanted),
                (Some(_), Some(_), None) => true,
                (Some(_), None, _) => item.is_orphaned(),
            }
        })
    }

    /// Whether nothing has been applied since this revision.
    pub(super) fn is_unchanged_since(&self, revision: u32) -> bool {
        let is_as_listed = |item: &Item| {
            let listed = item.listed.get(&revision);
            item.actual().is_none() || listed.is_some_and(|listed| item.stale(listed).is_empty())
        };
        self.heads.contains_key(&revision) && self.items.values().all(is_as_listed)
    }

    /// The type, namespace and name of each object that a rollback to this revision would create.
    pub(super) fn missing_from(&self, revision: u32) -> Vec<(ApiType, String, String)> {
        let missing = self
            .items
            .iter()
            .filter(|(_, item)| item.live.is_none() && item.listed.contains_key(&revision));
        missing
            .filter_map(|((_, namespace, name), item)| {
                Some((item.kind.clone()?, namespace.clone(), name.clone()))
            })
            .collect()
    }

    /// The objects as they are. One that is to stay outside the release is left out.
    pub(super) fn live_objects(&self) -> Vec<Value> {
        let items = self.items.values().filter(|item| !item.is_orphaned());
        items.filter_map(Item::actual).collect()
    }

    /// An object that holds data and is to be patched, which `force` might delete.
    pub(super) fn stateful_change(&self) -> Option<String> {
        let changes = |item: &Item| {
            item.wanted
                .as_ref()
                .is_some_and(|wanted| item.listed.values().any(|listed| listed != wanted))
        };
        let found = self
            .items
            .iter()
            .find(|((kind, ..), item)| STATEFUL_KINDS.contains(&kind.as_str()) && changes(item));
        found.map(|((kind, _, name), _)| format!("{kind}/{name}"))
    }
}

fn key(object: &Value, kind: Option<&ApiType>, id: &ReleaseId) -> Key {
    let namespace = if kind.is_some_and(|kind| !kind.namespaced) {
        ""
    } else {
        object.namespace_or(&id.namespace)
    };
    (
        object.kind().to_owned(),
        namespace.to_owned(),
        object.name().to_owned(),
    )
}

async fn read_live(cluster: &Cluster, (_, namespace, name): &Key, item: &mut Item) -> Result<()> {
    let Some(kind) = &item.kind else {
        return Ok(());
    };
    let first = item.listed.values().next();
    let is_undisputed = item.listed.values().all(|listed| Some(listed) == first);
    item.live = match cluster.objects(kind, Some(namespace)).get(name).await {
        // Tiller may have more rights than we do.
        Err(error) if error.code == code::cluster::FORBIDDEN && is_undisputed => first.cloned(),
        Err(error) if error.code == code::cluster::BAD_NAME => None,
        live => {
            live.map_err(|error| error.context("cannot tell what the failed revision changed"))?
        }
    };
    Ok(())
}
