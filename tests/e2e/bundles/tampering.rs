//! Under `--trust`, only the signed bytes run.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::*;

const COMPILING: &str = "compiling plugin `probe`";

/// Shows that the refusals before it were not for another reason.
fn the_bundle_still_runs(s: &Scenario) {
    s.command("apply")
        .args(VETTED)
        .run()
        .succeeds()
        .says(COMPILING);
    assert!(s.kube.exists("configmaps", "proof"));
}

#[test]
fn each_change_to_a_bundle_ends_the_run_before_anything_is_compiled() {
    let s = site_with_bundle();
    shell(&s, "cp -R plugins pristine; cp -R plugins other");
    plugin(&s, "keygen other").run().succeeds();
    plugin(&s, "sign other --key other.key").run().succeeds();
    let requests = s.record_requests();
    for (change, code, file) in [
        ("echo >>probe/plugin.wasm", "mismatch", "/probe/plugin.wasm"),
        (
            "echo >>mailer/plugin.wasm",
            "mismatch",
            "/mailer/plugin.wasm",
        ),
        (
            "echo >>mailer/plugin.toml",
            "mismatch",
            "/mailer/plugin.toml",
        ),
        ("echo >>plugins.lock", "untrusted", "/plugins.lock"),
        ("cp -R mailer added", "mismatch", "/added"),
        ("rm -r mailer", "mismatch", "/plugins.lock"),
        ("rm -r mailer probe", "mismatch", "/plugins.lock"),
        ("mv mailer renamed", "mismatch", "/renamed"),
        ("rm mailer/plugin.wasm", "unreadable", "/mailer/plugin.wasm"),
        (
            "rm mailer/plugin.wasm; mkfifo mailer/plugin.wasm",
            "unreadable",
            "/mailer/plugin.wasm",
        ),
        ("rm plugins.lock", "bad-lock", ""),
        ("rm plugins.lock.sig", "unsigned", ""),
        (": >plugins.lock.sig", "bad-signature", "/plugins.lock.sig"),
        (
            "cp ../other/plugins.lock.sig ../other.pub .",
            "untrusted",
            "/plugins.lock",
        ),
        (
            "ln -sf ../../pristine/probe/plugin.wasm probe",
            "link",
            "/probe/plugin.wasm",
        ),
        (
            "rm -r probe; ln -s ../pristine/probe .",
            "link",
            "/probe/plugin.toml",
        ),
        ("ln -sf ../pristine/plugins.lock .", "link", "/plugins.lock"),
    ] {
        shell(&s, &format!("cd plugins; {change}"));
        let output = s
            .command("apply")
            .args(VETTED)
            .args(["--output", "json"])
            .run();
        let result = output.exits(2).never_says("compiling").json();
        let is_expected = |error: &Value| {
            error["code"] == format!("bundle.{code}")
                && error["location"]["file"] == format!("plugins{file}")
        };
        assert!(
            result["errors"].as_array().unwrap().iter().any(is_expected),
            "{change}: {output}"
        );
        shell(&s, "rm -r plugins; cp -R pristine plugins");
    }
    assert!(requests.all().is_empty() && s.helm_starts().is_empty());
    the_bundle_still_runs(&s);
}

#[test]
fn a_bundle_with_a_flipped_byte_never_runs() {
    let s = site_with_bundle();
    let requests = s.record_requests();
    let files = select(
        &[
            "plugins.lock",
            "plugins.lock.sig",
            "probe/plugin.toml",
            "probe/plugin.wasm",
            "mailer/plugin.toml",
            "mailer/plugin.wasm",
        ][..],
    );
    let mut runner = TestRunner::new(Config {
        cases: 64,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..Config::default()
    });
    let flips = runner.run(&(files, any::<Index>(), 1_u8..), |(file, at, mask)| {
        let path = s.path("plugins").join(file);
        let at = at.index(fs::read(&path).unwrap().len());
        flip(&path, at, mask);
        let output = s.command("apply").args(VETTED).run();
        flip(&path, at, mask);
        output
            .exits(2)
            .says("error[bundle.")
            .never_says("compiling");
        Ok(())
    });
    flips.unwrap();
    assert!(requests.all().is_empty());
    the_bundle_still_runs(&s);
}

#[test]
fn the_variable_binds_every_command_that_loads_plugins() {
    let s = site_with_bundle();
    s.write(
        "plugins/probe/tests/a.yaml",
        "name: runs\naction: {}\nexpect: {}\n",
    );
    let run = |words: &str, keys: &str| {
        s.armada(words.split(' '))
            .arg("--debug")
            .env("ARMADA_RUN_TRUST", keys)
            .run()
    };
    run("plugin test plugins/probe", "ci.pub")
        .succeeds()
        .says(COMPILING);
    run("plugin list plugins", "ci.pub")
        .succeeds()
        .says("signer   sha256:");
    for (keys, why) in [("", "names no key"), ("gone.pub", "gone.pub")] {
        run("apply site.yaml --plugins plugins", keys)
            .exits(2)
            .says(why);
    }

    fs::remove_file(s.path("plugins/plugins.lock.sig")).unwrap();
    for words in [
        "site.yaml --plugins plugins",
        "apply site.yaml --plugins plugins --dry-run",
        "plan site.yaml --plugins plugins",
        "status site.yaml --plugins plugins",
        "plugin list plugins",
        "plugin test plugins/probe",
        "plugin verify plugins",
    ] {
        run(words, "ci.pub")
            .exits(2)
            .says("bundle.unsigned")
            .never_says("compiling");
    }
}

#[test]
fn no_cached_native_code_is_used_under_trust_even_without_a_bundle() {
    let s = Sandbox::new();
    plugin(&s, "keygen ci").run().succeeds();
    let delete = json!([{"type": "job", "name": "migrate"}]);
    let web = Chart::new("web").set("upgrade.pre.delete", delete);
    // The second chart's missing folder ends each run once the plugins are ready.
    let lost = Chart::new("lost").set("source.location", "gone");
    s.write_site_for("a", "a", &[parallel([&web, &lost])]);
    let apply = || s.armada(["apply", "site.yaml", "--debug"]);
    apply().run().exits(2).says("chart.not-found");
    apply()
        .run()
        .exits(2)
        .says("`update-actions` loaded from the cache");
    let vetted = apply().args(["--trust", "ci.pub"]).run();
    vetted.exits(2).says("compiling plugin `update-actions`");
}
