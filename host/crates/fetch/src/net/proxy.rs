//! Which proxy a URL goes through, by the rules that kubectl and Helm have from Go
//! (`golang.org/x/net/http/httpproxy`).

use std::net::IpAddr;

use ipnet::IpNet;
use url::{Host, Url};

use super::address::conceal;
use crate::Env;
use diagnostics::{Error, Events, Result, code};

/// The proxies of a run, or the one that a source or a kubeconfig names.
#[derive(Clone)]
pub struct Proxies {
    http: Option<Url>,
    https: Option<Url>,
    /// `None` for a named proxy, which has no exceptions, not even for loopback.
    no_proxy: Option<String>,
}

impl Proxies {
    /// `named` if there is one, and otherwise what the variables say.
    pub fn new(named: Option<&str>, env: &Env, events: &Events) -> Result<Self> {
        if let Some(named) = named {
            let proxy = Some(parse(named, events)?);
            return Ok(Self {
                http: proxy.clone(),
                https: proxy,
                no_proxy: None,
            });
        }
        let variable = |name: &str| env.text(name).or_else(|| env.text(&name.to_lowercase()));
        let proxy = |name| {
            let ignore = |error: &Error| events.debug(format!("{name} is ignored: {error}"));
            parse(variable(name)?, events).inspect_err(ignore).ok()
        };
        Ok(Self {
            http: proxy("HTTP_PROXY"),
            https: proxy("HTTPS_PROXY"),
            no_proxy: Some(variable("NO_PROXY").unwrap_or_default().to_lowercase()),
        })
    }

    /// The proxy for `url`. Its scheme is `http`, `https` or `socks5h`.
    pub fn for_url(&self, url: &Url) -> Option<Url> {
        let is_exempt = |list: &String| {
            is_loopback(url) || list.split(',').any(|entry| matches(entry.trim(), url))
        };
        let proxy = match url.scheme() {
            _ if self.no_proxy.as_ref().is_some_and(is_exempt) => return None,
            "https" => &self.https,
            _ => &self.http,
        };
        proxy.clone()
    }
}

/// A proxy that is written with no scheme speaks HTTP.
pub fn with_scheme(proxy: &str) -> String {
    match proxy.contains("://") {
        true => proxy.to_owned(),
        false => format!("http://{proxy}"),
    }
}

fn parse(text: &str, events: &Events) -> Result<Url> {
    let text = with_scheme(text.trim());
    let shown = conceal(&text, events);
    let usable = |mut url: Url| {
        // To Go, both mean that the proxy resolves names.
        if matches!(url.scheme(), "socks5" | "socks5h") {
            url.set_scheme("socks5h").ok()?;
            url.set_port(url.port().or(Some(1080))).ok()?;
        }
        matches!(url.scheme(), "http" | "https" | "socks5h").then_some(url)
    };
    Url::parse(&text).ok().and_then(usable).ok_or_else(|| {
        Error::new(code::net::BAD_ADDRESS, format!("`{shown}` is not a proxy"))
            .hint("write it as http://HOST:PORT, or with https:// or socks5://")
    })
}

fn ip_of(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.to_canonical()),
    }
}

/// Whether the URL's host is this machine.
pub(super) fn is_loopback(url: &Url) -> bool {
    url.domain() == Some("localhost") || ip_of(url).is_some_and(|ip| ip.is_loopback())
}

/// Whether an entry of `NO_PROXY` covers `url`. One that makes no sense covers nothing.
fn matches(entry: &str, url: &Url) -> bool {
    let ip = ip_of(url);
    if let Ok(network) = entry.parse::<IpNet>() {
        return ip.is_some_and(|ip| network.contains(&ip));
    }
    let host = match entry.rsplit_once(':') {
        Some((host, port)) if entry.parse::<IpAddr>().is_err() => {
            if !port.is_empty() && port.parse().ok() != url.port_or_known_default() {
                return false;
            }
            host.trim_matches(['[', ']'])
        }
        _ => entry,
    };
    let is_below = |parent: &str| {
        let rest = url.domain().and_then(|name| name.strip_suffix(parent));
        !parent.is_empty() && rest.is_some_and(|rest| rest.ends_with('.'))
    };
    match host.strip_prefix("*.").or(host.strip_prefix('.')) {
        _ if entry == "*" => true,
        Some(parent) => is_below(parent),
        None if ip.is_some() => host.parse().ok() == ip,
        None => url.domain() == Some(host) || is_below(host),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn is_proxied(url: &str, no_proxy: &str) -> bool {
        let env = Env::from_iter([("https_proxy", "gate.test:3128"), ("NO_PROXY", no_proxy)]);
        let proxies = Proxies::new(None, &env, &Events::silent()).unwrap();
        proxies.for_url(&url.parse().unwrap()).is_some()
    }

    #[test]
    fn addresses_networks_and_ports_are_exempt_as_in_go() {
        for (url, no_proxy, expected) in [
            ("https://192.0.2.7", "192.0.2.0/24", false),
            ("https://192.0.2.7", "192.0.3.0/24, 2.7", true),
            ("https://192.0.2.7", "192.0.2.7:443", false),
            ("https://192.0.2.7:6443", "192.0.2.7:443", true),
            ("https://[2001:db8::1]", "2001:DB8::1", false),
            ("https://[2001:db8::1]:8", "[2001:db8::1]:8", false),
            ("https://[2001:db8::1]", "2001:db8::/32", false),
            ("https://[::1]", "", false),
            ("https://localhost.example", "", true),
            ("https://corp.example", ".corp.example", true),
            ("https://corp.example.", ",", true),
            ("http://corp.example", "", false),
        ] {
            assert_eq!(is_proxied(url, no_proxy), expected, "{url} {no_proxy}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(16), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn an_entry_works_whatever_stands_beside_it(junk in "[ ,:/<>.0-9a-c\\[\\]]{0,20}") {
            let list = format!("{junk}, corp.example ,{junk}");
            prop_assert!(!is_proxied("https://api.corp.example", &list));
            prop_assert!(is_proxied("https://acorp.example", &list));
        }
    }
}
