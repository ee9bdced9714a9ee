//! Building charts as Helm 2 and Armada did, and refusing those that Tiller cannot take.

use super::*;

/// Shows all that a template can see of its chart.
const WITNESS: &str = r#"apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Template.BasePath | replace "/" "-" }}
data:
  values: {{ toJson .Values | quote }}
  chart: {{ toJson .Chart | quote }}
  files: {{ (.Files.Glob "**").AsSecrets | quote }}
"#;

const REQUIREMENTS: &str = "dependencies:
  - {name: db, version: ^1.0.0, alias: primary, import-values: [shared, {child: net, parent: imported.net}]}
  - {name: db, version: 1.x, alias: replica, condition: 'missing.path,replica.enabled'}
  - {name: cache, version: '>= 0.1.0, < 3.0.0', tags: [fast, cheap], condition: cache.enabled}
  - {name: packed, version: ~1.2.0, tags: [fast]}
  - {name: stale, version: 9.9.9, alias: unused}
";

fn with_subchart(chart: Chart, folder: &str, defaults: &str) -> Chart {
    let name = folder.rsplit('/').next().unwrap();
    chart
        .file(
            &format!("{folder}/Chart.yaml"),
            &format!("apiVersion: v1\nname: {name}\nversion: 1.2.3\n"),
        )
        .file(&format!("{folder}/values.yaml"), defaults)
        .file(&format!("{folder}/templates/witness.yaml"), WITNESS)
}

fn umbrella() -> Chart {
    let metadata = "apiVersion: v1\nname: web\nversion: 1.0.0\nappVersion: 2.5\nkeywords: [a]\nmaintainers: [{name: m}]\nannotations: {k: v}\n";
    let defaults = "global: {zone: a}\nimported: {net: {port: 1, own: yes}}\nreplica: {enabled: false}\nbig: 1000000\ngone: 1\n";
    let chart = Chart::new("web")
        .file("Chart.yaml", metadata)
        .file("values.yaml", defaults)
        .file("requirements.yaml", REQUIREMENTS)
        .file("templates/witness.yaml", WITNESS)
        .file("conf/app.ini", "[app]\r\n")
        .file("notes.bak", "ignored")
        .file(".helmignore", "*.bak\n")
        .file("charts/_draft/Chart.yaml", "not a chart")
        .file("charts/cache/requirements.yaml", "dependencies: [{name: disk, version: '*', condition: disk.enabled, import-values: [{child: size, parent: disk-size}]}]");
    [
        (
            "charts/db",
            "net: {port: 5432}\nexports: {shared: {engine: pg}}\nglobal: {zone: b, own: 1}\n",
        ),
        ("charts/cache", "disk: {enabled: true}\n"),
        ("charts/cache/charts/disk", "size: {gib: 8}\n"),
        ("charts/packed", "packed: true\n"),
        ("charts/stale", ""),
        ("charts/unlisted", "text: |\n  two\n  lines\n"),
    ]
    .into_iter()
    .fold(chart, |chart, (folder, defaults)| {
        with_subchart(chart, folder, defaults)
    })
}

#[test]
fn helm_2_and_we_make_the_same_release_of_every_requirement() {
    let s = Scenario::tiller();
    let release = s.release("web");
    let manifest = || {
        s.helm(["get", "manifest", &release])
            .run()
            .succeeds()
            .stdout
            .clone()
    };
    for (values, subcharts) in [
        (json!({}), "cache disk packed primary stale unlisted"),
        (
            json!({"tags": {"fast": false}, "replica": {"enabled": true}, "gone": null}),
            "primary replica stale unlisted",
        ),
        (
            json!({"tags": {"fast": false}, "cache": {"enabled": true, "disk": {"enabled": false}}, "global": {"zone": "no"}}),
            "cache primary stale unlisted",
        ),
    ] {
        s.write_charts([&umbrella().set("values", values.clone())]);
        let pack = ["czf", "packed-1.2.3.tgz", "--remove-files", "packed"];
        s.program("tar")
            .args(pack)
            .current_dir(s.path("charts/web/charts"))
            .run()
            .succeeds();
        s.write("overrides.yaml", values.to_string());
        s.helm([
            "install",
            "./charts/web",
            "--name",
            &release,
            "--namespace",
            &s.namespace,
            "--values",
            "overrides.yaml",
        ])
        .run()
        .succeeds();
        let theirs = manifest();
        let mut rendered: Vec<_> = theirs
            .lines()
            .filter_map(|line| {
                line.strip_suffix("/templates/witness.yaml")?
                    .rsplit_once("/charts/")
            })
            .map(|(_, name)| name)
            .collect();
        rendered.sort_unstable();
        assert_eq!(rendered.join(" "), subcharts);

        s.apply().succeeds().says("unchanged");
        assert_eq!(s.revision("web"), 1);
        s.command("apply").arg("--redeploy").run().succeeds();
        assert_eq!((s.revision("web"), manifest()), (2, theirs));
        s.command("delete").run().succeeds();
    }
}

#[test]
fn a_release_from_armada_is_adopted_and_its_template_names_still_work() {
    let s = Scenario::tiller();
    let page = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: page}\ndata:\n  version: {{ include \"web/_part.tpl\" . | quote }}\n";
    let part = "{{ .Values.version }}";
    let web = Chart::new("web")
        .v1()
        .set("wait.resources", json!([]))
        .file("templates/page.yaml", page)
        .file("templates/_part.tpl", part)
        .file("README.md", "line\r\n")
        .file(".helmignore", "old/\n")
        .file("values.yaml", "version: \"1\"\nother: [a]\n")
        .value("version", "2")
        .value("ratio", 1);
    let manifest =
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: page}\ndata: {version: \"2\"}\n";
    s.kube.apply(&serde_saphyr::from_str(manifest).unwrap());
    s.store_in_tiller(&TillerRecord {
        chart: "web",
        revision: 4,
        status: "DEPLOYED",
        templates: &[("page.yaml", page), ("_part.tpl", part)],
        files: &[
            ("old/notes.txt", "sent anyway"),
            ("./README.md", "line\n"),
            ("./.helmignore", "old/\n"),
        ],
        defaults: "other:\n- a\nversion: '1'\n",
        values: "version: '2'\nratio: 1.0\n",
        manifest,
    });
    apply(&s, &web).succeeds();
    // Nor does a version that no template uses.
    let web = web.file("Chart.yaml", "name: web\nversion: 2.0.0\n");
    apply(&s, &web).succeeds();
    assert_eq!(s.revision("web"), 4);

    // The same chart may use Helm's names for its templates as well.
    let both = format!(
        "{page}  same: {{{{ include (print .Template.BasePath \"/_part.tpl\") . | quote }}}}\n"
    );
    let web = web.file("templates/page.yaml", &both).value("version", "3");
    apply(&s, &web).succeeds();
    assert_eq!(
        s.kube.get("configmaps", "page")["data"],
        json!({"version": "3", "same": "3"})
    );
    s.apply().succeeds();
    assert_eq!(s.revision("web"), 5);
}

#[test]
fn what_tiller_cannot_take_is_refused_before_anything_is_made() {
    let s = Scenario::tiller();
    let refused = |chart: Chart, code: &str, text: &str| {
        apply(&s, &chart).exits(2).says(code).says(text);
    };
    s.assert_no_writes(|| {
        refused(
            settings().file("Chart.yaml", "apiVersion: v2\nname: web\nversion: 1.0.0\n"),
            "tiller.chart",
            "--backend helm",
        );
        refused(
            settings().file("requirements.yaml", "dependencies: 3"),
            "tiller.chart",
            "requirements.yaml",
        );
        let mut noise = vec![0; 800 << 10];
        getrandom::fill(&mut noise).unwrap();
        refused(
            settings().file("noise", &hex::encode(noise)),
            "release.too-large",
            ".helmignore",
        );
    });
    let grows = settings().with(config_map("big").set("data.noise", "x{{ randAlphaNum 1100000 }}"));
    apply(&s, &grows).exits(1).says("release.too-large");
    let broken = settings()
        .with(secret("login"))
        .value("password", "hunter2-hunter2")
        .file("templates/broken.yaml", "a: {{ .Values.password }}: [\n");
    apply(&s, &broken)
        .exits(1)
        .says("release.render")
        .says("broken.yaml")
        .never_says("hunter2")
        .never_says("kind: Secret");
    assert!(!s.kube.exists("configmaps", "settings"));

    let modern = settings()
        .file("crds/widget.yaml", "{}")
        .with(test_pod("check").hook("test"));
    apply(&s, &modern)
        .succeeds()
        .says("crds/ folder")
        .says("the hook `test`");
}

#[test]
fn an_install_that_tiller_could_not_store_is_a_failure() {
    let mut s = Scenario::tiller();
    s.start_tiller(&["-storage=secret"]);
    let home = s.kube.in_namespace(&s.tiller_namespace());
    home.apply(
        &Object::new("v1", "ResourceQuota", "full")
            .set("spec.hard.secrets", "0")
            .standalone(),
    );
    home.wait_for("resourcequotas", "full", |quota| {
        quota["status"]["used"]["secrets"] == "0"
    });
    apply(&s, &settings())
        .exits(1)
        .says("tiller.storage")
        .says("could not store");
}

#[test]
fn a_field_of_chart_yaml_that_a_template_uses_is_a_change() {
    let s = Scenario::tiller();
    for (field, template) in [
        ("appVersion", "v{{ .Chart.AppVersion }}"),
        ("description", "v{{ .Chart.Description }}"),
        ("home", "v{{ with .Chart }}{{ .Home }}{{ end }}"),
    ] {
        let web = Chart::new("web").with(config_map("settings").set("data.version", template));
        for version in ["1", "2"] {
            let metadata =
                format!("{{apiVersion: v1, name: web, version: 1.0.0, {field}: '{version}'}}");
            s.write_charts([&web.clone().file("Chart.yaml", &metadata)]);
            s.apply().succeeds();
            assert_eq!(
                s.kube.get("configmaps", "settings")["data"]["version"],
                format!("v{version}")
            );
        }
        s.command("plan").arg("--exit-code").run().succeeds();
    }
}
