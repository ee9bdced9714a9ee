//! Getting past failures, although Tiller patches from a manifest that may never have been applied.

use super::*;

fn claim_uid(s: &Scenario) -> String {
    let claim = s.kube.get("persistentvolumeclaims", "data");
    assert!(claim["metadata"]["deletionTimestamp"].is_null());
    s.kube.uid("persistentvolumeclaims", "data")
}

#[test]
fn a_claim_outlives_an_upgrade_that_fails_in_its_wait_and_then_in_a_hook() {
    let s = Scenario::tiller();
    // With a post-upgrade hook, the wait is Tiller's own.
    let hook = job("notify").hook("post-upgrade");
    let web = settings()
        .with(deployment("web"))
        .with(hook.clone())
        .set("wait.native.enabled", true);
    apply(&s, &web).succeeds();
    let web = web.with(claim("data")).value("version", "2");
    apply(
        &s,
        &web.clone()
            .outcome(Outcome::NeverReady)
            .set("wait.timeout", 4),
    )
    .exits(1);
    assert_eq!(s.statuses("web"), ["deployed", "failed"]);
    let uid = claim_uid(&s);
    apply(&s, &web.clone().with(hook.outcome(Outcome::Failed)))
        .exits(1)
        .says("release.hook");
    assert_eq!(s.status("web"), "pending-upgrade");
    apply(&s, &web).succeeds();
    assert_eq!((claim_uid(&s), s.status("web")), (uid, "deployed".into()));
}

#[test]
fn an_upgrade_in_which_tiller_died_is_finished_by_the_next_run() {
    let s = Scenario::tiller();
    let web = settings()
        .with(job("gate").hook("post-upgrade"))
        .set("protected", json!({}));
    apply(&s, &web).succeeds();
    let web = web.with(claim("data")).value("version", "2");
    s.write_charts([&web.clone().outcome(Outcome::Manual)]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the hook", || s.kube.exists("jobs", "gate"));
    s.tiller_server().kill();
    run.finish().exits(1).says("tiller.unreachable");

    must(s.tiller_server().restart());
    let before = (claim_uid(&s), s.kube.uid("configmaps", "settings"));
    s.write_charts([&web]);
    let mut run = s.command("apply").spawn();
    run.wait_for_output("may still be at work");
    assert_eq!(s.status("web"), "pending-upgrade");
    s.kube.set_outcome("app=gate", Outcome::Succeeded);
    run.finish().succeeds();
    assert_eq!(
        (claim_uid(&s), s.kube.uid("configmaps", "settings")),
        before
    );
    assert_eq!(
        (version_in(&s, "settings"), s.status("web")),
        ("2".into(), "deployed".into())
    );
}

#[test]
fn a_half_applied_upgrade_is_neither_taken_as_done_nor_left_behind() {
    let s = Scenario::tiller();
    let old = settings().with(config_map("frozen").set("immutable", true));
    apply(&s, &old).succeeds();
    let new = old.clone().value("version", "2").with(config_map("added"));
    for _ in 0..2 {
        apply(&s, &new).exits(1).says("immutable");
    }
    assert_eq!(
        [version_in(&s, "settings"), version_in(&s, "frozen")],
        ["2", "1"]
    );
    apply(&s, &old).succeeds();
    assert_eq!(
        [version_in(&s, "settings"), version_in(&s, "frozen")],
        ["1", "1"]
    );
    assert!(!s.kube.exists("configmaps", "added"));
}

#[test]
fn an_upgrade_that_failed_before_its_patches_is_applied_in_full() {
    let s = Scenario::tiller();
    // It has no delete policy, so Tiller alone could never run it again.
    let hook = job("check").annotation("helm.sh/hook", "pre-upgrade");
    let web = settings().with(job("migrate")).set(
        "upgrade.pre.delete",
        json!([{"type": "job", "name": "migrate"}]),
    );
    apply(&s, &web).succeeds();
    let web = web.value("version", "2");
    apply(&s, &web.clone().with(hook.clone().outcome(Outcome::Failed)))
        .exits(1)
        .says("release.hook");
    assert_eq!(version_in(&s, "settings"), "1");
    apply(&s, &web.with(hook)).succeeds();
    assert_eq!(version_in(&s, "settings"), "2");
    let job = s.kube.get("jobs", "migrate");
    assert_eq!(
        job["spec"]["template"]["spec"]["containers"][0]["image"],
        "example.invalid/migrate:2"
    );
}

#[test]
fn a_change_that_is_refused_in_a_second_install_is_never_taken_as_done() {
    let s = Scenario::tiller();
    let web = Chart::new("web")
        .with(claim("data"))
        .with(config_map("frozen").set("immutable", true));
    let web = web.with(job("seed").hook("post-install"));
    apply(&s, &web.clone().outcome(Outcome::Failed))
        .exits(1)
        .says("release.hook");
    let uid = claim_uid(&s);
    for _ in 0..2 {
        apply(&s, &web.clone().value("version", "2"))
            .exits(1)
            .says("immutable");
    }
    apply(&s, &web).succeeds();
    assert_eq!(
        (
            claim_uid(&s),
            &s.kube.get("jobs", "seed")["status"]["succeeded"]
        ),
        (uid, &json!(1))
    );
}

#[test]
fn an_install_that_was_interrupted_before_tiller_stored_it_is_waited_out() {
    let s = Scenario::tiller();
    s.write_charts([&settings().with(job("gate").hook("pre-install").outcome(Outcome::Manual))]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the hook", || s.kube.exists("jobs", "gate"));
    run.signal(Signal::TERM);
    run.finish().exits(143);
    let uid = s.kube.uid("jobs", "gate");
    let mut run = s.command("apply").spawn();
    run.wait_for_output("may still be at work");
    s.kube.set_outcome("app=gate", Outcome::Succeeded);
    run.finish().succeeds();
    assert_eq!(
        (s.kube.uid("jobs", "gate"), s.statuses("web")),
        (uid, vec!["deployed".into()])
    );
}

#[test]
fn a_strangers_object_is_neither_taken_over_nor_deleted() {
    let s = Scenario::tiller();
    s.kube.apply(&config_map("theirs").standalone());
    let uid = s.kube.uid("configmaps", "theirs");
    let greedy = settings().with(config_map("theirs")).value("version", "2");
    apply(&s, &greedy)
        .exits(1)
        .says("tiller.exists")
        .says("ConfigMap/theirs");
    assert_eq!(s.revision("web"), 0);
    // A chart with no objects, which Tiller alone cannot install.
    apply(&s, &Chart::new("web")).succeeds();
    apply(&s, &greedy).exits(1).says("tiller.exists");

    // Nor does a failed revision that lists the object make it ours.
    s.helm(["upgrade", &s.release("web"), "./charts/web"])
        .run()
        .exits(1);
    s.apply().exits(1).says("tiller.exists");
    apply(&s, &settings()).succeeds();
    assert_eq!(
        (s.kube.uid("configmaps", "theirs"), version_in(&s, "theirs")),
        (uid, "1".into())
    );
}

#[test]
fn force_deletes_neither_a_claim_nor_a_failed_release() {
    let s = Scenario::tiller();
    let web = settings()
        .with(claim("data"))
        .set("upgrade.options.force", true);
    apply(&s, &web).succeeds();
    let before = (claim_uid(&s), s.kube.uid("configmaps", "settings"));
    let changed = claim("data").set("spec.accessModes", json!(["ReadWriteMany"]));
    apply(&s, &web.clone().with(changed))
        .exits(1)
        .says("tiller.not-forced");
    apply(
        &s,
        &web.clone()
            .with(Object::new("absent.example.org/v1", "Widget", "w")),
    )
    .exits(1)
    .says("release.unknown-kind");
    apply(&s, &web.value("version", "2")).succeeds();
    assert_eq!(
        (claim_uid(&s), s.kube.uid("configmaps", "settings")),
        before
    );
}

#[test]
fn a_rollback_that_stuck_before_its_patches_is_not_taken_as_applied() {
    let s = Scenario::tiller();
    let refused = config_map("Bad_Name").hook("pre-rollback");
    let old = settings()
        .with(config_map("frozen").set("immutable", true))
        .with(refused);
    apply(&s, &old).succeeds();
    s.write_charts([&old.clone().value("version", "2")]);
    let failed = s.command("apply").arg("--rollback-on-failure").run();
    failed.exits(1).says("Bad_Name");
    assert_eq!(version_in(&s, "settings"), "2");
    apply(&s, &old).succeeds();
    assert_eq!(version_in(&s, "settings"), "1");
}

#[test]
fn data_that_came_with_a_pending_upgrade_outlives_its_undoing() {
    let s = Scenario::tiller();
    let old = settings().with(secret("dropped"));
    apply(&s, &old).succeeds();
    let grown = old.with(claim("db")).with(secret("key"));
    let refused = config_map("Bad_Name").hook("post-upgrade");
    apply(&s, &grown.clone().with(refused)).exits(1);
    let uids = || {
        [
            s.kube.uid("persistentvolumeclaims", "db"),
            s.kube.uid("secrets", "key"),
        ]
    };
    let before = uids();
    apply(&s, &settings())
        .succeeds()
        .says("keeping PersistentVolumeClaim/db");
    assert_eq!(uids(), before);
    assert!(!s.kube.exists("secrets", "dropped"));
    let annotations = &s.kube.get("persistentvolumeclaims", "db")["metadata"]["annotations"];
    assert!(annotations["helm.sh/resource-policy"].is_null());
    apply(&s, &grown).succeeds();
    assert_eq!(uids(), before);
}

#[test]
fn a_probe_that_is_newer_than_tiller_outlives_a_failed_upgrade() {
    let s = &Scenario::tiller();
    let chart = |handler: &str, port: u32| {
        let probe = "spec.template.spec.containers.0.readinessProbe";
        Chart::new("web")
            .with(deployment("web").set(probe, json!({handler: {"port": 80}})))
            .with(config_map(&handler.to_lowercase()))
            .with(service("web").set("spec.ports", json!([{"name": "http", "port": port}])))
    };
    s.write_charts([&chart("grpc", 80)]);
    s.apply().succeeds();
    let refused = service("zz").set("spec.ports", json!([{"port": 70000}]));
    s.write_charts([&chart("httpGet", 81).with(refused)]);
    s.apply().exits(1);
    s.write_charts([&chart("grpc", 80)]);
    s.apply().succeeds();
    assert_eq!(s.kube.names("configmaps", "release_group"), ["grpc"]);
}

#[test]
fn an_interrupted_upgrade_is_waited_out_even_under_a_rollback_by_hand() {
    let s = &Scenario::tiller();
    let first = settings().with(claim("data"));
    s.write_charts([&first]);
    s.apply().succeeds();
    let uid = claim_uid(s);
    let gate = job("gate").hook("pre-upgrade").outcome(Outcome::NeverReady);
    s.write_charts([&settings().with(gate).value("version", "2")]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the hook", || !s.kube.list("pods", "app=gate").is_empty());
    run.signal(Signal::KILL);
    drop(run);
    let rollback = s.helm(["rollback", &s.release("web"), "1"]).run();
    rollback.exits(1).says("already exists");
    assert_eq!(s.revision("web"), 3);
    s.write_charts([&first]);
    let mut run = s.command("apply").spawn();
    run.wait_for_output("Tiller may still be at work");
    s.kube.set_outcome("app=gate", Outcome::Succeeded);
    run.finish().succeeds();
    assert_eq!(claim_uid(s), uid);
    assert_eq!(s.kube.get("configmaps", "settings")["data"]["version"], "1");
}

#[test]
fn a_strangers_object_is_not_patched_ahead_of_a_write() {
    let s = &Scenario::tiller();
    let web = |port: u32| service("web").set("spec.ports", json!([{"name": "http", "port": port}]));
    s.write_charts([&settings()]);
    s.apply().succeeds();
    s.write("web.json", web(8080).standalone().to_string());
    crate::drift::kubectl(s, "create --filename", "web.json");
    crate::drift::kubectl(
        s,
        "patch configmap settings -p",
        json!({"data": {"version": "edited"}}),
    );
    s.write_charts([&settings().with(web(80))]);
    s.apply().exits(1).says("tiller.exists");
    assert_eq!(
        s.kube.get("services", "web")["spec"]["ports"][0]["port"],
        8080
    );
}
