//! A waiter is called again and again, so what it says is shown once.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, Mutex};

use super::sandbox::limits::LOG_LINES;
use cluster::locked;
use diagnostics::{EventKind, Events};

/// The lines that one plugin's waiter has said in this run.
#[derive(Clone, Default)]
pub struct LogFilter {
    hasher: RandomState,
    lines: Arc<Mutex<HashSet<u64>>>,
}

impl LogFilter {
    /// `events`, less what was said before about this chart. All calls together get the lines
    /// of one, since warnings are kept until the run ends.
    pub fn filter(&self, chart: &str, events: &Events) -> Events {
        let (said, chart, outer) = (self.clone(), chart.to_owned(), events.clone());
        Events::new(events.redactor().clone(), move |event| {
            let is_new = |text: &str| {
                let mut lines = locked(&said.lines);
                lines.len() < LOG_LINES && lines.insert(said.hasher.hash_one((&chart, text)))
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
