//! The CRDs in a chart's `crds/` folder, which Helm creates on an install and never changes.

use cluster::KubeObject;
use cluster::live::compare;
use diagnostics::{Error, Events, code};
use manifest::chart::Chart;
use manifest::yaml;
use serde_json::{Value, json};

use crate::backend::Desired;

/// The CRDs of a chart and of its enabled subcharts, each once.
pub fn shipped(desired: &Desired, events: &Events) -> Vec<Value> {
    let mut crds = Vec::new();
    if ships_any(&desired.chart) {
        let values = [
            Value::Object((*desired.values).clone()),
            document(&desired.chart, "values.yaml"),
        ];
        collect(&desired.chart, &values, &values, &mut crds, events);
    }
    crds
}

/// Whether it or any subchart has a `crds/` folder.
pub fn ships_any(chart: &Chart) -> bool {
    chart.files().keys().any(|path| path.starts_with("crds/"))
        || chart.subcharts().iter().any(|sub| ships_any(sub))
}

/// `values` are this chart's, in order of precedence, and `top` those of the top chart.
fn collect(chart: &Chart, values: &[Value], top: &[Value], crds: &mut Vec<Value>, events: &Events) {
    let is_manifest = |path: &str| {
        path.starts_with("crds/")
            && [".yaml", ".yml", ".json"]
                .iter()
                .any(|end| path.ends_with(end))
    };
    for (path, bytes) in chart.files().iter().filter(|(path, _)| is_manifest(path)) {
        let documents = yaml::parse_stream(&manifest::decode(bytes).0).unwrap_or_else(|error| {
            events.warn(Error::new(
                code::release::CRD_LEFT,
                format!("{path} is left to Helm, as it cannot be read: {error}"),
            ));
            Vec::new()
        });
        for crd in documents {
            if crd.kind() == "CustomResourceDefinition" && crd.find_in(crds, "").is_none() {
                crds.push(crd);
            }
        }
    }
    let requirements = document(chart, "requirements.yaml");
    let declared = [&requirements, chart.metadata()]
        .into_iter()
        .find_map(|file| file["dependencies"].as_array());
    for subchart in chart
        .subcharts()
        .iter()
        .filter(|subchart| ships_any(subchart))
    {
        let mut entries = Vec::from_iter(
            declared
                .into_iter()
                .flatten()
                .filter(|entry| entry["name"] == subchart.name()),
        );
        if entries.is_empty() {
            entries.push(&Value::Null);
        }
        let defaults = document(subchart, "values.yaml");
        for entry in entries {
            let name = entry["alias"].as_str().unwrap_or(subchart.name());
            let mut values = values.to_vec();
            values.push(json!({name: defaults}));
            if is_enabled(entry, &values, top) {
                let own = Vec::from_iter(values.iter().map(|layer| layer[name].clone()));
                collect(subchart, &own, top, crds, events);
            }
        }
    }
}

/// The first condition that is set decides, and else the tags, as in Helm's pkg/chartutil/dependencies.go.
fn is_enabled(dependency: &Value, values: &[Value], top: &[Value]) -> bool {
    let switch = |path: &str| {
        let is_shared = path.starts_with("global.") || path.starts_with("tags.");
        let mut layers = top.iter().filter(|_| is_shared).chain(values);
        layers.find_map(|layer| path.split('.').fold(layer, |map, key| &map[key]).as_bool())
    };
    let mut conditions = dependency["condition"]
        .as_str()
        .unwrap_or_default()
        .split(',');
    conditions
        .find_map(|path| switch(path.trim()))
        .unwrap_or_else(|| {
            let tags = dependency["tags"].as_array().into_iter().flatten();
            tags.filter_map(|tag| switch(&format!("tags.{}", tag.as_str()?)))
                .max()
                .unwrap_or(true)
        })
}

fn document(chart: &Chart, path: &str) -> Value {
    let parsed = chart
        .files()
        .get(path)
        .and_then(|bytes| yaml::parse_stream(&manifest::decode(bytes).0).ok());
    parsed.into_iter().flatten().next().unwrap_or_default()
}

/// Whether the live CRD has another spec, the server's defaults aside.
pub fn differs(wanted: &Value, live: &Value) -> bool {
    let lacks =
        |a: &Value, b: &Value| !compare(&json!({"spec": a}), &json!({"spec": b}), &[]).is_empty();
    let subresources = |crd| {
        Vec::from_iter(versions(crd).map(|version| version["subresources"]["status"].is_object()))
    };
    let (ours, theirs) = (&wanted["spec"], &live["spec"]);
    lacks(ours, theirs)
        || lacks(&theirs["versions"], &ours["versions"])
        || subresources(wanted) != subresources(live)
}

/// Whether the live CRD has a version or a field that `wanted` lacks.
pub fn narrows(wanted: &Value, live: &Value) -> bool {
    fn lacks(wanted: &Value, live: &Value) -> bool {
        let mut fields = live["properties"].as_object().into_iter().flatten();
        let mut inner = ["items", "additionalProperties"]
            .into_iter()
            .filter(|name| live[name].is_object());
        !wanted.is_object()
            || fields.any(|(name, field)| lacks(&wanted["properties"][name], field))
            || inner.any(|name| lacks(&wanted[name], &live[name]))
    }
    versions(live).any(|theirs| {
        let ours = versions(wanted).find(|ours| ours["name"] == theirs["name"]);
        ours.is_none_or(|ours| {
            lacks(
                &ours["schema"]["openAPIV3Schema"],
                &theirs["schema"]["openAPIV3Schema"],
            )
        })
    })
}

/// An annotation with a version that would go down, as an older bundle's of Gateway API does.
pub fn downgrade(wanted: &Value, live: &Value) -> Option<String> {
    let version = |text: &str| semver::Version::parse(text.trim_start_matches('v')).ok();
    let mut keys = wanted["metadata"]["annotations"].as_object()?.keys();
    keys.find_map(|key| {
        let (ours, theirs) = (wanted.annotation(key)?, live.annotation(key)?);
        (key.contains("version") && version(ours)? < version(theirs)?)
            .then(|| format!("its {key} would go from {theirs} down to {ours}"))
    })
}

/// A version in which objects are stored, and that `wanted` no longer has.
pub fn dropped_version<'a>(wanted: &Value, live: &'a Value) -> Option<&'a str> {
    let mut stored = live["status"]["storedVersions"].as_array()?.iter();
    stored
        .find(|stored| versions(wanted).all(|version| version["name"] != **stored))?
        .as_str()
}

fn versions(crd: &Value) -> impl Iterator<Item = &Value> {
    crd["spec"]["versions"].as_array().into_iter().flatten()
}

/// Each field of `object` that the server would drop under this CRD, as a JSON pointer. The rules
/// are in apiextensions-apiserver's pkg/apiserver/schema/pruning/algorithm.go.
pub fn pruned_fields(crd: &Value, object: &Value) -> Vec<String> {
    fn walk(schema: &Value, value: &Value, path: &str, found: &mut Vec<String>) {
        let keeps_unknown = schema["x-kubernetes-preserve-unknown-fields"] == true
            || schema["additionalProperties"] == true;
        let is_resource = path.is_empty() || schema["x-kubernetes-embedded-resource"] == true;
        for (at, item) in value
            .as_array()
            .into_iter()
            .flatten()
            .enumerate()
            .filter(|_| schema["items"].is_object())
        {
            walk(&schema["items"], item, &format!("{path}/{at}"), found);
        }
        for (name, field) in value.as_object().into_iter().flatten() {
            let known = [&schema["properties"][name], &schema["additionalProperties"]];
            match known.into_iter().find(|schema| schema.is_object()) {
                _ if field.is_null()
                    || is_resource
                        && ["apiVersion", "kind", "metadata"].contains(&name.as_str()) => {}
                Some(schema) => walk(schema, field, &format!("{path}/{name}"), found),
                None if keeps_unknown => {}
                None => found.push(format!("{path}/{name}")),
            }
        }
    }
    let (spec, mut found) = (&crd["spec"], Vec::new());
    let is_its =
        |version: &&Value| object.api_version().rsplit('/').next() == version["name"].as_str();
    if spec["group"] == object.group()
        && spec["names"]["kind"] == object.kind()
        && spec["preserveUnknownFields"] != true
    {
        let schemas = versions(crd)
            .filter(is_its)
            .map(|version| &version["schema"]["openAPIV3Schema"]);
        schemas.for_each(|schema| walk(schema, object, "", &mut found));
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn crd(spec: Value) -> Value {
        let version =
            json!({"name": "v1", "schema": {"openAPIV3Schema": {"properties": {"spec": spec}}}});
        json!({"spec": {"group": "a.org", "names": {"kind": "A"}, "versions": [version]}})
    }

    #[test]
    fn only_what_no_schema_covers_is_pruned() {
        let schema = json!({"properties": {
            "list": {"items": {"properties": {"known": {"type": "string"}}}},
            "map": {"additionalProperties": {"type": "string"}},
            "free": {"x-kubernetes-preserve-unknown-fields": true},
        }});
        let spec = json!({"list": [{"known": "a", "new": "b"}], "map": {"k": "v"}, "free": {"k": {"deep": 1}}, "gone": 1});
        let object =
            json!({"apiVersion": "a.org/v1", "kind": "A", "metadata": {"name": "a"}, "spec": spec});
        assert_eq!(
            pruned_fields(&crd(schema), &object),
            ["/spec/gone", "/spec/list/0/new"]
        );
    }

    #[test]
    fn a_property_more_or_less_is_a_difference_and_a_default_is_not() {
        let (one, two) = (
            json!({"a": {"type": "string"}}),
            json!({"a": {"type": "string"}, "b": {"type": "string"}}),
        );
        let [one, two] = [one, two].map(|properties| crd(json!({"properties": properties})));
        assert!(differs(&one, &two) && differs(&two, &one));
        let mut defaulted = one.clone();
        defaulted["spec"]["conversion"] = json!({"strategy": "None"});
        assert!(!differs(&one, &defaulted));
    }

    #[test]
    fn a_condition_overrules_tags() {
        let dependency = json!({"condition": "unset, db.on", "tags": ["x", "y"]});
        let enabled = |values: Value| is_enabled(&dependency, &[values], &[]);
        assert!(enabled(json!({})) && enabled(json!({"tags": {"x": false, "y": true}})));
        assert!(
            !enabled(json!({"tags": {"x": false}}))
                && !enabled(json!({"db": {"on": false}, "tags": {"x": true}}))
        );
    }
}
