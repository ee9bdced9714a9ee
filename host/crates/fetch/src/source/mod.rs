//! Turns git, tar, local and OCI locations into charts, through a cache.

mod allowed;
mod assemble;
mod cache;
mod fetch;
mod git;
mod lfs;
mod local;
mod oci;

pub use crate::task::blocking;
pub use assemble::Fetched;
pub use cache::{Cache, MAX_DOWNLOAD};
pub use fetch::{PluginSources, fetch_all};
pub use oci::{Pulled, pull};
