//! Events and results to the terminal, JSON and metrics.

mod data;
mod diagnostic;
mod graph;
mod live;
mod metrics;
mod plain;
mod plan;
mod progress;
mod reply;
mod reporter;
mod state;
mod style;
mod summary;
mod table;
mod tables;
#[cfg(test)]
mod tests;

pub use graph::graph;
pub use live::Size;
pub use metrics::write_metrics;
pub use plan::plan;
pub use reply::Reply;
pub use reporter::{OutputOptions, Reporter};
pub use style::{count, one_line};
pub use summary::{summary, text as summary_on};
pub use tables::{releases, status};
