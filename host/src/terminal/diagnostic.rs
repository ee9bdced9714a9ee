//! An error or a warning as text: where, what, and what next.

use super::style::Style;
use diagnostics::{Error, code};

/// How grave a diagnostic is.
#[derive(Debug, Clone, Copy)]
pub(super) enum Level {
    Error,
    Warning,
}

/// The whole diagnostic. The first line can stand for it.
pub(super) fn lines(level: Level, error: &Error, colour: bool) -> Vec<String> {
    let (word, style) = match level {
        Level::Error => ("error", Style::Red),
        Level::Warning => ("warning", Style::Yellow),
    };
    let label = format!("{word}[{}]", error.code);
    let mut lines = labelled(&style.on(&label, colour), &error.message);
    if let Some(location) = &error.location {
        lines.push(format!("  {} {location}", Style::Cyan.on("-->", colour)));
    }
    // A YAML document is there to be pasted, which indentation would spoil.
    let mut in_document = false;
    for line in error.details.iter().flat_map(|detail| detail.split('\n')) {
        in_document |= line == "---";
        lines.push(if in_document {
            line.to_owned()
        } else {
            indented(line)
        });
    }
    if let Some(hint) = &error.hint {
        lines.extend(labelled(&Style::Cyan.on("hint", colour), hint));
    }
    lines
}

/// Whether the work was cut short, and did not fail by itself.
pub(super) fn is_interruption(error: &Error) -> bool {
    error.code == code::run::INTERRUPTED
}

fn labelled(label: &str, text: &str) -> Vec<String> {
    let mut rest = text.lines();
    let first = format!("{label}: {}", rest.next().unwrap_or_default());
    std::iter::once(first).chain(rest.map(indented)).collect()
}

fn indented(line: &str) -> String {
    format!("  {line}").trim_end().to_owned()
}
