//! `plugin lock`, `keygen` and `sign`.

use std::os::unix::fs::PermissionsExt;

use super::*;

#[test]
fn a_lock_shows_what_is_new_changed_removed_and_newly_asked_for() {
    let s = Sandbox::new();
    write_plugins(&s);
    plugin(&s, "lock plugins --check")
        .run()
        .exits(2)
        .says("there is no plugins.lock");
    plugin(&s, "lock plugins")
        .run()
        .succeeds()
        .says("new       mailer 0.1.0");
    let first = s.read("plugins/plugins.lock");
    plugin(&s, "lock plugins --check")
        .run()
        .succeeds()
        .says("is up to date");

    shell(
        &s,
        "cp -R plugins copy; rm copy/plugins.lock; touch -d 2001-01-01 copy/*/*",
    );
    plugin(&s, "lock copy").run().succeeds();
    assert_eq!(s.read("copy/plugins.lock"), first);

    shell(&s, "mv plugins/probe plugins/audit");
    s.write(
        "plugins/audit/plugin.toml",
        MAILER.replace("mailer", "audit"),
    );
    let asks = "[asks]\nenv = [\"TOKEN\"]\n";
    s.write(
        "plugins/mailer/plugin.toml",
        MAILER.replace("0.1", "0.2") + asks,
    );
    let check = plugin(&s, "lock plugins --check").run();
    check.exits(2).says("plugins.lock is stale");
    assert_eq!(
        check.stdout,
        "new       audit 0.1.0\n\
         changed   mailer 0.2.0 (was 0.1.0, plugin.toml)\n  + asks env: TOKEN\n\
         removed   probe 1.0.0\n"
    );
    assert_eq!(s.read("plugins/plugins.lock"), first);

    let result = plugin(&s, "lock plugins --output json")
        .run()
        .succeeds()
        .json();
    assert_eq!(
        result["result"]["plugins"][1]["newly_asks"],
        json!(["env: TOKEN"])
    );
    plugin(&s, "lock plugins --check").run().succeeds();
}

#[test]
fn what_could_never_run_is_not_locked() {
    let s = Sandbox::new();
    write_plugins(&s);
    plugin(&s, "lock plugins/probe")
        .run()
        .exits(2)
        .says("holds no plugin");
    s.write(
        "plugins/mailer/plugin.wasm",
        "version https://git-lfs.github.com/spec/v1\n",
    );
    plugin(&s, "lock plugins")
        .run()
        .exits(2)
        .says("plugins/mailer");
    assert!(!s.path("plugins/plugins.lock").exists());
}

#[test]
fn keys_are_private_never_overwritten_and_need_their_password() {
    let s = Sandbox::new();
    write_bundle(&s);
    let (key, signature) = (s.read("ci.key"), s.read("plugins/plugins.lock.sig"));
    assert_eq!(
        s.path("ci.key").metadata().unwrap().permissions().mode() & 0o777,
        0o600
    );
    s.write("half.pub", "mine");
    for name in ["ci", "half"] {
        plugin(&s, "keygen")
            .arg(name)
            .run()
            .exits(2)
            .says("never overwritten");
    }
    assert_eq!(
        (s.read("ci.key"), s.read("half.pub")),
        (key.clone(), "mine".into())
    );
    assert!(!s.path("half.key").exists());

    for name in ["", "plugins/"] {
        plugin(&s, "keygen")
            .arg(name)
            .run()
            .exits(2)
            .says("has no name");
    }
    for words in ["sign plugins --key", "verify plugins --key"] {
        for mistake in [key.clone(), format!("env://{key}")] {
            let output = plugin(&s, words).arg(mistake).run();
            output
                .exits(2)
                .says("env://VARIABLE")
                .never_says(key.lines().nth(1).unwrap());
        }
    }

    let sign = || plugin(&s, "sign plugins --key ci.key");
    sign()
        .env("COSIGN_PASSWORD", "other")
        .run()
        .exits(2)
        .says("wrong password");
    sign()
        .env_remove("COSIGN_PASSWORD")
        .run()
        .exits(2)
        .says("set COSIGN_PASSWORD");
    plugin(&s, "sign plugins --key ci.pub")
        .run()
        .exits(2)
        .says("give the .key file");
    plugin(&s, "verify plugins --trust ci.key")
        .run()
        .exits(2)
        .says("give the .pub file");

    fs::remove_file(s.path("plugins/plugins.lock.sig")).unwrap();
    plugin(&s, "sign plugins --key env://KEY")
        .env("KEY", key)
        .run()
        .succeeds();
    assert_eq!(s.read("plugins/plugins.lock.sig"), signature);

    s.edit("plugins/mailer/plugin.toml", "0.1.0", "0.1.1");
    sign().run().exits(2).says("mailer/plugin.toml has changed");
}

#[test]
fn a_key_is_rotated_by_trusting_both_for_a_while() {
    let s = Sandbox::new();
    write_bundle(&s);
    plugin(&s, "keygen next").run().succeeds();
    s.write("both.pub", s.read("next.pub") + &s.read("ci.pub"));
    let verify = || plugin(&s, "verify plugins");
    let both_are_accepted = || {
        verify()
            .args(["--trust", "next.pub", "--trust", "ci.pub"])
            .run()
            .succeeds();
        verify()
            .args(["--trust", "env://KEYS"])
            .env("KEYS", s.read("both.pub"))
            .run()
            .succeeds();
        for keys in [
            "next.pub:ci.pub",
            "both.pub",
            "env://KEYS",
            &s.read("both.pub"),
        ] {
            verify()
                .env("ARMADA_RUN_TRUST", keys)
                .env("KEYS", s.read("both.pub"))
                .run()
                .succeeds();
        }
    };
    both_are_accepted();
    verify()
        .args(["--trust", "next.pub"])
        .run()
        .exits(2)
        .says("bundle.untrusted");
    plugin(&s, "sign plugins --key next.key").run().succeeds();
    both_are_accepted();
    verify().args(["--trust", "next.pub"]).run().succeeds();
    verify()
        .args(["--trust", "ci.pub"])
        .run()
        .exits(2)
        .says("bundle.untrusted");
    verify().run().exits(2).says("bundle.needs-trust");

    // The flag chooses among the variable's keys, and adds none.
    for (variable, flag, exit) in [
        ("both.pub", "next.pub", 0),
        ("next.pub", "both.pub", 0),
        ("both.pub", "ci.pub", 2),
        ("ci.pub", "both.pub", 2),
        ("ci.pub", "next.pub", 2),
    ] {
        let command = verify().env("ARMADA_RUN_TRUST", variable);
        command.args(["--trust", flag]).run().exits(exit);
    }
}

#[test]
fn a_lock_binds_with_no_key_and_a_run_says_whether_the_signature_was_checked() {
    let s = site_with_plugins();
    let plan = || s.command("plan").args(["--plugins", "plugins"]);
    plugin(&s, "lock plugins").run().succeeds();
    plan().run().succeeds().never_says("signature");

    let key = plugin(&s, "keygen ci --output json")
        .run()
        .succeeds()
        .json();
    let signer = key["result"]["fingerprint"].as_str().unwrap();
    plugin(&s, "sign plugins --key ci.key").run().succeeds();
    plan()
        .run()
        .succeeds()
        .says("its signature was not checked");
    let trusted = plan().args(["--trust", "ci.pub"]).run();
    trusted
        .succeeds()
        .says(&format!("plugins is signed by {signer}"))
        .never_says("not checked");

    shell(&s, "cp -R plugins pristine");
    for (change, message) in [
        (
            "echo >>probe/plugin.wasm",
            "probe/plugin.wasm has changed since it was locked",
        ),
        (
            "cp -R mailer added",
            "plugin `added` is not in plugins.lock",
        ),
        ("rm plugins.lock", "there is no plugins.lock"),
    ] {
        shell(&s, &format!("cd plugins; {change}"));
        plan().run().exits(2).says(message);
        shell(&s, "rm -r plugins; cp -R pristine plugins");
    }
}
