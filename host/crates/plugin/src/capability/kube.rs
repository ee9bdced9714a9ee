//! `kube` and `pod-log`: requests to the cluster, checked by verb, type, namespace and name.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Duration;

use serde_json::{Value, json};

use super::reserved::{RESERVED, is_reserved};
use crate::grant::Permission;
use crate::outside::KubeOperation;
use crate::sandbox::State;
use crate::sandbox::bindings::kube::{self, Collection, Snapshot};
use crate::sandbox::bindings::{ErrorKind, Fault, pod_log};
use crate::{Role, pattern};
use cluster::{KubeObject, Propagation};

impl KubeOperation {
    fn permission(&self, resource: &str, namespace: Option<&str>) -> Permission {
        match self {
            Self::Log { .. } => Permission::kube("get", pattern::POD_LOG, namespace),
            _ => Permission::kube(self.verb(), resource, namespace),
        }
    }

    fn names_reserved(&self, resource: &str) -> bool {
        let in_body = match self {
            Self::Create { object: body } | Self::Patch { patch: body, .. } => {
                is_reserved(resource, body)
            }
            _ => false,
        };
        in_body || is_reserved(resource, &json!({"metadata": {"name": self.name()}}))
    }

    fn describe(&self, resource: &str) -> String {
        match self {
            Self::WaitGone { name, .. } => format!("waiting for {resource}/{name} to go"),
            Self::WaitReady { name } => format!("waiting for {resource}/{name} to be ready"),
            Self::Watch { selector, .. } => {
                format!("waiting for a change in {resource} ({selector})")
            }
            _ => format!("waiting for the cluster to {} {resource}", self.verb()),
        }
    }
}

/// A hash of the versions of a set of objects, in any order.
pub fn cursor(objects: &[Value]) -> String {
    let sum = objects.iter().fold(0_u64, |sum, object| {
        let mut hasher = DefaultHasher::new();
        ["uid", "resourceVersion"]
            .map(|key| object["metadata"][key].as_str())
            .hash(&mut hasher);
        sum.wrapping_add(hasher.finish())
    });
    format!("{sum:016x}")
}

/// Wider than a DNS name, since RBAC's names have colons, but with no character that is special in a URL.
fn is_object_name(name: &str) -> bool {
    let allowed = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
    (1..=253).contains(&name.len()) && name.chars().all(allowed) && !matches!(name, "." | "..")
}

impl State {
    /// Checks all that can be checked without the cluster, and returns the chart's namespace.
    fn admit(
        &mut self,
        collection: &Collection,
        operation: &KubeOperation,
    ) -> Result<String, Fault> {
        let (resource, verb) = (&collection.resource_type, operation.verb());
        let Some(subject) = &self.scope.subject else {
            return Err(self.deny(format!("may not use the cluster as {}", self.role.noun())));
        };
        let own = subject.namespace.clone();
        let refusal = if self.role != Role::Action && operation.writes() {
            format!("may not {verb} {resource}: {} only reads", self.role.noun())
        } else if resource.contains('/') {
            format!("may not {verb} {resource}: subresources are never granted")
        } else if !pattern::is_type(resource) {
            format!("may not {verb} `{resource}`: that is not PLURAL or PLURAL.GROUP")
        } else if pattern::is_short_name(resource) {
            format!("may not {verb} `{resource}`: that {}", pattern::SHORT_NAME)
        } else if let Some(name) = operation.name().filter(|name| !is_object_name(name)) {
            format!("may not {verb} `{name}`: that is not an object's name")
        } else if let Some(name) = collection
            .namespace
            .as_ref()
            .filter(|it| !pattern::is_dns_label(it))
        {
            format!("may not {verb} {resource} in `{name}`: that is not a namespace's name")
        } else if operation.names_reserved(resource) {
            RESERVED.to_owned()
        } else {
            return self
                .permit(operation.permission(resource, None))
                .map(|()| own);
        };
        Err(self.deny(refusal))
    }

    async fn request(
        &mut self,
        collection: &Collection,
        operation: KubeOperation,
        timeout: Option<u64>,
    ) -> Result<Value, Fault> {
        let outside = self.outside()?;
        let own = self.admit(collection, &operation)?;
        let resource = &collection.resource_type;
        let kind = outside.resolve(resource).await?;
        let namespace = kind
            .namespaced
            .then(|| collection.namespace.as_deref().unwrap_or(&own));
        if namespace.is_some_and(|namespace| namespace != own) {
            self.permit(operation.permission(resource, namespace))?;
        }

        self.busy = Some(operation.describe(resource));
        let timeout = timeout.map_or(Duration::MAX, Duration::from_millis);
        let sent = async {
            // Tiller's records have ordinary names, so only their labels identify them.
            if let Some(name) = operation.name()
                && outside.is_reserved(&kind, namespace, name).await?
            {
                return Err(self.deny(RESERVED));
            }
            outside.kube(&kind, namespace, &operation).await
        };
        let answer = tokio::time::timeout(timeout, sent).await;
        let busy = self.busy.take().unwrap_or_default();
        answer.unwrap_or_else(|_| Err(Fault::new(ErrorKind::TimedOut, format!("timed out {busy}"))))
    }

    /// An object as the plugin gets it, unless it is hidden. Its secrets are masked from now on.
    fn hand_over(&self, collection: &Collection, object: &Value) -> Option<String> {
        if object.is_null() || is_reserved(&collection.resource_type, object) {
            return None;
        }
        if collection.resource_type == "secrets" {
            let name = format!("{}/{}", object.namespace_or(""), object.name());
            self.record(|activity| &mut activity.secrets, &name);
        }
        self.scope.events.redactor().learn_object(object);
        Some(object.to_string())
    }

    async fn snapshot(
        &mut self,
        collection: &Collection,
        operation: KubeOperation,
        timeout: Option<u64>,
    ) -> Result<Snapshot, Fault> {
        let answer = self.request(collection, operation, timeout).await?;
        let objects = answer.as_array().map(Vec::as_slice).unwrap_or_default();
        Ok(Snapshot {
            cursor: cursor(objects),
            objects: objects
                .iter()
                .filter_map(|it| self.hand_over(collection, it))
                .collect(),
        })
    }

    async fn write(
        &mut self,
        collection: &Collection,
        body: &str,
        operation: impl FnOnce(Value) -> KubeOperation,
    ) -> Result<String, Fault> {
        let body = serde_json::from_str(body)
            .map_err(|cause| Fault::invalid(format!("that is not a JSON object: {cause}")))?;
        let stored = self
            .request(collection, operation(Value::Object(body)), None)
            .await?;
        Ok(self
            .hand_over(collection, &stored)
            .unwrap_or_else(|| "{}".into()))
    }
}

type Answer<T> = wasmtime::Result<Result<T, Fault>>;

impl kube::Host for State {
    async fn get(&mut self, of: Collection, name: String) -> Answer<Option<String>> {
        let answer = self.request(&of, KubeOperation::Get { name }, None).await;
        Ok(answer.map(|object| self.hand_over(&of, &object)))
    }

    async fn list(&mut self, of: Collection, selector: String) -> Answer<Vec<String>> {
        let snapshot = self.snapshot(&of, KubeOperation::List { selector }, None);
        Ok(snapshot.await.map(|snapshot| snapshot.objects))
    }

    async fn create(&mut self, of: Collection, object: String) -> Answer<String> {
        let operation = |object| KubeOperation::Create { object };
        Ok(self.write(&of, &object, operation).await)
    }

    async fn patch(&mut self, of: Collection, name: String, patch: String) -> Answer<String> {
        let operation = |patch| KubeOperation::Patch { name, patch };
        Ok(self.write(&of, &patch, operation).await)
    }

    async fn delete(
        &mut self,
        of: Collection,
        name: String,
        uid: Option<String>,
        propagation: kube::Propagation,
    ) -> Answer<bool> {
        let propagation = match propagation {
            kube::Propagation::Foreground => Propagation::Foreground,
            kube::Propagation::Background => Propagation::Background,
            kube::Propagation::Orphan => Propagation::Orphan,
        };
        let operation = KubeOperation::Delete {
            name,
            uid,
            propagation,
        };
        let answer = self.request(&of, operation, None).await;
        Ok(answer.map(|found| found != false))
    }

    async fn wait_gone(
        &mut self,
        of: Collection,
        name: String,
        uid: Option<String>,
        timeout: Option<u64>,
    ) -> Answer<()> {
        let operation = KubeOperation::WaitGone { name, uid };
        Ok(self.request(&of, operation, timeout).await.map(drop))
    }

    async fn wait_ready(
        &mut self,
        of: Collection,
        name: String,
        timeout: Option<u64>,
    ) -> Answer<()> {
        let operation = KubeOperation::WaitReady { name };
        Ok(self.request(&of, operation, timeout).await.map(drop))
    }

    async fn watch(
        &mut self,
        of: Collection,
        selector: String,
        cursor: Option<String>,
        timeout: Option<u64>,
    ) -> Answer<Snapshot> {
        let operation = KubeOperation::Watch { selector, cursor };
        Ok(self.snapshot(&of, operation, timeout).await)
    }
}

impl pod_log::Host for State {
    async fn read(&mut self, request: pod_log::Request) -> Answer<String> {
        let pods = Collection {
            resource_type: "pods".into(),
            namespace: request.namespace,
        };
        let operation = KubeOperation::Log {
            name: request.pod,
            container: request.container,
            tail_lines: request.tail_lines,
        };
        let answer = self.request(&pods, operation, None).await;
        Ok(answer.map(|log| log.as_str().unwrap_or_default().to_owned()))
    }
}
