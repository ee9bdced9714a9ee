//! The result of `lock`.

use fetch::source::{LockEntry, Resolved};
use serde::Serialize;

use super::mask::mask_fields;

/// What was written, and what moved.
#[derive(Debug, Default, Serialize)]
pub struct LockReport {
    pub files: Vec<String>,
    /// How many sources are locked.
    pub sources: usize,
    pub changes: Vec<LockChange>,
}

/// A source that was added, has moved or was removed.
#[derive(Debug, Serialize)]
pub struct LockChange {
    pub charts: Vec<String>,
    pub location: String,
    pub from: Option<Resolved>,
    pub to: Option<Resolved>,
}

mask_fields! {
    LockReport { files, changes; sources }
    LockChange { charts, location; from, to }
}

impl LockChange {
    pub(crate) fn between(old: &[LockEntry], new: &[LockEntry]) -> Vec<Self> {
        let change = |entry: &LockEntry, from: Option<&LockEntry>, to: Option<&LockEntry>| Self {
            charts: entry.charts.iter().cloned().collect(),
            location: entry.source.location.clone(),
            from: from.map(|it| it.resolved.clone()),
            to: to.map(|it| it.resolved.clone()),
        };
        let mut gone = Vec::from_iter(
            old.iter()
                .filter(|old| new.iter().all(|new| new.source != old.source)),
        );
        let mut changes = Vec::new();
        for entry in new {
            // A chart whose range was edited has a new entry, but its user sees one that moved.
            let edited = |old: &&LockEntry| {
                old.source.location == entry.source.location
                    && !old.charts.is_disjoint(&entry.charts)
            };
            let before = old.iter().find(|old| old.source == entry.source);
            let before = before.or_else(|| gone.iter().position(edited).map(|at| gone.remove(at)));
            changes.push(change(entry, before, Some(entry)));
        }
        changes.extend(
            gone.into_iter()
                .map(|entry| change(entry, Some(entry), None)),
        );
        changes.retain(|change| change.from != change.to);
        changes
    }
}
