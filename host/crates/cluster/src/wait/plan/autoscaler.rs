//! The release's autoscalers, which raise a workload's replicas some time after the write.

use serde_json::Value;

use crate::store::{Query, Selector};
use crate::{ApiType, KubeObject};

/// A HorizontalPodAutoscaler, or a ScaledObject from which KEDA makes one.
pub struct Autoscaler<'a> {
    target_kind: &'a str,
    target: Query,
    pub min_replicas: u64,
}

impl<'a> Autoscaler<'a> {
    /// Those among `objects` that ask for more than one replica.
    pub fn all(objects: &'a [Value], namespace: &str) -> Vec<Self> {
        let read = |object: &'a Value| {
            let is_paused = |key| object.annotation(key).is_some_and(|value| value != "false");
            let minimum = match (object.group(), object.kind()) {
                ("autoscaling", "HorizontalPodAutoscaler") => "minReplicas",
                _ if is_paused("autoscaling.keda.sh/paused")
                    || is_paused("autoscaling.keda.sh/paused-replicas") =>
                {
                    return None;
                }
                ("keda.sh", "ScaledObject") => "minReplicaCount",
                _ => return None,
            };
            let target = &object["spec"]["scaleTargetRef"];
            Some(Self {
                target_kind: target["kind"].as_str().unwrap_or("Deployment"),
                target: Query {
                    namespace: object.namespace_or(namespace).into(),
                    selector: Selector::Name(target["name"].as_str()?.into()),
                },
                min_replicas: object["spec"][minimum]
                    .as_u64()
                    .filter(|least| *least > 1)?,
            })
        };
        objects.iter().filter_map(read).collect()
    }

    pub fn targets(&self, kind: &ApiType, query: &Query) -> bool {
        kind.kind == self.target_kind && *query == self.target
    }

    /// Its target, if that is a built-in workload.
    pub fn workload(&self) -> Option<(ApiType, Query)> {
        ApiType::well_known("apps", self.target_kind).zip(Some(self.target.clone()))
    }
}
