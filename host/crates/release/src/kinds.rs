//! Which objects hold data, and which can be made again with nothing lost.

use cluster::{ApiType, KubeObject};
use serde_json::Value;

/// Neither Helm nor Tiller deletes an object on which this annotation says `keep`.
pub const POLICY: &str = "helm.sh/resource-policy";

/// Kinds whose deletion takes data with it.
pub(super) const STATEFUL_KINDS: [&str; 4] = [
    "PersistentVolumeClaim",
    "PersistentVolume",
    "Namespace",
    "CustomResourceDefinition",
];

/// Kinds that hold no data, and whose deletion takes none with it.
const STATELESS: [&str; 20] = [
    "ClusterRole",
    "ClusterRoleBinding",
    "ConfigMap",
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Endpoints",
    "HorizontalPodAutoscaler",
    "Ingress",
    "Job",
    "LimitRange",
    "NetworkPolicy",
    "Pod",
    "PodDisruptionBudget",
    "ReplicaSet",
    "Role",
    "RoleBinding",
    "Secret",
    "Service",
    "ServiceAccount",
];

/// Whether an `apiVersion` is Kubernetes' own.
pub fn is_built_in(api_version: &str) -> bool {
    let group = api_version.split_once('/').map_or("", |(group, _)| group);
    !ApiType::is_custom_group(group)
}

/// Whether an object can be deleted and made again with nothing lost.
pub fn is_stateless(object: &Value) -> bool {
    is_built_in(object.api_version()) && STATELESS.contains(&object.kind())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_listed_built_in_kinds_are_stateless() {
        let stateless =
            |version: &str, kind: &str| is_stateless(&json!({"apiVersion": version, "kind": kind}));
        assert!(stateless("apps/v1", "Deployment"));
        assert!(stateless("v1", "Service"));
        assert!(!stateless("serving.knative.dev/v1", "Service"));
        for kind in ["PersistentVolumeClaim", "Namespace", "List"] {
            assert!(!stateless("v1", kind));
        }
        assert!(!stateless("apps/v1", "StatefulSet"));
    }
}
