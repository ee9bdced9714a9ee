//! The command line: a file per command, arguments and exit codes.

mod apply;
mod argv;
mod command;
mod completions;
mod connect;
mod context;
mod delete;
mod dispatch;
mod history;
mod input;
mod lock;
mod plan;
mod plugin;
mod releases;
mod remote;
mod render;
mod resolve;
mod rollback;
mod run;
mod schema;
mod serve;
mod site;
mod status;
mod test;
mod tiller;
mod validate;

pub use command::Cli;
pub use completions::leaves;
use context::{Context, Reply};
pub use dispatch::main;
