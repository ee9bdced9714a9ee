//! `cel`, as a gate and as a waiter. It is given no grant and no `--plugins`.

use crate::support::*;

fn gate(rule: Value) -> Value {
    json!([{"plugin": "cel", "with": {"rules": [rule]}}])
}

#[test]
fn a_rule_fails_plan_and_apply_until_it_is_kept() {
    let s = Scenario::helm3();
    let write = |replicas: u32, require: &str| {
        let first = Chart::new("first").with(config_map("first"));
        let web = Chart::new("web").with(deployment("web").replicas(replicas));
        s.write_site(&[sequenced([&first, &web])]);
        let rule =
            json!({"kind": "Deployment", "require": require, "message": "needs two replicas"});
        s.set_in_manifest("gates", gate(rule));
    };
    write(1, "object.spec.replicas >=");
    s.command("validate").run().exits(2).says("not valid CEL");
    s.apply()
        .exits(2)
        .says("with.rules[0].require is not valid CEL")
        .says("site.yaml:");

    write(1, "object.spec.replicas >= 2");
    let finding = "Deployment/web: needs two replicas";
    s.command("plan")
        .run()
        .exits(1)
        .says(finding)
        .says("replicas: 1");
    s.command("render").run().exits(1).says(finding);
    s.apply().exits(1).says(finding);
    assert_eq!(s.revision("first"), 0);

    write(2, "object.spec.replicas >= 2");
    s.apply().succeeds().never_says(finding);
    write(2, "object.spec.replicas >= 3");
    s.apply().succeeds().says(finding);
}

#[test]
fn a_waiter_waits_while_a_field_is_missing() {
    let s = Scenario::helm3();
    let with = json!({"ready": "object.status.loadBalancer.ingress[0].ip != ''"});
    let backend = json!({"service": {"name": "web", "port": {"number": 80}}});
    let web = Chart::new("web")
        .with(
            Object::new("networking.k8s.io/v1", "Ingress", "web")
                .set("spec.defaultBackend", backend),
        )
        .set(
            "wait.resources",
            json!([{"type": "ingresses.networking.k8s.io", "plugin": "cel", "with": with}]),
        );
    s.write_charts([&web]);
    let mut running = s.command("apply").spawn();
    running.wait_for_output("there is no field `ingress`");
    let status = json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}});
    s.kube
        .patch_status("networking.k8s.io/v1/ingresses", "web", status);
    running.finish().succeeds();
}

#[test]
fn what_the_charts_own_crd_switches_on_is_reviewed_too() {
    let s = Scenario::helm3();
    let crd = crate::drift::widget_crd(&s, json!({"type": "object"}));
    let extra = format!(
        "{{{{ if .Capabilities.APIVersions.Has \"{}.example.org/v1\" }}}}\n{}\n{{{{ end }}}}",
        s.namespace,
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "extra"}})
    );
    let chart = Chart::new("web")
        .with(config_map("web"))
        .file("crds/widgets.yaml", &crd.to_string())
        .file("templates/extra.yaml", &extra);
    s.write_charts([&chart]);
    let rule = json!({"require": "object.metadata.name != 'extra'"});
    s.set_in_manifest("gates", gate(rule));
    s.apply().exits(1).says("ConfigMap/extra");
    assert!(!s.kube.exists("configmaps", "extra"));
}
