//! Small cases, with what Deckhand itself makes of them.

use super::*;
use crate::document::{self, DocumentKind};
use diagnostics::code::manifest as codes;

#[expect(
    clippy::disallowed_methods,
    reason = "a test has no run, and so no `Env`"
)]
fn cases() -> Vec<Value> {
    let corpus = std::env::var("ARMADA_RUN_CORPUS").unwrap();
    let text = std::fs::read_to_string(format!("{corpus}/deckhand/cases.jsonl")).unwrap();
    text.lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn stream(documents: &Value) -> String {
    documents
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("--- {it}\n"))
        .collect()
}

/// Where we differ on purpose: a document's name and its data, or `None` for an error.
fn difference(case: &str) -> Option<Option<(&'static str, Value)>> {
    let (child, user) = (|data| Some(("c", data)), |data| Some(("d", data)));
    Some(match case {
        // `delete` removes the path.
        "delete .l[0]" => child(json!({"a": {"x": 1, "y": 2}, "l": [2], "c": 9})),
        "delete $" => child(json!({})),
        "delete by value" => child(json!({"a": {"on": true}, "b": {}})),
        "delete 1 equals true" => child(json!({"a": true})),
        // A substituted value is a copy.
        "write below a substituted value, deepcopy=False" => {
            Some(("e", json!({"a": {"n": {"k": 1}}})))
        }
        // A pattern inserts text literally.
        r#"pattern value "a\\nb""# => user(json!({"a": r"a\nb-a\nb"})),
        r#"pattern value "a\\d""# => user(json!({"a": r"a\d-a\d"})),
        r#"pattern value "\\g<0>\\\\""# => user(json!({"a": r"\g<0>\\-\g<0>\\"})),
        // Paths that have one plain meaning.
        ".database path" => child(json!({"database": {"a": 1, "b": 2}})),
        "create .m[0][1]" => user(json!({"m": [[{}, "v"]]})),
        "create .'a.b'.c" => user(json!({"a.b": {"c": "v"}})),
        "create .a['b']" => user(json!({"a": {"b": "v"}})),
        "create .a/b" => user(json!({"a/b": "v"})),
        "create .a.1x" => user(json!({"a": {"1x": "v"}})),
        "create a" => user(json!({"a": "v"})),
        "create .where" => user(json!({"where": "v"})),
        "create .é" => user(json!({"é": "v"})),
        "write .'a.b'.d" => user(json!({
            "a.b": {"c": 1, "d": "v"}, "l": [{"k": 1}, {"k": 2}], "m": [[1, 2]], "a": {"b": 1, "c": 2}, "n": null, "t": "str", "0": 1,
        })),
        "two replacements of one" | "read .t[0]" => None,
        _ => return None,
    })
}

fn codes_of(class: &str) -> &'static [diagnostics::Code] {
    match class {
        "InvalidDocumentFormat" => &[codes::MISSING_KEY, codes::DUPLICATE],
        "InvalidDocumentReplacement" => &[codes::LAYERING, codes::DUPLICATE],
        "SubstitutionDependencyCycle" => &[codes::CYCLE],
        "UnknownSubstitutionError" => &[codes::SUBSTITUTION, codes::INVALID],
        _ if class.starts_with("Substitution") => &[codes::SUBSTITUTION],
        _ => &[codes::LAYERING],
    }
}

#[test]
#[ignore = "needs the corpus"]
fn every_case_renders_as_in_deckhand_but_for_its_faults() {
    let cases = cases();
    assert_eq!(cases.len(), 136);
    for case in cases {
        let name = case["name"].as_str().unwrap();
        let ours = rendered(&stream(&case["input"]));
        // We have neither Pegleg's lenient mode, nor a way to skip checks.
        let is_lenient = case["strict"] == false || case["validate"] == false;
        match (difference(name), case["error"].as_str(), ours) {
            (Some(Some((document, data))), _, Ok(ours)) => {
                assert_eq!(ours[document], data, "{name}")
            }
            (Some(None), _, Err(_)) => {}
            (None, None, Err(_)) if is_lenient => {}
            (None, None, Ok(ours)) if !is_lenient => assert_eq!(ours, case["output"], "{name}"),
            (None, Some(class), Err(errors)) => {
                assert_eq!(lines(&errors).len(), 1, "{name}: {errors:?}");
                assert!(
                    codes_of(class).contains(&errors[0].code),
                    "{name}: {errors:?}"
                );
            }
            (_, _, ours) => panic!("{name}: {ours:?}"),
        }
    }
}

#[test]
#[ignore = "needs the corpus"]
fn nothing_that_deckhand_has_rendered_is_taken_for_unrendered() {
    let mut checked = 0;
    for mut case in cases().into_iter().filter(|case| case["strict"] == true) {
        let output = case["output"].take();
        let documents = case["input"].as_array_mut().unwrap();
        documents.retain_mut(|it| {
            let data = output.get(it["metadata"]["name"].as_str().unwrap());
            data.filter(|_| it["schema"] == "x/K/v1")
                .map(|data| it["data"] = data.clone())
                .is_some()
        });
        let trees = trees(&stream(&case["input"]));
        for tree in trees
            .iter()
            .filter(|tree| field(tree, &["metadata", "substitutions"]).is_some())
        {
            let document = document::identify(
                tree,
                DocumentKind::Chart,
                crate::Version::V1,
                &mut Findings::default(),
            );
            assert_eq!(
                Sources::of(&trees).unmade(&document.unwrap()),
                None,
                "{}",
                case["name"]
            );
            checked += 1;
        }
    }
    assert!(checked > 50, "{checked}");
}
