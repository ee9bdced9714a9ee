//! The wait engine, against real controllers.

mod custom;
mod custom_type;
mod final_check;
mod hooks;
mod jobs;
mod outages;
mod rights;
mod scaling_and_claims;
mod selectors;
mod silence;
mod status;
mod workloads;

use crate::support::*;

/// Labels that select all of a chart's objects and pods.
fn labelled(s: &Scenario, chart: Chart, name: &str) -> Chart {
    chart.set("wait.labels", json!({"release_group": s.release(name)}))
}

/// A run that judges what is there, and hardly waits.
fn glance(s: &Scenario) -> Output {
    s.command("apply").args(["--timeout", "1"]).run()
}

/// Returns once the run is past the chart's write and has found it not ready.
fn until_waiting(run: &mut Running, s: &Scenario, chart: &str) {
    run.wait_until("the write", || s.status(chart) == "deployed");
    run.wait_for_output(&format!("[{chart}] waiting: "));
}
