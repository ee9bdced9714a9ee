//! One chart's clock and record: its phases, what is left of its timeout, and how it ended.

use std::time::Duration;

use diagnostics::{EventKind, Events, Phase, Result};
use tokio::time::Instant;

use crate::output::{ChartResult, Outcome};

/// Stands in for a timeout too long for the clock.
const YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// Records a chart's way through a run, and announces it.
pub struct ChartProgress {
    pub result: ChartResult,
    pub events: Events,
    pub deadline: Instant,
    began: Instant,
    phase: Option<(Phase, Instant)>,
}

impl ChartProgress {
    /// Starts the clock of a chart in a run that began at `run_began`.
    pub fn start(mut result: ChartResult, run_began: Instant, events: &Events) -> Self {
        let began = Instant::now();
        result.started = began - run_began;
        Self {
            events: events.for_chart(&result.chart),
            deadline: began + result.timeout.min(YEAR),
            result,
            began,
            phase: None,
        }
    }

    /// Gives the chart its whole timeout from now.
    pub fn restart_clock(&mut self) {
        self.deadline = Instant::now() + self.result.timeout.min(YEAR);
    }

    pub fn left(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now())
    }

    pub fn enter(&mut self, phase: Phase) {
        self.leave();
        self.phase = Some((phase, Instant::now()));
        self.announce(phase);
    }

    pub fn has_entered_a_phase(&self) -> bool {
        self.phase.is_some()
    }

    /// Awaits a place in a queue. That time does not count against the chart's timeout.
    pub async fn queued<T>(&mut self, place: impl Future<Output = Result<T>>) -> Result<T> {
        let since = Instant::now();
        self.announce(Phase::Queued);
        let place = place.await?;
        self.deadline += since.elapsed();
        self.phase.inspect(|(phase, _)| self.announce(*phase));
        Ok(place)
    }

    /// Records why there is nothing to do.
    pub fn skip(&mut self, reason: &str) -> Outcome {
        reason.clone_into(&mut self.result.reason);
        Outcome::Skipped
    }

    pub fn finish(mut self, ending: Result<Outcome>) -> ChartResult {
        self.leave();
        let mut result = self.result;
        result.elapsed = self.began.elapsed();
        result.outcome = *ending.as_ref().unwrap_or(&Outcome::Failed);
        result.error = ending.err();
        self.events.emit(EventKind::Finished {
            text: describe(&result),
            error: result.error.clone(),
        });
        result
    }

    fn announce(&self, phase: Phase) {
        // Tests have a timeout of their own.
        let left = (phase != Phase::Testing).then(|| self.left());
        self.events.emit(EventKind::Phase { phase, left });
    }

    fn leave(&mut self) {
        if let Some((phase, since)) = self.phase.take() {
            self.result.phases.push((phase, since.elapsed()));
        }
    }
}

fn describe(result: &ChartResult) -> String {
    let revision = result.revision.unwrap_or_default();
    match result.outcome {
        Outcome::Installed => format!("installed as revision {revision}"),
        Outcome::Upgraded => format!("upgraded to revision {revision}"),
        Outcome::Repaired => format!("repaired at revision {revision}"),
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
