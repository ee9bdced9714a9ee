//! One chart's clock and record: its phases, what is left of its timeout, and how it ended.

use std::time::Duration;

use tokio::time::Instant;

use super::{ChartResult, Outcome};
use diagnostics::{EventKind, Events, Phase, Result};
use release::ReleaseId;

/// Stands in for a timeout too long for the clock.
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// Records a chart's turn, and announces it.
pub(super) struct Ledger {
    pub result: ChartResult,
    pub events: Events,
    pub deadline: Instant,
    began: Instant,
    phase: Option<(Phase, Instant)>,
}

impl ChartResult {
    /// A chart whose turn has not come.
    pub fn new(chart: &str, group: &str, release: &ReleaseId, timeout: Duration) -> Self {
        Self {
            chart: chart.to_owned(),
            group: group.to_owned(),
            release: release.clone(),
            outcome: Outcome::NotStarted,
            step: None,
            reason: String::new(),
            revision: None,
            purged: false,
            started: Duration::ZERO,
            elapsed: Duration::ZERO,
            phases: Vec::new(),
            download: Duration::ZERO,
            timeout,
            test_timeout: Duration::ZERO,
            concurrency: 1,
            error: None,
        }
    }
}

impl Ledger {
    /// Starts the clock of a chart in a run that began at `run_began`.
    pub(super) fn open(mut result: ChartResult, run_began: Instant, events: &Events) -> Self {
        let began = Instant::now();
        result.started = began - run_began;
        let mut ledger = Self {
            events: events.for_chart(&result.chart),
            result,
            deadline: began,
            began,
            phase: None,
        };
        ledger.restart_clock();
        ledger
    }

    /// Gives the chart its whole timeout from now.
    pub(super) fn restart_clock(&mut self) {
        self.deadline = Instant::now() + self.result.timeout.min(YEAR);
    }

    pub(super) fn left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub(super) fn enter(&mut self, phase: Phase) {
        self.leave();
        self.phase = Some((phase, Instant::now()));
        self.announce(phase);
    }

    /// Announces the current phase again, after a time in the queue.
    pub(super) fn resume(&self) {
        if let Some((phase, _)) = self.phase {
            self.announce(phase);
        }
    }

    pub(super) fn announce(&self, phase: Phase) {
        // Tests have a timeout of their own.
        let left = (phase != Phase::Testing).then(|| self.left());
        self.events.emit(EventKind::Phase { phase, left });
    }

    fn leave(&mut self) {
        self.result.phases.extend(
            self.phase
                .take()
                .map(|(phase, since)| (phase, since.elapsed())),
        );
    }

    pub(super) fn close(mut self, ending: Result<Outcome>) -> ChartResult {
        self.leave();
        let mut result = self.result;
        result.elapsed = self.began.elapsed();
        result.outcome = *ending.as_ref().unwrap_or(&Outcome::Failed);
        result.error = ending.err();
        self.events.emit(EventKind::Finished {
            text: words(&result),
            error: result.error.clone(),
        });
        result
    }
}

fn words(result: &ChartResult) -> String {
    let revision = result.revision.unwrap_or_default();
    match result.outcome {
        Outcome::Installed => format!("installed as revision {revision}"),
        Outcome::Upgraded => format!("upgraded to revision {revision}"),
        Outcome::Unchanged => format!("unchanged at revision {revision}"),
        Outcome::RolledBack => format!("rolled back as revision {revision}"),
        Outcome::Protected => "protected, so left as it is".to_owned(),
        Outcome::Tested => "tests passed".to_owned(),
        Outcome::Deleted => "deleted".to_owned(),
        Outcome::Skipped => format!("skipped: {}", result.reason),
        Outcome::Failed => "failed".to_owned(),
        Outcome::NotStarted => "not started".to_owned(),
    }
}
