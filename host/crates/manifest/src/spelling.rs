//! Rewrites the forms that today's Armada refuses into those that it reads.

use super::document::{Document, DocumentKind};
use super::findings::Findings;
use super::yaml::{Entry, Node, NodeStyle};

/// Where a chart's key once stood, and where it belongs, in the order in which they are moved.
const MOVED: [(&str, &str); 10] = [
    ("name", "chart_name"),
    ("release_name", "release"),
    ("update", "upgrade"),
    ("pre", "upgrade.pre"),
    ("post", "upgrade.post"),
    ("install.no_hook", "install.no_hooks"),
    ("upgrade.no_hook", "upgrade.no_hooks"),
    ("upgrade.update", "upgrade.pre.update"),
    ("upgrade.delete", "upgrade.pre.delete"),
    ("upgrade.create", "upgrade.pre.create"),
];

/// Brings a document up to date, with a warning for each change.
pub fn modernise(document: &mut Document, findings: &mut Findings) {
    if document.kind != DocumentKind::Chart {
        return;
    }
    for (old, new) in MOVED {
        relocate(&mut document.data, old, new, findings);
    }
    for phase in ["pre", "post"] {
        for verb in ["update", "delete", "create"] {
            let path = format!("upgrade.{phase}.{verb}");
            modernise_actions(&mut document.data, &path, findings);
        }
    }
    // The key alone protects a release.
    if let Some(entry) = find(&document.data, "protected").filter(|entry| entry.value.is_null()) {
        put(
            &mut document.data,
            "protected",
            Some(Node::map([], &entry.key.at)),
        );
    }
}

fn relocate(data: &mut Node, old: &str, new: &str, findings: &mut Findings) {
    let Some(entry) = find(data, old) else { return };
    put(data, old, None);
    if find(data, new).is_some_and(|modern| !modern.value.is_null()) {
        let message =
            format!("`{old}` is an old spelling of `{new}`, which is also given and wins");
        findings.ignored(&entry.key.at, message, format!("keep only `{new}`"));
    } else {
        findings.old_spelling(&entry.key.at, old, new);
        put(data, new, Some(entry.value));
    }
}

fn modernise_actions(data: &mut Node, path: &str, findings: &mut Findings) {
    let Some(Entry { value: list, .. }) = find(data, path) else {
        return;
    };
    let Some(mut actions) = list.items().map(<[Node]>::to_vec) else {
        return;
    };
    for action in &mut actions {
        expand_shorthand(action, findings);
        join_labels(action, findings);
    }
    put(data, path, Some(Node::list(actions, &list.at)));
}

fn expand_shorthand(action: &mut Node, findings: &mut Findings) {
    let Some((kind, name)) = action.text().and_then(|text| text.split_once('/')) else {
        return;
    };
    findings.old_spelling(&action.at, "TYPE/NAME", "{type: TYPE, name: NAME}");
    let entry = |key, text: &str| Entry::new(key, Node::scalar(text, NodeStyle::Text, &action.at));
    *action = Node::map(
        [entry("type", &kind.to_lowercase()), entry("name", name)],
        &action.at,
    );
}

fn join_labels(action: &mut Node, findings: &mut Findings) {
    let Some(labels) = action.get("labels") else {
        return;
    };
    let pairs = labels
        .items()
        .and_then(|items| items.iter().map(Node::mapping).collect::<Option<Vec<_>>>());
    if let Some(pairs) = pairs {
        findings.old_spelling(
            &labels.at,
            "labels: [{KEY: VALUE}, …]",
            "labels: {KEY: VALUE, …}",
        );
        let joined = Node::map(
            pairs.iter().flat_map(|pair| pair.entries().clone()),
            &labels.at,
        );
        put(action, "labels", Some(joined));
    }
}

fn find(node: &Node, path: &str) -> Option<Entry> {
    match path.split_once('.') {
        Some((key, rest)) => find(&node.get(key)?, rest),
        None => node.mapping()?.entry(path),
    }
}

/// Sets or removes `path`, copying the mappings on the way, which `values` may share by alias.
/// Anything else on the way is left for the type check to report.
fn put(node: &mut Node, path: &str, value: Option<Node>) {
    let Some(map) = node.mapping() else { return };
    let (key, value) = match path.split_once('.') {
        Some((key, rest)) => {
            let mut child = node.get(key).unwrap_or_else(|| Node::map([], &node.at));
            put(&mut child, rest, value);
            (key, Some(child))
        }
        None => (path, value),
    };
    let mut entries = map.entries().clone();
    entries.retain(|entry| entry.name() != key);
    entries.extend(value.map(|value| Entry::new(key, value)));
    *node = Node::map(entries, &node.at);
}
