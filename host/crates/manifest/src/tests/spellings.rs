//! Forms from earlier Armadas.

use insta::assert_snapshot;
use serde_json::json;

use super::*;

#[test]
fn old_keys_work_and_the_warning_gives_the_modern_form() {
    let old = "
        name: web,
        timeout: 42,
        test: false,
        update: {no_hook: true},
        pre: {delete: [{type: job, labels: [a: b, c: d]}]}";
    let outcome = read(site("v1", old).replace("release: web", "release_name: web"));
    let chart = outcome.chart();
    assert_eq!(
        (chart.release.as_str(), chart.timeout.as_secs()),
        ("p-web", 42)
    );
    assert!(chart.upgrade_options.no_hooks && !chart.test.enabled);
    assert_eq!(
        chart.upgrade.pre[0].with["delete"],
        json!([{"type": "job", "labels": {"a": "b", "c": "d"}}])
    );
    assert_snapshot!(outcome.warnings(), @"
    site.yaml:2:57: `release_name` is an old spelling [manifest.old-spelling]
      hint: write `release`
    site.yaml:3:9: `name` is an old spelling [manifest.old-spelling]
      hint: write `chart_name`
    site.yaml:4:18: `timeout` is an old spelling [manifest.old-spelling]
      hint: write `wait.timeout`
    site.yaml:5:15: `test: false` is an old spelling [manifest.old-spelling]
      hint: write `test: {enabled: false}`
    site.yaml:6:9: `update` is an old spelling [manifest.old-spelling]
      hint: write `upgrade`
    site.yaml:6:18: `upgrade.no_hook` is an old spelling [manifest.old-spelling]
      hint: write `upgrade.no_hooks`
    site.yaml:7:9: `pre` is an old spelling [manifest.old-spelling]
      hint: write `upgrade.pre`
    site.yaml:7:44: `labels: [{KEY: VALUE}, …]` is an old spelling [manifest.old-spelling]
      hint: write `labels: {KEY: VALUE, …}`
    ");
}

#[test]
fn an_action_may_be_written_as_type_and_name() {
    let outcome = read(site("v1", "upgrade: {pre: {delete: [Job/db-sync]}}"));
    assert_eq!(
        outcome.chart().upgrade.pre[0].with["delete"],
        json!([{"type": "job", "name": "db-sync"}])
    );
}

#[test]
fn the_modern_key_wins_over_the_old() {
    let outcome = read(site(
        "v1",
        "release_name: old, timeout: 1, wait: {timeout: 2}",
    ));
    assert_eq!(
        (
            outcome.chart().release.as_str(),
            outcome.chart().timeout.as_secs()
        ),
        ("p-web", 2)
    );
    assert!(
        outcome
            .warnings()
            .contains("`release`, which is also given and wins")
    );
}

#[test]
fn modernising_leaves_values_that_share_an_anchor_alone() {
    let outcome = read(site(
        "v1",
        "upgrade: &u {no_hook: true}, values: {copy: *u}",
    ));
    assert_eq!(outcome.chart().values["copy"], json!({"no_hook": true}));
}

#[test]
fn one_mistake_in_many_charts_is_one_warning() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let outcome = read(
        manifest(&names.join(",")) + &names.map(|name| chart("v1", name, "timeout: 5")).concat(),
    );
    assert_eq!(outcome.warnings.len(), 1);
    assert!(outcome.warnings[0].details[0].ends_with("and 2 more"));
}

const FLAT_CHARTS: &str = "
  - chart: &lib {name: lib, release_name: null, namespace: null, source: &s {type: local, location: x}}
  - chart: {name: db, release_name: db, namespace: ns, source: *s, dependencies: [*lib]}
  - chart: {name: db, release_name: db2, namespace: ns, source: *s, values: {a: 1}}";

#[test]
fn the_flat_format_is_unfolded_with_or_without_groups() {
    let grouped = format!(
        "\n  - sequenced: false\n    chart_group:{}",
        FLAT_CHARTS.replace('\n', "\n  ")
    );
    for (charts, sequenced) in [(FLAT_CHARTS, true), (&grouped, false)] {
        let outcome = read(format!("armada:\n  release_prefix: p\n  charts:{charts}"));
        let group = &outcome.site().groups[0];
        let charts: Vec<_> = group
            .charts
            .iter()
            .map(|chart| (chart.name.as_str(), chart.release.as_str()))
            .collect();
        assert_eq!(
            (charts, group.sequenced),
            (vec![("db", "p-db"), ("db2", "p-db2")], sequenced)
        );
        assert_eq!(
            outcome.chart().dependencies.as_ref().unwrap()[0].name,
            "lib"
        );
        assert_eq!(outcome.warnings.len(), 1);
    }
}
