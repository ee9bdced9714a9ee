//! Drift: how a release's live objects differ from its stored manifest, and what to do about it.

mod additions;
mod check;
mod finding;
mod patch;
mod rules;

pub use additions::additions_in_the_way;
pub use check::{Drift, DriftCheck, Reading};
pub use finding::{Deviation, Finding};
pub use patch::{patch, patch_within};
pub use rules::{Refusal, RepairPolicy};
