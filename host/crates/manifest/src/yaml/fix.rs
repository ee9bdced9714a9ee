//! Text that the YAML standard forbids, but that libyaml (Armada) and go-yaml (Helm) read. Where the
//! parser stops at such text, it is rewritten as standard YAML of the same meaning, on the same
//! lines. The rules are those of go-yaml's `scannerc.go`.

use std::ops::Range;

use granit_parser::{ErrorKind, ScanError};

use super::Dialect;

/// Bytes of the text, and what to put in their place.
pub type Fix = (Range<usize>, String);

/// What would get past `error`, if anything.
pub fn fix(text: &str, error: &ScanError, dialect: Dialect) -> Option<Fix> {
    let at = error.marker().byte_offset()?;
    let (before, after) = text.split_at_checked(at)?;
    let (above, indent) = before.rsplit_once('\n').unwrap_or(("", before));
    let starts_line = indent.trim().is_empty();
    let space = |at: usize| Some((at..at, " ".into()));
    let fix = match error.kind() {
        // `'a'# note`
        ErrorKind::CommentNotSeparated if after.starts_with('#') => space(at),
        // A `|` or `>` on a line of its own, no deeper than its key.
        ErrorKind::SimpleKeyExpected if starts_line && after.starts_with(['|', '>']) => space(at),
        // Tabs that indent the inside of brackets.
        ErrorKind::TabInBlockIndentation if starts_line => {
            let previous = above.lines().rfind(is_content)?.trim_end();
            let in_brackets = after.starts_with([']', '}'])
                || (previous.ends_with(['[', '{', ',']) && !previous.contains(" #"));
            in_brackets.then(|| (at - indent.len()..at, " ".into()))
        }
        // `[apply, -f, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if after.starts_with('-') => {
            Some((at..at + 1, "'-'".into()))
        }
        // `"it\'s"`
        ErrorKind::UnknownQuotedScalarEscape => unescape_single_quotes(text, at),
        // `*name: value`, where the standard takes the colon for a part of the name.
        ErrorKind::UnknownAnchor => {
            let name = after.strip_prefix('*')?;
            let end = name.find(|c: char| !c.is_ascii_alphanumeric() && c != '-' && c != '_')?;
            (end > 0 && name[end..].starts_with(':'))
                .then_some(at + 1 + end)
                .and_then(space)
        }
        // A comment that follows an empty `|`, and is less deep than a blank line before it.
        ErrorKind::InvalidBlockScalarIndent if starts_line && after.starts_with('#') => {
            Some((at - indent.len()..at, String::new()))
        }
        // `!a,b c`
        ErrorKind::InvalidTagTerminator if after.starts_with('!') => {
            let tag = after.split_ascii_whitespace().next()?;
            (tag.contains([',', '[', ']']) && !tag.contains(['{', '}']))
                .then(|| (at..at + tag.len(), "!x".into()))
        }
        _ => None,
    };
    let is_surplus = || dialect == Dialect::Helm && follows_the_value(before, after);
    fix.or_else(|| is_surplus().then(|| (at..text.len(), String::new())))
}

/// Turns each `\'` into `'`, in the double-quoted scalar that starts at or holds the byte `at`.
fn unescape_single_quotes(text: &str, at: usize) -> Option<Fix> {
    let start = at + usize::from(text.get(at..)?.starts_with('"'));
    let (mut chars, mut fixed) = (text.get(start..)?.char_indices(), String::new());
    loop {
        match chars.next()? {
            (end, '"') => return (fixed.len() < end).then(|| (start..start + end, fixed)),
            (_, '\\') => match chars.next()?.1 {
                '\'' => fixed.push('\''),
                other => fixed.extend(['\\', other]),
            },
            (_, other) => fixed.push(other),
        }
    }
}

/// Whether the document's value ended before `after`, with a closing brace or with a line that is
/// less deep than its first. go-yaml never reads that far.
fn follows_the_value(before: &str, after: &str) -> bool {
    let Some(first) = before
        .lines()
        .find(is_content)
        .filter(|_| !after.is_empty())
    else {
        return false;
    };
    if first.trim_start().starts_with('{') {
        return before.trim_end().ends_with('}');
    }
    let line = before.rsplit('\n').next().unwrap_or_default();
    let depth = |line: &str| line.len() - line.trim_start_matches(' ').len();
    line.len() == depth(line) && depth(line) < depth(first) && !after.starts_with('\t')
}

fn is_content(line: &&str) -> bool {
    !matches!(line.trim().chars().next(), None | Some('#')) && line.trim_end() != "---"
}
