use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::Policy;
use crate::identity::Identity;

fn policy(text: &str) -> diagnostics::Result<Policy> {
    Policy::parse(&[("policy.yaml".into(), text.into())], "default")
}

fn with_roles(roles: &[&str]) -> Identity {
    Identity {
        roles: roles.iter().map(|&role| role.into()).collect(),
        ..Identity::default()
    }
}

#[test]
fn a_file_overrides_the_defaults_name_by_name() {
    let it = policy("admin_required: role:ops\n'tiller:get_release': '!'").unwrap();
    assert!(it.allows("armada:create_endpoints", &with_roles(&["OPS"])));
    assert!(!it.allows("armada:create_endpoints", &with_roles(&["admin"])));
    assert!(it.allows("armada:validate_manifest", &with_roles(&["service"])));
    assert!(!it.allows("armada:get_release", &with_roles(&["ops"])));
    assert!(!it.allows("armada:validate_manifest", &Identity::default()));
    assert!(policy("# only a comment\n").is_ok());
    assert!(policy("{\n\t\"a\": \"role:b\"\r\n}").is_ok());
}

#[test]
fn a_policy_that_would_be_misread_is_refused() {
    let deep = format!("a: {}@", "not ".repeat(100_000));
    for (text, why) in [
        ("a: role:x or", "ends where"),
        ("a: (role:x", "not closed"),
        ("a: role:x role:y", "`role:y` stands"),
        ("a: http://policy.test/", "another server"),
        ("a: false", "neither text"),
        ("a: rule:b\nb: not rule:a", "cycle"),
        ("default: rule:absent", "cycle"),
        ("- a", "one mapping"),
        (&deep, "nested"),
    ] {
        let error = policy(text).unwrap_err();
        assert!(error.message.contains(why), "{error}");
    }
}

/// A rule's text, and its verdict on a caller with only the role `a`.
fn rules() -> impl Strategy<Value = (String, bool)> {
    let checks = [
        ("role:a", true),
        ("role:b", false),
        ("@", true),
        ("!", false),
    ];
    let check = proptest::sample::select(
        checks
            .map(|(text, holds)| (text.to_owned(), holds))
            .to_vec(),
    );
    check.prop_recursive(5, 40, 3, |inner| {
        let three = || (inner.clone(), inner.clone(), inner.clone());
        prop_oneof![
            inner
                .clone()
                .prop_map(|(text, holds)| (format!("NOT {text}"), !holds)),
            three().prop_map(|(a, b, c)| (
                format!("({} or {} and {})", a.0, b.0, c.0),
                a.1 || b.1 && c.1
            )),
            three().prop_map(|(a, b, c)| (
                format!("( {} And {} or {} )", a.0, b.0, c.0),
                a.1 && b.1 || c.1
            )),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn not_binds_tighter_than_and_and_that_than_or((text, holds) in rules()) {
        let it = policy(&json!({"x": text}).to_string()).unwrap();
        prop_assert_eq!(it.allows("x", &with_roles(&["a"])), holds);
    }

    #[test]
    fn any_text_gets_a_verdict_or_an_error_that_names_its_rule(text in "(and|or|not|rule:|role:|[ ():%'@!aé]){0,12}") {
        match policy(&json!({"x": text}).to_string()) {
            Ok(it) => prop_assert_eq!(it.allows("x", &with_roles(&["unnamed"])), it.allows("x", &Identity::default())),
            Err(error) => prop_assert!(error.message.contains("rule `x`"), "{error}"),
        }
    }
}
