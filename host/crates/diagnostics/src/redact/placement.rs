//! Tells secrets by where a chart puts them, whatever their keys are called.

use std::collections::{BTreeSet, HashMap, HashSet};

use serde_json::Value;

use super::decode::decodings;
use super::known::as_go_float;

/// A shorter text is too likely to be an ordinary word as well.
const SHORTEST: usize = 12;

/// Calls `visit` with each string and number in `value`.
pub(super) fn each_text(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Number(number) => visit(&number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| each_text(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| each_text(field, visit)),
        Value::Null | Value::Bool(_) => {}
    }
}

fn is_secret(object: &&Value) -> bool {
    object["kind"] == "Secret"
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !word.is_empty())
}

/// All the text in those of a revision's objects that are not Secrets.
pub(super) struct PublicText {
    text: String,
    /// Answers most questions without a search of `text`.
    words: HashSet<String>,
}

impl PublicText {
    pub fn of<'a>(objects: impl IntoIterator<Item = &'a Value>) -> Self {
        let mut text = String::new();
        for object in objects.into_iter().filter(|object| !is_secret(object)) {
            each_text(object, &mut |part| text.extend([part, "\0"]));
        }
        let words = words(&text).map(str::to_owned).collect();
        Self { text, words }
    }

    /// Whether `text` stands here, and not just as a part of a longer word.
    pub fn contains(&self, text: &str) -> bool {
        let text = text.trim();
        let as_is = |text: &str| {
            words(text).all(|word| self.words.contains(word))
                && (self.words.contains(text) || self.text.contains(text))
        };
        as_is(text) || as_go_float(text).is_some_and(|float| as_is(&float))
    }
}

/// The long texts of all values and defaults, by their first bytes.
#[derive(Default)]
pub(super) struct Candidates(HashMap<[u8; SHORTEST], BTreeSet<String>>);

impl Candidates {
    pub fn add(&mut self, values: &Value) {
        each_text(values, &mut |text| {
            for text in as_go_float(text)
                .as_deref()
                .into_iter()
                .chain([text.trim()])
            {
                if let Some(head) = text.as_bytes().first_chunk() {
                    self.0.entry(*head).or_default().insert(text.to_owned());
                }
            }
        });
    }

    /// Those that a Secret among `objects` holds, in any encoding, and no other object does.
    pub fn only_in_secrets(&self, objects: &[Value]) -> BTreeSet<&str> {
        let mut found = BTreeSet::new();
        let mut search = |text: &[u8]| {
            for (at, head) in text.array_windows().enumerate() {
                let candidates = self.0.get(head).into_iter().flatten();
                let here = candidates.filter(|it| text[at..].starts_with(it.as_bytes()));
                found.extend(here.map(String::as_str));
            }
        };
        for secret in objects.iter().filter(is_secret) {
            each_text(secret, &mut |text| decodings(text.as_bytes(), &mut search));
        }
        if !found.is_empty() {
            let public = PublicText::of(objects);
            found.retain(|text| !public.contains(text));
        }
        found
    }
}
