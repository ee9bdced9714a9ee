//! Deployments, StatefulSets and DaemonSets.

use super::{glance, labelled, until_waiting};
use crate::support::*;

#[test]
fn an_old_ready_pod_does_not_vouch_for_a_bad_upgrade() {
    let s = Scenario::helm3();
    let lingering = stateful_set("db").pod_annotation(DELETE_DELAY, "2s");
    let charts = [
        Chart::new("web").with(deployment("web")),
        labelled(&s, Chart::new("old").v1().with(deployment("old")), "old"),
        labelled(&s, Chart::new("db").v1().with(lingering), "db"),
    ];
    s.write_charts(&charts);
    s.apply().succeeds();

    s.write_charts(&charts.map(|chart| chart.value("version", "2").outcome(Outcome::ImagePull)));
    let upgrade = s.command("apply").args(["--give-up-after", "1"]).run();
    upgrade
        .exits(1)
        .says("ImagePullBackOff")
        .says("event: Failed: Failed to pull image");
    assert_eq!(
        s.kube.get("deployments", "web")["status"]["readyReplicas"],
        1
    );

    let rerun = glance(&s);
    rerun.exits(1).says("wait.timeout");
    for object in ["Deployment/web", "Deployment/old", "StatefulSet/db"] {
        upgrade.says(&format!(
            "gave up after 1 s on {object}: 0 of 1 pods are ready"
        ));
        rerun.says(&format!("{object}: 0 of 1 pods are ready"));
    }
    assert_eq!(s.revision("web"), 2);
}

#[test]
fn an_invalid_image_fails_at_once_but_not_the_upgrade_that_mends_it() {
    let s = Scenario::helm3();
    let web = Chart::new("web")
        .with(deployment("web"))
        .with(daemon_set("agent"));
    let web = web.set("wait.give_up_after", 1);
    s.write_charts([&web.clone().outcome(Outcome::InvalidImage)]);
    s.apply()
        .exits(1)
        .says("wait.failed")
        .says("InvalidImageName");

    s.write_charts([&web.value("version", "2").value("delay", "2s")]);
    s.apply().succeeds().never_says("stuck:");
}

#[test]
fn pods_that_a_strategy_holds_back_are_named() {
    let s = Scenario::helm3();
    let on_delete = |name| stateful_set(name).set("spec.updateStrategy.type", "OnDelete");
    let partitioned = stateful_set("canary")
        .replicas(2)
        .set("spec.updateStrategy.rollingUpdate.partition", 1);
    let awaited = json!([{"type": "statefulset", "allow_async_updates": true}]);
    let charts = [
        Chart::new("canary")
            .with(partitioned)
            .set("wait.give_up_after", 2),
        Chart::new("manual")
            .with(on_delete("manual"))
            .set("wait.give_up_after", 2),
        Chart::new("async")
            .with(on_delete("async"))
            .set("wait.resources", awaited)
            .set("wait.give_up_after", 2),
        labelled(&s, Chart::new("pods").v1().with(on_delete("pods")), "pods"),
    ];
    s.write_charts(&charts);
    s.apply().succeeds().never_says("earlier revision");

    s.write_charts(&charts.map(|chart| chart.value("version", "2")));
    let mut run = s.command("apply").spawn();
    run.wait_for_output(
        "gave up after 2 s on StatefulSet/canary: 1 of 2 pods run an earlier revision",
    );
    run.wait_for_output(
        "gave up after 2 s on StatefulSet/manual: 1 of 1 pods run an earlier revision",
    );
    run.wait_for_output("StatefulSet/async: 1 of 1 pods run an earlier revision");
    s.kube.delete("pods", "async-0");
    run.finish()
        .exits(1)
        .says("lowers the partition of 1")
        .says("OnDelete")
        .says("[async] upgraded")
        .says("[pods] upgraded")
        .says("StatefulSet/pods: 1 of 1 pods run an earlier revision");
}

#[test]
fn trouble_is_shown_with_events_and_logs_and_may_pass() {
    let s = Scenario::helm3();
    s.set_pod_logs("connecting to the database\nconnection refused");
    let chart = Chart::new("app")
        .with(deployment("api").outcome(Outcome::CrashLoop))
        .with(stateful_set("db").outcome(Outcome::InitCrashLoop))
        .with(deployment("picky").set("spec.template.spec.nodeSelector.disk", "none"))
        .set(
            "drift.ignore",
            json!([{"kind": "Deployment", "name": "picky"}]),
        );
    s.write_charts([&chart]);
    let mut run = s.command("apply").spawn();
    for shown in [
        "stuck: Deployment/api",
        "container main: CrashLoopBackOff",
        "pod db-0: init container prepare: CrashLoopBackOff",
        "Unschedulable",
        "event: BackOff: Back-off restarting failed container",
        "log: connection refused",
    ] {
        run.wait_for_output(shown);
    }
    let quiet = s
        .command("apply")
        .args(["--no-pod-logs", "--give-up-after", "0"]);
    s.kube.set_outcome("app=db", Outcome::Ready);
    s.kube.set_outcome("app=api", Outcome::Ready);
    let anywhere = json!({"spec": {"template": {"spec": {"nodeSelector": null}}}});
    s.kube.patch("deployments", "picky", anywhere);
    run.finish().succeeds();

    s.kube.set_outcome("app=api", Outcome::CrashLoop);
    s.kube.wait_for("deployments", "api", |api| {
        api["status"]["readyReplicas"].is_null()
    });
    quiet
        .run()
        .exits(1)
        .says("CrashLoopBackOff")
        .never_says("connection refused");
}

#[test]
fn a_deleted_deployment_is_restored_and_never_ready_while_absent() {
    let s = Scenario::helm3();
    let web = Chart::new("web")
        .with(deployment("web"))
        .with(stateful_set("gate").outcome(Outcome::NeverReady));
    s.write_charts([&web.set("wait.give_up_after", 1)]);
    let mut run = s.command("apply").spawn();
    until_waiting(&mut run, &s, "web");
    s.kube.delete("deployments", "web");
    run.wait_for_output("Deployment/web: does not exist");
    s.kube.set_outcome("app=gate", Outcome::Ready);
    run.finish()
        .exits(1)
        .says("gave up after 1 s on Deployment/web: does not exist");

    s.command("status")
        .run()
        .exits(1)
        .says("Deployment/web: does not exist");
    s.apply().succeeds();
    assert_eq!(
        s.kube.get("deployments", "web")["status"]["readyReplicas"],
        1
    );
}

#[test]
fn min_ready_is_enough_unless_the_native_wait_asks_for_more() {
    let s = Scenario::helm3();
    let web = deployment("web").replicas(2).outcome(Outcome::NeverReady);
    let chart = Chart::new("web").with(web).set(
        "wait.resources",
        json!({"deployment": {"min_ready": "50%"}}),
    );
    s.write_charts([&chart]);
    let mut run = s.command("apply").spawn();
    until_waiting(&mut run, &s, "web");
    let pod = wait_for("a pod", || s.kube.names("pods", "app=web").pop());
    s.kube.patch(
        "pods",
        &pod,
        json!({"metadata": {"annotations": {OUTCOME: "ready"}}}),
    );
    run.finish().succeeds();

    s.write_charts([&chart.set("wait.native.enabled", true)]);
    glance(&s)
        .exits(1)
        .says("Deployment/web: 1 of 2 pods are ready")
        .says("event: Unhealthy");
}
