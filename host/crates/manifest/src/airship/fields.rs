//! Reads the keys of a layered document's metadata, and reports what is wrong with them.

use super::path::DataPath;
use super::python;
use crate::findings::{Findings, MAX_SHOWN, quoted};
use crate::yaml::{Dialect, Node};
use diagnostics::{Error, Location, code};

/// A key, and its value in a form that keeps the type.
pub type Label = (String, String);

/// A scalar and its place.
pub struct Text {
    pub text: String,
    pub at: Location,
}

/// Each method yields `None`, or nothing, once it has reported why.
pub struct MetadataReader<'a> {
    pub findings: &'a mut Findings,
    pub has_failed: bool,
}

impl MetadataReader<'_> {
    /// Checks that `node` is a mapping, and reports each key that is not among `keys`.
    pub fn record(&mut self, node: &Node, what: &str, keys: &str) -> Option<()> {
        let Some(map) = node.mapping() else {
            return self.mismatch(node, what, "a mapping");
        };
        let (entries, keys) = (map.entries(), Vec::from_iter(keys.split(' ')));
        let unknown = entries.iter().filter(|entry| !keys.contains(&entry.name()));
        for entry in unknown.take(MAX_SHOWN) {
            let hint = self.findings.unknown_key_hint(entry.name(), &keys);
            let message = format!("unknown key `{}` in {what}", entry.name());
            self.fail::<()>(
                Error::new(code::manifest::UNKNOWN_KEY, message)
                    .at(&entry.key.at)
                    .hint(hint),
            );
        }
        Some(())
    }

    pub fn required(&mut self, node: &Node, key: &str) -> Option<Node> {
        node.get(key).or_else(|| {
            let error = Error::new(
                code::manifest::MISSING_KEY,
                format!("a layered document needs `{key}` here"),
            );
            self.fail(
                error
                    .at(&node.at)
                    .hint(format!("add `{key}`, or check its indentation")),
            )
        })
    }

    pub fn text(&mut self, node: &Node, key: &str) -> Option<Text> {
        let value = self.required(node, key)?;
        let text = value
            .text()
            .or_else(|| self.mismatch(&value, &format!("`{key}`"), "text"))?;
        Some(Text {
            text: text.into(),
            at: value.at.clone(),
        })
    }

    pub fn path(&mut self, node: &Node) -> Option<DataPath> {
        let Text { text, at } = self.text(node, "path")?;
        DataPath::parse(&text, &at).map_or_else(|error| self.fail(error), Some)
    }

    pub fn number(&mut self, node: &Node, key: &str, least: i64) -> Option<i64> {
        let value = self.required(node, key)?;
        let number = value
            .to_json(Dialect::Armada)
            .as_i64()
            .filter(|number| *number >= least);
        number.or_else(|| {
            self.mismatch(
                &value,
                &format!("`{key}`"),
                &format!("a whole number from {least} up"),
            )
        })
    }

    pub fn flag(&mut self, node: &Node, key: &str) -> bool {
        let flag = node.get(key).and_then(|value| {
            let flag = value.to_json(Dialect::Armada).as_bool();
            flag.or_else(|| self.mismatch(&value, &format!("`{key}`"), "`true` or `false`"))
        });
        flag.unwrap_or(false)
    }

    pub fn choice<T: Copy>(&mut self, node: &Node, key: &str, choices: &[(&str, T)]) -> Option<T> {
        let chosen = choices.iter().find(|(name, _)| node.text() == Some(name));
        chosen.map(|(_, value)| *value).or_else(|| {
            let names = quoted(choices.iter().map(|(name, _)| *name));
            self.mismatch(node, &format!("`{key}`"), &format!("one of {names}"))
        })
    }

    pub fn list(&mut self, node: &Node, key: &str) -> Vec<Node> {
        let items = node.get(key).and_then(|value| {
            let items = value.items().map(<[Node]>::to_vec);
            items.or_else(|| self.mismatch(&value, &format!("`{key}`"), "a list"))
        });
        items.unwrap_or_default()
    }

    pub fn labels(&mut self, node: &Node, key: &str) -> Vec<Label> {
        let labels = node.get(key).and_then(|value| {
            let map = value
                .mapping()
                .or_else(|| self.mismatch(&value, &format!("`{key}`"), "a mapping"))?;
            let entries = map.entries();
            Some(
                entries
                    .iter()
                    .map(|entry| (entry.name().into(), python::repr(&entry.value)))
                    .collect(),
            )
        });
        labels.unwrap_or_default()
    }

    fn mismatch<T>(&mut self, node: &Node, what: &str, expected: &str) -> Option<T> {
        let error = Error::new(
            code::manifest::INVALID,
            format!("{what} must be {expected}"),
        );
        self.fail(
            error
                .at(&node.at)
                .hint("check its spelling, its quotes and its indentation"),
        )
    }

    pub fn fail<T>(&mut self, error: Error) -> Option<T> {
        self.has_failed = true;
        self.findings.error(error);
        None
    }
}
