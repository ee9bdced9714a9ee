//! What this run has done with one release. It outlives the release's wait, for the final check.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::rules::observed_generation;
use crate::store::{Object, Store};

/// How long a controller gets to react to a change, if its status does not show that it has.
const REACTION_TIME: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct ReleaseHistory {
    pub write_began: Option<Instant>,
    pub write_ended: Option<Instant>,
    /// Whether anything was found not ready.
    pub waited: bool,
    /// Watches from before the write, kept running because only they know what it changed.
    pub stores: Vec<Arc<Store>>,
    /// The warnings that have been shown.
    pub warnings: HashSet<String>,
}

impl ReleaseHistory {
    /// The moment from which an object's status counts, if it may be from before this run's write.
    pub fn status_counts_from(&self, object: &Object, value: &Value) -> Option<Instant> {
        let written = self.write_ended.or(self.write_began)?;
        let (changes, status) = (&object.changes, &value["status"]);
        // An Argo Rollout can take its pod template from a Deployment, and keeps its generation when that changes.
        if !value["spec"]["workloadRef"].is_null() && changes.spec <= self.write_began {
            let is_newer = changes.status > self.write_began.or(Some(written));
            return (!is_newer).then_some(written + REACTION_TIME);
        }
        // An object that was not watched may have been changed, unless its first spec has a status.
        let may_have_changed = object.generation > 1 || status.is_null();
        let changed = changes
            .spec
            .or(may_have_changed.then_some(changes.first_read))?;
        let is_current = self.write_began.is_some_and(|began| changed < began)
            || changes.status > Some(changed)
            || names_generation(status, object.generation);
        let from = changes
            .spec
            .unwrap_or(changed.min(self.write_ended.unwrap_or(changed)));
        (!is_current).then_some(from + REACTION_TIME)
    }
}

/// Whether any part of a status was written for this generation.
fn names_generation(status: &Value, generation: i64) -> bool {
    let within = |part| names_generation(part, generation);
    observed_generation(status) == Some(generation)
        || status
            .as_object()
            .is_some_and(|fields| fields.values().any(within))
        || status
            .as_array()
            .is_some_and(|items| items.iter().any(within))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::ApiType;

    #[test]
    fn an_unwatched_status_is_held_back_only_if_it_may_be_from_before_the_write() {
        let ready = json!({"conditions": [{"type": "Ready", "status": "True"}]});
        let dated =
            |seen: i64| json!({"parents": [{"conditions": [{"observedGeneration": seen}]}]});
        let referring = json!({"workloadRef": {"name": "web"}});
        let written = ReleaseHistory {
            write_began: Some(Instant::now()),
            write_ended: Some(Instant::now()),
            ..ReleaseHistory::default()
        };
        for (generation, spec, status, is_held) in [
            (1, json!({}), ready.clone(), false),
            (1, json!({}), Value::Null, true),
            (2, json!({}), ready, true),
            (2, json!({}), dated(1), true),
            (2, json!({}), dated(2), false),
            (2, json!({}), json!({"observedGeneration": "2"}), false),
            (2, referring, dated(2), true),
        ] {
            let value =
                json!({"metadata": {"generation": generation}, "spec": spec, "status": status});
            let object = Object::read(&ApiType::pods(), &value.to_string()).unwrap();
            let expected = written
                .write_ended
                .filter(|_| is_held)
                .map(|at| at + REACTION_TIME);
            assert_eq!(
                written.status_counts_from(&object, &value),
                expected,
                "{value}"
            );
            assert_eq!(
                ReleaseHistory::default().status_counts_from(&object, &value),
                None
            );
        }
    }
}
