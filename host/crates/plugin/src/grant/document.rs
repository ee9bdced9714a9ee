//! Writes the Plugin document that an error offers the operator to paste into the site.

use std::collections::{BTreeMap, BTreeSet};

use super::{Permission, Permissions};
use crate::pattern;
use manifest::{Capabilities, KubeRule};

impl Permissions {
    /// The lines of the site's `Plugin` document once `wants` are added to it.
    pub fn document(&self, plugin: &str, wants: &[Permission]) -> Vec<String> {
        let allow = widened(&self.site.allow, wants);
        let mut lines = vec![
            "---".to_owned(),
            "schema: armada-run/Plugin/v1".to_owned(),
            format!("metadata: {{name: {}}}", scalar(plugin)),
            "data:".to_owned(),
        ];
        lines.extend(
            self.site
                .sha256
                .iter()
                .map(|pin| format!("  sha256: \"{pin}\"")),
        );
        lines.push("  allow:".into());
        if !allow.kube.is_empty() {
            lines.push("    kube:".into());
        }
        for rule in &allow.kube {
            let (resources, verbs) = (flow(&rule.resources), flow(&rule.verbs));
            let namespaces = match rule.namespaces.as_slice() {
                [] => String::new(),
                names => format!(", namespaces: {}", flow(names)),
            };
            lines.push(format!(
                "      - {{resources: {resources}, verbs: {verbs}{namespaces}}}"
            ));
        }
        for (key, list) in [("http", &allow.http), ("env", &allow.env)] {
            if !list.is_empty() {
                lines.push(format!("    {key}: {}", flow(list)));
            }
        }
        if allow.release {
            lines.push("    release: true".into());
        }
        lines
    }
}

/// `allow`, with an entry added for each of `wants` that it does not cover.
fn widened(allow: &Capabilities, wants: &[Permission]) -> Capabilities {
    let mut allow = allow.clone();
    let mut verbs = BTreeMap::<_, BTreeSet<_>>::new();
    for want in wants {
        match want {
            _ if want.is_within(&allow) => {}
            Permission::Kube {
                verb,
                resource,
                namespace,
            } => {
                verbs
                    .entry((resource, namespace))
                    .or_default()
                    .insert(verb.clone());
            }
            Permission::Http(url) => allow.http.push(pattern::host_of(url)),
            Permission::Env(name) => allow.env.push(name.clone()),
            Permission::Release => allow.release = true,
        }
    }
    allow.kube.extend(
        verbs
            .into_iter()
            .map(|((resource, namespace), verbs)| KubeRule {
                resources: vec![resource.clone()],
                verbs: verbs.into_iter().collect(),
                namespaces: namespace.iter().cloned().collect(),
            }),
    );
    allow
}

fn flow(items: &[String]) -> String {
    let items: Vec<_> = items.iter().map(|item| scalar(item)).collect();
    format!("[{}]", items.join(", "))
}

/// Quotes whatever YAML 1.1 might read as something other than this text.
fn scalar(text: &str) -> String {
    const WORDS: [&str; 9] = ["y", "n", "yes", "no", "on", "off", "true", "false", "null"];
    let plain = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !WORDS.contains(&text.to_ascii_lowercase().as_str());
    if plain {
        text.to_owned()
    } else {
        serde_json::Value::from(text).to_string()
    }
}
