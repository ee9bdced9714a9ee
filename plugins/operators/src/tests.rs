//! For each kind, a ready object and the changes that make it something else.

use armada_run_sdk::testing::Fake;

use super::*;

/// Conditions from text such as `Ready=False/Reason@1 Synced=True`, where `@` gives the generation.
fn conditions(text: &str) -> Value {
    let condition = |word: &str| {
        let (word, generation) = word.split_once('@').unwrap_or((word, ""));
        let (kind, status) = word.split_once('=').unwrap();
        let (status, reason) = status.split_once('/').unwrap_or((status, ""));
        json!({"type": kind, "status": status, "reason": reason, "observedGeneration": generation.parse::<i64>().ok()})
    };
    text.split_whitespace().map(condition).collect()
}

/// Sets the fields at dotted paths. A field named `conditions` is given as text.
fn set(object: &mut Value, fields: &Value) {
    for (path, value) in fields.as_object().unwrap() {
        let place = path
            .split('.')
            .fold(&mut *object, |parent, key| match key.parse::<usize>() {
                Ok(index) => &mut parent[index],
                Err(_) => &mut parent[key],
            });
        *place = if path.ends_with("conditions") {
            conditions(value.as_str().unwrap())
        } else {
            value.clone()
        };
    }
}

fn ask(object: &Value, with: &Value, seconds: u64) -> Judgement {
    let call = WaiterCall {
        observed_for: Duration::from_secs(seconds),
        ..WaiterCall::default()
    };
    let with = Option::deserialize(with).unwrap().unwrap_or_default();
    Operators::judge(&Fake::new().host(), &call, object.clone(), with).unwrap()
}

/// `ready` describes a ready object at generation 2. Each of `changes` is applied to it alone, and
/// has the verdict that it leads to under `is`, and any settings under `with`.
#[track_caller]
fn check(kind: &str, ready: Value, changes: Value) {
    let (api_version, kind) = kind.rsplit_once('/').unwrap();
    let mut base = json!({"apiVersion": api_version, "kind": kind, "metadata": {"generation": 2}});
    set(&mut base, &ready);
    let always = json!([
        {"is": "ready"},
        {"is": "waiting", "status": null},
        {"is": "waiting", "status.observedGeneration": 1},
        {"is": "waiting", "metadata.deletionTimestamp": "2026-01-01T00:00:00Z"},
    ]);
    for change in always
        .as_array()
        .unwrap()
        .iter()
        .chain(changes.as_array().unwrap())
    {
        let mut object = base.clone();
        set(&mut object, change);
        let verdict = ask(&object, &change["with"], 60).verdict;
        let word = match &verdict {
            Verdict::Ready => "ready",
            Verdict::Waiting(why) if why.starts_with("paused") => "paused",
            Verdict::Waiting(why) if why.starts_with("warning:") => "warning",
            Verdict::Waiting(_) => "waiting",
            Verdict::Stuck(_) => "stuck",
            Verdict::Failed(_) => "failed",
        };
        assert_eq!(word, change["is"], "{kind} with {change}: {verdict:?}");
    }
}

macro_rules! rules {
    ($($name:ident: $kind:literal $ready:tt $changes:tt)*) => {
        $(#[test]
        fn $name() {
            check($kind, json!($ready), json!($changes));
        })*
    };
}

rules! {
    a_certificate_is_not_ready_while_it_is_reissued: "cert-manager.io/v1/Certificate"
    {"status.conditions": "Ready=True@2"} [
        {"is": "waiting", "status.conditions": "Ready=True@1"},
        {"is": "waiting", "status.conditions": "Ready=True@2 Issuing=True@2"},
        {"is": "waiting", "status.conditions": "Ready=False@2"},
        {"is": "failed", "status.conditions": "Ready=True@2 Issuing=False@2", "status.lastFailureTime": "x"},
        {"is": "waiting", "status.conditions": "Ready=False@1 Issuing=False@1", "status.lastFailureTime": "x"}
    ]
    an_issuers_error_is_retried: "cert-manager.io/v1/ClusterIssuer"
    {"status.conditions": "Ready=True@2"} [{"is": "stuck", "status.conditions": "Ready=False@2"}]
    a_postgres_cluster_may_be_paused_in_its_healthy_phase: "postgresql.cnpg.io/v1/Cluster"
    {"spec.instances": 3, "status.readyInstances": 3, "status.phase": "Cluster in healthy state"} [
        {"is": "waiting", "status.readyInstances": 2},
        {"is": "waiting", "status.phase": "Failing over"},
        {"is": "stuck", "status.phase": "Unable to create required cluster objects"},
        {"is": "failed", "status.phase": "Invalid cluster definition"},
        {"is": "waiting", "status.phase": "Invalid cluster definition", "status.observedGeneration": 1},
        {"is": "paused", "status.conditions": "cnpg.io/hibernation=True"},
        {"is": "paused", "metadata.annotations": {"cnpg.io/reconciliationLoop": "disabled"}}
    ]
    kafka_reports_trouble_as_not_ready: "kafka.strimzi.io/v1beta2/Kafka"
    {"status.observedGeneration": 2, "status.conditions": "Warning=True Ready=True"} [
        {"is": "waiting", "status.observedGeneration": 1},
        {"is": "waiting", "status.conditions": "NotReady=True/Creating"},
        {"is": "stuck", "status.conditions": "NotReady=True/TimeoutException"},
        {"is": "paused", "status.conditions": "ReconciliationPaused=True", "status.observedGeneration": 1},
        {"is": "waiting", "spec.kafka.version": "4.0.0", "status.kafkaVersion": "3.9.0"},
        {"is": "waiting", "with": {"operator_version": "0.46.0"}}
    ]
    ceph_shows_an_error_whatever_its_generation: "ceph.rook.io/v1/CephCluster"
    {"status.observedGeneration": 2, "status.phase": "Ready", "status.ceph.health": "HEALTH_OK"} [
        {"is": "waiting", "status.observedGeneration": null},
        {"is": "stuck", "status.observedGeneration": 1, "status.state": "Error"},
        {"is": "stuck", "status.ceph.health": "HEALTH_ERR"},
        {"is": "warning", "status.ceph.health": "HEALTH_WARN"},
        {"is": "ready", "status.ceph.health": "HEALTH_WARN", "with": {"accept_health_warn": true}},
        {"is": "ready", "spec.external.enable": true, "status.phase": "Connected", "status.observedGeneration": null}
    ]
    prometheus_needs_every_replica_updated: "monitoring.coreos.com/v1/Prometheus"
    {"status.conditions": "Available=True@2 Reconciled=True@2", "status.replicas": 2, "status.updatedReplicas": 2} [
        {"is": "waiting", "status.updatedReplicas": 1},
        {"is": "waiting", "status.conditions": "Available=Degraded@2 Reconciled=True@2"},
        {"is": "stuck", "status.conditions": "Available=True@2 Reconciled=False@2"},
        {"is": "paused", "status.paused": true}
    ]
    a_rollouts_generation_is_text: "argoproj.io/v1alpha1/Rollout"
    {"status.observedGeneration": "2", "status.phase": "Healthy"} [
        {"is": "waiting", "status.observedGeneration": "1", "status.phase": "Degraded"},
        {"is": "failed", "status.phase": "Degraded"},
        {"is": "paused", "status.phase": "Paused"},
        {"is": "waiting", "spec.workloadRef": {}, "status.workloadObservedGeneration": "1",
            "metadata.annotations": {"rollout.argoproj.io/workload-generation": "2"}}
    ]
    a_crossplane_claim_must_be_synced_too: "example.org/v1/Database"
    {"status.conditions": "Ready=True Synced=True"} [
        {"is": "stuck", "status.conditions": "Ready=True Synced=False"},
        {"is": "stuck", "status.conditions": "Ready=True Synced=True LastAsyncOperation=False"},
        {"is": "paused", "status.conditions": "Ready=True Synced=False/ReconcilePaused"}
    ]
    a_provider_must_be_healthy: "pkg.crossplane.io/v1/Provider"
    {"status.conditions": "Installed=True Healthy=True"} [{"is": "stuck", "status.conditions": "Installed=True Healthy=False"}]
    an_external_secret_must_be_synced_at_this_generation: "external-secrets.io/v1/ExternalSecret"
    {"status.conditions": "Ready=True", "status.syncedResourceVersion": "2-abc"} [
        {"is": "waiting", "status.syncedResourceVersion": "1-abc"},
        {"is": "ready", "status.syncedResourceVersion": "1-abc", "spec.refreshInterval": "0s"},
        {"is": "waiting", "status.conditions": "Ready=True/SecretDeleted"},
        {"is": "stuck", "status.conditions": "Ready=False", "status.syncedResourceVersion": "1-abc"}
    ]
    a_gateway_needs_each_listener: "gateway.networking.k8s.io/v1/Gateway"
    {"spec.listeners": [{"name": "web"}], "status.conditions": "Accepted=True@2 Programmed=True@2",
        "status.listeners": [{"name": "web"}], "status.listeners.0.conditions": "Accepted=True@2 Programmed=True@2"} [
        {"is": "waiting", "status.listeners": []},
        {"is": "waiting", "status.conditions": "Accepted=True@2 Programmed=False@2"},
        {"is": "stuck", "status.listeners.0.conditions": "ResolvedRefs=False@2"}
    ]
    a_route_needs_each_parent_and_ignores_stale_entries: "gateway.networking.k8s.io/v1/HTTPRoute"
    {"spec.parentRefs": [{"name": "a"}], "status.parents": [{"parentRef": {"name": "a"}}, {"parentRef": {"name": "a"}}],
        "status.parents.0.conditions": "Accepted=False@1", "status.parents.1.conditions": "Accepted=True@2 ResolvedRefs=True@2"} [
        {"is": "waiting", "spec.parentRefs": [{"name": "a"}, {"name": "b"}]},
        {"is": "waiting", "metadata.generation": 3},
        {"is": "stuck", "status.parents.1.conditions": "Accepted=True@2 ResolvedRefs=False@2"}
    ]
    an_available_cluster_may_be_upgrading: "cluster.x-k8s.io/v1beta2/Cluster"
    {"status.conditions": "Available=True ControlPlaneMachinesUpToDate=True WorkerMachinesUpToDate=True"} [
        {"is": "waiting", "status.conditions": "Available=True ControlPlaneMachinesUpToDate=True WorkerMachinesUpToDate=False"},
        {"is": "paused", "spec.paused": true},
        {"is": "failed", "apiVersion": "cluster.x-k8s.io/v1beta1", "status.phase": "Failed"},
        {"is": "ready", "apiVersion": "cluster.x-k8s.io/v1beta1", "status.phase": "Provisioned", "status.conditions": "Ready=True"}
    ]
    elasticsearch_needs_every_node: "elasticsearch.k8s.elastic.co/v1/Elasticsearch"
    {"spec.nodeSets": [{"count": 1}, {"count": 2}], "status.availableNodes": 3, "status.phase": "Ready", "status.health": "green"} [
        {"is": "waiting", "status.availableNodes": 2},
        {"is": "warning", "status.health": "yellow"},
        {"is": "ready", "status.health": "yellow", "with": {"accept_yellow": true}},
        {"is": "stuck", "status.health": "red"},
        {"is": "failed", "status.phase": "Invalid"}
    ]
    an_idle_scaled_object_is_ready: "keda.sh/v1alpha1/ScaledObject"
    {"status.conditions": "Ready=True Active=False"} [
        {"is": "stuck", "status.conditions": "Ready=True Fallback=True"},
        {"is": "paused", "status.conditions": "Ready=True Paused=True"}
    ]
    a_knative_service_fails_but_its_installation_does_not: "serving.knative.dev/v1/Service"
    {"status.observedGeneration": 2, "status.conditions": "Ready=True"} [
        {"is": "failed", "status.conditions": "Ready=False"},
        {"is": "waiting", "status.conditions": "Ready=False", "status.observedGeneration": 1},
        {"is": "waiting", "status.conditions": "Ready=False", "apiVersion": "operator.knative.dev/v1beta1", "kind": "KnativeServing"}
    ]
    rabbitmq_shows_an_error_whatever_its_generation: "rabbitmq.com/v1beta1/RabbitmqCluster"
    {"status.observedGeneration": 2, "status.conditions": "AllReplicasReady=True ClusterAvailable=True ReconcileSuccess=True"} [
        {"is": "waiting", "status.observedGeneration": 1},
        {"is": "stuck", "status.observedGeneration": 1, "status.conditions": "ReconcileSuccess=False"}
    ]
    mariadb_is_judged_by_its_reason: "k8s.mariadb.com/v1alpha1/MariaDB"
    {"status.conditions": "Ready=True"} [
        {"is": "waiting", "status.conditions": "Ready=True/PendingUpdate"},
        {"is": "stuck", "status.conditions": "Ready=False/InitError"},
        {"is": "paused", "status.conditions": "Ready=False/Suspended"}
    ]
    any_other_kind_goes_by_convention: "example.org/v1/Widget"
    {"status.conditions": "Ready=True"} [
        {"is": "waiting", "status.conditions": "Ready=True Reconciling=True"},
        {"is": "waiting", "status.conditions": "Ready=False@1 Stalled=True"},
        {"is": "failed", "status.conditions": "Stalled=True"}
    ]
}

#[test]
fn after_a_change_a_status_with_no_generation_is_believed_only_once_it_has_settled() {
    let object = |generation, ready| json!({"metadata": {"generation": generation}, "status": {"conditions": conditions(ready)}});
    let unsettled = ask(&object(2, "Ready=True"), &json!({"settle": 5}), 1);
    assert!(matches!(unsettled.verdict, Verdict::Waiting(_)));
    assert_eq!(unsettled.ask_again, Some(Duration::from_secs(4)));
    for (object, seconds) in [
        (object(2, "Ready=True"), 5),
        (object(1, "Ready=True"), 0),
        (object(2, "Ready=True@2"), 0),
    ] {
        assert_eq!(
            ask(&object, &json!({"settle": 5}), seconds),
            Verdict::Ready.into()
        );
    }
}
