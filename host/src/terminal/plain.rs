//! Progress for a log: timestamped lines, each tagged with its chart.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::state::{ProgressState, Running};
use super::style::{self, Style};
use diagnostics::{Event, EventKind, Phase};

/// Silence lasts no longer than this, since CI systems end jobs that seem to hang.
const HEARTBEAT: Duration = Duration::from_secs(30);
/// A wait's changes are at least this far apart, or 500 pods would make 500 lines.
const PACE: Duration = Duration::from_secs(2);

/// Turns changes of state into lines.
#[derive(Default)]
pub(super) struct Plain {
    colour: bool,
    last: BTreeMap<Arc<str>, LastLine>,
    downloads: BTreeMap<String, Instant>,
}

/// The last line about a chart's state.
struct LastLine {
    at: Instant,
    phase: Phase,
    /// The state of its wait, as last printed.
    wait: Option<String>,
}

impl Plain {
    pub fn new(colour: bool) -> Self {
        Self {
            colour,
            ..Self::default()
        }
    }

    /// Writes one line.
    pub fn line(&self, out: &mut String, at: Timestamp, chart: Option<&str>, text: &str) {
        let time = style::moment(at);
        let tag = chart.map(|chart| format!("[{chart}] ")).unwrap_or_default();
        out.push_str(&format!(
            "{} {tag}{text}\n",
            Style::Dim.on(&time, self.colour)
        ));
    }

    /// Prints what `event`, which `state` already reflects, has changed.
    pub fn change(&mut self, out: &mut String, event: &Event, state: &ProgressState, now: Instant) {
        match (&event.kind, &event.chart) {
            (EventKind::Download { location, .. }, _) => {
                if !state.downloads.contains_key(location) {
                    self.downloads.remove(location);
                } else if !self.downloads.contains_key(location) {
                    self.downloads.insert(location.clone(), now);
                    self.line(out, event.at, None, &format!("downloading {location}"));
                }
            }
            (EventKind::Phase { phase, .. }, _) if *phase == Phase::Queued => {}
            (EventKind::Phase { phase, .. }, Some(chart)) => {
                let before = self.last.remove(chart);
                let is_new = before.as_ref().is_none_or(|before| before.phase != *phase);
                let last = LastLine {
                    at: now,
                    phase: *phase,
                    // So that the wait does not repeat what was printed while Helm was running.
                    wait: before.and_then(|last| last.wait.filter(|_| *phase == Phase::Waiting)),
                };
                self.last.insert(chart.clone(), last);
                // An unchanged chart passes through these two at once, and deserves one line.
                if is_new && !matches!(phase, Phase::Observing | Phase::Waiting) {
                    self.line(out, event.at, Some(chart), &style::phase(*phase));
                }
            }
            (EventKind::Waiting { .. }, Some(chart)) => {
                if let Some(running) = state.charts.get(chart) {
                    self.update(out, event.at, chart, running, now);
                }
            }
            (EventKind::Finished { .. }, Some(chart)) => {
                self.last.remove(chart);
            }
            _ => {}
        }
    }

    /// Prints the changes that were held back, and breaks long silences.
    pub fn tick(&mut self, out: &mut String, at: Timestamp, state: &ProgressState, now: Instant) {
        for (chart, running) in state.charts.iter().filter(|(_, chart)| !chart.is_queued()) {
            self.update(out, at, chart, running, now);
        }
        for (location, download) in &state.downloads {
            if self
                .downloads
                .get(location)
                .is_some_and(|last| now >= *last + HEARTBEAT)
            {
                self.downloads.insert(location.clone(), now);
                let text = format!("still downloading {location}: {}", download.amount());
                self.line(out, at, None, &text);
            }
        }
    }

    fn update(
        &mut self,
        out: &mut String,
        at: Timestamp,
        chart: &str,
        running: &Running,
        now: Instant,
    ) {
        let Some(last) = self.last.get_mut(chart) else {
            return;
        };
        let silence = now.duration_since(last.at);
        let wait = wait_state(running);
        let text = match &wait {
            Some(state) if wait != last.wait && (last.wait.is_none() || silence >= PACE) => {
                format!("waiting: {state}")
            }
            _ if silence >= HEARTBEAT => {
                let state = wait
                    .as_ref()
                    .map(|state| format!(": {state}"))
                    .unwrap_or_default();
                let phase = match running.phase {
                    Phase::PreActions | Phase::PostActions => "running actions".to_owned(),
                    phase => style::phase(phase),
                };
                format!("still {phase} ({}){state}", running.time(now))
            }
            _ => return,
        };
        (last.at, last.wait) = (now, wait);
        self.line(out, at, Some(chart), &text);
    }
}

fn wait_state(running: &Running) -> Option<String> {
    match (running.ready, running.reason.as_str()) {
        (Some((ready, total)), "") if ready < total => Some(format!("{ready}/{total} ready")),
        (_, "") => None,
        (Some((ready, total)), reason) => Some(format!("{ready}/{total} ready; {reason}")),
        (None, reason) => Some(reason.to_owned()),
    }
}
