//! States that Helm alone cannot leave without an edit of its storage.

use super::*;
use crate::drift::{widget, widget_crd};

const DELETE_POLICY: &str = "helm.sh/hook-delete-policy";

fn runs_once(object: Object) -> Object {
    object
        .hook("pre-install,pre-upgrade")
        .annotation(DELETE_POLICY, "hook-succeeded")
}

on_every_backend!(hooks_of_an_interrupted_event_do_not_block_the_next_run);
fn hooks_of_an_interrupted_event_do_not_block_the_next_run(s: &Scenario) {
    let account = Object::new("v1", "ServiceAccount", "migrate");
    let chart = settings()
        .with(runs_once(account).annotation("helm.sh/hook-weight", "-1"))
        .with(runs_once(job("migrate")));
    for version in ["1", "2"] {
        let chart = chart.clone().value("version", version);
        s.write_charts([&chart.clone().outcome(Outcome::NeverReady)]);
        let mut running = s.command("apply").spawn();
        running.wait_until("the hook", || {
            !s.kube.names("pods", "app=migrate").is_empty()
        });
        running.signal(Signal::TERM);
        if s.backend == Backend::Tiller {
            // Tiller carries on without its client.
            s.kube.set_outcome("app=migrate", Outcome::Failed);
        }
        running.finish().exits(143);
        s.write_charts([&chart]);
        s.apply().succeeds();
        assert_eq!(live_version(s), version);
        wait_until("the hook's pods to go", || {
            s.kube.names("pods", "app=migrate").is_empty()
        });
    }
}

on_every_backend!(delete_takes_a_failed_hook_with_it);
fn delete_takes_a_failed_hook_with_it(s: &Scenario) {
    let mut seed = runs_once(job("seed"));
    if s.backend == Backend::Tiller {
        // Tiller stores no release until its pre-install hooks have passed, so there is none to delete.
        seed = seed.annotation("helm.sh/hook", "post-install");
    }
    s.write_charts([&settings().with(seed).outcome(Outcome::Failed)]);
    s.apply().exits(1);
    assert!(s.kube.exists("jobs", "seed"));
    s.command("delete").run().succeeds();
    assert!(!s.kube.exists("jobs", "seed"));
}

on_every_backend!(a_revision_in_an_api_version_that_is_gone_upgrades_and_deletes);
fn a_revision_in_an_api_version_that_is_gone_upgrades_and_deletes(s: &Scenario) {
    let serve = |old: bool| {
        let mut crd = widget_crd(s, json!({"type": "object"}));
        let mut beta = crd["spec"]["versions"][0].clone();
        (beta["name"], beta["storage"], beta["served"]) =
            (json!("v1beta1"), json!(false), json!(old));
        crd["spec"]["versions"].as_array_mut().unwrap().push(beta);
        s.kube.apply(&crd);
        let path = format!("/apis/{}.example.org/v1beta1", s.namespace);
        wait_until("discovery", || {
            matches!(s.cluster.api().get(&path), Ok(Some(_))) == old
        });
    };
    let chart = |name: &str, version: &str| {
        let object = widget(s, json!({})).set("metadata.name", name);
        Chart::new(name).with(object.set(
            "apiVersion",
            format!("{}.example.org/{version}", s.namespace),
        ))
    };
    let widgets = format!("{}.example.org/v1/widgets", s.namespace);
    serve(true);
    s.write_charts([&chart("kept", "v1beta1"), &chart("deleted", "v1beta1")]);
    s.apply().succeeds();
    let uid = s.kube.uid(&widgets, "kept");
    serve(false);
    s.command("delete")
        .args(["--only", "deleted"])
        .run()
        .succeeds();
    s.write_charts([&chart("kept", "v1")]);
    apply_as_planned(s, &[], "upgrade").succeeds();
    assert_eq!(s.kube.names(&widgets, ""), ["kept"]);
    assert_eq!(s.kube.uid(&widgets, "kept"), uid);
}

on_every_backend!(an_object_that_a_failed_upgrade_renamed_is_rolled_back_and_deleted);
fn an_object_that_a_failed_upgrade_renamed_is_rolled_back_and_deleted(s: &Scenario) {
    let names = || s.kube.names("configmaps", "release_group");
    s.write_charts([&Chart::new("web").with(config_map("old"))]);
    s.apply().succeeds();
    s.write_charts([&Chart::new("web").with(config_map("new")).with(refused())]);
    let output = s.command("apply").arg("--rollback-on-failure").run();
    output.exits(1).says("rolled back to revision 1");
    assert_eq!(names(), ["old"]);
    s.apply().exits(1);
    assert_eq!(names(), ["new", "old"]);
    s.command("delete").run().succeeds();
    assert_eq!(names(), [""; 0]);
}

on_backends!(a_chart_with_crds_and_a_pre_action_installs_with_real_capabilities: helm3, helm4);
fn a_chart_with_crds_and_a_pre_action_installs_with_real_capabilities(s: &Scenario) {
    let check = r#"{{ if not (.Capabilities.APIVersions.Has "kwok.x-k8s.io/v1alpha1") }}{{ fail "made up" }}{{ end }}"#;
    let delete = json!([{"type": "job", "labels": {"app": "none"}}]);
    let chart = Chart::new("web")
        .file(
            "crds/widgets.yaml",
            &to_yaml(&widget_crd(s, json!({"type": "object"}))),
        )
        .file("templates/check.yaml", check)
        .with(widget(s, json!({})))
        .set("install.pre.delete", delete);
    s.write_charts([&chart]);
    apply_as_planned(s, &[], "install").succeeds();
    assert!(
        s.kube
            .exists(&format!("{}.example.org/v1/widgets", s.namespace), "w")
    );
}

#[test]
fn a_namespace_that_is_terminating_is_named_as_the_cause() {
    let s = &Scenario::helm3();
    let name = format!("{}-going", s.namespace);
    let going = s.kube.create_namespace(&name);
    going.apply(
        &config_map("last")
            .set("metadata.finalizers", json!(["example.org/hold"]))
            .standalone(),
    );
    s.kube.delete("namespaces", &name);
    s.write_charts([&settings().set("namespace", name)]);
    s.apply().exits(1).says("being deleted").never_says("grant");
    going.patch(
        "configmaps",
        "last",
        json!({"metadata": {"finalizers": null}}),
    );
}

#[test]
fn chart_copies_that_a_killed_run_left_go_at_a_later_run() {
    let s = &Scenario::helm3();
    s.write("temporary/other", "");
    let apply = || s.command("apply").env("TMPDIR", s.path("temporary"));
    let entries = || std::fs::read_dir(s.path("temporary")).unwrap().count();
    s.write_charts([&settings()
        .with(deployment("web"))
        .outcome(Outcome::NeverReady)]);
    let mut running = apply().spawn();
    running.wait_until("the install", || s.status("web") == "deployed");
    // A run that is alive keeps its copy.
    s.command("plan")
        .env("TMPDIR", s.path("temporary"))
        .run()
        .succeeds();
    assert_eq!(entries(), 2);
    running.signal(Signal::KILL);
    running.finish().exits(137);
    s.command("plan")
        .env("TMPDIR", s.path("temporary"))
        .run()
        .succeeds();
    assert_eq!(entries(), 1);
}

#[test]
fn running_out_of_file_descriptors_is_named_as_the_cause() {
    let s = &Scenario::helm3();
    let apply_within = |limit: String| {
        let script = format!(r#"ulimit {limit} && exec "$0" site.yaml"#);
        let program = env!("CARGO_BIN_EXE_armada-run");
        s.program("sh").args(["-c", &script, program]).run()
    };
    s.write_charts([&settings()]);
    for limit in 10..20 {
        let output = apply_within(format!("-n {limit}"));
        output.says("Too many open files").says("ulimit -n");
    }
    // As for Helm, only the hard limit counts.
    apply_within("-S -n 10".into()).succeeds();
}
