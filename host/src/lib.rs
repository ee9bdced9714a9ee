//! The `armada-run` program: a command line and a terminal over the `engine` crate.

pub mod cli;
pub mod terminal;
