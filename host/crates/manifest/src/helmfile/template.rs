//! Recovers from the text of a values file what `helmfile build --embed-values` loses: which words
//! were quoted, and which values came from a store of secrets.

use serde_json::Value;

use crate::yaml::Dialect;

/// Stands for a `{{ … }}` whose output is not quoted.
const ACTION: &str = "\0";
const MIDNIGHT: &str = "T00:00:00Z";

/// Each value as it is written, with its key, or `None` in a list.
pub struct ValuesTemplate(Vec<(Option<String>, String)>);

impl ValuesTemplate {
    pub fn new(text: &str) -> Self {
        let mut written = Vec::new();
        for line in text.lines().map(without_actions) {
            let line = line.split(" #").next().unwrap_or_default().trim();
            let has_items = line.starts_with("- ") || line.contains('[');
            for piece in line.split([',', '[', ']', '{', '}']) {
                let piece = piece.trim().trim_start_matches("- ");
                let pair = piece.split_once(": ");
                match pair.or(piece.strip_suffix(':').map(|key| (key, ""))) {
                    Some((key, word)) => written.push((Some(key.into()), word.trim().into())),
                    None if has_items => written.push((None, piece.into())),
                    None => {}
                }
            }
        }
        Self(written)
    }

    fn under<'a>(&'a self, key: Option<&'a str>) -> impl Iterator<Item = &'a str> {
        let is_it = move |own: &Option<String>| own.as_deref().map(unquote) == key;
        let found = self.0.iter().filter(move |(own, _)| is_it(own));
        found.map(|(_, word)| word.as_str())
    }

    /// Helm reads a rendered template as YAML 1.1, but helmfile has read it as 1.2: `no` has become
    /// text, and a date a time. This undoes that, or fails with a word that could be either.
    pub fn retype(&self, key: Option<&str>, value: &mut Value) -> Result<(), String> {
        match value {
            Value::Array(items) => items.iter_mut().try_for_each(|it| self.retype(None, it))?,
            Value::Object(fields) => {
                for (key, mut field) in std::mem::take(fields) {
                    self.retype(Some(&key), &mut field)?;
                    let is_plain = self.0.iter().any(|it| it.0.as_ref() == Some(&key));
                    let boolean = as_boolean(&key).filter(|_| is_plain);
                    fields.insert(boolean.map_or(key, |it| it.to_string()), field);
                }
            }
            Value::String(text) if as_boolean(text).is_some() || text.ends_with(MIDNIGHT) => {
                let mut readings =
                    Vec::from_iter(self.under(key).flat_map(|it| readings(it, text)));
                readings.dedup();
                match readings.as_slice() {
                    // It came from `toYaml` or the like, which quotes such text.
                    [] => {}
                    [only] => *value = only.clone(),
                    _ => return Err(text.trim_end_matches(MIDNIGHT).to_owned()),
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Adds the values that vals has looked up.
    pub fn find_secrets(&self, key: Option<&str>, value: &Value, found: &mut Vec<Value>) {
        // An item of a list has no key to tell a reference by, so only its plain values can be one.
        let may_be_reference = key.is_some() || !(value.is_array() || value.is_object());
        match value {
            _ if may_be_reference && self.under(key).any(|word| word.contains("ref+")) => {
                found.push(value.clone());
            }
            Value::Array(items) => items
                .iter()
                .for_each(|it| self.find_secrets(None, it, found)),
            Value::Object(fields) => fields
                .iter()
                .for_each(|(key, it)| self.find_secrets(Some(key), it, found)),
            _ => {}
        }
    }
}

/// What Helm may make of `written`, if that is where helmfile got `text` from.
fn readings(written: &str, text: &str) -> Vec<Value> {
    let (inner, date) = (unquote(written), text.strip_suffix(MIDNIGHT));
    match as_boolean(text) {
        _ if inner != written && (inner == text || inner.contains(ACTION)) => vec![text.into()],
        Some(boolean) if written == text || written == ACTION => vec![boolean.into()],
        None if written == text || Some(written) == date => vec![written.into()],
        None if written == ACTION => vec![text.into(), date.into()],
        _ => Vec::new(),
    }
}

fn as_boolean(word: &str) -> Option<bool> {
    let is_old = !["true", "false"].contains(&word.to_lowercase().as_str());
    Dialect::Helm.resolve(word)?.as_bool().filter(|_| is_old)
}

fn unquote(word: &str) -> &str {
    word.trim_matches(['"', '\''])
}

fn without_actions(line: &str) -> String {
    let mut parts = line.split("{{");
    let mut plain = parts.next().unwrap_or_default().to_owned();
    for (action, after) in parts.map(|part| part.split_once("}}").unwrap_or((part, ""))) {
        let has = |words: &[&str]| words.iter().any(|word| action.contains(word));
        plain += match () {
            () if has(&["ref+", "fetchSecretValue"]) => "ref+",
            () if has(&["quote", "toJson", "toYaml"]) => "\"\0\"",
            () => ACTION,
        };
        plain += after;
    }
    plain
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn retyped(template: &str, mut value: Value) -> Result<Value, String> {
        ValuesTemplate::new(template).retype(None, &mut value)?;
        Ok(value)
    }

    #[test]
    fn a_word_is_text_only_where_it_is_quoted() {
        let template =
            "a: {{ .No }}\nb: {{ .No | quote }}\nc: [yes, 'off']\nd:\n  - on\non: 2024-01-01";
        let embedded = json!({"a": "no", "b": "no", "c": ["yes", "off"], "d": ["on"], "on": "2024-01-01T00:00:00Z"});
        let helms =
            json!({"a": false, "b": "no", "c": [true, "off"], "d": [true], "true": "2024-01-01"});
        assert_eq!(retyped(template, embedded), Ok(helms));
    }

    #[test]
    fn a_word_that_could_be_either_is_refused() {
        let both = json!({"x": {"a": "no"}, "z": {"a": "no"}});
        assert_eq!(
            retyped("x: {a: no}\nz: {a: \"no\"}", both),
            Err("no".into())
        );
        let date = json!({"a": "2024-01-01T00:00:00Z"});
        assert_eq!(retyped("a: {{ .Day }}", date), Err("2024-01-01".into()));
    }

    #[test]
    fn what_vals_looks_up_is_secret() {
        let (template, mut found) = (
            ValuesTemplate::new("a:\n  b: ref+vault://x\n  c: d"),
            Vec::new(),
        );
        template.find_secrets(None, &json!({"a": {"b": "found", "c": "d"}}), &mut found);
        assert_eq!(found, ["found"]);
    }
}
