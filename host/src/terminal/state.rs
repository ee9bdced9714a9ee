//! What is going on at this moment, gathered from events.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::style::{clock, one_line, size};
use diagnostics::{Event, EventKind, Phase};

/// The charts and downloads that are under way.
#[derive(Default)]
pub(super) struct ProgressState {
    pub charts: BTreeMap<Arc<str>, Running>,
    pub downloads: BTreeMap<String, Download>,
    /// When the first chart could start, and how many charts the run has.
    pub planned: Option<(Instant, usize)>,
    /// A chart leaves this set again if the final check has to wait for it.
    pub done: BTreeSet<Arc<str>>,
    pub failed: usize,
}

/// A chart that has started and not finished.
pub(super) struct Running {
    pub started: Instant,
    pub phase: Phase,
    entered: Instant,
    /// Its earlier times in the queue.
    queued: Duration,
    /// The age at which it times out.
    pub limit: Option<Duration>,
    /// Objects that are ready, and objects in all.
    pub ready: Option<(usize, usize)>,
    pub reason: String,
    /// The objects that were reported stuck in this phase.
    stuck: Vec<String>,
}

pub(super) struct Download {
    pub bytes: u64,
    pub total: Option<u64>,
}

impl ProgressState {
    pub fn apply(&mut self, event: &Event, now: Instant) {
        if let EventKind::Download {
            ref location,
            bytes,
            total,
            finished,
        } = event.kind
        {
            match finished {
                true => self.downloads.remove(location),
                false => self
                    .downloads
                    .insert(location.clone(), Download { bytes, total }),
            };
        }
        match (&event.kind, &event.chart) {
            (EventKind::Planned { charts }, _) => self.planned = Some((now, *charts)),
            (EventKind::Phase { phase, left }, Some(chart)) => {
                self.done.remove(chart);
                let chart = self.charts.entry(chart.clone());
                chart
                    .or_insert_with(|| Running::new(now))
                    .enter(*phase, *left, now);
            }
            (EventKind::Finished { error, .. }, Some(chart)) => {
                self.charts.remove(chart);
                self.done.insert(chart.clone());
                self.failed += usize::from(error.is_some());
            }
            (kind, Some(chart)) => {
                if let Some(chart) = self.charts.get_mut(chart) {
                    chart.apply(kind);
                }
            }
            (_, None) => {}
        }
    }
}

impl Running {
    fn new(now: Instant) -> Self {
        Self {
            started: now,
            phase: Phase::Observing,
            entered: now,
            queued: Duration::ZERO,
            limit: None,
            ready: None,
            reason: String::new(),
            stuck: Vec::new(),
        }
    }

    fn enter(&mut self, phase: Phase, left: Option<Duration>, now: Instant) {
        let age = self.age(now);
        // Rounded, or the time that an event spends on its way would turn 15:00 into 14:59.
        let limit = |left| {
            (age + Duration::from_millis(500))
                .saturating_add(left)
                .as_secs()
        };
        *self = Self {
            started: self.started,
            phase,
            queued: now.duration_since(self.started).saturating_sub(age),
            limit: left.map(|left| Duration::from_secs(limit(left))),
            // What got stuck while Helm was running is not reported again during the wait, so keep it.
            stuck: match phase {
                Phase::Waiting => std::mem::take(&mut self.stuck),
                _ => Vec::new(),
            },
            ..Self::new(now)
        };
    }

    /// The time that counts against its timeout, which stands still in the queue.
    pub fn age(&self, now: Instant) -> Duration {
        let until = if self.is_queued() { self.entered } else { now };
        until
            .duration_since(self.started)
            .saturating_sub(self.queued)
    }

    pub fn is_queued(&self) -> bool {
        self.phase == Phase::Queued
    }

    fn apply(&mut self, kind: &EventKind) {
        match kind {
            EventKind::Waiting {
                ready,
                total,
                reason,
            } => {
                self.ready = Some((*ready, *total)).filter(|_| *total > 0);
                self.reason = one_line(reason);
            }
            EventKind::Stuck { object, reason, .. } => {
                // Collecting events and logs delays this report, so a newer reason wins.
                if self.reason.is_empty() && self.ready.is_none() {
                    self.reason = one_line(&format!("{object}: {reason}"));
                }
                self.stuck.push(object.clone());
            }
            _ => {}
        }
    }

    /// Whether the current reason is about an object that was reported stuck.
    pub fn is_stuck(&self) -> bool {
        self.stuck.iter().any(|object| self.reason.contains(object))
    }

    /// Its age, against its timeout where it has one: `0:42/15:00`.
    pub fn time(&self, now: Instant) -> String {
        let age = clock(self.age(now));
        match self.limit {
            Some(limit) => format!("{age}/{}", clock(limit)),
            None => age,
        }
    }
}

impl Download {
    pub fn amount(&self) -> String {
        match self.total {
            Some(total) => format!("{} of {}", size(self.bytes), size(total)),
            None => size(self.bytes),
        }
    }
}
