//! Prefetches, concurrently, the live objects that the charts will read one after another. Over a slow
//! link, each group of charts would otherwise wait for its own round trips. Errors are ignored here:
//! the chart that needs the objects gets the same error, and reports it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::SetOnce;
use tokio::task::JoinSet;

use crate::site::PreparedSite;

/// How long the lists of workloads are kept for a chart that has yet to start.
const HELD_FOR: Duration = Duration::from_secs(3);

/// The reads that are under way. Dropping this ends them.
#[derive(Default)]
pub struct LookAhead {
    tasks: JoinSet<()>,
    has_lock: Arc<SetOnce<()>>,
}

impl LookAhead {
    /// Prepares to read the live objects of the releases that the back end has in memory by now.
    pub fn start(&mut self, site: &Arc<PreparedSite>) {
        let (site, has_lock) = (site.clone(), self.has_lock.clone());
        self.tasks.spawn(async move {
            let kinds = kinds(&site).into_iter();
            let reads = kinds.map(|(kind, namespaces)| read(&site, kind, namespaces, &has_lock));
            join_all(reads).await;
        });
    }

    /// Lets the lists be read. Before the lock, another run could still change what they show.
    pub fn note_lock(&self) {
        let _ = self.has_lock.set(());
    }
}

/// The namespaces in which the site's deployed releases have each `apiVersion` and `kind`.
fn kinds(site: &PreparedSite) -> BTreeMap<(String, String), BTreeSet<&str>> {
    let mut kinds = BTreeMap::<_, BTreeSet<_>>::new();
    for id in site.selected().map(|target| &target.desired.id) {
        let content = site.connection.releases().peek(id);
        for kind in content.iter().flat_map(|it| kinds_in(&it.manifest)) {
            kinds.entry(kind).or_default().insert(&*id.namespace);
        }
    }
    kinds
}

/// A guess from the lines of a YAML stream, which costs far less than parsing it.
fn kinds_in(objects: &str) -> impl Iterator<Item = (String, String)> {
    objects.split("\n---").filter_map(|document| {
        let field = |key: &str| {
            let value = document.lines().find_map(|line| line.strip_prefix(key))?;
            Some(value.trim().trim_matches(['"', '\'']).to_owned())
        };
        field("apiVersion:").zip(field("kind:"))
    })
}

async fn read(
    site: &PreparedSite,
    (api_version, kind): (String, String),
    namespaces: BTreeSet<&str>,
    has_lock: &SetOnce<()>,
) {
    let (cluster, connection) = (&site.connection.cluster, &site.connection);
    let Ok(Some(kind)) = cluster.resolve_kind(&api_version, &kind).await else {
        return;
    };
    let compares = site.options.drift != Some(manifest::DriftMode::Ignore);
    let mut lists = Vec::new();
    for namespace in namespaces.iter().filter(|_| compares) {
        let objects = cluster.objects(&kind, Some(namespace));
        lists.push(async move {
            has_lock.wait().await;
            connection.live.prefetch(&objects).await
        });
    }
    let stores = connection
        .waits
        .prefetch(&kind, &namespaces, has_lock.wait());
    let _held = tokio::join!(stores, join_all(lists));
    tokio::time::sleep(HELD_FOR).await;
}
