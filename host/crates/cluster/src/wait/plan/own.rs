//! The objects that a release's manifest lists.

use serde_json::Value;

use crate::store::{Query, Selector};
use crate::wait::rules;
use crate::{ApiType, KubeObject};
use manifest::Labels;

/// One rendered object.
pub struct OwnObject<'a> {
    pub kind: ApiType,
    pub query: Query,
    pub name: &'a str,
    pub object: &'a Value,
}

impl<'a> OwnObject<'a> {
    /// The objects whose type is well known or among `custom`. `namespace` is the default.
    pub fn all(objects: &'a [Value], custom: &[&ApiType], namespace: &str) -> Vec<Self> {
        let read = |object: &'a Value| {
            let (kind, name) = (type_of(object, custom)?, object.name());
            let query = query(
                &kind,
                object.namespace_or(namespace),
                Selector::Name(name.into()),
            );
            Some(Self {
                kind,
                query,
                name,
                object,
            })
        };
        let named = objects.iter().filter(|object| !object.name().is_empty());
        named.filter_map(read).collect()
    }

    pub fn is_job(&self) -> bool {
        self.kind.is("batch", "Job")
    }

    /// Whether it is a pod, or makes pods.
    pub fn has_pods(&self) -> bool {
        self.kind.is("", "Pod") || rules::runs_pods(&self.kind)
    }

    /// Whether it, or each of its pods, bears these labels.
    pub fn has_labels(&self, labels: &Labels) -> bool {
        has_labels(self.object, labels) || self.pods_have_labels(labels)
    }

    pub fn pods_have_labels(&self, labels: &Labels) -> bool {
        match self.kind.is("", "Pod") {
            true => has_labels(self.object, labels),
            false => self.has_pods() && has_labels(&self.object["spec"]["template"], labels),
        }
    }

    /// Whether Helm's `--wait` would look at it. That leaves out Jobs (`pkg/kube/ready.go`).
    pub fn is_native(&self) -> bool {
        match (self.kind.group.as_str(), self.kind.kind.as_str()) {
            ("", "Service") => rules::needs_load_balancer(self.object),
            ("", "PersistentVolumeClaim")
            | ("apiextensions.k8s.io", "CustomResourceDefinition") => true,
            _ => self.has_pods() && !self.is_job(),
        }
    }
}

/// A query in `namespace`, which a cluster-wide type ignores.
pub fn query(kind: &ApiType, namespace: &str, selector: Selector) -> Query {
    let namespace = if kind.namespaced { namespace } else { "" };
    Query {
        namespace: namespace.into(),
        selector,
    }
}

fn type_of(object: &Value, custom: &[&ApiType]) -> Option<ApiType> {
    let (group, kind) = (object.group(), object.kind());
    // Old charts have their workloads under `extensions`.
    ApiType::well_known(if group == "extensions" { "apps" } else { group }, kind).or_else(|| {
        custom
            .iter()
            .find(|one| one.is(group, kind))
            .map(|one| (*one).clone())
    })
}

fn has_labels(object: &Value, labels: &Labels) -> bool {
    labels
        .iter()
        .all(|(key, value)| object.label(key) == Some(value))
}
