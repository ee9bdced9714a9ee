//! Rewrites the forms that today's Armada refuses into those that it reads.

use super::document::{Document, DocumentKind};
use super::findings::Findings;
use super::yaml::{Entry, Node, NodeStyle};
use diagnostics::code;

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
    refuse_misnamed_reference(&mut document.data, findings);
    // The key alone protects a release.
    if let Some(entry) = find(&document.data, "protected").filter(|entry| entry.value.is_null()) {
        put(
            &mut document.data,
            "protected",
            Some(Node::map([], &entry.key.at)),
        );
    }
}

/// Other unknown keys of `source` draw a warning, but ignoring one that was meant as `reference`
/// would deploy the newest chart in place of the one that it names.
fn refuse_misnamed_reference(data: &mut Node, findings: &mut Findings) {
    let Some(source) = data.get("source") else {
        return;
    };
    let text =
        |key: &str| Some(source.get(key)?.text()?.to_owned()).filter(|text| !text.is_empty());
    let (kind, reference) = (text("type").unwrap_or_default(), text("reference"));
    if matches!(&*kind, "local" | "tar") {
        return;
    }
    let entries = source.mapping().map(|map| map.entries().clone());
    for entry in entries.into_iter().flatten() {
        let key = entry.name();
        let is_misread = match &reference {
            Some(_) => key == "version" && kind != "git" && text(key) != reference,
            None => {
                ["version", "tag", "branch", "commit", "ref", "revision"].contains(&key)
                    || findings.suggest(key, ["reference"]).is_some()
            }
        };
        if is_misread && text(key).is_some() {
            let message =
                format!("`source.{key}` is not a key, so it would not choose the chart's version");
            findings.fail(
                code::manifest::UNKNOWN_KEY,
                &entry.key.at,
                message,
                "write it as `source.reference`",
            );
            put(data, &format!("source.{key}"), None);
        }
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
