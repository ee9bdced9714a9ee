//! Plugins: loading, bundles and trust, the sandbox and its capabilities.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

pub mod author;
pub mod bundle;
mod calls;
mod capability;
mod catalog;
mod component;
mod descriptor;
mod download;
mod errors;
mod grant;
mod live;
mod log_filter;
mod outside;
mod pattern;
mod prepare;
mod registry;
mod sandbox;
mod uses;

pub use calls::{ActionCall, ActionPhase};
pub use catalog::{Catalog, Plugin};
pub use component::Role;
pub use descriptor::{Claims, Descriptor};
pub use live::PluginWrite;
pub use registry::{Plugins, Usage};
pub use sandbox::Sandbox;
