//! One site in many environments: values files, secrets, plain names, the lock and `render`.

mod charts;
mod reviewing;
mod values;

use crate::support::*;

/// Writes a `site.yaml` with plain names and no groups. Each chart is its name and the rest of its `data`.
fn write_site(s: &Scenario, charts: &[(&str, Value)]) {
    s.write_echo_chart("charts/echo", "1.0.0");
    s.write("site.yaml", "");
    s.add_document(
        "armada/Manifest/v2",
        &s.prefix,
        json!({"release_prefix": "", "charts": "all"}),
    );
    for (name, more) in charts {
        let mut data = json!({"release": name, "namespace": s.namespace, "source": {"type": "local", "location": "charts/echo"}});
        data.as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        s.add_document("armada/Chart/v2", name, data);
    }
}

/// The values that an echo chart was rendered with.
pub fn echoed(kube: &Kube, name: &str) -> Value {
    serde_json::from_str(
        kube.get("configmaps", name)["data"]["values"]
            .as_str()
            .unwrap(),
    )
    .unwrap()
}

pub fn releases(kube: &Kube) -> Vec<String> {
    let records = kube.names("secrets", "owner=helm").into_iter();
    records
        .map(|name| name.trim_start_matches("sh.helm.release.v1.").to_owned())
        .collect()
}

#[test]
fn the_example_runs_in_both_environments_from_a_fresh_clone() {
    let s = Scenario::helm3();
    let charts = HelmRepository::start(&s, None);
    charts.publish(&s, "podinfo", "6.1.0");
    let site = "examples/environments/site.yaml";
    s.copy_from_repository("examples/environments");
    s.edit(
        site,
        "https://stefanprodan.github.io/podinfo",
        charts.url("/").trim_end_matches('/'),
    );
    s.edit(site, "platform", &s.namespace);
    let [staging, prod] =
        ["staging", "prod"].map(|name| s.kube.in_namespace(&format!("{}-{name}", s.namespace)));
    let run = |arguments: &[&str]| s.armada(arguments).arg(site).with_sops().run();

    s.armada(["validate", site])
        .run()
        .succeeds()
        .says("valid in environment prod: 2 charts")
        .says("staging: 3 charts");
    run(&["apply"])
        .exits(2)
        .says("pass `-e` with one of `staging`, `prod`");
    run(&["apply", "-e", "prd"])
        .exits(2)
        .says("did you mean `prod`?");
    run(&["lock"]).succeeds().says("locked at 6.1.0");
    run(&["render", "-e", "prod"])
        .succeeds()
        .says("DATABASE_PASSWORD: \"***\"")
        .never_says("podinfo");
    for environment in ["staging", "prod"] {
        run(&[
            "apply",
            "-e",
            environment,
            "--enable-chart-cleanup",
            "--debug",
        ])
        .succeeds()
        .never_says("correct-horse");
    }
    assert_eq!(releases(&staging), ["podinfo.v1", "policies.v1", "web.v1"]);
    assert_eq!(releases(&prod), ["policies.v1", "web.v1"]);
    assert_eq!(
        echoed(&staging, "podinfo-podinfo"),
        json!({"ui": {"message": "A preview of staging"}})
    );
    for (kube, replicas, level) in [(&staging, 1, "debug"), (&prod, 2, "warning")] {
        let spec = &kube.get("deployments", "web")["spec"];
        assert_eq!(
            (
                &spec["replicas"],
                &spec["template"]["spec"]["containers"][0]["env"][0]["value"]
            ),
            (&json!(replicas), &json!(level))
        );
        assert_eq!(
            kube.get("secrets", "web")["data"]["DATABASE_PASSWORD"],
            "Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5"
        );
    }
    let labels = &s.kube.get("namespaces", &format!("{}-prod", s.namespace))["metadata"]["labels"];
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "baseline");
    assert!(!s.path("examples/environments/charts/web/charts").exists());

    // A chart that is switched off stays until a cleanup, which leaves the other environment alone.
    let off = [
        "apply",
        "-e",
        "staging",
        "--set-json",
        "environment:staging:vars.preview=false",
    ];
    run(&off).succeeds();
    assert_eq!(releases(&staging).len(), 3);
    run(&[&off[..], &["--enable-chart-cleanup"]].concat()).succeeds();
    assert_eq!(releases(&staging), releases(&prod));

    let into_prod = format!(
        "--set=environment:staging:vars.namespace={}-prod",
        s.namespace
    );
    for command in ["apply", "delete"] {
        run(&[command, "-e", "staging", &into_prod])
            .exits(1)
            .says("in environment `prod`");
    }
    run(&["delete", "-e", "prod", "-l", "tier=app"]).succeeds();
    assert_eq!(releases(&prod), ["policies.v1"]);
}

#[test]
fn an_environment_reaches_only_its_own_context() {
    let s = Scenario::helm3();
    write_site(&s, &[("web", json!({}))]);
    let mut kubeconfig: Value = serde_saphyr::from_str(&s.read("kubeconfig")).unwrap();
    let context = std::mem::replace(&mut kubeconfig["current-context"], "another".into());
    s.write("kubeconfig", kubeconfig.to_string());
    s.add_document(
        "armada-run/Environment/v1",
        "prod",
        json!({"kube_context": context}),
    );
    for command in ["apply", "delete"] {
        s.command(command)
            .arg("--kube-context=another")
            .run()
            .exits(2)
            .says("is bound to the context");
    }
    s.apply().succeeds();
    assert_eq!(releases(&s.kube), ["web.v1"]);
}

on_every_backend!(a_release_with_a_plain_name_is_adopted_and_has_a_history);
fn a_release_with_a_plain_name_is_adopted_and_has_a_history(s: &Scenario) {
    write_site(s, &[("traefik", json!({"values_from": ["values.yaml"]}))]);
    s.write("values.yaml", "replicas: 2\n");
    let name = if s.backend == Backend::Tiller {
        "--name=traefik"
    } else {
        "traefik"
    };
    s.helm([
        "install",
        name,
        "charts/echo",
        "-f",
        "values.yaml",
        "--namespace",
        &s.namespace,
    ])
    .run()
    .succeeds();
    s.apply().succeeds().says("unchanged");
    s.edit("charts/echo/Chart.yaml", "1.0.0", "1.1.0");
    s.command("plan")
        .run()
        .succeeds()
        .says("chart version 1.0.0 -> 1.1.0");
    s.apply().succeeds();
    let history = s
        .on_backend(["history", "traefik", "-n", &s.namespace, "-o", "json"])
        .run()
        .succeeds()
        .json();
    let rows = history["result"]["revisions"].as_array().unwrap().iter();
    let rows = Vec::from_iter(
        rows.map(|row| json!([row["revision"], row["status"], row["chart_version"]])),
    );
    assert_eq!(
        rows,
        [
            json!([1, "superseded", "1.0.0"]),
            json!([2, "deployed", "1.1.0"])
        ]
    );
}

#[test]
fn namespace_labels_are_set_put_back_and_removed() {
    let s = Scenario::helm3();
    let labels = || s.kube.get("namespaces", &s.namespace)["metadata"]["labels"].clone();
    s.kube.patch(
        "namespaces",
        &s.namespace,
        json!({"metadata": {"labels": {"theirs": "1"}}}),
    );
    write_site(&s, &[("web", json!({"namespace_labels": {"mesh": "on"}}))]);
    s.apply().succeeds();
    s.kube.patch(
        "namespaces",
        &s.namespace,
        json!({"metadata": {"labels": {"mesh": "off"}}}),
    );
    s.command("status").run().exits(1);
    s.command("plan")
        .arg("--exit-code")
        .run()
        .exits(3)
        .says("set mesh=on");
    s.apply().succeeds().says("repaired");
    assert_eq!(labels()["mesh"], "on");
    write_site(&s, &[("web", json!({}))]);
    s.apply().succeeds();
    assert_eq!(
        (labels().get("mesh"), &labels()["theirs"]),
        (None, &json!("1"))
    );
    assert_eq!(releases(&s.kube), ["web.v1"]);
}
