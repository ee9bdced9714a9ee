//! The life of a release, as one body of tests for Helm 3, Helm 4 and Tiller.

mod commands;
mod failure;
mod foreign;
mod ordinary;
mod repair;
mod stuck;

use crate::support::*;

/// Asserts what `plan` says of the only chart, that it writes nothing, and returns it.
fn planned(s: &Scenario, flags: &[&str], step: &str) -> Value {
    let mut chart = Value::Null;
    s.assert_no_writes(|| {
        let plan = s
            .command("plan")
            .args(["--output", "json"])
            .args(flags)
            .run();
        chart = plan.json()["result"]["charts"][0].take();
    });
    assert_eq!(chart["step"], step, "{chart:#}");
    chart
}

/// Applies, after checking that `plan` names the step that it then takes.
fn apply_as_planned(s: &Scenario, flags: &[&str], step: &str) -> Output {
    planned(s, flags, step);
    let output = s
        .command("apply")
        .args(["--output", "json"])
        .args(flags)
        .run();
    assert_eq!(
        output.json()["result"]["charts"][0]["step"],
        step,
        "{}",
        output.stderr
    );
    output
}

/// An object that passes rendering and that the API server refuses.
fn refused() -> Object {
    service("refused").set("spec.ports", json!([{"port": 70000}]))
}

/// What the ConfigMap `settings` says the value `version` is.
fn live_version(s: &Scenario) -> Value {
    s.kube.get("configmaps", "settings")["data"]["version"].take()
}

fn settings() -> Chart {
    Chart::new("web").with(config_map("settings"))
}

/// Starts an install or upgrade with the real Helm, of the chart as last written.
fn by_hand(s: &Scenario, verb: &str, chart: &str, flags: &[&str]) -> Command {
    let (release, folder) = (s.release(chart), format!("./charts/{chart}"));
    let command = match (s.backend, verb) {
        (Backend::Tiller, "install") => s.helm([
            verb,
            &folder,
            "--name",
            &release,
            "--namespace",
            &s.namespace,
        ]),
        _ => s.helm([verb, &release, &folder]),
    };
    command.args(flags)
}
