//! Events and results to the terminal, JSON and metrics.

mod data;
mod diagnostic;
mod graph;
mod listings;
mod live;
mod markdown;
mod metrics;
mod output;
mod plain;
mod plan;
mod progress;
mod reply;
mod reporter;
mod state;
mod style;
mod summary;
mod table;
#[cfg(test)]
mod tests;

pub use graph::graph;
pub use listings::releases;
pub use live::Size;
pub use markdown::plan_markdown;
pub use metrics::write_metrics;
pub use output::{objects, output, validation};
pub use reply::Reply;
pub use reporter::{OutputOptions, Reporter};
pub use style::one_line;
