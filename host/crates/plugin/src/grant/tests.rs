use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn permissions(asks: Value, allow: Value, embedded: bool) -> Permissions {
    let allow = serde_json::from_value(allow).unwrap();
    let grant = Grant {
        allow,
        ..Grant::default()
    };
    Permissions::new(
        &serde_json::from_value(asks).unwrap(),
        Some(&grant),
        embedded,
    )
}

fn everything() -> Value {
    json!({
        "kube": [{"resources": ["*"], "verbs": ["*"], "namespaces": ["*"]}],
        "http": ["*"], "env": ["*"], "release": true,
    })
}

#[test]
fn a_request_passes_only_if_both_asked_and_granted() {
    let it = permissions(
        json!({"env": ["A", "B"]}),
        json!({"env": ["A", "C"]}),
        false,
    );
    assert_eq!(it.check(&Permission::Env("A".into())), Ok(()));
    assert_eq!(
        it.check(&Permission::Env("B".into())),
        Err(Denial::NotGranted)
    );
    assert_eq!(
        it.check(&Permission::Env("C".into())),
        Err(Denial::NotAsked)
    );
    assert_eq!(it.missing(), [Permission::Env("B".into())]);
}

#[test]
fn rules_do_not_lend_each_other_verbs_or_namespaces() {
    let allow = json!({"kube": [
        {"resources": ["pods"], "verbs": ["get"], "namespaces": ["other"]},
        {"resources": ["jobs.batch"], "verbs": ["delete"]},
    ]});
    let it = permissions(everything(), allow, false);
    for (verb, resource, namespace, allowed) in [
        ("get", "pods", None, true),
        ("get", "pods", Some("other"), true),
        ("get", "pods", Some("third"), false),
        ("delete", "pods", None, false),
        ("delete", "jobs.batch", None, true),
        ("delete", "jobs.batch", Some("other"), false),
        ("delete", "cronjobs.batch", None, false),
    ] {
        let want = Permission::kube(verb, resource, namespace);
        assert_eq!(it.check(&want).is_ok(), allowed, "{want}");
    }
}

#[test]
fn no_wildcard_opens_a_pods_log() {
    let named = json!({"kube": [{"resources": ["pods/log"], "verbs": ["get"]}]});
    for (asks, allow, expected) in [
        (everything(), named.clone(), Err(Denial::NotAsked)),
        (named.clone(), everything(), Err(Denial::NotGranted)),
        (named.clone(), named, Ok(())),
    ] {
        let want = Permission::kube("get", "pods/log", None);
        assert_eq!(permissions(asks, allow, false).check(&want), expected);
    }
}

#[test]
fn an_embedded_plugin_gets_its_exact_asks_but_not_its_wildcards() {
    let it = permissions(
        json!({"env": ["*"], "release": true}),
        json!({"env": ["A"]}),
        true,
    );
    assert_eq!(it.missing(), []);
    assert_eq!(it.check(&Permission::Release), Ok(()));
    assert_eq!(it.check(&Permission::Env("A".into())), Ok(()));
    assert_eq!(
        it.check(&Permission::Env("B".into())),
        Err(Denial::NotGranted)
    );
}

#[test]
fn restricted_variables_need_a_signed_ask_that_names_them() {
    let mut allowlist = Allowlist::default();
    allowlist.restrict_env();
    let not_named = Err(Denial::Env(EnvRefusal::NotNamed));
    let asks = json!({"env": ["A", "CO*", "*"]});
    for (name, is_signed, granted, expected) in [
        ("A", true, "*", Ok(())),
        ("COLOUR", true, "*", Ok(())),
        ("A", true, "B", Err(Denial::NotGranted)),
        ("A", false, "*", not_named),
        ("B", true, "*", not_named),
        (
            "COSIGN_PASSWORD",
            true,
            "*",
            Err(Denial::Env(EnvRefusal::Credential)),
        ),
    ] {
        let it = permissions(asks.clone(), json!({"env": [granted]}), false);
        let checked = it
            .within(&allowlist, is_signed)
            .check(&Permission::Env(name.into()));
        assert_eq!(checked, expected, "{name}");
    }
}

fn want() -> impl Strategy<Value = Permission> {
    let urls = vec![
        "https://a.test/x",
        "http://a.test:81",
        "http://[::1]:9",
        "http://b.test",
    ];
    prop_oneof![
        (
            select(vec!["get", "delete"]),
            select(vec!["pods", "jobs.batch"]),
            select(vec![None, Some("no"), Some("123")]),
        )
            .prop_map(|(verb, resource, namespace)| Permission::kube(verb, resource, namespace)),
        select(urls).prop_map(|url| Permission::Http(url.parse().unwrap())),
        select(vec!["ON", "TOKEN", "_1"]).prop_map(|name| Permission::Env(name.into())),
        Just(Permission::Release),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..ProptestConfig::with_cases(128)
    })]

    #[test]
    fn the_document_to_paste_grants_what_was_missing_and_keeps_what_was_there(
        wants in prop::collection::vec(want(), 0..6),
    ) {
        let before = permissions(everything(), json!({"env": ["OLD_*"]}), false);
        let text = before.document("p", &wants).join("\n");
        let document = manifest::yaml::parse_stream(&text).unwrap().remove(0);
        let after = permissions(everything(), document["data"]["allow"].clone(), false);
        for want in wants.iter().chain([&Permission::Env("OLD_ONE".into())]) {
            prop_assert_eq!(after.check(want), Ok(()));
        }
        prop_assert!(after.check(&Permission::kube("get", "secrets", None)).is_err());
    }
}
