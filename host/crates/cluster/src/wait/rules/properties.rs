//! What holds of the rules for any object.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::tests::{observed, plain};
use super::*;
use manifest::MinReady;

/// JSON made of the keys and words that the rules read, in any shape.
fn junk() -> impl Strategy<Value = Value> {
    let words =
        |text: &'static str| prop::sample::select(text.split_whitespace().collect::<Vec<_>>());
    let key = words(
        "conditions type status replicas updatedReplicas availableReplicas observedGeneration phase strategy \
         updateStrategy rollingUpdate maxUnavailable partition containerStatuses state waiting reason",
    );
    let leaf = prop_oneof![
        Just(Value::Null),
        prop::sample::select(vec![0, 1, 2, u64::MAX]).prop_map(Value::from),
        Just(json!(-1)),
        words("True Ready Failed Running OnDelete 18446744073709551615% %").prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 64, 8, move |inner| {
        prop_oneof![
            1 => prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => prop::collection::vec((key.clone(), inner), 0..8).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn whatever_a_stale_status_says_the_verdict_is_to_wait(spec in junk(), status in junk()) {
        let mut status = status.as_object().cloned().unwrap_or_default();
        status.insert("observedGeneration".into(), 1.into());
        let object = json!({"metadata": {"generation": 2}, "spec": spec, "status": status});
        for name in ["Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "Widget"] {
            prop_assert!(matches!(plain(name)(&object), Waiting(_)), "{}", name);
        }
    }

    #[test]
    fn any_object_gets_a_verdict_with_a_reason(spec in junk(), status in junk()) {
        let object = json!({"spec": spec, "status": status});
        for name in ["Deployment", "StatefulSet", "DaemonSet", "Job", "Pod", "Service", "Widget"] {
            prop_assert!(!plain(name)(&object).reason().is_empty());
            prop_assert!(!blame(name, &object, &object).reason().is_empty());
        }
    }

    /// Each pod is new or old, and available or not; the rule sees only the totals.
    #[test]
    fn a_ready_deployment_has_enough_pods_that_are_both_new_and_available(
        pods in prop::collection::vec((prop::bool::weighted(0.8), prop::bool::weighted(0.8)), 0..6),
        wanted in 0..5usize,
        share in prop::option::of(0..=100u32),
    ) {
        let count = |holds: fn(&(bool, bool)) -> bool| pods.iter().filter(|pod| holds(pod)).count();
        let status = json!({
            "replicas": pods.len(), "updatedReplicas": count(|pod| pod.0), "availableReplicas": count(|pod| pod.1),
        });
        let criteria = Criteria { min_ready: share.map(MinReady::Percent), ..Criteria::default() };
        let verdict = observed("Deployment", criteria)(&json!({"spec": {"replicas": wanted}, "status": status}));
        let good = count(|pod| pod.0 && pod.1);
        if verdict == Ready {
            prop_assert!(good * 100 >= wanted * share.unwrap_or(100) as usize);
        } else {
            prop_assert!(good < wanted || good < pods.len());
        }
    }
}
