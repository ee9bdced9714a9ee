//! The usual convention, for a kind that was sent here by name and has no rule of its own.

use crate::resource::{Check, Means, Resource};

pub fn any(resource: Resource) -> Check {
    resource.require_fresh()?;
    let conditions = resource.conditions();
    // A `Stalled` with no generation of its own is as old as the `Ready` beside it.
    if conditions.any("Ready").is_some() && conditions.get("Ready").is_none() {
        conditions.require("Ready")?;
    }
    conditions.when_true("Stalled").means_failed()?;
    conditions.when_true("Reconciling").means_waiting()?;
    conditions.require("Ready")
}
