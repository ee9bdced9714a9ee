//! Workloads that an autoscaler sizes, and claims that are not simply bound.

use crate::support::*;

on_helm3_and_tiller!(a_workload_needs_its_autoscalers_minimum_unless_it_idles);
fn a_workload_needs_its_autoscalers_minimum_unless_it_idles(s: &Scenario) {
    let autoscaler = |name: &str| {
        let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": name});
        Object::new("autoscaling/v1", "HorizontalPodAutoscaler", name).set(
            "spec",
            json!({"scaleTargetRef": target, "minReplicas": 3, "maxReplicas": 5}),
        )
    };
    let web = deployment("web").set("spec.replicas", Value::Null);
    let app = Chart::new("app").with(web).with(autoscaler("web"));
    s.write_charts([&app
        .with(deployment("idle").replicas(0))
        .with(autoscaler("idle"))]);
    s.apply().succeeds();
    assert_eq!(
        s.kube.get("deployments", "web")["status"]["readyReplicas"],
        3
    );
}

on_helm3_and_tiller!(an_install_does_not_pass_on_a_claim_that_is_being_deleted);
fn an_install_does_not_pass_on_a_claim_that_is_being_deleted(s: &Scenario) {
    s.write_charts([&Chart::new("app").with(claim("data"))]);
    s.apply().succeeds();
    let hold = |finalizers: Value| {
        s.kube.patch(
            "persistentvolumeclaims",
            "data",
            json!({"metadata": {"finalizers": finalizers}}),
        )
    };
    hold(json!(["example.org/hold"]));
    match s.backend {
        Backend::Tiller => s.helm(["delete", "--purge", &s.release("app")]),
        _ => s.helm(["uninstall", &s.release("app")]),
    }
    .run()
    .succeeds();
    super::glance(s).exits(1).says("PersistentVolumeClaim/data");
    s.command("status").run().exits(1);
    hold(Value::Null);
}

on_helm3_and_tiller!(a_claim_that_waits_for_its_first_consumer_passes_with_that_reason);
fn a_claim_that_waits_for_its_first_consumer_passes_with_that_reason(s: &Scenario) {
    let class = Object::new("storage.k8s.io/v1", "StorageClass", &s.namespace)
        .set("provisioner", "example.org/none")
        .set("volumeBindingMode", "WaitForFirstConsumer");
    let data = claim("data")
        .outcome(Outcome::NeverReady)
        .set("spec.storageClassName", s.namespace.as_str());
    s.write_charts([&Chart::new("app").v1().with(class).with(data)]);
    s.apply().succeeds().says("waits for a pod that uses it");
    s.command("status").run().succeeds();

    // Once a pod is scheduled to use it, it must bind.
    let chosen =
        json!({"metadata": {"annotations": {"volume.kubernetes.io/selected-node": "any"}}});
    s.kube.patch("persistentvolumeclaims", "data", chosen);
    s.command("status")
        .run()
        .exits(1)
        .says("is not bound to a volume");
    s.kube
        .delete("storage.k8s.io/v1/storageclasses", &s.namespace);
}
