//! What reviewers and policy tools are shown.

use super::*;

#[test]
fn render_has_hooks_and_crds_and_needs_no_cluster() {
    let s = Scenario::helm3();
    let seen = config_map("seen").set(
        "data.cluster",
        "{{ .Capabilities.KubeVersion.Minor }} {{ .Capabilities.APIVersions.Has `a/v1` }}",
    );
    let crd = "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {name: as.example.org}\n";
    let web = Chart::new("web")
        .with(seen)
        .with(secret("web"))
        .with(job("migrate").hook("pre-install"))
        .file("crds/a.yaml", crd);
    s.write_charts([
        &web.value("password", "hidden-text"),
        &Chart::new("db").with(config_map("db")),
    ]);
    std::fs::remove_file(s.path("kubeconfig")).unwrap();
    let flags = ["--kube-version=1.29.0", "--api-versions=a/v1", "--only=web"];
    let shown = s.command("render").args(flags).run();
    shown
        .succeeds()
        .says("cluster: 29 true")
        .says("kind: Job")
        .says("as.example.org")
        .never_says("name: db")
        .never_says("aGlkZGVuLXRleHQ=");
    s.command("render")
        .args(flags)
        .args(["--out=out", "--show-secrets"])
        .run()
        .succeeds();
    let written = s.read(format!("out/{}/{}.yaml", s.namespace, s.release("web")));
    assert_eq!(written, shown.stdout.replace("\"***\"", "aGlkZGVuLXRleHQ="));
}

#[test]
fn a_plan_folds_what_is_random_and_fits_a_comment() {
    let s = Scenario::helm3();
    let random = test_pod("check").set("metadata.name", "check-{{ randAlphaNum 5 | lower }}");
    let web = Chart::new("web")
        .with(config_map("web"))
        .with(random)
        .with(secret("key").set("data.password", "{{ randAlphaNum 12 | b64enc }}"));
    let web = web.set("test.enabled", false);
    s.write_charts([&web]);
    s.apply().succeeds();
    s.write_charts([&web.value("version", "```<b>@team")]);
    let plan = s.command("plan").run();
    plan.succeeds()
        .says("ConfigMap/web changed")
        .never_says("added")
        .never_says("removed");
    plan.says("differs on every render: hook Pod/check-*: metadata.name")
        .says("differs on every render: Secret/key: data.password");
    s.command("plan")
        .args(["-o", "markdown"])
        .run()
        .succeeds()
        .says("| `web` |")
        .says("\n````diff\n")
        .says("\n+   version: \"```<b>@team\"\n");
}

#[test]
fn another_tools_command_names_ours() {
    let s = Sandbox::new();
    for (theirs, ours) in [("diff", "plan"), ("template", "render"), ("sync", "apply")] {
        s.armada([theirs, "site.yaml", "--context=3"])
            .run()
            .exits(2)
            .says(&format!("use `armada-run {ours}`"));
    }
}
