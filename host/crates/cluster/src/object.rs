//! The fields that every Kubernetes object has, read from its JSON.

use jiff::Timestamp;
use serde_json::Value;

/// A rendered or live object. A field that is missing reads as empty.
pub trait KubeObject {
    fn json(&self) -> &Value;

    fn kind(&self) -> &str {
        self.json()["kind"].as_str().unwrap_or_default()
    }

    fn api_version(&self) -> &str {
        self.json()["apiVersion"].as_str().unwrap_or_default()
    }

    /// Empty for the core group.
    fn group(&self) -> &str {
        self.api_version().split_once('/').unwrap_or_default().0
    }

    fn is(&self, group: &str, kind: &str) -> bool {
        self.kind() == kind && self.group() == group
    }

    fn name(&self) -> &str {
        self.json()["metadata"]["name"].as_str().unwrap_or_default()
    }

    /// As people read it: `Deployment/web`.
    fn title(&self) -> String {
        format!("{}/{}", self.kind(), self.name())
    }

    fn namespace(&self) -> Option<&str> {
        let namespace = self.json()["metadata"]["namespace"].as_str();
        namespace.filter(|name| !name.is_empty())
    }

    /// Its namespace, or the release's if it names none.
    fn namespace_or<'a>(&'a self, default: &'a str) -> &'a str {
        self.namespace().unwrap_or(default)
    }

    fn label(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["labels"][key].as_str()
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.json()["metadata"]["annotations"][key].as_str()
    }

    /// By the server's clock, cut to whole seconds.
    fn created(&self) -> Option<Timestamp> {
        let stamp = self.json()["metadata"]["creationTimestamp"].as_str();
        stamp?.parse().ok()
    }

    /// Whether its deletion has begun.
    fn is_terminating(&self) -> bool {
        !self.json()["metadata"]["deletionTimestamp"].is_null()
    }

    /// The events at which a Helm hook runs; none for an ordinary object.
    fn hook_events(&self) -> impl Iterator<Item = &str> {
        let events = self.annotation("helm.sh/hook").unwrap_or_default();
        events.split(',').map(str::trim).filter(|it| !it.is_empty())
    }

    /// Whether it is one of a release's tests.
    fn is_test(&self) -> bool {
        self.hook_events().any(|event| event.starts_with("test"))
    }

    /// The same object among `others`, at any version, where `namespace` is the default.
    fn find_in<'a>(&self, others: &'a [Value], namespace: &str) -> Option<&'a Value> {
        let own = (self.kind(), self.name(), self.namespace_or(namespace));
        // Only Kubernetes' own kinds have moved between groups, out of `extensions`.
        let groups = |other: &'a Value| [self.group(), other.group()];
        let mut others = others
            .iter()
            .filter(|other| self.group() == other.group() || groups(other).contains(&"extensions"));
        others.find(|other| (other.kind(), other.name(), other.namespace_or(namespace)) == own)
    }
}

impl KubeObject for Value {
    fn json(&self) -> &Value {
        self
    }
}
