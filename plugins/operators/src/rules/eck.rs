//! Elastic Cloud on Kubernetes.

use armada_run_sdk::Verdict;

use crate::Settings;
use crate::resource::{Check, Resource, require, warning};

pub fn elasticsearch(resource: Resource, settings: &Settings) -> Check {
    resource.require_fresh()?;
    let health = resource.text("/status/health");
    match resource.phase() {
        "Invalid" => Err(Verdict::Failed(resource.describe_phase())),
        "Stalled" => Err(Verdict::Stuck(resource.describe_phase())),
        _ if health == "red" => Err(Verdict::Stuck("health is red".into())),
        _ => resource.require_phase("Ready"),
    }?;

    let available = resource.number("/status/availableNodes").unwrap_or(0);
    let counts = resource
        .list("/spec/nodeSets")
        .iter()
        .filter_map(|set| set["count"].as_i64());
    let wanted = counts.fold(0, i64::saturating_add);
    require(available == wanted, || {
        format!("{available} of {wanted} nodes are available")
    })?;

    // The status has the lowest version that runs.
    let (running, version) = (
        resource.text("/status/version"),
        resource.text("/spec/version"),
    );
    require(running.is_empty() || running == version, || {
        format!("some nodes still run {running}, not {version}")
    })?;
    match health {
        "yellow" => warning(settings.accept_yellow, "health is yellow", "accept_yellow"),
        _ => require(health == "green", || "health is not known yet".into()),
    }
}
