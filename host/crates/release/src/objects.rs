//! A revision's objects: reading them from its manifest, and removing one.

use serde_json::Value;

use super::{CallContext, Content};
use cluster::{ApiType, Cluster, KubeObject, Propagation};
use diagnostics::{Error, Events, Redactor, Result, code};
use manifest::yaml;

impl Content {
    /// The rendered objects, hooks aside, with lists unpacked. The redactor learns every secret
    /// of the revision on the way.
    pub fn objects(&self, events: &Events) -> Result<Vec<Value>> {
        let redactor = events.redactor();
        redactor.learn_values(&self.values);
        let hooks = Vec::from_iter(self.hook_objects().flat_map(unpack));
        hooks.iter().for_each(|hook| redactor.learn_object(hook));
        let documents = yaml::parse_stream(&self.manifest).map_err(|error| {
            Error::new(
                code::release::UNREADABLE,
                format!("the rendered objects cannot be read: {error}"),
            )
        })?;
        let objects: Vec<Value> = documents.into_iter().flat_map(unpack).collect();
        objects
            .iter()
            .for_each(|object| redactor.learn_object(object));
        if objects
            .iter()
            .chain(&hooks)
            .any(|object| object.kind() == "Secret")
        {
            let content = self.clone();
            redactor.defer(move |redactor| content.learn_placement(redactor));
        }
        Ok(objects)
    }

    fn learn_placement(self, redactor: &Redactor) {
        let documents = yaml::parse_stream(&self.manifest).unwrap_or_default();
        let documents = documents.into_iter().chain(self.hook_objects());
        let objects = Vec::from_iter(documents.flat_map(unpack));
        redactor.note_values(&Value::Object(self.values));
        redactor.learn_placement(&objects);
    }

    /// The same revision without the documents that we cannot read.
    pub fn readable_part(&self) -> Self {
        let documents = self
            .manifest
            .split("\n---")
            .filter(|text| yaml::parse_stream(text).is_ok());
        Self {
            manifest: Vec::from_iter(documents).join("\n---"),
            ..self.clone()
        }
    }

    /// The hooks that can be read, as objects.
    pub fn hook_objects(&self) -> impl Iterator<Item = Value> {
        self.hooks
            .iter()
            .filter_map(|hook| yaml::parse_stream(&hook.manifest).ok())
            .flatten()
    }
}

/// The items of a `List`, or else the object itself.
pub(super) fn unpack(mut object: Value) -> Vec<Value> {
    let is_list = object.kind().ends_with("List");
    match object
        .get_mut("items")
        .and_then(Value::as_array_mut)
        .filter(|_| is_list)
    {
        Some(items) => std::mem::take(items).into_iter().flat_map(unpack).collect(),
        None => vec![object],
    }
}

/// Whether a live object has this condition, with the status `True`.
pub(super) fn has_condition(object: &Value, kind: &str) -> bool {
    let conditions = object["status"]["conditions"].as_array();
    conditions.is_some_and(|all| {
        all.iter()
            .any(|it| it["type"] == kind && it["status"] == "True")
    })
}

/// The type of a rendered object, unless the cluster does not serve it.
pub async fn type_of(cluster: &Cluster, object: &Value) -> Result<Option<ApiType>> {
    cluster
        .resolve_kind(object.api_version(), object.kind())
        .await
}

/// Deletes an object if it exists, and waits until it and its dependants are gone.
pub async fn remove_and_wait(
    cluster: &Cluster,
    kind: &ApiType,
    namespace: &str,
    name: &str,
    call: &CallContext,
) -> Result<()> {
    let objects = cluster.objects(kind, Some(namespace));
    // A pod has no dependants, and the foreground finalizer would only slow it down.
    let propagation = if *kind == ApiType::pods() {
        Propagation::Background
    } else {
        Propagation::Foreground
    };
    let remove = async {
        if objects.delete(name, None, propagation).await? {
            objects
                .until_metadata(name, |object| object.is_none())
                .await?;
        }
        Ok(())
    };
    call.bound(&format!("deleting {}/{name}", kind.kind), remove)
        .await
}
