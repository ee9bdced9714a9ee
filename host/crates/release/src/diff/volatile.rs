//! Keeps out of a diff what differs between two renders of one input, such as a random name or password.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Identity;

type Objects = BTreeMap<Identity, Value>;

/// Gives `new` what `old` had wherever `new` and `again` differ, and returns a line for each such object.
pub fn fold(old: &Objects, new: &mut Objects, again: &Objects) -> Vec<String> {
    let mut lines = Vec::new();
    for identity in Vec::from_iter(new.keys().cloned()) {
        let twins = namesake(&identity, again, new)
            .and_then(|twin| Some((twin, namesake(&identity, old, new)?)));
        let Some(((twin_id, twin), (old_id, before))) = twins else {
            continue;
        };
        // A name is random only if the second render has another, which starts as the old one does.
        let fixed =
            common_start(&identity.name, &twin_id.name).trim_end_matches(char::is_alphanumeric);
        if *old_id != identity && (*twin_id == identity || !old_id.name.starts_with(fixed)) {
            continue;
        }
        let Some(mut object) = new.remove(&identity) else {
            continue;
        };
        let mut paths = Vec::new();
        restore(&mut object, twin, before, "", &mut paths);
        if !paths.is_empty() {
            let name = if *old_id == identity {
                identity.name.clone()
            } else {
                format!("{fixed}*")
            };
            let hook = if identity.hook { "hook " } else { "" };
            lines.push(format!(
                "{hook}{}/{name}: {}",
                identity.kind,
                paths.join(", ")
            ));
        }
        new.insert(old_id.clone(), object);
    }
    lines
}

/// The same object in `among`, or else the one of its kind whose name starts most alike and is not `taken`.
fn namesake<'a>(
    identity: &Identity,
    among: &'a Objects,
    taken: &Objects,
) -> Option<(&'a Identity, &'a Value)> {
    among.get_key_value(identity).or_else(|| {
        let is_alike = |other: &Identity| {
            (other.hook, &other.kind, other.name.len())
                == (identity.hook, &identity.kind, identity.name.len())
        };
        let candidates = among
            .iter()
            .filter(|(other, _)| is_alike(other) && !taken.contains_key(other));
        candidates.max_by_key(|(other, _)| common_start(&identity.name, &other.name).len())
    })
}

fn common_start<'a>(one: &'a str, other: &str) -> &'a str {
    let differs = one
        .char_indices()
        .zip(other.chars())
        .find(|((_, a), b)| a != b);
    differs.map_or(one, |((at, _), _)| &one[..at])
}

fn restore(new: &mut Value, again: &Value, old: &Value, path: &str, paths: &mut Vec<String>) {
    match new {
        _ if new == again || old.is_null() => {}
        Value::Object(fields) => {
            for (key, field) in fields {
                restore(
                    field,
                    &again[key],
                    &old[key],
                    &format!("{path}.{key}"),
                    paths,
                );
            }
        }
        Value::Array(items) => {
            for (at, item) in items.iter_mut().enumerate() {
                restore(item, &again[at], &old[at], &format!("{path}[{at}]"), paths);
            }
        }
        // The rest of a configuration file may hold a real change.
        Value::String(text) if text.trim_end().contains('\n') => {}
        _ => {
            *new = old.clone();
            paths.push(path.trim_start_matches('.').to_owned());
        }
    }
}
