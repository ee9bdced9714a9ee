//! A chart's `wait`, with its version's defaults.

use std::time::Duration;

use super::{names, values};
use crate::findings::{Findings, quoted};
use crate::format::{ChartData, ResourceData, Resources, TypeSetting, Typed, WaitData};
use crate::{Version, WaitResource, WaitSpec};
use diagnostics::Location;

/// The types that Armada knew, in the order of v2's defaults, with their long names.
const BUILT_IN: [(&str, &str); 5] = [
    ("job", "jobs.batch"),
    ("daemonset", "daemonsets.apps"),
    ("statefulset", "statefulsets.apps"),
    ("deployment", "deployments.apps"),
    ("pod", "pods"),
];

pub fn build(
    data: Option<&WaitData>,
    chart: &Typed<ChartData>,
    findings: &mut Findings,
) -> WaitSpec {
    let native = data.and_then(|wait| wait.native.as_ref()?.enabled);
    let written = data.and_then(|wait| wait.resources.as_ref());
    WaitSpec {
        labels: names::labels(data.and_then(|wait| wait.labels.as_ref()), findings),
        resources: resources(written, chart, findings),
        listed_types: match written {
            Some(Resources::ByType(by_type)) => by_type.iter().map(|it| it.0.to_string()).collect(),
            _ => Vec::new(),
        },
        native: native.unwrap_or(chart.version == Version::V1),
        give_up_after: data.and_then(|wait| Some(Duration::from_secs(wait.give_up_after?.into()))),
    }
}

fn resources(
    data: Option<&Resources>,
    chart: &Typed<ChartData>,
    findings: &mut Findings,
) -> Vec<WaitResource> {
    let by_type = match data {
        None => return defaults(chart),
        Some(Resources::ByType(by_type)) => by_type,
        Some(Resources::List(items)) => {
            let entries = items.iter().filter_map(|item| {
                let kind = kind(item.value.r#type.as_deref(), &item.at, findings)?;
                Some(entry(&kind, &item.value, &item.at, findings))
            });
            return entries.collect();
        }
    };
    let (mut kept, mut written) = (defaults(chart), Vec::new());
    for (typed, setting) in by_type {
        let Some(kind) = kind(Some(typed), &setting.at, findings) else {
            continue;
        };
        let items = match &setting.value {
            TypeSetting::Switch(true) if kept.iter().any(|default| default.kind == kind) => {
                continue;
            }
            TypeSetting::Switch(true) => {
                written.push(WaitResource {
                    is_default: false,
                    ..default(&kind, true, &setting.at)
                });
                continue;
            }
            TypeSetting::Switch(false) => Vec::new(),
            TypeSetting::One(data) => vec![(&**data, &setting.at)],
            TypeSetting::Several(items) => {
                items.iter().map(|item| (&item.value, &item.at)).collect()
            }
        };
        kept.retain(|default| default.kind != kind);
        for (data, at) in items {
            if data.r#type.as_ref().is_some_and(|other| other != typed) {
                findings.invalid(
                    at,
                    format!("this entry is under `{typed}`, but has another `type`"),
                    "remove `type`",
                );
            }
            written.push(entry(&kind, data, at, findings));
        }
    }
    kept.append(&mut written);
    kept
}

fn defaults(chart: &Typed<ChartData>) -> Vec<WaitResource> {
    match chart.version {
        Version::V1 => vec![
            default("job", false, &chart.at),
            default("pod", true, &chart.at),
        ],
        Version::V2 => BUILT_IN
            .map(|(kind, _)| default(kind, false, &chart.at))
            .into(),
    }
}

fn default(kind: &str, required: bool, at: &Location) -> WaitResource {
    WaitResource {
        at: at.clone(),
        kind: kind.into(),
        is_default: true,
        required,
        ..WaitResource::default()
    }
}

/// The type's short name if it has one, so that one type has one name.
fn kind(typed: Option<&str>, at: &Location, findings: &mut Findings) -> Option<String> {
    let short_names = BUILT_IN.map(|(short, _)| short);
    let choices = || {
        format!(
            "a `type` is one of {}, or `PLURAL.GROUP` in lower case",
            quoted(short_names)
        )
    };
    let Some(typed) = typed else {
        findings.invalid(
            at,
            "this entry of `wait.resources` has no `type`",
            choices(),
        );
        return None;
    };
    if let Some((short, _)) = BUILT_IN
        .iter()
        .find(|(short, long)| typed == *short || typed == *long)
    {
        return Some((*short).into());
    }
    if typed.contains('.') && names::is_subdomain(typed) {
        return Some(typed.into());
    }
    let hint = findings
        .did_you_mean(typed, short_names)
        .unwrap_or_else(choices);
    findings.invalid(
        at,
        format!("`{typed}` is not a type that can be waited for"),
        hint,
    );
    None
}

fn entry(kind: &str, data: &ResourceData, at: &Location, findings: &mut Findings) -> WaitResource {
    check_keys_apply(kind, data, at, findings);
    if let Some(name) = data
        .name
        .as_ref()
        .filter(|name| name.value.is_empty() || name.value.contains(['/', '%', ' ']))
    {
        findings.invalid(
            &name.at,
            format!("no object can be named `{}`", name.value),
            "give its `metadata.name` alone",
        );
    }
    WaitResource {
        at: at.clone(),
        kind: kind.into(),
        is_default: false,
        name: data.name.as_ref().map(|name| name.value.clone()),
        labels: names::labels(data.labels.as_ref(), findings),
        required: data.required.unwrap_or(true),
        min_ready: data.min_ready,
        allow_async_updates: data.allow_async_updates.unwrap_or(false),
        condition: data.condition.clone(),
        plugin: data.plugin.clone(),
        with: values::of_plugin(data.with.as_ref(), findings),
    }
}

/// Reports the keys that do not apply to `kind`, which would otherwise seem to take effect.
fn check_keys_apply(kind: &str, data: &ResourceData, at: &Location, findings: &mut Findings) {
    let is_custom = kind.contains('.');
    let is_controller = matches!(kind, "deployment" | "daemonset" | "statefulset");
    let custom_types = "other types: pods, Jobs, Deployments, DaemonSets and StatefulSets always keep the built-in rules";
    for (key, is_misplaced, home) in [
        (
            "min_ready",
            data.min_ready.is_some() && !is_controller,
            "`deployment`, `daemonset` and `statefulset`",
        ),
        (
            "condition",
            data.condition.is_some() && !is_custom,
            custom_types,
        ),
        ("plugin", data.plugin.is_some() && !is_custom, custom_types),
        ("with", data.with.is_some() && !is_custom, custom_types),
    ] {
        if is_misplaced {
            findings.invalid(
                at,
                format!("`{key}` does not apply to `{kind}`"),
                format!("remove it; it is for {home}"),
            );
        }
    }
    if data.allow_async_updates == Some(true) && !matches!(kind, "daemonset" | "statefulset") {
        findings.ignored(
            at,
            format!("`allow_async_updates` has no effect on `{kind}`"),
            "remove it",
        );
    }
}
