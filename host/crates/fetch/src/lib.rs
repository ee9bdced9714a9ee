//! HTTP, OCI and git: turns locations into charts, through the cache.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod env;
pub mod net;
pub mod source;
mod task;

pub use env::Env;
pub use task::locked;
