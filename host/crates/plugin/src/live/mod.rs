//! The real cluster, network and environment, for requests that have passed their checks.

mod kube;
mod response_cache;
mod web;
mod write_gate;

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

pub use kube::{ClusterAccess, PluginWrite};
pub use response_cache::{CachedReader, ResponseCache};
pub use web::HttpClient;
pub use write_gate::WriteGate;

use super::capability::reserved::{is_reserved, may_be_reserved};
use super::outside::{HttpRequest, KubeOperation, Outside};
use super::sandbox::bindings::http::Response;
use super::sandbox::bindings::{ErrorKind, Fault};
use cluster::ApiType;

/// What lies outside the sandbox in a run.
pub struct Live {
    pub web: Arc<HttpClient>,
    /// `None` for a source and an observer, and until the cluster is reached.
    pub access: Option<ClusterAccess>,
    /// Only a source has one.
    pub reader: Option<CachedReader>,
}

impl Live {
    fn access(&self) -> Result<&ClusterAccess, Fault> {
        self.access
            .as_ref()
            .ok_or_else(|| Fault::new(ErrorKind::Unavailable, "no cluster is connected"))
    }
}

#[async_trait]
impl Outside for Live {
    async fn resolve(&self, resource: &str) -> Result<ApiType, Fault> {
        self.access()?.resolve(resource).await
    }

    async fn is_reserved(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        name: &str,
    ) -> Result<bool, Fault> {
        if !may_be_reserved(&kind.name()) {
            return Ok(false);
        }
        let object = self
            .access()?
            .cluster
            .objects(kind, namespace)
            .get(name)
            .await?;
        Ok(object.is_some_and(|object| is_reserved(&kind.name(), &object)))
    }

    async fn kube(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        operation: &KubeOperation,
    ) -> Result<Value, Fault> {
        self.access()?.perform(kind, namespace, operation).await
    }

    async fn http(&self, request: &HttpRequest) -> Result<Response, Fault> {
        match &self.reader {
            Some(reader) => reader.read(request, self.web.send(request)).await,
            None => self.web.send(request).await,
        }
    }

    fn env(&self, name: &str) -> Option<String> {
        Some(self.web.net.env().get(name)?.to_str()?.to_owned())
    }
}
