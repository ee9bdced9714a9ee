//! The plugin calls around an install or an upgrade.

use serde_json::{Map, Value, json};

use super::{names, values};
use crate::findings::{Findings, quoted};
use crate::format::{
    At, InstallActions, InstallData, RunItem, UpdateItem, UpgradeActions, UpgradeData,
};
use crate::{Action, Actions, Version};

/// The embedded plugin that carries out Armada's own keys.
const UPDATE_ACTIONS: &str = "update-actions";

impl Action {
    /// What it does, for a plan: each of Armada's own items, or else the plugin's name.
    pub fn describe(&self) -> Vec<String> {
        if self.plugin != UPDATE_ACTIONS {
            return vec![format!("plugin {}", self.plugin)];
        }
        let items = |verb| {
            self.with[verb]
                .as_array()
                .into_iter()
                .flatten()
                .map(move |item| describe_item(verb, item))
        };
        ["update", "delete", "create"]
            .into_iter()
            .flat_map(items)
            .collect()
    }

    /// The part of it that deletes Jobs, if there is one.
    pub fn job_deletions(&self) -> Option<Self> {
        let items = self.with["delete"]
            .as_array()
            .filter(|_| self.plugin == UPDATE_ACTIONS)?;
        let jobs: Vec<_> = items.iter().filter(|item| item["type"] == "job").collect();
        (!jobs.is_empty()).then(|| Self {
            with: json!({"delete": jobs}),
            ..self.clone()
        })
    }
}

fn describe_item(verb: &str, item: &Value) -> String {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let labels = item["labels"].as_object().into_iter().flatten();
    let labels: Vec<String> = labels
        .map(|(key, value)| format!("{key}={}", text(value)))
        .collect();
    let which = match item["name"].as_str() {
        Some(name) if verb != "delete" || labels.is_empty() => name.to_owned(),
        _ if labels.is_empty() => "(all of the release's)".to_owned(),
        _ => format!("with labels {}", labels.join(",")),
    };
    format!("{verb} {} {which}", text(&item["type"]))
}

pub fn of_install(data: Option<&InstallData>, findings: &mut Findings) -> Actions {
    let mut side = |side: &Option<InstallActions>| {
        side.iter()
            .flat_map(|side| calls(&side.run, findings))
            .collect()
    };
    data.map(|data| Actions {
        pre: side(&data.pre),
        post: side(&data.post),
    })
    .unwrap_or_default()
}

pub fn of_upgrade(
    data: Option<&UpgradeData>,
    version: Version,
    findings: &mut Findings,
) -> Actions {
    let mut side = |side: &Option<At<UpgradeActions>>| match side {
        Some(side) => update_call(side, version, findings)
            .into_iter()
            .chain(calls(&side.value.run, findings))
            .collect(),
        None => Vec::new(),
    };
    data.map(|data| Actions {
        pre: side(&data.pre),
        post: side(&data.post),
    })
    .unwrap_or_default()
}

fn calls(run: &Option<Vec<At<RunItem>>>, findings: &mut Findings) -> Vec<Action> {
    run.iter()
        .flatten()
        .map(|At { at, value }| Action {
            at: at.clone(),
            plugin: value.plugin.clone(),
            with: values::of_plugin(value.with.as_ref(), findings),
            timeout: value.timeout.map(|timeout| timeout.0),
        })
        .collect()
}

fn update_call(
    side: &At<UpgradeActions>,
    version: Version,
    findings: &mut Findings,
) -> Option<Action> {
    let verbs: [(_, _, &[&str]); 3] = [
        ("update", &side.value.update, &["daemonset", "statefulset"]),
        ("delete", &side.value.delete, &["job", "cronjob", "pod"]),
        ("create", &side.value.create, &["job"]),
    ];
    let mut with = Map::new();
    for (verb, items, types) in verbs {
        let items: Vec<Value> = items
            .iter()
            .flatten()
            .filter_map(|item| update_item(verb, types, item, findings))
            .collect();
        if !items.is_empty() {
            with.insert(verb.into(), items.into());
        }
    }
    if with.is_empty() {
        return None;
    }
    if version == Version::V1 {
        with.insert("legacy".into(), true.into());
    }
    Some(Action {
        at: side.at.clone(),
        plugin: UPDATE_ACTIONS.into(),
        with: with.into(),
        timeout: None,
    })
}

fn update_item(
    verb: &str,
    types: &[&str],
    At { at, value: item }: &At<UpdateItem>,
    findings: &mut Findings,
) -> Option<Value> {
    let kind = item.r#type.as_str();
    if !types.contains(&kind) {
        let hint = findings
            .did_you_mean(kind, types.iter().copied())
            .unwrap_or_else(|| format!("`{verb}` takes {}", quoted(types.iter().copied())));
        findings.ignored(at, format!("`{verb}` of type `{kind}` has no effect"), hint);
        return None;
    }
    let mut json = Map::from_iter([("type".into(), kind.into())]);
    if let Some(name) = item.name.as_deref().filter(|name| !name.is_empty()) {
        json.insert("name".into(), name.into());
    }
    let labels = names::labels(item.labels.as_ref(), findings);
    if !labels.is_empty() {
        json.insert("labels".into(), json!(labels));
    }
    Some(json.into())
}
