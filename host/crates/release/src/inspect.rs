//! Questions about a chart or its values that need no rendering.

use std::sync::Arc;

use serde_json::Value;

use crate::backend::Desired;
use diagnostics::Redactor;
use manifest::{chart::Chart, yaml};

/// The path and text of each template and `values.yaml` in a chart and its subcharts.
pub fn templates(chart: &Chart) -> Vec<(&str, &str)> {
    let own = chart
        .files()
        .iter()
        .filter(|(path, _)| path.starts_with("templates/") || *path == "values.yaml");
    own.filter_map(|(path, data)| Some((path.as_str(), std::str::from_utf8(data).ok()?)))
        .chain(
            chart
                .subcharts()
                .iter()
                .flat_map(|subchart| templates(subchart)),
        )
        .collect()
}

/// The first template with a `helm.sh/hook` line, not commented out, whose rest satisfies `names`.
pub fn template_with_hook(chart: &Chart, names: impl Fn(&str) -> bool) -> Option<&str> {
    const HOOK: &str = "helm.sh/hook";
    let declares = |line: &str| {
        !line.trim_start().starts_with('#') && line.split_once(HOOK).is_some_and(|it| names(it.1))
    };
    let mut templates = templates(chart).into_iter();
    let found = templates.find(|(_, text)| text.contains(HOOK) && text.lines().any(declares));
    found.map(|(path, _)| path)
}

/// Whether a text, such as a hook's event, stands in the chart's templates or values.
pub fn mentions(desired: &Desired, word: &str) -> bool {
    templates(&desired.chart)
        .iter()
        .any(|(_, text)| text.contains(word))
        || serde_json::to_string(&*desired.values).is_ok_and(|values| values.contains(word))
}

/// Whether what the chart renders may depend on what is in the cluster. Through `tpl`, values and
/// other files can be templates too.
pub fn reads_the_cluster(desired: &Desired) -> bool {
    let has_file_templates = mentions(desired, "tpl") && mentions(desired, ".Files");
    ["lookup", ".Capabilities"].into_iter().any(|word| {
        mentions(desired, word) || has_file_templates && any_file_has(&desired.chart, word)
    })
}

fn any_file_has(chart: &Chart, word: &str) -> bool {
    let mut texts = chart
        .files()
        .values()
        .flat_map(|data| std::str::from_utf8(data));
    texts.any(|text| text.contains(word))
        || chart.subcharts().iter().any(|it| any_file_has(it, word))
}

/// Whether a template may call one of Sprig's functions for random values or the time.
pub fn may_render_differently(desired: &Desired) -> bool {
    let words = "randA randN randB randI uuidv4 now shuffle genCA genSelfSigned genSigned genPrivateKey htpasswd bcrypt encryptAES";
    words.split(' ').any(|word| mentions(desired, word))
}

/// Has the redactor learn the defaults of a chart and its subcharts, once it needs them.
pub fn learn_defaults(chart: &Arc<Chart>, redactor: &Redactor) {
    let chart = Arc::clone(chart);
    redactor.defer(move |redactor| {
        let files = templates(&chart)
            .into_iter()
            .filter(|(path, _)| *path == "values.yaml");
        // Helm reports a file that cannot be parsed.
        for defaults in files.flat_map(|(_, text)| yaml::parse_stream(text).unwrap_or_default()) {
            redactor.note_values(&defaults);
            if let Some(defaults) = defaults.as_object() {
                redactor.learn_values(defaults);
            }
        }
    });
}

/// Equality as Helm stores values, with every number a 64-bit float.
pub fn same_value(a: &Value, b: &Value) -> bool {
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a.as_f64() == b.as_f64(),
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_value(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len()
                && a.iter()
                    .all(|(key, a)| b.get(key).is_some_and(|b| same_value(a, b)))
        }
        _ => a == b,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn numbers_compare_as_floats_and_types_still_count() {
        assert!(same_value(
            &json!({"a": [1.0, 9_007_199_254_740_993_u64]}),
            &json!({"a": [1, 9_007_199_254_740_992_u64]})
        ));
        assert!(!same_value(&json!({"a": "1"}), &json!({"a": 1})));
        assert!(!same_value(&json!({"a": null}), &json!({})));
    }
}
