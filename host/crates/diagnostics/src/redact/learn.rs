//! Learns secrets from values and objects, by their keys and by where a chart puts them.

use std::sync::{Mutex, MutexGuard, PoisonError};

use serde_json::{Map, Value};

use super::base64::{base64_text, login_password};
use super::fields::{self, FieldContext};
use super::known::Certainty;
use super::text::credentials;
use super::{Redactor, placement};

impl Redactor {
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

    /// Puts off costly learning until [`Self::catch_up`], which a run with no change and
    /// no error never calls.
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
                if let Some(decoded) = base64_text(text) {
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
        for found in credentials(text.as_bytes()) {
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
        if let Some(password) = login_password(text) {
            self.write().learn(&password, certainty);
        }
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
