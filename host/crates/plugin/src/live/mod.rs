//! The real cluster, network and environment, for requests that have passed their checks.

mod kube;
mod reads;
mod web;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub use kube::Link;
pub use reads::{Reads, SourceReader};
pub use web::Web;

use super::capability::{Hop, KubeOperation, Outside};
use super::sandbox::bindings::http::Response;
use super::sandbox::bindings::{ErrorKind, Fault};
use cluster::ApiType;

/// What lies outside the sandbox in a run.
pub struct Live {
    pub web: Arc<Web>,
    /// `None` until the cluster is reached.
    pub link: Option<Link>,
    /// Only a source has one.
    pub reader: Option<SourceReader>,
}

impl Live {
    fn link(&self) -> Result<&Link, Fault> {
        self.link
            .as_ref()
            .ok_or_else(|| Fault::new(ErrorKind::Unavailable, "no cluster is connected"))
    }
}

#[async_trait]
impl Outside for Live {
    async fn resolve(&self, resource: &str) -> Result<ApiType, Fault> {
        self.link()?.resolve(resource).await
    }

    async fn kube(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        operation: &KubeOperation,
    ) -> Result<Value, Fault> {
        self.link()?.perform(kind, namespace, operation).await
    }

    async fn http(&self, hop: &Hop) -> Result<Response, Fault> {
        match &self.reader {
            Some(reader) => reader.read(hop, self.web.send(hop)).await,
            None => self.web.send(hop).await,
        }
    }

    fn env(&self, name: &str) -> Option<String> {
        Some(self.web.net.env().get(name)?.to_str()?.to_owned())
    }
}
