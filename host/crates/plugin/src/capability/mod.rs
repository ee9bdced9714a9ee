//! The host's functions, a module per interface. Each checks a request before it goes [`Outside`].

mod clock;
mod env;
mod http;
mod kube;
mod log;
mod release;
mod reserved;

use async_trait::async_trait;
use serde_json::Value;

pub use clock::Clock;
pub use http::{Exchange, Hop, HttpScope, Origin, parse_url};
pub use kube::{KubeOperation, cursor};
pub use log::{Log, LogStream, one_line};
pub use reserved::{is_reserved, may_be_reserved, reserved};

use super::sandbox::bindings::Fault;
use super::sandbox::bindings::http::Response;
use cluster::ApiType;

/// Carries out requests that have passed their checks: for real in a run, and from a script in
/// `plugin test`.
#[async_trait]
pub trait Outside: Send + Sync {
    /// The type that `PLURAL[.GROUP]` names.
    async fn resolve(&self, resource: &str) -> Result<ApiType, Fault>;

    /// Answers with an object or null, an array of objects, or for a deletion a boolean.
    async fn kube(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        operation: &KubeOperation,
    ) -> Result<Value, Fault>;

    /// One request, with no redirect followed.
    async fn http(&self, hop: &Hop) -> Result<Response, Fault>;

    /// An environment variable.
    fn env(&self, name: &str) -> Option<String>;
}
