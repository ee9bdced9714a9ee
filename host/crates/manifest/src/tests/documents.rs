//! Keys, defaults and the checks on one document.

use std::time::Duration;

use insta::assert_snapshot;
use serde_json::json;

use super::*;

/// Each entry's type, with `!` if it is required and `*` if it is a default.
fn waits(version: &str, more: &str) -> String {
    let outcome = read(site(version, more));
    let entries = outcome.chart().wait.resources.iter().map(|entry| {
        let marks = [
            "!".repeat(entry.required.into()),
            "*".repeat(entry.is_default.into()),
        ];
        format!("{}{}", entry.kind, marks.concat())
    });
    entries.collect::<Vec<_>>().join(" ")
}

#[test]
fn the_version_selects_the_defaults() {
    for (version, native) in [("v1", true), ("v2", false)] {
        let outcome = read(site(version, ""));
        let chart = outcome.chart();
        assert_eq!(
            (chart.release.as_str(), chart.source.subpath.as_str()),
            ("p-web", ".")
        );
        let timeouts = [chart.timeout, chart.delete_timeout, chart.test.timeout];
        assert_eq!(timeouts.map(|timeout| timeout.as_secs()), [900, 300, 300]);
        assert_eq!(
            (chart.wait.native, chart.test.enabled, chart.test.cleanup),
            (native, true, false)
        );
        assert!(chart.dependencies.is_none() && chart.protected.is_none());
        assert_eq!(outcome.warnings(), "");
    }
    assert_eq!(waits("v1", ""), "job* pod!*");
    assert_eq!(
        waits("v2", ""),
        "job* daemonset* statefulset* deployment* pod*"
    );
}

#[test]
fn a_list_of_resources_replaces_the_defaults_and_a_mapping_edits_them() {
    assert_eq!(waits("v2", "wait: {resources: []}"), "");
    assert_eq!(
        waits(
            "v2",
            "wait: {resources: [{type: job, required: false}, {type: deployments.apps}]}"
        ),
        "job deployment!"
    );
    assert_eq!(
        waits(
            "v2",
            "wait: {resources: {job: false, pod: true, daemonset: [{}, {required: false}], deployment: {min_ready: 50%}}}"
        ),
        "statefulset* pod* daemonset! daemonset deployment!"
    );
}

#[test]
fn the_key_alone_protects_a_release() {
    for (text, continue_processing) in [
        ("{}", false),
        ("null", false),
        ("{continue_processing: yes}", true),
    ] {
        let outcome = read(site("v2", &format!("protected: {text}")));
        assert_eq!(
            outcome.chart().protected,
            Some(Protected {
                continue_processing
            })
        );
    }
}

#[test]
fn a_charts_own_test_setting_beats_its_groups() {
    let text = [
        manifest("a, b, c"),
        chart("v1", "a", ""),
        chart("v1", "b", "test: true"),
        chart("v1", "c", "test: {enabled: true}"),
    ];
    let outcome = read(
        text.concat()
            .replace("chart_group:", "test_charts: false, chart_group:"),
    );
    let tests: Vec<_> = outcome
        .site()
        .charts()
        .map(|chart| (chart.test.enabled, chart.test.cleanup))
        .collect();
    assert_eq!(tests, [(false, false), (true, true), (true, false)]);
}

#[test]
fn armadas_update_keys_become_one_call_ahead_of_run() {
    let upgrade = "upgrade: {post: {create: [], delete: [{type: secret}]}, pre: {
        run: [{plugin: backup, with: {at: 22:22}, timeout: 60}],
        delete: [{type: job, name: sync, labels: {a: b}}, {type: pod, labels: {}}]}}";
    let outcome = read(site("v1", upgrade));
    let Actions { pre, post } = &outcome.chart().upgrade;
    let calls: Vec<_> = pre
        .iter()
        .map(|call| (call.plugin.as_str(), call.with.clone(), call.timeout))
        .collect();
    let delete = json!([{"type": "job", "name": "sync", "labels": {"a": "b"}}, {"type": "pod"}]);
    assert_eq!(
        calls,
        [
            (
                "update-actions",
                json!({"delete": delete, "legacy": true}),
                None
            ),
            (
                "backup",
                json!({"at": "22:22"}),
                Some(Duration::from_secs(60))
            ),
        ]
    );
    assert!(post.is_empty());
    assert!(
        outcome
            .warnings()
            .contains("`delete` of type `secret` has no effect")
    );
    assert_eq!(
        read(site("v2", upgrade)).chart().upgrade.pre[0].with,
        json!({"delete": delete})
    );
}

#[test]
fn install_runs_plugins_but_never_armadas_update_keys() {
    let outcome = read(site(
        "v1",
        "install: {no_hooks: true, pre: {delete: [{type: pod}]}, post: {run: [{plugin: http}]}}",
    ));
    let install = &outcome.chart().install;
    assert_eq!(
        (install.pre.len(), install.post[0].plugin.as_str()),
        (0, "http")
    );
    assert_snapshot!(outcome.warnings(), @"
    site.yaml:2:142: `install.no_hooks` has no effect: as in Armada, an install runs its hooks [manifest.ignored]
      hint: remove it
    site.yaml:2:154: unknown key `delete` in `install.pre` has no effect [manifest.ignored]
      hint: check its indentation; the keys here are `run`
    ");
}

#[test]
fn the_additions_are_read() {
    let digest = "AB".repeat(32);
    let source = format!("type: oci, location: 'oci://r/c', reference: 1.10, sha256: {digest}");
    let wait = "wait: {give_up_after: 0, resources: [{type: kafkas.k.io, name: main, condition: Up, plugin: k, with: {b: 3}}]}";
    let grant =
        "allow: {kube: [{resources: [jobs.batch], verbs: [get]}], env: [TOKEN], release: true}";
    let outcome = read(
        site("v1", wait).replace("type: local, location: x", &source)
            + &document("armada-run/Plugin/v1", "k", grant),
    );
    let ChartDocument { source, wait, .. } = outcome.chart();
    assert_eq!(
        (source.reference.as_deref(), source.sha256.clone()),
        (Some("1.10"), Some("ab".repeat(32)))
    );
    assert_eq!(wait.give_up_after, Some(Duration::ZERO));
    let entry = &wait.resources[0];
    assert_eq!(
        [&entry.name, &entry.condition, &entry.plugin].map(Option::as_deref),
        [Some("main"), Some("Up"), Some("k")]
    );
    assert_eq!(entry.with, json!({"b": 3}));
    assert_eq!(
        json!(outcome.site().grants["k"].allow),
        json!({"kube": [{"resources": ["jobs.batch"], "verbs": ["get"]}], "http": [], "env": ["TOKEN"], "release": true})
    );
}

#[test]
fn every_mistake_is_reported_at_once_with_its_line() {
    let mistakes = "
        vaules: {},
        dependencies: toolkit,
        test: {enabled: 'true', timeout: 5m},
        upgrade: {pre: {run: [{with: {}}]}},
        values: {limit: .inf},
        wait: {timeout: 1.5, labels: {version: 1.10, app: 'a,b'}, resources: [
            {type: deploymnet},
            {labels: {}},
            {type: job, min_ready: 1},
            {type: daemonset, min_ready: '2'},
            {type: pod, condition: Up}]}";
    assert_snapshot!(read(site("v2", mistakes)).errors(), @"
    site.yaml:3:9: chart `web`: unknown key `vaules` in `data` [manifest.unknown-key]
      hint: did you mean `values`?
    site.yaml:4:23: chart `web`: `dependencies` must be a list [manifest.invalid]
      hint: write `[a, b]`, or start each item with `- `
    site.yaml:5:25: chart `web`: `test.enabled` must be a boolean, not text [manifest.invalid]
      hint: numbers and booleans are written without quotes
    site.yaml:5:42: chart `web`: `test.timeout` must be a whole number of seconds [manifest.invalid]
      hint: write it with no unit, as in `300`
    site.yaml:6:31: chart `web`: `upgrade.pre.run[]` has no `plugin` [manifest.missing-key]
      hint: add `plugin`, or check its indentation
    site.yaml:7:25: `limit` is infinite or not a number, which Helm refuses [manifest.invalid]
      hint: put it in quotes if it is meant as text
    site.yaml:8:25: chart `web`: `wait.timeout` must be a whole number of seconds [manifest.invalid]
      hint: write it with no unit, as in `300`
    site.yaml:8:48: chart `web`: `wait.labels.version` must be text [manifest.invalid]
      hint: put it in quotes
    site.yaml:8:59: Kubernetes would refuse the label `app=a,b` [manifest.invalid]
      hint: use up to 63 letters, digits, `-`, `_` and `.`, with a letter or a digit at each end
    site.yaml:9:13: `deploymnet` is not a type that can be waited for [manifest.invalid]
      hint: did you mean `deployment`?
    site.yaml:10:13: this entry of `wait.resources` has no `type` [manifest.invalid]
      hint: a `type` is one of `job`, `daemonset`, `statefulset`, `deployment`, `pod`, or `PLURAL.GROUP` in lower case
    site.yaml:11:13: `min_ready` does not apply to `job` [manifest.invalid]
      hint: remove it; it is for `deployment`, `daemonset` and `statefulset`
    site.yaml:12:42: chart `web`: `wait.resources[].min_ready` must be a count or a percentage, not text [manifest.invalid]
      hint: numbers and booleans are written without quotes
    site.yaml:13:13: `condition` does not apply to `pod` [manifest.invalid]
      hint: remove it; it is for other types: pods, Jobs, Deployments, DaemonSets and StatefulSets always keep the built-in rules
    ");
}

#[test]
fn names_that_helm_or_kubernetes_would_refuse_are_errors() {
    let longest = "a".repeat(51);
    assert!(
        read(site("v2", "").replace("release: web", &format!("release: {longest}")))
            .site
            .is_ok()
    );
    for (from, to, message) in [
        (
            "release: web",
            format!("release: {longest}a"),
            "has 54 characters",
        ),
        (
            "release: web",
            "release: My_App".into(),
            "Helm would refuse the release name `p-My_App`",
        ),
        (
            "release: web",
            "release: null".into(),
            "its `release` is empty",
        ),
        (
            "release_prefix: p",
            "release_prefix: '-p'".into(),
            "release names that start with `-p`",
        ),
        (
            "namespace: ns",
            "namespace: a.b".into(),
            "refuse the namespace `a.b`",
        ),
    ] {
        let errors = read(site("v2", "").replace(from, &to)).errors();
        assert!(errors.contains(message), "{errors}");
    }
}

#[test]
fn surprising_values_draw_a_warning_that_does_not_show_them() {
    let outcome = read(site(
        "v2",
        "values: {password: 12e45, ports: [22:22], quoted: '1.10', y: 1}",
    ));
    assert_eq!(
        json!(outcome.chart().values),
        json!({"password": 1.2e46, "ports": [1342], "quoted": "1.10", "true": 1})
    );
    assert_snapshot!(outcome.warnings(), @"
    site.yaml:2:141: the unquoted value of `password` reaches the chart as a number with an exponent [manifest.surprising]
      hint: put it in quotes if it is meant as text
    site.yaml:2:156: the unquoted value of `ports` reaches the chart as one number in base 60 [manifest.surprising]
      hint: put it in quotes if it is meant as text
    site.yaml:2:180: the unquoted key `y` reaches the chart as `true` [manifest.surprising]
      hint: put it in quotes if it is meant as text
    ");
}

#[test]
fn foreign_documents_are_skipped_and_near_misses_draw_a_warning() {
    let foreign = "kind: ConfigMap\n---\nschema: deckhand/Passphrase/v1\ndata: x\n---\nschema: armada/chart/v1\n---\n- a\n---\n";
    let outcome = read(format!("{foreign}{}", site("v2", "")));
    assert_eq!(outcome.site().charts().count(), 1);
    assert_snapshot!(outcome.warnings(), @"
    site.yaml:6:9: schema `armada/chart/v1` is unknown, so the document is skipped [manifest.ignored]
      hint: did you mean `armada/Chart/v1`?
    site.yaml:8:1: this document is not a mapping, and is skipped [manifest.ignored]
      hint: a document has the keys `schema`, `metadata` and `data`
    ");
}

#[test]
fn line_ends_and_encodings_change_nothing() {
    let text = format!(
        "{}---\nschema: armada/Chart/v2\nmetadata:\n  name: web\ndata:\n  release: web\n  namespace: ns\n  source: {{type: local, location: x}}\n  values:\n    motd: |\n      grüße\n      ✓\n",
        manifest("web")
    );
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    for bytes in [
        text.replace('\n', "\r").into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into_bytes(),
    ] {
        assert_eq!(read(bytes).chart().values["motd"], "grüße\n✓\n");
    }
    assert!(
        read(b"a: 1\nb: gr\xfc\xdfe\n")
            .errors()
            .starts_with("site.yaml:2: this is not UTF-8")
    );
}

#[test]
fn the_schema_describes_the_keys_that_are_read() {
    let schema = json_schema();
    let chart = &schema["definitions"]["ChartData"];
    assert_eq!(chart["required"], json!(["release", "namespace", "source"]));
    assert_eq!(chart["additionalProperties"], false);
    assert_eq!(
        schema["definitions"]["SourceData"]["required"],
        json!(["type", "location"])
    );
    for key in chart["properties"]
        .as_object()
        .unwrap()
        .keys()
        .filter(|key| *key != "source")
    {
        let errors = read(site("v2", &format!("{key}: [[]]"))).errors();
        assert!(
            errors.contains(&format!("`{key}")) && errors.contains("must be"),
            "{errors}"
        );
    }
}
