use armada_run_sdk::testing::{Fake, gate_call};
use serde::de::DeserializeOwned;

use super::*;

fn settings<T: DeserializeOwned>(with: &Value) -> T {
    Response::new(200, with.to_string())
        .json()
        .expect("settings")
}

fn deployment(replicas: Value) -> Value {
    let pod = json!({"initContainers": [{"image": "docker.io/init"}], "containers": [{"image": "ours/api"}]});
    json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "api", "namespace": "default"},
        "spec": {"replicas": replicas, "template": {"spec": pod}},
    })
}

/// The findings on a change of a Deployment from three replicas to one, beside a new CronJob.
fn review(step: Step, rule: Value) -> Vec<String> {
    let job =
        json!({"spec": {"template": {"spec": {"containers": [{"image": "ours/report:latest"}]}}}});
    let cron_job = json!({"kind": "CronJob", "metadata": {"name": "report"}, "spec": {"jobTemplate": job, "suspend": null}});
    let call = GateCall {
        before: [deployment(3.into())].into_iter().collect(),
        ..gate_call(step, [deployment(1.into()), cron_job])
    };
    let with = json!({"rules": [rule]});
    <Cel as Gate>::check(&settings(&with)).expect("a valid rule");
    let host = Fake::new().values(json!({"debug": true})).host();
    let findings = Cel::review(&host, &call, settings(&with)).expect("findings");
    let line = |it: Finding| {
        let verb = if it.blocking { "blocks" } else { "warns" };
        format!("{verb} {}: {}", it.object.unwrap_or_default(), it.message)
    };
    findings.into_iter().map(line).collect()
}

#[test]
fn each_variable_has_what_the_manual_says() {
    // The fake's clock stands at midnight on Thursday, 1 January 2026.
    for (require, about) in [
        (
            "containers.all(c, c.image.startsWith('ours/'))",
            Some("Deployment/api"),
        ),
        (
            "containers.all(c, !c.image.matches(':latest$'))",
            Some("CronJob/report"),
        ),
        (
            "oldObject == null || object.spec.replicas + 1 >= oldObject.spec.replicas",
            Some("Deployment/api"),
        ),
        (
            "object.metadata.?namespace.orValue('') == release.namespace",
            Some("CronJob/report"),
        ),
        (
            "!has(object.spec.suspend) && object.kind.lowerAscii().split('o').size() > 1",
            None,
        ),
        ("now.getDayOfWeek() != 4", Some("")),
        ("now.getDayOfWeek('America/New_York') != 4", None),
        ("now < timestamp('2025-12-20T00:00:00Z')", Some("")),
        (
            "size(objects) == 2 && size(oldObjects) == 1 && type(values.debug) == bool",
            None,
        ),
        (
            "step == 'upgrade' && chart == 'app' && release.name in ['demo-app']",
            None,
        ),
    ] {
        let expected = Vec::from_iter(about.map(|about| format!("blocks {about}: no")));
        assert_eq!(
            review(Step::Upgrade, json!({"require": require, "message": "no"})),
            expected,
            "{require}"
        );
    }
}

#[test]
fn a_rule_that_cannot_be_evaluated_blocks_and_says_why() {
    for (require, why) in [
        ("object.spec.replica >= 1", "there is no field `replica`"),
        (
            "object.spec.replicas",
            "its result is of type int, not bool",
        ),
    ] {
        assert_eq!(
            review(
                Step::Install,
                json!({"kind": "Deployment", "require": require})
            ),
            [format!(
                "blocks Deployment/api: `{require}` does not hold ({why})"
            )]
        );
    }
}

#[test]
fn a_release_that_does_not_change_is_never_blocked() {
    let mut rule =
        json!({"kind": "Deployment", "require": "object.spec.replicas >= 2", "message": "two"});
    assert_eq!(
        review(Step::Keep, rule.clone()),
        ["warns Deployment/api: two"]
    );
    assert_eq!(review(Step::Keep, json!({"require": "false"})), [""; 0]);
    rule["blocking"] = false.into();
    assert_eq!(review(Step::Upgrade, rule), ["warns Deployment/api: two"]);
}

#[test]
fn a_mistake_is_refused_with_its_place() {
    for (rule, message) in [
        (
            json!({"require": "object.spec.replicas >= "}),
            "with.rules[1].require is not valid CEL at line 1, column 25",
        ),
        (
            json!({"require": ""}),
            "with.rules[1].require is not valid CEL",
        ),
        (
            json!({"require": "objekt.kind == 'A'"}),
            "with.rules[1].require: there is no variable `objekt`",
        ),
        (
            json!({"require": "object.kind.startswith('A')"}),
            "there is no function `startswith`",
        ),
        (
            json!({"kind": "deployments.apps", "require": "true"}),
            "with.rules[1].kind: `deployments.apps` is not",
        ),
    ] {
        let with = settings(&json!({"rules": [{"require": "true"}, rule]}));
        let error = <Cel as Gate>::check(&with).expect_err(message);
        assert!(error.message.contains(message), "{}", error.message);
    }
}

#[test]
fn a_waiter_waits_for_a_missing_field_and_for_a_status_of_this_generation() {
    let with =
        json!({"ready": "object.status.phase == 'Up'", "failed": "object.status.errors[0] != ''"});
    for (status, expected) in [
        (Value::Null, "there is no field `status`"),
        (
            json!({"phase": "Down", "errors": []}),
            "does not hold yet\")",
        ),
        (
            json!({"phase": "Up", "observedGeneration": 1}),
            "has not seen this change",
        ),
        (json!({"phase": "Up", "observedGeneration": 2}), "Ready"),
        (json!({"phase": "Up", "errors": ["full"]}), "Failed"),
    ] {
        let object = json!({"metadata": {"generation": 2}, "status": status});
        let answer = Cel::judge(
            &Fake::new().host(),
            &WaiterCall::default(),
            object,
            settings(&with),
        );
        let verdict = format!("{:?}", answer.expect("a verdict").verdict);
        assert!(verdict.contains(expected), "{status}: {verdict}");
    }
}

#[test]
fn a_rule_that_needs_no_new_object_judges_those_that_go() {
    let call = GateCall {
        before: [deployment(3.into())].into_iter().collect(),
        ..gate_call(Step::Delete, Vec::<Value>::new())
    };
    for (rule, findings) in [
        (
            json!({"kind": "DEPLOYMENT", "require": "step != 'delete'"}),
            1,
        ),
        (json!({"require": "oldObject.spec.replicas == 0"}), 1),
        (
            json!({"kind": "Deployment", "require": "object.spec.replicas == 0"}),
            0,
        ),
    ] {
        let with = settings(&json!({"rules": [rule]}));
        let found = Cel::review(&Fake::new().host(), &call, with).expect("findings");
        assert_eq!(found.len(), findings, "{rule}");
    }
}
