//! A chart that cannot be written fails the run before any release changes.

use super::*;

/// Upgrades `first` and then, in a later group, `last`.
fn upgrade(s: &Scenario, version: &str, last: &Chart) -> Output {
    let first = base("first").value("version", version);
    s.write_site(&[parallel([&first]), parallel([last])]);
    s.apply()
}

on_helm3_and_tiller!(a_bad_later_chart_stops_the_run_before_any_upgrade);
fn a_bad_later_chart_stops_the_run_before_any_upgrade(s: &Scenario) {
    upgrade(s, "1", &base("last")).succeeds();
    let broken = base("last").file(
        "templates/bad.yaml",
        "{{ required \"give a size\" .Values.size }}",
    );
    upgrade(s, "2", &broken).exits(1).says("give a size");
    assert_eq!(s.revision("first"), 1);

    let noise = must(local_cluster::random_hex(1_000_000));
    let large = base("last")
        .file("stray.txt", &noise)
        .file("templates/NOTES.txt", "{{ .Capabilities }}");
    // Tiller is sent the chart itself, so its size is known from the input.
    let exit = if s.backend == Backend::Tiller { 2 } else { 1 };
    upgrade(s, "2", &large)
        .exits(exit)
        .says("release.too-large");
    assert_eq!(s.revision("first"), 1);
}

on_backends!(a_template_that_looks_up_an_earlier_chart_waits_for_its_turn: helm3, helm4);
fn a_template_that_looks_up_an_earlier_chart_waits_for_its_turn(s: &Scenario) {
    upgrade(s, "1", &base("last")).succeeds();
    let check = r#"{{ if ne (lookup "v1" "ConfigMap" .Release.Namespace "first").data.version "2" }}{{ fail "too early" }}{{ end }}"#;
    let last = base("last").file("templates/check.yaml", check);
    let schema = r#"{"properties": {"version": {"type": "integer"}}}"#;
    upgrade(s, "2", &last.clone().file("values.schema.json", schema)).exits(1);
    assert_eq!(s.revision("first"), 1);
    upgrade(s, "2", &last).succeeds();
    assert_eq!(s.revision("last"), 2);
}

#[test]
fn a_key_that_is_in_the_cluster_is_read_ahead_and_the_error_quotes_no_secret() {
    let s = &Scenario::helm3();
    s.kube.apply(
        &Object::new("v1", "ConfigMap", "sizes")
            .set("data.size", "3")
            .standalone(),
    );
    let last = base("last")
        .with(
            Object::new("v1", "Secret", "licence").set("stringData.text", "{{ .Values.licence }}"),
        )
        .value("licence", "issued-to-the-shop")
        .set(
            "values_from",
            json!([{"config_map": "sizes", "key": "size", "at": "size"}]),
        )
        .set("needs", json!([]));
    upgrade(s, "1", &last).succeeds();
    let broken = last.file(
        "templates/bad.yaml",
        "{{ fail (print \"bad \" .Values.licence) }}",
    );
    upgrade(s, "2", &broken)
        .exits(1)
        .says("bad ***")
        .never_says("issued-to");
    assert_eq!(s.revision("first"), 1);
}
