//! `http`: requests to granted hosts. Redirects are followed here, so that each is checked.

use std::time::Duration;

use bytes::Bytes;
use http::Method;
use http::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::Role;
use crate::grant::Permission;
use crate::outside::{HttpRequest, HttpScope, Origin, Outside, parse_url, web_only};
use crate::pattern::host_of;
use crate::sandbox::State;
use crate::sandbox::bindings::http::{Header, Host, Request, Response};
use crate::sandbox::bindings::{ErrorKind, Fault};

const REDIRECTS: usize = 10;
const HEADERS: usize = 100;

/// With these a plugin could address another host behind the same server, or split a request.
const FORBIDDEN_HEADERS: [&str; 7] = [
    "host",
    "connection",
    "content-length",
    "transfer-encoding",
    "upgrade",
    "te",
    "proxy-authorization",
];

/// A request and the redirects that it leads to.
pub struct Exchange<'a> {
    pub method: Method,
    pub url: Url,
    pub headers: &'a [Header],
    /// The only origin that `headers` are sent to.
    pub headers_for: Option<url::Origin>,
    pub body: Bytes,
    pub follow_redirects: bool,
    pub origin: Option<Origin>,
}

impl Exchange<'_> {
    /// Sends it, asking `admit` before every hop.
    pub async fn send(
        mut self,
        outside: &dyn Outside,
        mut admit: impl FnMut(&Method, &Url) -> Result<HttpScope, Fault>,
    ) -> Result<Response, Fault> {
        let given = header_map(self.headers)?;
        for _ in 0..=REDIRECTS {
            let scope = admit(&self.method, &self.url)?;
            let is_same_origin = self.headers_for.as_ref() == Some(&self.url.origin());
            let mut headers = if is_same_origin {
                given.clone()
            } else {
                HeaderMap::new()
            };
            let origin = self
                .origin
                .as_ref()
                .filter(|origin| origin.contains(&self.url));
            if let Some(value) = origin.and_then(|origin| origin.authorization.clone()) {
                headers.entry(AUTHORIZATION).or_insert(value);
            }
            let (method, url, body) = (self.method.clone(), self.url.clone(), self.body.clone());
            let response = outside
                .http(&HttpRequest {
                    method,
                    url,
                    headers,
                    body,
                    scope,
                })
                .await?;

            let redirects =
                self.follow_redirects && matches!(response.status, 301..=303 | 307 | 308);
            let location = response.headers.iter().find(|(name, _)| name == "location");
            let Some((_, location)) = location.filter(|_| redirects) else {
                return Ok(response);
            };
            let next = self.url.join(location);
            self.url = next
                .map_err(|cause| Fault::invalid(format!("a redirect is not valid: {cause}")))
                .and_then(web_only)?;
            let becomes_get = match response.status {
                303 => self.method != Method::HEAD,
                301 | 302 => self.method == Method::POST,
                _ => false,
            };
            if becomes_get {
                (self.method, self.body) = (Method::GET, Bytes::new());
            }
        }
        Err(Fault::failed(format!(
            "{} redirects more than {REDIRECTS} times",
            host_of(&self.url)
        )))
    }
}

fn header_map(headers: &[Header]) -> Result<HeaderMap, Fault> {
    if headers.len() > HEADERS {
        return Err(Fault::invalid(format!(
            "a request may have at most {HEADERS} headers"
        )));
    }
    let header = |(name, value): &Header| {
        let parsed = HeaderName::try_from(name)
            .ok()
            .zip(HeaderValue::try_from(value).ok());
        parsed
            .filter(|(name, _)| !FORBIDDEN_HEADERS.contains(&name.as_str()))
            .ok_or_else(|| {
                Fault::invalid(format!(
                    "the header `{name}` is malformed, or is not a plugin's to set"
                ))
            })
    };
    headers.iter().map(header).collect()
}

impl State {
    /// Why this call may send only GET and HEAD, if that is so.
    fn only_reads(&self) -> Option<&'static str> {
        match self.role {
            Role::Gate => Some("a gate only reads"),
            Role::Waiter if self.scope.is_dry => {
                Some("a waiter only reads in a run that changes nothing")
            }
            _ => None,
        }
    }

    async fn exchange(&mut self, request: Request) -> Result<Response, Fault> {
        let outside = self.outside()?;
        let url = parse_url(&request.url)?;
        let method = Method::try_from(request.method.to_ascii_uppercase().as_str())
            .ok()
            // TRACE would echo the location's credentials, and CONNECT opens a tunnel.
            .filter(|method| method != Method::CONNECT && method != Method::TRACE)
            .ok_or_else(|| {
                Fault::invalid(format!(
                    "`{}` is not a method that a plugin can use",
                    request.method
                ))
            })?;
        let busy = format!("waiting for {} to answer", host_of(&url));
        let exchange = Exchange {
            method,
            headers: &request.headers,
            headers_for: Some(url.origin()),
            url,
            body: request.body.into(),
            follow_redirects: request.follow_redirects,
            origin: self.scope.origin.clone(),
        };
        self.busy = Some(busy.clone());
        let sent = exchange.send(&*outside, |method, url| {
            let reads = method == Method::GET || method == Method::HEAD;
            if let Some(why) = self.only_reads().filter(|_| !reads) {
                return Err(self.deny(format!("may not {method} to {}: {why}", host_of(url))));
            }
            // A source needs no grant to read from the origin of its own `location`.
            let origin = self.scope.origin.as_ref();
            if !(reads && origin.is_some_and(|origin| origin.contains(url))) {
                self.permit(Permission::Http(url.clone()))?;
            }
            self.record(|activity| &mut activity.hosts, &host_of(url));
            Ok(HttpScope::Any)
        });
        let timeout = request.timeout.map_or(Duration::MAX, Duration::from_millis);
        let answer = tokio::time::timeout(timeout, sent).await;
        self.busy = None;
        answer.unwrap_or_else(|_| Err(Fault::new(ErrorKind::TimedOut, format!("timed out {busy}"))))
    }
}

impl Host for State {
    async fn send(&mut self, request: Request) -> wasmtime::Result<Result<Response, Fault>> {
        Ok(self.exchange(request).await)
    }
}
