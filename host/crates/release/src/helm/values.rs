//! Values in the form in which Helm reads them without loss, and compares them.

use std::fmt::Write;

use serde_json::Value;

use manifest::Values;

/// YAML's limit on a key, less its quotes.
const LONGEST_KEY: usize = 1022;

/// JSON, so that quoted text stays text, adjusted for the YAML parser that Helm reads it with.
pub(super) fn encode(values: &Values) -> Vec<u8> {
    let json = serde_json::to_string(values).unwrap_or_default();
    let mut text = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        // Raw, these are refused or read as line breaks. Escaped pairs of surrogates are refused too.
        if matches!(
            c,
            '\u{7f}'..='\u{9f}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        ) {
            let _ = write!(text, "\\u{:04x}", u32::from(c));
        } else {
            text.push(c);
        }
    }
    // Helm 4 drops an unterminated last line whose length is a multiple of 4096.
    text.push('\n');
    text.into_bytes()
}

/// A key that Helm would refuse.
pub(super) fn overlong_key(values: &Values) -> Option<&str> {
    fn within(value: &Value) -> Option<&str> {
        match value {
            Value::Object(map) => overlong_key(map),
            Value::Array(items) => items.iter().find_map(within),
            _ => None,
        }
    }
    values.iter().find_map(|(key, value)| {
        if key.len() > LONGEST_KEY && key.chars().count() > LONGEST_KEY {
            Some(key.as_str())
        } else {
            within(value)
        }
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    #[test]
    fn a_long_key_is_found_at_any_depth() {
        let key = "k".repeat(1100);
        let values = json!({"list": [{&key: 1}], "text": "t".repeat(5000)});
        assert_eq!(
            overlong_key(values.as_object().unwrap()),
            Some(key.as_str())
        );
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn any_text_survives_as_one_terminated_line(key in "\\PC*", text in "[\\x00-\\xa0\u{2028}\u{ffff}\u{1f600}]*") {
            let values = Values::from_iter([(key, text.into())]);
            let encoded = String::from_utf8(encode(&values)).unwrap();
            let line = encoded.strip_suffix('\n').unwrap();
            let raw_break = line.contains(|c: char| c.is_control() || c == '\u{2028}');
            prop_assert!(!raw_break);
            prop_assert_eq!(serde_json::from_str::<Values>(line).unwrap(), values);
        }
    }
}
