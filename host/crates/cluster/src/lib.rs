//! The Kubernetes connection, shared watches, the run lock, readiness, and the comparison with live objects.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod api_type;
mod client;
mod clock;
mod connection;
mod credentials;
mod discovery;
mod endpoint;
mod exec;
mod kubeconfig;
mod list;
pub mod live;
mod lock;
mod logs;
mod object;
mod objects;
pub mod store;
mod transport;
pub mod wait;
mod watcher;

pub use api_type::ApiType;
pub use connection::Cluster;
pub use fetch::locked;
pub use kubeconfig::{Identity, KubeOptions};
pub use list::selector;
pub use lock::Lock;
pub use object::KubeObject;
pub use objects::{Objects, Propagation};
