//! Drift: how a release's live objects differ from its stored manifest, and what to do about it.

mod check;
mod finding;
mod patch;
mod rules;

pub use check::{Drift, DriftCheck, Reading};
pub use finding::{Deviation, Finding};
pub use patch::patch;
pub use rules::{Refusal, RepairPolicy};
