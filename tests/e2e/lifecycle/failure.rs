//! Failed releases, and the ways back that lose nothing.

use super::*;

on_helm3_and_tiller!(a_failed_upgrade_keeps_its_volume_claims);
fn a_failed_upgrade_keeps_its_volume_claims(s: &Scenario) {
    let web = settings().with(claim("old"));
    s.write_charts([&web]);
    s.apply().succeeds();
    let web = web.with(claim("new"));
    s.write_charts([&web.clone().with(refused())]);
    s.apply().exits(1).says("70000");
    let uids = || ["old", "new"].map(|name| s.kube.uid("persistentvolumeclaims", name));
    let before = uids();
    s.apply().exits(1);
    s.write_charts([&web]);
    apply_as_planned(s, &[], "upgrade").succeeds();
    let annotations = s.kube.get("persistentvolumeclaims", "new")["metadata"]["annotations"].take();
    assert!(
        annotations["helm.sh/resource-policy"].is_null(),
        "the second failure left its guard"
    );
    assert_eq!((uids(), s.status("web").as_str()), (before, "deployed"));
}

on_helm3_and_tiller!(a_release_that_failed_in_a_post_upgrade_hook_is_never_unchanged);
fn a_release_that_failed_in_a_post_upgrade_hook_is_never_unchanged(s: &Scenario) {
    let web = settings().with(job("notify").hook("post-upgrade"));
    s.write_charts([&web]);
    s.apply().succeeds();
    let web = web.with(claim("data"));
    s.write_charts([&web.clone().outcome(Outcome::Failed)]);
    s.apply().exits(1).says("release.hook");
    let uid = s.kube.uid("persistentvolumeclaims", "data");
    apply_as_planned(s, &[], "upgrade").exits(1);
    s.command("status").run().exits(1);
    s.write_charts([&web]);
    s.apply().succeeds();
    assert_eq!(s.kube.uid("persistentvolumeclaims", "data"), uid);
}

on_helm3_and_tiller!(a_failed_first_install_is_purged_only_if_it_holds_no_data);
fn a_failed_first_install_is_purged_only_if_it_holds_no_data(s: &Scenario) {
    let db = Chart::new("db")
        .with(claim("data"))
        .with(job("seed").hook("post-install"));
    s.write_charts([&db.clone().with(refused()), &settings().with(refused())]);
    s.apply().exits(1);
    let (data, stateless) = (
        s.kube.uid("persistentvolumeclaims", "data"),
        s.kube.uid("configmaps", "settings"),
    );
    s.write_charts([&db, &settings()]);
    apply_as_planned(s, &[], "install").succeeds();
    assert_eq!(s.kube.uid("persistentvolumeclaims", "data"), data);
    assert!(s.kube.exists("jobs", "seed"), "the install hooks ran");
    assert_ne!(s.kube.uid("configmaps", "settings"), stateless);
    assert_eq!(s.statuses("web"), ["deployed"]);
}

on_helm3_and_tiller!(a_pre_install_hook_that_cannot_run_twice_does_not);
fn a_pre_install_hook_that_cannot_run_twice_does_not(s: &Scenario) {
    let once = job("once")
        .hook("pre-install")
        .annotation("helm.sh/hook-delete-policy", "hook-failed");
    let web = settings().with(once);
    s.write_charts([&web.clone().with(refused())]);
    s.apply().exits(1);
    let uid = s.kube.uid("jobs", "once");
    s.write_charts([&web]);
    apply_as_planned(s, &[], "upgrade").succeeds();
    assert_eq!(s.kube.uid("jobs", "once"), uid);
}

on_helm3_and_tiller!(purge_failed_purges_unless_the_release_is_protected);
fn purge_failed_purges_unless_the_release_is_protected(s: &Scenario) {
    let web = settings().with(claim("data"));
    s.write_charts([&web]);
    s.apply().succeeds();
    s.write_charts([&web.clone().with(refused())]);
    s.apply().exits(1);
    let (uid, history) = (
        s.kube.uid("persistentvolumeclaims", "data"),
        s.history("web"),
    );

    s.write_charts([&web.clone().set("protected", json!({}))]);
    apply_as_planned(s, &["--purge-failed"], "halt")
        .exits(1)
        .says("release.protected");
    s.write_charts([&web.clone().set("protected.continue_processing", true)]);
    apply_as_planned(s, &[], "skip").succeeds();
    // Nor is anything purged for a chart that would not install.
    s.write_charts([&web
        .clone()
        .file("templates/broken.yaml", "{{ fail \"no such size\" }}")]);
    s.command("apply")
        .arg("--purge-failed")
        .run()
        .exits(1)
        .says("no such size");
    assert_eq!(s.history("web"), history);

    s.write_charts([&web]);
    apply_as_planned(s, &["--purge-failed"], "reinstall").succeeds();
    assert_eq!(s.statuses("web"), ["deployed"]);
    assert_ne!(s.kube.uid("persistentvolumeclaims", "data"), uid);
}

on_helm3_and_tiller!(a_failed_job_is_made_again_only_on_request);
fn a_failed_job_is_made_again_only_on_request(s: &Scenario) {
    s.write_charts([&settings().with(job("migrate").outcome(Outcome::Manual))]);
    let run_with = |flags: &[&str], old: &[String], outcome| {
        let mut run = s.command("apply").args(flags).spawn();
        run.wait_until("a new pod", || {
            s.kube
                .names("pods", "app=migrate")
                .iter()
                .any(|pod| !old.contains(pod))
        });
        s.kube.set_outcome("app=migrate", outcome);
        run.finish()
    };
    run_with(&[], &[], Outcome::Failed)
        .exits(1)
        .says("--retry-failed-jobs");
    apply_as_planned(s, &[], "keep").exits(1).says("migrate");
    planned(s, &["--retry-failed-jobs"], "upgrade");
    run_with(
        &["--retry-failed-jobs"],
        &s.kube.names("pods", "app=migrate"),
        Outcome::Succeeded,
    )
    .succeeds();
}

on_helm3_and_tiller!(an_upgrade_whose_pre_actions_ran_is_finished_even_if_it_is_reverted);
fn an_upgrade_whose_pre_actions_ran_is_finished_even_if_it_is_reverted(s: &Scenario) {
    let web = settings()
        .with(job("migrate"))
        .set("upgrade.pre.delete", json!([{"type": "job"}]));
    s.write_charts([&web]);
    s.apply().succeeds();
    let uid = s.kube.uid("jobs", "migrate");
    // A chart that does not render is found out before its actions destroy anything.
    s.write_charts([&web
        .clone()
        .file("templates/broken.yaml", "{{ fail \"no such size\" }}")]);
    s.apply().exits(1).says("no such size");
    assert_eq!(s.kube.uid("jobs", "migrate"), uid);

    let finalizers = |list: Value| {
        s.kube
            .patch("jobs", "migrate", json!({"metadata": {"finalizers": list}}))
    };
    finalizers(json!(["example.org/hold"]));
    s.write_charts([&web.clone().value("version", "2")]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the Job's deletion", || {
        !s.kube.get("jobs", "migrate")["metadata"]["deletionTimestamp"].is_null()
    });
    run.signal(Signal::TERM);
    run.finish().exits(143);
    finalizers(json!([]));
    s.kube.wait_until_gone("jobs", "migrate");

    s.write_charts([&web]);
    apply_as_planned(s, &["--disable-update-pre"], "upgrade").succeeds();
    assert!(s.kube.exists("jobs", "migrate"));
}

on_helm3_and_tiller!(rollback_on_failure_ends_ready_on_the_old_values_with_every_claim);
fn rollback_on_failure_ends_ready_on_the_old_values_with_every_claim(s: &Scenario) {
    let web = settings()
        .with(deployment("web"))
        .with(job("migrate"))
        .set("upgrade.pre.delete", json!([{"type": "job"}]));
    let apply = || s.command("apply").arg("--rollback-on-failure").run();
    s.write_charts([&web]);
    apply().succeeds();
    let retention = "spec.persistentVolumeClaimRetentionPolicy.whenDeleted";
    let db = stateful_set("db")
        .set(retention, "Delete")
        .outcome(Outcome::Ready);
    let grown = web
        .clone()
        .value("version", "2")
        .with(claim("data"))
        .with(db);
    s.write_charts([&grown.clone().outcome(Outcome::InvalidImage)]);
    apply()
        .exits(1)
        .says("rolled back to revision 1, which is ready");
    assert_eq!(live_version(s), "1");
    let data = s.kube.get("persistentvolumeclaims", "data")["metadata"].take();
    assert!(
        data["deletionTimestamp"].is_null()
            && data["annotations"]["helm.sh/resource-policy"].is_null()
    );
    s.kube.wait_until_gone("statefulsets", "db");
    s.write_charts([&web]);
    s.command("status").run().succeeds();

    s.write_charts([&grown]);
    apply().succeeds();
    assert_eq!(s.kube.uid("persistentvolumeclaims", "data"), data["uid"]);
}

#[test]
fn rollback_on_failure_never_uninstalls() {
    let s = Scenario::helm3();
    s.write_charts([&settings().with(refused())]);
    s.command("apply")
        .arg("--rollback-on-failure")
        .run()
        .exits(1);
    assert_eq!(
        (s.statuses("web"), live_version(&s)),
        (vec!["failed".to_owned()], "1".into())
    );
}

on_helm3_and_tiller!(an_interrupted_upgrade_of_a_protected_release_is_finished);
fn an_interrupted_upgrade_of_a_protected_release_is_finished(s: &Scenario) {
    let web = settings()
        .set("protected", json!({}))
        .with(job("gate").hook("pre-upgrade"));
    s.write_charts([&web]);
    s.apply().succeeds();
    s.write_charts([&web.clone().outcome(Outcome::NeverReady)]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the hook", || s.kube.exists("jobs", "gate"));
    run.signal(Signal::TERM);
    run.finish().exits(143);
    // Tiller ignores the signal, and goes on until the hook ends.
    s.kube.set_outcome("app=gate", Outcome::Failed);
    s.write_charts([&web.value("version", "2")]);
    s.apply().succeeds();
    assert_eq!(live_version(s), "2");
}
