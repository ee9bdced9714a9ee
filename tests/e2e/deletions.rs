//! What upgrades, rollbacks, purges, cleanup and `delete` do to data, and to other releases' objects.

mod commands;
mod preflight;
mod writes;

use crate::drift::{chart_of, kubectl, widget, widget_crd};
use crate::support::*;

const CLAIMS: &str = "persistentvolumeclaims";
const POLICY: &str = "helm.sh/resource-policy";

fn base(name: &str) -> Chart {
    Chart::new(name).with(config_map(name))
}

fn namespace(name: &str) -> Object {
    Object::new("v1", "Namespace", name)
}

/// Whether the object exists and nobody has asked to delete it.
fn stays(kube: &Kube, resource: &str, name: &str) -> bool {
    let live = kube.find(resource, name);
    live.is_some_and(|live| live["metadata"]["deletionTimestamp"].is_null())
}

/// The names in a list of data entries, each with `-` before it if it is deleted.
fn fates(data: &Value) -> Vec<String> {
    let fate = |entry: &Value| {
        let sign = if entry["deleted"] == true { "-" } else { "" };
        format!("{sign}{}", entry["name"].as_str().unwrap())
    };
    data.as_array().unwrap().iter().map(fate).collect()
}
