//! Turns bytes and overrides into a typed, validated site. Every schema version and old spelling
//! ends here. Nothing here uses the network, and only [`chart`] reads or writes files.
//!
//! The stages: [`yaml`] reads trees, `airship` renders layered ones, `document` finds Armada's
//! among them, `overrides` edits them, `environment` fills in variables, `spelling` modernises them,
//! `format` types them, and `build` follows their references. [`helmfile`] goes before them all.

#![cfg_attr(not(test), deny(unused_crate_dependencies))]

mod airship;
mod build;
pub mod chart;
mod document;
mod drift;
mod environment;
mod findings;
mod flat;
mod format;
pub mod helmfile;
mod input;
mod load;
mod overrides;
mod placeholders;
mod plugins;
mod site;
mod sops;
mod spelling;
mod stream;
#[cfg(test)]
mod tests;
mod values;
pub mod yaml;

pub use airship::{Layering, SiteDefinition};
pub use drift::{CrdPolicy, DriftIgnore, DriftMode, DriftSpec};
pub use environment::Environment;
pub use format::json_schema;
pub use input::{Input, Overrides, decode, folder_of, with_login};
pub use load::{MAX_INPUT_BYTES, SiteInput};
pub use plugins::{Capabilities, Grant, KubeRule, Observer, PluginCall, RunEvent};
pub use site::*;
pub use sops::{decrypted_parts, is_sops_file};
pub use values::*;
