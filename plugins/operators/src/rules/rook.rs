//! Rook. After a bad update its `observedGeneration` never catches up, so errors come first.

use armada_run_sdk::Verdict;

use crate::Settings;
use crate::resource::{Check, Means, Resource, require, warning};

pub fn cluster(resource: Resource, settings: &Settings) -> Check {
    let health = resource.text("/status/ceph/health");
    if resource.text("/status/state") == "Error" {
        let message = resource.text("/status/message");
        return Err(Verdict::Stuck(format!("state is Error: {message}")));
    }
    resource
        .conditions()
        .when_false("Progressing")
        .means_stuck()?;
    if health == "HEALTH_ERR" {
        return Err(Verdict::Stuck("Ceph reports HEALTH_ERR".into()));
    }

    if resource.flag("/spec/external/enable") {
        // An external cluster never gets an `observedGeneration`.
        resource.require_phase("Connected")?;
    } else {
        resource.require_phase("Ready")?;
        resource.require_reconciled()?;
    }
    match health {
        "HEALTH_WARN" => warning(
            settings.accept_health_warn,
            "Ceph reports HEALTH_WARN",
            "accept_health_warn",
        ),
        _ => require(health == "HEALTH_OK", || {
            "Ceph has not reported its health yet".into()
        }),
    }
}

pub fn object_store(resource: Resource) -> Check {
    match resource.phase() {
        "Failure" | "ReconcileFailed" => Err(Verdict::Stuck(resource.describe_phase())),
        "Ready" | "Connected" => resource.require_fresh(),
        _ => Err(Verdict::Waiting(resource.describe_phase())),
    }
}
