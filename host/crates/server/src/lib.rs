//! Armada's REST API over one [`engine::Runner`]. It decides who may ask, and translates requests
//! and results; all deployment logic is the engine's.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod actions;
mod answer;
mod auth;
mod call;
mod conf;
mod identity;
mod input;
mod keystone;
mod listen;
mod policy;
mod query;
mod routes;
mod state;
mod tls;

pub use conf::ArmadaConf;
pub use identity::Identity;
pub use input::{PostedFile, PostedSite};
pub use listen::serve;
pub use policy::Policy;
pub use routes::VERSION_HEADER;
pub use state::{Screen, ServerSettings};
pub use tls::TlsFiles;
