//! Variables, charts that are switched off, and paths.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn site_of(vars: &str, charts: &[String]) -> Outcome {
    let environment = document(
        "armada-run/Environment/v1",
        "prod",
        &format!("vars: {vars}"),
    );
    read(
        document("armada/Manifest/v2", "m", "release_prefix: '', charts: all")
            + &environment
            + &charts.concat(),
    )
}

fn values(vars: &str, values: &str) -> Outcome {
    site_of(vars, &[chart("v2", "a", &format!("values: {values}"))])
}

#[test]
fn a_whole_reference_keeps_its_type_and_a_part_is_text_as_typed() {
    let written = "{count: '${{ vars.count }}', map: '${{vars.db}}', tag: 'v${{ vars.tag }}-${{  environment  }}', '${{ vars.db.host }}': '$${{ vars.count }}'}";
    let expected =
        json!({"count": 3, "map": {"host": "h"}, "tag": "v1.10-prod", "h": "${{ vars.count }}"});
    assert_eq!(
        json!(
            values("{count: 3, tag: 1.10, db: {host: h}}", written)
                .chart()
                .values
        ),
        expected
    );
}

#[test]
fn with_no_environment_a_reference_is_text() {
    let outcome = read(manifest("a") + &chart("v2", "a", "values: {a: '${{ vars.x }} $${{'}"));
    assert_eq!(outcome.chart().values["a"], "${{ vars.x }} $${{");
}

#[test]
fn what_is_no_reference_is_an_error() {
    for (value, text) in [
        ("${{ env.HOME }}", "must begin"),
        ("${{ vars.a | upper }}", "must begin"),
        ("x${{ vars.a }}", "cannot be part of a text"),
        ("${{ vars.b }}", "no variable `b`"),
    ] {
        let errors = values("{a: [1]}", &format!("{{k: '{value}'}}")).errors();
        assert!(
            errors.contains(text) && errors.starts_with("site.yaml:6:"),
            "{errors}"
        );
    }
}

#[test]
fn variables_cannot_multiply_the_input() {
    let outcome = values(
        &format!("{{a: {}}}", "x".repeat(1 << 20)),
        &format!("{{k: '{}'}}", "${{ vars.a }}".repeat(100_000)),
    );
    assert!(outcome.errors().contains("manifest.limit"));
}

#[test]
fn needs_pass_through_a_chart_that_is_off_and_its_variables_need_not_exist() {
    let off = "enabled: '${{ vars.wanted }}', needs: [a], wait: {timeout: '${{ vars.elsewhere }}'}";
    let outcome = site_of(
        "{wanted: false}",
        &[
            chart("v2", "c", "needs: [b]"),
            chart("v2", "b", off),
            chart("v2", "a", ""),
        ],
    );
    assert_eq!(
        Vec::from_iter(outcome.site().charts().map(|it| &*it.release)),
        ["a", "c"]
    );
    assert_eq!(outcome.site().order(false)[1], Follows::Named(vec![0]));
    assert!(
        site_of("{}", &[chart("v2", "b", off)])
            .errors()
            .contains("no variable `wanted`")
    );
}

#[test]
fn malformed_paths_are_refused() {
    for path in [
        "",
        "a.",
        ".a",
        "a[",
        "a[x]",
        "a[-1]",
        "a[0]b",
        "[0]",
        "a[200][200]",
        "a\\",
    ] {
        assert_eq!(ValuePath::parse(path), None, "{path}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(18), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_variables_text_never_becomes_yaml_or_a_reference(text in "[ -~\n]{0,30}") {
        let vars = json!({"a": text.replace("${{", "$${{")}).to_string();
        let outcome = values(&vars, "{whole: '${{ vars.a }}', part: '<${{ vars.a }}>'}");
        prop_assert_eq!(json!(outcome.chart().values), json!({"whole": text, "part": format!("<{text}>")}));
    }

    #[test]
    fn a_value_is_found_where_its_path_says(steps in prop::collection::vec(("[a-c.\\[\\\\]{1,3}", prop::option::of(0..4usize)), 1..5)) {
        let escaped = |key: &str| String::from_iter(key.chars().flat_map(|c| (!c.is_alphabetic()).then_some('\\').into_iter().chain([c])));
        let parts = steps.iter().map(|(key, index)| escaped(key) + &index.map(|it| format!("[{it}]")).unwrap_or_default());
        let mut values = json!({"a": 1, "b": [true], "other": 2});
        merge_values(&mut values, ValuePath::parse(&Vec::from_iter(parts).join(".")).as_ref(), &json!("here"));
        let found = steps.iter().fold(&values, |value, (key, index)| index.map_or(&value[key], |index| &value[key][index]));
        prop_assert_eq!((found, &values["other"]), (&json!("here"), &Value::from(2)));
    }
}
