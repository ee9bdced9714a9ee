//! Requests on the objects of one type, as plain JSON.

use std::sync::Arc;

use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::ApiType;
use super::api_type::{is_word, root};
use super::transport::{ApiRequest, JSON, Transport, decode, found};
use diagnostics::code::cluster::{BAD_NAME, CONFLICT};
use diagnostics::{Error, Result};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

/// What happens to the objects that a deleted one owns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub enum Propagation {
    Foreground,
    Background,
    Orphan,
}

/// The objects of one type, in one namespace or in all.
#[derive(Clone)]
pub struct Objects {
    pub(super) transport: Arc<Transport>,
    pub(super) kind: ApiType,
    pub(super) namespace: Option<String>,
}

impl Objects {
    /// `None` for a cluster-wide type, and for all namespaces.
    pub fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// The object, or `None` if there is none of that name.
    pub async fn get(&self, name: &str) -> Result<Option<Value>> {
        found(self.send(&self.call("get", Some(name))?).await)
    }

    /// Reads an item of a list, which comes without its type.
    pub(super) fn value(&self, item: &str) -> serde_json::Result<Value> {
        let mut object: serde_json::Map<String, Value> = serde_json::from_str(item)?;
        object.insert("apiVersion".into(), self.kind.api_version().into());
        object.insert("kind".into(), self.kind.kind.as_str().into());
        Ok(object.into())
    }

    /// Creates an object, and returns it as stored.
    pub async fn create(&self, object: &Value) -> Result<Value> {
        let call = self.call("create", None)?;
        self.send(&writing(call, Method::POST, JSON, object)).await
    }

    /// Replaces an object. Its `resourceVersion`, if it has one, is a precondition.
    pub async fn replace(&self, name: &str, object: &Value) -> Result<Value> {
        let call = self.call("update", Some(name))?;
        self.send(&writing(call, Method::PUT, JSON, object)).await
    }

    /// Applies a JSON merge patch.
    pub async fn merge_patch(&self, name: &str, patch: &Value) -> Result<Value> {
        self.send_merge_patch(name, patch, false).await
    }

    pub(crate) async fn send_merge_patch(
        &self,
        name: &str,
        patch: &Value,
        dry_run: bool,
    ) -> Result<Value> {
        let mut call = self.call("patch", Some(name))?;
        call.path += if dry_run { "?dryRun=All" } else { "" };
        let kind = "application/merge-patch+json";
        self.send(&writing(call, Method::PATCH, kind, patch)).await
    }

    /// Asks for an object's deletion. False means that it was not there: with `uid`, that
    /// includes another object having taken its name.
    pub async fn delete(
        &self,
        name: &str,
        uid: Option<&str>,
        propagation: Propagation,
    ) -> Result<bool> {
        let options = json!({"propagationPolicy": propagation, "preconditions": {"uid": uid}});
        let call = self.call("delete", Some(name))?;
        let call = writing(call, Method::DELETE, JSON, &options);
        match found(self.transport.fetch(&call).await) {
            Err(error) if uid.is_some() && error.code == CONFLICT => Ok(false),
            other => other.map(|answer| answer.is_some()),
        }
    }

    async fn send(&self, call: &ApiRequest) -> Result<Value> {
        decode(&call.action, &self.transport.fetch(call).await?)
    }

    /// A GET of the collection or of one object. `verb` is the right that the request needs.
    pub(super) fn call(&self, verb: &str, name: Option<&str>) -> Result<ApiRequest> {
        let path = path(&self.kind, self.namespace.as_deref(), name)?;
        let name = name.map(|name| format!(" `{name}`")).unwrap_or_default();
        let place = match &self.namespace {
            Some(namespace) => format!(" in namespace `{namespace}`"),
            None if self.kind.namespaced => " in all namespaces".to_owned(),
            None => String::new(),
        };
        Ok(ApiRequest {
            urgent: self.kind.is("coordination.k8s.io", "Lease"),
            ..ApiRequest::get(path, format!("{verb} {}{name}{place}", self.kind.name()))
        })
    }
}

fn writing(call: ApiRequest, method: Method, kind: &'static str, body: &Value) -> ApiRequest {
    ApiRequest {
        method,
        body: Some((kind, body.to_string().into())),
        ..call
    }
}

fn path(kind: &ApiType, namespace: Option<&str>, name: Option<&str>) -> Result<String> {
    let group = Some(kind.group.as_str()).filter(|group| !group.is_empty());
    let words = [group, Some(&kind.version), Some(&kind.plural), namespace];
    if let Some(word) = words.into_iter().flatten().find(|word| !is_word(word)) {
        let message = format!("{word:?} is not a valid namespace or type");
        return Err(Error::new(BAD_NAME, message));
    }
    let mut path = root(&kind.group, &kind.version);
    if let Some(namespace) = namespace {
        path = format!("{path}/namespaces/{namespace}");
    }
    path = format!("{path}/{}", kind.plural);
    if let Some(name) = name {
        check_name(name)?;
        path = format!("{path}/{}", escape(name));
    }
    Ok(path)
}

/// Refuses what no type allows in a name, and what could lead a request elsewhere.
pub(super) fn check_name(name: &str) -> Result<()> {
    let odd = |c: char| c == '/' || c == '%' || c.is_control();
    if matches!(name, "" | "." | "..") || name.contains(odd) {
        let message = format!("{name:?} is not a valid name for an object");
        return Err(Error::new(BAD_NAME, message));
    }
    Ok(())
}

/// `text` as a segment of a path or a value in a query.
pub(super) fn escape(text: &str) -> impl std::fmt::Display {
    utf8_percent_encode(text, ESCAPED)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_within_its_segment() {
        let pod = |namespace, name| path(&ApiType::pods(), Some(namespace), Some(name));
        assert_eq!(
            pod("a", "b?c#d").unwrap(),
            "/api/v1/namespaces/a/pods/b%3Fc%23d"
        );
        for name in ["", ".", "..", "x/exec", "x%2Fexec", "x\n"] {
            assert_eq!(pod("a", name).unwrap_err().code, BAD_NAME, "{name:?}");
        }
        for namespace in ["", "..", "a/secrets", "a?"] {
            assert_eq!(
                pod(namespace, "b").unwrap_err().code,
                BAD_NAME,
                "{namespace:?}"
            );
        }
    }
}
