//! JSON to block YAML that every dialect reads back the same.

use serde_json::Value;

use super::Dialect;

/// YAML allows 1024 characters in a key that is not marked with `?`.
const MAX_SIMPLE_KEY: usize = 1000;

/// `value` as one block-style document, ending in a line break.
pub fn to_string(value: &Value) -> String {
    let mut out = String::new();
    write(value, 0, &mut out);
    out
}

/// Writes `value` from the cursor on; its further lines start at column `indent`.
fn write(value: &Value, indent: usize, out: &mut String) {
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (position, item) in items.iter().enumerate() {
                pad(if position == 0 { 0 } else { indent }, out);
                out.push_str("- ");
                write(item, indent + 2, out);
            }
        }
        Value::Object(map) if !map.is_empty() => {
            for (position, (key, item)) in map.iter().enumerate() {
                pad(if position == 0 { 0 } else { indent }, out);
                write_entry(key, item, indent, out);
            }
        }
        Value::String(text) if indent > 0 && fits_block(text) => write_block(text, indent, out),
        Value::String(text) => out.extend([&inline(text), "\n"]),
        other => out.extend([&other.to_string(), "\n"]),
    }
}

fn write_entry(key: &str, value: &Value, indent: usize, out: &mut String) {
    let key = inline(key);
    if key.len() > MAX_SIMPLE_KEY {
        out.extend(["? ", &key, "\n"]);
        pad(indent, out);
    } else {
        out.push_str(&key);
    }
    let is_block = match value {
        Value::Array(items) => !items.is_empty(),
        Value::Object(map) => !map.is_empty(),
        _ => false,
    };
    if is_block {
        out.push_str(":\n");
        pad(indent + 2, out);
    } else {
        out.push_str(": ");
    }
    write(value, indent + 2, out);
}

fn pad(width: usize, out: &mut String) {
    out.extend(std::iter::repeat_n(' ', width));
}

/// Whether no reader takes `c` for a line break or refuses it.
fn is_printable(c: char) -> bool {
    !c.is_control()
        && !matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Blocks keep a diff of a configuration file line by line.
fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && text
            .trim_start_matches('\n')
            .starts_with(|c: char| !c.is_whitespace())
        && text
            .chars()
            .all(|c| is_printable(c) || matches!(c, '\n' | '\t'))
}

fn write_block(text: &str, indent: usize, out: &mut String) {
    out.push_str(match text.strip_suffix('\n') {
        None => "|-\n",
        Some(rest) if rest.ends_with('\n') => "|+\n",
        Some(_) => "|\n",
    });
    for line in text.lines() {
        pad(if line.is_empty() { 0 } else { indent }, out);
        out.extend([line, "\n"]);
    }
}

fn inline(text: &str) -> String {
    if is_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => quoted.extend(['\\', c]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            _ if is_printable(c) => quoted.push(c),
            _ => quoted.push_str(&format!("\\u{:04x}", u32::from(c))),
        }
    }
    quoted + "\""
}

fn is_plain(text: &str) -> bool {
    let is_date = text
        .split_once('-')
        .is_some_and(|(year, _)| year.parse::<u16>().is_ok());
    text.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '/' | '_' | '$' | '('))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #")
        && text.chars().all(is_printable)
        && !is_date
        && Dialect::Armada.resolve(text).is_none()
}
