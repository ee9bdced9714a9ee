//! A helmfile as it is, against the real `helmfile`.

use crate::environments::{echoed, releases};
use crate::support::*;

/// `NS` stands for the scenario's namespace.
fn write(s: &Scenario, path: &str, text: &str) {
    s.write(path, text.replace("NS", &s.namespace));
}

fn helmfile(s: &Scenario, arguments: &[&str]) -> Output {
    s.program(tool(Tool::Helmfile))
        .args(arguments)
        .env("HELMFILE_UPGRADE_NOTICE_DISABLED", "true")
        .env("GREETING", "hello")
        .run()
}

fn armada(s: &Scenario, arguments: &[&str]) -> Output {
    s.armada(arguments)
        .with_tool(Tool::Helmfile)
        .with_tool(Tool::Kubectl)
        .with_sops()
        .env("GREETING", "hello")
        .run()
}

fn objects(output: &Output) -> Vec<Value> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&output.succeeds().stdout).unwrap();
    objects.sort_by_key(|object| object["metadata"]["name"].to_string());
    objects
}

const SITE: &str = r#"
environments:
  prod:
    values: [{size: 3, preview: {enabled: false}}]
---
helmfiles: [base/helmfile.yaml]
helmDefaults: {timeout: 100, createNamespace: false}
commonLabels: {team: shop}
repositories:
  - {name: ours, url: "URL", username: me, password: "p@ss"}
releases:
  - name: web
    namespace: NS
    chart: ./charts/echo
    needs: [NS/app]
    labels: {tier: front}
    values: [plain.yaml, "{{ .Environment.Name }}.yaml.gotmpl", absent.yaml, {inline: {a: 1, b: "${{ "{{" }} text }}"}}]
    missingFileHandler: Warn
    set:
      - {name: "inline.a", value: 0}
      - {name: "list[1].x", value: "a,b{c}"}
      - {name: "many", values: [1, "true", "007"]}
      - {name: "file", file: plain.yaml}
    setString: [{name: text, value: "5"}]
  - {name: app, namespace: NS, chart: ours/app, version: ~1.0}
  - {name: preview, namespace: NS, chart: ./charts/echo, condition: preview.enabled}
  - {name: old, namespace: NS, chart: ./charts/echo, installed: false}
"#;

#[test]
fn both_tools_agree_on_a_site_and_can_take_turns() {
    let s = Scenario::helm3();
    let charts = HelmRepository::start(&s, Some("Basic bWU6cEBzcw=="));
    charts.publish(&s, "app", "1.0.0");
    s.write_echo_chart("charts/echo", "1.0.0");
    write(
        &s,
        "helmfile.yaml.gotmpl",
        &SITE.replace("URL", &charts.url("/")),
    );
    write(
        &s,
        "base/helmfile.yaml",
        "environments: {prod: {}}\n---\nreleases: [{name: base, namespace: NS, chart: ../charts/echo, values: [base.yaml]}]\n",
    );
    s.write("base/base.yaml", "where: base\n");
    s.write(
        "plain.yaml",
        "switch: yes\nday: 2020-01-02\nlist: [{x: 1}, {y: 2}]\n",
    );
    s.write("prod.yaml.gotmpl", "size: {{ .Values.size }}\ngreeting: {{ requiredEnv \"GREETING\" }}\ndebug: off\nword: \"off\"\nsince: 2021-03-04\n");
    let ours = |arguments: &[&str]| {
        armada(
            &s,
            &[arguments, &["helmfile.yaml.gotmpl", "-e", "prod"]].concat(),
        )
    };
    let theirs = |command| helmfile(&s, &["-e", "prod", command]);
    theirs("deps").succeeds();
    charts.publish(&s, "app", "1.0.1");

    let rendered = objects(&theirs("template"));
    assert_eq!(rendered.len(), 3);
    assert_eq!(objects(&ours(&["render", "--show-secrets"])), rendered);
    assert_eq!(
        objects(&ours(&["render", "-l", "team=shop,tier!=front"])).len(),
        1
    );
    theirs("sync").succeeds();
    ours(&["plan", "--exit-code"]).succeeds();
    ours(&["apply"])
        .succeeds()
        .never_says("p@ss")
        .never_says("p%40ss");
    assert_eq!(releases(&s.kube), ["app.v1", "base.v1", "web.v1"]);

    for name in ["old", "preview"] {
        s.helm(["install", name, "charts/echo"]).run().succeeds();
    }
    s.edit("plain.yaml", "yes", "no");
    ours(&["status"]).exits(1).says("installed: false");
    ours(&["apply"]).succeeds();
    assert_eq!(
        releases(&s.kube),
        ["app.v1", "base.v1", "preview.v1", "web.v1", "web.v2"]
    );
    assert_eq!(echoed(&s.kube, "web-echo")["switch"], false);
    theirs("sync").succeeds();
    s.write(
        "site.yaml",
        &ours(&["resolve", "--documents"]).succeeds().stdout,
    );
    s.command("plan").arg("--exit-code").run().succeeds();
    ours(&["delete"]).succeeds();
    assert_eq!(releases(&s.kube), ["preview.v1"]);
}

#[test]
fn secrets_a_registrys_login_a_context_and_hooks_are_carried_out() {
    let (s, registry) = (Scenario::helm3(), must(Registry::start_with_password()));
    s.write_echo_chart("app", "1.0.0");
    s.log_in(&registry, Registry::PASSWORD);
    s.helm(["package", "app"]).run().succeeds();
    s.helm([
        "push",
        "app-1.0.0.tgz",
        &format!("oci://{}/charts", registry.address()),
        "--plain-http",
    ])
    .run()
    .succeeds();
    std::fs::remove_dir_all(s.path("home/.docker")).unwrap();
    let mut kubeconfig: Value = serde_saphyr::from_str(&s.read("kubeconfig")).unwrap();
    let context = std::mem::replace(&mut kubeconfig["current-context"], "another".into());
    s.write("kubeconfig", kubeconfig.to_string());
    s.write_encrypted("deploy/secret.yaml", "colour: hidden-text\n");
    s.write(
        "deploy/plain.yaml",
        "colour: red\ntext: ${{ github.ref }}\n",
    );
    let count = "kubectl -n NS get configmap -o name | grep -c web-app >>counts; true";
    let site = json!({
        "helmDefaults": {"kubeContext": context},
        "repositories": [{"name": "ours", "url": format!("{}/charts", registry.address()), "oci": true, "plainHttp": true, "username": Registry::USER, "password": Registry::PASSWORD}],
        "releases": [{
            "name": "web", "namespace": "NS", "chart": "ours/app", "version": "1.0.0", "values": ["plain.yaml"], "secrets": ["secret.yaml"],
            "hooks": [{"name": "count", "events": ["presync", "postsync"], "command": "sh", "args": ["-c", count]}],
        }],
    });
    write(&s, "deploy/helmfile.yaml", &to_yaml(&site));
    let ours = |command| armada(&s, &[command, "deploy/helmfile.yaml"]);
    ours("plan")
        .succeeds()
        .says("runs the presync hook `count`")
        .never_says("hidden-text");
    assert!(!s.path("deploy/counts").exists());
    ours("apply").succeeds();
    ours("apply").succeeds().says("unchanged");
    assert_eq!(s.read("deploy/counts"), "0\n1\n1\n1\n");
    assert_eq!(
        echoed(&s.kube, "web-app"),
        json!({"colour": "hidden-text", "text": "${{ github.ref }}"})
    );
    s.edit(
        "deploy/helmfile.yaml",
        "; true",
        "; echo no such luck; false",
    );
    ours("apply")
        .exits(1)
        .says("the presync hook `count` ended")
        .says("no such luck");
}

#[test]
fn nothing_is_dropped_in_silence() {
    let s = Scenario::helm3();
    s.write_echo_chart("echo", "1.0.0");
    let release = |name: &str, more: &str| {
        format!("- {{name: {name}, namespace: NS, chart: ./echo, {more}}}\n")
    };
    let refused = [
        ("a", "postRenderer: ./patch.sh", "`postRenderer`"),
        (
            "b",
            "jsonPatches: [{target: {kind: ConfigMap}}]",
            "`jsonPatches`",
        ),
        (
            "c",
            "hooks: [{events: [preapply], command: echo}]",
            "in `hooks`, the preapply hook",
        ),
        (
            "d",
            "hooks: [{events: [presync], command: echo, args: ['{{ .Event.Name }}']}]",
            "in `hooks`, the presync hook `echo` has a template",
        ),
        (
            "e",
            "kubeContext: far",
            "`kubeContext` makes several clusters",
        ),
        ("f", "needs: [NS/z]", "it needs"),
        ("g", "values: [{a: 'ref+echo://x'}]", "in `values`, a `ref+"),
    ];
    write(
        &s,
        "helmfile.yaml",
        &format!(
            "releases:\n{}",
            String::from_iter(refused.iter().map(|(name, more, _)| release(name, more)))
        ),
    );
    let output = armada(&s, &["helmfile.yaml"]);
    for (name, _, text) in refused {
        output.exits(2).says(&format!("release `{name}`: {text}"));
    }

    s.write(
        "helmfile.yaml",
        "hooks: [{events: [prepare], command: touch, args: [ran]}]\n",
    );
    for flags in [
        &["--enable-chart-cleanup"][..],
        &["--trust", "key.pub"],
        &["--api", "--url", "http://127.0.0.1:1", "--token", "unused"],
    ] {
        armada(&s, &[&["helmfile.yaml"], flags].concat())
            .exits(2)
            .says(&format!("a helmfile cannot go with {}", flags[0]));
    }
    assert!(!s.path("ran").exists());
    s.write(
        "other.gotmpl",
        "releases: [\n  {{ requiredEnv \"GREETING\" }}: }\n",
    );
    armada(&s, &["--helmfile", "other.gotmpl"])
        .exits(2)
        .says("`helmfile build` failed")
        .never_says("hello");
    assert_eq!(releases(&s.kube), [""; 0]);
}

#[test]
fn the_helmfiles_of_a_folder_keep_their_own_paths_and_values() {
    let s = &Scenario::helm3();
    s.write_chart(
        &Chart::new("own").with(config_map("own").set("metadata.name", "{{ .Release.Name }}")),
    );
    write(s, "who.yaml.gotmpl", "version: {{ .Release.Name }}");
    for name in ["a", "b", "c"] {
        let release = format!(
            "{{name: {name}, namespace: NS, chart: ../charts/own, values: [../who.yaml.gotmpl]}}"
        );
        write(
            s,
            &format!("helmfile.d/{name}.yaml"),
            &format!("releases: [{release}]"),
        );
    }
    let rendered = objects(&armada(s, &["render", "helmfile.d"]));
    assert_eq!(rendered, objects(&helmfile(s, &["template"])));
    assert_eq!(rendered[2]["data"]["version"], "c");
}
