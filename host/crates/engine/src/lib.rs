//! The [`Runner`], the graph of charts, and the pipeline that each release goes through. It emits
//! events and returns results, and never prints.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod command;
mod connection;
mod crds;
mod deletions;
mod drift;
mod gates;
mod graph;
mod helm_slots;
mod hook_data;
mod metrics;
mod observers;
mod output;
mod pipeline;
mod plugin_context;
mod progress;
mod request;
mod revision;
mod runner;
mod select;
mod site;
mod site_backend;
mod steps;
mod target;
#[cfg(test)]
mod tests;
mod values;

pub use command::resolve;
pub use metrics::{Attempt, Metrics};
pub use output::*;
pub use request::*;
pub use runner::{Run, Runner};
pub use select::{LabelSelector, Selection};
