//! Where Tiller is, and how to speak to it.

use std::path::PathBuf;

use diagnostics::{Error, Result, code};
use fetch::Env;

const PORT: u16 = 44134;

/// Where Tiller is. What is not given comes from Helm 2's environment variables.
#[derive(Debug, Default, Clone)]
pub struct TillerOptions {
    /// A name or an address, with an optional port.
    pub host: Option<String>,
    pub port: Option<u16>,
    /// Holds Tiller's pod, its storage and our ConfigMaps.
    pub namespace: Option<String>,
    pub tls: Tls,
}

/// Helm 2's TLS settings.
#[derive(Debug, Default, Clone)]
pub struct Tls {
    pub enable: bool,
    /// Checks Tiller's certificate, and implies `enable`.
    pub verify: bool,
    pub ca_cert: Option<PathBuf>,
    pub cert: Option<PathBuf>,
    pub key: Option<PathBuf>,
    pub hostname: Option<String>,
}

impl TillerOptions {
    /// Whether a `--tiller-*` flag was given.
    pub fn is_explicit(&self) -> bool {
        self.host.is_some() || self.port.is_some() || self.namespace.is_some()
    }

    pub(super) fn namespace<'a>(&'a self, env: &'a Env) -> &'a str {
        let given = self.namespace.as_deref().or(env.text("TILLER_NAMESPACE"));
        given.unwrap_or("kube-system")
    }

    pub(super) fn pod_port(&self) -> u16 {
        self.port.unwrap_or(PORT)
    }

    /// The host and port to dial, unless Tiller's pod is to be looked for.
    pub(super) fn address(&self, env: &Env) -> Result<Option<(String, u16)>> {
        let Some(text) = self.host.as_deref().or(env.text("HELM_HOST")) else {
            return Ok(None);
        };
        let (host, port) = split_address(text).ok_or_else(|| {
            Error::new(
                code::tiller::SETTINGS,
                format!("`{text}` is not an address for Tiller"),
            )
            .hint("give --tiller-host or HELM_HOST as HOST or HOST:PORT")
        })?;
        Ok(Some((host, self.port.or(port).unwrap_or(PORT))))
    }
}

fn split_address(text: &str) -> Option<(String, Option<u16>)> {
    let unbracketed = |host: &str| {
        host.trim_start_matches('[')
            .trim_end_matches(']')
            .to_owned()
    };
    if unbracketed(text).parse::<std::net::Ipv6Addr>().is_ok() {
        return Some((unbracketed(text), None));
    }
    let (host, port) = match text.rsplit_once(':') {
        // Helm 2's own manual writes `:44134` for this machine.
        Some(("", port)) => ("localhost", Some(port.parse().ok()?)),
        Some((host, port)) => (host, Some(port.parse().ok()?)),
        None => (text, None),
    };
    url::Host::parse(host).ok()?;
    Some((unbracketed(host), port))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_a_host_with_an_optional_port() {
        for (text, host, port) in [
            ("tiller.kube-system", "tiller.kube-system", None),
            ("10.0.0.1:5", "10.0.0.1", Some(5)),
            (":44134", "localhost", Some(44134)),
            ("::1", "::1", None),
            ("[::1]", "::1", None),
            ("[::1]:7", "::1", Some(7)),
        ] {
            assert_eq!(split_address(text), Some((host.to_owned(), port)), "{text}");
        }
        for text in ["", "http://tiller:1", "tiller:port", "tiller:99999", "a b"] {
            assert_eq!(split_address(text), None, "{text}");
        }
    }
}
