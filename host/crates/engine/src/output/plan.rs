//! The result of `plan`.

use diagnostics::Error;
use release::{ReleaseId, diff::Diff};
use serde::Serialize;

use super::crd::CrdEntry;
use super::data::DataEntry;
use super::drift::DriftEntry;
use super::mask::mask_fields;
use super::summary::{Cleanup, StepName};

/// What `apply` would do.
#[derive(Debug, Default, Serialize)]
pub struct Plan {
    pub manifest: String,
    pub backend: String,
    /// Whether an apply would change anything.
    pub changes: bool,
    pub charts: Vec<PlannedChart>,
    pub cleanup: Cleanup,
    pub plugins: Vec<plugin::Usage>,
}

/// What `apply` would do with one chart.
#[derive(Debug, Default, Serialize)]
pub struct PlannedChart {
    pub chart: String,
    pub group: String,
    pub release: ReleaseId,
    pub step: StepName,
    pub reason: String,
    /// The current revision.
    pub revision: Option<u32>,
    /// The version of the chart in the current revision, and in the next if there will be one.
    pub old_version: Option<String>,
    pub new_version: Option<String>,
    /// A helmfile's hooks, which run on every apply and count as no change.
    pub commands: Vec<String>,
    /// The actions that would run, such as `upgrade.pre: delete job db-sync`.
    pub actions: Vec<String>,
    /// Whether the chart's tests would run.
    pub tests: bool,
    pub crds: Vec<CrdEntry>,
    pub drift: Vec<DriftEntry>,
    /// Whether the step writes a revision, which `diff` then describes.
    #[serde(skip)]
    pub writes: bool,
    #[serde(flatten)]
    pub diff: Diff,
    pub data: Vec<DataEntry>,
    pub deleted_claims: Vec<String>,
    pub error: Option<Error>,
}

mask_fields! {
    Plan { manifest, backend, charts, cleanup, plugins; changes }
    PlannedChart { chart, group, release, reason, old_version, new_version, commands, actions, crds, drift, diff, data, deleted_claims, error; step, revision, tests, writes }
}
