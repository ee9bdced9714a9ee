//! The plugin platform, through `tests/plugins/probe`: a component that does what it is told.

mod calls;
mod context;
mod gates;
mod loading;
mod misbehaving;
mod observers;
mod sources;
mod values;

use std::sync::Once;

use crate::support::*;

/// Puts the probe in `plugins/FOLDER`.
fn install_probe(s: &Sandbox, folder: &str) {
    for file in ["plugin.toml", "plugin.wasm"] {
        let bytes = std::fs::read(repository("tests/plugins/probe").join(file)).unwrap();
        s.write(format!("plugins/{folder}/{file}"), bytes);
    }
}

/// A chart whose pre-install action runs one of the probe's scripts.
fn acting(name: &str, script: &str) -> Chart {
    Chart::new(name)
        .with(config_map(name))
        .set("install.pre.run", run(script))
}

fn run(script: &str) -> Value {
    json!([{"plugin": "probe", "with": {"do": script}}])
}

/// A list of one call of the probe, for `gates`, `notify` or `values_from`.
fn probe(with: Value) -> Value {
    json!([{"plugin": "probe", "with": with}])
}

/// A CRD in a group of the scenario's own, for a chart's `crds/`.
fn crd(s: &Scenario) -> String {
    let group = format!("{}.crds.example.org", s.namespace);
    to_yaml(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("gadgets.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "gadgets", "kind": "Gadget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}],
        },
    }))
}

fn grant(s: &Sandbox, allow: Value) {
    s.add_document("armada-run/Plugin/v1", "probe", json!({"allow": allow}));
}

fn with_probe() -> Scenario {
    // Fills the shared cache, so that tests that start together do not each compile it.
    static COMPILED: Once = Once::new();
    let s = Scenario::helm3();
    install_probe(&s, "probe");
    COMPILED.call_once(|| {
        s.write_charts([&acting("web", "")]);
        apply(&s).arg("--dry-run").run().succeeds();
    });
    s
}

fn apply(s: &Scenario) -> Command {
    s.command("apply").args(["--plugins", "plugins"])
}
