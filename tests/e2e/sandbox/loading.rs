//! A plugin, a grant or a `with` that is wrong ends the run before anything changes.

use super::*;

#[track_caller]
fn refused(s: &Scenario, message: &str) -> Output {
    let output = apply(s).run();
    output.exits(2).says(message);
    output
}

/// The probe with a name in it changed, to another of the same length.
fn rewritten(old: &str, new: &str) -> Vec<u8> {
    let mut wasm = std::fs::read(repository("tests/plugins/probe/plugin.wasm")).unwrap();
    for at in 0..wasm.len() {
        if wasm[at..].starts_with(old.as_bytes()) {
            wasm[at..at + new.len()].copy_from_slice(new.as_bytes());
        }
    }
    wasm
}

#[test]
fn a_file_that_cannot_be_a_plugin_is_refused() {
    let s = with_probe();
    s.write_charts([&acting("web", "")]);
    s.assert_no_writes(|| {
        for (wasm, message) in [
            (
                b"version https://git-lfs.example".to_vec(),
                "is not a WebAssembly component",
            ),
            (b"\0asm\x01\0\0\0".to_vec(), "is a core module"),
            (b"\0asm\x0d\0\x01\0".to_vec(), "exports none of"),
            (rewritten("@1.0.0", "@1.0.0")[..5000].to_vec(), "is damaged"),
            (
                rewritten("@1.0.0", "@2.0.0"),
                "is built for version `2.0.0` of the plugin interface",
            ),
            (
                rewritten("wasi:sockets/", "wasi:sprocks/"),
                "which plugins do not get",
            ),
            (
                rewritten("plugin/action@", "plugin/mutant@"),
                "does not export `action`",
            ),
            (
                rewritten("plugin/waiter@", "plugin/mutant@"),
                "does not export `waiter`",
            ),
        ] {
            s.write("plugins/probe/plugin.wasm", wasm);
            refused(&s, message).says("plugin `probe`");
        }
        s.edit("plugins/probe/plugin.toml", "version =", "versoin =");
        refused(&s, "unknown field `versoin`").says("plugins/probe/plugin.toml:2:1");
    });
}

#[test]
fn every_wrong_use_is_reported_at_once() {
    let s = with_probe();
    let calling =
        |name: &str, action: Value| acting(name, "").set("upgrade.post.run", json!([action]));
    s.write_charts([
        &calling("typo", json!({"plugin": "prove"})),
        &calling(
            "settings",
            json!({"plugin": "probe", "with": {"check": "fail no such colour"}}),
        ),
        &calling(
            "nosy",
            json!({"plugin": "probe", "with": {"check": "env TOKEN"}}),
        ),
        &calling("wrong-kind", json!({"plugin": "helm-repo"})),
    ]);
    grant(&s, json!({"env": ["TOKEN"]}));
    s.assert_no_writes(|| {
        refused(&s, "did you mean `probe`?")
            .says("plugin `probe`: no such colour")
            .says("may use only the log and the clock while it checks its settings")
            .says("plugin `helm-repo` does not export `action`")
            .says("site.yaml:");
    });
}

#[test]
fn the_document_in_the_error_is_the_grant_that_was_missing() {
    let s = with_probe();
    s.edit(
        "plugins/probe/plugin.toml",
        "[asks]",
        "[asks]\nrelease = true",
    );
    let with = json!({"do": "values; env TOKEN", "needs_env": "TOKEN", "needs_url": "https://probe.test/x"});
    s.write_charts([&acting("web", "").set(
        "install.pre.run",
        json!([{"plugin": "probe", "with": with}]),
    )]);

    let output = apply(&s).args(["--output", "json"]).run();
    let error = &output.exits(2).json()["errors"][0];
    assert_eq!(error["code"], "plugin.not-granted");
    let lines: Vec<_> = error["details"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(Value::as_str)
        .collect();
    assert!(lines.contains(&"    http: [probe.test]"), "{lines:?}");
    s.write(
        "site.yaml",
        format!("{}\n{}\n", s.read("site.yaml"), lines.join("\n")),
    );
    let unset = "plugin `probe` reads TOKEN, which is not set";
    let plan = || apply(&s).arg("--dry-run");
    plan().run().succeeds().says(unset);
    plan()
        .env("TOKEN", "t0ken")
        .run()
        .succeeds()
        .never_says(unset);
    apply(&s).run().succeeds().says("TOKEN is unset");
}

#[test]
fn a_grant_that_makes_no_sense_or_pins_other_code_is_refused() {
    let s = with_probe();
    for (data, message) in [
        (
            json!({"sha256": "ab".repeat(32)}),
            "is not the one that the site pins",
        ),
        (
            json!({"allow": {"http": ["https://example.org"]}}),
            "https://example.org",
        ),
        (
            json!({"allow": {"kube": [{"resources": ["pods/exec"], "verbs": ["get"]}]}}),
            "subresource",
        ),
        (
            json!({"allow": {"kube": [{"resources": ["jobs"], "verbs": ["get"]}]}}),
            "`jobs` is not a type's full name",
        ),
    ] {
        s.write_charts([&acting("web", "")]);
        s.add_document("armada-run/Plugin/v1", "probe", data);
        refused(&s, message).says("site.yaml:");
    }
}

#[test]
fn a_grant_for_a_plugin_that_is_not_loaded_draws_a_warning() {
    let s = with_probe();
    s.write_charts([&Chart::new("web")]);
    s.add_document(
        "armada-run/Plugin/v1",
        "prove",
        json!({"sha256": "ab".repeat(32)}),
    );
    apply(&s)
        .arg("--dry-run")
        .run()
        .succeeds()
        .says("no plugin named `prove` is loaded")
        .says("did you mean `probe`?");
}

#[test]
fn two_plugins_cannot_share_a_claim() {
    let s = with_probe();
    install_probe(&s, "twin");
    s.edit(
        "plugins/twin/plugin.toml",
        "name = \"probe\"",
        "name = \"twin\"",
    );
    s.write_charts([&acting("web", "")]);
    refused(&s, "plugins `probe` and `twin` both claim").says("`*.probe.example.org`");
}

#[test]
fn a_namesake_of_an_embedded_plugin_inherits_none_of_its_grants() {
    let s = Scenario::helm3();
    s.write(
        "plugins/update-actions/plugin.toml",
        std::fs::read(repository("plugins/update-actions/plugin.toml")).unwrap(),
    );
    s.write(
        "plugins/update-actions/plugin.wasm",
        std::fs::read(repository("plugins/update-actions/plugin.wasm")).unwrap(),
    );
    s.write_charts([&Chart::new("web")
        .with(config_map("web"))
        .set("upgrade.pre.delete", json!([{"type": "job"}]))]);
    apply(&s)
        .arg("--dry-run")
        .run()
        .succeeds()
        .never_says("replaces the embedded");

    s.write(
        "plugins/update-actions/plugin.wasm",
        rewritten("@1.0.0", "@1.0.0"),
    );
    refused(
        &s,
        "plugin `update-actions` needs more than the site has granted",
    )
    .says("replaces the embedded");
}

#[test]
fn a_plugin_is_compiled_only_if_used_and_then_only_once() {
    let s = with_probe();
    let plan = || {
        apply(&s)
            .args(["--dry-run", "--debug"])
            .env("ARMADA_RUN_CACHE", s.path("cold"))
            .run()
    };
    s.write_charts([&Chart::new("web").with(config_map("web"))]);
    plan().succeeds().never_says("compiling plugin");
    assert!(!s.path("cold/plugins").exists());

    s.write_charts([&acting("web", "say acted")]);
    plan()
        .succeeds()
        .says("compiling plugin `probe`")
        .never_says("acted\n");
    plan()
        .succeeds()
        .says("plugin `probe` loaded from the cache")
        .never_says("compiling plugin");
}

#[test]
fn the_grant_in_an_error_can_be_pasted_as_it_is() {
    let s = Scenario::helm3();
    let action = json!([{"plugin": "http", "with": {"url": "http://127.0.0.1:9/healthz"}}]);
    s.write_charts([&Chart::new("web").set("install.post.run", action)]);
    let plan = || {
        s.command("plan")
            .arg("--plugins")
            .arg(repository("plugins"))
            .run()
    };
    let refusal = plan();
    let printed = refusal
        .exits(2)
        .stderr
        .lines()
        .skip_while(|line| *line != "---");
    let document: Vec<_> = printed
        .take_while(|line| !line.starts_with("hint"))
        .collect();
    s.write("site.yaml", s.read("site.yaml") + &document.join("\n"));
    plan().succeeds();
}

#[test]
fn an_older_copy_of_an_embedded_plugin_loads_and_wins() {
    let s = Sandbox::new();
    let origins = |folders: &[&str]| {
        let list = s
            .armada(["plugin", "list", "--output", "json"])
            .args(folders);
        let listed = list.run().succeeds().json();
        let plugins = listed["result"]["plugins"].as_array().unwrap();
        let origin = |name| plugins.iter().find(|it| it["name"] == name).unwrap()["origin"].clone();
        ["http", "operators"].map(origin)
    };
    assert_eq!(origins(&[]), ["embedded", "embedded"]);
    for name in ["http", "operators"] {
        s.copy_from_repository(&format!("plugins/{name}"));
        s.edit(
            &format!("plugins/{name}/plugin.toml"),
            "version = \"1.",
            "version = \"0.",
        );
    }
    assert_eq!(origins(&["plugins"]), ["plugins/http", "plugins/operators"]);
}
