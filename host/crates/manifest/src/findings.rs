//! Gathers errors and warnings, so that they can be reported together.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use diagnostics::{Code, Error, Events, Location, closest, code};

/// The most errors, and the most kinds of warning, that are kept.
pub const MAX_SHOWN: usize = 100;

/// The work allowed for suggestions, in cells of edit-distance tables: a fraction of a second.
const MAX_SUGGESTION_WORK: usize = 10_000_000;

/// What is wrong with the input.
#[derive(Default)]
pub struct Findings {
    errors: Vec<Error>,
    left_out: usize,
    suggestion_work: Cell<usize>,
    /// By message, with every place: an old site makes the same mistake in each chart.
    warnings: BTreeMap<String, (Error, BTreeSet<Location>)>,
    /// Texts that the redactor must learn before anything is reported.
    pub secrets: Vec<Rc<str>>,
    /// Each layered document by where it starts, so that an error can say whose value it is about.
    pub origins: BTreeMap<Location, String>,
}

impl Findings {
    /// Notes an error, unless it is known already.
    pub fn error(&mut self, error: Error) {
        if self.errors.len() == MAX_SHOWN {
            self.left_out += 1;
        } else if !self.errors.contains(&error) {
            self.errors.push(error);
        }
    }

    /// Notes an error, given its parts.
    pub fn fail(
        &mut self,
        code: Code,
        at: &Location,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.error(Error::new(code, message).at(at).hint(hint));
    }

    /// Notes a value that cannot be used.
    pub fn invalid(&mut self, at: &Location, message: impl Into<String>, hint: impl Into<String>) {
        self.fail(code::manifest::INVALID, at, message, hint);
    }

    /// Notes a warning.
    pub fn warning(&mut self, warning: Error) {
        if self.warnings.len() < MAX_SHOWN || self.warnings.contains_key(&warning.message) {
            let at = warning.location.clone();
            let entry = self.warnings.entry(warning.message.clone());
            entry.or_insert((warning, BTreeSet::new())).1.extend(at);
        }
    }

    /// Notes a warning, given its parts.
    pub fn warn(
        &mut self,
        code: Code,
        at: &Location,
        message: impl Into<String>,
        hint: impl Into<String>,
    ) {
        self.warning(Error::new(code, message).at(at).hint(hint));
    }

    /// Warns of input that has no effect.
    pub fn ignored(&mut self, at: &Location, message: impl Into<String>, hint: impl Into<String>) {
        self.warn(code::manifest::IGNORED, at, message, hint);
    }

    /// Warns of input that does not mean what it looks like.
    pub fn surprising(&mut self, at: &Location, message: impl Into<String>, hint: &str) {
        self.warn(code::manifest::SURPRISING, at, message, hint);
    }

    /// Warns that `old` is now spelt `new`.
    pub fn old_spelling(&mut self, at: &Location, old: &str, new: &str) {
        let message = format!("`{old}` is an old spelling");
        let hint = format!("write `{new}`");
        self.warn(code::manifest::OLD_SPELLING, at, message, hint);
    }

    /// Whether any error was noted.
    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// The candidate that `typed` is likely a misspelling of. The search is bounded, since it is
    /// quadratic both in the names' lengths and in the size of a broken site.
    pub fn suggest<'a>(
        &self,
        typed: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Option<&'a str> {
        let affordable = |name: &&str| {
            let cells = (typed.len() + 8).saturating_mul(name.len() + 8);
            self.suggestion_work
                .update(|work| work.saturating_add(cells));
            self.suggestion_work.get() < MAX_SUGGESTION_WORK
        };
        closest(typed, candidates.into_iter().take_while(affordable))
    }

    /// The hint that names the candidate which [`Self::suggest`] finds.
    pub fn did_you_mean<'a>(
        &self,
        typed: &str,
        candidates: impl IntoIterator<Item = &'a str>,
    ) -> Option<String> {
        let near = self.suggest(typed, candidates)?;
        Some(format!("did you mean `{near}`?"))
    }

    /// The hint for a key that is not among `keys`.
    pub fn unknown_key_hint(&self, typed: &str, keys: &[&str]) -> String {
        let keys = || keys.iter().copied();
        self.did_you_mean(typed, keys()).unwrap_or_else(|| {
            format!(
                "check its indentation; the keys here are {}",
                quoted(keys())
            )
        })
    }

    /// Emits the warnings, and gives `value` if there was no error. Both come in file order.
    pub fn finish<T>(mut self, value: Option<T>, events: &Events) -> Result<T, Vec<Error>> {
        for secret in &self.secrets {
            events.redactor().learn(secret);
        }
        for error in &mut self.errors {
            let origin = error.location.as_ref().and_then(|at| {
                let (start, name) = self.origins.range(..=at).next_back()?;
                (start.file == at.file).then(|| format!("written in {name}"))
            });
            error.details.extend(origin);
        }
        let mut warnings: Vec<Error> = self.warnings.into_values().map(with_places).collect();
        warnings.sort_by(|a, b| a.location.cmp(&b.location));
        warnings
            .into_iter()
            .for_each(|warning| events.warn(warning));
        self.errors
            .sort_by_key(|error| (error.location.is_none(), error.location.clone()));
        if let Some(last) = self.errors.last_mut().filter(|_| self.left_out > 0) {
            last.details
                .push(format!("{} further errors are not shown", self.left_out));
        }
        value.filter(|_| self.errors.is_empty()).ok_or(self.errors)
    }
}

fn with_places((mut warning, places): (Error, BTreeSet<Location>)) -> Error {
    const MAX_PLACES: usize = 5;

    warning.location = places.first().cloned();
    let others: Vec<String> = places
        .iter()
        .skip(1)
        .take(MAX_PLACES)
        .map(Location::to_string)
        .collect();
    match places.len().saturating_sub(1 + MAX_PLACES) {
        _ if others.is_empty() => warning,
        0 => warning.details([format!("also at {}", others.join(", "))]),
        more => warning.details([format!("also at {}, and {more} more", others.join(", "))]),
    }
}

/// The names in backticks, with commas between.
pub fn quoted<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    names
        .into_iter()
        .map(|name| format!("`{name}`"))
        .collect::<Vec<_>>()
        .join(", ")
}
