//! What an action or a gate can learn about its release.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use diagnostics::Result;
use manifest::Values;

/// A release at the time of a call. `wit/1.1/imports.wit` says what each part means.
#[derive(Clone, Default)]
pub struct ReleaseContext {
    pub current: RevisionInfo,
    pub values: Arc<Values>,
    pub objects: Vec<Value>,
    pub hooks: Vec<Value>,
    pub crds: Vec<Value>,
    pub previous: Option<RevisionInfo>,
    pub previous_objects: Vec<Value>,
    /// With its values. If it cannot be read, only a plugin that asks for it gets the error.
    pub last_good: Option<Result<(RevisionInfo, Values)>>,
    pub retry: bool,
}

/// A revision's number, and what its `Chart.yaml` says.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RevisionInfo {
    pub number: u32,
    pub chart_name: String,
    pub chart_version: String,
    pub app_version: Option<String>,
}
