//! Keeps Helm and Tiller from deleting data while they go back from a revision.

use serde_json::{Value, json};

use crate::{POLICY, ReleaseId, holds_data};
use cluster::{ApiType, Cluster, KubeObject, Objects};
use diagnostics::{Result, code};

/// Tells our policy from the user's, so that a later run lifts a guard that this one had to leave.
const OURS: &str = "armada-run/guard";

/// Live objects that hold data, and that no policy of the user's keeps.
#[derive(Default)]
pub struct Guard(Vec<Guarded>);

struct Guarded {
    objects: Objects,
    kind: String,
    namespace: String,
    name: String,
}

impl Guard {
    /// Finds them among `rendered`. Changes nothing.
    pub async fn over(cluster: &Cluster, rendered: &[Value], id: &ReleaseId) -> Result<Self> {
        let mut guard = Self::default();
        for object in rendered.iter().filter(|object| holds_data(object)) {
            let Some(kind) = cluster
                .resolve_kind(object.api_version(), object.kind())
                .await?
            else {
                continue;
            };
            let (namespace, name) = (object.namespace_or(&id.namespace), object.name());
            let live = cluster.objects(&kind, Some(namespace)).get(name).await?;
            if live.is_some_and(|live| !has(&live, POLICY) || has(&live, OURS)) {
                guard.add(cluster, &kind, namespace, name);
            }
        }
        Ok(guard)
    }

    /// Adds an object that the caller knows to be at risk.
    pub(super) fn add(&mut self, cluster: &Cluster, kind: &ApiType, namespace: &str, name: &str) {
        self.0.push(Guarded {
            objects: cluster.objects(kind, Some(namespace)),
            kind: kind.kind.clone(),
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        });
    }

    /// Sets the policy that keeps each object.
    pub async fn raise(&self) -> Result<()> {
        for guarded in &self.0 {
            let raised = guarded
                .annotate(json!({POLICY: "keep", OURS: "true"}))
                .await;
            raised.map_err(|error| {
                error.context(format!("cannot keep {}/{}", guarded.kind, guarded.name))
            })?;
        }
        Ok(())
    }

    /// Removes our policy, except where the revision now `deployed` sets one itself.
    pub async fn lift(&self, deployed: &[Value], id: &ReleaseId) -> Result<()> {
        for guarded in &self.0 {
            let sets_policy = |object: &Value| {
                object.kind() == guarded.kind
                    && object.namespace_or(&id.namespace) == guarded.namespace
                    && object.name() == guarded.name
                    && has(object, POLICY)
            };
            let annotations = match deployed.iter().any(sets_policy) {
                true => json!({OURS: null}),
                false => json!({POLICY: null, OURS: null}),
            };
            guarded.annotate(annotations).await?;
        }
        Ok(())
    }
}

impl Guarded {
    async fn annotate(&self, annotations: Value) -> Result<()> {
        let patch = json!({"metadata": {"annotations": annotations}});
        match self.objects.merge_patch(&self.name, &patch).await {
            Err(error) if error.code != code::cluster::NOT_FOUND => Err(error),
            _ => Ok(()),
        }
    }
}

fn has(object: &Value, annotation: &str) -> bool {
    !object["metadata"]["annotations"][annotation].is_null()
}
