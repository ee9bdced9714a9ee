//! Our reading of policies against that of oslo.policy itself.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use server::{Identity, Policy};

use crate::support::*;

const CHECKS: &str = "role:a role:B role:anyone role:%(x)s @ ! word rule:y rule:absent project_id:p1 user_id:None \
                      is_admin_project:True roles:a roles:b other:x 'a':a 'a':b True:True user_id:%(user_id)s";

fn check() -> impl Strategy<Value = String> + Clone {
    select(Vec::from_iter(CHECKS.split_whitespace().map(String::from)))
}

/// Well-formed text, any sequence of words, or a list of lists.
fn rule() -> impl Strategy<Value = Value> {
    let well_formed = check().prop_recursive(4, 16, 2, |inner| {
        let operator = select(&["and", "or", "AND", "Or", "and not", "or not"][..]);
        prop_oneof![
            3 => (inner.clone(), operator, inner.clone()).prop_map(|(a, operator, b)| format!("{a} {operator} {b}")),
            1 => inner.clone().prop_map(|a| format!("({a})")),
            1 => inner.prop_map(|a| format!("not {a}")),
        ]
    });
    let word = prop_oneof![
        check(),
        select(&["and", "or", "not", "(", ")", "(not", "@)", "'a'"][..]).prop_map(String::from)
    ];
    prop_oneof![
        4 => well_formed.prop_map(Value::from),
        2 => prop::collection::vec(word, 0..6).prop_map(|words| words.join(" ").into()),
        1 => prop::collection::vec(prop::collection::vec(check(), 0..3), 0..3).prop_map(Value::from),
    ]
}

#[test]
fn generated_rules_get_the_verdicts_of_oslo_policy() {
    let (mut runner, rule) = (TestRunner::deterministic(), rule());
    let policies = Vec::from_iter((0..2000).map(|number| {
        let mut policy = json!({"x": rule.new_tree(&mut runner).unwrap().current(), "y": "role:b or project_id:p1"});
        if number % 2 == 0 {
            policy["default"] = "role:a".into();
        }
        policy
    }));
    let callers = [
        json!({"roles": ["anyone"], "user_id": null, "project_id": null, "is_admin_project": false}),
        json!({"roles": ["a", "anyone"], "user_id": "u1", "project_id": "p1", "is_admin_project": true}),
        json!({"roles": ["A", "b", "anyone"], "user_id": "u2", "project_id": "p2", "is_admin_project": true}),
    ];
    let s = Sandbox::new();
    let oslo = s
        .program(tool(Tool::Keystone))
        .arg(repository("tests/e2e/serve/oslo_policy_verdicts.py"));
    let theirs = oslo
        .stdin(json!({"policies": policies, "callers": callers}).to_string())
        .run()
        .succeeds()
        .json();

    let callers = callers.map(|caller| serde_json::from_value::<Identity>(caller).unwrap());
    let mut refused = 0;
    for (number, policy) in policies.iter().enumerate() {
        // What we refuse to load, oslo.policy loads as a rule that admits nobody.
        let ours = Policy::parse(&[("policy.json".into(), policy.to_string())], "default");
        refused += usize::from(ours.is_err());
        let verdicts = callers
            .each_ref()
            .map(|caller| ours.as_ref().is_ok_and(|it| it.allows("x", caller)));
        assert_eq!(json!(verdicts), theirs[number], "{policy}");
    }
    assert!((100..1000).contains(&refused), "{refused} were refused");
}
