//! Which of the runner's variables a manifest can have a plugin read.

use super::*;

const TOKEN: &str = "a-ci-token-4711";

#[test]
fn a_manifest_alone_sends_no_variable_to_a_repository_under_trust() {
    let s = Sandbox::new();
    plugin(&s, "keygen ci").run().succeeds();
    // With no index there, each run ends before it needs a cluster.
    let server = HttpServer::start(|_| Response::new(404, ""));
    let plan = |name: &str| {
        let source = json!({"type": "helm-repo", "location": server.url("/web"), "with": {"token_env": name}});
        s.write_site_for(
            "a",
            "a",
            &[parallel([&Chart::new("web").set("source", source)])],
        );
        let grant = "\n---\nschema: armada-run/Plugin/v1\nmetadata: {name: helm-repo}\ndata: {allow: {env: ['*']}}\n";
        s.write("site.yaml", s.read("site.yaml") + grant);
        s.armada(["plan", "site.yaml"]).env(name, TOKEN)
    };
    let trusted = || plan("CI_TOKEN").args(["--trust", "ci.pub"]);

    for refused in [
        trusted().args(["--allow-env", "OTHER"]).run(),
        plan("CI_TOKEN").env("ARMADA_RUN_TRUST", "ci.pub").run(),
        plan("COSIGN_PASSWORD").run(),
        plan("ARMADA_RUN_BEARER_TOKEN")
            .args(["--allow-env", "*"])
            .run(),
    ] {
        refused
            .exits(2)
            .says("plugin.env-not-allowed")
            .says("site.yaml:");
    }
    assert!(server.requests().is_empty());

    for allowed in [
        plan("CI_TOKEN"),
        trusted().args(["--allow-env", "CI_TOKEN"]),
        trusted().env("ARMADA_RUN_ALLOW_ENV", "OTHER,CI_*"),
    ] {
        let before = server.requests().len();
        allowed
            .run()
            .exits(2)
            .says("plugin.source")
            .never_says(TOKEN);
        assert_eq!(
            server.requests()[before].headers["authorization"],
            format!("Bearer {TOKEN}")
        );
    }
}

#[test]
fn under_trust_a_plugin_reads_what_its_signed_descriptor_names_and_nothing_by_a_bare_wildcard() {
    let s = site_with_plugins();
    s.edit(
        "plugins/probe/plugin.toml",
        "env = [\"*\"]",
        "env = [\"*\", \"NAMED\"]",
    );
    for words in ["keygen ci", "lock plugins", "sign plugins --key ci.key"] {
        plugin(&s, words).run().succeeds();
    }
    // The probe's check does not announce these, so the refusal comes at the read itself.
    let action = json!([{"plugin": "probe", "with": {"do": "env NAMED; env CI_TOKEN"}}]);
    s.write_charts([&Chart::new("web").set("install.pre.run", action)]);
    s.add_document(
        "armada-run/Plugin/v1",
        "probe",
        json!({"allow": {"env": ["*"]}}),
    );
    let output = s.command("apply").args(VETTED).env("CI_TOKEN", TOKEN).run();
    output
        .exits(1)
        .says("NAMED is unset")
        .says("may not read the variable CI_TOKEN");
}
