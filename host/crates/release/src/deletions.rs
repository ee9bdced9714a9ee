//! What becomes of an object that a release drops, or that goes with it. No I/O.

use cluster::KubeObject;
use serde_json::{Value, json};

use crate::kinds::{POLICY, STATEFUL_KINDS};
use crate::model::ReleaseId;

/// Tells a `keep` policy that we set for the length of a write from the user's own.
pub const GUARD: &str = "armada-run/guard";

/// Why objects would be deleted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intent {
    /// An upgrade or a rollback, which may lose no data.
    Write,
    /// An uninstall. No automatic purge is chosen for a release that holds data.
    Delete,
}

/// An object that a release is about to lose, and what depends on it.
#[derive(Debug, Clone, Default)]
pub struct Dropped {
    /// As the release has it.
    pub object: Value,
    pub live: Value,
    /// The claims that it owns or, as a Namespace, holds.
    pub claims: Vec<Value>,
    /// For a Namespace or a CRD, another release that has something in it.
    pub holder: Option<String>,
    /// No deployed revision had it.
    pub only_failed: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fate {
    Deleted,
    /// A StatefulSet that is set to retain its claims and then deleted, so that it does not run beside its successor.
    DeletedWithoutClaims,
    /// With the reason.
    Kept(String),
}

impl Dropped {
    pub fn is_data(&self) -> bool {
        STATEFUL_KINDS.contains(&self.object.kind()) || !self.claims.is_empty()
    }

    pub fn fate(&self, id: &ReleaseId, intent: Intent) -> Fate {
        let (object, live) = (&self.object, &self.live);
        let asks_to_stay = live.annotation(POLICY) == Some("keep") && live.annotation(GUARD).is_none()
            // An uninstall reads the stored manifest, and passes over an object with any policy:
            // `filterManifestsToKeep` in Helm's pkg/action/resource_policy.go.
            || intent == Intent::Delete && object.annotation(POLICY).is_some_and(|policy| policy != "delete");
        let takes_claims =
            live["spec"]["persistentVolumeClaimRetentionPolicy"]["whenDeleted"] == "Delete";
        Fate::Kept(
            match (
                ReleaseId::owner_of(live).filter(|owner| owner != id),
                &self.holder,
            ) {
                (Some(owner), _) => format!("release {owner} now owns it"),
                (_, Some(holder)) => format!("{holder} still uses it"),
                _ if asks_to_stay => "its resource policy keeps it".into(),
                _ if intent == Intent::Delete => return Fate::Deleted,
                _ if object.is("apps", "StatefulSet") && takes_claims => {
                    return Fate::DeletedWithoutClaims;
                }
                _ if self.is_data() => "it holds data".into(),
                _ if self.only_failed && object.is("", "Secret") => {
                    "it may hold the only key to a volume".into()
                }
                _ => return Fate::Deleted,
            },
        )
    }
}

/// The merge patch that keeps a live object, or a StatefulSet's claims, through a write. Helm and
/// Tiller read the policy from the live object then, and honour only `keep`: `Update` in pkg/kube/client.go.
pub fn guard(fate: &Fate) -> Value {
    match fate {
        Fate::DeletedWithoutClaims => json!({
            "metadata": {"annotations": {GUARD: "claims"}},
            "spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Retain"}},
        }),
        _ => json!({"metadata": {"annotations": {GUARD: "true", POLICY: "keep"}}}),
    }
}

/// The rendered object as an interrupted write has left it guarded, if the live one is.
pub fn as_guarded(object: &Value, live: &Value) -> Option<Value> {
    let fate = match live.annotation(GUARD)? {
        "claims" => Fate::DeletedWithoutClaims,
        _ => Fate::Kept(String::new()),
    };
    let mut guarded = object.clone();
    overlay(&mut guarded, guard(&fate));
    Some(guarded)
}

/// The object as a stored manifest must have it, for an uninstall to give it this fate.
pub fn for_uninstall(object: &Value, fate: &Fate) -> Value {
    let mut object = object.clone();
    if matches!(fate, Fate::Kept(_)) {
        overlay(
            &mut object,
            json!({"metadata": {"annotations": {POLICY: "keep"}}}),
        );
    } else if let Some(annotations) = object
        .pointer_mut("/metadata/annotations")
        .and_then(Value::as_object_mut)
    {
        annotations.remove(POLICY);
    }
    object
}

fn overlay(value: &mut Value, patch: Value) {
    match (value, patch) {
        (Value::Object(fields), Value::Object(patch)) => {
            patch.into_iter().for_each(|(name, inner)| {
                overlay(fields.entry(name).or_insert(Value::Null), inner)
            });
        }
        (value, patch) => *value = patch,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fates(kind: &str, change: impl FnOnce(&mut Dropped)) -> [bool; 2] {
        let object = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}});
        let mut dropped = Dropped {
            live: object.clone(),
            object,
            ..Dropped::default()
        };
        change(&mut dropped);
        [Intent::Write, Intent::Delete]
            .map(|intent| matches!(dropped.fate(&ReleaseId::default(), intent), Fate::Kept(_)))
    }

    #[test]
    fn data_goes_only_with_a_delete_and_what_others_use_never() {
        let annotated = |annotations: Value| {
            move |dropped: &mut Dropped| dropped.live["metadata"]["annotations"] = annotations
        };
        assert_eq!(fates("Service", |_| {}), [false, false]);
        for kind in STATEFUL_KINDS {
            assert_eq!(
                fates(kind, annotated(json!({POLICY: "delete"}))),
                [true, false]
            );
        }
        assert_eq!(
            fates("Database", |database| database.claims.push(json!({}))),
            [true, false]
        );
        assert_eq!(
            fates("Secret", |secret| secret.only_failed = true),
            [true, false]
        );
        assert_eq!(
            fates("Namespace", |namespace| namespace.holder =
                Some("db".into())),
            [true, true]
        );
        let other =
            json!({"meta.helm.sh/release-name": "new", "meta.helm.sh/release-namespace": "shop"});
        assert_eq!(fates("Service", annotated(other)), [true, true]);
        assert_eq!(
            fates("Service", annotated(json!({POLICY: "keep"}))),
            [true, true]
        );
        assert_eq!(
            fates("Service", annotated(json!({POLICY: "keep", GUARD: "true"}))),
            [false, false]
        );
    }
}
