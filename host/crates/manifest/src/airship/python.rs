//! Values as Deckhand sees them: typed by PyYAML, and printed by Python.

use serde_json::Value;

use super::edit;
use crate::yaml::{Dialect, Node, NodeKind, NodeStyle};

/// The text of a value that is text to PyYAML.
pub fn string(node: &Node) -> Option<&str> {
    node.text().filter(|_| literal(node).is_none())
}

/// Python's `str`, which is what a pattern inserts.
pub fn to_text(node: &Node) -> String {
    string(node).map_or_else(|| repr(node), str::to_owned)
}

/// Python's `repr`. Two values are equal if theirs are.
pub fn repr(node: &Node) -> String {
    match &node.kind {
        NodeKind::Scalar(text, _) => literal(node).unwrap_or_else(|| quote(text)),
        NodeKind::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(repr)).join(", ")),
        NodeKind::Map(_) => {
            let entries = edit::as_written(node).into_iter();
            let entries =
                entries.map(|entry| format!("{}: {}", repr(&entry.key), repr(&entry.value)));
            format!("{{{}}}", Vec::from_iter(entries).join(", "))
        }
    }
}

/// Whether Python takes the value for false.
pub fn is_falsy(node: &Node) -> bool {
    ["None", "False", "0", "0.0", "-0.0", "''", "[]", "{}"].contains(&repr(node).as_str())
}

/// A null, a boolean or a number, as Python prints it. PyYAML knows fewer spellings of them than
/// Helm does, so an unquoted password such as `12e45` or `0189` is text.
fn literal(node: &Node) -> Option<String> {
    let text = node
        .text()
        .filter(|_| node.style() == Some(NodeStyle::Plain))?;
    let body = text.trim_start_matches(['+', '-']).replace('_', "");
    match Dialect::Armada.resolve(text)? {
        Value::Bool(_) if text.len() == 1 => None,
        Value::Bool(value) => Some(if value { "True" } else { "False" }.into()),
        Value::Number(_)
            if ["0o", "0O", "0X", "0B"]
                .iter()
                .any(|it| body.starts_with(it)) =>
        {
            None
        }
        Value::Number(number) if number.is_f64() && body.contains('.') => {
            let has_bare_exponent = body.contains(['e', 'E']) && !body.contains(['+', '-']);
            let is_signed_fraction = text.starts_with(['+', '-']) && body.starts_with('.');
            number
                .as_f64()
                .filter(|_| !has_bare_exponent && !is_signed_fraction)
                .map(float)
        }
        Value::Number(_)
            if body.starts_with('0') && body.contains(['8', '9']) && !body.starts_with("0x") =>
        {
            None
        }
        // An exponent without a point, or a whole number beyond 64 bits: both stay as typed.
        Value::Number(number) if number.is_f64() => None,
        Value::Number(number) => Some(number.to_string()),
        _ => Some("None".into()),
    }
}

/// Python gives an exponent a sign and two digits.
fn float(number: f64) -> String {
    let text = format!("{number:?}");
    let parts = text
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)));
    parts.map_or_else(
        || text.clone(),
        |(digits, exponent)| format!("{digits}e{exponent:+03}"),
    )
}

fn quote(text: &str) -> String {
    let mark = if text.contains('\'') && !text.contains('"') {
        '"'
    } else {
        '\''
    };
    let mut quoted = String::from(mark);
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' | '\\' => quoted.extend(c.escape_default()),
            _ if c == mark => quoted.extend(['\\', c]),
            _ if c.is_control() => quoted.push_str(&format!("\\x{:02x}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted.push(mark);
    quoted
}
