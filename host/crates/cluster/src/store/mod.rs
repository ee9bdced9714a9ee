//! Shared watches: one slim, indexed copy of each type in each namespace that someone looks at.
//!
//! A store starts as a list. It goes on to watch, from that list's version, only if someone waits
//! on it or it stays in use, so a glance at a namespace costs one request and no connection.

mod cache;
mod index;
mod object;
mod registry;
mod watched;

pub use index::{Query, Selector};
pub use object::{Object, OwnerReference};
pub use registry::Stores;
pub use watched::{Health, Store};
