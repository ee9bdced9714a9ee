//! Objects in, verdicts out.

use serde_json::json;

use super::*;
use manifest::{MinReady, yaml::parse_stream};

fn yaml(text: &str) -> Value {
    parse_stream(&format!("{{{text}}}")).unwrap().remove(0)
}

fn kind(name: &str) -> ApiType {
    let groups = ["", "apps", "batch", "apiextensions.k8s.io"];
    let known = groups
        .iter()
        .find_map(|group| ApiType::well_known(group, name));
    known.unwrap_or(ApiType {
        group: "example.org".into(),
        kind: name.into(),
        ..ApiType::pods()
    })
}

/// Each case is an object, and how its verdict begins when written as `Stuck: why`.
#[track_caller]
fn check(cases: &[(&str, &str)], rule: impl Fn(&Value) -> Verdict) {
    for (object, expected) in cases {
        let verdict = rule(&yaml(object));
        let class = ["Ready", "Waiting", "Stuck", "Failed"][usize::from(verdict.severity())];
        let found = format!("{class}: {}", verdict.reason());
        assert!(
            found.starts_with(expected),
            "{object}\nexpected {expected}\nfound {found}"
        );
    }
}

pub(super) fn plain(name: &str) -> impl Fn(&Value) -> Verdict {
    on_terms(name, Criteria::default())
}

fn on_terms(name: &str, criteria: Criteria) -> impl Fn(&Value) -> Verdict {
    let kind = kind(name);
    move |object| judge(&kind, object, &criteria)
}

/// The rule for a workload whose status is of its generation.
pub(super) fn observed(name: &str, criteria: Criteria) -> impl Fn(&Value) -> Verdict {
    let rule = on_terms(name, criteria);
    move |object| {
        let mut object = object.clone();
        object["status"]["observedGeneration"] = 1.into();
        rule(&object)
    }
}

#[test]
fn a_deployment_needs_every_new_pod_and_no_old_one() {
    check(
        &[
            (
                "status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}",
                "Ready",
            ),
            ("spec: {replicas: 0}", "Ready"),
            (
                "status: {replicas: 1, availableReplicas: 1}",
                "Waiting: 0 of 1 pods are updated",
            ),
            (
                "status: {replicas: 2, updatedReplicas: 1, availableReplicas: 1}",
                "Waiting: 0 of 1 pods are ready",
            ),
            (
                "status: {replicas: 2, updatedReplicas: 1, availableReplicas: 2}",
                "Waiting: old pods",
            ),
            (
                "spec: {paused: true}",
                "Stuck: 0 of 1 pods are updated, and it is paused",
            ),
            (
                "status: {conditions: [{type: Progressing, reason: ProgressDeadlineExceeded}]}",
                "Stuck",
            ),
            (
                "status: {conditions: [{type: ReplicaFailure, status: 'True', message: quota}]}",
                "Stuck: 0 of 1 pods are updated: quota",
            ),
            (
                "metadata: {generation: 2}, spec: {replicas: 0}",
                "Waiting: its controller has not seen",
            ),
            (
                "metadata: {deletionTimestamp: now}, spec: {replicas: 0}",
                "Waiting: is being deleted",
            ),
        ],
        observed("Deployment", Criteria::default()),
    );
}

#[test]
fn a_daemon_set_needs_a_new_pod_on_every_node() {
    check(
        &[
            ("status: {desiredNumberScheduled: 0}", "Ready"),
            (
                "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2}",
                "Ready",
            ),
            (
                "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2}",
                "Waiting: 1 of 2 pods are updated",
            ),
            (
                "status: {desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}",
                "Waiting: 1 of 2 pods are ready",
            ),
        ],
        observed("DaemonSet", Criteria::default()),
    );
    check(
        &[("status: {desiredNumberScheduled: 0}", "Waiting")],
        plain("DaemonSet"),
    );
}

#[test]
fn held_back_pods_are_accepted_awaited_or_stuck() {
    const PARTITION: &str = "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 2}}}";
    const ON_DELETE: &str = "spec: {replicas: 3, updateStrategy: {type: OnDelete}}";
    let modes = [
        (HeldBack::Accepted, "Ready"),
        (HeldBack::Awaited, "Waiting: 2 of 3"),
        (HeldBack::Unexpected, "Stuck: 2 of 3"),
    ];
    for (held_back, held) in modes {
        let state = |spec, updated, ready| {
            format!(
                "{spec}, status: {{replicas: 3, updatedReplicas: {updated}, readyReplicas: {ready}}}"
            )
        };
        check(
            &[
                (&state(PARTITION, 0, 3), "Waiting: 0 of 3 pods are updated"),
                (&state(PARTITION, 1, 2), "Waiting: 2 of 3 pods are ready"),
                (&state(PARTITION, 1, 3), held),
                (&state(PARTITION, 3, 3), "Ready"),
                (&state(ON_DELETE, 1, 3), held),
                (&state(ON_DELETE, 3, 3), "Ready"),
                (
                    &format!(
                        "{ON_DELETE}, status: {{replicas: 1, updatedReplicas: 1, readyReplicas: 1}}"
                    ),
                    "Waiting",
                ),
                (
                    "spec: {replicas: 1}, status: {replicas: 2, updatedReplicas: 1, readyReplicas: 1}",
                    "Waiting",
                ),
                (
                    "spec: {minReadySeconds: 5}, status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1}",
                    "Waiting",
                ),
            ],
            observed(
                "StatefulSet",
                Criteria {
                    held_back,
                    ..Criteria::default()
                },
            ),
        );
    }
}

#[test]
fn min_ready_rounds_up_in_whole_numbers_and_the_native_wait_limits_it() {
    let cases = [
        (MinReady::Percent(28), false, 7),
        (MinReady::Percent(29), false, 8),
        (MinReady::Count(3), false, 3),
        (MinReady::Count(3), true, 19),
        (MinReady::Percent(90), true, 23),
    ];
    for (min_ready, native, needed) in cases {
        let state = |available: u32| {
            format!(
                "spec: {{replicas: 25, strategy: {{rollingUpdate: {{maxUnavailable: '25%'}}}}}}, \
                 status: {{replicas: 25, updatedReplicas: 25, availableReplicas: {available}}}"
            )
        };
        let criteria = Criteria {
            min_ready: Some(min_ready),
            native,
            ..Criteria::default()
        };
        check(
            &[(&state(needed), "Ready"), (&state(needed - 1), "Waiting")],
            observed("Deployment", criteria),
        );
    }
    let criteria = Criteria {
        min_ready: Some(MinReady::Count(2)),
        ..Criteria::default()
    };
    let one = "status: {replicas: 1, updatedReplicas: 1, availableReplicas: 1}";
    check(
        &[
            (one, "Stuck: `min_ready` is 2"),
            ("spec: {replicas: 0}", "Ready"),
        ],
        observed("Deployment", criteria),
    );
}

#[test]
fn a_job_is_judged_by_its_conditions() {
    check(
        &[
            ("spec: {}", "Waiting: has not completed"),
            (
                "spec: {completions: 3}, status: {succeeded: 3, failed: 1}",
                "Waiting: 3 of 3 completions, with 1 failed",
            ),
            ("spec: {suspend: true}", "Stuck"),
            (
                "status: {conditions: [{type: Complete, status: 'False'}]}",
                "Waiting",
            ),
            (
                "metadata: {deletionTimestamp: now}, status: {conditions: [{type: Complete, status: 'True'}]}",
                "Ready",
            ),
            (
                "status: {conditions: [{type: Failed, status: 'True', reason: DeadlineExceeded}]}",
                "Failed: failed: DeadlineExceeded",
            ),
            (
                "status: {conditions: [{type: FailureTarget, status: 'True'}]}",
                "Failed",
            ),
        ],
        plain("Job"),
    );
}

#[test]
fn a_pod_is_judged_by_its_worst_container() {
    let waiting = |reason| {
        format!(
            "status: {{containerStatuses: [{{name: a, state: {{waiting: {{reason: {reason}}}}}}}]}}"
        )
    };
    check(
        &[
            ("status: {phase: Succeeded}", "Ready"),
            (
                "status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}",
                "Ready",
            ),
            (
                "status: {phase: Unknown, conditions: [{type: Ready, status: 'True'}]}",
                "Waiting",
            ),
            (
                "metadata: {generation: 2}, status: {phase: Running, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}",
                "Waiting: its node has not seen",
            ),
            (
                "metadata: {generation: 2}, status: {phase: Running, conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}",
                "Ready",
            ),
            (
                "status: {conditions: [{type: PodScheduled, status: 'True'}, {type: Ready, reason: ReadinessGatesNotReady}]}",
                "Waiting: is not ready: ReadinessGatesNotReady",
            ),
            ("status: {phase: Pending}", "Waiting: is not scheduled"),
            (
                "status: {conditions: [{type: PodScheduled, reason: Unschedulable, message: full}]}",
                "Stuck: Unschedulable: full",
            ),
            (
                "status: {phase: Failed, reason: Evicted}",
                "Failed: failed: Evicted",
            ),
            (
                "status: {phase: Failed, containerStatuses: [{name: a, state: {terminated: {exitCode: 3}}}]}",
                "Failed: container a exited with 3",
            ),
            (&waiting("ContainerCreating"), "Waiting"),
            (
                &waiting("CrashLoopBackOff"),
                "Stuck: container a: CrashLoopBackOff",
            ),
            (&waiting("CreateContainerConfigError"), "Stuck"),
            (&waiting("InvalidImageName"), "Failed"),
            (
                "status: {initContainerStatuses: [{name: i, state: {running: {}}}], containerStatuses: [{name: a, state: {}}]}",
                "Waiting: init container i runs",
            ),
        ],
        plain("Pod"),
    );
}

#[test]
fn claims_services_and_definitions_are_ready_as_for_helm() {
    check(
        &[
            ("status: {phase: Bound}", "Ready"),
            ("status: {phase: Pending}", "Waiting"),
            ("status: {phase: Lost}", "Failed"),
        ],
        plain("PersistentVolumeClaim"),
    );
    check(
        &[
            ("spec: {type: ClusterIP}", "Ready"),
            ("spec: {type: LoadBalancer}", "Waiting"),
            ("spec: {type: LoadBalancer, externalIPs: [a]}", "Ready"),
            (
                "spec: {type: LoadBalancer}, status: {loadBalancer: {ingress: [{}]}}",
                "Ready",
            ),
        ],
        plain("Service"),
    );
    check(
        &[
            ("status: {}", "Waiting"),
            (
                "status: {conditions: [{type: Established, status: 'True'}]}",
                "Ready",
            ),
            (
                "status: {conditions: [{type: NamesAccepted, status: 'False'}]}",
                "Stuck",
            ),
        ],
        plain("CustomResourceDefinition"),
    );
}

#[test]
fn a_custom_resource_needs_evidence_of_its_current_generation() {
    let rule =
        |status: &Value| plain("Widget")(&json!({"metadata": {"generation": 2}, "status": status}));
    check(
        &[
            ("phase: Ready", "Waiting: has no Ready condition"),
            ("conditions: [{type: Ready, status: 'True'}]", "Ready"),
            (
                "conditions: [{type: Ready, status: 'False', reason: Soon}]",
                "Waiting: Ready is False: Soon",
            ),
            (
                "observedGeneration: 1, conditions: [{type: Ready, status: 'True'}]",
                "Waiting: its status is of generation 1",
            ),
            (
                "observedGeneration: '1', conditions: [{type: Ready, status: 'True'}]",
                "Waiting",
            ),
            (
                "observedGeneration: 2, conditions: [{type: Ready, status: 'True', observedGeneration: 1}]",
                "Waiting",
            ),
            (
                "conditions: [{type: Ready, status: 'True'}, {type: Reconciling, status: 'True'}]",
                "Waiting: is reconciling",
            ),
            (
                "conditions: [{type: Ready, status: 'True'}, {type: Stalled, status: 'True'}]",
                "Failed",
            ),
            (
                "observedGeneration: 1, conditions: [{type: Stalled, status: 'True'}]",
                "Waiting",
            ),
            (
                "conditions: [{type: Stalled, status: 'True', observedGeneration: 1}]",
                "Waiting",
            ),
            (
                "conditions: [{type: Stalled, status: 'True'}, {type: Ready, observedGeneration: 1}]",
                "Waiting",
            ),
            (
                "conditions: [{type: Stalled, status: 'True', observedGeneration: 2}, {type: Ready, observedGeneration: 1}]",
                "Failed",
            ),
        ],
        rule,
    );
}

#[test]
fn only_a_pod_of_the_current_spec_is_blamed() {
    let pod = |revision, image, reason| {
        format!(
            "metadata: {{labels: {{pod-template-hash: {revision}, controller-revision-hash: {revision}}}}}, \
             status: {{containerStatuses: [{{name: a, image: {image}, state: {{waiting: {{reason: {reason}}}}}}}]}}"
        )
    };
    let controller = yaml(
        r#"spec: {template: {spec: {containers: [{image: wanted}]}}},
           status: {observedGeneration: 1, updatedReplicas: 1, updateRevision: new,
             conditions: [{type: Progressing, message: 'ReplicaSet "web-new" is progressing.'}]}"#,
    );
    for (kind, old) in [("Deployment", "Ready"), ("StatefulSet", "Stuck")] {
        check(
            &[
                (&pod("new", "wanted", "CrashLoopBackOff"), "Stuck"),
                (&pod("new", "wanted", "InvalidImageName"), "Failed"),
                (&pod("new", "injected", "InvalidImageName"), "Stuck"),
                (&pod("old", "former", "InvalidImageName"), old),
                (&pod("old", "wanted", "CrashLoopBackOff"), old),
                ("status: {phase: Failed, reason: Evicted}", "Ready"),
            ],
            |pod| blame(kind, &controller, pod),
        );
    }
    let of_job =
        |uid| format!("metadata: {{ownerReferences: [{{uid: {uid}}}]}}, status: {{phase: Failed}}");
    let job = yaml("metadata: {uid: ours}");
    check(
        &[(&of_job("ours"), "Stuck"), (&of_job("forerunner"), "Ready")],
        |pod| blame("Job", &job, pod),
    );
}
