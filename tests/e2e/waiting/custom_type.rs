//! A custom resource type, whose status the test writes.

use crate::support::*;

/// A type in a group of the scenario's own.
pub struct Type {
    group: String,
    kind: &'static str,
    scope: &'static str,
}

impl Type {
    pub fn new(s: &Scenario, kind: &'static str, scope: &'static str) -> Self {
        Self {
            group: format!("{}.example.org", s.namespace),
            kind,
            scope,
        }
    }

    pub fn plural(&self) -> String {
        format!("{}s", self.kind.to_lowercase())
    }

    pub fn name(&self) -> String {
        format!("{}.{}", self.plural(), self.group)
    }

    /// As [`Kube`] names it.
    pub fn resource(&self) -> String {
        format!("{}/v1/{}", self.group, self.plural())
    }

    pub fn definition(&self) -> Object {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let version = json!({
            "name": "v1", "served": true, "storage": true,
            "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
        });
        let names = json!({"kind": self.kind, "plural": self.plural()});
        let spec = json!({"group": self.group, "scope": self.scope, "names": names, "versions": [version]});
        let metadata = json!({"name": self.name()});
        Object(json!({
            "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": metadata, "spec": spec,
        }))
    }

    pub fn object(&self, name: &str) -> Object {
        Object::new(&format!("{}/v1", self.group), self.kind, name)
            .set("spec.version", "{{ .Values.version }}")
    }

    pub fn report(&self, s: &Scenario, name: &str, status: Value) {
        s.kube.patch_status(&self.resource(), name, status);
    }
}

pub fn ready(generation: Option<u32>) -> Value {
    json!([{"type": "Ready", "status": "True", "observedGeneration": generation}])
}
