//! Releases: the [`Backend`] trait with Helm and Tiller behind it, the pure [`decide`], and diffs.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod backend;
mod choose;
pub mod crds;
mod decide;
pub mod deletions;
pub mod diff;
mod failure;
mod gzip;
mod helm;
mod hooks;
mod inspect;
mod kinds;
mod labels;
mod model;
mod objects;
mod renders;
mod stored_manifest;
pub mod tiller;

pub use backend::*;
pub use choose::*;
pub use decide::{ObservedState, Policy, Step, Why, decide};
pub use failure::{awaits_crd, is_template_error};
pub use helm::Renderer;
pub use hooks::{is_leftover_hook, is_replaced_hook, remove_hooks};
use inspect::same_value;
pub use inspect::{learn_defaults, may_render_differently, mentions, reads_the_cluster};
use kinds::STATEFUL_KINDS;
pub use kinds::{POLICY, is_built_in, is_stateless};
pub use labels::{PendingStep, ReleaseLabels, SiteOwner, short_digest};
pub use model::*;
pub use objects::remove_and_wait;
use objects::type_of;
pub use renders::renders_alike;
