//! Finds layered documents that have not been rendered. Deckhand keeps the layering metadata in
//! what it renders, so that metadata alone proves nothing.

use std::collections::HashMap;

use super::limits::RenderLimits;
use super::link::POLICY;
use super::path::DataPath;
use super::{edit, field, text};
use crate::document::{self, Document, DocumentKind};
use crate::yaml::{Dialect, Node, NodeKind};
use diagnostics::{Error, code};

/// How to have documents rendered.
pub const RENDER_HINT: &str =
    "pass `--site NAME` to render an Airship repository, or `--layered` to render these documents";

/// How many of a document's destinations are checked, which takes quadratic time. Real ones have fewer.
const MAX_DESTINATIONS: usize = 500;
const MAX_SHOWN: usize = 10;

/// The one error for input that has a document of ours which rendering would have removed or
/// completed.
pub fn looks_layered(trees: &[Node]) -> Option<Error> {
    let of_schema = |schema| {
        trees
            .iter()
            .filter(move |tree| text(tree, &["schema"]).as_deref() == Some(schema))
    };
    let has_policy = of_schema(POLICY).next().is_some();
    let mut has_replacement = HashMap::new();
    let (tree, sign) = trees.iter().find_map(|tree| {
        let (kind, _) = document::schema_of(tree)?;
        let metadata = tree.get("metadata")?;
        let is_on =
            |keys| field(&metadata, keys).is_some_and(|flag| flag.to_json(Dialect::Armada) == true);
        let is_replacement = is_on(&["replacement"]);
        let namesake = has_replacement.insert((kind, text(&metadata, &["name"])?), is_replacement);
        let draws_on_others = metadata
            .get("substitutions")
            .or(field(&metadata, &["layeringDefinition", "parentSelector"]));
        let sign = if is_on(&["layeringDefinition", "abstract"]) {
            "is abstract"
        } else if namesake.is_some_and(|other| other != is_replacement) {
            "is here both before and after its replacement"
        } else if has_policy
            && kind == DocumentKind::Chart
            && draws_on_others.is_some()
            && field(tree, &["data", "source"]).is_none()
        {
            "has yet to be given its `source`"
        } else {
            return None;
        };
        Some((tree, format!("this {} {sign}", kind.noun())))
    })?;
    let sites =
        of_schema("pegleg/SiteDefinition/v1").filter_map(|tree| text(tree, &["metadata", "name"]));
    let sites = Vec::from_iter(sites.take(MAX_SHOWN));
    let error = Error::new(
        code::manifest::UNRENDERED,
        format!("the input is layered, and not yet rendered: {sign}"),
    );
    let sites = (!sites.is_empty()).then(|| format!("its sites: {}", sites.join(", ")));
    Some(error.at(&tree.at).details(sites).hint(RENDER_HINT))
}

/// The `data` of the input's documents, by schema and name.
pub struct Sources(HashMap<(String, String), Node>);

/// A substitution's `dest`, read with no error reported, since nobody asked for rendering.
struct RawDestination {
    path: DataPath,
    pattern: Option<String>,
    /// How far below the path a pattern applies; negative for no limit.
    depth: i64,
    src: Option<Node>,
}

impl Sources {
    pub fn of(trees: &[Node]) -> Self {
        let entry = |tree| {
            Some((
                (text(tree, &["schema"])?, text(tree, &["metadata", "name"])?),
                tree.get("data")?,
            ))
        };
        Self(trees.iter().filter_map(entry).collect())
    }

    /// An error that lists the destinations that are absent, or still hold their pattern's text.
    pub fn unmade(&self, document: &Document) -> Option<Error> {
        let substitutions = document.substitutions.as_ref()?.items()?.iter();
        let destinations = Vec::from_iter(
            substitutions
                .flat_map(RawDestination::all_of)
                .take(MAX_DESTINATIONS),
        );
        let mut unmade = Vec::new();
        for (position, dest) in destinations.iter().enumerate() {
            let mut later = destinations.iter().skip(position + 1);
            if later.any(|later| {
                later.pattern.is_none() && dest.path.steps.starts_with(&later.path.steps)
            }) {
                continue;
            }
            // A group of the source's pattern that takes no part in the match yields null.
            let may_be_null = dest
                .src
                .as_ref()
                .is_some_and(|src| src.get("match_group").is_some());
            let value =
                find(&document.data, &dest.path).filter(|value| may_be_null || !value.is_null());
            match (value, &dest.pattern) {
                (None, _) => unmade.push(format!("{} is absent", dest.path)),
                (Some(value), Some(pattern)) => {
                    let wanted = literal(pattern);
                    if holds(&value, &wanted, dest.depth) && !self.puts_back(dest, &wanted) {
                        unmade.push(format!("{} still holds `{pattern}`", dest.path));
                    }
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
        let hint = format!("{RENDER_HINT}; `--allow-unrendered` uses them as they are");
        let error = Error::new(code::manifest::UNRENDERED, message).at(&document.at);
        (!unmade.is_empty()).then(|| error.details(unmade).hint(hint))
    }

    /// Whether the source's value brings the pattern's text back, as itself or as Python's `\g<0>`.
    fn puts_back(&self, dest: &RawDestination, wanted: &str) -> bool {
        let value = dest.src.as_ref().and_then(|src| {
            let data = self
                .0
                .get(&(text(src, &["schema"])?, text(src, &["name"])?))?;
            match data.mapping() {
                Some(_) => find(data, &path_of(src)?),
                None => Some(data.clone()),
            }
        });
        let value = value.as_ref().and_then(Node::text);
        value.is_some_and(|value| value.contains(wanted) || value.contains("\\g<0>"))
    }
}

impl RawDestination {
    /// The destinations of a substitution, but for those that have a wildcard or are malformed.
    fn all_of(substitution: &Node) -> Vec<Self> {
        let Some(dest) = substitution.get("dest") else {
            return Vec::new();
        };
        let read = |dest| {
            Some(Self {
                path: path_of(dest)?,
                pattern: text(dest, &["pattern"]),
                depth: text(dest, &["recurse", "depth"])
                    .and_then(|depth| depth.parse().ok())
                    .unwrap_or(0),
                src: substitution.get("src"),
            })
        };
        dest.items()
            .unwrap_or(std::slice::from_ref(&dest))
            .iter()
            .filter_map(read)
            .collect()
    }
}

fn path_of(node: &Node) -> Option<DataPath> {
    DataPath::parse(&text(node, &["path"])?, &node.at)
        .ok()
        .filter(DataPath::is_definite)
}

fn find(data: &Node, path: &DataPath) -> Option<Node> {
    edit::find(data, &path.steps, &mut RenderLimits::default()).ok()?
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
