//! Turns git, tar, local and OCI locations into charts, through a cache.

mod allowed;
mod assemble;
mod cache;
mod fetch;
mod git;
mod lfs;
mod local;
mod lock;
mod manifests;
mod oci;
mod read;
mod repositories;
mod subcharts;

pub use crate::task::blocking;
pub use assemble::Fetched;
pub use cache::{Cache, MAX_DOWNLOAD};
pub use fetch::{PluginSources, fetch_all};
pub use local::read_file;
pub use lock::{LOCK_FILE, LockEntry, LockFile, MovingSource, Resolved, SourcePins};
pub use oci::{Pulled, pull};
pub use repositories::HelmRepositories;
