//! The ways in which Helm 3 and 4 silently lose values or objects, unless they are driven with care.

use crate::support::*;

/// A chart whose ConfigMap `echo` holds its values as JSON.
fn echo() -> Chart {
    let template = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: echo}\ndata:\n  values: {{ toJson .Values | b64enc }}\n";
    Chart::new("echo")
        .file("values.yaml", "")
        .file("templates/echo.yaml", template)
}

fn echoed(s: &Scenario) -> Value {
    use base64::Engine;
    let text = s.kube.get("configmaps", "echo")["data"]["values"].take();
    serde_json::from_slice(
        &base64::engine::general_purpose::STANDARD
            .decode(text.as_str().unwrap())
            .unwrap(),
    )
    .unwrap()
}

fn apply_values(s: &Scenario, values: &Value) -> Output {
    s.write("values.yaml", json!({"schema": "armada/Chart/v2", "metadata": {"name": "echo"}, "data": {"values": values}}).to_string());
    s.command("apply").args(["--values", "values.yaml"]).run()
}

on_backends!(values_arrive_whole_and_in_no_argument: helm3, helm4);
fn values_arrive_whole_and_in_no_argument(s: &Scenario) {
    s.write_charts([&echo()]);
    // As compact JSON this is exactly 4096 bytes.
    let page = json!({"a": "x".repeat(4096 - 8)});
    apply_values(s, &page).succeeds();
    assert_eq!(echoed(s), page);
    let large = json!({"text": ["yes", "n", "0755", "12e45", "1.10"], "more than a pipe holds": "y".repeat(200_000)});
    apply_values(s, &large).succeeds();
    assert_eq!(echoed(s), large);
    assert!(s.helm_starts().iter().all(|line| !line.contains("12e45")));

    let odd = r#"chart:echo:values.odd="\u007f\u0085\u009f\u2028\u2029\ufeff\uffff\ud83d\ude00""#;
    s.command("apply")
        .args(["--set-json", odd])
        .run()
        .succeeds();
    assert_eq!(
        echoed(s),
        json!({"odd": "\u{7f}\u{85}\u{9f}\u{2028}\u{2029}\u{feff}\u{ffff}\u{1f600}"})
    );
    let long_key = format!("chart:echo:values.{}=1", "k".repeat(1100));
    s.assert_no_writes(|| {
        s.command("apply")
            .args(["--set", &long_key])
            .run()
            .exits(2)
            .says("too long");
    });
}

on_backends!(a_library_chart_never_replaces_a_release: helm3, helm4);
fn a_library_chart_never_replaces_a_release(s: &Scenario) {
    s.write_charts([&echo()]);
    s.apply().succeeds();
    s.write_charts([&echo().file(
        "Chart.yaml",
        "apiVersion: v2\nname: echo\nversion: 1.0.0\ntype: library\n",
    )]);
    s.apply().exits(2).says("library");
    assert!(s.kube.exists("configmaps", "echo"));
}

on_backends!(configmap_storage_is_read_and_written: helm3, helm4);
fn configmap_storage_is_read_and_written(s: &Scenario) {
    s.write_charts([&echo()]);
    let apply = |driver| s.command("apply").env("HELM_DRIVER", driver).run();
    apply("configmap").succeeds();
    apply("configmap").succeeds();
    assert_eq!(s.kube.names("configmaps", "owner=helm").len(), 1);
    assert!(s.kube.names("secrets", "owner=helm").is_empty());
    apply("sql").exits(2).says("HELM_DRIVER");
}

on_backends!(charts_and_hand_edits_that_helm_3_accepts_work: helm3, helm4);
fn charts_and_hand_edits_that_helm_3_accepts_work(s: &Scenario) {
    let sloppy = deployment("web").set("spec.replicaz", 3);
    let old_test = test_pod("old").annotation("helm.sh/hook", "test-failure");
    let web = Chart::new("web")
        .with(sloppy)
        .with(config_map("settings"))
        .with(old_test);
    s.write_charts([&web]);
    s.apply()
        .succeeds()
        .says("replicaz")
        .says("`test-failure` hook");
    s.kube.patch(
        "configmaps",
        "settings",
        json!({"data": {"version": "by hand"}}),
    );
    s.write_charts([&web.value("version", "2")]);
    s.apply().succeeds();
    assert_eq!(s.kube.get("configmaps", "settings")["data"]["version"], "2");
}

on_backends!(a_changed_subchart_is_seen_although_helm_does_not_store_it: helm3, helm4);
fn a_changed_subchart_is_seen_although_helm_does_not_store_it(s: &Scenario) {
    let write = |word: &str| {
        let inner = format!(
            "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: inner}}\ndata: {{word: {word}, random: r{{{{ randAlpha 8 }}}}}}\n"
        );
        let chart = echo().file(
            "charts/inner/Chart.yaml",
            "apiVersion: v1\nname: inner\nversion: 1.0.0\n",
        );
        s.write_charts([&chart.file("charts/inner/templates/inner.yaml", &inner)]);
    };
    let word = || s.kube.get("configmaps", "inner")["data"]["word"].take();
    write("old");
    s.helm(["install", &s.release("echo"), "./charts/echo"])
        .run()
        .succeeds();
    s.command("plan").arg("--exit-code").run().succeeds();
    write("new");
    s.apply().succeeds();
    assert_eq!((s.revision("echo"), word()), (2, "new".into()));
    // The rollback brings along a label that matches today's inputs, and old objects.
    s.helm(["rollback", &s.release("echo"), "1"])
        .run()
        .succeeds();
    s.apply().succeeds();
    assert_eq!((s.revision("echo"), word()), (4, "new".into()));
}

on_backends!(a_failed_hook_that_helm_leaves_behind_does_not_block_the_next_run: helm3, helm4);
fn a_failed_hook_that_helm_leaves_behind_does_not_block_the_next_run(s: &Scenario) {
    let chart = Chart::new("echo").with(
        job("seed")
            .hook("pre-install")
            .annotation("helm.sh/hook-delete-policy", "hook-succeeded"),
    );
    s.write_charts([&chart.clone().outcome(Outcome::Failed)]);
    s.apply().exits(1);
    assert!(s.kube.exists("jobs", "seed"));
    s.write_charts([&chart]);
    s.apply().succeeds();
    assert_eq!(s.statuses("echo"), ["failed", "deployed"]);
}

#[test]
fn a_killed_helm_is_recovered_from_at_once() {
    let s = Scenario::helm3();
    let chart = Chart::new("echo")
        .with(claim("data"))
        .with(job("gate").hook("post-install"));
    s.write_charts([&chart.clone().outcome(Outcome::NeverReady)]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the hook", || s.kube.exists("jobs", "gate"));
    let helm = rustix::process::Pid::from_raw(s.helm_processes().last().unwrap().0).unwrap();
    rustix::process::kill_process(helm, Signal::KILL).unwrap();
    run.finish().exits(1);
    assert_eq!(s.statuses("echo"), ["pending-install"]);
    let uid = s.kube.uid("persistentvolumeclaims", "data");
    s.write_charts([&chart]);
    s.apply().succeeds().says("interrupted");
    assert_eq!(s.statuses("echo"), ["failed", "deployed"]);
    assert_eq!(s.kube.uid("persistentvolumeclaims", "data"), uid);
}

#[test]
fn a_namespace_is_created_as_helm_would() {
    let s = Scenario::helm4();
    let namespace = format!("{}-new", s.namespace);
    s.write_charts([&echo().set("namespace", namespace.as_str())]);
    s.apply().succeeds();
    assert_eq!(
        s.kube.get("namespaces", &namespace)["metadata"]["labels"]["name"],
        namespace
    );
}

#[test]
fn a_bearer_token_is_helms_identity_too() {
    let s = Scenario::helm3();
    let rules =
        |resources: Value| json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["*"]}]);
    let kubeconfig = s.kubeconfig_with(
        "limited",
        rules(json!([
            "secrets",
            "leases",
            "pods",
            "jobs",
            "deployments",
            "daemonsets",
            "statefulsets",
            "replicasets"
        ])),
    );
    let config: Value = serde_saphyr::from_str(&s.read(kubeconfig)).unwrap();
    let token = config["users"][0]["user"]["token"].as_str().unwrap();
    s.write_charts([&echo()]);
    let run = s
        .command("apply")
        .args(["--bearer-token", token, "--lock-namespace", &s.namespace])
        .run();
    run.exits(1)
        .says("configmaps")
        .says("forbidden")
        .never_says(token);
    assert!(s.helm_starts().iter().all(|line| !line.contains(token)));
}

#[test]
fn the_cluster_is_reached_through_the_proxy_of_the_kubeconfig() {
    let s = Scenario::helm3();
    let direct: Value = serde_json::from_str(&s.read("kubeconfig")).unwrap();
    for (scheme, request) in [("http", "CONNECT 127."), ("socks5", "SOCKS 127.")] {
        let (proxy, mut config) = (Proxy::start(), direct.clone());
        config["clusters"][0]["cluster"]["proxy-url"] = proxy.url.replace("http", scheme).into();
        s.write("kubeconfig", config.to_string());
        s.armada(["releases", "--namespace", &s.namespace, "--backend", "helm"])
            .run()
            .succeeds();
        assert!(proxy.saw(request), "{scheme}");
    }
}
