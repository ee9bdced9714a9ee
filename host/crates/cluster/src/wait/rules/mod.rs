//! When an object is ready: pure functions from its JSON to a verdict.

mod blame;
mod conditions;
mod criteria;
mod fields;
mod pod;
#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
mod workload;

use serde_json::Value;

pub use blame::{blame, runs_pods};
pub use conditions::observed_generation;
pub use criteria::{Criteria, HeldBack};
pub use pod::{failing_container, is_evicted};
pub use workload::held_back;

use super::Verdict::{self, Failed, Ready, Stuck, Waiting};
use crate::{ApiType, KubeObject};
use fields::{condition, count, explained, holding, items, text};

/// The verdict on one object.
pub fn judge(kind: &ApiType, object: &Value, criteria: &Criteria) -> Verdict {
    if kind.is("batch", "Job") {
        // Even while it is being deleted, which its TTL may do the moment that it ends.
        return job(object);
    }
    if object.is_terminating() {
        return Waiting("is being deleted".into());
    }
    if let Some(condition) = &criteria.condition {
        return conditions::judge(object, condition);
    }
    match (kind.group.as_str(), kind.kind.as_str()) {
        ("", "Pod") => pod::judge(object),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("", "ReplicationController") => workload::judge(&kind.kind, object, criteria),
        ("", "PersistentVolumeClaim") => claim(object),
        ("", "Service") if needs_load_balancer(object) => load_balancer(object),
        ("networking.k8s.io", "Ingress") => load_balancer(object),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => definition(object),
        _ if kind.is_well_known() => Ready,
        _ if criteria.implied && !conditions::are_reported(object) => Ready,
        _ => conditions::judge(object, "Ready"),
    }
}

/// Whether a controller needs another pod, and has none that it could be waiting for. A Deployment
/// is left out, since its own status says why.
pub fn lacks_pod(kind: &str, object: &Value) -> bool {
    let pods = |key: &str| count(&object["status"][key]);
    match kind {
        "Job" => ["active", "succeeded", "failed"].map(pods) == [0; 3],
        "StatefulSet" | "DaemonSet" => workload::lacks_pod(kind, object),
        _ => false,
    }
}

/// Waits for an autoscaler to raise the object to its minimum. At 0 replicas it is switched off
/// (`reconcileAutoscaler` in Kubernetes' `pkg/controller/podautoscaler/horizontal.go`).
pub fn below_minimum(object: &Value, criteria: &Criteria) -> Option<Verdict> {
    let (replicas, least) = (count(&object["spec"]["replicas"]), criteria.min_replicas);
    let why =
        || format!("its autoscaler has yet to scale it from {replicas} to its minimum of {least}");
    (1..least).contains(&replicas).then(|| Waiting(why()))
}

/// Why an object that no wait names may pass although it is not ready: a pause or a health warning.
pub fn reason_to_pass(object: &Value, verdict: &Verdict) -> Option<String> {
    let is_paused = object["spec"]["paused"] == true || object["spec"]["suspend"] == true;
    match verdict {
        // A plugin's verdict has no other place to say so.
        Waiting(why) if why.starts_with("paused:") || why.starts_with("warning:") => {
            Some(why.clone())
        }
        Waiting(_) | Stuck(_) if is_paused => Some("is paused".into()),
        _ => None,
    }
}

/// Whether a Service is unusable until it is given an address.
pub fn needs_load_balancer(service: &Value) -> bool {
    let spec = &service["spec"];
    spec["type"] == "LoadBalancer" && items(&spec["externalIPs"]).is_empty()
}

fn job(job: &Value) -> Verdict {
    // `FailureTarget` is final too, and does not wait for the pods to end.
    if let Some(failure) = holding(job, "Failed").or_else(|| holding(job, "FailureTarget")) {
        return Failed(explained("failed", failure));
    }
    if holding(job, "Complete").is_some() {
        return Ready;
    }
    if job["spec"]["suspend"] == true {
        return Stuck("is suspended".into());
    }
    let status = &job["status"];
    let progress = match count(&job["spec"]["completions"]) {
        0 | 1 => "has not completed".to_owned(),
        wanted => format!("{} of {wanted} completions", count(&status["succeeded"])),
    };
    Waiting(match count(&status["failed"]) {
        0 => progress,
        failed => format!("{progress}, with {failed} failed so far"),
    })
}

fn claim(claim: &Value) -> Verdict {
    match text(&claim["status"]["phase"]) {
        "Bound" => Ready,
        "Lost" => Failed("has lost its volume".into()),
        _ => Waiting("is not bound to a volume".into()),
    }
}

fn load_balancer(object: &Value) -> Verdict {
    match items(&object["status"]["loadBalancer"]["ingress"]) {
        [] => Waiting("has no load balancer address".into()),
        _ => Ready,
    }
}

fn definition(definition: &Value) -> Verdict {
    match condition(definition, "NamesAccepted") {
        Some(names) if names["status"] == "False" => Stuck(explained("its names are taken", names)),
        _ if holding(definition, "Established").is_some() => Ready,
        _ => Waiting("is not established".into()),
    }
}
