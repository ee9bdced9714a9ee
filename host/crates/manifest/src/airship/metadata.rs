//! What a document's `metadata` asks of the rendering.

use std::fmt;

use super::fields::{Label, MetadataReader, Text};
use super::path::{DataPath, PathStep};
use super::text;
use crate::document::MAX_NAME;
use crate::findings::Findings;
use crate::yaml::Node;
use diagnostics::{Error, Location, code};

/// A document of any kind, before it is rendered.
pub struct LayeredDocument {
    pub tree: Node,
    pub schema: String,
    pub name: String,
    /// `None` for a control document, which is not rendered.
    pub layer: Option<Text>,
    pub is_abstract: bool,
    pub is_replacement: bool,
    pub labels: Vec<Label>,
    pub selector: Vec<Label>,
    pub selector_at: Location,
    pub actions: Vec<LayerAction>,
    pub substitutions: Vec<Substitution>,
    pub data: Node,
    /// Its metadata has errors. It is kept, so that references to it draw no further ones.
    pub is_broken: bool,
}

/// One of `layeringDefinition.actions`.
pub struct LayerAction {
    pub method: Method,
    pub path: DataPath,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Merge,
    Replace,
    Delete,
}

/// One of `substitutions`.
pub struct Substitution {
    pub schema: Text,
    pub name: Text,
    pub path: DataPath,
    pub pattern: Option<Text>,
    pub group: usize,
    pub destinations: Vec<Destination>,
}

/// A substitution's `dest`, or one of several.
pub struct Destination {
    pub path: DataPath,
    pub pattern: Option<Text>,
    /// `recurse.depth`: how far below the path the pattern applies. Negative for no limit.
    pub depth: Option<i64>,
}

impl LayeredDocument {
    /// `None` if `tree` lacks even a schema or a name.
    pub fn read(tree: &Node, findings: &mut Findings) -> Option<Self> {
        let mut reader = MetadataReader {
            findings,
            has_failed: false,
        };
        // Deckhand's API adds `id` and `status`.
        reader.record(tree, "this document", "schema metadata data id status")?;
        let schema = reader.text(tree, "schema")?.text;
        let metadata = reader.required(tree, "metadata")?;
        let is_control = text(&metadata, &["schema"]).as_deref() == Some("metadata/Control/v1")
            // Deckhand does not know our own kinds, so they need not be in a layer.
            || schema.starts_with("armada-run/") && metadata.get("layeringDefinition").is_none();
        let name = reader.text(&metadata, "name")?.text;
        if name.len().max(schema.len()) > MAX_NAME {
            let message =
                format!("this document's name or schema is longer than {MAX_NAME} characters");
            return reader.fail(
                Error::new(code::manifest::LIMIT, message)
                    .at(&tree.at)
                    .hint("shorten it"),
            );
        }
        let data = tree.mapping()?.entry("data").map(|entry| entry.value);
        let mut document = Self {
            data: data
                .or_else(|| reader.required(tree, "data"))
                .unwrap_or_else(|| tree.clone()),
            tree: tree.clone(),
            schema,
            name,
            layer: None,
            is_abstract: false,
            is_replacement: false,
            labels: Vec::new(),
            selector: Vec::new(),
            selector_at: tree.at.clone(),
            actions: Vec::new(),
            substitutions: Vec::new(),
            is_broken: false,
        };
        if !is_control {
            document.read_metadata(&metadata, &mut reader);
        }
        document.is_broken = reader.has_failed;
        Some(document)
    }

    fn read_metadata(&mut self, metadata: &Node, reader: &mut MetadataReader<'_>) -> Option<()> {
        reader.record(
            metadata,
            "`metadata`",
            "schema name storagePolicy labels layeringDefinition replacement substitutions",
        );
        if let Some(policy) = metadata.get("storagePolicy") {
            reader.choice(
                &policy,
                "storagePolicy",
                &[("cleartext", ()), ("encrypted", ())],
            );
        }
        self.labels = reader.labels(metadata, "labels");
        self.is_replacement = reader.flag(metadata, "replacement");
        let substitutions = reader.list(metadata, "substitutions");
        self.substitutions = substitutions
            .iter()
            .filter_map(|item| reader.substitution(item))
            .collect();

        let definition = reader.required(metadata, "layeringDefinition")?;
        reader.record(
            &definition,
            "`layeringDefinition`",
            "layer abstract parentSelector actions",
        )?;
        self.layer = reader.text(&definition, "layer");
        self.is_abstract = reader.flag(&definition, "abstract");
        self.selector = reader.labels(&definition, "parentSelector");
        self.selector_at = definition
            .get("parentSelector")
            .unwrap_or(definition.clone())
            .at;
        let actions = reader.list(&definition, "actions");
        self.actions = actions
            .iter()
            .filter_map(|item| reader.action(item))
            .collect();
        if self.selector.is_empty() != actions.is_empty() && !reader.has_failed {
            let error = Error::new(
                code::manifest::MISSING_KEY,
                "`parentSelector` and `actions` need each other",
            );
            let hint = "to inherit from a parent, give its labels and `actions: [{method: merge, path: .}]`";
            return reader.fail(error.at(&definition.at).hint(hint));
        }
        Some(())
    }
}

impl fmt::Display for LayeredDocument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} `{}`", self.schema, self.name)
    }
}

impl MetadataReader<'_> {
    fn action(&mut self, node: &Node) -> Option<LayerAction> {
        self.record(node, "an action", "method path")?;
        let methods = [
            ("merge", Method::Merge),
            ("replace", Method::Replace),
            ("delete", Method::Delete),
        ];
        let method = self
            .required(node, "method")
            .and_then(|method| self.choice(&method, "method", &methods));
        let mut path = self.path(node)?;
        let typed = text(node, &["path"])?;
        // An action's path may start at the document, and not at its `data`.
        if typed.trim_start_matches('$').starts_with(".data")
            && path.steps.first() == Some(&PathStep::Key("data".into()))
        {
            path.steps.remove(0);
        }
        Some(LayerAction {
            method: method?,
            path,
        })
    }

    fn substitution(&mut self, node: &Node) -> Option<Substitution> {
        self.record(node, "a substitution", "src dest")?;
        let (src, dest) = (self.required(node, "src")?, self.required(node, "dest")?);
        let written = dest.items().unwrap_or(std::slice::from_ref(&dest));
        let destinations = written
            .iter()
            .filter_map(|dest| self.destination(dest))
            .collect();
        self.record(
            &src,
            "`src`",
            "schema name path pattern match_group deepcopy",
        )?;
        let (schema, name, path) = (
            self.text(&src, "schema"),
            self.text(&src, "name"),
            self.path(&src),
        );
        let group = src
            .get("match_group")
            .and_then(|_| self.number(&src, "match_group", 0));
        Some(Substitution {
            pattern: src.get("pattern").and_then(|_| self.text(&src, "pattern")),
            group: usize::try_from(group.unwrap_or(0)).ok()?,
            schema: schema?,
            name: name?,
            path: path?,
            destinations,
        })
    }

    fn destination(&mut self, node: &Node) -> Option<Destination> {
        self.record(node, "`dest`", "path pattern recurse")?;
        let depth = node.get("recurse").and_then(|recurse| {
            self.record(&recurse, "`recurse`", "depth")?;
            self.number(&recurse, "depth", -1)
        });
        let pattern = node.get("pattern").and_then(|_| self.text(node, "pattern"));
        Some(Destination {
            path: self.path(node)?,
            pattern,
            depth,
        })
    }
}
