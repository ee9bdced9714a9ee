//! The graph of charts and each chart's way through it. It emits events and never prints.

mod apply;
mod blocked;
mod change;
mod chart_tests;
mod cleanup;
mod connection;
mod converge;
mod delete;
mod errand;
mod graph;
mod ledger;
mod leftovers;
mod options;
mod outcome;
mod plan;
mod prepare;
mod restart;
mod retest;
mod revision;
mod rollback;
mod select;
mod status;
mod turn;
mod undo;

pub use apply::apply;
pub use connection::Connection;
pub use delete::delete;
pub use errand::Errand;
pub use options::{ApplyOptions, ConnectOptions, PluginPlaces};
pub use outcome::*;
pub use plan::{dry_run, plan};
pub use prepare::{Prepared, Request, namespaces, prepare};
pub use retest::{TestOptions, test};
pub use rollback::{RollbackOptions, rollback};
pub use select::Selection;
pub use status::status;
