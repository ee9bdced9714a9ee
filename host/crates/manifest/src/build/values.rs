//! Free-form mappings: a chart's values, and a plugin's settings.

use serde_json::Value;

use crate::Values;
use crate::findings::Findings;
use crate::format::FreeMap;
use crate::yaml::{Dialect, Node, NodeKind, NodeStyle, surprise};

/// A chart's values, with a warning for each that does not mean what it looks like.
pub fn of_chart(values: Option<&FreeMap>, findings: &mut Findings) -> Values {
    let Some(FreeMap(node)) = values else {
        return Values::new();
    };
    inspect("values", node, findings);
    match node.to_json(Dialect::Armada) {
        Value::Object(values) => values,
        _ => Values::new(),
    }
}

/// A plugin's `with`. Armada never read these, so base 60 need not be kept.
pub fn of_plugin(with: Option<&FreeMap>) -> Value {
    with.map_or(Value::Null, |FreeMap(node)| node.to_json(Dialect::Helm))
}

fn inspect(key: &str, node: &Node, findings: &mut Findings) {
    const HINT: &str = "put it in quotes if it is meant as text";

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
                if typed.starts_with('\u{a0}') {
                    let message = "this key starts with no-break spaces, which do not indent it";
                    findings.surprising(&entry.key.at, message, "indent with ordinary spaces");
                }
                // Every item of a list may repeat the key in a warning.
                let (short, _) = typed.split_at(typed.floor_char_boundary(80));
                inspect(short, &entry.value, findings);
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
