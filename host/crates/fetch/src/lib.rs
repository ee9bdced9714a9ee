//! HTTP, OCI and git: turns locations into charts, through the cache.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod allowlist;
mod env;
pub mod net;
pub mod sops;
pub mod source;

// Helm 3's version ranges have one implementation, which the `helm-repo` plugin compiles too.
#[path = "../../../../plugins/helm-repo/src/range.rs"]
mod range;
mod task;
#[path = "../../../../plugins/helm-repo/src/version.rs"]
mod version;

pub use allowlist::{Allowlist, EnvRefusal, is_under};
pub use env::Env;
pub use task::locked;
