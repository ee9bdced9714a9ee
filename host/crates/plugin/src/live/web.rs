//! Single HTTP requests, with a cap on the body and optionally on the address.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::OnceLock;

use reqwest::{Client, ClientBuilder, redirect};
use url::{Host, Url};

use crate::outside::{HttpRequest, HttpScope};
use crate::pattern::host_of;
use crate::sandbox::bindings::http::Response;
use crate::sandbox::bindings::{ErrorKind, Fault};
use crate::sandbox::limits::{BODY_BYTES, mebibytes};
use diagnostics::causes;
use fetch::net::{Net, STALL_TIMEOUT};

/// An HTTP client that follows no redirect. It is built at the first request.
pub struct HttpClient {
    pub net: Net,
    proxy: Option<String>,
    /// An action may wait long for an answer on purpose. A source has no reason to.
    has_read_timeout: bool,
    client: OnceLock<Result<Client, Fault>>,
}

impl HttpClient {
    /// For every kind of plugin but sources.
    pub fn new(net: Net) -> Self {
        Self {
            net,
            proxy: None,
            has_read_timeout: false,
            client: OnceLock::new(),
        }
    }

    /// For sources. `proxy` overrides the environment's.
    pub fn for_sources(&self, proxy: Option<&str>) -> Self {
        Self {
            proxy: proxy.map(str::to_owned),
            has_read_timeout: true,
            ..Self::new(self.net.clone())
        }
    }

    fn client(&self, adjust: impl Fn(ClientBuilder) -> ClientBuilder) -> Result<Client, Fault> {
        let unusable = |cause: reqwest::Error| Fault::invalid(causes(&cause.without_url()));
        let mut builder = self
            .net
            .client_builder(self.proxy.as_deref())?
            .redirect(redirect::Policy::none());
        if self.has_read_timeout {
            builder = builder.read_timeout(STALL_TIMEOUT);
        }
        adjust(builder).build().map_err(unusable)
    }

    pub(super) async fn send(&self, request: &HttpRequest) -> Result<Response, Fault> {
        let allowed = self.net.allowlist().check_url(&request.url);
        allowed.map_err(|refusal| Fault::new(ErrorKind::Denied, refusal.to_string()))?;
        let host = host_of(&request.url);
        let client = match request.scope {
            HttpScope::Any => self
                .client
                .get_or_init(|| self.client(|builder| builder))
                .clone()?,
            // Pinned, so that the name cannot resolve to something else a moment later.
            HttpScope::PublicOnly => {
                let addresses = public_addresses(&request.url).await?;
                self.client(|it| {
                    it.resolve_to_addrs(request.url.host_str().unwrap_or_default(), &addresses)
                })?
            }
        };
        let broken = |cause: reqwest::Error| {
            Fault::new(
                ErrorKind::Unavailable,
                format!("cannot reach {host}: {}", causes(&cause.without_url())),
            )
        };
        let mut builder = client
            .request(request.method.clone(), request.url.clone())
            .headers(request.headers.clone());
        if !request.body.is_empty() {
            builder = builder.body(request.body.clone());
        } else if !request.method.is_safe() {
            builder = builder.header(http::header::CONTENT_LENGTH, 0);
        }
        let mut response = builder.send().await.map_err(broken)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(broken)? {
            if body.len() + chunk.len() > BODY_BYTES {
                let message = format!(
                    "{host} sent more than the limit of {}",
                    mebibytes(BODY_BYTES)
                );
                return Err(Fault::failed(message));
            }
            body.extend_from_slice(&chunk);
        }
        let headers = response.headers().iter();
        Ok(Response {
            status: response.status().as_u16(),
            headers: headers
                .map(|(name, value)| {
                    (
                        name.to_string(),
                        String::from_utf8_lossy(value.as_bytes()).into(),
                    )
                })
                .collect(),
            body,
        })
    }
}

/// Empty if the name does not resolve here, which leaves only a proxy able to connect.
async fn public_addresses(url: &Url) -> Result<Vec<SocketAddr>, Fault> {
    let addresses: Vec<SocketAddr> = match url.host() {
        Some(Host::Ipv4(address)) => vec![(address, 0).into()],
        Some(Host::Ipv6(address)) => vec![(address, 0).into()],
        Some(Host::Domain(name)) => tokio::net::lookup_host((name, 0))
            .await
            .into_iter()
            .flatten()
            .collect(),
        None => Vec::new(),
    };
    if addresses.iter().all(|address| is_public(address.ip())) {
        return Ok(addresses);
    }
    let message = format!(
        "{} is not a public address, and has not been granted",
        host_of(url)
    );
    Err(Fault::new(ErrorKind::Denied, message))
}

fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !matches!(
            address.octets(),
            [0 | 10 | 127 | 224.., ..]
                | [100, 64..=127, ..]
                | [169, 254, ..]
                | [172, 16..=31, ..]
                | [192, 168, ..]
                | [192, 0, 0, _]
                | [198, 18..=19, ..]
        ),
        IpAddr::V6(address) => match address.segments() {
            // NAT64 and 6to4 carry an IPv4 address.
            [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
                is_public(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)).into())
            }
            [first, ..] => first & 0xe000 == 0x2000,
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn internal_ranges_are_not_public_in_any_spelling() {
        let public = |text: &str| is_public(text.parse().unwrap());
        for address in [
            "0.0.0.0",
            "10.1.2.3",
            "127.0.0.1",
            "100.64.0.1",
            "169.254.0.1",
            "172.31.0.1",
            "192.168.0.1",
            "255.255.255.255",
            "::",
            "::1",
            "fd00::1",
            "fe80::1",
            "::ffff:10.0.0.1",
            "64:ff9b::a00:1",
            "2002:a00:1::",
        ] {
            assert!(!public(address), "{address}");
        }
        for address in [
            "203.0.113.7",
            "172.32.0.1",
            "2001:db8::1",
            "64:ff9b::cb00:7107",
        ] {
            assert!(public(address), "{address}");
        }
    }
}
