//! The routes against a real cluster, and the life of their runs.

use super::{serve, web};
use crate::support::*;

on_backends!(every_route_answers_in_armadas_shape: helm4, tiller);
fn every_route_answers_in_armadas_shape(s: &Scenario) {
    const PASSWORD: &str = "correct-horse-battery";
    let chart = web()
        .with(test_pod("check"))
        .set("test.enabled", false)
        .value("db.password", PASSWORD);
    s.write_charts([&chart]);
    let server = serve(s, &[]);
    let (release, site) = (s.release("web"), s.read("site.yaml"));
    let lists = |install: &[&str], upgrade: &[&str]| json!({"install": install, "upgrade": upgrade, "diff": [], "purge": [], "protected": []});

    let dry = server.post_yaml(
        "apply?dry_run=True&wait=False&tiller_host=x&timeout=0",
        &site,
    );
    assert_eq!(dry.is(200).json()["message"], lists(&[&release], &[]));
    assert_eq!(s.revision("web"), 0);
    let installed = server.post_yaml("apply", &site).is(200).json();
    assert_eq!(installed["message"], lists(&[&release], &[]));
    assert_eq!(
        installed["armada_run"]["result"]["charts"][0]["outcome"],
        "installed"
    );
    // As `armada --api apply --set` sends them.
    let mut documents = manifest::yaml::parse_stream(&site).unwrap();
    documents[0]["data"]["values"]["version"] = "2".into();
    let upgraded = server.post_yaml("apply", &to_yaml(&documents.into()));
    assert_eq!(upgraded.is(200).json()["message"], lists(&[], &[&release]));

    let listed = server.get(&format!("releases?namespace={}", s.namespace));
    assert_eq!(
        listed.is(200).json()["releases"],
        json!({&s.namespace: [&release]})
    );
    let version = if s.backend == Backend::Tiller {
        "v2.17.0"
    } else {
        "Helm"
    };
    assert_eq!(
        server.get("status").is(200).json()["tiller"],
        json!({"state": true, "version": version})
    );

    let tested = server.get(&format!("test/{}/{release}?cleanup=true", s.namespace));
    assert_eq!(
        tested.is(200).json()["result"],
        format!("PASSED: {release}")
    );
    server
        .get(&format!("test/{release}-not"))
        .is(200)
        .says("FAILED")
        .says("MESSAGE: Test Fail");
    server.get("test/a%2Fb/c").is(400);
    let tests = |route| server.post_yaml(route, &site).is(200).json()["tests"].take();
    assert_eq!(
        tests("tests"),
        json!({"passed": [], "skipped": [&release], "failed": []})
    );
    assert_eq!(
        tests("tests?enable_all=1&cleanup=1")["passed"],
        json!([&release])
    );
    assert_eq!(
        server.post_yaml("tests", "a: [").is(400).json()["reason"],
        "Validation"
    );

    let rollback = |query| {
        server
            .request("POST", &format!("rollback/{release}?{query}"))
            .send()
    };
    rollback("dry_run=true").is(200);
    rollback("version=9").is(400).says("no revision 9");
    assert_eq!(s.revision("web"), 2);
    rollback("version=1&wait=true")
        .is(200)
        .says(&format!("Rollback of {release} complete."));
    assert_eq!(s.revision("web"), 3);

    let misspelt = site.replace("chart_groups", "chart_grups");
    server
        .post_yaml("apply", &misspelt)
        .is(400)
        .says("request body:")
        .says("chart_grups");
    server
        .post_yaml("apply?wait=perhaps", &site)
        .is(400)
        .says("`wait`");
    server
        .post_yaml("apply?target_manifest=other", &site)
        .is(400);
    server
        .request("POST", "apply")
        .json(json!({}))
        .send()
        .is(400)
        .says("hrefs");
    server
        .request("POST", "apply")
        .body("text/plain", &site)
        .send()
        .is(415);
    let broken = chart.file("templates/bad.yaml", "{{ fail .Values.db.password }}");
    s.write_charts([&broken]);
    let failed = server.post_yaml("apply", &s.read("site.yaml"));
    failed
        .is(500)
        .says("Failed to apply manifest: ")
        .never_says(PASSWORD);
    assert_eq!(failed.json()["armada_run"]["exit_code"], 1);

    server
        .get("metrics")
        .is(200)
        .says("armada_apply_attempt_total{manifest=\"site\"} 3\n")
        .says("armada_apply_failure_total{manifest=\"site\"} 1\n")
        .says("armada_apply_attempt_inprogress{manifest=\"\"} 0\n")
        .says("armada_apply_duration_seconds_bucket{manifest=\"site\",le=\"10.0\"}");
    let log = server.process.output();
    assert!(
        log.contains("POST /api/v1.0/apply 500") && log.contains("user=\"token-file\""),
        "{log}"
    );
    assert!(
        !log.contains(PASSWORD) && !log.contains(ApiServer::TOKEN),
        "{log}"
    );
}

#[test]
fn runs_outlive_their_clients_go_side_by_side_and_stop_at_sigterm() {
    let s = Scenario::helm3();
    s.write("etc/armada.conf", "[DEFAULT]\nlock_acquire_timeout = 1\n");
    let mut server = serve(
        &s,
        &["--max-requests", "2", "--lock-namespace", &s.namespace],
    );
    let site = |prefix: &str, chart: &Chart| {
        s.write_site_for(prefix, &s.namespace, &[parallel([chart])]);
        s.read("site.yaml")
    };
    let slow = |name: &str| {
        Chart::new(name)
            .with(deployment(name))
            .outcome(Outcome::NeverReady)
    };
    let begin = |site: &str| {
        server
            .request("POST", "apply")
            .header("accept", "text/event-stream")
            .yaml(site)
            .begin()
    };
    let has_pod = |count| wait_until("a pod", || s.kube.list("pods", "").len() == count);
    let (first, other) = (site(&s.prefix, &slow("first")), site("other", &web()));

    let hangs_up = begin(&first);
    has_pod(1);
    drop(hangs_up);
    server
        .post_yaml("apply", &first)
        .is(409)
        .says("Unable to acquire lock before timeout");
    server.post_yaml("apply", &other).is(200);
    server
        .get("metrics")
        .says("armada_apply_attempt_inprogress{manifest=\"\"} 1\n");

    let waits = begin(&site("third", &slow("third")));
    has_pod(2);
    server
        .post_yaml("apply", &other)
        .is(503)
        .says("--max-requests");
    server.post_yaml("validatedesign", &other).is(200);

    let is_first = |pod: &Value| {
        pod["metadata"]["name"]
            .as_str()
            .unwrap()
            .starts_with("first")
    };
    let pod = s.kube.list("pods", "").into_iter().find(is_first).unwrap();
    let labels = pod["metadata"]["labels"].as_object().unwrap();
    s.kube.set_outcome(
        &format!(
            "pod-template-hash={}",
            labels["pod-template-hash"].as_str().unwrap()
        ),
        Outcome::Ready,
    );
    wait_until("the run whose client left", || {
        server
            .get("metrics")
            .body
            .contains("armada_chart_handle_failure_total{chart=\"first\",manifest=\"site\"} 0")
    });

    // A run leaves no watch or connection behind.
    let before = server.descriptors();
    for _ in 0..8 {
        server.post_yaml("apply", &first).is(200);
    }
    wait_until("descriptors to be closed", || {
        server.descriptors() <= before + 2
    });

    server.process.signal(Signal::TERM);
    HttpAnswer::read(waits)
        .is(200)
        .says("event: progress")
        .says("event: result")
        .says("run.interrupted")
        .says("\"status\":503");
    server.process.finish().exits(143);
    assert_eq!(s.kube.names("leases", ""), [] as [&str; 0]);
}

#[test]
fn the_example_role_lets_the_server_deploy_the_shop() {
    const EXAMPLE: &str = "examples/server/deployment.yaml";
    let s = Scenario::helm3();
    crate::shop::copy_shop(&s);
    s.copy_from_repository("examples/server");
    s.edit(EXAMPLE, "shop", &s.namespace);
    s.program(tool(Tool::Kubectl))
        .args(["apply", "--filename", EXAMPLE])
        .run()
        .succeeds();

    // The simulated pod runs nothing, so this does what its container would.
    let pod = &s.kube.list("deployments", "")[0]["spec"]["template"]["spec"];
    let account = s
        .kube
        .service_account(pod["serviceAccountName"].as_str().unwrap());
    must(account.write_kubeconfig(&s.path("kubeconfig")));
    let arguments = pod["containers"][0]["args"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str);
    let arguments =
        arguments.filter(|it| !it.starts_with("--listen=") && !it.starts_with("--token-file="));
    let command = s
        .armada(arguments)
        .args(["--allow-path", "."])
        .current_dir(s.path("examples/shop"));
    let server = ApiServer::with_token_file(&s, command);

    let site = s.read("examples/shop/site.yaml");
    server
        .post_yaml("apply", &site)
        .is(200)
        .never_says("forbidden");
    assert_eq!(s.status("web"), "deployed");
    server.get("status").is(200);
    server
        .get(&format!("releases?namespace={}", s.namespace))
        .is(200)
        .says(&s.release("web"));
    server
        .get("releases?namespace=kube-system")
        .is(500)
        .says("forbidden");
}

#[test]
fn a_design_is_validated_with_the_servers_plugins() {
    let s = &Scenario::helm3();
    s.copy_from_repository("plugins/http");
    let server = serve(s, &["--plugins", "plugins"]);
    let action = json!([{"plugin": "missing"}]);
    s.write_charts([&web().set("upgrade.pre.run", action)]);
    let answer = server.post_yaml("validatedesign", &s.read("site.yaml"));
    answer.is(400).says("plugin.unknown");
}
