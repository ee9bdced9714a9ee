//! Walks a document's keys, and says where it is when something is wrong.

use crate::document::Document;
use crate::findings::{Findings, MAX_SHOWN, quoted};
use crate::yaml::{Dialect, Mapping, Node, NodeKind, NodeStyle};
use diagnostics::{Error, code};

/// A type that a key can have.
pub trait Field: Sized {
    /// `None` once the reason has been reported.
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self>;

    /// What an absent key means; `None` if the key is required.
    fn absent() -> Option<Self> {
        None
    }
}

/// What a value must be, and how to mend a scalar that is not.
pub struct Wanted {
    what: &'static str,
    hint: &'static str,
}

impl Wanted {
    pub const TEXT: Self = Self::new("text", "put it in quotes");
    pub const BOOLEAN: Self = Self::new("a boolean", "write `true` or `false`");
    pub const SECONDS: Self = Self::new(
        "a whole number of seconds",
        "write it with no unit, as in `300`",
    );
    pub const LIST: Self = Self::new("a list", "write `[a, b]`, or start each item with `- `");
    pub const MAPPING: Self = Self::new(
        "a mapping",
        "write `key: value` below it, with a space after the colon",
    );
    pub const DIGEST: Self = Self::new("64 hexadecimal digits", "`sha256sum FILE` prints them");
    pub const AMOUNT: Self = Self::new(
        "a count or a percentage",
        "write `2`, or anything from `0%` to `100%`",
    );

    const fn new(what: &'static str, hint: &'static str) -> Self {
        Self { what, hint }
    }
}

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
    pub fn error(&mut self, error: Error) {
        let Document { kind, name, .. } = self.document;
        self.findings
            .error(error.context(format_args!("{} `{name}`", kind.noun())));
    }

    /// Reports that `node` is not what is `wanted`, without showing it: it may be a secret.
    pub fn mismatch<T>(&mut self, node: &Node, wanted: Wanted) -> Option<T> {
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
            _ => ("", wanted.hint),
        };
        let message = format!("`{}` must be {}{found}", self.path(), wanted.what);
        self.error(
            Error::new(code::manifest::INVALID, message)
                .at(&node.at)
                .hint(hint),
        );
        None
    }

    /// The mapping that `node` must be, after reporting each key that is not among `keys`.
    pub fn record<'n>(&mut self, node: &'n Node, keys: &[&str], open: bool) -> Option<&'n Mapping> {
        let map = node
            .mapping()
            .or_else(|| self.mismatch(node, Wanted::MAPPING))?;
        for entry in map
            .entries()
            .iter()
            .filter(|entry| !keys.contains(&entry.name()))
            .take(MAX_SHOWN)
        {
            let hint = match self.findings.suggest(entry.name(), keys.iter().copied()) {
                Some(key) => format!("did you mean `{key}`?"),
                None => format!(
                    "check its indentation; the keys here are {}",
                    quoted(keys.iter().copied())
                ),
            };
            let (key, path) = (entry.name(), self.path());
            if open {
                let message = format!("unknown key `{key}` in `{path}` has no effect");
                self.findings
                    .warn(code::manifest::IGNORED, &entry.key.at, message, hint);
            } else {
                let message = format!("unknown key `{key}` in `{path}`");
                self.error(
                    Error::new(code::manifest::UNKNOWN_KEY, message)
                        .at(&entry.key.at)
                        .hint(hint),
                );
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
                format!("add `{key}`, or have Deckhand render the document first")
            } else {
                format!("add `{key}`, or check its indentation")
            };
            self.error(
                Error::new(code::manifest::MISSING_KEY, message)
                    .at(&node.at)
                    .hint(hint),
            );
            None
        })
    }
}
