//! HTTP, OCI and git: turns locations into charts, through the cache.

pub mod net;
pub mod source;
