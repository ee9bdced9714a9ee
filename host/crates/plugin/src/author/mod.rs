//! The author's loop: start a plugin, build it, and test it with no cluster.

mod build;
mod case;
mod expect;
mod folder;
mod inputs;
mod runner;
mod scaffold;
mod script;

pub use build::{compile, package};
pub use case::{Case, read_cases};
pub use folder::{read_descriptor, read_plugin, staleness};
pub use runner::CaseRunner;
pub use scaffold::{scaffold, update_sdk};
