//! The run's record of what each plugin did.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::{PluginWrite, Role};

/// A plugin that this run used.
#[derive(Debug, Clone, Serialize)]
pub struct Usage {
    pub name: String,
    pub version: String,
    /// The SHA-256 of its `plugin.wasm`.
    pub digest: String,
    pub signer: Option<String>,
    pub changes: Vec<PluginWrite>,
    #[serde(flatten)]
    pub activity: Activity,
}

/// What a plugin's calls have read and been refused.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Activity {
    /// Checks of settings are not counted.
    pub calls: BTreeMap<Role, u64>,
    pub hosts: BTreeSet<String>,
    pub variables: BTreeSet<String>,
    /// `NAMESPACE/NAME` of each Secret that it read from the cluster.
    pub secrets: BTreeSet<String>,
    pub refusals: BTreeSet<String>,
}
