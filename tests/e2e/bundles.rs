//! Vetted bundles: locks, signatures, registries, and what `--trust` refuses.

mod cosign;
mod guide;
mod locking;
mod registry;
mod tampering;
mod variables;

use std::fs;

use crate::support::*;

const PASSWORD: &str = "open sesame";
const MAILER: &str = "name = \"mailer\"\nversion = \"0.1.0\"\n";
/// The arguments that run the bundle, and show whether anything is compiled.
const VETTED: [&str; 5] = ["--plugins", "plugins", "--trust", "ci.pub", "--debug"];

/// Writes `plugins/`, with the probe, which the site uses, and `mailer`, which it does not.
fn write_plugins(s: &Sandbox) {
    let probe = |file| fs::read(repository("tests/plugins/probe").join(file)).unwrap();
    s.write("plugins/probe/plugin.toml", probe("plugin.toml"));
    s.write("plugins/mailer/plugin.toml", MAILER);
    for folder in ["probe", "mailer"] {
        s.write(
            format!("plugins/{folder}/plugin.wasm"),
            probe("plugin.wasm"),
        );
    }
}

/// `armada-run plugin`, with these words.
fn plugin(s: &Sandbox, words: &str) -> Command {
    s.armada(["plugin"])
        .args(words.split(' '))
        .env("COSIGN_PASSWORD", PASSWORD)
}

/// Writes `plugins/`, locked, and signed by the new pair `ci.key` and `ci.pub`.
fn write_bundle(s: &Sandbox) {
    write_plugins(s);
    for words in ["keygen ci", "lock plugins", "sign plugins --key ci.key"] {
        plugin(s, words).run().succeeds();
    }
}

/// Plugins, and a site whose one action has the probe create the ConfigMap `proof`.
fn site_with_plugins() -> Scenario {
    let s = Scenario::helm3();
    write_plugins(&s);
    let action = json!([{"plugin": "probe", "with": {"do": "kube create configmaps - proof"}}]);
    s.write_charts([&Chart::new("web")
        .with(config_map("web"))
        .set("install.pre.run", action)]);
    let allow = json!({"kube": [{"resources": ["configmaps"], "verbs": ["create"]}]});
    s.add_document("armada-run/Plugin/v1", "probe", json!({"allow": allow}));
    s
}

fn site_with_bundle() -> Scenario {
    let s = site_with_plugins();
    write_bundle(&s);
    s
}

fn shell(s: &Sandbox, script: &str) {
    s.program("sh").args(["-ec", script]).run().succeeds();
}

/// Changes one byte of a file, which must be long enough.
fn flip(path: &std::path::Path, at: usize, mask: u8) {
    let mut bytes = fs::read(path).unwrap();
    bytes[at] ^= mask;
    fs::write(path, bytes).unwrap();
}
