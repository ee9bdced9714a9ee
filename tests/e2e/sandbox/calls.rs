//! What a plugin can do once it is granted, as an action and as a waiter.

use super::*;

#[test]
fn an_action_changes_the_cluster_and_each_change_is_on_record() {
    let s = with_probe();
    let script = "kube create configmaps - made; kube patch configmaps - made; \
                  kube delete configmaps - made; kube wait-gone configmaps - made; \
                  kube delete configmaps - made; kube create configmaps - kept";
    s.write_charts([&acting("web", script)]);
    grant(
        &s,
        json!({"kube": [{"resources": ["configmaps"], "verbs": ["*"]}]}),
    );

    let output = apply(&s).args(["--output", "json"]).run();
    output.succeeds();
    assert_eq!(s.kube.names("configmaps", "by=probe"), ["kept"]);
    let change = |verb: &str, name: &str| json!({"chart": "web", "verb": verb, "resource": "configmaps", "namespace": s.namespace, "name": name});
    let changes = [
        ("create", "made"),
        ("patch", "made"),
        ("delete", "made"),
        ("create", "kept"),
    ];
    let plugins = &output.json()["result"]["plugins"];
    assert_eq!(
        plugins.as_array().map(Vec::len),
        Some(1),
        "{}",
        output.stdout
    );
    assert_eq!(
        plugins[0]["changes"],
        json!(changes.map(|(verb, name)| change(verb, name)))
    );
}

#[test]
fn an_action_wakes_when_a_watched_set_changes_and_when_an_object_is_ready() {
    let s = with_probe();
    let script = "kube watch configmaps - role=signal; kube wait-ready jobs.batch - late";
    s.write_charts([&acting("web", script)]);
    grant(
        &s,
        json!({"kube": [{"resources": ["configmaps", "jobs.batch"], "verbs": ["get", "list"]}]}),
    );

    let mut running = apply(&s).spawn();
    running.wait_for_output("watching 0");
    s.kube
        .apply(&config_map("signal").label("role", "signal").standalone());
    running.wait_for_output("changed to 1");
    assert_eq!(s.revision("web"), 0);
    s.kube.apply(&job("late").standalone());
    running.finish().succeeds();
}

#[test]
fn what_an_action_reads_is_masked_and_its_headers_stay_on_their_origin() {
    let s = with_probe();
    s.edit(
        "plugins/probe/plugin.toml",
        "[asks]",
        "[asks]\nrelease = true",
    );
    let second = HttpServer::start(|_| Response::ok("arrived"));
    let target = second.url("/");
    let first = HttpServer::start(move |_| Response::redirect(&target));
    let script = format!(
        "env TOKEN; values; objects ConfigMap; wasi print; http GET {}",
        first.url("/")
    );
    s.write_charts([&acting("web", &script)
        .value("colour", "teal")
        .value("password", "hunter2-hunter2")]);
    grant(
        &s,
        json!({"http": ["127.0.0.1:*"], "env": ["TOKEN"], "release": true}),
    );

    apply(&s)
        .env("TOKEN", "s3cr3t-t0ken")
        .run()
        .succeeds()
        .says("TOKEN is ")
        .never_says("s3cr3t-t0ken")
        .says("teal")
        .never_says("hunter2")
        .says("1 new, 0 previous")
        .says("in two pieces")
        .says("no line ending")
        .never_says("\x1b")
        .says("200 arrived");
    assert!(first.requests()[0].headers.contains_key("x-probe"));
    assert!(!second.requests()[0].headers.contains_key("x-probe"));
}

/// Defines `PLURAL.GROUP` for this scenario alone, and makes one object that asks for `verdict`.
fn widget(s: &Scenario, domain: &str, verdict: &str) -> String {
    let group = format!("{}.{domain}", s.namespace);
    let resource = format!("widgets.{group}");
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    s.kube.apply(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": resource},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    }));
    s.kube.apply(&json!({
        "apiVersion": format!("{group}/v1"),
        "kind": "Widget",
        "metadata": {"name": "w"},
        "verdict": verdict,
    }));
    resource
}

fn waiting_for(name: &str, entry: Value) -> Chart {
    Chart::new(name)
        .with(config_map(name))
        .set("wait.resources", json!([entry]))
}

#[test]
fn the_waiter_that_claims_a_type_is_asked_at_each_change_and_again_when_it_wishes() {
    let s = with_probe();
    let resource = widget(&s, "probe.example.org", "not yet");
    s.write_charts([&waiting_for(
        "web",
        json!({"type": resource, "name": "w", "with": {"do": "warn looking"}}),
    )]);

    let mut running = apply(&s).spawn();
    running.wait_for_output(&format!("the probe saw {resource}"));
    let widgets = format!("{}.probe.example.org/v1/widgets", s.namespace);
    s.kube.patch(&widgets, "w", json!({"verdict": "settling"}));
    let output = running.finish();
    assert_eq!(
        output.succeeds().stderr.matches("looking").count(),
        1,
        "{output}"
    );
}

#[test]
fn a_pinned_waiter_is_asked_though_a_neighbour_has_a_longer_claim() {
    let s = with_probe();
    let resource = widget(&s, "probe.example.org", "ready");
    install_probe(&s, "neighbour");
    let toml = format!("name = 'neighbour'\nversion = '1.0.0'\nclaims.waiter = ['{resource}']");
    s.write("plugins/neighbour/plugin.toml", toml);
    let pin = |chart: &Chart, digest: &str| {
        s.write_charts([chart]);
        s.add_document("armada-run/Plugin/v1", "probe", json!({"sha256": digest}));
        apply(&s).args(["--output", "json"]).run()
    };
    pin(&Chart::new("web"), &"ab".repeat(32))
        .exits(2)
        .says("is not the one that the site pins");

    let wasm = std::fs::read(s.path("plugins/probe/plugin.wasm")).unwrap();
    let web = waiting_for("web", json!({"type": resource, "name": "w"}));
    let result = pin(&web, &fetch::net::sha256_hex(&wasm)).succeeds().json();
    let used = result["result"]["plugins"].as_array().unwrap();
    assert_eq!(Vec::from_iter(used.iter().map(|it| &it["name"])), ["probe"]);
}

#[test]
fn an_object_that_is_being_deleted_is_not_ready_whatever_its_waiter_says() {
    let s = with_probe();
    let resource = widget(&s, "probe.example.org", "ready");
    let version = format!("{}.probe.example.org/v1", s.namespace);
    let own = Object::new(&version, "Widget", "own")
        .set("verdict", "ready")
        .set("metadata.finalizers", json!(["example.org/hold"]));
    s.write_charts([&waiting_for("web", json!({"type": resource, "name": "own"})).with(own)]);
    apply(&s).run().succeeds();

    let widgets = format!("{version}/widgets");
    s.kube.delete(&widgets, "own");
    let status = s.command("status").args(["--plugins", "plugins"]).run();
    s.kube
        .patch(&widgets, "own", json!({"metadata": {"finalizers": null}}));
    status.exits(1).says("Widget/own: is being deleted");
}

#[test]
fn a_named_waiter_can_fail_the_wait_but_cannot_write() {
    let s = with_probe();
    let resource = widget(&s, "unclaimed.example.org", "failed");
    let entry = |script: &str| json!({"type": resource, "name": "w", "plugin": "probe", "with": {"do": script}});
    s.write_charts([
        &waiting_for("judged", entry("")),
        &waiting_for("writing", entry("kube create configmaps - made")),
    ]);
    grant(
        &s,
        json!({"kube": [{"resources": ["configmaps"], "verbs": ["*"]}]}),
    );

    apply(&s)
        .run()
        .exits(1)
        .says(&format!("the probe saw {resource}"))
        .says("plugin `probe` may not create configmaps: a waiter only reads");
    assert!(!s.kube.exists("configmaps", "made"));
}

#[test]
fn a_waiter_needs_none_of_its_actions_grants_and_posts_only_in_an_apply() {
    let s = with_probe();
    s.edit(
        "plugins/probe/plugin.toml",
        r#"env = ["*"]"#,
        r#"env = ["FOR_THE_ACTION"]"#,
    );
    let resource = widget(&s, "probe.example.org", "ready");
    let server = HttpServer::start(|_| Response::ok(""));
    let with = json!({"do": format!("http POST {}", server.url("/"))});
    s.write_charts([&waiting_for(
        "web",
        json!({"type": resource, "name": "w", "with": with}),
    )]);
    grant(&s, json!({"http": ["127.0.0.1:*"]}));
    apply(&s).run().succeeds();
    let sent = server.requests().len();
    assert!(sent > 0);

    let status = s.command("status").args(["--plugins", "plugins"]).run();
    status
        .exits(1)
        .says("Widget/w: plugin `probe` may not POST")
        .says("site.yaml:");
    assert_eq!(server.requests().len(), sent);
}

on_every_backend!(a_failed_pre_action_disturbs_the_release_only_if_it_wrote_something);
fn a_failed_pre_action_disturbs_the_release_only_if_it_wrote_something(s: &Scenario) {
    install_probe(s, "probe");
    let web = Chart::new("web").with(config_map("web"));
    let apply_chart = |chart: &Chart| {
        s.write_charts([chart]);
        grant(
            s,
            json!({"kube": [{"resources": ["configmaps"], "verbs": ["get", "create"]}]}),
        );
        apply(s).run()
    };
    apply_chart(&web).succeeds();
    for (script, revision) in [
        ("kube get configmaps - web; fail on purpose", 1),
        ("kube create configmaps - proof; fail on purpose", 2),
    ] {
        let changed = web
            .clone()
            .value("version", "2")
            .set("upgrade.pre.run", run(script));
        apply_chart(&changed).exits(1).says("on purpose");
        apply_chart(&web).succeeds();
        assert_eq!(s.revision("web"), revision, "{script}");
    }
}
