//! Airship sites: Deckhand's layered documents, rendered to plain ones of ours.
//!
//! The stages: `decrypt` opens Pegleg's wrappers, `metadata` reads what each document asks for,
//! `link` finds parents and sources, and `render` makes the data. Values keep the place where they
//! were written, so a later error points there.

mod decrypt;
mod definition;
mod edit;
mod fields;
mod graph;
mod limits;
mod link;
mod metadata;
mod path;
mod pattern;
mod python;
mod render;
mod secrets;
#[cfg(test)]
mod tests;
mod unrendered;

pub use definition::SiteDefinition;
pub(crate) use unrendered::{RENDER_HINT, Sources};

use crate::SiteInput;
use crate::findings::Findings;
use crate::yaml::{Entry, Node};
use graph::Graph;
use metadata::LayeredDocument;
use secrets::Secrets;

/// Asks for Deckhand's rendering, and holds the site's key for Pegleg's encrypted documents.
#[derive(Clone, Default)]
pub struct Layering {
    /// `PEGLEG_PASSPHRASE`.
    pub passphrase: Option<String>,
    /// `PEGLEG_SALT`.
    pub salt: Option<String>,
}

/// `trees`, rendered if `input` asks for that, and otherwise as they are. Either way, `findings` gets
/// the texts of the secret documents, for the redactor.
pub(crate) fn prepare(
    trees: Vec<Node>,
    input: &SiteInput,
    findings: &mut Findings,
) -> Option<Vec<Node>> {
    let mut secrets = Secrets::default();
    let trees = match &input.layering {
        Some(layering) => {
            findings.secrets.extend(
                [&layering.passphrase, &layering.salt]
                    .into_iter()
                    .flatten()
                    .map(|text| text.as_str().into()),
            );
            render_site(&trees, layering, &mut secrets, findings)
        }
        None => {
            if let Some(error) =
                unrendered::looks_layered(&trees).filter(|_| !input.allow_unrendered)
            {
                findings.error(error);
            }
            for tree in trees.iter().filter(|tree| secrets::is_secret(tree)) {
                if let Some(data) = tree.get("data") {
                    secrets.add_document(tree, &data);
                }
            }
            trees
        }
    };
    findings.secrets.extend(secrets.into_texts());
    (!findings.has_errors()).then_some(trees)
}

/// Our documents, and the secret ones that they draw on, so that what is printed or posted from
/// them is masked as the site was.
fn render_site(
    trees: &[Node],
    layering: &Layering,
    secrets: &mut Secrets,
    findings: &mut Findings,
) -> Vec<Node> {
    let Some((graph, rendered)) = render_all(trees, layering, secrets, findings) else {
        return Vec::new();
    };
    let is_used = graph.reached_from(|document| is_ours(&document.schema));
    let mut output = Vec::new();
    for (index, (document, data)) in graph.documents.iter().zip(rendered).enumerate() {
        findings
            .origins
            .insert(document.tree.at.clone(), document.to_string());
        let is_wanted = is_ours(&document.schema) || secrets::is_secret(&document.tree);
        if is_wanted && is_used[index] && graph.is_output(index) {
            output.extend(data.map(|data| plain_document(document, &data)));
        }
    }
    output
}

/// The documents of every kind, and the rendered data of each.
fn render_all(
    trees: &[Node],
    layering: &Layering,
    secrets: &mut Secrets,
    findings: &mut Findings,
) -> Option<(Graph, Vec<Option<Node>>)> {
    let trees = decrypt::unwrap_all(trees, layering, findings);
    let documents = trees
        .iter()
        .filter_map(|tree| LayeredDocument::read(tree, findings))
        .collect();
    let graph = link::link(documents, findings)
        .map_err(|error| findings.error(error))
        .ok()?;
    let rendered = render::render(&graph, secrets, findings);
    (!findings.has_errors()).then_some((graph, rendered))
}

/// The document without the metadata that asks for rendering. Its data is a copy, because rendered
/// documents share mappings, and an override changes a mapping in place.
fn plain_document(document: &LayeredDocument, data: &Node) -> Node {
    let tree = &document.tree;
    let metadata = tree.get("metadata").map(|metadata| metadata.deep_copy());
    for key in ["layeringDefinition", "replacement", "substitutions"] {
        metadata
            .as_ref()
            .and_then(Node::mapping)
            .and_then(|map| map.remove(key));
    }
    let parts = [
        ("schema", tree.get("schema")),
        ("metadata", metadata),
        ("data", Some(data.deep_copy())),
    ];
    Node::map(
        parts
            .into_iter()
            .filter_map(|(key, value)| Some(Entry::new(key, value?))),
        &tree.at,
    )
}

/// Misspelt kinds count too, so that `document` can warn of them later.
fn is_ours(schema: &str) -> bool {
    schema.starts_with("armada/") || schema.starts_with("armada-run/")
}

/// The value below `keys`, unless it is null.
fn field(node: &Node, keys: &[&str]) -> Option<Node> {
    keys.iter()
        .try_fold(node.clone(), |node, key| node.get(key))
}

/// The scalar below `keys`, as it was typed.
fn text(node: &Node, keys: &[&str]) -> Option<String> {
    Some(field(node, keys)?.text()?.to_owned())
}
