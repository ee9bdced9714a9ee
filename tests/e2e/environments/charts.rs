//! Charts as people keep them, and the lock.

use super::*;

fn versions(s: &Scenario) -> Vec<String> {
    let rendered = s
        .armada(["render", "site.yaml", "-o", "json"])
        .run()
        .succeeds()
        .json();
    let objects = rendered["result"]["releases"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["objects"].as_array().unwrap());
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut versions = Vec::from_iter(objects.map(|it| {
        format!(
            "{} {}",
            text(&it["metadata"]["name"]),
            text(&it["data"]["version"])
        )
    }));
    versions.sort();
    versions
}

#[test]
fn dependencies_are_fetched_by_the_lock_that_helm_wrote() {
    let s = Scenario::helm3();
    let charts = HelmRepository::start(&s, Some("Basic bWU6cEBzcw=="));
    charts.publish(&s, "cache", "1.0.0");
    s.helm([
        "repo",
        "add",
        "ours",
        &charts.url("/"),
        "--username=me",
        "--password=p@ss",
    ])
    .run()
    .succeeds();
    write_site(&s, &[("web", json!({}))]);
    s.write_echo_chart("charts/near", "0.1.0");
    let declared = "dependencies:\n- {name: cache, version: ^1, repository: '@ours', alias: store}\n- {name: near, version: 0.1.0, repository: 'file://../near'}\n";
    s.write(
        "charts/echo/Chart.yaml",
        format!("apiVersion: v2\nname: echo\nversion: 1.0.0\n{declared}"),
    );
    s.helm(["dependency", "update", "charts/echo"])
        .run()
        .succeeds();
    let vendored = versions(&s);
    assert_eq!(
        vendored,
        ["web-echo 1.0.0", "web-near 0.1.0", "web-store 1.0.0"]
    );

    std::fs::remove_dir_all(s.path("charts/echo/charts")).unwrap();
    charts.publish(&s, "cache", "1.1.0");
    assert_eq!(versions(&s), vendored);
    assert!(!s.path("charts/echo/charts").exists());
    s.edit("charts/echo/Chart.yaml", "^1", "^1.1");
    s.apply()
        .exits(2)
        .says("its Chart.lock does not fit the dependency `cache`");
    std::fs::remove_file(s.path("charts/echo/Chart.lock")).unwrap();
    assert_eq!(versions(&s)[2], "web-store 1.1.0");
}

#[test]
fn a_lock_holds_ranges_tags_and_branches_with_no_network_until_it_is_updated() {
    let (s, registry) = (Scenario::helm3(), must(Registry::start()));
    let charts = HelmRepository::start(&s, None);
    let publish = |version: &str| {
        charts.publish(&s, "app", version);
        let archive = format!("repository/app-{version}.tgz");
        s.helm([
            "push",
            &archive,
            &format!("oci://{}/charts", registry.address()),
            "--plain-http",
        ])
        .run()
        .succeeds();
        s.write_echo_chart("git/app", version);
        let commit = "cd git && git init -qb main && git add . && git -c user.name=test -c user.email=test@example.org commit -qm new";
        s.program("sh").args(["-c", commit]).run().succeeds();
    };
    publish("1.0.0");
    let source = |kind, location: String, reference| json!({"source": {"type": kind, "location": location, "reference": reference}});
    let mut git = source("git", "git".into(), "main");
    git["source"]["subpath"] = "app".into();
    let oci = source(
        "oci",
        format!("oci://{}/charts/app", registry.address()),
        "^1",
    );
    write_site(
        &s,
        &[
            ("git", git),
            ("oci", oci),
            ("repo", source("helm-repo", charts.url("/app"), "~1")),
        ],
    );
    s.command("lock")
        .run()
        .succeeds()
        .says("armada.lock has 3 sources");
    let locked = s.read("armada.lock");
    publish("1.2.0");
    s.command("lock").run().succeeds().says("nothing moved");
    assert_eq!(s.read("armada.lock"), locked);
    std::fs::remove_dir_all(s.path("cache/downloads")).unwrap();
    assert_eq!(
        versions(&s),
        ["git-app 1.0.0", "oci-app 1.0.0", "repo-app 1.0.0"]
    );

    s.command("lock").args(["--update", "rpo"]).run().exits(2);
    s.command("lock")
        .args(["--update", "repo"])
        .run()
        .succeeds()
        .says("1.0.0 (")
        .says("-> 1.2.0");
    assert_eq!(
        versions(&s),
        ["git-app 1.0.0", "oci-app 1.0.0", "repo-app 1.2.0"]
    );
    s.armada(["lock", "--update", "site.yaml"]).run().succeeds();
    drop((charts, registry));
    std::fs::remove_dir_all(s.path("git")).unwrap();
    s.write(
        "armada.lock",
        format!("\u{feff}{}", s.read("armada.lock").replace('\n', "\r\n")),
    );
    assert_eq!(
        versions(&s),
        ["git-app 1.2.0", "oci-app 1.2.0", "repo-app 1.2.0"]
    );

    s.edit("site.yaml", "~1", "~2");
    s.apply()
        .exits(2)
        .says("armada.lock has no entry")
        .says("site.yaml:");
}

on_every_backend!(plain_objects_are_never_read_as_templates);
fn plain_objects_are_never_read_as_templates(s: &Scenario) {
    let text = "{{ .Values.x }} {{{ ` }}";
    s.write("raw/_a.yml", format!("\u{feff}apiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {{name: a}}\r\ndata: {{text: '{text}'}}\r\n"));
    s.write("raw/more/b.json", json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}, "data": {"text": "{{{ <no value>"}}).to_string());
    s.write("raw/README.md", "{{ not yaml");
    write_site(
        s,
        &[(
            "raw",
            json!({"source": {"type": "manifests", "location": "raw"}}),
        )],
    );
    s.apply().succeeds();
    assert_eq!(s.kube.get("configmaps", "a")["data"]["text"], text);
    assert_eq!(
        s.kube.get("configmaps", "b")["data"]["text"],
        "{{{ <no value>"
    );
    s.write("raw/values.yaml", "# not an object\nreplicas: 2\n");
    s.apply()
        .exits(2)
        .says("raw/values.yaml:2")
        .says("it has no `apiVersion`");
}

#[test]
fn a_kustomization_is_built_and_a_crd_goes_before_its_objects() {
    let s = Scenario::helm3();
    let group = format!("{}.example.org", s.namespace);
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let spec = json!({"group": group, "scope": "Namespaced", "names": {"plural": "queues", "kind": "Queue"}, "versions": [version]});
    let crd = json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": format!("queues.{group}")}, "spec": spec});
    s.write("raw/all.yaml", format!("{}\n---\n{crd}", json!({"apiVersion": format!("{group}/v1"), "kind": "Queue", "metadata": {"name": "jobs"}})));
    s.write(
        "raw/kustomization.yaml",
        "resources: [all.yaml]\nnamePrefix: eu-\n",
    );
    write_site(
        &s,
        &[(
            "raw",
            json!({"source": {"type": "manifests", "location": "raw"}}),
        )],
    );
    s.command("apply").with_tool(Tool::Kubectl).run().succeeds();
    must(s.api.get(&format!(
        "/apis/{group}/v1/namespaces/{}/queues/eu-jobs",
        s.namespace
    )));
}
