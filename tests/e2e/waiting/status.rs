//! `armada-run status`, and what an unchanged run asks of the cluster.

use crate::support::*;

on_backends!(status_tells_revision_match_and_readiness_and_changes_nothing: helm3, tiller);
fn status_tells_revision_match_and_readiness_and_changes_nothing(s: &Scenario) {
    let web = Chart::new("web").with(deployment("web"));
    s.write_charts([&web]);
    s.command("status").run().exits(1).says("absent");
    s.apply().succeeds();
    let status = |code, matches: bool| {
        let mut found = Value::Null;
        s.assert_no_writes(|| {
            found = s
                .command("status")
                .args(["--output", "json"])
                .run()
                .exits(code)
                .json()
        });
        let chart = found["result"]["charts"][0].clone();
        assert_eq!(
            (&chart["revision"], &chart["matches"]),
            (&json!(1), &json!(matches)),
            "{found}"
        );
        chart["not_ready"].to_string()
    };
    assert_eq!(status(0, true), "[]");

    s.write_charts([&web.clone().value("version", "2")]);
    assert_eq!(status(1, false), "[]");

    s.write_charts([&web]);
    s.kube.set_outcome("app=web", Outcome::CrashLoop);
    s.kube.wait_for("deployments", "web", |web| {
        web["status"]["readyReplicas"].is_null()
    });
    let not_ready = status(1, true);
    assert!(
        not_ready.contains("Deployment/web: 0 of 1 pods are ready")
            && not_ready.contains("CrashLoopBackOff"),
        "{not_ready}"
    );
}

#[test]
fn unchanged_charts_share_one_list_of_each_type() {
    let s = Scenario::helm3();
    let charts = ["a", "b", "c"].map(|name| Chart::new(name).with(deployment(name)));
    s.write_charts(&charts);
    s.apply().succeeds();
    let requests = s.record_requests();
    s.apply().succeeds();
    let reads = |resource| {
        requests
            .all()
            .iter()
            .filter(|one| one.resource == resource && one.verb != "watch")
            .count()
    };
    // One list is compared with the releases, and the other begins the watch.
    assert_eq!((reads("deployments"), reads("pods")), (2, 0));
}
