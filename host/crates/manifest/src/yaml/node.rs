//! A YAML tree that remembers where each part was written, and how.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use serde_json::Value;

use super::Dialect;
use diagnostics::Location;

/// A value and its place. Clones share their content, as aliases do.
#[derive(Clone)]
pub struct Node {
    pub at: Location,
    pub kind: NodeKind,
}

/// The kinds of [`Node`].
#[derive(Clone)]
pub enum NodeKind {
    /// Kept as typed, since its meaning depends on who reads it.
    Scalar(Rc<str>, NodeStyle),
    List(Rc<[Node]>),
    Map(Mapping),
}

/// How a scalar was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum NodeStyle {
    /// Unquoted, so it may be a null, a boolean or a number.
    Plain,
    /// Quoted, or a block: always text.
    Text,
    /// From the command line: whatever type its key takes, but never null.
    Argument,
}

/// A key and its value.
#[derive(Clone)]
pub struct Entry {
    pub key: Node,
    pub value: Node,
}

/// Entries with distinct keys, sorted by key. A change shows through every clone.
#[derive(Clone, Default)]
pub struct Mapping(Rc<RefCell<Vec<Entry>>>);

impl Node {
    /// A scalar.
    pub fn scalar(text: &str, style: NodeStyle, at: &Location) -> Self {
        Self {
            at: at.clone(),
            kind: NodeKind::Scalar(text.into(), style),
        }
    }

    /// A list.
    pub fn list(items: impl IntoIterator<Item = Node>, at: &Location) -> Self {
        Self {
            at: at.clone(),
            kind: NodeKind::List(items.into_iter().collect()),
        }
    }

    /// A mapping. Of two entries with one key, the later wins.
    pub fn map(entries: impl IntoIterator<Item = Entry>, at: &Location) -> Self {
        let map = Mapping::default();
        map.extend(entries);
        Self {
            at: at.clone(),
            kind: NodeKind::Map(map),
        }
    }

    /// A scalar as it was typed.
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            NodeKind::Scalar(text, _) => Some(text),
            _ => None,
        }
    }

    /// A scalar's style.
    pub fn style(&self) -> Option<NodeStyle> {
        match &self.kind {
            NodeKind::Scalar(_, style) => Some(*style),
            _ => None,
        }
    }

    /// A list's items.
    pub fn items(&self) -> Option<&[Node]> {
        match &self.kind {
            NodeKind::List(items) => Some(items),
            _ => None,
        }
    }

    /// A mapping's entries.
    pub fn mapping(&self) -> Option<&Mapping> {
        match &self.kind {
            NodeKind::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The value of a mapping's key, unless it is null.
    pub fn get(&self, key: &str) -> Option<Node> {
        Some(self.mapping()?.entry(key)?.value).filter(|value| !value.is_null())
    }

    /// Whether this is `null`, `~` or nothing at all.
    pub fn is_null(&self) -> bool {
        matches!(&self.kind, NodeKind::Scalar(text, NodeStyle::Plain) if super::scalar::is_null(text))
    }

    /// The tree with its aliases written out and its scalars given their types.
    pub fn to_json(&self, dialect: Dialect) -> Value {
        match &self.kind {
            NodeKind::Scalar(text, NodeStyle::Text) => Value::from(&**text),
            NodeKind::Scalar(text, style) => dialect
                .resolve(text)
                .filter(|value| *style == NodeStyle::Plain || !value.is_null())
                .unwrap_or_else(|| Value::from(&**text)),
            NodeKind::List(items) => items.iter().map(|item| item.to_json(dialect)).collect(),
            NodeKind::Map(map) => map
                .entries()
                .iter()
                .map(|entry| (entry.json_key(dialect), entry.value.to_json(dialect)))
                .collect(),
        }
    }

    /// Text as a list, the way that overrides write one. `None` for anything but text.
    pub fn split_at_commas(&self) -> Option<impl Iterator<Item = Self>> {
        let NodeKind::Scalar(text, style) = &self.kind else {
            return None;
        };
        if *style == NodeStyle::Plain && Dialect::Armada.resolve(text).is_some() {
            return None;
        }
        let items = text.split(',').filter(|_| !text.is_empty());
        Some(items.map(|item| Self::scalar(item.trim(), NodeStyle::Text, &self.at)))
    }

    /// A copy that shares no mapping with this one.
    pub fn deep_copy(&self) -> Self {
        match &self.kind {
            NodeKind::Scalar(..) => self.clone(),
            NodeKind::List(items) => Self::list(items.iter().map(Self::deep_copy), &self.at),
            NodeKind::Map(map) => Self::map(
                map.entries()
                    .iter()
                    .map(|entry| entry.with_value(entry.value.deep_copy())),
                &self.at,
            ),
        }
    }
}

impl Entry {
    /// An entry whose key is placed where its value is.
    pub fn new(key: &str, value: Node) -> Self {
        Self {
            key: Node::scalar(key, NodeStyle::Text, &value.at),
            value,
        }
    }

    /// The key as it was typed.
    pub fn name(&self) -> &str {
        self.key.text().unwrap_or_default()
    }

    /// The same key with another value.
    pub fn with_value(&self, value: Node) -> Self {
        Self {
            key: self.key.clone(),
            value,
        }
    }

    /// Helm types a key like any scalar and then prints it, so `on` becomes `true`.
    pub fn json_key(&self, dialect: Dialect) -> String {
        match self.key.to_json(dialect) {
            Value::String(text) => text,
            Value::Number(number) if number.is_f64() => {
                number.as_f64().unwrap_or_default().to_string()
            }
            other => other.to_string(),
        }
    }
}

impl Mapping {
    /// The entries, in the order of their keys. The mapping must not change while they are held.
    pub fn entries(&self) -> Ref<'_, Vec<Entry>> {
        self.0.borrow()
    }

    /// The entry of one key.
    pub fn entry(&self, key: &str) -> Option<Entry> {
        self.entries().get(self.position(key)?).cloned()
    }

    /// Takes an entry out.
    pub fn remove(&self, key: &str) -> Option<Entry> {
        let position = self.position(key)?;
        Some(self.0.borrow_mut().remove(position))
    }

    /// Adds entries, each replacing an earlier one of its key.
    pub fn extend(&self, more: impl IntoIterator<Item = Entry>) {
        let mut entries = self.0.take();
        entries.extend(more);
        entries.reverse();
        entries.sort_by(|a, b| a.name().cmp(b.name()));
        entries.dedup_by(|a, b| a.name() == b.name());
        entries.shrink_to_fit();
        self.0.replace(entries);
    }

    /// A number that a mapping shares with its aliases, and with no other mapping.
    pub fn identity(&self) -> usize {
        Rc::as_ptr(&self.0).addr()
    }

    fn position(&self, key: &str) -> Option<usize> {
        self.entries()
            .binary_search_by(|entry| entry.name().cmp(key))
            .ok()
    }
}
