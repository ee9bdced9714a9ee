//! The order of a site's charts, as a Mermaid flowchart.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use manifest::{Follows, Site};

/// A box per group, and an arrow to each chart from those that it directly follows.
pub fn graph(site: &Site, sequence_all: bool) -> (String, serde_json::Value) {
    let mut text = String::from("flowchart TD\n");
    let mut number = 0..;
    for (at, group) in site.groups.iter().enumerate() {
        text.push_str(&format!("  subgraph g{at}[\"{}\"]\n", label(&group.name)));
        for (chart, number) in group.charts.iter().zip(&mut number) {
            text.push_str(&format!("    c{number}[\"{}\"]\n", label(&chart.name)));
        }
        text.push_str("  end\n");
    }
    for edge in edges(&site.order(sequence_all)) {
        text.push_str(&format!("  {edge}\n"));
    }
    let json = json!({"manifest": site.name, "mermaid": text});
    (text, json)
}

fn edges(order: &[Follows]) -> Vec<String> {
    let mut followers: BTreeMap<usize, usize> = BTreeMap::new();
    for follows in order {
        if let Follows::First(count) = follows {
            *followers.entry(*count).or_default() += 1;
        }
    }
    let mut edges = Vec::new();
    // The charts so far that no other follows: an arrow from these implies all the rest.
    let mut ends: BTreeSet<usize> = BTreeSet::new();
    // The nodes that stand for the first so many charts.
    let mut nodes: BTreeMap<usize, Vec<String>> = BTreeMap::new();
    for (at, follows) in order.iter().enumerate() {
        if let Some(&followers) = followers.get(&at) {
            let mut from: Vec<String> = ends.iter().map(|end| format!("c{end}")).collect();
            // Many to many goes through a junction, or two groups of 100 would need 10,000 arrows.
            if followers > 1 && from.len() > 1 {
                edges.push(format!("j{at}((\" \"))"));
                edges.extend(from.iter().map(|from| format!("{from} --- j{at}")));
                from = vec![format!("j{at}")];
            }
            nodes.insert(at, from);
        }
        match follows {
            Follows::First(count) => {
                let from = nodes.get(count).into_iter().flatten();
                edges.extend(from.map(|from| format!("{from} --> c{at}")));
                ends = ends.split_off(count);
            }
            Follows::Named(needs) => {
                for need in needs {
                    edges.push(format!("c{need} --> c{at}"));
                    ends.remove(need);
                }
            }
        }
        ends.insert(at);
    }
    edges
}

/// A name inside Mermaid's quotes, where anything unusual is written as an entity.
fn label(name: &str) -> String {
    let escape = |c: char| match c.is_alphanumeric() || " -_./".contains(c) {
        true => c.to_string(),
        false => format!("#{};", u32::from(c)),
    };
    name.chars().map(escape).collect()
}
