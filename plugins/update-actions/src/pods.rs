//! Deleting pods without taking a service down.

use std::collections::BTreeMap;

use armada_run_sdk::prelude::*;
use armada_run_sdk::{Metadata, Owner};
use serde::Deserialize;

use crate::select::{Kind, Release};

#[derive(Deserialize)]
pub struct Pod {
    pub metadata: Metadata,
    #[serde(default)]
    pub spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub volumes: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
}

impl Pod {
    pub fn is_ready(&self) -> bool {
        self.metadata.deletion_timestamp.is_none()
            && self
                .status
                .conditions
                .iter()
                .any(|condition| condition.is_true("Ready"))
    }

    fn is_finished(&self) -> bool {
        matches!(&*self.status.phase, "Succeeded" | "Failed")
    }

    pub fn belongs_to(&self, uid: &str) -> bool {
        self.metadata
            .controller()
            .is_some_and(|owner| owner.uid == uid)
    }
}

/// Deletes pods, those of each controller one at a time.
pub fn delete(release: Release, pods: Vec<Pod>) -> Result<()> {
    let mut by_controller = BTreeMap::<String, (Owner, Vec<Pod>)>::new();
    for pod in pods {
        // A Job's pod is not replaced by one that stays ready.
        match pod
            .metadata
            .controller()
            .filter(|owner| !Kind::JOB.is(&owner.kind, &owner.api_version))
        {
            Some(owner) => {
                let group = by_controller.entry(owner.uid.clone());
                group
                    .or_insert_with(|| (owner.clone(), Vec::new()))
                    .1
                    .push(pod);
            }
            None => remove(release, &pod)?,
        }
    }
    for (owner, mut pods) in by_controller.into_values() {
        sort_from_last(&mut pods);
        Controller::find(release, owner)?.replace(&pods)?;
    }
    Ok(())
}

/// The order in which a StatefulSet updates its pods: `db-10`, `db-9` and so on.
pub fn sort_from_last(pods: &mut [Pod]) {
    pods.sort_by_cached_key(|pod| {
        std::cmp::Reverse((pod.metadata.name.len(), pod.metadata.name.clone()))
    });
}

fn remove(release: Release, pod: &Pod) -> Result<()> {
    release
        .host
        .info(format!("deleting Pod/{}", pod.metadata.name));
    release.remove(Kind::POD, &pod.metadata, Propagation::Background)
}

/// A selector that matches at least the pods of a workload.
pub fn selector_of(workload: &Value) -> String {
    let labels = workload["spec"]["selector"]["matchLabels"]
        .as_object()
        .into_iter()
        .flatten();
    let terms = labels.filter_map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
    terms.collect::<Vec<_>>().join(",")
}

/// Whatever makes a new pod for each that is deleted.
pub struct Controller<'a> {
    release: Release<'a>,
    owner: Owner,
    selector: String,
    size: Size,
}

enum Size {
    /// The controller says how many pods it wants.
    Stated(Kind),
    /// It is an operator's kind, and is taken to want as many as it had.
    Counted(usize),
}

impl<'a> Controller<'a> {
    pub fn find(release: Release<'a>, owner: Owner) -> Result<Controller<'a>> {
        let known = [Kind::REPLICA_SET, Kind::DAEMON_SET, Kind::STATEFUL_SET];
        let (selector, size) = match known
            .into_iter()
            .find(|kind| kind.is(&owner.kind, &owner.api_version))
        {
            Some(kind) => {
                let workload = release.host.kube(kind.resource).get(&owner.name)?;
                (
                    selector_of(&workload.unwrap_or_default()),
                    Size::Stated(kind),
                )
            }
            None => {
                let pods: Vec<Pod> = release.host.kube(Kind::POD.resource).list("")?;
                let running = pods.iter().filter(|pod| {
                    pod.belongs_to(&owner.uid)
                        && !pod.is_finished()
                        && pod.metadata.deletion_timestamp.is_none()
                });
                (String::new(), Size::Counted(running.count()))
            }
        };
        Ok(Controller {
            release,
            owner,
            selector,
            size,
        })
    }

    /// Deletes `pods` in order, and a ready one only while all of the controller's are ready.
    /// Those that are down already go first, with no wait: the upgrade may be what fixes them.
    pub fn replace(&self, pods: &[Pod]) -> Result<()> {
        let (up, down): (Vec<_>, Vec<_>) = pods.iter().partition(|pod| pod.is_ready());
        for pod in down {
            remove(self.release, pod)?;
        }
        if !up.is_empty() {
            self.wait_until_whole()?;
        }
        for pod in up {
            remove(self.release, pod)?;
            self.wait_until_whole()?;
        }
        Ok(())
    }

    fn wait_until_whole(&self) -> Result<()> {
        let Owner {
            kind, name, uid, ..
        } = &self.owner;
        let mut state = String::new();
        let pods = self.release.host.kube(Kind::POD.resource);
        let whole = pods.watch(&self.selector, |mut pods: Vec<Pod>| {
            // Read each time, since a workload can be scaled and a node can leave.
            let wanted = match self.wanted() {
                Ok(wanted) => wanted,
                Err(error) => return Some(Err(error)),
            };
            pods.retain(|pod| pod.belongs_to(uid) && !pod.is_finished());
            let ready = pods.iter().filter(|pod| pod.is_ready()).count();
            state = format!(", with {ready} of {wanted} pods ready");
            if let Some(pod) = pods.iter().find(|pod| !pod.is_ready()) {
                state += &format!(" (not Pod/{})", pod.metadata.name);
            }
            (ready >= wanted).then_some(Ok(()))
        });
        whole
            .and_then(|whole| whole)
            .map_err(|error| error.context(format!("waiting for {kind}/{name}{state}")))
    }

    fn wanted(&self) -> Result<usize> {
        let kind = match self.size {
            Size::Stated(kind) => kind,
            Size::Counted(count) => return Ok(count),
        };
        let workload: Option<Object> = self
            .release
            .host
            .kube(kind.resource)
            .get(&self.owner.name)?;
        let Some(workload) = workload.filter(|workload| {
            workload.metadata.uid == self.owner.uid
                && workload.metadata.deletion_timestamp.is_none()
        }) else {
            return Ok(0);
        };
        let count = match kind {
            Kind::DAEMON_SET => &workload.status["desiredNumberScheduled"],
            _ => &workload.spec["replicas"],
        };
        Ok(count
            .as_u64()
            .and_then(|count| count.try_into().ok())
            .unwrap_or(1))
    }
}
