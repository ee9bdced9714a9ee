//! Custom resources, with the test in the part of their operator.

use super::custom_type::{Type, ready};
use super::{glance, until_waiting};
use crate::support::*;

#[test]
fn a_status_of_the_previous_generation_does_not_count() {
    let s = Scenario::helm3();
    let widgets = Type::new(&s, "Widget", "Namespaced");
    let crds = Chart::new("crds")
        .with(widgets.definition())
        .set("wait.native.enabled", true);
    let app = Chart::new("app")
        .with(widgets.object("top"))
        .with(widgets.object("inner"));
    let app = app.set("wait.resources", json!([{"type": widgets.name()}]));
    s.write_site(&[sequenced([&crds, &app])]);
    let mut run = s.command("apply").spawn();
    until_waiting(&mut run, &s, "app");
    run.wait_for_output("has no status yet");
    widgets.report(
        &s,
        "top",
        json!({"observedGeneration": 1, "conditions": ready(None)}),
    );
    widgets.report(&s, "inner", json!({"conditions": ready(Some(1))}));
    run.finish().succeeds();

    s.write_site(&[sequenced([&crds, &app.value("version", "2")])]);
    let mut run = s.command("apply").spawn();
    run.wait_for_output("Widget/inner: its status is of generation 1, not 2");
    widgets.report(&s, "inner", json!({"conditions": ready(Some(2))}));
    run.wait_for_output("Widget/top: its status is of generation 1, not 2");
    widgets.report(&s, "top", json!({"observedGeneration": 2}));
    run.finish().succeeds();

    let stalled = json!([{"type": "Stalled", "status": "True", "reason": "BadSpec"}]);
    widgets.report(&s, "top", json!({"conditions": stalled}));
    s.apply()
        .exits(1)
        .says("wait.failed")
        .says("Widget/top: is stalled: BadSpec");
    s.kube.delete("customresourcedefinitions", &widgets.name());
}

#[test]
fn a_cluster_wide_type_may_appear_in_mid_wait_and_have_its_own_word_for_ready() {
    let s = Scenario::helm3();
    let zones = Type::new(&s, "Zone", "Cluster");
    let entries = json!([
        {"type": zones.name(), "name": "east", "condition": "Available"},
        {"type": "absents.example.org", "required": false},
    ]);
    s.write_charts([&Chart::new("app")
        .with(config_map("app"))
        .set("wait.resources", entries)]);
    let mut run = s.command("apply").spawn();
    run.wait_for_output(&format!("{}: the cluster has no such type", zones.name()));
    s.kube.apply(&zones.definition().0);
    s.kube.apply(&zones.object("west").standalone());
    s.kube.apply(&zones.object("east").standalone());
    zones.report(
        &s,
        "east",
        json!({"conditions": [{"type": "Available", "status": "True"}]}),
    );
    run.finish().succeeds();

    zones.report(&s, "east", json!({"conditions": ready(None)}));
    glance(&s)
        .exits(1)
        .says("Zone/east: has no Available condition, only Ready")
        .never_says("Zone/west");
    s.kube.delete("customresourcedefinitions", &zones.name());
}

on_helm3_and_tiller!(a_status_with_no_generation_counts_once_it_is_written_again_or_has_had_time);
fn a_status_with_no_generation_counts_once_it_is_written_again_or_has_had_time(s: &Scenario) {
    let widgets = Type::new(s, "Widget", "Namespaced");
    s.kube.apply(&widgets.definition().0);
    s.kube.list(&widgets.resource(), "");
    let app = |version: &str| {
        let chart = Chart::new("app")
            .with(widgets.object("top"))
            .value("version", version);
        s.write_charts([&chart.set("wait.resources", json!([{"type": widgets.name()}]))]);
        s.command("apply").spawn()
    };
    let mut run = app("1");
    run.wait_for_output("has no status yet");
    widgets.report(s, "top", json!({"conditions": ready(None)}));
    run.finish().succeeds();

    let mut run = app("2");
    run.wait_for_output("Widget/top: its status may be from before the change");
    let stalled = json!([{"type": "Stalled", "status": "True", "reason": "BadSpec"}]);
    widgets.report(s, "top", json!({"conditions": stalled}));
    run.finish()
        .exits(1)
        .says("Widget/top: is stalled: BadSpec");

    // The old failure does not count against the fixed spec either.
    let mut run = app("3");
    run.wait_for_output("Widget/top: its status may be from before the change");
    widgets.report(s, "top", json!({"conditions": ready(None)}));
    run.finish().succeeds();

    // An operator need not write a status that stays the same.
    app("4").finish().succeeds().says("may be from before");
    app("4")
        .finish()
        .succeeds()
        .never_says("may be from before");
    s.kube.delete("customresourcedefinitions", &widgets.name());
}
