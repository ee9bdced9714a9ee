//! Reads the fields that rules share. One that is missing reads as empty.

use serde_json::Value;

/// The condition of a type. Some controllers append and never replace, so the last one counts.
pub fn condition<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    let all = items(&object["status"]["conditions"]);
    all.iter().rfind(|one| one["type"] == kind)
}

pub fn holding<'a>(object: &'a Value, kind: &str) -> Option<&'a Value> {
    condition(object, kind).filter(|one| one["status"] == "True")
}

/// `what`, then the `reason` and `message` of a condition or a state.
pub fn explained(what: &str, cause: &Value) -> String {
    let parts = [what, text(&cause["reason"]), text(&cause["message"]).trim()];
    let parts: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
    parts.join(": ")
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
