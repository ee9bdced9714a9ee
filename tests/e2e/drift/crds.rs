//! The `crds/` folder, which Helm itself never updates.

use super::*;

fn crd(s: &Scenario, fields: &[&str]) -> Value {
    let properties = fields
        .iter()
        .map(|name| ((*name).to_owned(), json!({"type": "string"})));
    widget_crd(
        s,
        json!({"type": "object", "properties": Value::Object(properties.collect())}),
    )
}

fn chart(s: &Scenario, crd: &Value, spec: Value) -> Chart {
    Chart::new("web")
        .file("crds/widgets.yaml", &to_yaml(crd))
        .with(widget(s, spec))
}

fn spec(s: &Scenario) -> Value {
    s.kube
        .get(&format!("{}.example.org/v1/widgets", s.namespace), "w")["spec"]
        .take()
}

on_backends!(crds_follow_the_chart_unless_that_loses_data: helm3, helm4);
fn crds_follow_the_chart_unless_that_loses_data(s: &Scenario) {
    let capable = config_map("capable").set("data.has", "{{ .Capabilities.APIVersions.Has `kwok.x-k8s.io/v1alpha1` }} {{ .Capabilities.KubeVersion.Minor }}");
    let both = json!({"size": "1", "colour": "red"});
    s.write_charts([&chart(s, &crd(s, &["size"]), both.clone()).with(capable)]);
    s.command("plan")
        .run()
        .succeeds()
        .says("creates CRD widgets.")
        .says("true 34");
    s.apply().succeeds();
    assert_eq!(spec(s), json!({"size": "1"}));
    s.command("plan").arg("--exit-code").run().succeeds();

    // The object itself does not change, so Helm sends no patch for it.
    s.write_charts([&chart(s, &crd(s, &["size", "colour"]), both.clone())]);
    s.assert_no_writes(|| {
        s.command("plan")
            .run()
            .succeeds()
            .says("updates CRD widgets.");
    });
    s.apply().succeeds();
    assert_eq!(spec(s), both);

    let mut renamed = crd(s, &["size", "colour"]);
    renamed["spec"]["versions"][0]["name"] = "v2".into();
    for (crd, why) in [
        (crd(s, &["size"]), "lacks the field /spec/colour"),
        (renamed, "lacks the version v1"),
    ] {
        s.write_charts([&chart(s, &crd, json!({"size": "2"}))]);
        s.assert_writes_only(&["leases"], || {
            s.apply().exits(1).says(why);
        });
    }
}

#[test]
fn a_crd_that_others_manage_is_named_and_must_not_drop_the_releases_fields() {
    let s = &Scenario::helm3();
    s.kube.apply(&crd(s, &["size"]));
    let newer = crd(s, &["size", "colour"]);
    s.write_charts([&chart(s, &newer, json!({"size": "1"}))]);
    s.apply()
        .succeeds()
        .says("release.crd-left")
        .says("manages it");
    let coloured = chart(s, &newer, json!({"size": "1", "colour": "red"}));
    s.write_charts([&coloured]);
    s.apply()
        .exits(1)
        .says("lacks the field /spec/colour of Widget/w");
    s.write_charts([&coloured.set("upgrade.options.crds", "force")]);
    s.apply().succeeds();
    assert_eq!(spec(s)["colour"], "red");
}

#[test]
fn a_subcharts_crds_are_applied_once_it_is_enabled() {
    let s = &Scenario::helm3();
    let metadata = "{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{name: sub, version: 1.0.0, condition: sub.wanted}]}";
    let web = Chart::new("web")
        .file("Chart.yaml", metadata)
        .file(
            "charts/sub/Chart.yaml",
            "{apiVersion: v2, name: sub, version: 1.0.0}",
        )
        .file("charts/sub/values.yaml", "wanted: false")
        .file("charts/sub/crds/widgets.yaml", &to_yaml(&crd(s, &["size"])));
    let exists = || {
        s.kube.exists(
            "customresourcedefinitions",
            &format!("widgets.{}.example.org", s.namespace),
        )
    };
    s.write_charts([&web]);
    s.apply().succeeds();
    assert!(!exists());
    s.write_charts([&web
        .value("sub.wanted", true)
        .with(widget(s, json!({"size": "1"})))]);
    s.apply().succeeds();
    assert_eq!(spec(s)["size"], "1");
}

#[test]
fn a_chart_that_is_selected_alone_does_not_take_fields_from_a_shared_crd() {
    let s = &Scenario::helm3();
    let ships = |name: &str, fields: &[&str]| {
        Chart::new(name)
            .with(config_map(name))
            .file("crds/widgets.yaml", &to_yaml(&crd(s, fields)))
    };
    s.write_site(&[sequenced([
        &ships("new", &["size", "colour"]),
        &ships("old", &["size"]),
    ])]);
    s.apply().succeeds().says("chart `new` ships it too");
    s.command("apply")
        .args(["--only", "old"])
        .run()
        .succeeds()
        .says("release.crd-left");
    let live = s.kube.get(
        "customresourcedefinitions",
        &format!("widgets.{}.example.org", s.namespace),
    );
    assert!(live["spec"].to_string().contains("colour"));
}
