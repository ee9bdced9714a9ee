//! How each type of value is read from a tree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::Value;

use super::reader::{Expected, Field, FieldReader, MAPPING};
use crate::MinReady;
use crate::yaml::{Dialect, Node, NodeStyle};
use diagnostics::Location;

const TEXT: Expected = ("text", "put it in quotes");
const BOOLEAN: Expected = ("a boolean", "write `true` or `false`");
const SECONDS: Expected = (
    "a whole number of seconds",
    "write it with no unit, as in `300`",
);
const LIST: Expected = ("a list", "write `[a, b]`, or start each item with `- `");
const DIGEST: Expected = ("64 hexadecimal digits", "`sha256sum FILE` prints them");
const AMOUNT: Expected = (
    "a count or a percentage",
    "write `2`, or anything from `0%` to `100%`",
);

/// Gives a type the JSON Schema that its hand-written reader accepts.
macro_rules! schema {
    ($type:ty $(where $parameter:ident)?, |$generator:pat_param| $schema:expr) => {
        impl$(<$parameter: JsonSchema>)? JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut SchemaGenerator) -> Schema {
                $schema
            }
        }
    };
}

pub fn scalar(node: &Node) -> Option<Value> {
    node.text().map(|_| node.to_json(Dialect::Armada))
}

/// Text is taken as it was typed, so `reference: 1.10` keeps its zero.
impl Field for String {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        let text = node.text().filter(|_| !node.is_null());
        text.map(str::to_owned)
            .or_else(|| reader.mismatch(node, TEXT))
    }
}

impl Field for bool {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        scalar(node)
            .and_then(|value| value.as_bool())
            .or_else(|| reader.mismatch(node, BOOLEAN))
    }
}

impl Field for u32 {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        let number = scalar(node).and_then(|value| value.as_u64()?.try_into().ok());
        number.or_else(|| reader.mismatch(node, SECONDS))
    }
}

/// Null is as good as absent. A bad value is reported, and the rest of the document is still read.
impl<T: Field> Field for Option<T> {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        Some(if node.is_null() {
            None
        } else {
            T::read(node, reader)
        })
    }

    fn absent() -> Option<Self> {
        Some(None)
    }
}

impl<T: Field> Field for Vec<T> {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        if let (Some(NodeStyle::Argument), Some(items)) = (node.style(), node.split_at_commas()) {
            return Some(items.filter_map(|item| T::read(&item, reader)).collect());
        }
        let items = node.items().or_else(|| reader.mismatch(node, LIST))?;
        Some(items.iter().filter_map(|item| reader.item(item)).collect())
    }
}

impl<T: Field> Field for BTreeMap<String, T> {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        let entries = node
            .mapping()
            .or_else(|| reader.mismatch(node, MAPPING))?
            .entries();
        let values = entries.iter().filter_map(|entry| {
            Some((
                entry.name().to_owned(),
                reader.under(entry.name(), &entry.value)?,
            ))
        });
        Some(values.collect())
    }
}

/// A value and where it was written.
pub struct At<T> {
    pub at: Location,
    pub value: T,
}

impl<T: Field> Field for At<T> {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        Some(Self {
            at: node.at.clone(),
            value: T::read(node, reader)?,
        })
    }
}

schema!(At<T> where T, |generator| generator.subschema_for::<T>());

/// A key that must be there, but may be null, as a library chart's `release` once was.
pub struct Nullable(pub At<Option<String>>);

impl Field for Nullable {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        let value = if node.is_null() {
            None
        } else {
            Some(String::read(node, reader)?)
        };
        Some(Self(At {
            at: node.at.clone(),
            value,
        }))
    }
}

schema!(Nullable, |_| json_schema!({"type": ["string", "null"]}));

/// A time limit. Zero could never be met, so the default applies.
#[derive(Clone, Copy)]
pub struct Seconds(pub Duration);

impl Field for Seconds {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        let seconds = u32::read(node, reader)?;
        if seconds == 0 {
            let message = format!("`{}` is 0, so the default applies", reader.path());
            reader
                .findings
                .ignored(&node.at, message, "give a number of seconds, or remove it");
            return None;
        }
        Some(Self(Duration::from_secs(seconds.into())))
    }
}

schema!(Seconds, |_| json_schema!({"type": "integer", "minimum": 0}));

/// A label's value. It must be text, since a chart would render `yes` or `1.10` as something else.
pub struct Label(pub At<String>);

impl Field for Label {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        if node.style() == Some(NodeStyle::Plain) && !scalar(node)?.is_string() {
            return reader.mismatch(node, TEXT);
        }
        At::read(node, reader).map(Self)
    }
}

schema!(Label, |_| json_schema!({"type": "string"}));

/// A mapping of anything.
pub struct FreeMap(pub Node);

impl Field for FreeMap {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        node.mapping()
            .map(|_| Self(node.clone()))
            .or_else(|| reader.mismatch(node, MAPPING))
    }
}

schema!(FreeMap, |_| json_schema!({"type": "object"}));

/// Any value, null included; `None` if the key is absent.
#[derive(Default)]
pub struct Anything(pub Option<Node>);

impl Field for Anything {
    fn read(node: &Node, _: &mut FieldReader<'_>) -> Option<Self> {
        Some(Self(Some(node.clone())))
    }

    fn absent() -> Option<Self> {
        Some(Self(None))
    }
}

schema!(Anything, |_| json_schema!({}));

/// The word `all`.
pub struct All;

impl Field for All {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        let expected = ("`all`", "to list charts, use `chart_groups`");
        (node.text() == Some("all"))
            .then_some(Self)
            .or_else(|| reader.mismatch(node, expected))
    }
}

schema!(All, |_| json_schema!({"const": "all"}));

/// A SHA-256 digest in lower-case hex.
pub struct Sha256(pub String);

impl Field for Sha256 {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        let text = node
            .text()
            .map(|text| text.strip_prefix("sha256:").unwrap_or(text));
        text.filter(|hex| hex.len() == 64 && hex.chars().all(|c| c.is_ascii_hexdigit()))
            .map(|hex| Self(hex.to_ascii_lowercase()))
            .or_else(|| reader.mismatch(node, DIGEST))
    }
}

schema!(
    Sha256,
    |_| json_schema!({"type": "string", "pattern": "^(sha256:)?[0-9a-fA-F]{64}$"})
);

impl Field for MinReady {
    fn read(node: &Node, reader: &mut FieldReader<'_>) -> Option<Self> {
        let amount = match node.text().and_then(|text| text.strip_suffix('%')) {
            Some(percent) => percent
                .parse()
                .ok()
                .filter(|percent| *percent <= 100)
                .map(Self::Percent),
            None => scalar(node)
                .and_then(|value| value.as_u64()?.try_into().ok())
                .map(Self::Count),
        };
        amount.or_else(|| reader.mismatch(node, AMOUNT))
    }
}

schema!(
    MinReady,
    |_| json_schema!({"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]+%$"})
);
