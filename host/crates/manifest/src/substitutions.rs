//! Finds Deckhand substitutions that were never made. A rendered document keeps
//! `metadata.substitutions`, so only its `data` can tell.

use super::document::Document;
use super::yaml::{Node, NodeKind};
use diagnostics::{Error, code};

/// Each is compared with those after it, and may search all of the data. Real documents have fewer.
const MAX_DESTINATIONS: usize = 500;
const MAX_SHOWN: usize = 10;

struct Destination {
    path: String,
    steps: Vec<String>,
    pattern: Option<String>,
    /// How far below the path a pattern applies; negative for no limit.
    depth: i64,
}

/// An error that lists the destinations that are absent, or still hold their pattern's text.
pub fn unmade(document: &Document) -> Option<Error> {
    let substitutions = document.substitutions.as_ref()?;
    let written = substitutions
        .items()?
        .iter()
        .filter_map(|item| item.get("dest"));
    let written = written.flat_map(|dest| {
        dest.items()
            .map_or_else(|| vec![dest.clone()], <[Node]>::to_vec)
    });
    let destinations: Vec<_> = written
        .filter_map(|dest| Destination::read(&dest))
        .take(MAX_DESTINATIONS)
        .collect();
    let mut unmade = Vec::new();
    for (position, dest) in destinations.iter().enumerate() {
        let mut later = destinations.iter().skip(position + 1);
        if later.any(|later| later.pattern.is_none() && dest.steps.starts_with(&later.steps)) {
            continue;
        }
        match (dest.find(&document.data), &dest.pattern) {
            (None, _) => unmade.push(format!("`{}` is absent", dest.path)),
            (Some(value), Some(pattern)) if holds(&value, &literal(pattern), dest.depth) => {
                unmade.push(format!("`{}` still holds `{pattern}`", dest.path));
            }
            _ => {}
        }
    }
    if unmade.len() > MAX_SHOWN {
        let more = unmade.split_off(MAX_SHOWN).len();
        unmade.push(format!("and {more} more"));
    }
    let message = format!(
        "{} `{}` has `metadata.substitutions` that were never made",
        document.kind.noun(),
        document.name
    );
    let hint = "have Deckhand render the documents first, or pass `--allow-unrendered` to use them as they are";
    let error = Error::new(code::manifest::UNRENDERED, message).at(&document.at);
    (!unmade.is_empty()).then(|| error.details(unmade).hint(hint))
}

impl Destination {
    fn read(dest: &Node) -> Option<Self> {
        let text = |node: Option<Node>| Some(node?.text()?.to_owned());
        let path = text(dest.get("path"))?;
        let depth = text(dest.get("recurse").and_then(|recurse| recurse.get("depth")));
        Some(Self {
            steps: steps(&path)?,
            path,
            pattern: text(dest.get("pattern")),
            depth: depth.and_then(|depth| depth.parse().ok()).unwrap_or(0),
        })
    }

    fn find(&self, data: &Node) -> Option<Node> {
        self.steps
            .iter()
            .try_fold(data.clone(), |node, step| match node.items() {
                Some(items) => {
                    let index = match step.strip_prefix('-') {
                        Some(from_end) => items.len().checked_sub(from_end.parse().ok()?)?,
                        None => step.parse().ok()?,
                    };
                    items.get(index).cloned()
                }
                None => node.get(step),
            })
    }
}

/// The keys and indexes of a JSONPath such as `.a.'b.c'[2]`. `None` if it has a wildcard.
fn steps(path: &str) -> Option<Vec<String>> {
    let mut rest = path.strip_prefix('$').unwrap_or(path);
    let mut steps = Vec::new();
    loop {
        if rest.starts_with("..") {
            return None;
        }
        let Some(first) = rest.chars().next() else {
            return Some(steps);
        };
        let after = &rest[first.len_utf8()..];
        let (step, after) = match first {
            '.' | '[' | ']' => {
                rest = after;
                continue;
            }
            '*' => return None,
            '\'' | '"' => after.split_once(first)?,
            _ => rest.split_at(rest.find(['.', '[', ']']).unwrap_or(rest.len())),
        };
        steps.push(step.to_owned());
        rest = after;
    }
}

/// The text that a pattern such as `^(HOST)$` or `\[HOST\]` stands for. The pattern is not run,
/// because one such as `.*` also matches what Deckhand put in its place.
fn literal(pattern: &str) -> String {
    let mut chars = pattern.chars();
    let mut text = String::new();
    while let Some(next) = chars.next() {
        match next {
            '\\' => text.extend(chars.next()),
            '(' | ')' | '^' | '$' => {}
            other => text.push(other),
        }
    }
    text
}

fn holds(node: &Node, wanted: &str, depth: i64) -> bool {
    match &node.kind {
        NodeKind::Scalar(text, _) => !wanted.is_empty() && text.contains(wanted),
        _ if depth == 0 => false,
        NodeKind::List(items) => items
            .iter()
            .any(|item| holds(item, wanted, depth.saturating_sub(1))),
        NodeKind::Map(map) => map
            .entries()
            .iter()
            .any(|entry| holds(&entry.value, wanted, depth.saturating_sub(1))),
    }
}
