//! `--values`, `--set` and `--set-json`: edits of the documents' `data`, by Armada's merge rule.

use std::collections::HashMap;

use serde_json::Value;

use super::document::{self, Document, DocumentKind};
use super::findings::Findings;
use super::yaml::{Budget, Entry, MAX_DEPTH, Mapping, Node, NodeStyle, Stream};
use super::{Overrides, Version};
use diagnostics::{Error, Location, Result, code};

const SET: &str = "--set";

/// Applies `overlays`, the documents of the `--values` files, and then the flags. Fails only if
/// the result is beyond the limits; other errors go to `findings`.
pub fn apply(
    documents: &[Document],
    overlays: &[Node],
    overrides: &Overrides,
    findings: &mut Findings,
) -> Result<()> {
    if overlays.is_empty() && overrides.set.is_empty() && overrides.set_json.is_empty() {
        return Ok(());
    }
    let mut editor = Editor {
        documents,
        index: HashMap::new(),
        added: Budget::for_site(),
        findings,
    };
    for document in documents {
        editor
            .index
            .entry((document.kind, &document.name))
            .or_default()
            .push(document);
    }
    let flags = (overrides.set.iter().map(|text| (SET, text)))
        .chain(overrides.set_json.iter().map(|text| ("--set-json", text)));
    for overlay in overlays {
        editor
            .overlay(overlay)
            .unwrap_or_else(|error| editor.findings.error(error));
    }
    for (flag, text) in flags {
        editor
            .assign(flag, text)
            .unwrap_or_else(|error| editor.findings.error(error));
    }
    // What went into a shared mapping is repeated at each of its aliases.
    let mut budget = Budget::for_site();
    documents
        .iter()
        .try_for_each(|document| budget.charge(&document.data))
}

/// Refuses an empty `--values` file, which is most likely the output of a command that failed.
pub fn refuse_empty(name: &str, text: &str, stream: &Stream) -> Result<()> {
    // A comment shows that the file is empty on purpose.
    if stream.documents.is_empty() && !text.contains('#') {
        return Err(refuse("this `--values` file is empty", &Location::file(name))
            .hint("check whatever should have written or decrypted it; a file that is meant to be empty needs a comment"));
    }
    Ok(())
}

struct Editor<'a> {
    documents: &'a [Document],
    index: HashMap<(DocumentKind, &'a str), Vec<&'a Document>>,
    /// Limits the list items that come from splitting text at commas.
    added: Budget,
    findings: &'a mut Findings,
}

impl<'a> Editor<'a> {
    fn overlay(&mut self, tree: &Node) -> Result<()> {
        let Some((kind, version)) = document::schema_of(tree) else {
            let message = "this override has no `schema` of Armada's, so it matches nothing";
            let hint = "`--values` takes partial documents with `schema`, `metadata.name` and \
                        `data`; a chart's values go under `data.values`";
            return Err(refuse(message, &tree.at).hint(hint));
        };
        let Some(overlay) = document::identify(tree, kind, version, self.findings) else {
            return Ok(());
        };
        let target = self.find(kind, &overlay.name, Some(version), &tree.at)?;
        let Some(edits) = overlay
            .data
            .mapping()
            .filter(|_| tree.get("data").is_some())
        else {
            return Err(refuse(
                "this override has no mapping under `data`",
                &overlay.data.at,
            )
            .hint("put the keys to change under `data`"));
        };
        if let Some(data) = target.data.mapping() {
            merge(data, edits, true, &mut self.added)?;
        }
        Ok(())
    }

    fn assign(&mut self, flag: &str, text: &str) -> Result<()> {
        let malformed = |problem: &str, at: &Location| {
            refuse(problem, at).hint(format!(
                "write `{flag} chart:NAME:values.KEY=VALUE`; \
                 `chart_group`, `manifest`, `environment` and `plugin` work alike"
            ))
        };
        // The value is never shown, since it may be a password.
        let Some((address, value)) = text.split_once('=') else {
            return Err(malformed("this override has no `=`", &Location::file(flag)));
        };
        let at = Location::file(format_args!("{flag} {address}"));
        let parts: Vec<&str> = address.split(':').collect();
        let [kind, target, dropped @ .., path] = parts.as_slice() else {
            return Err(malformed(
                "this override does not start with `KIND:NAME:`",
                &at,
            ));
        };
        let kind = match *kind {
            "chart" => DocumentKind::Chart,
            "chart_group" => DocumentKind::Group,
            "manifest" => DocumentKind::Manifest,
            "plugin" => DocumentKind::Plugin,
            "environment" => DocumentKind::Environment,
            other => {
                return Err(malformed(
                    &format!("`{other}` is not a kind of document"),
                    &at,
                ));
            }
        };
        let keys: Vec<&str> = path.split('.').collect();
        if keys.contains(&"") || keys.len() > MAX_DEPTH {
            return Err(malformed(
                "this override's path has an empty key, or too many",
                &at,
            ));
        }
        let target = self.find(kind, target, None, &at)?;
        self.warn_of_literal_syntax(dropped, path, &at);
        refuse_lists_on_the_way(&target.data, &keys, &at)?;
        let value = match flag {
            SET if keys.first() == Some(&"values") => {
                Node::scalar(&unescape(value), NodeStyle::Text, &at)
            }
            SET => Node::scalar(&unescape(value), NodeStyle::Argument, &at),
            _ => from_json(&parse_json(value, &at)?, &at),
        };
        let edit = keys
            .iter()
            .rfold(value, |value, key| Node::map([Entry::new(key, value)], &at));
        if let (Some(data), Some(edit)) = (target.data.mapping(), edit.mapping()) {
            merge(data, edit, flag == SET, &mut self.added)?;
        }
        Ok(())
    }

    /// Extra `:` parts, `[` and `\` are taken as Armada took them, since scripts may rely on that.
    fn warn_of_literal_syntax(&mut self, dropped: &[&str], path: &str, at: &Location) {
        if !dropped.is_empty() {
            let message = format!(
                "`{}` is dropped, so this sets `data.{path}`",
                dropped.join(":")
            );
            self.findings
                .surprising(at, message, "separate the keys of a path with dots");
        }
        if path.contains(['[', '\\']) {
            let message = "a path has no indexes or escapes, so `[` and `\\` become part of a key";
            self.findings.surprising(
                at,
                message,
                "give the enclosing list or mapping with `--set-json`",
            );
        }
    }

    fn find(
        &self,
        kind: DocumentKind,
        name: &str,
        version: Option<Version>,
        at: &Location,
    ) -> Result<&'a Document> {
        let named = self.index.get(&(kind, name)).map_or(&[][..], Vec::as_slice);
        if let Some(found) = named
            .iter()
            .find(|document| version.is_none_or(|v| v == document.version))
        {
            return Ok(found);
        }
        let noun = kind.noun();
        if let Some(other) = named.first() {
            return Err(refuse(
                &format!("this override's schema version is not that of {noun} `{name}`"),
                at,
            )
            .hint(format!("use the same `schema` as at {}", other.at)));
        }
        let names = self
            .documents
            .iter()
            .filter(|document| document.kind == kind);
        let names = names.map(|document| document.name.as_str());
        let hint = self.findings.did_you_mean(name, names).unwrap_or_else(|| {
            "an override names a document by its `metadata.name`, and cannot add one".into()
        });
        Err(refuse(
            &format!("this override is for {noun} `{name}`, but no {noun} has that name"),
            at,
        )
        .hint(hint))
    }
}

fn refuse(message: &str, at: &Location) -> Error {
    Error::new(code::manifest::OVERRIDE, message).at(at)
}

/// Mappings merge, text that lands on a list may be split at commas, and all else replaces, as in
/// `Override.update` of Armada's `armada/handlers/override.py`.
fn merge(target: &Mapping, edits: &Mapping, split_text: bool, added: &mut Budget) -> Result<()> {
    let mut replacements = Vec::new();
    for edit in edits.entries().iter() {
        let old = target.entry(edit.name()).map(|entry| entry.value);
        if let (Some(old), Some(new)) = (old.as_ref().and_then(Node::mapping), edit.value.mapping())
        {
            merge(old, new, split_text, added)?;
            continue;
        }
        if edit.value.text() == Some("")
            && edit.value.is_null()
            && old.as_ref().is_some_and(has_content)
        {
            let message = format!(
                "`{}` has nothing under it, which would erase all that the document has there",
                edit.name()
            );
            return Err(refuse(&message, &edit.key.at)
                .hint("remove the key, or indent what belongs under it; to erase, write `null`"));
        }
        let onto_list = split_text && old.is_some_and(|old| old.items().is_some());
        replacements.push(edit.with_value(match edit.value.split_at_commas() {
            Some(items) if onto_list => {
                let items = items.map(|item| added.charge(&item).map(|()| item));
                Node::list(items.collect::<Result<Vec<_>>>()?, &edit.value.at)
            }
            // Shared with the override, a mapping could later be merged into itself.
            _ => edit.value.deep_copy(),
        }));
    }
    if !replacements.is_empty() {
        target.extend(replacements);
    }
    Ok(())
}

fn has_content(node: &Node) -> bool {
    node.items().is_some_and(|items| !items.is_empty())
        || node.mapping().is_some_and(|map| !map.entries().is_empty())
}

/// `list.0=x` looks like an index, and replacing the list would lose it.
fn refuse_lists_on_the_way(data: &Node, keys: &[&str], at: &Location) -> Result<()> {
    let [key, rest @ ..] = keys else {
        return Ok(());
    };
    match data.get(key) {
        Some(child) if child.items().is_some() && !rest.is_empty() => Err(refuse(
            &format!("`{key}` is a list, and a path cannot lead into one"),
            at,
        )
        .hint("give the whole list with `--set-json`")),
        Some(child) => refuse_lists_on_the_way(&child, rest, at),
        None => Ok(()),
    }
}

/// Armada read the value as the inside of a JSON string. What is not one is taken as typed.
fn unescape(value: &str) -> String {
    serde_json::from_str(&format!("\"{value}\"")).unwrap_or_else(|_| value.to_owned())
}

fn parse_json(text: &str, at: &Location) -> Result<Value> {
    serde_json::from_str(text).map_err(|error| {
        refuse(&format!("the value is not JSON: {error}"), at)
            .hint("text needs double quotes, which the shell must not remove")
    })
}

fn from_json(value: &Value, at: &Location) -> Node {
    match value {
        Value::Null => Node::scalar("null", NodeStyle::Plain, at),
        Value::String(text) => Node::scalar(text, NodeStyle::Text, at),
        Value::Bool(_) | Value::Number(_) => {
            Node::scalar(&value.to_string(), NodeStyle::Argument, at)
        }
        Value::Array(items) => Node::list(items.iter().map(|item| from_json(item, at)), at),
        Value::Object(map) => Node::map(
            map.iter()
                .map(|(key, item)| Entry::new(key, from_json(item, at))),
            at,
        ),
    }
}
