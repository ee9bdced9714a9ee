//! The Tiller back end: Helm 2 over native gRPC.

mod actual;
mod calls;
mod check;
mod client;
mod compare;
mod convert;
mod dial;
mod failure;
mod hapi;
mod hooks;
mod in_flight;
mod inventory;
mod notes;
mod operation;
mod options;
mod pending;
mod range;
mod recover;
mod requirements;
mod storage;
mod stored;
mod tls;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use self::client::Client;
use self::dial::Dialer;
use self::failure::raced;
use self::hapi::release::hook::Event;
use self::in_flight::InFlight;
use self::notes::{Note, Notes};
pub use self::options::{TillerOptions, Tls};
use self::storage::TillerStorage;
use self::stored::Stored;
use super::{
    Backend, CallContext, Content, Desired, Inputs, Release, ReleaseId, ReleaseLabels,
    ReleaseReader, Rollback, Status, Write,
};
use cluster::{ApiType, Cluster};
use diagnostics::{Events, Result};

/// The back end for Helm 2.
pub struct Tiller {
    cluster: Cluster,
    storage: TillerStorage,
    in_flight: InFlight,
}

/// Finds Tiller, and checks its version.
pub async fn connect(
    options: &TillerOptions,
    cluster: &Cluster,
    events: &Events,
) -> Result<Tiller> {
    let client = Client::connect(Dialer::new(options, cluster)?, events).await?;
    let notes = Notes::new(cluster, options.namespace(cluster.env()));
    Ok(Tiller {
        cluster: cluster.clone(),
        storage: TillerStorage::new(client, notes),
        in_flight: InFlight::default(),
    })
}

/// Whether the labels of Tiller's storage show a release of this prefix. It does not ask Tiller,
/// and storage that we may not read counts as empty.
pub async fn holds_prefix(
    options: &TillerOptions,
    cluster: &Cluster,
    release_prefix: &str,
) -> bool {
    let namespace = options.namespace(cluster.env());
    let records = |kind: ApiType| {
        let objects = cluster.objects(&kind, Some(namespace));
        async move {
            objects
                .list_metadata("OWNER=TILLER,STATUS!=SUPERSEDED")
                .await
                .unwrap_or_default()
        }
    };
    let (config_maps, secrets) =
        tokio::join!(records(ApiType::config_maps()), records(ApiType::secrets()));
    let mut latest = BTreeMap::new();
    for record in config_maps.iter().chain(&secrets) {
        let label = |key: &str| {
            record["metadata"]["labels"][key]
                .as_str()
                .unwrap_or_default()
        };
        let id = ReleaseId {
            namespace: String::new(),
            name: label("NAME").to_owned(),
        };
        let row = (
            label("VERSION").parse::<u32>().unwrap_or_default(),
            label("STATUS"),
        );
        let highest = latest.entry(id).or_insert(row);
        *highest = row.max(*highest);
    }
    latest
        .iter()
        .any(|(id, (_, status))| id.has_prefix(release_prefix) && *status != "DELETED")
}

impl Tiller {
    /// Its version, such as `v2.17.0`.
    pub fn version(&self) -> &str {
        self.storage.client.version()
    }

    /// Where it was reached.
    pub fn address(&self) -> String {
        self.storage.client.address()
    }

    async fn stored(&self, release: &Release) -> Result<Arc<Stored>> {
        let Release { id, revision, .. } = release;
        let newest = self
            .storage
            .remembered(&id.name)
            .and_then(|known| known.newest(&id.name));
        match newest.filter(|newest| newest.head.revision == *revision) {
            Some(stored) => Ok(stored),
            None => {
                let record = self.storage.client.revision(&id.name, *revision).await?;
                Ok(Arc::new(Stored::of(record.ok_or_else(|| raced(id))?)))
            }
        }
    }
}

#[async_trait]
impl ReleaseReader for Tiller {
    fn name(&self) -> String {
        format!("Tiller {}", self.version())
    }

    fn recreates_pods(&self) -> bool {
        true
    }

    fn check(&self, desired: &Desired, events: &Events) -> Result<()> {
        check::check(desired, events)
    }

    async fn list(&self, namespaces: Option<&[String]>) -> Result<Vec<Release>> {
        let mut releases = self.storage.list().await?;
        releases.retain(|release| {
            namespaces.is_none_or(|namespaces| namespaces.contains(&release.id.namespace))
        });
        Ok(releases)
    }

    async fn prefetch(&self, ids: &[ReleaseId]) -> Result<()> {
        self.storage
            .prefetch(ids.iter().map(|id| id.name.clone()).collect())
            .await
    }

    async fn get_cached(&self, id: &ReleaseId) -> Result<Option<Release>> {
        Ok(self.storage.get_cached(&id.name).await?.release(&id.name))
    }

    async fn observe(&self, id: &ReleaseId) -> Result<Option<Release>> {
        if let Some(preview) = self.in_flight.get(&id.name).await {
            return Ok(Some(Note::default().describe(&preview.head, None)));
        }
        Ok(self.storage.observe(&id.name).await?.release(&id.name))
    }

    async fn changed(&self, release: &Release) -> Result<()> {
        self.until_changed(release).await
    }

    async fn content(&self, release: &Release) -> Result<Arc<Content>> {
        let preview = self.in_flight.get(&release.id.name).await;
        let stored = match preview.filter(|preview| preview.head.revision == release.revision) {
            Some(preview) => preview,
            None => self.stored(release).await?,
        };
        Ok(Arc::new(stored.content()?))
    }

    async fn compare(
        &self,
        release: &Release,
        desired: &Desired,
        _: &CallContext,
    ) -> Result<Inputs> {
        let is_marked = release
            .labels
            .inputs
            .as_ref()
            .is_some_and(|(revision, _)| *revision == release.revision);
        compare::inputs(&*self.stored(release).await?, desired, is_marked)
    }

    async fn render(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        call: &CallContext,
    ) -> Result<Content> {
        let upgrades = over.is_some_and(|over| over.last_good.is_some());
        self.preview(desired, over, upgrades, call).await?.content()
    }
}

#[async_trait]
impl Backend for Tiller {
    async fn write(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        write: Write,
        call: &CallContext,
    ) -> Result<Release> {
        self.write_revision(desired, over, write, call).await
    }

    async fn set_labels(
        &self,
        release: &Release,
        mut labels: ReleaseLabels,
        adopt: Option<&Desired>,
    ) -> Result<Release> {
        let Release { id, revision, .. } = release;
        if let Some(desired) = adopt {
            labels.inputs = Some((*revision, write::digest(desired)));
        }
        let mut known = self.storage.at(id, *revision).await?;
        let note = known
            .newest(&id.name)
            .map(|newest| known.note.marked(&newest.head, &labels));
        self.storage
            .annotate(&id.name, &mut known, note.unwrap_or_default())
            .await?;
        Ok(Release {
            labels,
            ..release.clone()
        })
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

    async fn rollback(
        &self,
        release: &Release,
        to: Rollback,
        call: &CallContext,
    ) -> Result<Release> {
        self.roll_back(release, to, call).await
    }

    async fn uninstall(&self, release: &Release, purge: bool, call: &CallContext) -> Result<()> {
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
            match client
                .uninstall(&id.name, false, hooks::steps(&hooks), call)
                .await
            {
                Ok(Some(kept)) if !kept.is_empty() => call
                    .events
                    .info(kept.split_whitespace().collect::<Vec<_>>().join(" ")),
                Err(error) if !failure::is_already_gone(&error) => return Err(error),
                _ => {}
            }
        }
        if purge || known.latest.is_none() {
            client.uninstall(&id.name, true, 1, call).await?;
            known.latest = None;
            self.storage
                .annotate(&id.name, &mut known, Note::default())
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
