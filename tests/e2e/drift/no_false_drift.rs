//! What the server, webhooks, controllers and the release itself change is left alone.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

fn assert_no_drift(s: &Scenario) {
    s.assert_writes_only(&["leases"], || {
        s.command("plan").arg("--exit-code").run().succeeds();
        assert_eq!(chart_of(s, "apply", &[], 0)["outcome"], "unchanged");
    });
}

/// Rewrites the image of each Deployment in this namespace, adds a container and removes a field.
fn mutating_webhook(s: &Scenario, certificates: &Certificates) -> HttpServer {
    let server = HttpServer::start_tls(certificates, |request| {
        let review: Value = serde_json::from_slice(&request.body).unwrap();
        let mut spec = review["request"]["object"]["spec"]["template"]["spec"].clone();
        spec["containers"][0]["image"] = "mirror.invalid/web:1".into();
        spec["containers"] = json!([{"name": "proxy", "image": "proxy"}, spec["containers"].as_array().unwrap().iter().find(|it| it["name"] == "main")]);
        spec["containers"][1]["image"] = "mirror.invalid/web:1".into();
        spec.as_object_mut().unwrap().remove("hostname");
        let patch = json!([{"op": "replace", "path": "/spec/template/spec", "value": spec}]);
        let response = json!({
            "uid": review["request"]["uid"],
            "allowed": true,
            "patchType": "JSONPatch",
            "patch": BASE64_STANDARD.encode(patch.to_string()),
        });
        let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
        Response::ok(review.to_string()).header("content-type", "application/json")
    });
    let authority = BASE64_STANDARD.encode(std::fs::read(&certificates.authority).unwrap());
    s.kube.apply(&json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": s.namespace},
        "webhooks": [{
            "name": "mutate.example.org",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": server.url("/"), "caBundle": authority},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": s.namespace}},
            "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "resources": ["deployments"], "operations": ["CREATE", "UPDATE"]}],
        }],
    }));
    let probe = deployment("probe").replicas(0).standalone();
    wait_until("the webhook to be called", || {
        s.kube.apply(&probe)["spec"]["template"]["spec"]["containers"][0]["name"] == "proxy"
    });
    server
}

on_helm3_and_tiller!(a_webhook_an_autoscaler_and_a_controller_are_not_fought);
fn a_webhook_an_autoscaler_and_a_controller_are_not_fought(s: &Scenario) {
    let certificates = Certificates::generate();
    let _server = mutating_webhook(s, &certificates);
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let web = deployment("web")
        .set("spec.template.spec.hostname", "removed")
        .set("spec.template.spec.hostNetwork", false)
        .set("spec.template.spec.noSuchField", "dropped")
        .set(
            "spec.template.spec.containers.0.resources.limits",
            json!({"cpu": "1000m", "memory": "1024Mi"}),
        );
    let chart = Chart::new("web")
        .with(web)
        .with(service("web"))
        .with(Object::new("v1", "Secret", "plain").set("stringData.a", "b"))
        .with(
            Object::new("autoscaling/v2", "HorizontalPodAutoscaler", "web").set(
                "spec",
                json!({"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 2}),
            ),
        );
    s.write_charts([&chart]);
    s.apply().succeeds();
    s.kube.wait_for("deployments", "web", |web| {
        web["status"]["readyReplicas"] == 2
    });
    assert_eq!(container(s)["name"], "proxy");
    kubectl(
        s,
        "patch service web --field-manager rollouts-controller -p",
        json!({"spec": {"selector": {"app": "canary"}}}),
    );
    assert_no_drift(s);
    s.command("status")
        .run()
        .succeeds()
        .says("managed by rollouts-controller");

    // As after a restore from backup.
    s.kube.patch(
        "deployments",
        "web",
        json!({"metadata": {"managedFields": [{}]}}),
    );
    s.command("status").run().succeeds();
    s.command("apply")
        .args(["--drift", "force"])
        .run()
        .succeeds();
    assert_eq!(
        s.kube.get("services", "web")["spec"]["selector"]["app"],
        "web"
    );
    s.kube.delete(
        "admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
        &s.namespace,
    );
}

on_backends!(what_a_release_did_before_it_was_ready_is_expected: helm3, tiller);
fn what_a_release_did_before_it_was_ready_is_expected(s: &Scenario) {
    let settings = config_map("settings").set("data.other", "1");
    s.write_charts([&Chart::new("web")
        .with(settings)
        .with(job("keys").outcome(Outcome::Manual))]);
    let mut run = s.command("apply").spawn();
    run.wait_until("the Job", || s.kube.exists("jobs", "keys"));
    kubectl(
        s,
        "patch configmap settings -p",
        json!({"data": {"version": "by the Job"}}),
    );
    s.kube.set_outcome("app=keys", Outcome::Succeeded);
    run.finish().succeeds();
    assert_no_drift(s);
    kubectl(
        s,
        "patch configmap settings -p",
        json!({"data": {"other": "2"}}),
    );
    s.apply().succeeds();
    assert_eq!(
        s.kube.get("configmaps", "settings")["data"],
        json!({"version": "by the Job", "other": "1"})
    );
}

#[test]
fn what_may_not_be_read_is_unchecked_and_a_reader_needs_no_right_to_write() {
    let s = &Scenario::helm3();
    let web = deployment("web").set("spec.noSuchField", "dropped");
    s.write_charts([&Chart::new("web").with(web).with(service("web"))]);
    s.apply().succeeds();
    let resources = [
        "secrets",
        "pods",
        "jobs",
        "deployments",
        "statefulsets",
        "daemonsets",
    ];
    let reader = s.kubeconfig_with(
        "reader",
        json!([{"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list", "watch"]}]),
    );
    let status = s.command("status").env("KUBECONFIG", reader).run();
    status
        .succeeds()
        .says("Service/web: unchecked")
        .never_says("noSuchField");
}
