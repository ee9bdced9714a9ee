//! Release storage and the run's lock, which no grant opens.

use serde_json::Value;

use cluster::KubeObject;

/// Why such a request is refused.
pub const RESERVED: &str = "may not touch release storage or the run's lock, whatever is granted";

/// Armada's own lock (`armada/handlers/lock.py`), which a run also respects.
const ARMADA_LOCKS: &str = "locks.armada.process";

/// Whether this type holds release storage or locks.
pub fn may_be_reserved(resource: &str) -> bool {
    [
        "secrets",
        "configmaps",
        "leases.coordination.k8s.io",
        ARMADA_LOCKS,
    ]
    .contains(&resource)
}

/// Whether an object, or a patch, is or would become part of release storage or a lock. The names
/// and labels are those of Helm's `pkg/storage`.
pub fn is_reserved(resource: &str, object: &Value) -> bool {
    let named = |key: &str| {
        let name = object["metadata"][key].as_str().unwrap_or_default();
        name.starts_with("sh.helm.release.") || name.starts_with("armada-run")
    };
    may_be_reserved(resource)
        && (resource == ARMADA_LOCKS
            || named("name")
            || named("generateName")
            || object.label("owner") == Some("helm")
            || object.label("OWNER") == Some("TILLER")
            || object["type"] == "helm.sh/release.v1")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn storage_of_every_back_end_and_both_locks_are_reserved() {
        for (resource, metadata, expected) in [
            ("secrets", json!({"name": "sh.helm.release.v1.db.v1"}), true),
            (
                "secrets",
                json!({"generateName": "sh.helm.release.v1.db.v"}),
                true,
            ),
            (
                "configmaps",
                json!({"name": "x", "labels": {"owner": "helm"}}),
                true,
            ),
            (
                "configmaps",
                json!({"name": "db.v1", "labels": {"OWNER": "TILLER"}}),
                true,
            ),
            (
                "leases.coordination.k8s.io",
                json!({"name": "armada-run-shop"}),
                true,
            ),
            (ARMADA_LOCKS, json!({"name": "x"}), true),
            (
                "secrets",
                json!({"name": "db", "labels": {"owner": "dba"}}),
                false,
            ),
            ("jobs.batch", json!({"name": "armada-run"}), false),
        ] {
            let object = json!({"metadata": metadata});
            assert_eq!(
                is_reserved(resource, &object),
                expected,
                "{resource} {object}"
            );
        }
    }
}
