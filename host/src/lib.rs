//! The `armada-run` program: a command line and a terminal over the `engine` crate.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

pub mod cli;
pub mod terminal;
