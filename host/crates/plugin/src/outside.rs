//! The requests that leave the sandbox, and the trait that carries them out.

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::Value;
use url::Url;

use crate::sandbox::bindings::Fault;
use crate::sandbox::bindings::http::Response;
use cluster::{ApiType, Propagation};

/// Carries out requests that have passed their checks: for real in a run, and from a script in
/// `plugin test`.
#[async_trait]
pub trait Outside: Send + Sync {
    /// The type that `PLURAL[.GROUP]` names.
    async fn resolve(&self, resource: &str) -> Result<ApiType, Fault>;

    /// Whether the stored object of this name is release storage or a lock.
    async fn is_reserved(
        &self,
        _: &ApiType,
        _namespace: Option<&str>,
        _name: &str,
    ) -> Result<bool, Fault> {
        Ok(false)
    }

    /// Answers with an object or null, an array for a list or watch, a boolean for a deletion, or
    /// a string for a log.
    async fn kube(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        operation: &KubeOperation,
    ) -> Result<Value, Fault>;

    /// One request, with no redirect followed.
    async fn http(&self, request: &HttpRequest) -> Result<Response, Fault>;

    /// An environment variable.
    fn env(&self, name: &str) -> Option<String>;
}

/// A request about the objects of one type in one namespace.
pub enum KubeOperation {
    Get {
        name: String,
    },
    List {
        selector: String,
    },
    Create {
        object: Value,
    },
    Patch {
        name: String,
        patch: Value,
    },
    Delete {
        name: String,
        uid: Option<String>,
        propagation: Propagation,
    },
    WaitGone {
        name: String,
        uid: Option<String>,
    },
    WaitReady {
        name: String,
    },
    Watch {
        selector: String,
        cursor: Option<String>,
    },
    Log {
        name: String,
        container: Option<String>,
        tail_lines: Option<u32>,
    },
}

impl KubeOperation {
    /// The verb that must be granted.
    pub fn verb(&self) -> &'static str {
        match self {
            Self::Get { .. }
            | Self::WaitGone { .. }
            | Self::WaitReady { .. }
            | Self::Log { .. } => "get",
            Self::List { .. } | Self::Watch { .. } => "list",
            Self::Create { .. } => "create",
            Self::Patch { .. } => "patch",
            Self::Delete { .. } => "delete",
        }
    }

    /// Whether it changes the cluster.
    pub fn writes(&self) -> bool {
        !matches!(self.verb(), "get" | "list")
    }

    /// The name that goes into the URL.
    pub fn name(&self) -> Option<&str> {
        match self {
            Self::Get { name }
            | Self::Patch { name, .. }
            | Self::Delete { name, .. }
            | Self::WaitGone { name, .. }
            | Self::Log { name, .. }
            | Self::WaitReady { name } => Some(name),
            Self::List { .. } | Self::Create { .. } | Self::Watch { .. } => None,
        }
    }
}

/// One request that has passed its checks.
pub struct HttpRequest {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Bytes,
    pub scope: HttpScope,
}

/// The IP addresses that a host name may resolve to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum HttpScope {
    Any,
    PublicOnly,
}

/// A source's `location`, with its credentials taken out.
#[derive(Clone)]
pub struct Origin {
    pub url: Url,
    pub authorization: Option<HeaderValue>,
}

impl Origin {
    /// `None` unless `location` is an HTTP(S) URL.
    pub fn parse(location: &str) -> Option<Self> {
        let mut url = parse_url(location).ok()?;
        let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let decoded: Vec<u8> = percent_encoding::percent_decode_str(&pair).collect();
        let authorization =
            HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(decoded)));
        url.set_username("").and(url.set_password(None)).ok()?;
        Some(Self {
            url,
            authorization: authorization.ok().filter(|_| pair != ":"),
        })
    }

    /// Whether `url` has the same scheme, host and port.
    pub fn contains(&self, url: &Url) -> bool {
        self.url.origin() == url.origin()
    }

    /// Whether the location had a `user:password@`.
    pub fn has_credentials(&self) -> bool {
        self.authorization.is_some()
    }
}

/// Reads an absolute HTTP(S) URL. The error does not repeat it, since it may hold a secret.
pub fn parse_url(text: &str) -> Result<Url, Fault> {
    Url::parse(text)
        .map_err(|cause| Fault::invalid(format!("the URL is not valid: {cause}")))
        .and_then(web_only)
}

/// Refuses any scheme but HTTP and HTTPS.
pub fn web_only(url: Url) -> Result<Url, Fault> {
    match url.scheme() {
        "http" | "https" => Ok(url),
        scheme => Err(Fault::invalid(format!(
            "the URL's scheme is `{scheme}`, not http or https"
        ))),
    }
}
