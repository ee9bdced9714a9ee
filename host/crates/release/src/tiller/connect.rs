//! Finds Tiller, and tells whether it holds a site's releases.

use std::collections::BTreeMap;

use super::client::Client;
use super::dial::Dialer;
use super::in_flight::InFlight;
use super::notes::Notes;
use super::options::TillerOptions;
use super::storage::TillerStorage;
use crate::ReleaseId;
use cluster::{ApiType, Cluster, KubeObject};
use diagnostics::{Events, Result};

/// The back end for Helm 2.
pub struct Tiller {
    pub(super) cluster: Cluster,
    /// Where its storage is.
    pub(super) namespace: String,
    pub(super) storage: TillerStorage,
    pub(super) in_flight: InFlight,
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
        namespace: options.namespace(cluster.env()).to_owned(),
        storage: TillerStorage::new(client, notes),
        in_flight: InFlight::default(),
    })
}

/// Whether the labels of Tiller's storage show a wanted release. It does not ask Tiller,
/// and storage that we may not read counts as empty.
pub async fn holds_any(
    options: &TillerOptions,
    cluster: &Cluster,
    is_wanted: impl Fn(&ReleaseId) -> bool,
) -> Result<bool> {
    let namespace = options.namespace(cluster.env());
    let records = |kind: ApiType| {
        let objects = cluster.objects(&kind, Some(namespace));
        async move {
            let listed = objects.list_metadata("OWNER=TILLER,STATUS!=SUPERSEDED");
            crate::choose::empty_if_forbidden(listed.await)
        }
    };
    let (config_maps, secrets) =
        tokio::try_join!(records(ApiType::config_maps()), records(ApiType::secrets()))?;
    let mut latest = BTreeMap::new();
    for record in config_maps.iter().chain(&secrets) {
        let label = |key: &str| record.label(key).unwrap_or_default();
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
    Ok(latest
        .iter()
        .any(|(id, (_, status))| is_wanted(id) && *status != "DELETED"))
}

impl Tiller {
    /// Its version, such as `v2.17.0`.
    pub fn version(&self) -> &str {
        self.storage.client.version()
    }

    /// Where it was reached.
    pub fn address(&self) -> String {
        self.storage.client.dialer.address()
    }
}
