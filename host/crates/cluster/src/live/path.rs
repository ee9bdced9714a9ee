//! The path to a field, which stays right when the items of a list move.

use std::fmt;

use serde_json::{Map, Value};

use super::values::same;

/// The fields that identify an item of a list, with their values: `{"name": "main"}`.
pub(super) type ItemKey = Map<String, Value>;

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Segment {
    Field(String),
    Item { index: usize, key: ItemKey },
}

/// Shown as a JSON pointer.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct FieldPath(pub(super) Vec<Segment>);

/// A port's `protocol` is part of its key, and charts leave it to the default.
fn key_field(item: &Value, name: &str) -> Option<Value> {
    match &item[name] {
        Value::Null => (name == "protocol").then(|| "TCP".into()),
        value => Some(value.clone()),
    }
}

pub(super) fn key_of(item: &Value, names: &[String]) -> ItemKey {
    let field = |name: &String| Some((name.clone(), key_field(item, name)?));
    names.iter().filter_map(field).collect()
}

pub(super) fn has_key(item: &Value, key: &ItemKey) -> bool {
    let mut fields = key.iter();
    fields.all(|(name, value)| key_field(item, name).is_some_and(|own| same(&own, value)))
}

impl Segment {
    /// Of several items with one key, the last counts, as it does for a container's `env`.
    pub(super) fn get<'a>(&self, parent: &'a Value) -> Option<&'a Value> {
        let child = match self {
            Self::Field(name) => parent.get(name),
            Self::Item { key, .. } => parent.as_array()?.iter().rfind(|item| has_key(item, key)),
        };
        child.filter(|child| !child.is_null())
    }

    fn get_mut<'a>(&self, parent: &'a mut Value) -> Option<&'a mut Value> {
        match self {
            Self::Field(name) => parent.get_mut(name),
            Self::Item { key, .. } => parent
                .as_array_mut()?
                .iter_mut()
                .rfind(|item| has_key(item, key)),
        }
    }
}

impl FieldPath {
    pub fn get<'a>(&self, object: &'a Value) -> Option<&'a Value> {
        self.0
            .iter()
            .try_fold(object, |parent, segment| segment.get(parent))
    }

    /// Sets the field, or with `None` removes it. Does nothing if what should hold it is gone.
    pub fn set(&self, object: &mut Value, value: Option<Value>) {
        let Some((last, way)) = self.0.split_last() else {
            return;
        };
        let parent = way
            .iter()
            .try_fold(object, |parent, segment| segment.get_mut(parent));
        match (last, parent, value) {
            (Segment::Field(name), Some(Value::Object(fields)), Some(value)) => {
                drop(fields.insert(name.clone(), value))
            }
            (Segment::Field(name), Some(Value::Object(fields)), None) => drop(fields.remove(name)),
            (Segment::Item { index, key }, Some(Value::Array(items)), value) => {
                items.retain(|item| !has_key(item, key));
                let at = items.len().min(*index);
                items.splice(at..at, value);
            }
            _ => {}
        }
    }

    /// The map or list that holds the field.
    pub fn parent(&self) -> Self {
        Self(
            self.0
                .split_last()
                .map_or(Vec::new(), |(_, way)| way.to_vec()),
        )
    }

    /// Whether it is the field at this JSON pointer, or lies inside it.
    pub fn is_within(&self, pointer: &str) -> bool {
        let own = self.to_string();
        own.strip_prefix(pointer)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|segment| match segment {
            Segment::Field(name) => write!(f, "/{}", name.replace('~', "~0").replace('/', "~1")),
            Segment::Item { index, .. } => write!(f, "/{index}"),
        })
    }
}
