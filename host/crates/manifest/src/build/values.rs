//! Free-form mappings: a chart's values, and a plugin's settings.

use serde_json::Value;

use crate::Values;
use crate::findings::Findings;
use crate::format::FreeMap;
use crate::yaml::{Dialect, Node, NodeKind, NodeStyle, surprise};

const HINT: &str = "put it in quotes if it is meant as text";

/// A chart's values, with a warning for each that does not mean what it looks like.
pub fn of_chart(values: Option<&FreeMap>, findings: &mut Findings) -> Values {
    let Some(FreeMap(node)) = values else {
        return Values::new();
    };
    match of_node(node, findings) {
        Value::Object(values) => values,
        _ => Values::new(),
    }
}

/// The same for any part of them.
pub fn of_node(node: &Node, findings: &mut Findings) -> Value {
    inspect("values", node, findings);
    node.to_json(Dialect::Armada)
}

/// A plugin's `with`. Armada never read these, so keys stay as typed and there is no base 60.
pub fn of_plugin(with: Option<&FreeMap>, findings: &mut Findings) -> Value {
    with.map_or(Value::Null, |FreeMap(node)| setting("with", node, findings))
}

fn setting(key: &str, node: &Node, findings: &mut Findings) -> Value {
    match &node.kind {
        NodeKind::Scalar(text, style) => {
            let value = node.to_json(Dialect::Helm);
            if *style == NodeStyle::Plain
                && value == node.to_json(Dialect::Armada)
                && let Some(meaning) = surprise(key, text)
            {
                let message =
                    format!("the unquoted value of `{key}` reaches the plugin as {meaning}");
                findings.surprising(&node.at, message, HINT);
            }
            value
        }
        NodeKind::List(items) => items
            .iter()
            .map(|item| setting(key, item, findings))
            .collect(),
        NodeKind::Map(map) => (map.entries().iter())
            .map(|entry| {
                (
                    entry.name(),
                    setting(shortened(entry.name()), &entry.value, findings),
                )
            })
            .collect(),
    }
}

/// A key cut short for messages, since each item of a list may draw a warning that repeats it.
fn shortened(key: &str) -> &str {
    key.split_at(key.floor_char_boundary(80)).0
}

fn inspect(key: &str, node: &Node, findings: &mut Findings) {
    match &node.kind {
        NodeKind::Scalar(text, NodeStyle::Plain) => {
            if let Some(meaning) = surprise(key, text) {
                let message =
                    format!("the unquoted value of `{key}` reaches the chart as {meaning}");
                findings.surprising(&node.at, message, HINT);
            } else if is_not_finite(text) {
                findings.invalid(
                    &node.at,
                    format!("`{key}` is infinite or not a number, which Helm refuses"),
                    HINT,
                );
            }
        }
        NodeKind::Scalar(..) => {}
        NodeKind::List(items) => items.iter().for_each(|item| inspect(key, item, findings)),
        NodeKind::Map(map) => {
            for entry in map.entries().iter() {
                let (typed, read) = (entry.name(), entry.json_key(Dialect::Armada));
                if typed != read {
                    let message =
                        format!("the unquoted key `{typed}` reaches the chart as `{read}`");
                    findings.surprising(&entry.key.at, message, HINT);
                }
                inspect(shortened(typed), &entry.value, findings);
            }
        }
    }
}

fn is_not_finite(text: &str) -> bool {
    matches!(text, ".nan" | ".NaN" | ".NAN")
        || matches!(
            text.strip_prefix(['+', '-']).unwrap_or(text),
            ".inf" | ".Inf" | ".INF"
        )
}
