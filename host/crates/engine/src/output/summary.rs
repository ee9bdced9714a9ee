//! The result of `apply`, `test`, `delete` and `rollback`.

use std::time::Duration;

use diagnostics::{Error, Phase};
use manifest::ChartDocument;
use plugin::Usage;
use release::ReleaseId;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::data::DataEntry;
use super::mask::mask_fields;

/// What became of each release of a run.
#[derive(Debug, Clone, Default)]
pub struct Summary {
    /// The Manifest's name; empty where the command has none.
    pub manifest: String,
    pub backend: String,
    pub dry_run: bool,
    pub elapsed: Duration,
    /// In the site's order.
    pub charts: Vec<ChartResult>,
    /// Positions in `charts` of the chain that decided the run's length, first to last.
    pub critical_path: Vec<usize>,
    pub cleanup: Cleanup,
    pub plugins: Vec<Usage>,
    /// Errors that belong to no chart.
    pub errors: Vec<Error>,
}

/// What became of one chart.
#[derive(Debug, Clone, Default)]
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
    /// The revision that `--rollback-on-failure` returned to.
    pub rolled_back_to: Option<u32>,
    /// Whether an earlier release of this name was purged on the way.
    pub purged: bool,
    /// The data that was deleted, and what was kept although the release dropped it.
    pub data: Vec<DataEntry>,
    /// When it began, from the start of the run.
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

/// How a chart ended.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Outcome {
    Installed,
    Upgraded,
    /// Its live objects were put back, with no new revision.
    Repaired,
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
    #[default]
    NotStarted,
}

/// A decided step, without its particulars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum StepName {
    Install,
    Upgrade,
    Keep,
    /// Patch the live objects that have drifted.
    Repair,
    /// Purge, then install.
    Reinstall,
    /// Wait for someone else's operation, then decide again.
    Settle,
    /// Pass over a protected release.
    Skip,
    /// Refuse to touch the release.
    #[default]
    Halt,
}

/// What `--enable-chart-cleanup` found.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Cleanup {
    /// Deleted, or in a plan or a dry run due to be.
    pub removed: Vec<ReleaseId>,
    /// Releases with the prefix that stay.
    pub kept: Vec<Kept>,
    /// The data that goes with the removed releases, and what of theirs stays.
    pub data: Vec<DataEntry>,
}

/// A release that cleanup leaves alone, with the command that deletes it.
#[derive(Debug, Clone, Serialize)]
pub struct Kept {
    pub release: ReleaseId,
    pub reason: String,
    pub command: String,
}

mask_fields! {
    Summary { manifest, backend, charts, cleanup, plugins, errors; dry_run, elapsed, critical_path }
    ChartResult {
        chart, group, release, reason, data, error;
        outcome, step, revision, rolled_back_to, purged, started, elapsed, phases, download, timeout, test_timeout, concurrency
    }
    Cleanup { removed, kept, data; }
    Kept { release, reason, command; }
}

impl Summary {
    /// Every error, the charts' first.
    pub fn all_errors(&self) -> impl Iterator<Item = &Error> {
        let charts = self.charts.iter().filter_map(|chart| chart.error.as_ref());
        charts.chain(&self.errors)
    }

    /// The chain of charts that decided the run's length, first to last.
    pub fn critical_charts(&self) -> impl Iterator<Item = &ChartResult> {
        self.critical_path
            .iter()
            .filter_map(|at| self.charts.get(*at))
    }
}

impl Serialize for Summary {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let releases = |wanted: &dyn Fn(&ChartResult) -> bool| -> Vec<String> {
            let charts = self.charts.iter().filter(|chart| wanted(chart));
            charts.map(|chart| chart.release.to_string()).collect()
        };
        let mut purge = releases(&|chart| chart.purged || chart.outcome == Outcome::Deleted);
        purge.extend(self.cleanup.removed.iter().map(ToString::to_string));
        let summary = json!({
            "manifest": self.manifest,
            "backend": self.backend,
            "dry_run": self.dry_run,
            "seconds": seconds(self.elapsed),
            "charts": Vec::from_iter(self.charts.iter().map(ChartResult::json)),
            "critical_path": Vec::from_iter(self.critical_charts().map(|chart| &chart.chart)),
            "cleanup": self.cleanup,
            "plugins": self.plugins,
            // The rest is what `Armada.sync` returns, in armada/handlers/armada.py. `diff` stays empty there too.
            "install": releases(&|chart| chart.outcome == Outcome::Installed),
            "upgrade": releases(&|chart| chart.outcome == Outcome::Upgraded),
            "diff": [],
            "purge": purge,
            "protected": releases(&|chart| chart.outcome == Outcome::Protected),
        });
        summary.serialize(serializer)
    }
}

impl ChartResult {
    /// A chart that has not started.
    pub fn new(chart: &ChartDocument, group: &str) -> Self {
        Self {
            chart: chart.name.clone(),
            group: group.to_owned(),
            release: ReleaseId::of(chart),
            timeout: chart.timeout,
            test_timeout: chart.test.timeout,
            concurrency: 1,
            ..Self::default()
        }
    }

    pub(crate) fn json(&self) -> Value {
        let phase =
            |(phase, time): &(Phase, Duration)| json!({"phase": phase, "seconds": seconds(*time)});
        json!({
            "chart": self.chart,
            "group": self.group,
            "release": self.release,
            "outcome": self.outcome,
            "step": self.step,
            "reason": self.reason,
            "revision": self.revision,
            "rolled_back_to": self.rolled_back_to,
            "purged": self.purged,
            "data": self.data,
            "started": seconds(self.started),
            "seconds": seconds(self.elapsed),
            "phases": Vec::from_iter(self.phases.iter().map(phase)),
            "error": self.error,
        })
    }
}

fn seconds(time: Duration) -> f64 {
    time.as_millis() as f64 / 1000.0
}
