//! The observer `notify`, and the events that observers get.

use super::apply;
use crate::support::*;

const PASSWORD: &str = "hunter2-hunter2";

#[test]
fn a_webhook_is_told_of_each_outcome_and_of_a_signal_but_no_secret() {
    let s = Scenario::helm3();
    let hook = HttpServer::start(|_| Response::ok(""));
    let command = |name: &str, chart: &Chart| {
        s.write_charts([chart]);
        s.set_in_manifest(
            "notify",
            json!([{"plugin": "notify", "with": {"url_env": "HOOK"}}]),
        );
        let allow = json!({"http": [hook.address().to_string()], "env": ["HOOK"]});
        s.add_document("armada-run/Plugin/v1", "notify", json!({"allow": allow}));
        s.command(name).env("HOOK", hook.url("/T0/secret-path"))
    };
    let mut seen = 0;
    // The events since the last call are these, between the run's start and end.
    let mut told = |expected: &[&str]| {
        let bodies = hook.requests().split_off(seen).into_iter();
        let events =
            Vec::<Value>::from_iter(bodies.map(|it| serde_json::from_slice(&it.body).unwrap()));
        seen += events.len();
        let names = Vec::from_iter(events.iter().map(|it| it["event"].as_str().unwrap()));
        assert_eq!(
            names,
            [&["run.started"], expected, &["run.finished"]].concat()
        );
        events
    };
    let web = Chart::new("web")
        .with(deployment("web"))
        .with(config_map("web"))
        .value("password", PASSWORD);

    command("plan", &web).run().succeeds();
    command("apply", &web).run().succeeds();
    let events = told(&["chart.succeeded"]);
    assert_eq!(events[1]["chart"]["outcome"], "installed");
    assert_eq!(
        (&events[2]["ok"], &events[2]["manifest"]),
        (&json!(true), &json!("site"))
    );

    s.kube.delete("configmaps", "web");
    command("apply", &web).run().succeeds();
    told(&["chart.repaired"]);

    s.set_pod_logs(&format!("cannot log in with {PASSWORD}"));
    let crashing = web
        .clone()
        .outcome(Outcome::CrashLoop)
        .set("wait.give_up_after", 0);
    let flags = ["--rollback-on-failure", "--show-secrets"];
    command("apply", &crashing)
        .args(flags)
        .run()
        .exits(1)
        .says(PASSWORD);
    let events = json!(told(&["chart.failed", "chart.rolled-back"])).to_string();
    assert!(
        events.contains("cannot log in with ***") && !events.contains(PASSWORD),
        "{events}"
    );

    let mut running = command("apply", &web.clone().outcome(Outcome::NeverReady)).spawn();
    running.wait_until("revision 4 is written", || s.revision("web") == 4);
    running.signal(Signal::TERM);
    running.finish().exits(143);
    assert_eq!(told(&["chart.failed"])[2]["interrupted"], true);

    command("delete", &web).run().succeeds();
    assert_eq!(told(&["chart.succeeded"])[0]["command"], "delete");

    // A run that ends before its first chart, here on a source that is missing.
    command("apply", &web.set("source.location", "nowhere"))
        .run()
        .exits(2);
    assert_eq!(told(&[])[1]["ok"], false);
    apply(&s)
        .run()
        .exits(2)
        .says("reads HOOK, which is not set");
}
