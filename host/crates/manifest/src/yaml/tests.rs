use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;
use diagnostics::code;

fn armada(text: &str) -> Result<Value> {
    let stream = read(text, "test.yaml", Dialect::Armada, &mut Budget::for_site())?;
    Ok(stream.documents[0].to_json(Dialect::Armada))
}

#[test]
fn unquoted_scalars_mean_what_they_did_through_armada() {
    let cases = json!({
        "yes": true, "Off": false, "y": true, "N": false, "yEs": "yEs", "~": null, "NULL": null,
        "0644": 420, "0o644": 420, "0X1F": 31, "0b101": 5, "089": 89, "1_000": 1000, "-0x1F": -31,
        "1_0.5": 10.5, "1e3": 1000.0, "12e45": 1.2e46, "-.5": -0.5, "1.10": 1.1, "1.": 1.0,
        "1:30": 90, "22:22": 1342, "1:30.5": 90.5, "-1:30": -90, "80:80": "80:80", "0:30": "0:30",
        "12345678901234567890123": 1.2345678901234568e22, "1e999": "1e999", "+inf": "+inf",
        "2020-01-02": "2020-01-02", "2020-01-02T03:04:05Z": "2020-01-02T03:04:05Z",
        "1.2.3": "1.2.3", "10.0.0.1:53": "10.0.0.1:53", "0x": "0x", "=": "=", "<<": "<<", "--1": "--1",
    });
    for (text, expected) in cases.as_object().unwrap() {
        assert_eq!(
            &armada(&format!("k: {text}")).unwrap()["k"],
            expected,
            "{text}"
        );
        assert_eq!(
            armada(&format!("k: '{text}'")).unwrap()["k"],
            *text,
            "quoted {text}"
        );
    }
}

#[test]
fn helm_has_no_base_60() {
    assert_eq!(
        parse_stream("[22:22, on, 0644]").unwrap(),
        [json!(["22:22", true, 420])]
    );
}

#[test]
fn keys_become_the_text_that_helm_prints() {
    assert_eq!(
        armada("{53: a, 1.5: b, on: c, n: d, 'y': e, 0x10: f}").unwrap(),
        json!({"53": "a", "1.5": "b", "true": "c", "false": "d", "y": "e", "16": "f"})
    );
}

#[test]
fn own_keys_beat_merged_ones_and_earlier_sources_beat_later() {
    let text = "a: &a {p: 1, q: 1}\nb: &b {q: 2, r: 2}\nc: {p: 0, <<: [*a, *b], '<<': x}";
    assert_eq!(
        armada(text).unwrap()["c"],
        json!({"p": 0, "q": 1, "r": 2, "<<": "x"})
    );
}

#[test]
fn standard_tags_apply() {
    assert_eq!(
        armada("[!!str 1, !!int '2', !!binary aGk=, !!set {a}, !!omap [a: 1]]").unwrap(),
        json!(["1", 2, "hi", {"a": null}, [["a", 1]]])
    );
}

#[test]
fn the_last_duplicate_wins_with_a_warning() {
    let stream = read(
        "a: 1\nb: 2\na: 3",
        "f",
        Dialect::Armada,
        &mut Budget::for_site(),
    )
    .unwrap();
    assert_eq!(
        stream.documents[0].to_json(Dialect::Armada),
        json!({"a": 3, "b": 2})
    );
    assert_eq!(stream.duplicates.len(), 1);
    assert_eq!(stream.duplicates[0].location.as_ref().unwrap().line, 3);
}

#[test]
fn empty_documents_are_dropped() {
    let text = "---\n# nothing\n---\na: 1\n...\n---\nnull\n---\n";
    assert_eq!(parse_stream(text).unwrap(), [json!({"a": 1})]);
}

#[test]
fn malformed_yaml_is_refused_with_its_line() {
    for bad in [
        "b: {{ x }}",
        "b: !secret x",
        "b: &b [*b]",
        "b: *none",
        "<<: 1",
        "b: c: d",
        "b: x\0y",
    ] {
        let error = armada(&format!("a: 1\n{bad}\n")).unwrap_err();
        assert_eq!(error.code, code::manifest::SYNTAX, "{bad}");
        assert_eq!(error.location.as_ref().unwrap().line, 2, "{bad}");
    }
}

#[test]
fn what_libyaml_reads_is_read_although_the_standard_forbids_it() {
    for (lax, value) in [
        ("k: 'é'# note", json!("é")),
        ("k: [a]# note", json!(["a"])),
        ("k: [apply, -f, -]", json!(["apply", "-f", "-"])),
        ("k: {a: -, b: [-,-]}", json!({"a": "-", "b": ["-", "-"]})),
        (r#"k: "it\'s \\' \"a\'""#, json!("it's \\' \"a'")),
        ("k: {a: &n b, *n: c}", json!({"a": "b", "b": "c"})),
        ("k: |# note\n    'a'#b\n", json!("'a'#b\n")),
        ("k:\n  |\n   a\n", json!("a\n")),
        ("k: {\n\t\"a\": [1,\n\t\t2]\n\t}", json!({"a": [1, 2]})),
    ] {
        let text = format!("first: 1\n---\nm:\n  {lax}\n---\nm:\n  {lax}\n");
        let document = json!({"m": {"k": value}});
        assert_eq!(
            parse_stream(&text).unwrap(),
            [json!({"first": 1}), document.clone(), document],
            "{lax}"
        );
        assert_eq!(armada(&format!("m:\n  {lax}\n")).unwrap()["m"]["k"], value);
        let error = armada(&format!("{text}a: b: c")).unwrap_err();
        assert_eq!(
            error.location.as_ref().unwrap().line as usize,
            text.lines().count() + 1,
            "{lax}"
        );
    }
}

#[test]
fn a_manifest_never_loses_the_text_that_helm_would_ignore() {
    for text in ["{a: 1}\n}\n", "  a: 1\nb: 2\n", "a: 1\n...\nb: [\n"] {
        assert_eq!(
            parse_stream(&format!("{text}---\nc: 3")).unwrap(),
            [json!({"a": 1}), json!({"c": 3})]
        );
        assert_eq!(
            armada(text).unwrap_err().code,
            code::manifest::SYNTAX,
            "{text}"
        );
    }
    assert!(parse_stream("{a: {b: 1}\n").is_err());
}

#[test]
fn directives_stay_with_their_document() {
    let text =
        "%YAML 1.1\n---\na: 1\n...\n%TAG !e! tag:yaml.org,2002:\n# note\n---\nb: !e!int '2'\n";
    assert_eq!(
        parse_stream(text).unwrap(),
        [json!({"a": 1}), json!({"b": 2})]
    );
}

#[test]
fn the_hint_names_the_likely_cause() {
    for (text, cause) in [
        ("```yaml\na: 1\n```", "Markdown fence"),
        ("a:\u{a0}1\nb: 2", "no-break space"),
        ("a:\n\tb: 1", "not tabs"),
        ("a: 1\n<<<<<<< HEAD\nb: 1", "merge conflict"),
        ("a: 1\n{% if b %}", "template"),
    ] {
        let error = armada(text).unwrap_err();
        assert!(error.hint.as_ref().unwrap().contains(cause), "{error:?}");
    }
}

#[test]
fn expansion_is_refused_before_it_happens() {
    let chain = |first: &str, count: usize, width: usize| {
        (1..count).fold(format!("k0: &k0 {first}\n"), |text, n| {
            format!(
                "{text}k{n}: &k{n} [{}]\n",
                format!("*k{},", n - 1).repeat(width)
            )
        })
    };
    let many_nodes = chain("x", 30, 9);
    let much_text = chain(&"x".repeat(100_000), 4, 9);
    let deep_by_alias = chain("x", 200, 1);
    for text in [
        many_nodes,
        much_text,
        deep_by_alias,
        "- &a x\n".repeat(50_001),
        "[".repeat(5000),
        "- ".repeat(5000),
    ] {
        assert_eq!(armada(&text).unwrap_err().code, code::manifest::LIMIT);
    }
}

#[test]
fn only_misleading_scalars_are_called_surprising() {
    for text in [
        "n",
        "Y",
        "22:22",
        "1.10",
        "089",
        "012345",
        "12e45",
        "12345678901234567890",
    ] {
        assert!(surprise("k", text).is_some(), "{text}");
    }
    for text in [
        "no", "true", "0", "0644", "1.0", "0.5", "80:80", "1.0e+3", "100", "0x1e", "text",
    ] {
        assert_eq!(surprise("k", text), None, "{text}");
    }
    assert!(surprise("k", "“a”").is_some() && surprise("k", "a:\u{a0}b").is_some());
    assert!(surprise("imageTag", "2.0").is_some());
}

#[test]
fn output_is_block_style() {
    let value = json!({"a": [{"b": "on", "c": []}, "x"], "conf": "one\n  two\n"});
    assert_eq!(
        to_string(&value),
        "a:\n  - b: \"on\"\n    c: []\n  - x\nconf: |\n  one\n    two\n"
    );
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = || prop_oneof!["[-a-c0-9 \n\t:#.'\"\\\\_yn~<|]{0,8}", ".{0,6}", "k{1030}"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_reads_back_the_same(value in any_json()) {
        let value = json!({"root": value});
        let text = to_string(&value);
        prop_assert_eq!(&armada(&text).unwrap(), &value);
        prop_assert_eq!(&armada(&text.replace('\n', "\r\n")).unwrap(), &value);
        prop_assert_eq!(parse_stream(&text).unwrap(), [value]);
    }

    #[test]
    fn any_text_is_read_or_refused_with_a_place(text in "([-a1 \n\t:#'\"&*!|>?,\\[\\]{}é]|<<|---){0,40}") {
        match read(&text, "f", Dialect::Armada, &mut Budget::for_site()) {
            Ok(stream) => for document in stream.documents {
                let value = document.to_json(Dialect::Armada);
                prop_assert_eq!(armada(&to_string(&value)).unwrap(), value);
            },
            Err(error) => prop_assert!(error.location.as_ref().unwrap().line > 0),
        }
    }
}
