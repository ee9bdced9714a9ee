//! Learns secrets, and masks them wherever they turn up.

mod base64;
mod decode;
mod escapes;
mod fields;
mod known;
mod placement;
#[cfg(test)]
mod tests;
mod text;

use std::collections::HashSet;
use std::fmt;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use serde_json::{Map, Value};

use super::{Error, EventKind, Phase};
use fields::FieldContext;
use known::{Certainty, KnownSecrets};
use placement::{Candidates, PublicText};

/// What stands in for a secret.
const MASK: &str = "***";

type Deferred = Box<dyn FnOnce(&Redactor) + Send>;

/// Learns secrets, and masks them wherever they turn up.
#[derive(Default)]
pub struct Redactor {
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
    pub fn always_masking(self: &std::sync::Arc<Self>) -> std::sync::Arc<Self> {
        if !self.showing {
            return self.clone();
        }
        self.catch_up();
        std::sync::Arc::new(Self {
            known: RwLock::new(self.read().clone()),
            ..Self::default()
        })
    }

    /// Learns one secret, such as a token.
    pub fn learn(&self, secret: &str) {
        self.write().learn(secret, Certainty::Sure);
    }

    /// Learns every text and number in `value`, whatever its key. In values and objects, a field
    /// that is exactly one of them is masked even if it is short or a common word.
    pub fn learn_all(&self, value: &Value) {
        placement::each_text(value, &mut |text| {
            self.learn_text(text, Some(Certainty::Sure));
            self.write().learn_field(text);
            // A template indents a text of several lines, so it is not found as a whole.
            let lines = text.lines().map(str::trim).filter(|_| text.contains('\n'));
            for line in lines.filter(|line| line.len() >= 6) {
                self.learn_text(line, Some(Certainty::Sure));
            }
        });
    }

    /// Masks the secrets in an object that other programs will read, and changes nothing else.
    pub fn object(&self, object: &mut Value) {
        fn mask_texts(redactor: &Redactor, value: &mut Value) {
            match value {
                Value::String(text) => *text = redactor.mask(text),
                Value::Array(items) => items.iter_mut().for_each(|it| mask_texts(redactor, it)),
                Value::Object(fields) => {
                    fields.values_mut().for_each(|it| mask_texts(redactor, it))
                }
                _ => {}
            }
        }
        if !self.showing {
            self.conceal(object);
            mask_texts(self, object);
        }
    }

    /// Learns a name that output is bound to show: a chart's, a release's or a namespace's.
    ///
    /// A password that is this name, or a word of it, is masked only where it stands as a
    /// credential. Masking it everywhere would garble the output, and give the password away.
    pub fn learn_name(&self, name: &str) {
        self.write().site_name(name);
    }

    /// Learns what stands under keys that look like credentials.
    pub fn learn_values(&self, values: &Map<String, Value>) {
        self.learn_fields(values, FieldContext::Ordinary);
    }

    /// Learns a Secret's data, and the credential-like fields of any other object.
    pub fn learn_object(&self, object: &Value) {
        for name in [
            &object["metadata"]["name"],
            &object["metadata"]["namespace"],
        ] {
            if let Some(name) = name.as_str() {
                self.write().object_name(name);
            }
        }
        self.learn_at(object, FieldContext::Ordinary);
    }

    /// Notes the long texts of values or defaults, for [`Self::learn_placement`].
    pub fn note_values(&self, values: &Value) {
        locked(&self.candidates).add(values);
    }

    /// Learns each noted text that one revision's `objects` hold only in Secrets.
    pub fn learn_placement(&self, objects: &[Value]) {
        for text in locked(&self.candidates).only_in_secrets(objects) {
            self.write().learn(text, Certainty::Likely);
        }
    }

    /// Puts off costly learning until [`Self::catch_up`], which a run that changes nothing and
    /// meets no trouble never reaches.
    pub fn defer(&self, learn: impl FnOnce(&Self) + Send + 'static) {
        locked(&self.deferred).push(Box::new(learn));
    }

    /// Does the deferred learning, in order. Errors, logs and diffs call it themselves; call it
    /// before giving [`Self::text`] anything that a cluster, a chart or a plugin wrote.
    pub fn catch_up(&self) {
        // The lock is held throughout, so that no other thread masks with half of it learnt.
        locked(&self.deferred)
            .drain(..)
            .for_each(|learn| learn(self));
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
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.json(field)),
            _ => {}
        }
    }

    /// Prepares values or an object to be shown a line at a time.
    ///
    /// Each field that is secret by its context, however short or common, becomes a token that
    /// [`Self::text`] masks. Equal secrets get equal tokens, so a diff still sees what changed.
    pub fn conceal(&self, value: &mut Value) {
        if !self.showing {
            self.catch_up();
            self.conceal_at(value, FieldContext::Ordinary);
        }
    }

    /// Conceals, in the values of some revisions, each text that does not stand in an object of
    /// its revision that is not a Secret. What is concealed in one revision is concealed in all.
    pub fn conceal_unpublished(&self, revisions: &mut [(&mut Value, Vec<&Value>)]) {
        if self.showing {
            return;
        }
        let mut hidden = HashSet::new();
        for (values, objects) in revisions.iter() {
            let public = PublicText::of(objects.iter().copied());
            placement::each_text(values, &mut |text| {
                if !public.contains(text) {
                    hidden.insert(text.to_owned());
                }
            });
        }
        for (values, _) in revisions {
            self.conceal_texts(values, &hidden);
        }
    }

    fn conceal_texts(&self, value: &mut Value, hidden: &HashSet<String>) {
        let text = match value {
            Value::Array(items) => {
                return items
                    .iter_mut()
                    .for_each(|it| self.conceal_texts(it, hidden));
            }
            Value::Object(fields) => {
                return fields
                    .values_mut()
                    .for_each(|it| self.conceal_texts(it, hidden));
            }
            Value::String(text) => text.clone(),
            Value::Number(number) => number.to_string(),
            Value::Null | Value::Bool(_) => return,
        };
        if hidden.contains(&text) {
            *value = self.write().token(&text).into();
        }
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

    fn learn_fields(&self, fields: &Map<String, Value>, context: FieldContext) {
        let siblings = fields::Siblings::of(fields);
        for (key, value) in fields {
            self.learn_at(value, context.enter(key, siblings));
        }
    }

    fn learn_at(&self, value: &Value, context: FieldContext) {
        match (value, context.certainty(value)) {
            (Value::Object(fields), _) => self.learn_fields(fields, context),
            (Value::Array(items), _) => {
                for (item, context) in items.iter().zip(context.of_items(items)) {
                    self.learn_at(item, context);
                }
            }
            (Value::Number(number), Some(certainty)) => {
                self.write().learn(&number.to_string(), certainty)
            }
            (Value::String(text), certainty) => {
                self.learn_text(text, certainty);
                if context == FieldContext::Login {
                    self.learn_login(text, Certainty::Sure);
                }
                if let Some(decoded) = base64::base64_text(text) {
                    self.learn_text(&decoded, certainty);
                }
            }
            _ => {}
        }
    }

    /// Learns `text` if it is a secret, and in any case the credentials in a URL or a config file.
    fn learn_text(&self, text: &str, certainty: Option<Certainty>) {
        if let Some(certainty) =
            certainty.or(fields::is_private_key(text).then_some(Certainty::Sure))
        {
            self.write().learn(text, certainty);
        }
        for found in text::credentials(text.as_bytes()) {
            let Some(secret) = text
                .get(found.value)
                .filter(|value| !fields::is_code(value, found.whole_line))
            else {
                continue;
            };
            self.write().learn(secret, found.certainty);
            self.learn_login(secret, found.certainty);
            if found.in_url {
                let decoded = percent_encoding::percent_decode_str(secret).decode_utf8_lossy();
                self.write().learn(&decoded, found.certainty);
            }
        }
    }

    fn learn_login(&self, text: &str, certainty: Certainty) {
        if let Some(password) = base64::login_password(text) {
            self.write().learn(&password, certainty);
        }
    }

    fn conceal_at(&self, value: &mut Value, context: FieldContext) {
        let by_context = context.certainty(value).is_some();
        let secret = match value {
            Value::Object(fields) => {
                let siblings = fields::Siblings::of(fields);
                for (key, value) in fields {
                    self.conceal_at(value, context.enter(key, siblings));
                }
                return;
            }
            Value::Array(items) => {
                let contexts = context.of_items(items);
                for (item, context) in items.iter_mut().zip(contexts) {
                    self.conceal_at(item, context);
                }
                return;
            }
            Value::String(text)
                if by_context && !text.is_empty()
                    || self.is_secret_field(text)
                    || self.spans_lines(text) =>
            {
                text.clone()
            }
            Value::Number(number) if by_context || self.is_secret_field(&number.to_string()) => {
                number.to_string()
            }
            _ => return,
        };
        *value = self.write().token(&secret).into();
    }

    fn is_secret_field(&self, text: &str) -> bool {
        self.read().is_field(text)
    }

    /// Whether `text` holds a secret that masking line by line would miss.
    fn spans_lines(&self, text: &str) -> bool {
        let by_line = || {
            text.split_inclusive('\n')
                .map(|line| self.text(line))
                .collect::<String>()
        };
        text.trim_end().contains('\n') && self.text(text) != by_line()
    }

    fn read(&self) -> RwLockReadGuard<'_, KnownSecrets> {
        self.known.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> RwLockWriteGuard<'_, KnownSecrets> {
        self.known.write().unwrap_or_else(PoisonError::into_inner)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
