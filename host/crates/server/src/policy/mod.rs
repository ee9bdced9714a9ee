//! Who may do what: Armada's default rules, and the operator's files over them.

mod files;
mod rule;
mod set;
#[cfg(test)]
mod tests;

pub(crate) use files::PolicyFiles;
pub use set::Policy;
