use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::patch::{PatchScope, repaired};
use super::{Cause, compare, quantity};

fn managed(spec: Value, managers: &[(&str, Value)]) -> Value {
    let entry = |(manager, fields): &(&str, Value)| json!({"manager": manager, "fieldsV1": {"f:spec": fields}});
    json!({"metadata": {"managedFields": Vec::from_iter(managers.iter().map(entry))}, "spec": spec})
}

fn found(wanted: Value, live: &Value, earlier: &[Value]) -> Vec<(String, Cause)> {
    let earlier = Vec::from_iter(earlier.iter().map(|spec| json!({"spec": spec})));
    let differences = compare(&json!({"spec": wanted}), live, &Vec::from_iter(&earlier));
    Vec::from_iter(
        differences
            .iter()
            .map(|one| (one.path.to_string(), one.cause)),
    )
}

fn at(pointer: &str, cause: Cause) -> (String, Cause) {
    (pointer.to_owned(), cause)
}

#[test]
fn a_changed_field_is_judged_by_its_manager() {
    for (manager, cause) in [
        ("helm", None),
        ("armada-run", None),
        ("kubectl-edit", Some(Cause::Edited)),
        ("k9s", Some(Cause::Edited)),
        ("rollouts-controller", Some(Cause::Controller)),
    ] {
        let live = managed(json!({"weight": 5}), &[(manager, json!({"f:weight": {}}))]);
        let expected = Vec::from_iter(cause.map(|cause| at("/spec/weight", cause)));
        assert_eq!(
            found(json!({"weight": 0}), &live, &[]),
            expected,
            "{manager}"
        );
    }
}

#[test]
fn defaults_zeros_placeholders_and_other_spellings_are_no_difference() {
    let wanted = json!({"on": false, "ca": "", "rules": [], "limits": {"cpu": "1000m", "memory": "1024Mi"}, "ports": [{"port": 80}]});
    let live = json!({"ca": "filled", "rules": [{"a": 1}], "limits": {"cpu": "1", "memory": "1Gi"}, "ports": [{"port": 80, "protocol": "TCP"}]});
    assert_eq!(found(wanted, &managed(live, &[]), &[]), []);
    let version = managed(json!({"version": "1.1"}), &[]);
    assert_eq!(
        found(json!({"version": "1.10"}), &version, &[]),
        [at("/spec/version", Cause::Edited)]
    );
    assert_eq!(quantity(&"1e3".into()), quantity(&"1k".into()));
}

#[test]
fn an_absent_field_was_removed_by_a_webhook_only_if_helm_still_names_it() {
    let wanted = || json!({"resources": {"limits": {"cpu": "1"}}});
    let live = |fields| {
        managed(
            json!({"resources": {}}),
            &[("helm", json!({"f:resources": fields}))],
        )
    };
    assert_eq!(
        found(wanted(), &live(json!({"f:limits": {"f:cpu": {}}})), &[]),
        []
    );
    assert_eq!(
        found(wanted(), &live(json!({})), &[]),
        [at("/spec/resources/limits", Cause::Edited)]
    );
}

#[test]
fn a_zero_that_differs_from_absence_is_missed_when_it_goes() {
    let live = managed(json!({"a": 1}), &[("helm", json!({"f:a": {}}))]);
    let wanted = json!({"a": 1, "enableServiceLinks": false, "hostPID": false, "runAsUser": 0, "fsGroup": null});
    assert_eq!(
        found(wanted, &live, &[]),
        ["/spec/enableServiceLinks", "/spec/runAsUser"].map(|it| at(it, Cause::Edited))
    );
}

#[test]
fn items_are_matched_by_their_key_and_additions_are_only_listed() {
    let item = |name: &str| {
        (
            format!("k:{}", json!({"name": name})),
            json!({".": {}, "f:value": {}}),
        )
    };
    let env = |names: &[&str]| json!({"f:env": Value::Object(names.iter().map(|name| item(name)).collect())});
    let live = json!({"env": [{"name": "DEBUG", "value": "1"}, {"name": "B", "value": "2"}]});
    let live = managed(
        live,
        &[("helm", env(&["B"])), ("kubectl-set", env(&["DEBUG"]))],
    );
    let wanted = json!({"env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]});
    assert_eq!(
        found(wanted, &live, &[]),
        [
            at("/spec/env/0", Cause::Edited),
            at("/spec/env/0", Cause::Added)
        ]
    );
}

#[test]
fn what_an_earlier_revision_left_is_stale_although_helm_owns_it() {
    let failed = json!({"size": 666, "probe": {"tcp": {"port": 1}}, "class": "fast"});
    let live =
        json!({"size": 666, "probe": {"tcp": {"port": 1}, "period": 10}, "class": "default"});
    let live = managed(
        live,
        &[(
            "helm",
            json!({"f:size": {}, "f:class": {}, "f:probe": {"f:tcp": {}, "f:period": {}}}),
        )],
    );
    let stale =
        ["/spec/probe/http", "/spec/probe/tcp", "/spec/size"].map(|path| at(path, Cause::Stale));
    assert_eq!(
        found(
            json!({"size": 1, "probe": {"http": {"port": 1}}}),
            &live,
            &[failed]
        ),
        stale
    );
}

#[test]
fn a_secret_is_compared_as_the_server_stores_it() {
    let wanted = json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "eA\n==", "b": "eA=="}, "stringData": {"b": "y"}});
    assert_eq!(
        compare(
            &wanted,
            &json!({"metadata": {}, "data": {"a": "eA==", "b": "eQ=="}}),
            &[]
        ),
        []
    );
}

fn spec() -> impl Strategy<Value = Value> {
    let map = |inner| {
        prop::collection::btree_map("[a-c]", inner, 1..3)
            .prop_map(|fields| Value::Object(fields.into_iter().collect()))
    };
    let leaf = prop_oneof![
        "[x-z]".prop_map(Value::from),
        prop::collection::vec(1..3_u8, 1..3).prop_map(Value::from)
    ];
    map(leaf.prop_recursive(3, 12, 3, map).boxed())
        .prop_map(|spec| json!({"metadata": {}, "spec": spec}))
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn patching_the_differences_undoes_an_earlier_revision(wanted in spec(), failed in spec()) {
        prop_assert_eq!(compare(&wanted, &wanted, &[&failed]), []);
        let differences = compare(&wanted, &failed, &[&failed]);
        prop_assert_eq!(repaired(&wanted, &failed, &Vec::from_iter(&differences), PatchScope::Field), wanted);
    }

    #[test]
    fn nothing_differs_after_a_repair(wanted in spec(), live in spec(), scope in prop::sample::select(&[PatchScope::Field, PatchScope::ParentOfAbsent, PatchScope::Parent][..])) {
        let differences = compare(&wanted, &live, &[]);
        let repaired = repaired(&wanted, &live, &Vec::from_iter(&differences), scope);
        prop_assert_eq!(compare(&wanted, &repaired, &[]), []);
    }
}
