//! What a run, a plan or a status check found, as plain data for `report`.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use diagnostics::{Error, Phase};
use release::{Content, ReleaseId, Status};

/// The result of `apply`, `test`, `delete` or `rollback`.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// The Manifest's name; empty where the command has none.
    pub manifest: String,
    pub backend: String,
    pub dry_run: bool,
    pub elapsed: Duration,
    /// In manifest order.
    pub charts: Vec<ChartResult>,
    /// Positions in `charts` of the chain that decided the run's length, first to last.
    pub critical_path: Vec<usize>,
    pub cleanup: Cleanup,
    /// Errors that belong to no chart.
    pub errors: Vec<Error>,
}

impl Summary {
    /// Every error, the charts' first.
    pub fn all_errors(&self) -> impl Iterator<Item = &Error> {
        self.charts
            .iter()
            .filter_map(|chart| chart.error.as_ref())
            .chain(&self.errors)
    }
}

/// What became of one chart.
#[derive(Debug, Clone)]
pub struct ChartResult {
    /// The chart document's name, or the release's where there is no document.
    pub chart: String,
    pub group: String,
    pub release: ReleaseId,
    pub outcome: Outcome,
    /// What was decided, whether or not it then succeeded.
    pub step: Option<StepName>,
    pub reason: String,
    pub revision: Option<u32>,
    /// Whether an earlier release of this name was purged on the way.
    pub purged: bool,
    /// When its turn began, from the start of the run.
    pub started: Duration,
    pub elapsed: Duration,
    /// The time spent in each phase, in order.
    pub phases: Vec<(Phase, Duration)>,
    /// The time that fetching its sources took.
    pub download: Duration,
    pub timeout: Duration,
    pub test_timeout: Duration,
    /// How many charts were running when it began, itself included.
    pub concurrency: usize,
    pub error: Option<Error>,
}

/// How a chart's turn ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Installed,
    Upgraded,
    Unchanged,
    /// Left as it is, and perhaps not ready, because it is `protected`.
    Protected,
    Tested,
    Deleted,
    RolledBack,
    /// Nothing to do: the release is absent, or its tests are off.
    Skipped,
    Failed,
    /// An earlier failure or a signal kept it from starting.
    NotStarted,
}

/// A decided step, without its particulars.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepName {
    Install,
    Upgrade,
    Keep,
    /// Purge, then install.
    Reinstall,
    /// Wait for someone else's operation, then decide again.
    Settle,
    /// Pass over a protected release.
    Skip,
    /// Refuse to touch the release.
    Halt,
}

/// What `--enable-chart-cleanup` found.
#[derive(Debug, Clone, Default)]
pub struct Cleanup {
    /// Deleted, or in a plan or a dry run due to be.
    pub removed: Vec<ReleaseId>,
    /// Releases with the prefix that stay, each with the reason and the command that deletes it.
    pub kept: Vec<Kept>,
}

/// A release that cleanup leaves alone.
#[derive(Debug, Clone, Serialize)]
pub struct Kept {
    pub release: ReleaseId,
    pub reason: String,
    pub command: String,
}

/// What `apply` would do.
#[derive(Clone, Default)]
pub struct Plan {
    pub manifest: String,
    pub backend: String,
    pub charts: Vec<PlannedChart>,
    pub cleanup: Cleanup,
}

/// What `apply` would do with one chart.
#[derive(Clone)]
pub struct PlannedChart {
    pub chart: String,
    pub group: String,
    pub release: ReleaseId,
    pub step: StepName,
    pub reason: String,
    /// The current revision.
    pub revision: Option<u32>,
    /// The actions that would run, such as `upgrade.pre: delete job db-sync`.
    pub actions: Vec<String>,
    /// The current revision, where there is one and the step writes.
    pub before: Option<Arc<Content>>,
    /// The next revision, where the step writes.
    pub after: Option<Arc<Content>>,
    /// Why `after` has values but no objects, such as a CRD that is yet to come.
    pub unrendered: Option<String>,
    pub error: Option<Error>,
}

/// What `status` found of one chart.
#[derive(Debug, Clone, Serialize)]
pub struct ChartStatus {
    pub chart: String,
    pub release: ReleaseId,
    pub revision: Option<u32>,
    pub status: Option<Status>,
    /// Whether `apply` would leave it as it is.
    pub matches: bool,
    /// Why it does not match; else empty.
    pub reason: String,
    /// Each object that is not ready, with the reason.
    pub not_ready: Vec<String>,
}
