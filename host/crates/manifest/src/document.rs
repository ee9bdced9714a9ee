//! Finds Armada's documents among those of a stream.

use std::collections::HashMap;

use super::findings::{Findings, quoted};
use super::yaml::{Dialect, Node};
use super::{Version, sops};
use diagnostics::{Error, Location, code};

/// The longest `metadata.name`. There is a limit because every message about a document repeats it.
pub const MAX_NAME: usize = 253;

/// Keys that belong under `data`, and slip out of it when their indentation is lost.
const DATA_KEYS: &str = "values values_from wait source dependencies protected upgrade test needs sequenced enabled installed namespace_labels vars kube_context";

/// The kinds of document.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum DocumentKind {
    Manifest,
    Group,
    Chart,
    Plugin,
    Environment,
}

/// Every `schema` that is ours.
pub const SCHEMAS: [(&str, DocumentKind, Version); 8] = [
    ("armada/Manifest/v1", DocumentKind::Manifest, Version::V1),
    ("armada/Manifest/v2", DocumentKind::Manifest, Version::V2),
    ("armada/ChartGroup/v1", DocumentKind::Group, Version::V1),
    ("armada/ChartGroup/v2", DocumentKind::Group, Version::V2),
    ("armada/Chart/v1", DocumentKind::Chart, Version::V1),
    ("armada/Chart/v2", DocumentKind::Chart, Version::V2),
    ("armada-run/Plugin/v1", DocumentKind::Plugin, Version::V1),
    (
        "armada-run/Environment/v1",
        DocumentKind::Environment,
        Version::V1,
    ),
];

impl DocumentKind {
    /// What a message calls it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Manifest => "manifest",
            Self::Group => "chart group",
            Self::Chart => "chart",
            Self::Plugin => "plugin",
            Self::Environment => "environment",
        }
    }
}

/// A document whose `data` is not yet checked.
#[derive(Clone)]
pub struct Document {
    pub kind: DocumentKind,
    pub version: Version,
    pub name: String,
    pub at: Location,
    pub data: Node,
    /// `metadata.labels`.
    pub labels: Option<Node>,
    /// It asks for Deckhand's layering or substitution, which may explain a missing key.
    pub is_layered: bool,
    /// Deckhand's `metadata.substitutions`.
    pub substitutions: Option<Node>,
    /// An error that lists the substitutions that were never made.
    pub unrendered: Option<Error>,
}

/// The kind and version that the `schema` of `tree` names.
pub fn schema_of(tree: &Node) -> Option<(DocumentKind, Version)> {
    let schema = tree.get("schema")?;
    let (_, kind, version) = SCHEMAS
        .iter()
        .find(|(name, ..)| schema.text() == Some(name))?;
    Some((*kind, *version))
}

/// Whether `tree` is one of our documents, or would be once it is decrypted.
pub fn may_be_ours(tree: &Node) -> bool {
    let is_encrypted = |key| tree.get(key).is_some_and(|node| sops::is_encrypted(&node));
    schema_of(tree).is_some()
        || tree.get("armada").is_some()
        || is_encrypted("schema")
        || is_encrypted("data")
}

/// Refuses a chart or a group that differs from one of its name in another file. Armada took the
/// first, which would let the order of file names decide what is deployed.
pub fn drop_conflicting(documents: &mut Vec<Document>, findings: &mut Findings) {
    let mut seen = HashMap::new();
    documents.retain(|document| {
        let Document { kind, name, at, version, data, .. } = document;
        let first = seen.entry((*kind, name.clone()));
        let (first_at, first_version, first_data) = first.or_insert_with(|| (at.clone(), *version, data.clone()));
        let conflicts = matches!(kind, DocumentKind::Chart | DocumentKind::Group)
            && first_at.file != at.file
            && (first_version != version || first_data.to_json(Dialect::Armada) != data.to_json(Dialect::Armada));
        if conflicts {
            let message = format!("{} `{name}` is defined differently at {first_at}", kind.noun());
            let hint = "rename or remove one; to change a document from another file, pass that with `--values`";
            findings.fail(code::manifest::DUPLICATE, at, message, hint);
        }
        !conflicts
    });
}

/// Reads the envelope of a document whose schema is known.
pub fn identify(
    tree: &Node,
    kind: DocumentKind,
    version: Version,
    findings: &mut Findings,
) -> Option<Document> {
    let metadata = tree.get("metadata");
    let field = |key| metadata.as_ref().and_then(|metadata| metadata.get(key));
    let Some(name) = field("name").and_then(|name| name.text().map(str::to_owned)) else {
        let message = format!("this {} has no `metadata.name`", kind.noun());
        let hint = "add `metadata: {name: NAME}`; other documents refer to it by that name";
        findings.fail(code::manifest::MISSING_KEY, &tree.at, message, hint);
        return None;
    };
    if name.len() > MAX_NAME {
        let message = format!(
            "this {}'s name is longer than {MAX_NAME} characters",
            kind.noun()
        );
        let hint = "shorten `metadata.name`";
        findings.fail(code::manifest::LIMIT, &tree.at, message, hint);
        return None;
    }
    for entry in tree.mapping()?.entries().iter() {
        // Other keys pass in silence: Deckhand adds some, and anchors are often kept here.
        if DATA_KEYS.split(' ').any(|key| key == entry.name()) {
            let message = format!("`{}` has no effect outside `data`", entry.name());
            findings.ignored(&entry.key.at, message, "indent it under `data`");
        }
    }
    Some(Document {
        kind,
        version,
        name,
        at: tree.at.clone(),
        data: tree.get("data").unwrap_or_else(|| Node::map([], &tree.at)),
        labels: field("labels"),
        substitutions: field("substitutions"),
        unrendered: None,
        is_layered: field("substitutions")
            .or(field("layeringDefinition"))
            .is_some(),
    })
}

/// Foreign documents are skipped in silence, but not one that looks like a slip.
pub fn warn_if_meant_for_us(tree: &Node, findings: &mut Findings) {
    if tree.mapping().is_none() {
        let hint = "a document has the keys `schema`, `metadata` and `data`";
        return findings.ignored(
            &tree.at,
            "this document is not a mapping, and is skipped",
            hint,
        );
    }
    let Some(schema) = tree.get("schema") else {
        let keys = ["release", "chart_group", "chart_groups"];
        if tree
            .get("data")
            .is_some_and(|data| keys.iter().any(|key| data.get(key).is_some()))
        {
            let hint = "add one, such as `schema: armada/Chart/v2`";
            findings.ignored(
                &tree.at,
                "this document has no `schema`, and is skipped",
                hint,
            );
        }
        return;
    };
    let typed = schema.text().unwrap_or_default();
    let names = SCHEMAS.map(|(name, ..)| name);
    let hint = match findings.suggest(typed, names) {
        Some(name) => format!("did you mean `{name}`?"),
        None if typed.starts_with("armada") => format!("the known schemas are {}", quoted(names)),
        None => return,
    };
    findings.ignored(
        &schema.at,
        format!("schema `{typed}` is unknown, so the document is skipped"),
        hint,
    );
}
