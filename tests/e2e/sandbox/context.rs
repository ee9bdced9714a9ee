//! The imports `context`, `mask` and `pod-log`, and the run's record of what a plugin read.

use super::*;

on_backends!(an_action_learns_the_revisions_and_whether_it_is_a_retry: helm3, tiller);
fn an_action_learns_the_revisions_and_whether_it_is_a_retry(s: &Scenario) {
    install_probe(s, "probe");
    s.edit(
        "plugins/probe/plugin.toml",
        "[asks]",
        "[asks]\nrelease = true",
    );
    let web = |version: &str| {
        Chart::new("web")
            .with(deployment("web"))
            .with(config_map("hook").hook("post-delete"))
            .file(
                "Chart.yaml",
                &format!(
                    "{{apiVersion: v1, name: web, version: {version}.0.0, appVersion: v{version}}}"
                ),
            )
            .value("version", version)
            .set("wait.give_up_after", 0)
            .set("upgrade.pre.run", run("history; context"))
    };
    let apply_chart = |chart: Chart| {
        s.write_charts([&chart]);
        grant(s, json!({"release": true}));
        apply(s).run()
    };
    apply_chart(web("1")).succeeds();
    apply_chart(web("2").outcome(Outcome::InvalidImage))
        .exits(1)
        .says(
            "revision 2 (web 2.0.0 v2) after 1 (web 1.0.0 v1), good 1 (web 1.0.0 v1), retry false",
        );
    apply_chart(web("3"))
        .succeeds()
        .says("revision 3 (web 3.0.0 v3) after 2 (web 2.0.0 v2), good 1 (web 1.0.0 v1), retry true")
        .says(r#"1 hooks, 0 CRDs, good values {"version":"1"}"#);
}

#[test]
fn a_log_needs_a_grant_of_its_own_and_all_that_was_read_is_on_record() {
    let s = with_probe();
    s.kube.apply(
        &secret("login")
            .set("data.password", "c2VjcmV0")
            .standalone(),
    );
    s.kube.apply(&pod("report").standalone());
    s.kube.wait_for("pods", "report", |pod| {
        pod["status"]["containerStatuses"].is_array()
    });
    s.set_pod_logs("the key is lantern-4711");
    let server = HttpServer::start(|_| Response::ok(""));
    let script = format!(
        "mask lantern-4711; try logs - report; try logs elsewhere report; try context; \
         kube get secrets - login; env TOKEN; http GET {}",
        server.url("/private")
    );
    s.edit(
        "plugins/probe/plugin.toml",
        r#"resources = ["*"]"#,
        r#"resources = ["*", "pods/log"]"#,
    );
    let apply_with = |name: &str, script: &str, resources: Value| {
        s.write_charts([&acting(name, script)]);
        let kube = json!([{"resources": resources, "verbs": ["*"]}]);
        grant(
            &s,
            json!({"kube": kube, "http": ["127.0.0.1:*"], "env": ["TOKEN"]}),
        );
        apply(&s).args(["--output", "json"]).run()
    };
    apply_with("wide", "logs - report", json!(["*"]))
        .exits(1)
        .says("may not get pods/log: the site has not granted that");
    apply_with("flood", "mask-flood", json!(["*"]))
        .exits(1)
        .says("log limit");

    let output = apply_with("web", &script, json!(["secrets", "pods/log"]));
    output
        .succeeds()
        .says("the key is ***")
        .never_says("lantern-4711");
    let mut record = output.json()["result"]["plugins"][0].take();
    record
        .as_object_mut()
        .unwrap()
        .retain(|key, _| key.ends_with('s'));
    let expected = json!({
        "calls": {"action": 1},
        "changes": [],
        "hosts": [server.address().to_string()],
        "variables": ["TOKEN"],
        "secrets": [format!("{}/login", s.namespace)],
        "refusals": [
            "may not get pods/log in namespace elsewhere: the site has not granted that",
            "may not read the release's values and objects: its plugin.toml does not ask for that",
        ],
    });
    assert_eq!(record, expected);
}
