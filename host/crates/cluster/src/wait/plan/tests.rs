//! A chart's `wait` and its objects in, checks out.

use serde_json::json;

use super::*;
use crate::selector;
use manifest::{MinReady, WaitSpec};

fn labels(text: &str) -> Labels {
    let pairs = text.split(',').filter_map(|pair| pair.split_once('='));
    pairs
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// An object whose pods, but not itself, bear `app=NAME,site=one`.
fn object(api_version: &str, kind: &str, name: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": name, "site": "one"}}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": {"template": template}})
}

fn release() -> Vec<Value> {
    vec![
        object("extensions/v1beta1", "Deployment", "web"),
        object("batch/v1", "Job", "sync"),
        object("v1", "PersistentVolumeClaim", "data"),
        object("v1", "Service", "inner"),
        object("example.org/v1", "Widget", "gear"),
        object("example.org/v1", "Deployment", "impostor"),
    ]
}

fn written(kind: &str) -> WaitResource {
    WaitResource {
        kind: kind.into(),
        required: true,
        ..WaitResource::default()
    }
}

fn chart(version: Version, selector: &str, resources: Option<Vec<WaitResource>>) -> ChartDocument {
    let default = |kind: &&str| WaitResource {
        is_default: true,
        required: version == Version::V1 && *kind == "pod",
        ..written(kind)
    };
    let kinds: &[&str] = match version {
        Version::V1 => &["job", "pod"],
        Version::V2 => &["job", "deployment", "pod"],
    };
    let resources = resources.unwrap_or_else(|| kinds.iter().map(default).collect());
    let wait = WaitSpec {
        labels: labels(selector),
        resources,
        ..WaitSpec::default()
    };
    ChartDocument {
        version,
        namespace: "home".into(),
        wait,
        ..ChartDocument::default()
    }
}

fn plan(chart: &ChartDocument, objects: &[Value]) -> WaitPlan {
    let widgets = ApiType {
        group: "example.org".into(),
        kind: "Widget".into(),
        ..ApiType::pods()
    };
    let resolve = |entry: &WaitResource| {
        built_in(entry).or((entry.kind == "widgets.example.org").then(|| widgets.clone()))
    };
    WaitPlan::new(
        chart,
        &chart.wait.resources.iter().map(resolve).collect::<Vec<_>>(),
        objects,
    )
}

/// `Job/a` is an object, `Job[k=v]` a selector, and `!` marks one that must match.
fn checks(chart: &ChartDocument, objects: &[Value]) -> String {
    let word = |check: &Check| {
        let mark = if check.role == (CheckRole::Selected { required: true }) {
            "!"
        } else {
            ""
        };
        match &check.query.selector {
            Selector::Name(name) => format!("{}/{name}{mark}", check.kind.kind),
            Selector::Labels(labels) => format!("{}[{}]{mark}", check.kind.kind, selector(labels)),
            Selector::OwnedBy(_) => unreachable!(),
        }
    };
    plan(chart, objects)
        .checks
        .iter()
        .map(word)
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn defaults_take_what_the_labels_describe_or_else_all_of_the_release() {
    let cases = [
        (Version::V1, "", "Job/sync Deployment/web", false),
        (Version::V2, "", "Job/sync Deployment/web", false),
        (
            Version::V1,
            "app=web",
            "Job[app=web] Deployment/web Pod[app=web]",
            false,
        ),
        (
            Version::V1,
            "app=sync",
            "Job/sync Job[app=sync] Pod[app=sync]",
            false,
        ),
        (
            Version::V2,
            "app=sync",
            "Job/sync Job[app=sync] Deployment[app=sync] Pod[app=sync]",
            false,
        ),
        (
            Version::V1,
            "app=typo",
            "Job/sync Job[app=typo] Deployment/web Pod[app=typo]",
            true,
        ),
    ];
    for (version, labels, expected, unused) in cases {
        let chart = chart(version, labels, None);
        assert_eq!(checks(&chart, &release()), expected, "{version:?} {labels}");
        assert_eq!(plan(&chart, &release()).labels_unused, unused);
    }
}

#[test]
fn without_workloads_only_a_v1_chart_with_labels_needs_a_pod() {
    assert_eq!(
        checks(&chart(Version::V1, "a=b", None), &[]),
        "Job[a=b] Pod[a=b]!"
    );
    assert_eq!(checks(&chart(Version::V1, "", None), &[]), "");
    assert!(!checks(&chart(Version::V2, "a=b", None), &[]).contains('!'));
}

#[test]
fn a_written_entry_takes_the_release_first_and_strangers_only_as_told() {
    let named = |name: &str| WaitResource {
        name: Some(name.into()),
        ..written("widgets.example.org")
    };
    let labelled = |kind, text| WaitResource {
        labels: labels(text),
        ..written(kind)
    };
    let cases = [
        ("", written("widgets.example.org"), "Widget/gear"),
        ("a=b", named("gear"), "Widget/gear"),
        ("a=b", named("other"), "Widget/other!"),
        ("", written("statefulset"), "StatefulSet[]!"),
        (
            "",
            WaitResource {
                required: false,
                ..written("statefulset")
            },
            "",
        ),
        (
            "app=x,site=one",
            labelled("job", "app=sync"),
            "Job/sync Job[app=sync,site=one]",
        ),
        ("", labelled("job", "app=typo"), "Job[app=typo]!"),
        ("", written("pod"), "Deployment/web"),
        ("", labelled("pod", "app=sync"), "Job/sync Pod[app=sync]"),
    ];
    for (selector, entry, expected) in cases {
        assert_eq!(
            checks(&chart(Version::V2, selector, Some(vec![entry])), &release()),
            expected
        );
    }
}

#[test]
fn a_missing_type_matters_only_if_it_is_required() {
    let optional = WaitResource {
        required: false,
        ..written("bolts.example.org")
    };
    let chart = chart(
        Version::V2,
        "",
        Some(vec![written("nuts.example.org"), optional]),
    );
    assert_eq!(plan(&chart, &release()).unserved, ["nuts.example.org"]);
}

#[test]
fn the_native_wait_adds_what_helm_would_wait_for() {
    let mut chart = chart(Version::V2, "", Some(Vec::new()));
    assert_eq!(checks(&chart, &release()), "");
    chart.wait.native = true;
    assert_eq!(
        checks(&chart, &release()),
        "Deployment/web PersistentVolumeClaim/data"
    );
}

#[test]
fn in_v2_an_entry_for_pods_does_not_override_min_ready() {
    let lenient = WaitResource {
        min_ready: Some(MinReady::Count(1)),
        ..written("deployment")
    };
    let chart = chart(Version::V2, "", Some(vec![written("pod"), lenient]));
    let asked: Vec<_> = plan(&chart, &release())
        .checks
        .iter()
        .map(|check| check.criteria.min_ready)
        .collect();
    assert_eq!(asked, [Some(MinReady::Count(1))]);
}

#[test]
fn an_object_is_looked_for_in_its_own_namespace() {
    let mut objects = release();
    objects[1]["metadata"]["namespace"] = "away".into();
    let checks = plan(&chart(Version::V2, "", None), &objects).checks;
    let places: Vec<&str> = checks.iter().map(|check| &*check.query.namespace).collect();
    assert_eq!(places, ["away", "home"]);
}
