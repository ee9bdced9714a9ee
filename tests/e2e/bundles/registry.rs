//! Bundles in a real registry.

use fetch::net::sha256_hex;

use super::*;

fn push(s: &Sandbox, folder: &str, address: &str) -> String {
    let pushed = plugin(s, &format!("push {folder} {address}")).run();
    pushed.succeeds().stdout.trim_end().to_owned()
}

/// The hex digests of a pushed bundle's manifest and layer.
fn digests(registry: &Registry, pinned: &str) -> [String; 2] {
    let manifest = pinned.rsplit_once(':').unwrap().1;
    let parsed: Value =
        serde_json::from_slice(&fs::read(registry.blob(manifest)).unwrap()).unwrap();
    let layer = parsed["layers"][0]["digest"].as_str().unwrap();
    [manifest.to_owned(), layer.replace("sha256:", "")]
}

#[test]
fn a_pushed_bundle_is_pulled_verified_and_used_and_its_use_recorded() {
    let (s, registry) = (site_with_bundle(), must(Registry::start_with_password()));
    let tag = format!("oci://{}/platform/plugins:v1", registry.address());
    let refused = || plugin(&s, &format!("push plugins {tag}")).run();
    refused().exits(2).says("net.denied").says("has no login");
    s.log_in(&registry, "not-the-password");
    refused()
        .exits(2)
        .says("net.denied")
        .says("wrong password")
        .never_says("not-the-password");
    s.log_in(&registry, Registry::PASSWORD);
    let pinned = push(&s, "plugins", &tag);

    let pull = || {
        plugin(
            &s,
            &format!("pull {tag} pulled --trust ci.pub --output json"),
        )
        .run()
    };
    let pulled = pull().succeeds().json();
    assert_eq!(pulled["result"]["location"], pinned);
    assert_eq!(pulled["warnings"][0]["code"], "bundle.unpinned");
    shell(&s, "diff -r plugins pulled");
    pull().exits(2).says("bundle.exists");
    s.write("pulled/probe/README.md", "Not part of the bundle.");
    assert_eq!(push(&s, "pulled", &tag.replace("v1", "again")), pinned);

    let apply = || {
        s.command("apply")
            .args(["--plugins", &pinned, "--output", "json"])
    };
    apply().run().exits(2).says("bundle.needs-trust");
    drop(registry);
    let result = apply()
        .env("ARMADA_RUN_TRUST", "ci.pub")
        .run()
        .succeeds()
        .json();
    assert!(s.kube.exists("configmaps", "proof"));
    assert_eq!(result["warnings"], json!([]));
    let key = pem::parse(s.read("ci.pub")).unwrap();
    let change = json!({"chart": "web", "verb": "create", "resource": "configmaps", "namespace": s.namespace, "name": "proof"});
    let used = json!({
        "name": "probe",
        "version": "1.0.0",
        "digest": sha256_hex(&fs::read(s.path("plugins/probe/plugin.wasm")).unwrap()),
        "signer": format!("sha256:{}", sha256_hex(key.contents())),
        "changes": [change],
        "calls": {"action": 1}, "hosts": [], "variables": [], "secrets": [], "refusals": [],
    });
    assert_eq!(result["result"]["plugins"], json!([used]));
}

#[test]
fn other_bytes_than_the_digest_are_never_used_from_the_registry_or_the_cache() {
    let (s, registry) = (Sandbox::new(), must(Registry::start_with_password()));
    write_bundle(&s);
    s.log_in(&registry, Registry::PASSWORD);
    let pinned = push(
        &s,
        "plugins",
        &format!("oci://{}/plugins:v1", registry.address()),
    );
    let verify = || plugin(&s, &format!("verify {pinned} --trust ci.pub")).run();
    let digests = digests(&registry, &pinned);
    // Byte 30 is a digit of the config's digest, or the padding of a name in the layer.
    let damage = |path: std::path::PathBuf| flip(&path, 30, 1);
    let cached = |digest: &str| s.path("cache/downloads").join(digest);

    for digest in &digests {
        damage(registry.blob(digest));
        verify().exits(2).says("net.wrong-digest");
        assert!(!cached(digest).exists());
        damage(registry.blob(digest));
    }
    verify().succeeds();
    for digest in &digests {
        damage(cached(digest));
        verify()
            .succeeds()
            .says("is damaged, so it is fetched again");
        verify().succeeds().never_says("damaged");
    }
    drop(registry);
    damage(cached(&digests[1]));
    verify().exits(2).says("is damaged").says("net.unreachable");
}

#[test]
fn only_a_signed_bundle_that_matches_its_lock_is_pushed_and_only_a_trusted_one_pulled() {
    let (s, registry) = (Sandbox::new(), must(Registry::start()));
    write_bundle(&s);
    plugin(&s, "keygen other").run().succeeds();
    let tag = format!("oci://{}/plugins:v1", registry.address());
    let run = |words: &str| plugin(&s, &words.replace("TAG", &tag)).run();
    shell(&s, "cp -R plugins stale; echo >>stale/mailer/plugin.toml");
    shell(&s, "cp -R plugins unsigned; rm unsigned/plugins.lock.sig");
    run("push stale TAG").exits(2).says("bundle.mismatch");
    run("push unsigned TAG").exits(2).says("bundle.unsigned");
    run("pull TAG out").exits(2).says("net.not-found");
    shell(&s, "cp -R stale relocked");
    run("lock relocked").succeeds();
    run("push relocked TAG --trust ci.pub")
        .exits(2)
        .says("bundle.untrusted");
    run("push plugins TAG")
        .succeeds()
        .says("only --trust checks");
    s.write("broken/config.json", "{");
    plugin(&s, &format!("verify {tag} --trust ci.pub"))
        .env("DOCKER_CONFIG", "broken")
        .run()
        .succeeds()
        .says("broken/config.json is unreadable or malformed");
    run("pull TAG out --trust other.pub")
        .exits(2)
        .says("bundle.untrusted");
    assert!(!s.path("out").exists());
}

#[test]
fn the_login_is_traded_for_a_token_where_the_registry_asks_for_one() {
    let s = Sandbox::new();
    let issuer = HttpServer::start(
        |request| match request.headers.contains_key("authorization") {
            true => Response::ok(r#"{"token": "a-token"}"#),
            false => Response::new(401, ""),
        },
    );
    let registry = must(Registry::start_with_tokens(&issuer.url("/token")));
    write_bundle(&s);
    let tag = format!("oci://{}/plugins:v1", registry.address());
    plugin(&s, &format!("push plugins {tag}"))
        .run()
        .exits(2)
        .says("has no login");
    s.log_in(&registry, Registry::PASSWORD);
    let pinned = push(&s, "plugins", &tag);
    let verify = || plugin(&s, &format!("verify {pinned} --trust ci.pub")).run();
    verify().succeeds();
    // With only the manifest cached, the first request is for the layer.
    let [_, layer] = digests(&registry, &pinned);
    fs::remove_file(s.path("cache/downloads").join(layer)).unwrap();
    verify().succeeds();
    assert!(
        issuer
            .requests()
            .last()
            .unwrap()
            .path
            .contains("plugins%3Apull")
    );
}
