//! The slim copy of an object that a store keeps.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::Instant;

use crate::ApiType;
use manifest::Labels;

/// The annotations of a built-in object that are worth keeping.
const ANNOTATIONS: [&str; 3] = [
    "helm.sh/hook",
    "volume.kubernetes.io/selected-node",
    "deprecated.daemonset.template.generation",
];

/// An object's identity, and its JSON as text: parsed, it would take ten times the memory.
#[derive(Debug, Clone)]
pub struct Object {
    /// Empty for a cluster-wide object.
    pub namespace: Arc<str>,
    pub name: Arc<str>,
    pub uid: Box<str>,
    /// The resource version, or 0 from a server whose versions are not numbers.
    pub version: u64,
    pub generation: i64,
    /// What controls it. A ReplicaSet stands for its Deployment.
    pub owner: Option<OwnerReference>,
    /// The store's clock when it first saw this object.
    pub first_seen: u64,
    /// The store's clock when it first saw this generation.
    pub generation_seen: u64,
    pub changes: ChangeTimes,
    labels: Box<[(Box<str>, Box<str>)]>,
    json: Box<str>,
}

/// When the store saw an object change. It dates a status that names no generation.
#[derive(Debug, Clone, Copy)]
pub struct ChangeTimes {
    pub first_read: Instant,
    pub spec: Option<Instant>,
    /// A change that arrived together with one to the spec is left out: it may have come first.
    pub status: Option<Instant>,
    spec_hash: u64,
    status_hash: u64,
}

/// The kind and name of an object in the same namespace.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct OwnerReference {
    #[serde(default)]
    pub kind: Box<str>,
    #[serde(default)]
    pub name: Box<str>,
}

#[derive(Deserialize)]
struct Reference {
    #[serde(flatten)]
    owner: OwnerReference,
    controller: Option<bool>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
struct Metadata {
    namespace: String,
    name: String,
    uid: Box<str>,
    resource_version: String,
    generation: i64,
    labels: Option<BTreeMap<Box<str>, Box<str>>>,
    owner_references: Option<Vec<Reference>>,
}

/// A pod template, cut down to its images.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Template {
    spec: PodSpec,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    containers: Option<Vec<Container>>,
    init_containers: Option<Vec<Container>>,
}

#[derive(Serialize, Deserialize)]
struct Container {
    image: Option<String>,
}

/// One level of a JSON object, with the levels below left as text.
#[derive(Default, Serialize, Deserialize)]
#[serde(transparent)]
struct Fields(BTreeMap<String, Box<RawValue>>);

impl Fields {
    fn get(&self, key: &str) -> &str {
        self.0.get(key).map_or("{}", |raw| raw.get())
    }

    fn hash(&self, key: &str) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.get(key).hash(&mut hasher);
        hasher.finish()
    }

    fn keep(&mut self, wanted: impl Fn(&str) -> bool) {
        self.0.retain(|key, _| wanted(key));
    }

    fn set(&mut self, key: &str, value: &impl Serialize) -> serde_json::Result<()> {
        self.0
            .insert(key.to_owned(), serde_json::value::to_raw_value(value)?);
        Ok(())
    }

    fn edit(
        &mut self,
        key: &str,
        change: impl FnOnce(&mut Self) -> serde_json::Result<()>,
    ) -> serde_json::Result<()> {
        let Some(mut inner) = serde_json::from_str::<Option<Self>>(self.get(key))? else {
            return Ok(());
        };
        change(&mut inner)?;
        self.set(key, &inner)
    }

    fn trim(&mut self, key: &str, wanted: impl Fn(&str) -> bool) -> serde_json::Result<()> {
        self.edit(key, |inner| {
            inner.keep(wanted);
            Ok(())
        })
    }
}

impl Object {
    /// Reads an object as the server sent it, and drops what no wait looks at.
    pub fn read(kind: &ApiType, json: &str) -> serde_json::Result<Self> {
        let mut fields: Fields = serde_json::from_str(json)?;
        let metadata: Metadata = serde_json::from_str(fields.get("metadata"))?;
        let labels = metadata.labels.unwrap_or_default();
        let owner = controller(metadata.owner_references.unwrap_or_default(), &labels);
        let changes = ChangeTimes {
            first_read: Instant::now(),
            spec: None,
            status: None,
            spec_hash: fields.hash("spec"),
            status_hash: fields.hash("status"),
        };
        slim(kind, &mut fields)?;
        Ok(Self {
            namespace: metadata.namespace.into(),
            name: metadata.name.into(),
            uid: metadata.uid,
            version: metadata.resource_version.parse().unwrap_or_default(),
            generation: metadata.generation,
            owner,
            first_seen: 0,
            generation_seen: 0,
            changes,
            labels: labels.into_iter().collect(),
            // Copied, since shrinking the buffer in place would leave holes all over the heap.
            json: serde_json::to_string(&fields)?.as_str().into(),
        })
    }

    /// Carries over the change times from an earlier state of the same object.
    pub(super) fn follow(&mut self, earlier: &Self) {
        let (now, before) = (self.changes, earlier.changes);
        let has_new_status = now.status_hash != before.status_hash;
        // Without a `status` subresource, a write to the status raises the generation too.
        let has_new_spec = now.spec_hash != before.spec_hash
            || self.generation != earlier.generation && !has_new_status;
        let when = |changed: bool| changed.then_some(now.first_read);
        self.changes = ChangeTimes {
            first_read: before.first_read,
            spec: when(has_new_spec).or(before.spec),
            status: when(has_new_status && !has_new_spec).or(before.status),
            ..now
        };
    }

    /// Parses the copy. A custom resource is whole but for `managedFields`.
    pub fn value(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// Its labels, in order of key.
    pub fn labels(&self) -> impl Iterator<Item = (&str, &str)> {
        self.labels.iter().map(|(key, value)| (&**key, &**value))
    }

    /// Whether it bears every one of these labels.
    pub fn has_labels(&self, labels: &Labels) -> bool {
        let has = |(key, value): (&String, &String)| self.labels().any(|own| own == (key, value));
        labels.iter().all(has)
    }
}

fn controller(
    owners: Vec<Reference>,
    labels: &BTreeMap<Box<str>, Box<str>>,
) -> Option<OwnerReference> {
    let first = owners
        .into_iter()
        .min_by_key(|one| one.controller != Some(true));
    let owner = first?.owner;
    let deployment = labels
        .get("pod-template-hash")
        .filter(|_| &*owner.kind == "ReplicaSet")
        .and_then(|hash| owner.name.strip_suffix(&**hash)?.strip_suffix('-'))
        .map(|name| OwnerReference {
            kind: "Deployment".into(),
            name: name.into(),
        });
    deployment.or(Some(owner))
}

fn slim(kind: &ApiType, fields: &mut Fields) -> serde_json::Result<()> {
    if !kind.is_well_known() {
        fields.set("apiVersion", &kind.api_version())?;
        fields.set("kind", &kind.kind)?;
        return fields.trim("metadata", |key| key != "managedFields");
    }
    fields.keep(|key| matches!(key, "metadata" | "spec" | "status"));
    fields.edit("metadata", |metadata| {
        metadata.keep(|key| key != "managedFields");
        metadata.trim("annotations", |key| ANNOTATIONS.contains(&key))
    })?;
    if matches!(kind.kind.as_str(), "Pod" | "CustomResourceDefinition") {
        fields.keep(|key| key != "spec");
        return Ok(());
    }
    fields.edit("spec", |spec| {
        spec.keep(|key| !matches!(key, "jobTemplate" | "volumeClaimTemplates"));
        let template: Option<Template> = serde_json::from_str(spec.get("template"))?;
        spec.set("template", &template)
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_keeps_its_status_and_loses_its_bulk() {
        let pod = json!({
            "metadata": {
                "name": "web-5d-x", "namespace": "shop", "resourceVersion": "7",
                "labels": {"pod-template-hash": "5d"},
                "annotations": {"helm.sh/hook": "test", "big": "bulk"},
                "managedFields": [{"manager": "bulk"}],
                "ownerReferences": [{"kind": "ReplicaSet", "name": "web-5d", "controller": true}],
            },
            "spec": {"containers": [{"env": "bulk"}]},
            "status": {"phase": "Running"},
        });
        let object = Object::read(&ApiType::pods(), &pod.to_string()).unwrap();
        assert!(!object.json.contains("bulk"));
        assert_eq!(object.value()["status"], pod["status"]);
        assert_eq!(
            object.value()["metadata"]["annotations"],
            json!({"helm.sh/hook": "test"})
        );
        let owner = object.owner.unwrap();
        assert_eq!(
            (&*owner.kind, &*owner.name, object.version),
            ("Deployment", "web", 7)
        );
    }

    #[test]
    fn the_data_of_a_secret_is_never_kept() {
        let secret = json!({"metadata": {"name": "a"}, "data": {"key": "c2VjcmV0"}});
        let object = Object::read(&ApiType::secrets(), &secret.to_string()).unwrap();
        assert!(!object.json.contains("c2VjcmV0"));
    }
}
