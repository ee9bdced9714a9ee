//! Rewrites a revision's stored manifest, from which Helm and Tiller work out what to patch and delete.

use cluster::KubeObject;
use diagnostics::Result;
use release::Release;
use serde_json::Value;

use crate::connection::{Connection, Writer};

/// The objects at the API versions that the cluster serves, and without those whose kind is gone.
/// Helm and Tiller can do nothing with a release whose stored manifest names another.
pub async fn as_served(connection: &Connection, objects: &[Value]) -> Result<Vec<Value>> {
    let (cluster, mut served) = (&connection.cluster, Vec::new());
    for object in objects {
        let mut kind = cluster
            .resolve_kind(object.api_version(), object.kind())
            .await?;
        // The kinds of `extensions` have moved to other groups.
        let moved = ["apps", "networking.k8s.io"]
            .into_iter()
            .filter(|_| object.group() == "extensions");
        for group in [object.group()].into_iter().chain(moved) {
            if kind.is_none() {
                kind = cluster.resolve_any_version(group, object.kind()).await?;
            }
        }
        if let Some(kind) = kind {
            let mut object = object.clone();
            object["apiVersion"] = kind.api_version().into();
            served.push(object);
        }
    }
    Ok(served)
}

/// Replaces the stored manifest of a revision.
pub async fn store(writer: &Writer, revision: &Release, objects: &[Value]) -> Result<()> {
    let content = writer.releases().content(revision).await?;
    let backend = writer.backend().await?;
    backend
        .replace_manifest(revision, content.manifest_of(objects))
        .await
}
