//! The check that ends an apply, and `status`, which must agree with it.

use super::custom_type::{Type, ready};
use super::{glance, until_waiting};
use crate::support::*;

/// A chart whose wait covers only its Deployment `web`.
fn narrow(name: &str) -> Chart {
    Chart::new(name)
        .with(deployment("web"))
        .set("wait.labels", json!({"app": "web"}))
}

on_helm3_and_tiller!(what_the_labels_leave_out_fails_the_run_but_holds_up_no_chart);
fn what_the_labels_leave_out_fails_the_run_but_holds_up_no_chart(s: &Scenario) {
    let next = Chart::new("next").with(config_map("next"));
    let app = narrow("app").with(deployment("worker").outcome(Outcome::CrashLoop));
    s.write_site(&[sequenced([&app, &next])]);
    let apply = || {
        s.command("apply")
            .args(["--give-up-after", "1", "--rollback-on-failure"])
            .run()
    };
    apply()
        .exits(1)
        .says("in the final check")
        .says("Deployment/worker")
        .says("CrashLoopBackOff");
    assert_eq!(s.status("next"), "deployed");
    // A rerun writes nothing, and still does not pass.
    apply().exits(1).says("wait.gave-up");
    s.command("status").run().exits(1).says("Deployment/worker");

    let app = narrow("app").with(job("migrate").outcome(Outcome::Failed));
    s.write_site(&[sequenced([&app, &next])]);
    apply()
        .exits(1)
        .says("wait.failed")
        .says("Job/migrate: failed");
    assert_eq!(s.revision("app"), 2, "the final check causes no rollback");
    s.command("status").run().exits(1).says("Job/migrate");

    for resources in [json!([{"type": "deployment"}]), json!({"job": false})] {
        s.write_site(&[sequenced([
            &app.clone().set("wait.resources", resources),
            &next,
        ])]);
        s.apply().succeeds();
        s.command("status").run().succeeds();
    }
}

on_helm3_and_tiller!(a_chart_that_breaks_or_is_rolled_back_while_a_later_one_runs_fails);
fn a_chart_that_breaks_or_is_rolled_back_while_a_later_one_runs_fails(s: &Scenario) {
    let site = |version: &str, outcome| {
        let web = Chart::new("web").with(deployment("web"));
        let db = Chart::new("db").with(config_map("db"));
        let late = Chart::new("late").with(deployment("late")).outcome(outcome);
        let [db, late] = [db, late].map(|chart| chart.value("version", version));
        s.write_site(&[parallel([&web, &db]), parallel([&late])]);
    };
    site("1", Outcome::Ready);
    s.apply().succeeds();
    site("2", Outcome::NeverReady);
    let mut run = s.command("apply").args(["--give-up-after", "1"]).spawn();
    until_waiting(&mut run, s, "late");
    s.helm(["rollback", &s.release("db"), "1"]).run().succeeds();
    s.kube.set_outcome("app=web", Outcome::CrashLoop);
    s.kube.wait_for("deployments", "web", |web| {
        web["status"]["readyReplicas"].is_null()
    });
    run.wait_until("the new pod", || s.kube.list("pods", "app=late").len() == 2);
    s.kube.set_outcome("app=late", Outcome::Ready);
    run.finish()
        .exits(1)
        .says("Deployment/web")
        .says("release.race")
        .says("its latest is now revision 3")
        .says("2 failed");
}

on_helm3_and_tiller!(a_rollback_during_the_wait_fails_the_chart_and_stops_the_run);
fn a_rollback_during_the_wait_fails_the_chart_and_stops_the_run(s: &Scenario) {
    let app = Chart::new("app").with(deployment("app"));
    s.write_charts([&app]);
    s.apply().succeeds();
    let next = Chart::new("next").with(config_map("next"));
    s.write_site(&[
        parallel([&app.outcome(Outcome::NeverReady)]),
        parallel([&next]),
    ]);
    let mut run = s.command("apply").arg("--rollback-on-failure").spawn();
    until_waiting(&mut run, s, "app");
    s.helm(["rollback", &s.release("app"), "1"])
        .run()
        .succeeds();
    run.finish()
        .exits(1)
        .says("release.race")
        .never_says("upgraded to revision");
    assert_eq!((s.revision("app"), s.revision("next")), (3, 0));
}

on_helm3_and_tiller!(a_custom_resource_that_no_wait_names_counts_if_it_reports_readiness);
fn a_custom_resource_that_no_wait_names_counts_if_it_reports_readiness(s: &Scenario) {
    let widgets = Type::new(s, "Widget", "Namespaced");
    s.kube.apply(&widgets.definition().0);
    s.kube.list(&widgets.resource(), "");
    let app = Chart::new("app")
        .with(widgets.object("top"))
        .with(widgets.object("plain"));
    let app = app.with(widgets.object("resting").set("spec.suspend", true));
    let not_ready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    s.write_charts([&app]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the objects", || {
        s.kube.list(&widgets.resource(), "").len() == 3
    });
    widgets.report(s, "top", not_ready.clone());
    widgets.report(s, "resting", not_ready.clone());
    widgets.report(s, "plain", json!({"colour": "red"}));
    run.wait_for_output("Widget/top: Ready is False");
    widgets.report(s, "top", json!({"conditions": ready(None)}));
    run.finish()
        .succeeds()
        .says("wait.passed-over")
        .says("Widget/resting: is paused");

    // Of a release that the run does not write, only stuck or failed counts.
    widgets.report(s, "top", not_ready);
    glance(s).succeeds();
    s.command("status").run().succeeds();
    let stalled =
        json!([{"type": "Ready", "status": "False"}, {"type": "Stalled", "status": "True"}]);
    widgets.report(s, "top", json!({"conditions": stalled}));
    s.apply().exits(1).says("Widget/top: is stalled");
    s.command("status")
        .run()
        .exits(1)
        .says("Widget/top: is stalled");

    s.write_charts([&app.set("wait.resources", json!({widgets.name(): false}))]);
    s.apply().succeeds();
    s.kube.delete("customresourcedefinitions", &widgets.name());
}

#[test]
fn its_requests_do_not_grow_with_the_releases() {
    let s = Scenario::helm3();
    let chart = |name: &str| Chart::new(name).with(deployment(name)).with(claim(name));
    let mut charts = Vec::from_iter(["a", "b", "c", "d", "e"].map(chart));
    s.write_charts(&charts);
    s.apply().succeeds();
    let mut requests = s.record_requests();
    let mut reads = |command, resource| {
        s.command(command).run().succeeds();
        let all = requests.take().into_iter();
        all.filter(|one| one.resource == resource && one.verb != "watch" && !one.is_from_backend())
            .count()
    };
    // With nothing written and nothing waited for, there is no second look.
    assert!(reads("apply", "secrets") <= reads("status", "secrets"));
    charts.push(Chart::new("f").with(config_map("f")));
    s.write_charts(&charts);
    // The comparison and the wait each list them, at the charts' turns and in the final check.
    let lists = reads("apply", "persistentvolumeclaims");
    assert!((1..=4).contains(&lists), "{lists}");
}
