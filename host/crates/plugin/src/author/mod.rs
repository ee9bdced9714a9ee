//! `plugin new`, `plugin build` and `plugin test`, none of which needs a cluster.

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
