//! Replaces whole secret fields with tokens, for values and objects that are shown or compared.

use std::collections::HashSet;

use serde_json::Value;

use super::fields::{self, FieldContext};
use super::placement::{self, PublicText};
use super::{Redactor, each_leaf};

impl Redactor {
    /// Masks the secrets in an object that other programs will read, and changes nothing else.
    pub fn object(&self, object: &mut Value) {
        if !self.showing {
            self.conceal(object);
            each_leaf(object, &mut |leaf| {
                if let Value::String(text) = leaf {
                    *text = self.mask(text);
                }
            });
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

    /// Given each revision's values and objects, conceals every value that appears in none of its
    /// objects other than Secrets. What is concealed in one revision is concealed in all.
    pub fn conceal_unpublished(&self, revisions: &mut [(&mut Value, Vec<&Value>)]) {
        if self.showing {
            return;
        }
        let mut hidden = HashSet::<String>::new();
        for (values, objects) in revisions.iter() {
            let public = PublicText::of(objects.iter().copied());
            placement::each_text(values, &mut |text| {
                if !public.contains(text) {
                    hidden.insert(text.to_owned());
                }
            });
        }
        for (values, _) in revisions {
            each_leaf(values, &mut |leaf| {
                let text = match leaf {
                    Value::String(text) => text.clone(),
                    Value::Number(number) => number.to_string(),
                    _ => return,
                };
                if hidden.contains(&text) {
                    *leaf = self.write().token(&text).into();
                }
            });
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
}
