//! `--set`, `--set-json` and `--values`.

use insta::assert_snapshot;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

const VALUES: &str = "values: {num: 1, l: [a], m: {k: v}, s: str, z: null}";

fn overridden(values: &str, files: &[&str], set: &[&str], set_json: &[&str]) -> Outcome {
    let owned = |flags: &[&str]| flags.iter().map(|flag| flag.to_string()).collect();
    let files = files
        .iter()
        .map(|text| input("values.yaml", text))
        .collect();
    let text = format!("kind: Foreign\n{}", site("v2", values));
    read_with(
        text,
        &Overrides {
            files,
            set: owned(set),
            set_json: owned(set_json),
        },
        None,
    )
}

fn overlay(values: &str) -> String {
    document("armada/Chart/v2", "web", &format!("values: {{{values}}}"))
}

/// The starting values, with some of their keys replaced.
fn changed(changes: Value) -> Values {
    let mut values = (*read(site("v2", VALUES)).chart().values).clone();
    values.extend(changes.as_object().unwrap().clone());
    values
}

#[test]
fn set_gives_text_under_values() {
    for (assignment, changes) in [
        ("num=3", json!({"num": "3"})),
        ("num=null", json!({"num": "null"})),
        ("num=", json!({"num": ""})),
        ("l=x, y", json!({"l": ["x", "y"]})),
        ("l=1", json!({"l": ["1"]})),
        ("l=", json!({"l": []})),
        ("new=x,y", json!({"new": "x,y"})),
        ("a.b.a=k=v:w", json!({"a": {"b": {"a": "k=v:w"}}})),
        ("m=x", json!({"m": "x"})),
        ("m.j=x", json!({"m": {"k": "v", "j": "x"}})),
        ("s.x=1", json!({"s": {"x": "1"}})),
        ("z.x=1", json!({"z": {"x": "1"}})),
        ("nullable=1", json!({"nullable": "1"})),
        ("l[0]=x", json!({"l[0]": "x"})),
        (r"q=a\nb", json!({"q": "a\nb"})),
        (r#"q=\d+ "x""#, json!({"q": r#"\d+ "x""#})),
    ] {
        let outcome = overridden(
            VALUES,
            &[],
            &[&format!("chart:web:values.{assignment}")],
            &[],
        );
        assert_eq!(*outcome.chart().values, changed(changes), "{assignment}");
    }
}

#[test]
fn set_gives_the_keys_own_type_elsewhere() {
    let set = [
        "chart:web:wait.timeout=5",
        "chart:web:wait.labels.version=1",
        "chart:web:source.reference=0123",
        "chart:web:dependencies=",
        "chart:web:values:namespace=null",
        "chart_group:g:sequenced=true",
        "manifest:m:release_prefix=2",
    ];
    let outcome = overridden(VALUES, &[], &set, &[]);
    let chart = outcome.chart();
    assert_eq!(
        (
            chart.timeout.as_secs(),
            chart.wait.labels["version"].as_str()
        ),
        (5, "1")
    );
    assert_eq!(
        (
            chart.source.reference.as_deref(),
            chart.dependencies.as_ref().map(Vec::len)
        ),
        (Some("0123"), Some(0))
    );
    assert_eq!(
        (chart.namespace.as_str(), chart.release.as_str()),
        ("null", "2-web")
    );
    assert!(outcome.site().groups[0].sequenced);
    assert!(
        outcome
            .warnings()
            .contains("`values` is dropped, so this sets `data.namespace`")
    );
}

#[test]
fn a_file_merges_and_keeps_its_types() {
    for (values, changes) in [
        (
            "num: 3, m: {j: true}",
            json!({"num": 3, "m": {"k": "v", "j": true}}),
        ),
        ("l: [z]", json!({"l": ["z"]})),
        ("l: 'x, y'", json!({"l": ["x", "y"]})),
        ("l: 5", json!({"l": 5})),
        ("m: null", json!({"m": null})),
        ("m: {}", json!({})),
        (
            "s: {a: 1}, z: {a: 1}, l: {a: 1}",
            json!({"s": {"a": 1}, "z": {"a": 1}, "l": {"a": 1}}),
        ),
    ] {
        let outcome = overridden(VALUES, &[&(overlay(values) + "---\n")], &[], &[]);
        assert_eq!(*outcome.chart().values, changed(changes), "{values}");
    }
}

#[test]
fn a_file_of_comments_draws_a_warning() {
    let outcome = overridden(VALUES, &["# nothing\n"], &[], &[]);
    assert!(
        outcome.site.is_ok()
            && outcome
                .warnings()
                .starts_with("values.yaml: this file is empty")
    );
}

#[test]
fn files_come_first_then_set_then_set_json() {
    let files = [
        overlay("a: 1, b: 1, c: 1, d: 1"),
        overlay("b: 2, c: 2, d: 2"),
    ];
    let set = ["chart:web:values.c=3", "chart:web:values.d=3"];
    let outcome = overridden("", &[&files[0], &files[1]], &set, &["chart:web:values.d=4"]);
    assert_eq!(
        json!(outcome.chart().values),
        json!({"a": 1, "b": 2, "c": "3", "d": 4})
    );
}

#[test]
fn an_override_shows_at_every_alias_as_in_armada() {
    let outcome = overridden(
        "values: {a: &x {k: 1}, b: *x, c: {<<: *x}}",
        &[],
        &["chart:web:values.b.k=2"],
        &[],
    );
    assert_eq!(
        json!(outcome.chart().values),
        json!({"a": {"k": "2"}, "b": {"k": "2"}, "c": {"k": 1}})
    );
}

#[test]
fn an_override_cannot_multiply_through_aliases() {
    let values = format!("values: {{a: &x {{}}, b: [{}]}}", "*x,".repeat(1000));
    let outcome = overridden(
        &values,
        &[],
        &[&format!("chart:web:values.a.k={}", "x".repeat(100_000))],
        &[],
    );
    assert!(outcome.errors().contains("[manifest.limit]"));
}

#[test]
fn an_override_that_is_malformed_or_matches_nothing_is_an_error() {
    let files = [
        "replicas: 3",
        &overlay("").replace("v2", "v1"),
        &overlay("").replace("web", "shop"),
    ];
    let set = [
        "hunter2",
        "replicas=3",
        "charts:web:a=1",
        "chart:wbe:a=1",
        "chart:web:values.l.0=x",
        "chart:web:values..a=1",
        "chart:web:wait.timeout=soon",
    ];
    assert_snapshot!(overridden(VALUES, &files, &set, &["chart:web:values.s=hunter2"]).errors(), @"
    --set: this override has no `=` [manifest.override]
      hint: write `--set chart:NAME:values.KEY=VALUE`; `chart_group`, `manifest`, `environment` and `plugin` work alike
    --set chart:wbe:a: this override is for chart `wbe`, but no chart has that name [manifest.override]
      hint: did you mean `web`?
    --set chart:web:values..a: this override's path has an empty key, or too many [manifest.override]
      hint: write `--set chart:NAME:values.KEY=VALUE`; `chart_group`, `manifest`, `environment` and `plugin` work alike
    --set chart:web:values.l.0: `l` is a list, and a path cannot lead into one [manifest.override]
      hint: give the whole list with `--set-json`
    --set chart:web:wait.timeout: chart `web`: `wait.timeout` must be a whole number of seconds [manifest.invalid]
      hint: write it with no unit, as in `300`
    --set charts:web:a: `charts` is not a kind of document [manifest.override]
      hint: write `--set chart:NAME:values.KEY=VALUE`; `chart_group`, `manifest`, `environment` and `plugin` work alike
    --set replicas: this override does not start with `KIND:NAME:` [manifest.override]
      hint: write `--set chart:NAME:values.KEY=VALUE`; `chart_group`, `manifest`, `environment` and `plugin` work alike
    --set-json chart:web:values.s: the value is not JSON: expected value at line 1 column 1 [manifest.override]
      hint: text needs double quotes, which the shell must not remove
    values.yaml:1:1: this override has no `schema` of Armada's, so it matches nothing [manifest.override]
      hint: `--values` takes partial documents with `schema`, `metadata.name` and `data`; a chart's values go under `data.values`
    values.yaml:2:1: this override's schema version is not that of chart `web` [manifest.override]
      hint: use the same `schema` as at site.yaml:3:1
    values.yaml:2:1: this override is for chart `shop`, but no chart has that name [manifest.override]
      hint: an override names a document by its `metadata.name`, and cannot add one
    ");
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_way_to_set_a_key_changes_that_key_alone(
        keys in prop::collection::vec("[kmszy]|num", 1..4),
        text in "[^\\\\]{0,12}",
    ) {
        let mut expected = Value::from(changed(json!({})));
        *keys.iter().fold(&mut expected, |parent, key| {
            if !parent.is_object() {
                *parent = json!({});
            }
            &mut parent[key]
        }) = json!(text);
        let address = format!("chart:web:values.{}", keys.join("."));
        let values = keys.iter().rfold(json!(text), |value, key| json!({key: value}));
        let file = yaml::to_string(&json!({"schema": "armada/Chart/v2", "metadata": {"name": "web"}, "data": {"values": values}}));
        for outcome in [
            overridden(VALUES, &[], &[&format!("{address}={text}")], &[]),
            overridden(VALUES, &[], &[], &[&format!("{address}={}", json!(text))]),
            overridden(VALUES, &[&file], &[], &[]),
        ] {
            prop_assert_eq!(&json!(outcome.chart().values), &expected);
        }
    }

    #[test]
    fn set_json_keeps_every_number(whole in any::<i64>(), float in any::<f64>()) {
        let value = json!([whole, float, null, true]);
        let outcome = overridden("", &[], &[], &[&format!("chart:web:values.k={value}")]);
        prop_assert_eq!(&outcome.chart().values["k"], &value);
    }

    #[test]
    fn any_override_is_applied_or_explained(flag in "(chart:web:)?(values|wait|source|l|[.:=,\\\\\"é1]){0,8}") {
        if let Err(errors) = overridden(VALUES, &[], &[&flag], &[&flag]).site {
            prop_assert!(!errors.is_empty() && errors.iter().all(|error| error.location.is_some()));
        }
    }
}
