//! `update`: replaces a workload under its running pods, which gets past immutable fields, and
//! then replaces the pods.

use armada_run_sdk::prelude::*;
use armada_run_sdk::{Metadata, Owner};
use serde::Deserialize;

use crate::pods::{Controller, Pod, selector_of, sort_from_last};
use crate::select::{Head, Item, Kind, Release, name};

/// How much of a `generateName` the API server keeps.
const GENERATED_STEM: usize = 58;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Type {
    Daemonset,
    Statefulset,
}

pub fn run(release: Release, item: &Item<Type>) -> Result<()> {
    let kind = match item.r#type {
        Type::Daemonset => Kind::DAEMON_SET,
        Type::Statefulset => Kind::STATEFUL_SET,
    };
    let deployed = release.deployed(kind.name)?;
    let mut found = false;
    for new in release.rendered(kind)? {
        let old = deployed.iter().find(|old| name(old) == name(&new));
        // As in Armada, a name narrows what the labels select here, though not under `delete`.
        let Some(old) = old.filter(|old| item.name.as_ref().is_none_or(|it| it == name(old)))
        else {
            continue;
        };
        let live: Option<Value> = release.host.kube(kind.resource).get(name(old))?;
        // After an interruption the live object may be gone, or have its new labels already.
        if live
            .iter()
            .chain([old, &new])
            .any(|object| item.labels_match(object))
        {
            found = true;
            let workload = Workload {
                release,
                kind,
                name: name(old),
            };
            (workload.update(old, live.as_ref(), &new))
                .map_err(|error| error.context(format!("updating {}/{}", kind.name, name(old))))?;
        }
    }
    if !found {
        let named = item
            .name
            .as_ref()
            .map(|name| format!(" named {name}"))
            .unwrap_or_default();
        let labelled = if item.labels.is_empty() {
            ""
        } else {
            " with those labels"
        };
        release.host.warn(format!(
            "nothing to update: the release has no {}{named}{labelled}",
            kind.name
        ));
    }
    Ok(())
}

struct Workload<'a> {
    release: Release<'a>,
    kind: Kind,
    name: &'a str,
}

impl Workload<'_> {
    fn update(&self, old: &Value, live: Option<&Value>, new: &Value) -> Result<()> {
        let (host, objects) = (
            self.release.host,
            self.release.host.kube(self.kind.resource),
        );
        if !new["spec"].is_object() {
            return Err(Error::invalid("the chart renders it with no `spec`"));
        }
        let before = live.unwrap_or(old);
        self.check_new_claims(before, new)?;
        host.info(format!("replacing {}/{}", self.kind.name, self.name));
        if let Some(live) = live {
            self.release
                .remove(self.kind, &metadata(live)?, Propagation::Orphan)?;
        }
        // An interrupted run may have relabelled some.
        let mut pods = self.pods(&[before, new])?;
        pods.retain(|pod| pod.metadata.controller().is_none());

        // Labels come first, or a DaemonSet would start second pods beside the old ones.
        let labels = &new["spec"]["template"]["metadata"]["labels"];
        let created = (pods
            .iter()
            .try_for_each(|pod| self.relabel(pod, new, labels)))
        .and_then(|()| objects.create(&self.stand_in(new, live, pods.len())));
        let created = match (created, live) {
            (Ok(created), _) => metadata(&created)?,
            (Err(refusal), None) => return Err(refusal),
            (Err(refusal), Some(live)) => {
                const BACK: &str =
                    "the old object is back, and no pod was replaced; fix the chart and run again";
                const NOT_BACK: &str =
                    "its pods still run, but the old object could not be put back";
                return Err(refusal.hint(match self.put_back(live, new) {
                    Ok(()) => BACK.into(),
                    Err(also) => format!("{NOT_BACK}: {}", also.message),
                }));
            }
        };
        let replaced = self.replace_pods(&created, pods, new);
        let strategy = match &new["spec"]["updateStrategy"] {
            Value::Object(given) if given.contains_key("type") => given.clone().into(),
            other => json!({"type": "RollingUpdate", "rollingUpdate": other["rollingUpdate"]}),
        };
        let restored = objects.patch(self.name, &json!({"spec": {"updateStrategy": strategy}}));
        replaced.and(restored.map(drop))
    }

    /// The pods that these versions of the workload select and could have made, last first.
    fn pods(&self, versions: &[&Value]) -> Result<Vec<Pod>> {
        let mut pods: Vec<Pod> = Vec::new();
        for version in versions {
            pods.extend(
                self.release
                    .host
                    .kube(Kind::POD.resource)
                    .list(&selector_of(version))?,
            );
        }
        // A DaemonSet's pod has only the start of a long name.
        let stem = format!("{}-", self.name);
        pods.retain(|Pod { metadata, .. }| {
            metadata.labels.contains_key("controller-revision-hash")
                && metadata
                    .name
                    .starts_with(stem.get(..GENERATED_STEM).unwrap_or(&stem))
        });
        sort_from_last(&mut pods);
        pods.dedup_by(|a, b| a.metadata.name == b.metadata.name);
        Ok(pods)
    }

    /// A StatefulSet does nothing for the pods after the first that lacks a claim. So if a later
    /// one is down, it could come back only by taking a second one down.
    fn check_new_claims(&self, before: &Value, new: &Value) -> Result<()> {
        let pods = self.pods(&[before])?;
        let mut from_last_down = pods.iter().skip_while(|pod| pod.is_ready());
        match from_last_down.next() {
            Some(down) if from_last_down.any(|pod| pod.is_ready() && lacks_a_claim(pod, new)) => {
                let name = &down.metadata.name;
                let message = format!("a volume claim cannot be added while Pod/{name} is down");
                Err(Error::failed(message).hint(
                    "get that pod ready first, with an upgrade that leaves \
                     `volumeClaimTemplates` as it is",
                ))
            }
            _ => Ok(()),
        }
    }

    /// The new object as Helm would have made it, but leaving its pods for us to replace.
    fn stand_in(&self, new: &Value, live: Option<&Value>, orphans: usize) -> Value {
        let call = self.release.call;
        let mut object = new.clone();
        let mut set = |map: &str, key: &str, value: &str| {
            let map = &mut object["metadata"][map];
            if !map.is_object() {
                *map = json!({});
            }
            map[key] = value.into();
        };
        // Helm 3 and 4 do not upgrade an object that lacks these. Tiller never writes them.
        if live.is_none_or(|live| {
            live["metadata"]["annotations"]["meta.helm.sh/release-name"].is_string()
        }) {
            set("labels", "app.kubernetes.io/managed-by", "Helm");
            set("annotations", "meta.helm.sh/release-name", &call.release);
            set(
                "annotations",
                "meta.helm.sh/release-namespace",
                &call.namespace,
            );
        }
        object["metadata"]["namespace"] = json!(call.namespace);
        object["spec"]["updateStrategy"] = json!({"type": "OnDelete"});
        if self.kind == Kind::STATEFUL_SET {
            // Scaling is left to Helm, or to an autoscaler.
            object["spec"]["replicas"] = match live {
                Some(live) => live["spec"]["replicas"].clone(),
                None => new["spec"]["replicas"]
                    .as_u64()
                    .unwrap_or(1)
                    .max(orphans as u64)
                    .into(),
            };
        }
        object
    }

    /// Gives the pods their old controller again, when the cluster refuses the new one.
    fn put_back(&self, live: &Value, new: &Value) -> Result<()> {
        for pod in self
            .pods(&[live, new])?
            .iter()
            .filter(|pod| pod.metadata.controller().is_none())
        {
            self.relabel(pod, new, &live["spec"]["template"]["metadata"]["labels"])?;
        }
        let old = &live["metadata"];
        let object = json!({
            "apiVersion": live["apiVersion"],
            "kind": live["kind"],
            "metadata": {
                "name": self.name,
                "labels": old["labels"],
                "annotations": old["annotations"],
                "finalizers": old["finalizers"],
                "ownerReferences": old["ownerReferences"],
            },
            "spec": live["spec"],
        });
        self.release
            .host
            .kube(self.kind.resource)
            .create(&object)
            .map(drop)
    }

    fn replace_pods(&self, created: &Metadata, mut pods: Vec<Pod>, new: &Value) -> Result<()> {
        // Until then a DaemonSet claims to want no pods.
        self.release
            .host
            .kube(self.kind.resource)
            .watch("", |all: Vec<Object>| {
                let seen = |it: &Object| {
                    it.metadata.uid == created.uid
                        && it.status["observedGeneration"].as_i64() > Some(0)
                };
                all.iter().any(seen).then_some(())
            })?;
        // See `check_new_claims`.
        if pods.iter().any(|pod| lacks_a_claim(pod, new)) {
            pods.reverse();
        }
        let owner = Owner {
            api_version: "apps/v1".into(),
            kind: self.kind.name.into(),
            name: self.name.into(),
            uid: created.uid.clone(),
            controller: true,
        };
        Controller::find(self.release, owner)?.replace(&pods)
    }

    /// Gives each label that the new selector looks at its value in `template`.
    fn relabel(&self, pod: &Pod, new: &Value, template: &Value) -> Result<()> {
        let selector = &new["spec"]["selector"];
        let exact = selector["matchLabels"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, _)| key.as_str());
        let terms = selector["matchExpressions"]
            .as_array()
            .into_iter()
            .flatten();
        let mut labels = Value::Null;
        for key in exact.chain(terms.filter_map(|term| term["key"].as_str())) {
            if pod.metadata.labels.get(key).map(String::as_str) != template[key].as_str() {
                labels[key] = template[key].clone();
            }
        }
        if labels.is_null() {
            return Ok(());
        }
        let pods = self.release.host.kube(Kind::POD.resource);
        match pods.patch(&pod.metadata.name, &json!({"metadata": {"labels": labels}})) {
            Err(error) if error.kind != ErrorKind::NotFound => Err(error),
            _ => Ok(()),
        }
    }
}

fn lacks_a_claim(pod: &Pod, new: &Value) -> bool {
    let mut claims = new["spec"]["volumeClaimTemplates"]
        .as_array()
        .into_iter()
        .flatten();
    claims.any(|claim| {
        let mounts = |volume: &Value| {
            volume["name"] == name(claim) && volume["persistentVolumeClaim"].is_object()
        };
        !pod.spec.volumes.iter().any(mounts)
    })
}

fn metadata(object: &Value) -> Result<Metadata> {
    Head::deserialize(object)
        .map(|head| head.metadata)
        .map_err(|cause| Error::failed(cause.to_string()))
}
