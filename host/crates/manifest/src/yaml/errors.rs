//! A parser's error, with its likely cause.

use granit_parser::{ErrorKind, ScanError};

use super::budget::too_deep;
use diagnostics::{Error, Location, code};

pub const TEMPLATE_HINT: &str = "this looks like a template: expand it first, or quote the value";

/// The error with its likely cause. The line itself is never shown, as it may hold a password.
pub fn explain(text: &str, error: &ScanError, at: &Location) -> Error {
    let number = error.marker().line();
    let line = text
        .lines()
        .nth(number.saturating_sub(1))
        .unwrap_or_default();
    let previous = text
        .lines()
        .nth(number.saturating_sub(2))
        .unwrap_or_default();
    let indent = line.strip_suffix(line.trim_start()).unwrap_or_default();
    let hint = match error.kind() {
        ErrorKind::RecursionLimitExceeded => return too_deep(at),
        ErrorKind::UnknownAnchor => {
            "an anchor must come before its alias, in the same document; quote a value that starts with `*`"
        }
        ErrorKind::UnknownQuotedScalarEscape => "put text with backslashes in single quotes",
        _ if line.starts_with("```") => "remove the Markdown fence around the YAML",
        _ if line.starts_with("<<<<<<<") || previous.starts_with("<<<<<<<") => {
            "resolve the merge conflict"
        }
        _ if line.contains("{{") || line.contains("{%") => TEMPLATE_HINT,
        _ if line.contains('\u{a0}') || previous.contains('\u{a0}') => {
            "this line or the one before has a no-break space, as text from a web page may: use an ordinary one"
        }
        _ if indent.contains('\t') => "indent with spaces, not tabs",
        _ => "check the indentation and the quotes, on this line and the one before",
    };
    syntax(&error.info(), at).hint(hint)
}

pub fn syntax(message: &str, at: &Location) -> Error {
    Error::new(code::manifest::SYNTAX, format!("invalid YAML: {message}")).at(at)
}
