//! From layered files to a site: secrets, encryption, overrides and the places of errors.

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine as _};

use super::*;
use crate::Input;

/// Python's `cryptography` made this of `hello`, under the key of [`input`].
const HELLO: &str = "gAAAAABrNH-vqI4vAj0Vkh4iit63QefKdH4DakOgS5Z-oQC_hpgdpzwscGEdDlotuuXTeT01YvQplRNpQfuflvch3hIAc6_fdg==";

fn of_kind(schema: &str, document: String) -> String {
    document.replacen("x/K/v1", schema, 1)
}

/// A site whose chart `web` is on line 2, and inherits from line 3. `others` start on line 6.
fn input(metadata: &str, values: &str, others: &[String]) -> SiteInput {
    let chart = |document| of_kind("armada/Chart/v2", document);
    let documents = [
        chart(document(
            "web",
            &format!("site, {MERGE}"),
            metadata,
            &format!("{{release: web, values: {values}}}"),
        )),
        chart(document(
            "base",
            "global, abstract: true",
            "labels: {k: v}",
            "{release: base, namespace: ns, source: {type: local, location: x}}",
        )),
        of_kind(
            "armada/ChartGroup/v2",
            document("g", "site", "", "{chart_group: [web]}"),
        ),
        of_kind(
            "armada/Manifest/v2",
            document("m", "site", "", "{release_prefix: p, chart_groups: [g]}"),
        ),
    ];
    let text = format!("{POLICY}{}{}", documents.concat(), others.concat());
    SiteInput {
        files: vec![Input {
            name: "site.yaml".into(),
            bytes: text.into(),
        }],
        layering: Some(Layering {
            passphrase: Some("p".repeat(24)),
            salt: Some("s".repeat(24)),
        }),
        ..SiteInput::default()
    }
}

fn values(input: &SiteInput, events: &Events) -> Value {
    json!(input.load(events).unwrap().charts().next().unwrap().values)
}

fn encrypted(schema: &str, name: &str, layer: &str, token: &str) -> String {
    let inner = of_kind(
        schema,
        document(
            name,
            layer,
            "",
            &format!("!!binary {}", BASE64_STANDARD.encode(token)),
        ),
    );
    let data = format!(
        "{{encrypted: {{by: me}}, managedDocument: {}}}",
        inner.trim_start_matches("--- ").trim()
    );
    of_kind(
        "pegleg/PeglegManagedDocument/v1",
        document(name, layer, "", &data),
    )
}

fn encrypt(passphrase: &str, salt: &str, text: &str) -> String {
    let key = pbkdf2::pbkdf2_hmac_array::<sha2::Sha256, 32>(
        passphrase.as_bytes(),
        salt.as_bytes(),
        10_000,
    );
    fernet::Fernet::new(&BASE64_URL_SAFE.encode(key))
        .unwrap()
        .encrypt(text.as_bytes())
}

#[test]
fn secrets_are_masked_however_they_arrive() {
    let substitutions = takes(&[
        ("pass", "path: .", "path: .values.motd, pattern: X"),
        (
            "pass",
            "path: ., pattern: '-(.*)', match_group: 1",
            "path: .values.half",
        ),
    ])
    .replace("x/K/v1", "deckhand/Passphrase/v1")
    .replace(
        "[",
        "[{src: {schema: x/K/v1, name: vault, path: .a}, dest: {path: .values.a}}, ",
    );
    let others = [
        of_kind(
            "deckhand/Passphrase/v1",
            document("pass", "site", "", "quince-marmalade"),
        ),
        document(
            "vault",
            "site",
            "storagePolicy: encrypted",
            "{a: [gooseberry]}",
        ),
        of_kind(
            "deckhand/PrivateKey/v1",
            document("unused", "site", "", "elderflower"),
        ),
    ];
    let input = input(&substitutions, "{motd: hi X}", &others);
    let masked = |input: &SiteInput| {
        let events = Events::silent();
        let values = values(input, &events).to_string();
        events.redactor().text(&values)
    };
    assert_eq!(
        masked(&input),
        r#"{"a":["***"],"half":"***","motd":"hi ***"}"#
    );

    let stream = input.stream(&Events::silent()).unwrap();
    assert!(
        !stream.contains("elderflower") && !stream.contains("layeringDefinition"),
        "{stream}"
    );
    let plain = SiteInput {
        files: vec![Input {
            name: "plain.yaml".into(),
            bytes: stream.into(),
        }],
        ..SiteInput::default()
    };
    assert_eq!(
        values(&plain, &Events::silent()),
        values(&input, &Events::silent())
    );
    assert!(!masked(&plain).contains("quince") && !masked(&plain).contains("gooseberry"));
}

#[test]
fn pegleg_documents_open_with_the_key_of_their_layer() {
    let substitutions = takes(&[
        ("local", "path: .", "path: .values.a"),
        ("shared", "path: .", "path: .values.b"),
    ]);
    let local = encrypted("x/K/v1", "local", "site", HELLO);
    let under_site_key = input(
        &substitutions,
        "{}",
        &[
            local.clone(),
            encrypted("x/K/v1", "shared", "global", HELLO),
        ],
    );
    let events = Events::silent();
    assert_eq!(
        values(&under_site_key, &events),
        json!({"a": "hello", "b": "hello"})
    );
    assert_eq!(events.redactor().text("say hello"), "say ***");

    let others = [
        local,
        encrypted(
            "x/K/v1",
            "shared",
            "global",
            &encrypt("hello", "pepper", "a: not YAML"),
        ),
        encrypted("deckhand/Passphrase/v1", "global_passphrase", "site", HELLO),
        of_kind(
            "deckhand/Passphrase/v1",
            document("global_salt", "site", "", "pepper"),
        ),
    ];
    let mut site = input(&substitutions, "{}", &others);
    assert_eq!(
        values(&site, &events),
        json!({"a": "hello", "b": "a: not YAML"})
    );

    let errors = |site: &SiteInput| lines(&site.load(&events).unwrap_err());
    assert_eq!(
        errors(&input(&substitutions, "{}", &others[..3])),
        ["8: the site has only one of `global_passphrase` and `global_salt`"]
    );
    site.layering.as_mut().unwrap().salt = Some("wrong".into());
    assert_eq!(
        errors(&site),
        ["6: this document cannot be decrypted with PEGLEG_PASSPHRASE and PEGLEG_SALT"]
    );
    site.layering = Some(Layering::default());
    assert_eq!(errors(&site), ["6: this document is encrypted with Pegleg"]);
}

#[test]
fn an_override_changes_only_the_place_that_it_names() {
    let substitutions = takes(&[
        ("s", "path: .", "path: .values.a"),
        ("s", "path: .", "path: .values.b"),
    ]);
    let mut input = input(
        &substitutions,
        "{}",
        &[document("s", "site", "", "{m: {k: old}}")],
    );
    input
        .overrides
        .set
        .push("chart:web:values.a.m.k=new".into());
    assert_eq!(
        values(&input, &Events::silent()),
        json!({"a": {"m": {"k": "new"}}, "b": {"m": {"k": "old"}}})
    );
}

#[test]
fn an_error_about_a_value_names_where_it_was_written() {
    let substitutions = takes(&[("times", "path: .long", "path: .wait.timeout")]);
    let input = input(
        &substitutions,
        "{}",
        &[document("times", "site", "", "{long: soon}")],
    );
    let errors = input.load(&Events::silent()).unwrap_err();
    assert!(
        matches!(&lines(&errors)[..], [only] if only.starts_with("6: chart `web`: `wait.timeout`")),
        "{errors:?}"
    );
    assert_eq!(errors[0].details, ["written in x/K/v1 `times`"]);
}

#[test]
fn layered_input_without_a_flag_gets_one_error() {
    let site = String::from_utf8(input("", "{}", &[]).files.remove(0).bytes).unwrap();
    let concrete = site.replace(", abstract: true", "");
    let replacing = concrete.replace("name: base", "name: web").replacen(
        "name: web",
        "name: web, replacement: true",
        1,
    );
    for (text, sign) in [
        (site.replace("release: web", "source: {}"), "is abstract"),
        (concrete, "has yet to be given its `source`"),
        (
            replacing.replace(POLICY, ""),
            "before and after its replacement",
        ),
    ] {
        let files = vec![Input {
            name: "site.yaml".into(),
            bytes: text.into(),
        }];
        let errors = SiteInput {
            files,
            ..SiteInput::default()
        }
        .load(&Events::silent())
        .unwrap_err();
        assert!(
            matches!(&lines(&errors)[..], [only] if only.ends_with(sign)),
            "{errors:?}"
        );
        assert_eq!(errors[0].hint.as_deref(), Some(RENDER_HINT));
    }
}

#[test]
fn what_a_substitution_leaves_behind_is_not_taken_for_unrendered() {
    let substitutions = takes(&[
        ("s", "path: .host", "path: .values.a, pattern: DOMAIN"),
        (
            "s",
            "path: .host, pattern: '(q)?', match_group: 1",
            "path: .values.b",
        ),
    ]);
    let unmade = |host: &str| {
        let source = document("s", "site", "", &format!("{{host: {host}}}"));
        let mut input = input(
            &substitutions,
            "{a: MYDOMAIN, b: null}, namespace: ns, source: {type: local, location: x}",
            &[source],
        );
        (input.layering, input.allow_unrendered) = (None, true);
        let errors = input.load(&Events::silent()).unwrap().unrendered(|_| true);
        Vec::from_iter(errors.iter().flat_map(|error| error.details.clone()))
    };
    assert_eq!(unmade("MYDOMAIN"), [""; 0]);
    assert_eq!(unmade("example"), ["`.values.a` still holds `DOMAIN`"]);
}
