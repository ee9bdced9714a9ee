//! What people change by hand is shown, and put back where that loses nothing.

use super::*;

fn probed(probe: Value) -> Object {
    deployment("web").set("spec.template.spec.containers.0.readinessProbe", probe)
}

on_helm3_and_tiller!(hand_edits_are_shown_and_repaired_with_no_new_revision);
fn hand_edits_are_shown_and_repaired_with_no_new_revision(s: &Scenario) {
    let widgets = define_widgets(s);
    let web = Chart::new("web")
        .with(probed(json!({"httpGet": {"port": 80}})))
        .with(config_map("settings"))
        .with(service("web"))
        .with(secret("login"))
        .with(widget(s, json!({"size": 1})))
        .with(config_map("hook").hook("pre-install,pre-upgrade"))
        .value("password", "hunter2-hunter2");
    s.write_charts([&web]);
    s.apply().succeeds();
    let (before, hook) = (container(s), s.kube.uid("configmaps", "hook"));

    let probe = json!({"httpGet": null, "tcpSocket": {"port": 1}});
    let edited =
        json!({"name": "main", "image": "other:9", "readinessProbe": probe, "workingDir": "/mine"});
    kubectl(
        s,
        "patch deployment web -p",
        json!({"spec": {"template": {"spec": {"containers": [edited]}}}}),
    );
    kubectl(s, "scale deployment web --replicas", 0);
    kubectl(
        s,
        "patch configmap settings -p",
        json!({"data": {"version": "9", "mine": "kept"}}),
    );
    kubectl(
        s,
        &format!(
            "patch widgets.{}.example.org w --type merge -p",
            s.namespace
        ),
        json!({"spec": {"size": 7}}),
    );
    kubectl(s, "delete service/web", "secret/login");

    s.assert_no_writes(|| {
        for (command, flags, exit) in [("status", &[][..], 1), ("plan", &["--exit-code"], 3)] {
            let output = s.command(command).args(flags).run();
            output
                .exits(exit)
                .says("ConfigMap/settings /data/version: 9, should be 1 (changed by kubectl-patch at 20")
                .says("Deployment/web /spec/replicas: 0, should be 1")
                .says("Widget/w /spec/size: 7, should be 1")
                .says("Service/web: missing")
                .says("workingDir: /mine (left alone, added by kubectl-patch");
        }
    });
    chart_of(s, "apply", &["--drift", "fail"], 1);
    assert_eq!(chart_of(s, "apply", &[], 0)["outcome"], "repaired");

    let mut now = container(s);
    assert_eq!(
        now.as_object_mut().unwrap().remove("workingDir"),
        Some("/mine".into())
    );
    assert_eq!(now, before);
    assert_eq!(
        s.kube.get("deployments", "web")["status"]["readyReplicas"],
        1
    );
    assert_eq!(
        s.kube.get("configmaps", "settings")["data"],
        json!({"version": "1", "mine": "kept"})
    );
    assert_eq!(s.kube.get(&widgets, "w")["spec"]["size"], 1);
    assert_eq!(
        s.kube.get("secrets", "login")["data"]["password"],
        "aHVudGVyMi1odW50ZXIy"
    );
    assert_eq!(
        (s.revision("web"), s.kube.uid("configmaps", "hook")),
        (1, hook)
    );
    s.command("status").run().succeeds();

    // An upgrade puts back what it does not itself change, and takes up what was made again.
    kubectl(s, "scale deployment web --replicas", 0);
    kubectl(
        s,
        &format!(
            "patch widgets.{}.example.org w --type merge -p",
            s.namespace
        ),
        json!({"spec": {"size": 7}}),
    );
    s.write_charts([&web.value("version", "2")]);
    s.apply().succeeds();
    assert_eq!(s.kube.get("deployments", "web")["spec"]["replicas"], 1);
    assert_eq!(s.kube.get(&widgets, "w")["spec"]["size"], 1);
}

on_backends!(the_only_copy_of_a_secret_or_a_lost_claim_needs_redeploy: helm3, tiller);
fn the_only_copy_of_a_secret_or_a_lost_claim_needs_redeploy(s: &Scenario) {
    let web = Chart::new("web")
        .with(secret("login"))
        .with(claim("data"))
        .value("password", "hunter2-hunter2");
    s.write_charts([&web]);
    s.apply().succeeds();
    let password = || s.kube.get("secrets", "login")["data"]["password"].take();
    kubectl(
        s,
        "patch secret login -p",
        json!({"stringData": {"password": "rotated-by-hand"}}),
    );
    let rotated = password();
    for chart in [web.clone(), web.clone().value("version", "2")] {
        s.write_charts([&chart]);
        let output = s.command("apply").args(["--drift", "force"]).run();
        output
            .exits(1)
            .says("Secret/login /data/password")
            .says("--redeploy");
        output
            .never_says("rotated-by-hand")
            .never_says(rotated.as_str().unwrap());
        s.command("plan").arg("--exit-code").run().exits(3);
    }
    assert_eq!((password(), s.revision("web")), (rotated, 1));

    kubectl(s, "delete pvc", "data");
    s.write_charts([&web.set(
        "drift.ignore",
        json!([{"kind": "Secret", "paths": ["/data"]}]),
    )]);
    s.apply()
        .exits(1)
        .says("PersistentVolumeClaim/data: missing")
        .never_says("Secret/login");
    assert!(!s.kube.exists("persistentvolumeclaims", "data"));
    s.edit("site.yaml", "kind: Secret", "kind: Other");
    s.command("apply").arg("--redeploy").run().succeeds();
    assert_eq!(password(), "aHVudGVyMi1odW50ZXIy");
    assert!(s.kube.exists("persistentvolumeclaims", "data"));
}

on_backends!(an_undone_rollout_is_not_rolled_out_again: helm4, tiller);
fn an_undone_rollout_is_not_rolled_out_again(s: &Scenario) {
    let web = Chart::new("web").with(deployment("web"));
    s.write_charts([&web]);
    s.apply().succeeds();
    s.write_charts([&web
        .clone()
        .value("version", "2")
        .outcome(Outcome::InvalidImage)]);
    s.apply().exits(1);
    kubectl(s, "rollout undo", "deployment/web");
    s.apply().exits(1).says("never ready");
    s.command("status").run().exits(1);
    assert_eq!(container(s)["image"], "example.invalid/web:1");
    s.write_charts([&web.value("version", "3")]);
    s.apply().succeeds();
    assert_eq!(container(s)["image"], "example.invalid/web:3");
}

#[test]
fn drift_of_a_foreign_or_protected_release_fails_with_an_entry_that_accepts_it() {
    let s = &Scenario::helm3();
    let web = Chart::new("web").with(config_map("settings"));
    s.write_charts([&web]);
    s.helm(["install", &s.release("web"), "./charts/web"])
        .run()
        .succeeds();
    let edit = || {
        kubectl(
            s,
            "patch configmap settings -p",
            json!({"data": {"version": "9"}}),
        )
    };
    let version = || s.kube.get("configmaps", "settings")["data"]["version"].take();
    edit();
    let error = chart_of(s, "apply", &[], 1)["error"].take();
    let entry = error["details"]
        .as_array()
        .unwrap()
        .last()
        .unwrap()
        .as_str()
        .unwrap();
    s.write_charts([&web.clone().set(
        "drift.ignore",
        serde_saphyr::from_str::<Value>(entry).unwrap(),
    )]);
    s.apply().succeeds();
    assert_eq!(version(), "9");

    s.write_charts([&web.set("protected", json!({}))]);
    s.apply().exits(1).says("it is protected");
    s.command("apply")
        .args(["--drift", "force"])
        .run()
        .succeeds();
    assert_eq!(version(), "1");
    s.kube.patch(
        "configmaps",
        "settings",
        json!({"metadata": {"annotations": {"meta.helm.sh/release-name": "other"}}}),
    );
    s.command("apply")
        .args(["--drift", "force"])
        .run()
        .exits(1)
        .says("now belongs to release");
}

#[test]
fn an_edit_while_later_charts_run_fails_the_final_check() {
    let s = &Scenario::helm3();
    let first = Chart::new("first").with(config_map("settings"));
    let last = Chart::new("last")
        .with(deployment("web"))
        .outcome(Outcome::NeverReady);
    s.write_site(&[sequenced([&first, &last])]);
    let mut running = s.command("apply").spawn();
    running.wait_until("the last chart", || s.status("last") == "deployed");
    kubectl(
        s,
        "patch configmap settings --patch",
        json!({"data": {"version": "666"}}),
    );
    s.kube.set_outcome("app=web", Outcome::Ready);
    running
        .finish()
        .exits(1)
        .says("in the final check")
        .says("/data/version");
    s.apply().succeeds().says("1 repaired");
    assert_eq!(s.kube.get("configmaps", "settings")["data"]["version"], "1");
}

#[test]
fn an_upgrade_does_not_reset_a_secret_that_a_controller_or_the_site_accepts() {
    let s = &Scenario::helm4();
    let web = Chart::new("web")
        .with(secret("login"))
        .value("password", "from-the-chart");
    s.write_charts([&web]);
    s.apply().succeeds();
    kubectl(
        s,
        "patch secret login --field-manager=rotator -p",
        json!({"stringData": {"password": "rotated"}}),
    );
    s.apply().succeeds();
    let next = web.value("version", "2");
    for chart in [
        next.clone(),
        next.set("drift.ignore", json!([{"kind": "Secret"}])),
    ] {
        s.write_charts([&chart]);
        s.apply().exits(1).says("--redeploy").never_says("ignore:");
    }
    assert_eq!(
        s.kube.get("secrets", "login")["data"]["password"],
        "cm90YXRlZA=="
    );
}

#[test]
fn edits_after_a_failed_wait_a_removed_false_and_a_changed_strategy_are_repaired() {
    let s = &Scenario::helm3();
    let token = "spec.template.spec.automountServiceAccountToken";
    let web = deployment("web")
        .set("spec.strategy.type", "Recreate")
        .set(token, false);
    let web = Chart::new("web")
        .with(web)
        .with(config_map("settings"))
        .with(pod("slow").outcome(Outcome::NeverReady));
    s.write_charts([&web]);
    let mut running = s.command("apply").spawn();
    running.wait_for_output("waiting:");
    running.signal(Signal::TERM);
    running.finish().exits(143);
    kubectl(
        s,
        "patch configmap settings -p",
        json!({"data": {"version": "debug"}}),
    );
    s.kube.set_outcome("app=slow", Outcome::Ready);
    s.apply().succeeds();
    assert_eq!(s.kube.get("configmaps", "settings")["data"]["version"], "1");

    let edit = json!({"strategy": {"type": "RollingUpdate"}, "template": {"spec": {"automountServiceAccountToken": null}}});
    kubectl(s, "patch deployment web -p", json!({"spec": edit}));
    s.write_charts([&web.clone().set("protected", json!({})).value("unused", 1)]);
    s.apply().exits(1).says("it is protected");
    s.write_charts([&web]);
    s.apply().succeeds();
    let spec = s.kube.get("deployments", "web")["spec"].take();
    assert_eq!(spec["strategy"], json!({"type": "Recreate"}));
    assert_eq!(
        spec["template"]["spec"]["automountServiceAccountToken"],
        false
    );
}
