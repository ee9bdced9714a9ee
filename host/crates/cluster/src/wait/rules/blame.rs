//! What a pod says about its controller, whose own status gives only counts.

use serde_json::Value;

use super::fields::{condition, count, items, text};
use super::{pod, workload};
use crate::wait::Verdict::{self, Failed, Ready, Stuck, Waiting};
use crate::{ApiType, KubeObject};

/// Whether objects of this type control pods.
pub fn runs_pods(kind: &ApiType) -> bool {
    matches!(
        (kind.group.as_str(), kind.kind.as_str()),
        (
            "apps",
            "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet"
        ) | ("", "ReplicationController")
            | ("batch", "Job")
    )
}

/// A pod's verdict as it bears on a controller that is not ready: `Ready` if it is not the cause.
pub fn blame(kind: &str, controller: &Value, pod: &Value) -> Verdict {
    let is_job = kind == "Job";
    let is_relevant = match is_job {
        // A Job of the same name may have left pods behind.
        true => items(&pod["metadata"]["ownerReferences"])
            .iter()
            .any(|owner| owner["uid"] == controller["metadata"]["uid"]),
        false => workload::is_observed(controller),
    };
    if !is_relevant {
        return Ready;
    }
    if !is_job && pod.is_terminating() {
        return match awaits_deletions(kind, &controller["spec"]) {
            true => Waiting("is being deleted".into()),
            false => Ready,
        };
    }
    match pod::judge(pod) {
        Failed(why) if pod["status"]["phase"] == "Failed" => match is_job {
            // Between two attempts.
            true if count(&controller["status"]["active"]) == 0 => Stuck(why),
            _ => Ready,
        },
        Failed(why) if pod::invalid_images(pod).any(|image| uses(controller, image)) => Failed(why),
        Ready => Ready,
        Waiting(why) if is_current(kind, controller, pod) => Waiting(why),
        Failed(why) | Stuck(why) if is_current(kind, controller, pod) => Stuck(why),
        Failed(why) | Stuck(why) if replaces_only_ready_pods(kind, &controller["spec"]) => Stuck(
            format!("{why}; it is of an earlier revision, and stays until someone deletes it"),
        ),
        Waiting(why) if replaces_only_ready_pods(kind, &controller["spec"]) => Waiting(format!(
            "{why}; it is of an earlier revision, and holds up the rollout until it is ready or deleted"
        )),
        _ => Ready,
    }
}

/// Whether a pod's successor is made only once it is gone.
fn awaits_deletions(kind: &str, spec: &Value) -> bool {
    matches!(kind, "StatefulSet" | "DaemonSet") || spec["strategy"]["type"] == "Recreate"
}

fn uses(controller: &Value, image: &Value) -> bool {
    let spec = &controller["spec"]["template"]["spec"];
    let mut containers = items(&spec["containers"])
        .iter()
        .chain(items(&spec["initContainers"]));
    containers.any(|container| container["image"] == *image)
}

fn is_current(kind: &str, controller: &Value, pod: &Value) -> bool {
    let labels = &pod["metadata"]["labels"];
    match kind {
        "StatefulSet" => {
            labels["controller-revision-hash"] == controller["status"]["updateRevision"]
        }
        "DaemonSet" => {
            let annotations = &controller["metadata"]["annotations"];
            labels["pod-template-generation"]
                == annotations["deprecated.daemonset.template.generation"]
        }
        // Only this message names the newest ReplicaSet, short of watching them all
        // (`syncRolloutStatus` in Kubernetes' `pkg/controller/deployment/progress.go`).
        "Deployment" => {
            let progress = condition(controller, "Progressing");
            let named = progress.and_then(|progress| text(&progress["message"]).split('"').nth(1));
            count(&controller["status"]["updatedReplicas"]) > 0
                && named.is_none_or(|name| name.ends_with(text(&labels["pod-template-hash"])))
        }
        _ => true,
    }
}

fn replaces_only_ready_pods(kind: &str, spec: &Value) -> bool {
    spec["updateStrategy"]["type"] == "OnDelete"
        || kind == "StatefulSet" && spec["podManagementPolicy"] != "Parallel"
}
