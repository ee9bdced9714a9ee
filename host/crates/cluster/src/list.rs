//! Consistent lists, a page at a time.

use serde::Deserialize;
use serde_json::{Value, value::RawValue};

use super::Objects;
use super::objects::escape;
use super::transport::{ApiRequest, decode};
use diagnostics::code::cluster::{EXPIRED, REFUSED};
use diagnostics::{Error, Result};

const PAGE: usize = 500;
const METADATA_LIST: &str =
    "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";

/// Which objects the server is to send, and how much of each.
#[derive(Debug, Clone, Default)]
pub(super) struct Filter {
    pub labels: String,
    pub fields: String,
    pub metadata_only: bool,
}

impl Filter {
    pub fn labelled(selector: &str) -> Self {
        Self {
            labels: selector.to_owned(),
            ..Self::default()
        }
    }

    pub fn named(name: &str) -> Self {
        let name = name
            .replace('\\', r"\\")
            .replace(',', r"\,")
            .replace('=', r"\=");
        Self {
            fields: format!("metadata.name={name}"),
            ..Self::default()
        }
    }

    pub fn metadata_only(mut self) -> Self {
        self.metadata_only = true;
        self
    }

    pub fn query(&self) -> String {
        [
            ("labelSelector", &self.labels),
            ("fieldSelector", &self.fields),
        ]
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| format!("&{key}={}", escape(value)))
        .collect()
    }
}

/// A whole list, as of one resource version.
pub(super) struct Snapshot<T> {
    pub items: Vec<T>,
    pub version: String,
}

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Position,
    #[serde(borrow)]
    items: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize, Default)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Position {
    pub resource_version: String,
    r#continue: String,
    remaining_item_count: Option<usize>,
}

impl Objects {
    /// Every object that a label selector matches. The empty selector matches all.
    pub async fn list(&self, label_selector: &str) -> Result<Vec<Value>> {
        self.values(&Filter::labelled(label_selector)).await
    }

    /// As [`Self::list`], with only the `metadata` of each.
    pub async fn list_metadata(&self, label_selector: &str) -> Result<Vec<Value>> {
        self.values(&Filter::labelled(label_selector).metadata_only())
            .await
    }

    pub(super) async fn values(&self, filter: &Filter) -> Result<Vec<Value>> {
        Ok(self.snapshot(filter, |item| self.value(item)).await?.items)
    }

    /// A consistent list. Each item goes through `read` as its page arrives.
    pub(super) async fn snapshot<T>(
        &self,
        filter: &Filter,
        read: impl Fn(&str) -> serde_json::Result<T>,
    ) -> Result<Snapshot<T>> {
        let (mut items, mut next, mut restarts) = (Vec::new(), String::new(), 0);
        loop {
            let call = self.page(filter, PAGE, &next)?;
            let body = match self.transport.fetch(&call).await {
                Err(error) if error.code == EXPIRED && restarts < 5 => {
                    (items, next, restarts) = (Vec::new(), String::new(), restarts + 1);
                    continue;
                }
                other => other?,
            };
            let page: Page = decode(&call.action, &body)?;
            for item in page.items.unwrap_or_default() {
                items.push(read(item.get()).map_err(|error| unreadable(&call, &error))?);
            }
            next = page.metadata.r#continue;
            if next.is_empty() {
                let version = page.metadata.resource_version;
                return Ok(Snapshot { items, version });
            }
        }
    }

    /// How many objects there are, if the server will say so at the first attempt.
    pub(super) async fn count(&self) -> Option<usize> {
        let call = self.page(&Filter::default().metadata_only(), 1, "").ok()?;
        let body = self.transport.fetch_once(&call).await.ok()?;
        let page: Page = decode(&call.action, &body).ok()?;
        match page.metadata.r#continue.as_str() {
            "" => Some(page.items.map_or(0, |items| items.len())),
            _ => page.metadata.remaining_item_count?.checked_add(1),
        }
    }

    fn page(&self, filter: &Filter, limit: usize, next: &str) -> Result<ApiRequest> {
        let mut call = self.call("list", None)?;
        call.path = format!("{}?limit={limit}{}", call.path, filter.query());
        if !next.is_empty() {
            call.path = format!("{}&continue={}", call.path, escape(next));
        }
        if filter.metadata_only {
            call.accept = METADATA_LIST;
        }
        Ok(call)
    }
}

pub(super) fn unreadable(call: &ApiRequest, error: &serde_json::Error) -> Error {
    let message = format!("cannot {}: unreadable object: {error}", call.action);
    Error::new(REFUSED, message)
}

/// Labels as an equality selector.
pub fn selector(labels: &manifest::Labels) -> String {
    let pairs: Vec<String> = labels
        .iter()
        .map(|(key, value)| format!("{key}={value}"))
        .collect();
    pairs.join(",")
}
