//! Releases that someone else installed, changed or left half done.

use std::time::Instant;

use super::*;

on_helm3_and_tiller!(a_release_from_plain_helm_is_adopted_and_changes_by_hand_are_undone);
fn a_release_from_plain_helm_is_adopted_and_changes_by_hand_are_undone(s: &Scenario) {
    s.write_charts([&settings().value("version", "2").value("ratio", 1.0)]);
    s.write("overrides.yaml", "version: \"2\"\nratio: 1\n");
    by_hand(s, "install", "web", &["--values", "overrides.yaml"])
        .run()
        .succeeds();
    apply_as_planned(s, &[], "keep").succeeds();
    assert_eq!((s.revision("web"), s.helm_starts()), (1, vec![]));

    by_hand(s, "upgrade", "web", &["--set-string", "version=3"])
        .run()
        .succeeds();
    apply_as_planned(s, &[], "upgrade").succeeds();
    assert_eq!(live_version(s), "2");
    s.helm(["rollback", &s.release("web"), "2"])
        .run()
        .succeeds();
    assert_eq!(live_version(s), "3");
    s.apply().succeeds();
    assert_eq!(live_version(s), "2");
}

on_helm3_and_tiller!(a_foreign_release_of_another_chart_is_upgraded);
fn a_foreign_release_of_another_chart_is_upgraded(s: &Scenario) {
    s.write_chart(&settings().file("values.yaml", "version: \"0\"\n"));
    by_hand(s, "install", "web", &[]).run().succeeds();
    s.write_charts([&settings()]);
    s.apply().succeeds();
    assert_eq!(live_version(s), "1");
}

/// Leaves a hand-run upgrade pending in its hook.
fn pending_by_hand(s: &Scenario) -> Running {
    s.write_charts([&settings()
        .with(claim("data"))
        .with(job("gate").hook("post-upgrade"))]);
    s.apply().succeeds();
    let flags = ["--set-string", "version=2,outcome=never-ready"];
    let mut helm = by_hand(s, "upgrade", "web", &flags).spawn();
    helm.wait_until("its hook", || s.kube.exists("jobs", "gate"));
    helm
}

on_helm3_and_tiller!(someone_elses_upgrade_is_waited_for_and_then_decided_on);
fn someone_elses_upgrade_is_waited_for_and_then_decided_on(s: &Scenario) {
    let helm = pending_by_hand(s);
    planned(s, &[], "settle");
    let mut run = s.command("apply").spawn();
    run.wait_for_output("pending-upgrade");
    assert_eq!(s.statuses("web"), ["deployed", "pending-upgrade"]);
    s.kube.set_outcome("app=gate", Outcome::Succeeded);
    helm.finish().succeeds();
    run.finish().succeeds();
    assert_eq!((live_version(s), s.revision("web")), ("1".into(), 3));
}

on_helm3_and_tiller!(a_revision_that_stays_pending_past_the_timeout_is_written_over);
fn a_revision_that_stays_pending_past_the_timeout_is_written_over(s: &Scenario) {
    drop(pending_by_hand(s));
    s.kube.set_outcome("app=gate", Outcome::Failed);
    let uid = s.kube.uid("persistentvolumeclaims", "data");
    s.command("apply")
        .args(["--timeout", "12"])
        .run()
        .succeeds()
        .says("stuck in pending-upgrade");
    assert_eq!(
        (
            live_version(s),
            s.kube.uid("persistentvolumeclaims", "data")
        ),
        ("1".into(), uid)
    );
}

// Tiller changes nothing when a pre-delete hook fails.
on_backends!(a_half_finished_uninstall_is_not_undone: helm3, helm4);
fn a_half_finished_uninstall_is_not_undone(s: &Scenario) {
    s.write_charts([&settings().with(job("farewell").hook("pre-delete").outcome(Outcome::Failed))]);
    s.apply().succeeds();
    s.helm(["uninstall", &s.release("web")]).run().exits(1);
    s.command("apply")
        .args(["--timeout", "1"])
        .run()
        .exits(1)
        .says("release.uninstalling")
        .says("armada-run delete");
    planned(s, &["--timeout", "1"], "halt");
    assert_eq!(s.statuses("web"), ["uninstalling"]);
}

#[test]
fn an_uninstall_is_aged_from_its_start_by_the_servers_clock() {
    let s = &Scenario::helm3();
    let farewell = job("farewell").hook("pre-delete");
    s.write_charts([&settings().with(farewell.outcome(Outcome::NeverReady))]);
    s.apply().succeeds();
    let installed = Instant::now();
    wait_until("the release to age", || installed.elapsed().as_secs() >= 4);
    let began = Instant::now();
    let _uninstall = s.helm(["uninstall", &s.release("web")]).spawn();
    wait_until("the uninstall", || s.status("web") == "uninstalling");

    let library = tool(Tool::Faketime).with_file_name("../lib/faketime/libfaketimeMT.so.1");
    let apply = s.command("apply").args(["--timeout", "600"]);
    let apply = apply.env("LD_PRELOAD", library).env("FAKETIME", "+2h");
    let mut run = apply.env("DONT_FAKE_MONOTONIC", "1").spawn();
    run.wait_for_output("s for it to settle");
    let (output, oldest) = (run.output(), began.elapsed().as_secs() + 1);
    let (_, rest) = output.split_once("waiting up to ").unwrap();
    let left: u64 = rest.split(' ').next().unwrap().parse().unwrap();
    assert!(left + oldest >= 600, "{output}");
    let logged: jiff::Timestamp = output.split(' ').next().unwrap().parse().unwrap();
    assert!(logged.duration_since(jiff::Timestamp::now()).as_hours() >= 1);
}

on_backends!(a_revision_that_is_labelled_failed_and_pending_within_is_written_over: helm3, helm4);
fn a_revision_that_is_labelled_failed_and_pending_within_is_written_over(s: &Scenario) {
    drop(pending_by_hand(s));
    s.kube.set_outcome("app=gate", Outcome::Failed);
    let record = format!("sh.helm.release.v1.{}.v2", s.release("web"));
    let failed = json!({"metadata": {"labels": {"status": "failed"}}});
    s.kube.patch("secrets", &record, failed);
    let refused = by_hand(s, "upgrade", "web", &[]).run();
    refused.exits(1).says("in progress");
    s.apply().succeeds();
    assert_eq!((live_version(s), s.revision("web")), ("1".into(), 3));
}
