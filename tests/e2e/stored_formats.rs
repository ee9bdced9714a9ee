//! What one version of armada-run stores and the next must read: labels, digests, Tiller's
//! ConfigMap and signed bundles.
//!
//! The expected values and `tests/frozen` come from the binary of commit 363e0a7. Never change them
//! to make a test pass: another digest would upgrade every release of every user. Labels and fields
//! may be added, so no test asserts that there are no others.

use std::fs::{self, File};

use crate::support::*;

/// The frozen site's namespace and release prefix.
const FROZEN: &str = "frozen";

/// Each chart of the frozen site, and its `inputs` digest on Helm 3 and 4. That is 24 digits for
/// the release's namespace, name and chart, and 24 for its values.
const HELM_DIGESTS: [(&str, &str); 6] = [
    ("plain", "d7fb70a51011f0dcf816ad31ca3d163bab05538182722614"),
    ("nested", "7171f931f2e488438e3191935cfd0e9d82a43bb3246309df"),
    (
        "composed",
        "9b5b17be1c2cd269636fd5b1ca3d163bab05538182722614",
    ),
    ("sync", "cb946b26c4ec29fc1dff1c8eca3d163bab05538182722614"),
    ("text", "872b424ba3c3dc930e75e715d674dc155c5536a677853cd1"),
    (
        "numbers",
        "aaa83dcc9f07201eaa14f5ba6fa2e11e1ad804197a391035",
    ),
];

/// On Tiller the digest is of the chart alone, and three of these releases share a chart.
const TILLER_DIGESTS: [(&str, &str); 6] = [
    ("plain", "1410fda7f74d2701"),
    ("nested", "db3819e588cd0b4c"),
    ("composed", "fb050a067dd4bca8"),
    ("sync", "01443ab1214eec88"),
    ("text", "1410fda7f74d2701"),
    ("numbers", "1410fda7f74d2701"),
];

/// Writes the frozen site and empties its namespace. The digests include that namespace's name, so
/// tests take turns in it, across processes too: it is the caller's until the file is dropped.
fn claim_frozen_site(s: &Scenario) -> File {
    let turn = File::create(s.cluster.kubeconfig().with_file_name("frozen-site.lock")).unwrap();
    turn.lock().unwrap();
    let kube = s.kube.create_namespace(FROZEN);
    for resource in ["secrets", "configmaps", "jobs"] {
        for name in kube.names(resource, "") {
            kube.delete(resource, &name);
        }
    }
    kube.wait_until_gone("jobs", "db-sync");
    let site = repository("tests/frozen/site/.");
    s.program("cp")
        .arg("-R")
        .arg(site)
        .arg(".")
        .run()
        .succeeds();
    turn
}

fn tiller_config_map(s: &Scenario, release: &str) -> Value {
    let storage = s.kube.in_namespace(&s.tiller_namespace());
    storage.get("configmaps", &format!("armada-run.{release}"))
}

/// The JSON document in our ConfigMap for a Tiller release.
fn tiller_document(s: &Scenario, release: &str) -> Value {
    let config_map = tiller_config_map(s, release);
    serde_json::from_str(config_map["data"]["release.json"].as_str().unwrap()).unwrap()
}

/// The labels of a release whose latest revision is `revision`.
fn labels_in(s: &Scenario, namespace: &str, release: &str, revision: u32) -> Value {
    if s.backend == Backend::Tiller {
        return tiller_document(s, release)["marks"].take();
    }
    let secret = format!("sh.helm.release.v1.{release}.v{revision}");
    s.kube.in_namespace(namespace).get("secrets", &secret)["metadata"]["labels"].take()
}

/// The labels of the scenario's own release of the chart `web`.
fn web_labels(s: &Scenario) -> Value {
    labels_in(s, &s.namespace, &s.release("web"), s.revision("web"))
}

/// Asserts that `actual` has each field of `expected`.
#[track_caller]
fn assert_has(actual: &Value, expected: Value) {
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[key], value, "`{key}` of {actual:#}");
    }
}

/// A Service that passes rendering and that the API server refuses.
fn refused() -> Object {
    service("refused").set("spec.ports", json!([{"port": 70000}]))
}

/// Puts the frozen plugin in `plugins/frozen`.
fn copy_frozen_plugin(s: &Sandbox) {
    for file in ["plugin.toml", "plugin.wasm"] {
        let bytes = fs::read(repository("tests/plugins/frozen-1.0.0").join(file)).unwrap();
        s.write(format!("plugins/frozen/{file}"), bytes);
    }
}

/// Adds to the site the grant without which the frozen plugin does not load.
fn grant_frozen_plugin(s: &Sandbox) {
    let allow = json!({
        "kube": [{"resources": ["configmaps"], "verbs": ["create"]}],
        "http": ["example.org"],
        "env": ["A", "B"],
        "release": true,
    });
    s.add_document("armada-run/Plugin/v1", "frozen", json!({"allow": allow}));
}

fn frozen_action(script: &str) -> Value {
    json!([{"plugin": "frozen", "with": {"do": script}}])
}

on_every_backend!(an_install_writes_the_same_digests_and_labels);
fn an_install_writes_the_same_digests_and_labels(s: &Scenario) {
    let _turn = claim_frozen_site(s);
    let mut requests = s.record_requests();
    s.apply().succeeds();

    let labels = |chart| labels_in(s, FROZEN, &format!("{FROZEN}-{chart}"), 1);
    let digests = match s.backend {
        Backend::Helm3 | Backend::Helm4 => HELM_DIGESTS,
        Backend::Tiller => TILLER_DIGESTS,
    };
    for (chart, digest) in digests {
        let expected = json!({
            "armada-run/inputs": format!("1-{digest}"),
            "armada-run/prefix": "frozen",
            "armada-run/manifest": "frozen-site",
            "armada-run/lock": "1-cb2d2e5fde56755a",
        });
        assert_has(&labels(chart), expected);
    }
    assert_has(
        &labels("sync"),
        json!({"armada-run/protected": "true", "armada-run/job-af484e3f2d33d8df": "1"}),
    );
    // Under another name, the Lease would not keep an older version's run out.
    let lease = "/namespaces/kube-system/leases/armada-run-frozen";
    let is_lease = |request: &ApiRequest| request.uri.split('?').next().unwrap().ends_with(lease);
    wait_until(lease, || requests.take().iter().any(is_lease));
}

on_every_backend!(releases_that_an_earlier_version_stored_are_unchanged);
fn releases_that_an_earlier_version_stored_are_unchanged(s: &Scenario) {
    let _turn = claim_frozen_site(s);
    let (file, namespace) = match s.backend {
        Backend::Helm3 => ("helm3.json", FROZEN.to_owned()),
        Backend::Helm4 => ("helm4.json", FROZEN.to_owned()),
        Backend::Tiller => ("tiller.json", s.tiller_namespace()),
    };
    let records = fs::read(repository("tests/frozen/records").join(file)).unwrap();
    for record in serde_json::from_slice::<Vec<Value>>(&records).unwrap() {
        s.kube.in_namespace(&namespace).apply(&record);
    }

    // The Job of `sync` is not restored, so only its label can tell that it completed.
    for (chart, _) in HELM_DIGESTS.iter().filter(|(chart, _)| *chart != "sync") {
        let stored = s.helm(["get", "manifest", &format!("{FROZEN}-{chart}")]);
        let stored = stored.env("HELM_NAMESPACE", FROZEN).run();
        s.program(tool(Tool::Kubectl))
            .args(["create", "--namespace", FROZEN, "--filename", "-"])
            .env("KUBECONFIG", s.cluster.kubeconfig())
            .stdin(stored.succeeds().stdout.clone())
            .run()
            .succeeds();
    }
    let output = s.command("apply").args(["--output", "json"]).run();
    let result = output.succeeds().json();
    let charts = result["result"]["charts"].as_array().unwrap();
    assert_eq!(charts.len(), HELM_DIGESTS.len());
    for chart in charts {
        // An adopted release is unchanged too, but for another reason.
        assert_has(
            chart,
            json!({"outcome": "unchanged", "reason": "nothing changed", "revision": 1}),
        );
    }
    assert_eq!(s.helm_starts(), [""; 0]);
}

on_every_backend!(an_adopted_release_is_labelled_with_its_revision);
fn an_adopted_release_is_labelled_with_its_revision(s: &Scenario) {
    s.write_charts([&Chart::new("web").with(config_map("web"))]);
    // A name that no label can hold is stored as its digest.
    s.edit("site.yaml", "name: site", "name: the whole site");
    let release = s.release("web");
    let install = s.helm(["install", "--namespace", &s.namespace]);
    let install = match s.backend {
        Backend::Helm3 | Backend::Helm4 => install,
        Backend::Tiller => install.arg("--name"),
    };
    install.args([&release, "./charts/web"]).run().succeeds();
    s.apply().succeeds();
    assert_has(
        &web_labels(s),
        json!({"armada-run/adopted": "1", "armada-run/manifest": "a01f0ce05bcaea27"}),
    );
}

on_every_backend!(unfinished_work_is_labelled);
fn unfinished_work_is_labelled(s: &Scenario) {
    copy_frozen_plugin(s);
    let fail_to_apply = |chart: &Chart| {
        s.write_charts([chart]);
        grant_frozen_plugin(s);
        s.command("apply")
            .args(["--plugins", "plugins"])
            .run()
            .exits(1);
        web_labels(s)
    };
    let web = Chart::new("web")
        .with(config_map("web"))
        .set("install.post.run", frozen_action("fail on purpose"));
    assert_has(
        &fail_to_apply(&web),
        json!({"armada-run/due": "post-install"}),
    );

    let web = web.value("version", "2").set(
        "upgrade.pre.run",
        frozen_action("kube create configmaps - proof; fail on purpose"),
    );
    assert_has(&fail_to_apply(&web), json!({"armada-run/disturbed": "1"}));

    let web = web
        .with(refused())
        .set("upgrade.pre.run", json!([]))
        .set("upgrade.post.run", frozen_action("say done"))
        .set("upgrade.options.recreate_pods", true);
    let due = match s.backend {
        Backend::Helm3 | Backend::Helm4 => "restart.post-install.post-upgrade",
        // Tiller recreates pods itself.
        Backend::Tiller => "post-install.post-upgrade",
    };
    assert_has(&fail_to_apply(&web), json!({"armada-run/due": due}));
}

on_every_backend!(an_unfinished_purge_is_labelled);
fn an_unfinished_purge_is_labelled(s: &Scenario) {
    let hook = job("farewell")
        .hook("pre-delete")
        .outcome(Outcome::NeverReady);
    s.write_charts([&Chart::new("web").with(refused()).with(hook)]);
    s.apply().exits(1);
    let mut run = s.command("apply").arg("--purge-failed").spawn();
    run.wait_until("the delete hook", || s.kube.exists("jobs", "farewell"));
    assert_has(&web_labels(s), json!({"armada-run/purging": "1"}));
    s.kube.set_outcome("app=farewell", Outcome::Succeeded);
    run.finish().exits(1);
}

#[test]
fn tillers_config_map_records_a_write_and_how_it_ended() {
    let s = Scenario::tiller();
    let release = s.release("web");
    let web = Chart::new("web").with(config_map("web"));
    s.write_charts([&web]);
    s.apply().succeeds();
    assert_has(
        &tiller_config_map(&s, &release)["metadata"]["labels"],
        json!({"armada-run/marks": "tiller"}),
    );
    let is_time = |value: &Value| value.as_str().unwrap().parse::<jiff::Timestamp>().is_ok();
    let installed = tiller_document(&s, &release);
    assert!(is_time(&installed["installed"]), "{installed:#}");
    assert_has(&installed, json!({"ended": null, "attempt": null}));

    let hook = job("gate").hook("pre-upgrade").outcome(Outcome::NeverReady);
    s.write_charts([&web.with(hook)]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the hook", || s.kube.exists("jobs", "gate"));
    let attempt = tiller_document(&s, &release)["attempt"].take();
    let expected = json!({
        "namespace": s.namespace,
        "revision": 2,
        "installs": false,
        "waits": false,
        "jobs": [[s.namespace, "gate"]],
    });
    assert_has(&attempt, expected);
    assert_has(&attempt["marks"], json!({"armada-run/manifest": "site"}));
    assert!(is_time(&attempt["began"]), "{attempt:#}");
    // The seconds that are left of the chart's timeout.
    assert!(
        matches!(attempt["timeout"].as_u64(), Some(1..=120)),
        "{attempt:#}"
    );

    s.kube.set_outcome("app=gate", Outcome::Failed);
    run.finish().exits(1);
    assert_has(
        &tiller_document(&s, &release),
        json!({"installed": installed["installed"], "ended": 2, "attempt": null}),
    );
}

/// Writes the signed bundle `plugins/`, and the key pair `test-only.key` and `test-only.pub`.
fn copy_frozen_bundle(s: &Sandbox) {
    copy_frozen_plugin(s);
    let frozen = |file| fs::read(repository("tests/frozen/bundle").join(file)).unwrap();
    for file in ["plugins.lock", "plugins.lock.sig"] {
        s.write(format!("plugins/{file}"), frozen(file));
    }
    for file in ["test-only.key", "test-only.pub"] {
        s.write(file, frozen(file));
    }
}

#[test]
fn a_bundle_that_an_earlier_version_signed_verifies_and_runs() {
    let s = Scenario::helm3();
    copy_frozen_bundle(&s);
    let trust = ["--trust", "test-only.pub"];
    s.armada(["plugin", "verify", "plugins"])
        .args(trust)
        .run()
        .succeeds();
    s.armada(["plugin", "lock", "plugins", "--check"])
        .run()
        .succeeds();

    let action = frozen_action("kube create configmaps - proof");
    s.write_charts([&Chart::new("web")
        .with(config_map("web"))
        .set("install.pre.run", action)]);
    grant_frozen_plugin(&s);
    let flags = ["--plugins", "plugins", "--output", "json"];
    let output = s.command("apply").args(flags).args(trust).run();
    let expected = json!({
        "name": "frozen",
        "digest": "532cdbd982c52dc46847b7c754d2947b31d3f159daf1ba77dbc2590bc4cecc42",
        "signer": "sha256:d11ec4e8faa31ee387180da18245bc90e204f2f6e14a88eea11ffedc86b4659b",
    });
    assert_has(&output.succeeds().json()["result"]["plugins"][0], expected);
    assert!(s.kube.exists("configmaps", "proof"));
}

#[test]
fn a_key_that_an_earlier_version_made_gives_the_same_signature() {
    let s = Sandbox::new();
    copy_frozen_bundle(&s);
    let files = ["plugins/plugins.lock", "plugins/plugins.lock.sig"];
    let frozen = files.map(|file| s.read(file));
    for file in files {
        fs::remove_file(s.path(file)).unwrap();
    }
    s.armada(["plugin", "lock", "plugins"]).run().succeeds();
    s.armada(["plugin", "sign", "plugins", "--key", "test-only.key"])
        .env("COSIGN_PASSWORD", "frozen")
        .run()
        .succeeds();
    assert_eq!(files.map(|file| s.read(file)), frozen);
}

#[test]
fn a_released_copy_of_an_embedded_plugin_keeps_its_grant_unless_it_is_changed() {
    let s = &Scenario::helm3();
    let folder = "tests/frozen/update-actions";
    s.copy_from_repository(folder);
    let chart = Chart::new("web")
        .with(job("migrate"))
        .set("upgrade.pre.delete", json!([{"type": "job"}]));
    let apply = || s.command("apply").args(["--plugins", "tests/frozen"]).run();
    for version in ["1", "2"] {
        s.write_charts([&chart.clone().value("version", version)]);
        apply().succeeds().says("an older copy");
    }
    s.edit(&format!("{folder}/plugin.toml"), "\"pods\"", "\"secrets\"");
    apply().exits(2).says("plugin.not-granted");
}
