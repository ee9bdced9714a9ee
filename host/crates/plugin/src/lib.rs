//! Plugins: loading, bundles and trust, the sandbox and its capabilities.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod action;
pub mod author;
pub mod bundle;
mod calls;
mod capability;
mod catalog;
mod component;
mod context;
mod descriptor;
mod download;
mod errors;
mod gate;
mod grant;
mod live;
mod log_filter;
mod observer;
mod outside;
mod pattern;
mod plugin_set;
mod prepare;
mod sandbox;
mod source;
mod usage;
mod uses;
mod value_source;
mod waiter;

pub use action::{ActionCall, ActionPhase};
pub use catalog::{Catalog, Plugin};
pub use component::Role;
pub use context::{ReleaseContext, RevisionInfo};
pub use descriptor::{Claims, Descriptor};
pub use gate::{GateCall, GateStep};
pub use live::PluginWrite;
pub use plugin_set::Plugins;
pub use sandbox::Sandbox;
pub use usage::{Activity, Usage};
pub use value_source::SuppliedValue;
