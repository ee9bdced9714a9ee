//! The format of early 2017: one `armada:` document, with its groups and charts written inline.

use std::collections::{HashMap, HashSet};

use super::Version;
use super::document::{Document, DocumentKind, MAX_NAME};
use super::findings::Findings;
use super::yaml::{Entry, Node, NodeStyle};
use diagnostics::code;

/// The documents that `site`, the value of `armada:`, stands for.
pub fn unfold(site: &Node, findings: &mut Findings) -> Vec<Document> {
    findings.warn(
        code::manifest::OLD_SPELLING,
        &site.at,
        "a single `armada:` document is the format of early 2017",
        "write `armada/Manifest/v2`, `armada/ChartGroup/v2` and `armada/Chart/v2` documents",
    );
    let mut flat = Unfolder {
        findings,
        documents: Vec::new(),
        names: HashMap::new(),
        taken: HashSet::new(),
    };
    let items = flat.list(site, "charts");
    let groups = if items.iter().any(|item| item.get("chart_group").is_some()) {
        items
    } else {
        // Before there were groups, charts were deployed one at a time.
        let sequenced = Entry::new(
            "sequenced",
            Node::scalar("true", NodeStyle::Plain, &site.at),
        );
        vec![Node::map(
            [
                sequenced,
                Entry::new("chart_group", Node::list(items, &site.at)),
            ],
            &site.at,
        )]
    };
    let names: Vec<Node> = (1..)
        .zip(&groups)
        .map(|(number, group)| flat.group(number, group))
        .collect();
    let data = edited(
        site,
        "charts",
        [Entry::new("chart_groups", Node::list(names, &site.at))],
    );
    flat.add(DocumentKind::Manifest, "armada", data);
    flat.documents
}

struct Unfolder<'a> {
    findings: &'a mut Findings,
    documents: Vec<Document>,
    /// The name given to each chart, by the identity of its mapping: aliases are the references.
    names: HashMap<usize, Node>,
    taken: HashSet<String>,
}

impl Unfolder<'_> {
    fn group(&mut self, number: usize, group: &Node) -> Node {
        let mut releases = Vec::new();
        for item in self.list(group, "chart_group") {
            let chart = item.get("chart").unwrap_or(item);
            let name = self.chart(&chart);
            // A library chart was listed only to be given an anchor, with a null release.
            let release = chart.mapping().and_then(|map| map.entry("release_name"));
            if !release.is_some_and(|release| release.value.is_null()) {
                releases.push(name);
            }
        }
        let charts = Entry::new("chart_group", Node::list(releases, &group.at));
        self.add(
            DocumentKind::Group,
            &format!("group-{number}"),
            edited(group, "chart_group", [charts]),
        )
    }

    /// Adds a chart's document, once, and gives its name.
    fn chart(&mut self, chart: &Node) -> Node {
        let Some(map) = chart.mapping() else {
            return chart.clone();
        };
        if let Some(name) = self.names.get(&map.identity()) {
            return name.clone();
        }
        let mut modern = Vec::new();
        modern.extend(
            map.entry("release_name")
                .map(|entry| Entry::new("release", entry.value)),
        );
        if chart.get("dependencies").is_some() {
            let items = self.list(chart, "dependencies").into_iter();
            let names: Vec<Node> = items
                .map(|item| self.chart(&item.get("chart").unwrap_or(item)))
                .collect();
            modern.push(Entry::new("dependencies", Node::list(names, &chart.at)));
        }
        let data = edited(chart, "release_name", modern);
        data.mapping().and_then(|data| data.remove("name"));
        let name = self.free_name(chart);
        let name = self.add(DocumentKind::Chart, &name, data);
        self.names.insert(map.identity(), name.clone());
        name
    }

    /// `name` was the Helm chart's, so two releases may share it.
    fn free_name(&mut self, chart: &Node) -> String {
        let name = ["name", "release_name"]
            .iter()
            .filter_map(|key| chart.get(key)?.text().map(str::to_owned))
            .find(|name| name.len() <= MAX_NAME && !self.taken.contains(name))
            .unwrap_or_else(|| format!("chart-{}", self.documents.len() + 1));
        self.taken.insert(name.clone());
        name
    }

    fn list(&mut self, parent: &Node, key: &str) -> Vec<Node> {
        let value = parent.get(key);
        let items = value.as_ref().and_then(Node::items);
        if items.is_none() {
            let at = value.as_ref().map_or(&parent.at, |value| &value.at);
            self.findings.invalid(
                at,
                format!("`{key}` must be a list"),
                "start each item with `- `",
            );
        }
        items.unwrap_or_default().to_vec()
    }

    fn add(&mut self, kind: DocumentKind, name: &str, data: Node) -> Node {
        let at = data.at.clone();
        let reference = Node::scalar(name, NodeStyle::Text, &at);
        self.documents.push(Document {
            kind,
            version: Version::V1,
            name: name.into(),
            at,
            data,
            is_layered: false,
            labels: None,
            substitutions: None,
            unrendered: None,
        });
        reference
    }
}

/// A copy of a mapping, less one key and with some others.
fn edited(node: &Node, without: &str, with: impl IntoIterator<Item = Entry>) -> Node {
    let entries = node
        .mapping()
        .map(|map| map.entries().clone())
        .unwrap_or_default();
    Node::map(
        entries
            .into_iter()
            .filter(|entry| entry.name() != without)
            .chain(with),
        &node.at,
    )
}
