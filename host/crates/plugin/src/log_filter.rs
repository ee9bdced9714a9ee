//! Shows each line of a waiter's log once, however often the waiter is called.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use super::sandbox::limits::LOG_LINES;
use cluster::locked;
use diagnostics::{EventKind, Events};

/// The lines that one plugin's waiter has logged in this run.
#[derive(Clone, Default)]
pub struct LogFilter {
    hasher: RandomState,
    lines: Arc<Mutex<HashSet<u64>>>,
}

impl LogFilter {
    /// `events`, without the lines already logged for this chart. All calls share one call's limit
    /// on lines, since warnings are kept until the run ends.
    pub fn filter(&self, chart: &str, events: &Events) -> Events {
        let (logged, chart, outer) = (self.clone(), chart.to_owned(), events.clone());
        Events::new(events.redactor().clone(), move |event| {
            let is_new = |text: &str| {
                let mut lines = locked(&logged.lines);
                lines.len() < LOG_LINES && lines.insert(logged.hasher.hash_one((&chart, text)))
            };
            let passes = match &event.kind {
                EventKind::PluginLog { line, .. } => is_new(line),
                EventKind::Warning(warning) => is_new(&warning.message),
                _ => true,
            };
            if passes {
                outer.emit(event.kind);
            }
        })
    }
}
