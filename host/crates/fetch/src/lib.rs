//! HTTP, OCI and git: turns locations into charts, through the cache.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod allowlist;
mod env;
pub mod net;
pub mod source;
mod task;

pub use allowlist::{Allowlist, EnvRefusal};
pub use env::Env;
pub use task::locked;
