//! Live objects against their release: hand edits, controllers, and what failed revisions leave.

mod crds;
mod edits;
mod histories;
mod no_false_drift;

use crate::support::*;

/// Runs the real kubectl, whose field manager is what marks an edit as a person's.
pub fn kubectl(s: &Scenario, line: &str, last: impl ToString) {
    let command = s
        .program(tool(Tool::Kubectl))
        .args(["--namespace", &s.namespace]);
    command
        .args(line.split(' '))
        .arg(last.to_string())
        .run()
        .succeeds();
}

/// Defines the type `Widget` in a group of this scenario's own, and returns its resource.
pub fn define_widgets(s: &Scenario) -> String {
    s.kube.apply(&widget_crd(
        s,
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}),
    ));
    let resource = format!("{}.example.org/v1/widgets", s.namespace);
    s.kube.list(&resource, "");
    resource
}

pub fn widget_crd(s: &Scenario, spec: Value) -> Value {
    let group = format!("{}.example.org", s.namespace);
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("widgets.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "widgets", "kind": "Widget"},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
        },
    })
}

pub fn widget(s: &Scenario, spec: Value) -> Object {
    Object::new(&format!("{}.example.org/v1", s.namespace), "Widget", "w").set("spec", spec)
}

/// The only chart's entry in the JSON of a command.
pub fn chart_of(s: &Scenario, command: &str, flags: &[&str], exit: i32) -> Value {
    let output = s
        .command(command)
        .args(["--output", "json"])
        .args(flags)
        .run();
    output.exits(exit).json()["result"]["charts"][0].take()
}

fn container(s: &Scenario) -> Value {
    s.kube.get("deployments", "web")["spec"]["template"]["spec"]["containers"][0].take()
}
