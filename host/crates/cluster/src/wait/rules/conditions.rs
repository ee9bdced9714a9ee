//! The convention that most custom resources follow, as kstatus reads it (`status/generic.go`).

use serde_json::Value;

use super::fields::{condition, explained, holding, items, text};
use crate::wait::Verdict::{self, Failed, Ready, Waiting};

/// Ready when the condition `wanted` is true of the current generation. No evidence is not ready.
pub fn judge(object: &Value, wanted: &str) -> Verdict {
    let generation = object["metadata"]["generation"]
        .as_i64()
        .unwrap_or_default();
    let behind = |report: &Value| observed_generation(report).filter(|seen| *seen < generation);
    let stale = |seen| format!("its status is of generation {seen}, not {generation}");
    if let Some(seen) = behind(&object["status"]) {
        return Waiting(stale(seen));
    }
    let found = condition(object, wanted);
    let found_behind = found.and_then(behind);
    // A `Stalled` with no generation of its own is as old as the condition beside it.
    let is_current = |stalled: &&Value| match observed_generation(stalled) {
        Some(seen) => seen >= generation,
        None => found_behind.is_none(),
    };
    if let Some(stalled) = holding(object, "Stalled").filter(is_current) {
        return Failed(explained("is stalled", stalled));
    }
    if let Some(seen) = found_behind {
        return Waiting(stale(seen));
    }
    if let Some(reconciling) = holding(object, "Reconciling") {
        return Waiting(explained("is reconciling", reconciling));
    }
    match found {
        Some(found) if found["status"] == "True" => Ready,
        Some(found) => {
            let state = format!("{wanted} is {}", text(&found["status"]));
            Waiting(explained(&state, found))
        }
        None => Waiting(missing(object, wanted)),
    }
}

/// Whether the object's controller follows the convention.
pub fn are_reported(object: &Value) -> bool {
    let is_true = |kind| holding(object, kind).is_some();
    condition(object, "Ready").is_some() || is_true("Stalled") || is_true("Reconciling")
}

/// The `observedGeneration` of a status or a condition. Some controllers write it as a string.
pub fn observed_generation(report: &Value) -> Option<i64> {
    let seen = &report["observedGeneration"];
    seen.as_i64().or_else(|| seen.as_str()?.parse().ok())
}

fn missing(object: &Value, wanted: &str) -> String {
    let all = items(&object["status"]["conditions"]).iter();
    let others: Vec<&str> = all.map(|one| text(&one["type"])).collect();
    match others.as_slice() {
        [] if object["status"].is_null() => "has no status yet; is its controller running?".into(),
        [] => format!("has no {wanted} condition"),
        _ => format!("has no {wanted} condition, only {}", others.join(", ")),
    }
}
