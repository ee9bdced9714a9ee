//! Documents back to YAML.

use super::yaml::{self, Dialect, Node};
use serde_json::{Value, json};

/// `trees` as one stream, with aliases written out, and `schema` and `metadata` first.
pub fn write(trees: &[Node]) -> String {
    let mut stream = String::new();
    for tree in trees {
        stream.push_str("---\n");
        match tree.to_json(Dialect::Armada) {
            Value::Object(fields) if !fields.is_empty() => {
                let mut fields = Vec::from_iter(fields);
                fields.sort_by_key(|(key, _)| (key != "schema", key != "metadata"));
                stream.extend(
                    fields
                        .into_iter()
                        .map(|(key, value)| yaml::to_string(&json!({key: value}))),
                );
            }
            other => stream.push_str(&yaml::to_string(&other)),
        }
    }
    stream
}
