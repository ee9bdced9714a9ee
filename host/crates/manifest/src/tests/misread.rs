//! Input that is valid YAML, but would deploy something other than what was meant.

use serde_json::json;

use super::*;

const HEAD: &str = "schema: armada/Chart/v2\nmetadata: {name: web}\n";

fn with_values_file(text: &str) -> Outcome {
    let overrides = Overrides {
        files: vec![input("values.yaml", text)],
        ..Overrides::default()
    };
    read_with(
        site("v2", "values: {db: {host: a}, hosts: [a], tag: a}"),
        &overrides,
        None,
    )
}

#[track_caller]
fn assert_refused(outcome: &Outcome, words: &str) {
    let errors = outcome.errors();
    assert!(errors.contains(words), "{errors}");
}

#[test]
fn a_values_file_that_lost_something_is_refused() {
    let edit = format!("{HEAD}data:\n  values:\n");
    for (text, words) in [
        (String::new(), "values.yaml: this `--values` file is empty"),
        ("---\nnull\n".into(), "file is empty"),
        (
            format!("{edit}    # tag: b\n"),
            "values.yaml:4:3: `values` has nothing under it",
        ),
        (
            format!("{edit}    db:\n    hosts: [b]\n"),
            "`db` has nothing under it",
        ),
        (
            format!("{edit}    hosts:\n"),
            "`hosts` has nothing under it",
        ),
        (
            format!("{edit}    tag: b\n{edit}    more: c\n"),
            "values.yaml:6:1: `schema` is given again",
        ),
    ] {
        assert_refused(&with_values_file(&text), words);
    }
    let erased = with_values_file(&format!("{edit}    db: null\n    hosts: ~\n    tag:\n"));
    assert_eq!(
        json!(*erased.chart().values),
        json!({"db": null, "hosts": null, "tag": null})
    );
}

#[test]
fn two_documents_with_no_line_between_them_are_refused() {
    let joined = format!("{HEAD}data: {{}}\n{HEAD}data: {{}}\n");
    let outcome = read_with(joined, &Overrides::default(), None);
    assert_refused(&outcome, "`schema` is given again");
}

#[test]
fn a_values_from_file_that_is_indented_with_no_break_spaces_is_refused() {
    let file = input("values.yaml", "db:\n\u{a0}\u{a0}host: a");
    let errors = crate::ValuesReading::default().read(&file, &diagnostics::Events::silent());
    assert!(errors.unwrap_err()[0].message.contains("no-break spaces"));
}

#[test]
fn secrets_that_were_never_decrypted_or_looked_up_are_refused() {
    let cipher = "'ENC[AES256_GCM,data:aGk=,type:str]'";
    let sops = format!("sops: {{mac: {cipher}}}");
    let whole = format!("schema: {cipher}\ndata: {{a: {cipher}}}\n{sops}\n");
    assert_refused(&with_values_file(&whole), "file is encrypted with SOPS");
    assert_refused(
        &read(format!("{whole}{}", site("v2", ""))),
        "file is encrypted with SOPS",
    );
    let with = |value: &str| site("v2", &format!("values: {{a: [{value}]}}"));
    assert_refused(&read(with(cipher)), "value is still encrypted");
    let reference = with("'postgres://u:ref+sops://secrets.yaml#/db+@h'");
    assert_refused(&read(&reference), "unresolved `ref+sops://`");
    let allowed = SiteInput {
        allow_unrendered: true,
        ..site_input(&reference)
    };
    assert!(allowed.load(&Events::new(Arc::default(), |_| {})).is_ok());

    // Neither someone else's document, nor an object for an operator to decrypt, is ours to judge.
    let object = format!("{{kind: SopsSecret, spec: {cipher}, {sops}}}");
    let outcome = read(format!("{object}\n{}", with(&object)));
    assert_eq!(outcome.chart().values["a"][0]["kind"], "SopsSecret");
}

#[test]
fn substitutions_count_as_made_by_what_the_data_holds() {
    let unmade = |dests: &str, values: &str| {
        let name = format!("name: web, substitutions: [{{src: {{}}, dest: {dests}}}]");
        let outcome =
            read(site("v2", &format!("values: {{{values}}}")).replace("name: web", &name));
        assert!(outcome.site().unrendered(|_| false).is_empty());
        let errors = outcome.site().unrendered(|_| true);
        errors
            .iter()
            .map(|error| error.details.join("; "))
            .collect::<String>()
    };
    for (dests, before, words, after) in [
        (
            "{path: .values.a.b}",
            "a: {}",
            "`.values.a.b` is absent",
            "a: {b: false}",
        ),
        ("{path: $.values.a}", "a: null", "is absent", "a: ''"),
        (
            "[{path: .values.a}, {path: \".values.'b.c'[1]\"}]",
            "a: 1, b.c: [x]",
            "[1]` is absent",
            "a: 1, b.c: [x, z]",
        ),
        (
            "{path: .values.a, pattern: PW}",
            "a: u:PW@h",
            "still holds `PW`",
            "a: u:x@h",
        ),
        (
            "{path: .values.a, pattern: '^(PW)$'}",
            "a: PW",
            "still holds",
            "a: x",
        ),
        ("{path: .values.a, pattern: .*}", "", "is absent", "a: x"),
        (
            "{path: .values, pattern: PW, recurse: {depth: 2}}",
            "a: [PW]",
            "still holds",
            "a: [[PW]]",
        ),
        (
            "{path: .values, pattern: PW, recurse: {depth: -1}}",
            "a: [[PW]]",
            "still holds",
            "PW: x",
        ),
        (
            "[{path: .values.a.b}, {path: .values.a}]",
            "",
            "`.values.a` is absent",
            "a: 1",
        ),
    ] {
        assert!(unmade(dests, before).contains(words), "{dests}");
        assert_eq!(unmade(dests, after), "", "{dests}");
    }
}

#[test]
fn two_files_may_not_disagree_about_a_chart() {
    let load = |old: &str| {
        let mut both = site_input(site("v2", "values: {a: 1}"));
        both.files
            .insert(0, input("old/a.yaml", chart("v2", "web", old)));
        both.load(&Events::new(Arc::default(), |_| {}))
    };
    assert!(load("values: {a: 1}").is_ok());
    let errors = lines(&load("values: {a: 2}").unwrap_err());
    assert!(
        errors.starts_with("site.yaml:2:1: chart `web` is defined differently at old/a.yaml:2"),
        "{errors}"
    );
}

#[test]
fn a_version_under_another_key_than_reference_is_refused() {
    let with = |source: &str| read(site("v2", "").replace("type: local", source));
    for source in [
        "type: helm-repo, version: 1.2.3",
        "type: oci, version: 1.2.3, reference: 1.0.0",
        "type: git, tag: v1",
        "type: git, refrence: v1",
    ] {
        assert_refused(&with(source), "write it as `source.reference`");
    }
    for source in [
        "type: tar, version: 1.2.3",
        "type: git, version: 1.2.3, reference: main",
    ] {
        assert!(with(source).site.is_ok(), "{source}");
    }
}

#[test]
fn a_line_indented_with_no_break_spaces_is_refused() {
    let with = |lines: &str| {
        with_values_file(&format!(
            "{HEAD}data:\n  values:\n    a:{}\n",
            lines.replace('_', "\u{a0}")
        ))
    };
    for lines in [
        "\n______b: 1",
        "\n    __b: 1",
        "\n      __- b",
        " b\n      __c",
    ] {
        assert_refused(
            &with(lines),
            "values.yaml:6: invalid YAML: this line is indented with no-break",
        );
    }
    assert_eq!(with(" |\n      __b").chart().values["a"], "\u{a0}\u{a0}b\n");
    assert_eq!(with(" 10_km").chart().values["a"], "10\u{a0}km");
}

#[test]
fn a_plugin_gets_its_keys_as_typed_and_warnings_about_its_values() {
    let with = "{on: failure, version: 1.10, ports: [{010: 22:22}]}";
    let outcome = read(site(
        "v2",
        &format!("install: {{pre: {{run: [{{plugin: p, with: {with}}}]}}}}"),
    ));
    assert_eq!(
        outcome.chart().install.pre[0].with,
        json!({"on": "failure", "version": 1.1, "ports": [{"010": "22:22"}]})
    );
    assert_eq!(outcome.warnings.len(), 1);
    assert!(
        outcome
            .warnings()
            .contains("`version` reaches the plugin as a number without its trailing zeros")
    );
}
