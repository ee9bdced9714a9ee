//! Whatever failed before, a good manifest ends as a fresh install of it would.

use super::*;

/// A chart whose objects all depend on `variant`, with a hook that fails in variant 666.
fn variant(s: &Scenario, variant: u32) -> Chart {
    let is_bad = variant == 666;
    let (handler, spec) = match is_bad {
        true => ("tcpSocket", json!({"size": variant, "extra": true})),
        false => ("httpGet", json!({"size": variant, "colour": "red"})),
    };
    let web = deployment("web")
        .set(
            "spec.template.spec.volumes",
            json!([{"name": "tmp", "emptyDir": {}}]),
        )
        .set(
            "spec.template.spec.containers.0.readinessProbe",
            json!({handler: {"port": 80}}),
        )
        .set(
            "spec.template.spec.containers.0.volumeMounts",
            json!([{"name": "tmp", "mountPath": format!("/{variant}")}]),
        );
    let outcome = if is_bad {
        Outcome::Failed
    } else {
        Outcome::Succeeded
    };
    Chart::new("web")
        .with(web)
        .with(service("web").set("spec.ports", json!([{"name": "http", "port": variant}])))
        .with(widget(s, spec))
        .with(
            job("check")
                .hook("post-install,post-upgrade")
                .annotation("helm.sh/hook-delete-policy", "hook-succeeded")
                .outcome(outcome),
        )
}

fn assert_is_variant_1(s: &Scenario, widgets: &str) {
    let ports = json!([{"name": "http", "port": 1, "protocol": "TCP", "targetPort": 1}]);
    assert_eq!(s.kube.get("services", "web")["spec"]["ports"], ports);
    assert_eq!(
        s.kube.get(widgets, "w")["spec"],
        json!({"size": 1, "colour": "red"})
    );
    let container = container(s);
    assert_eq!(
        container["volumeMounts"],
        json!([{"name": "tmp", "mountPath": "/1"}])
    );
    assert!(container["readinessProbe"]["tcpSocket"].is_null());
}

on_helm3_and_tiller!(what_a_failed_install_or_upgrade_changed_is_undone);
fn what_a_failed_install_or_upgrade_changed_is_undone(s: &Scenario) {
    let widgets = define_widgets(s);
    for _ in ["install", "upgrade"] {
        s.write_charts([&variant(s, 666)]);
        s.apply().exits(1).says("release.hook");
        assert_eq!(s.kube.get(&widgets, "w")["spec"]["size"], 666);
        s.write_charts([&variant(s, 1)]);
        s.apply().succeeds();
        assert_is_variant_1(s, &widgets);
    }
    s.command("status").run().succeeds();
}

on_helm3_and_tiller!(what_was_patched_for_a_write_that_never_began_is_undone);
fn what_was_patched_for_a_write_that_never_began_is_undone(s: &Scenario) {
    let widgets = define_widgets(s);
    let finalizers = |list: Value| json!({"metadata": {"finalizers": list}});
    // Ahead of an upgrade the objects go back to the deployed revision, but an install has none.
    for port in [2, 1] {
        s.write_charts([&variant(s, 666)]);
        s.apply().exits(1).says("release.hook");
        // The failed hook must go before the next write, and this holds it.
        let hold = finalizers(json!(["example.org/hold"]));
        s.kube.patch("jobs", "check", hold);
        s.write_charts([&variant(s, 2)]);
        let mut run = s.command("apply").spawn();
        run.wait_for_output("deleting the earlier hook");
        run.signal(Signal::TERM);
        run.finish().says("run.interrupted");
        assert_eq!(
            s.kube.get("services", "web")["spec"]["ports"][0]["port"],
            port
        );
        s.kube.patch("jobs", "check", finalizers(Value::Null));
        s.write_charts([&variant(s, 1)]);
        s.apply().succeeds();
        assert_is_variant_1(s, &widgets);
    }
    s.command("status").run().succeeds();
}

fn with_env(name: &str) -> Chart {
    let env = json!([{"name": name, "value": "on"}]);
    Chart::new("web").with(deployment("web").set("spec.template.spec.containers.0.env", env))
}

fn failing_hook(event: &str) -> Object {
    job("check").hook(event).outcome(Outcome::Failed)
}

on_backends!(nothing_of_a_revision_goes_live_before_its_hook_has_passed: helm3, tiller);
fn nothing_of_a_revision_goes_live_before_its_hook_has_passed(s: &Scenario) {
    s.write_charts([&with_env("OLD")]);
    s.apply().succeeds();
    s.write_charts([&with_env("DEBUG").with(failing_hook("post-upgrade"))]);
    s.apply().exits(1);
    s.write_charts([&with_env("NEW_SCHEMA").with(failing_hook("pre-upgrade"))]);
    s.apply().exits(1);
    assert!(!container(s)["env"].to_string().contains("NEW_SCHEMA"));
}

on_backends!(a_revision_made_by_hand_does_not_hide_what_failed_ones_left: helm3, tiller);
fn a_revision_made_by_hand_does_not_hide_what_failed_ones_left(s: &Scenario) {
    s.write_charts([&with_env("OLD")]);
    s.apply().succeeds();
    let failing = with_env("DEBUG").with(cron_job("last").set("spec.schedule", "never"));
    s.write_charts([&failing.with(config_map("extra"))]);
    s.apply().exits(1);
    s.write_charts([&with_env("OLD")]);
    let upgrade = ["upgrade", &s.release("web"), "./charts/web"];
    s.helm(upgrade).run().succeeds();
    assert!(container(s)["env"].to_string().contains("DEBUG"));
    s.command("status").run().exits(1);
    let output = s.apply();
    output.succeeds();
    assert_eq!(container(s)["env"], json!([{"name": "OLD", "value": "on"}]));
    // Only Helm 3 and 4 mark an object as the release's.
    if s.backend == Backend::Tiller {
        output.says("keeping ConfigMap/extra");
    } else {
        assert!(!s.kube.exists("configmaps", "extra"));
    }
    s.command("status").run().succeeds();
}

#[test]
fn many_failures_do_not_push_the_first_out_of_helms_history() {
    let s = &Scenario::helm3();
    let apply = || s.command("apply").env("HELM_MAX_HISTORY", "2").run();
    s.write_charts([&with_env("OLD")]);
    apply().succeeds();
    let failing = with_env("OLD").with(failing_hook("post-upgrade"));
    s.write_charts([&failing.clone().with(config_map("extra"))]);
    apply().exits(1);
    s.write_charts([&failing]);
    for _ in 0..2 {
        apply().exits(1);
    }
    s.write_charts([&with_env("OLD")]);
    apply().succeeds();
    assert!(!s.kube.exists("configmaps", "extra"));
}

on_helm3_and_tiller!(a_hand_edit_does_not_block_a_change_to_the_same_port_or_probe);
fn a_hand_edit_does_not_block_a_change_to_the_same_port_or_probe(s: &Scenario) {
    let chart = |port: u32, probe: Value| {
        let main = "spec.template.spec.containers.0";
        let env = json!([{"name": format!("V{port}"), "value": "on"}]);
        let web = deployment("web").set(&format!("{main}.readinessProbe"), probe);
        Chart::new("web")
            .with(web.set(&format!("{main}.env"), env))
            .with(service("web").set("spec.ports", json!([{"name": "http", "port": port}])))
    };
    s.write_charts([&chart(80, json!({"httpGet": {"port": 80}}))]);
    s.apply().succeeds();
    let ports = json!({"spec": {"ports": [{"name": "http", "port": 90}]}});
    kubectl(s, "patch service web --type merge -p", ports);
    let probe = json!({"httpGet": null, "tcpSocket": {"port": 90}});
    let main =
        json!({"name": "main", "readinessProbe": probe, "env": [{"name": "MINE", "value": "on"}]});
    let patch = json!({"spec": {"template": {"spec": {"containers": [main]}}}});
    kubectl(s, "patch deployment web -p", patch);
    s.write_charts([&chart(85, json!({"exec": {"command": ["true"]}}))]);
    s.apply().succeeds();
    let (ports, main) = (
        s.kube.get("services", "web")["spec"]["ports"].take(),
        container(s),
    );
    assert_eq!((&ports[0]["port"], &ports[1]), (&json!(85), &Value::Null));
    assert_eq!(main["readinessProbe"]["exec"]["command"][0], "true");
    assert!(main["env"].to_string().contains("MINE"), "{main}");
}

on_backends!(a_rollback_does_not_overwrite_a_changed_secret: helm3, tiller);
fn a_rollback_does_not_overwrite_a_changed_secret(s: &Scenario) {
    let chart = Chart::new("web").with(secret("key"));
    for password in ["first-password", "second-password"] {
        s.write_charts([&chart.clone().value("password", password)]);
        s.apply().succeeds();
    }
    kubectl(
        s,
        "patch secret key -p",
        r#"{"data": {"password": "cm90YXRlZA=="}}"#,
    );
    let release = s.release("web");
    let rollback = || {
        s.on_backend([
            "rollback",
            "--release",
            &release,
            "--namespace",
            &s.namespace,
        ])
    };
    let password = || s.kube.get("secrets", "key")["data"]["password"].take();
    rollback().run().exits(1).says("only copy");
    assert_eq!(password(), "cm90YXRlZA==");
    rollback().arg("--force").run().succeeds();
    assert_eq!(password(), "Zmlyc3QtcGFzc3dvcmQ=");
}

on_helm3_and_tiller!(a_rollback_passes_over_a_revision_that_was_never_ready);
fn a_rollback_passes_over_a_revision_that_was_never_ready(s: &Scenario) {
    let web = Chart::new("web").with(deployment("web"));
    s.write_charts([&web]);
    s.apply().succeeds();
    let broken = web.outcome(Outcome::InvalidImage);
    s.write_charts([&broken.clone().value("version", "2")]);
    s.apply().exits(1);
    s.write_charts([&broken.value("version", "3")]);
    let output = s.command("apply").arg("--rollback-on-failure").run();
    output
        .exits(1)
        .says("rolled back to revision 1, which is ready");
    assert_eq!(container(s)["image"], "example.invalid/web:1");
}

on_backends!(a_revision_that_a_failed_rollback_superseded_is_not_good: helm3, helm4);
fn a_revision_that_a_failed_rollback_superseded_is_not_good(s: &Scenario) {
    let gate = config_map("gate").hook("pre-upgrade");
    let web = Chart::new("web")
        .with(config_map("settings"))
        .with(job("migrate"))
        .with(gate);
    s.write_charts([&web]);
    s.apply().succeeds();
    // The Job cannot be changed in either direction once it has been made again.
    s.kube.delete("jobs", "migrate");
    s.kube.wait_until_gone("jobs", "migrate");
    let fails = job("check").hook("post-upgrade").outcome(Outcome::Failed);
    s.write_charts([&web.clone().with(fails.clone()).value("version", "2")]);
    let apply = || s.command("apply").arg("--rollback-on-failure").run();
    apply()
        .exits(1)
        .says("the rollback to revision 1 failed too");
    assert_eq!(s.statuses("web")[1], "superseded");
    s.write_charts([&web.with(fails).value("version", "2").value("delay", "1ms")]);
    apply().exits(1).says("to revision 1");
}

on_helm3_and_tiller!(a_failed_pre_install_hook_runs_again_after_a_delete_that_kept_history);
fn a_failed_pre_install_hook_runs_again_after_a_delete_that_kept_history(s: &Scenario) {
    let web = Chart::new("web")
        .with(config_map("settings"))
        .with(job("seed").hook("pre-install"));
    s.write_charts([&web]);
    s.apply().succeeds();
    s.command("delete").arg("--no-purge").run().succeeds();
    s.write_charts([&web.outcome(Outcome::Failed)]);
    s.apply().exits(1).says("release.hook");
    s.apply().exits(1).says("release.hook");
    assert!(!s.kube.exists("configmaps", "settings"));
}

on_backends!(plan_and_status_know_of_a_test_that_is_owed: helm3, tiller);
fn plan_and_status_know_of_a_test_that_is_owed(s: &Scenario) {
    let test = test_pod("check").outcome(Outcome::Failed);
    s.write_charts([&Chart::new("web").with(config_map("settings")).with(test)]);
    assert_eq!(chart_of(s, "plan", &[], 0)["tests"], true);
    s.apply().exits(1).says("release.test");
    s.command("plan")
        .arg("--exit-code")
        .run()
        .exits(3)
        .says("runs the chart's tests");
    s.command("status")
        .run()
        .exits(1)
        .says("its tests have not passed");
}
