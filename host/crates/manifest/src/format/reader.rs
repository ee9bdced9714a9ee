//! Walks a document's keys, and says where it is when something is wrong.

use crate::document::Document;
use crate::findings::{Findings, MAX_SHOWN};
use crate::yaml::{Dialect, Mapping, Node, NodeKind, NodeStyle};
use diagnostics::{Code, Location, code};

/// A type that a key can have.
pub trait Field: Sized {
    /// `None` once the reason has been reported.
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self>;

    /// What an absent key means; `None` if the key is required.
    fn absent() -> Option<Self> {
        None
    }
}

/// What a value must be, and how to fix a scalar that is not.
pub type Expected = (&'static str, &'static str);

pub const MAPPING: Expected = (
    "a mapping",
    "write `key: value` below it, with a space after the colon",
);

/// The place in a document that is being read.
pub struct FieldReader<'a> {
    pub document: &'a Document,
    pub findings: &'a mut Findings,
    path: String,
}

impl<'a> FieldReader<'a> {
    /// A reader at a document's `data`.
    pub fn new(document: &'a Document, findings: &'a mut Findings) -> Self {
        Self {
            document,
            findings,
            path: "data".into(),
        }
    }

    /// The keys that lead here.
    pub fn path(&self) -> &str {
        self.path.strip_prefix("data.").unwrap_or(&self.path)
    }

    /// Reads the value of a key.
    pub fn under<T: Field>(&mut self, key: &str, node: &Node) -> Option<T> {
        self.descend(&[".", key], node)
    }

    /// Reads an item of a list.
    pub fn item<T: Field>(&mut self, node: &Node) -> Option<T> {
        self.descend(&["[]"], node)
    }

    fn descend<T: Field>(&mut self, step: &[&str], node: &Node) -> Option<T> {
        let length = self.path.len();
        self.path.extend(step.iter().copied());
        let value = T::read(node, self);
        self.path.truncate(length);
        value
    }

    /// Reports an error in this document.
    fn fail(&mut self, code: Code, at: &Location, message: &str, hint: &str) {
        let Document { kind, name, .. } = self.document;
        let message = format!("{} `{name}`: {message}", kind.noun());
        self.findings.fail(code, at, message, hint);
    }

    /// Reports that `node` is not what was expected, without showing it: it may be a secret.
    pub fn mismatch<T>(&mut self, node: &Node, (what, hint): Expected) -> Option<T> {
        let is_quoted_literal = node.style() == Some(NodeStyle::Text)
            && node
                .text()
                .is_some_and(|text| !text.is_empty() && Dialect::Armada.resolve(text).is_some());
        let (found, hint) = match node.kind {
            NodeKind::List(_) => (", not a list", "check for a stray `-`, and the indentation"),
            NodeKind::Map(_) => (
                ", not a mapping",
                "check for a missing `-`, and the indentation",
            ),
            _ if node.is_null() => (
                ", but is empty",
                "give it a value, or check the indentation of the next line",
            ),
            _ if is_quoted_literal => (
                ", not text",
                "numbers and booleans are written without quotes",
            ),
            _ => ("", hint),
        };
        let message = format!("`{}` must be {what}{found}", self.path());
        self.fail(code::manifest::INVALID, &node.at, &message, hint);
        None
    }

    /// The mapping that `node` must be, after reporting each key that is not among `keys`.
    pub fn record<'n>(&mut self, node: &'n Node, keys: &[&str], open: bool) -> Option<&'n Mapping> {
        let map = node.mapping().or_else(|| self.mismatch(node, MAPPING))?;
        for entry in map
            .entries()
            .iter()
            .filter(|entry| !keys.contains(&entry.name()))
            .take(MAX_SHOWN)
        {
            let hint = self.findings.unknown_key_hint(entry.name(), keys);
            let (key, path) = (entry.name(), self.path());
            if open {
                let message = format!("unknown key `{key}` in `{path}` has no effect");
                self.findings.ignored(&entry.key.at, message, hint);
            } else {
                let message = format!("unknown key `{key}` in `{path}`");
                self.fail(code::manifest::UNKNOWN_KEY, &entry.key.at, &message, &hint);
            }
        }
        Some(map)
    }

    /// The value of one key of `map`, which is the content of `node`.
    pub fn key<T: Field>(&mut self, node: &Node, map: &Mapping, key: &str) -> Option<T> {
        if let Some(entry) = map.entry(key) {
            return self.under(key, &entry.value);
        }
        T::absent().or_else(|| {
            let message = format!("`{}` has no `{key}`", self.path());
            let hint = if self.document.is_layered {
                format!("add `{key}`, or {}", crate::airship::RENDER_HINT)
            } else {
                format!("add `{key}`, or check its indentation")
            };
            self.fail(code::manifest::MISSING_KEY, &node.at, &message, &hint);
            None
        })
    }
}
