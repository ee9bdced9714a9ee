//! What can happen in a run, error codes, and the one redactor that every event passes.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

pub mod code;
mod error;
mod event;
mod events;
mod redact;

pub use code::{Class, Code};
pub use error::{Error, Location, Result, causes, closest};
pub use event::{Event, EventKind, Phase};
pub use events::Events;
pub use redact::Redactor;
