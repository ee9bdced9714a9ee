//! Asks at once for what the charts will read one after another. Far from the cluster, each group of
//! charts would otherwise wait for round trips of its own. Nothing here decides anything, so errors are
//! left for a chart's turn to meet.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, future::join_all, stream};
use release::Status;

use super::plan::AT_ONCE;
use crate::site::PreparedSite;

/// How long the lists of workloads are kept for a chart that has yet to start.
const HELD_FOR: Duration = Duration::from_secs(3);

/// An `apiVersion`, a `kind` and a namespace.
type Kinds = BTreeSet<(String, String, String)>;

/// What the site's deployed releases consist of.
pub async fn kinds(site: &Arc<PreparedSite>) -> Kinds {
    let ids = Vec::from_iter(site.selected().map(|target| target.desired.id.clone()));
    let reads = stream::iter(ids).map(|id| {
        let connection = site.connection.clone();
        tokio::spawn(async move {
            let latest = connection.releases().get_cached(&id).await.ok()?;
            let content = connection
                .read_ahead(&latest.filter(|it| it.status == Status::Deployed)?)
                .await
                .ok()?;
            Some(kinds_in(&content.manifest, &id.namespace))
        })
    });
    let all = reads
        .buffer_unordered(AT_ONCE)
        .fold(Kinds::new(), async |mut all, read| {
            all.extend(read.into_iter().flatten().flatten());
            all
        });
    all.await
}

/// A guess from the lines of a YAML stream, which costs far less than parsing it.
fn kinds_in(objects: &str, namespace: &str) -> Kinds {
    let of = |document: &str| {
        let field = |key: &str| {
            Some(
                document
                    .lines()
                    .find_map(|line| line.strip_prefix(key))?
                    .trim()
                    .trim_matches(['"', '\''])
                    .to_owned(),
            )
        };
        Some((field("apiVersion:")?, field("kind:")?, namespace.to_owned()))
    };
    objects.split("\n---").filter_map(of).collect()
}

/// Reads their lists, and never returns.
pub async fn read_lists<T>(site: &PreparedSite, kinds: Kinds) -> T {
    let connection = &site.connection;
    let compares = site.options.drift != Some(manifest::DriftMode::Ignore);
    let reads = kinds.iter().map(async |(api_version, kind, namespace)| {
        let kind = connection
            .cluster
            .resolve_kind(api_version, kind)
            .await
            .ok()??;
        let objects = connection.cluster.objects(&kind, Some(namespace));
        let live = async { compares && connection.live.prefetch(&objects).await.is_ok() };
        tokio::join!(live, connection.waits.prefetch(&kind, namespace)).1
    });
    let held = join_all(reads).await;
    tokio::time::sleep(HELD_FOR).await;
    drop(held);
    std::future::pending().await
}
