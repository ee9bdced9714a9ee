//! Tells a chart that changed from one that makes random values.

use std::collections::BTreeSet;

use cluster::KubeObject;
use diagnostics::{Events, Result};
use serde_json::Value;

use crate::model::Content;

/// Whether `stored` differs from a render only where two renders of one input differ too.
pub fn renders_alike(stored: &Content, renders: [&Content; 2], events: &Events) -> Result<bool> {
    let (stored, first, second) = (
        fields(stored, events)?,
        fields(renders[0], events)?,
        fields(renders[1], events)?,
    );
    Ok(stored.len() == first.len()
        && first
            .intersection(&second)
            .all(|field| stored.contains(field)))
}

/// Each plain value of a revision's objects and hooks, as `path=value`.
fn fields(content: &Content, events: &Events) -> Result<BTreeSet<String>> {
    fn add(path: String, value: &Value, all: &mut BTreeSet<String>) {
        match value {
            Value::Object(fields) => fields
                .iter()
                .for_each(|(name, field)| add(format!("{path}/{name}"), field, all)),
            Value::Array(items) => items
                .iter()
                .enumerate()
                .for_each(|(at, item)| add(format!("{path}/{at}"), item, all)),
            plain => {
                all.insert(format!("{path}={plain}"));
            }
        }
    }
    let mut all = BTreeSet::new();
    for object in content
        .objects(events)?
        .into_iter()
        .chain(content.hook_objects())
    {
        add(
            format!("{}/{}", object.namespace_or(""), object.title()),
            &object,
            &mut all,
        );
    }
    Ok(all)
}
