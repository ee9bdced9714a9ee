//! A chart made of plain Kubernetes YAML.

use std::collections::BTreeMap;

use bytes::Bytes;
use diagnostics::{Error, Result, code};
use serde_json::Value;

use super::Chart;
use crate::yaml::{self, Budget, Dialect, Node};
use crate::{Input, sops};

/// Helm deletes these words from whatever a template renders (`render` in its pkg/engine/engine.go).
const NO_VALUE: &str = "<no value>";

impl Chart {
    /// A chart that renders exactly the objects in `files`. Comments and layout are no part of its digest.
    pub fn from_objects(files: &[Input]) -> Result<Self> {
        let (mut objects, mut budget) = (Vec::new(), Budget::for_charts());
        for file in files {
            let stream = yaml::read(&file.text()?, &file.name, Dialect::Helm, &mut budget)?;
            for document in &stream.documents {
                let is_list = document
                    .get("kind")
                    .is_some_and(|kind| kind.text().is_some_and(|it| it.ends_with("List")));
                let items = document.get("items").filter(|_| is_list);
                for node in items
                    .as_ref()
                    .and_then(Node::items)
                    .unwrap_or(std::slice::from_ref(document))
                {
                    objects.push(object(node)?);
                }
            }
        }
        if objects.is_empty() {
            return Err(Error::new(
                code::chart::NOT_FOUND,
                "it has no objects, so the release would be empty",
            )
            .hint("check `location`; to remove a release, set `installed: false`"));
        }
        let metadata = Bytes::from_static(b"apiVersion: v1\nname: manifests\nversion: 0.1.0\n");
        let mut chart = BTreeMap::from([("Chart.yaml".to_owned(), metadata)]);
        for (number, object) in objects.iter().enumerate() {
            let mut text = yaml::to_string(object);
            // Helm needs a CRD before it can even read the objects of its type.
            if object["kind"] == "CustomResourceDefinition"
                && objects.iter().any(|other| defines(object, other))
            {
                chart.insert(format!("crds/{number:05}.yaml"), text.into());
                continue;
            }
            text = text.replace("{{", "{{`{{`}}");
            if object.to_string().contains(NO_VALUE) {
                text = object
                    .to_string()
                    .replace("{{", "{\\u007b")
                    .replace(NO_VALUE, "\\u003cno value>");
            }
            chart.insert(format!("templates/{number:05}.yaml"), text.into());
        }
        Self::from_files(chart)
    }
}

fn object(node: &Node) -> Result<Value> {
    let object = node.to_json(Dialect::Helm);
    if let Some(key) = ["/apiVersion", "/kind", "/metadata/name"]
        .iter()
        .find(|key| !object.pointer(key).is_some_and(Value::is_string))
    {
        let message = format!(
            "this is not a Kubernetes object: it has no `{}`",
            key[1..].replace('/', ".")
        );
        return Err(Error::new(code::chart::INVALID, message)
            .at(&node.at)
            .hint("add it, or move the file out of the folder"));
    }
    // An operator may decrypt a custom resource, but nothing would decrypt one of Kubernetes' own.
    if object["apiVersion"] == "v1" {
        sops::refuse_sops_file(node)?;
    }
    Ok(object)
}

fn defines(crd: &Value, object: &Value) -> bool {
    crd["spec"]["names"]["kind"] == object["kind"]
        && object["apiVersion"]
            .as_str()
            .and_then(|it| it.split('/').next())
            == crd["spec"]["group"].as_str()
}
