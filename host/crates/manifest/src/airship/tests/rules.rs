//! Layering, replacement and substitution.

use super::*;
use diagnostics::code;

#[test]
fn actions_start_from_the_parents_data() {
    let parent = document(
        "p",
        "global, abstract: true",
        "labels: {k: v}",
        "{a: {x: 1, z: 1}, l: [1, 2], database: {u: 1}}",
    );
    for (method, path, expected) in [
        (
            "merge",
            ".",
            json!({"a": {"x": 1, "z": null}, "l": [3], "database": {"u": 1, "v": 2}}),
        ),
        (
            "merge",
            ".data.l[0]",
            json!({"a": {"x": 1, "z": 1}, "l": [3, 2], "database": {"u": 1}}),
        ),
        (
            "replace",
            ".database",
            json!({"a": {"x": 1, "z": 1}, "l": [1, 2], "database": {"v": 2}}),
        ),
        // Deckhand would remove `a.x`, the first value that is equal.
        (
            "delete",
            ".l[0]",
            json!({"a": {"x": 1, "z": 1}, "l": [2], "database": {"u": 1}}),
        ),
        ("delete", ".", json!({})),
    ] {
        let layering = format!(
            "site, parentSelector: {{k: v}}, actions: [{{method: {method}, path: '{path}'}}]"
        );
        let child = document(
            "c",
            &layering,
            "",
            "{a: {z: null}, l: [3], database: {v: 2}}",
        );
        assert_eq!(
            render(&[parent.clone(), child]).unwrap(),
            json!({"c": expected}),
            "{method} {path}"
        );
    }
}

#[test]
fn a_replacement_stands_in_for_its_parent_everywhere() {
    let rendered = render(&[
        document(
            "user",
            "global",
            &takes(&[("s", "path: .", "path: .x")]),
            "{}",
        ),
        document("child", &format!("type, {MERGE}"), "", "{c: 1}"),
        document(
            "s",
            &format!("site, {MERGE}"),
            "replacement: true",
            "{r: 1}",
        ),
        document("s", "global, abstract: true", "labels: {k: v}", "{p: 1}"),
    ]);
    let replaced = json!({"p": 1, "r": 1});
    assert_eq!(
        rendered.unwrap(),
        json!({"s": replaced, "user": {"x": replaced}, "child": {"p": 1, "r": 1, "c": 1}})
    );
}

#[test]
fn a_substituted_value_is_a_copy() {
    let rendered = render(&[
        document("s", "site", "", "{m: {deep: {port: 1}}, port: 2}"),
        document(
            "a",
            "site",
            &takes(&[
                ("s", "path: .m", "path: .m"),
                ("s", "path: .port", "path: .m.deep.port"),
            ]),
            "{}",
        ),
        document(
            "b",
            "site",
            &takes(&[("s", "path: .m", "path: '.l[1]'")]),
            "{}",
        ),
    ])
    .unwrap();
    assert_eq!(rendered["a"], json!({"m": {"deep": {"port": 2}}}));
    assert_eq!(rendered["b"], json!({"l": [{}, {"deep": {"port": 1}}]}));
    assert_eq!(rendered["s"]["m"]["deep"]["port"], 1);
}

#[test]
fn a_pattern_inserts_what_python_prints_and_takes_it_literally() {
    for (pattern, target, value, expected) in [
        ("X", "X-X", r"'a\n\g<0>$1'", r"a\n\g<0>$1-a\n\g<0>$1"),
        ("X", "X", "yes", "True"),
        (
            "X",
            "X",
            "[n, 12e45, 0189, 017, 0x1F, 1.50, 1.0e+16, 1:30]",
            "['n', '12e45', '0189', 15, 31, 1.5, 1e+16, 90]",
        ),
        (
            "X",
            "X",
            "{b: \"it's\", a: ~}",
            "{'b': \"it's\", 'a': None}",
        ),
        ("X$", "aX\n", "v", "av\n"),
        (".*", "abc", "v", "vv"),
        (r"\<X\>|{{Y}}|[[&]", "<X> {{Y}} [ &", "v", "v v v v"),
        ("ab{,2}", "abbb é", "v", "vb é"),
    ] {
        let rendered = render(&[
            document("s", "site", "", &format!("{{v: {value}}}")),
            document(
                "d",
                "site",
                &takes(&[("s", "path: .v", &format!("path: ., pattern: '{pattern}'"))]),
                &json!(target).to_string(),
            ),
        ]);
        assert_eq!(rendered.unwrap()["d"], expected, "{pattern} {value}");
    }
}

#[test]
fn patterns_cut_a_source_and_search_below_a_destination() {
    let substitutions = takes(&[
        (
            "s",
            "path: ., pattern: '^(.*):(.*)$', match_group: 2",
            "path: .tag",
        ),
        ("s", "path: .", "path: .a, pattern: X, recurse: {depth: 2}"),
    ]);
    let rendered = render(&[
        document("s", "site", "", "'img:1.10'"),
        document("d", "site", &substitutions, "{a: {X: X, l: [X, [X], 1]}}"),
    ]);
    assert_eq!(
        rendered.unwrap()["d"],
        json!({"tag": "1.10", "a": {"X": "img:1.10", "l": ["img:1.10", ["X"], 1]}})
    );
}

#[test]
fn all_errors_come_together_and_cause_no_others() {
    let errors = render(&[
        document("s", "global", "labels: {k: v}", "{a: 1}"),
        document("typo", "site", "substitution: []", "{}"),
        document("lost", "sight", "", "{}"),
        document(
            "after",
            "site",
            &takes(&[
                ("typo", "path: .z", "path: .a"),
                ("lost", "path: .z", "path: .a"),
            ]),
            "{}",
        ),
        document(
            "none",
            "site",
            &takes(&[
                ("gone", "path: .", "path: .a"),
                ("s", "path: .b", "path: .a"),
            ]),
            "{}",
        ),
        document("empty", &format!("site, {MERGE}"), "", "null"),
        document("early", &format!("global, {MERGE}"), "", "{}"),
        document(
            "scalar",
            "site",
            &takes(&[("s", "path: .", "path: .a.b")]),
            "{a: 1}",
        ),
        document(
            "ahead",
            "site",
            &takes(&[("s", "path: .", "path: ., pattern: 'a(?=b)'")]),
            "ab",
        ),
        document(
            "hen",
            "site",
            &takes(&[("egg", "path: .", "path: .a")]),
            "{}",
        ),
        document(
            "egg",
            "site",
            &takes(&[("hen", "path: .", "path: .a")]),
            "{}",
        ),
        document("s", "site", "", "{}"),
        document("s", &format!("type, {MERGE}"), "replacement: true", "{}"),
        document("s", &format!("site, {MERGE}"), "replacement: true", "{}"),
    ]);
    let expected = [
        "3: unknown key `substitution` in `metadata`",
        "4: x/K/v1 `lost`: there is no layer `sight`",
        "6: x/K/v1 `none`: its source x/K/v1 `gone` is not in the input",
        "6: x/K/v1 `none`: its source x/K/v1 `s` has no value at `.b`",
        "7: x/K/v1 `empty`: its own `data` has no value at `.`",
        "8: x/K/v1 `early`: `parentSelector` matches x/K/v1 `s` at site.yaml:2:5, which is not in an earlier layer",
        "9: x/K/v1 `scalar`: cannot write at `.a.b`: the value at site.yaml:9:",
        "10: x/K/v1 `ahead`: the pattern cannot be used: look-around",
        "11: x/K/v1 `hen` is made from itself",
        "13: x/K/v1 `s` is already defined at site.yaml:2:5",
        "15: x/K/v1 `s`: its parent is already replaced at site.yaml:14:5",
    ];
    let errors = lines(&errors.unwrap_err());
    assert_eq!(errors.len(), expected.len(), "{errors:#?}");
    for (error, start) in errors.iter().zip(expected) {
        assert!(error.starts_with(start), "{error}");
    }
}

/// Documents `d0` to `dN`, each of which takes the one before it to each of `destinations`.
fn chain(length: usize, destinations: &[&str], data: &str) -> Vec<String> {
    let link = |number: usize| {
        let source = format!("d{}", number - 1);
        let substitutions =
            Vec::from_iter(destinations.iter().map(|dest| (&*source, "path: .", *dest)));
        document(&format!("d{number}"), "site", &takes(&substitutions), data)
    };
    (1..=length)
        .rev()
        .map(link)
        .chain([document("d0", "site", "", "text")])
        .collect()
}

#[test]
fn a_long_chain_needs_no_stack() {
    assert_eq!(
        render(&chain(2000, &["path: ."], "{}")).unwrap()["d2000"],
        "text"
    );
}

#[test]
fn what_grows_without_bound_is_refused() {
    let slow = [
        document("s", "site", "", "v"),
        document(
            "d",
            "site",
            &takes(&[("s", "path: .", "path: ., pattern: '(a?){500}b'")]),
            &"a".repeat(1 << 20),
        ),
    ];
    for (documents, limit) in [
        (
            &chain(60, &["path: .a", "path: .b"], "{}")[..],
            "1000000 keys and values",
        ),
        (&chain(60, &["path: ., pattern: X"], "XX"), "MiB of text"),
        (&chain(200, &["path: .a"], "{}"), "100 deep"),
        (&slow, "too much work"),
    ] {
        let errors = render(documents).unwrap_err();
        assert_eq!(errors[0].code, code::manifest::LIMIT);
        assert!(
            matches!(&lines(&errors)[..], [only] if only.contains(limit)),
            "{errors:?}"
        );
    }
}
