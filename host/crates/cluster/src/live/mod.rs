//! The comparison of wanted objects with live ones, and the one way to patch the difference.

mod compare;
mod managers;
mod patch;
mod path;
mod read;
#[cfg(test)]
mod tests;
mod values;

pub use compare::{Cause, Difference, as_stored, compare};
pub use managers::{FieldManager, other_spec_manager};
pub use patch::PatchScope;
pub use path::FieldPath;
pub use read::LiveObjects;
pub use values::{covers, quantity};
