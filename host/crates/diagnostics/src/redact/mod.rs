//! The redactor, and how it masks text, errors and events. `learn` tells it what is secret.

mod base64;
mod conceal;
mod decode;
mod escapes;
mod fields;
mod known;
mod learn;
mod placement;
#[cfg(test)]
mod tests;
mod text;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::Value;

use super::{Error, EventKind, Phase};
use known::KnownSecrets;
use placement::Candidates;

/// What stands in for a secret.
const MASK: &str = "***";

type Deferred = Box<dyn FnOnce(&Redactor) + Send>;

/// Learns secrets, and masks them wherever they turn up.
#[derive(Default)]
pub struct Redactor {
    /// Secrets are learnt, but not masked.
    showing: bool,
    known: RwLock<KnownSecrets>,
    candidates: Mutex<Candidates>,
    deferred: Mutex<Vec<Deferred>>,
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Redactor").finish_non_exhaustive()
    }
}

impl Redactor {
    /// A redactor that masks nothing, but still removes terminal escapes.
    pub fn showing_secrets() -> Self {
        Self {
            showing: true,
            ..Self::default()
        }
    }

    /// A redactor that masks what this one knows by now, even if this one shows secrets. It is for
    /// text that leaves the operator's terminal.
    pub fn always_masking(self: &Arc<Self>) -> Arc<Self> {
        if !self.showing {
            return self.clone();
        }
        self.catch_up();
        Arc::new(Self {
            known: RwLock::new(self.read().clone()),
            ..Self::default()
        })
    }

    /// `text` with secrets masked, and nothing left that a terminal or a CI system would obey.
    pub fn text(&self, text: &str) -> String {
        let text = escapes::strip(text);
        escapes::disarm(match self.showing {
            true => text.into_owned(),
            false => self.mask(&text),
        })
    }

    /// [`Self::text`] on one line, so that it cannot pass for further lines of ours.
    pub fn line(&self, text: &str) -> String {
        self.text(text).replace('\n', " ")
    }

    fn mask(&self, text: &str) -> String {
        let mut found = decode::search(text.as_bytes(), &self.read());
        found.extend(text::echoed_objects(text));
        found.sort_by_key(|range| range.start);
        let mut masked = String::with_capacity(text.len());
        let mut done = None;
        for Range { start, end } in found {
            let (start, end) = (
                text.floor_char_boundary(start),
                text.ceil_char_boundary(end),
            );
            if done.is_none_or(|done| start > done) {
                masked.push_str(&text[done.unwrap_or(0)..start]);
                masked.push_str(MASK);
            }
            done = done.max(Some(end));
        }
        masked + &text[done.unwrap_or(0)..]
    }

    /// `error` with all of its text masked.
    pub fn error(&self, mut error: Error) -> Error {
        self.catch_up();
        error.message = self.line(&error.message);
        error.details = self.lines(&error.details);
        error.hint = error.hint.as_deref().map(|hint| self.text(hint));
        if let Some(location) = &mut error.location {
            location.file = self.line(&location.file).into();
        }
        error
    }

    /// Masks every string in `value`.
    pub fn json(&self, value: &mut Value) {
        each_leaf(value, &mut |leaf| {
            if let Value::String(text) = leaf {
                *text = self.text(text);
            }
        });
    }

    pub(super) fn event(&self, mut kind: EventKind) -> EventKind {
        let quotes_others = match &kind {
            EventKind::Stuck { .. } | EventKind::PluginLog { .. } => true,
            // Tiller's messages about tests follow as plain lines.
            EventKind::Phase { phase, .. } => *phase == Phase::Testing,
            EventKind::Waiting { ready, total, .. } => ready < total,
            _ => false,
        };
        if quotes_others {
            self.catch_up();
        }
        let mask = |text: &mut String| *text = self.line(text);
        match &mut kind {
            EventKind::Debug(text)
            | EventKind::Info(text)
            | EventKind::Download { location: text, .. }
            | EventKind::Waiting { reason: text, .. } => mask(text),
            EventKind::Warning(warning) => *warning = self.error(warning.clone()),
            EventKind::Planned { .. } | EventKind::Phase { .. } => {}
            EventKind::Stuck {
                object,
                reason,
                events,
                log,
            } => {
                mask(object);
                mask(reason);
                *events = self.lines(events);
                *log = self.lines(log);
            }
            EventKind::PluginLog { plugin, line } => {
                mask(plugin);
                mask(line);
            }
            EventKind::Finished { text, error } => {
                mask(text);
                *error = error.take().map(|error| self.error(error));
            }
        }
        kind
    }

    /// Masks lines as one text, since a secret may span several.
    fn lines(&self, lines: &[String]) -> Vec<String> {
        if lines.is_empty() {
            return Vec::new();
        }
        self.text(&lines.join("\n"))
            .split('\n')
            .map(str::to_owned)
            .collect()
    }

    fn read(&self) -> RwLockReadGuard<'_, KnownSecrets> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, KnownSecrets> {
        self.known.write().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Calls `visit` with everything in `value` that is neither a list nor a map.
fn each_leaf(value: &mut Value, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| each_leaf(item, visit)),
        Value::Object(fields) => fields.values_mut().for_each(|it| each_leaf(it, visit)),
        _ => visit(value),
    }
}
