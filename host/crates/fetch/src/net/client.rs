//! The run's HTTP clients, and the servers that they trust.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use percent_encoding::percent_decode_str;
use reqwest::redirect;
use rustls_pki_types::CertificateDer;
use rustls_pki_types::pem::PemObject;
use tokio::sync::OnceCell;

use super::STALL_TIMEOUT;
use crate::{Allowlist, Env, locked};
use diagnostics::{Error, Events, Location, Result, causes, code};

pub const USER_AGENT: &str = concat!("armada-run/", env!("CARGO_PKG_VERSION"));
pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 10;

/// How to trust servers, and how to log in to them.
#[derive(Debug, Default, Clone)]
pub struct NetSettings {
    /// PEM certificates to trust besides the system's.
    pub ca_bundle: Option<PathBuf>,
    /// Checks neither certificates nor SSH host keys.
    pub insecure: bool,
    /// The key for git sources with `auth_method: SSH`.
    pub ssh_key: Option<PathBuf>,
}

/// A cheap handle to the network.
#[derive(Clone)]
pub struct Net {
    pub(super) shared: Arc<Shared>,
    allowlist: Arc<Allowlist>,
    pub(super) events: Events,
}

pub(super) type Connection = (oci_client::Client, oci_client::secrets::RegistryAuth);

#[derive(Default)]
pub(super) struct Shared {
    settings: NetSettings,
    env: Env,
    authorities: OnceLock<Result<Vec<CertificateDer<'static>>>>,
    /// By proxy. Built on first use, because loading the system's certificates is slow.
    clients: Mutex<HashMap<Option<String>, reqwest::Client>>,
    /// By registry and proxy, so that tokens and connections are shared.
    pub registries: Mutex<HashMap<(String, Option<String>), Arc<OnceCell<Connection>>>>,
}

impl Net {
    /// Touches neither the disk nor the network.
    pub fn new(settings: NetSettings, env: Env, events: Events) -> Self {
        let shared = Arc::new(Shared {
            settings,
            env,
            ..Shared::default()
        });
        Self {
            shared,
            allowlist: Arc::default(),
            events,
        }
    }

    /// The same, for input that may reach only what `allowlist` allows.
    pub fn with_allowlist(self, allowlist: Allowlist) -> Self {
        let allowlist = Arc::new(allowlist);
        Self { allowlist, ..self }
    }

    /// What the run's input may reach.
    pub fn allowlist(&self) -> &Allowlist {
        &self.allowlist
    }

    /// The settings, for programs that make their own connections.
    pub fn settings(&self) -> &NetSettings {
        &self.shared.settings
    }

    /// The run's environment variables.
    pub fn env(&self) -> &Env {
        &self.shared.env
    }

    /// A builder with TLS and timeouts set up, for callers with redirect rules of their own.
    pub fn client_builder(&self) -> Result<reqwest::ClientBuilder> {
        install_crypto();
        Ok(reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_TIMEOUT)
            .tls_danger_accept_invalid_certs(self.settings().insecure)
            .tls_certs_merge(self.extra_certificates()?))
    }

    /// Teaches the redactor the credentials in `url`, and returns [`shown`] of it.
    pub fn conceal(&self, url: &str) -> String {
        if let Some((_, login, _)) = split_login(url) {
            // A long user name with no password is a token.
            let secret = match login.split_once(':') {
                Some((_, password)) if !password.is_empty() => Some(password),
                _ => Some(login.trim_end_matches(':')).filter(|user| user.len() >= 16),
            };
            if let Some(secret) = secret {
                let redactor = self.events.redactor();
                redactor.learn(secret);
                redactor.learn(&percent_decode_str(secret).decode_utf8_lossy());
            }
        }
        shown(url)
    }

    pub(super) fn authorities(&self) -> Result<&[CertificateDer<'static>]> {
        let read = || match &self.settings().ca_bundle {
            Some(path) => read_authorities(path),
            None => Ok(Vec::new()),
        };
        let authorities = self.shared.authorities.get_or_init(read);
        authorities.as_deref().map_err(Clone::clone)
    }

    fn extra_certificates(&self) -> Result<Vec<reqwest::Certificate>> {
        let convert =
            |der: &CertificateDer<'_>| reqwest::Certificate::from_der(der).map_err(tls_setup);
        self.authorities()?.iter().map(convert).collect()
    }

    pub(super) fn client(&self, proxy: Option<&str>) -> Result<reqwest::Client> {
        let key = proxy.map(str::to_owned);
        let mut clients = locked(&self.shared.clients);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = match self.download_builder(proxy)?.build() {
            Ok(client) => client,
            // A bare container has no certificates of its own, and plain HTTP needs none.
            Err(_) => self
                .download_builder(proxy)?
                .tls_certs_only(self.extra_certificates()?)
                .build()
                .map_err(tls_setup)?,
        };
        clients.insert(key, client.clone());
        Ok(client)
    }

    fn download_builder(&self, proxy: Option<&str>) -> Result<reqwest::ClientBuilder> {
        let builder = self
            .client_builder()?
            .read_timeout(STALL_TIMEOUT)
            .referer(false)
            .redirect(redirects());
        let Some(proxy) = proxy else {
            return Ok(builder);
        };
        let shown = self.conceal(proxy);
        let proxy = reqwest::Proxy::all(proxy).map_err(|_| {
            Error::new(code::net::BAD_ADDRESS, format!("`{shown}` is not a proxy"))
                .hint("write it as http://HOST:PORT")
        })?;
        Ok(builder.proxy(proxy))
    }
}

/// Makes ring the default provider of rustls. Idempotent.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds without CMake"
)]
pub fn install_crypto() {
    // It fails only when a provider is in place already.
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// `url` without its login and query, either of which may be a secret.
pub fn shown(url: &str) -> String {
    let url = match split_login(url) {
        Some((scheme, _, rest)) => format!("{scheme}://{rest}"),
        None => url.to_owned(),
    };
    match url.split_once('?') {
        Some((before, _)) if before.contains("://") => before.to_owned(),
        _ => url,
    }
}

/// The scheme, the login and the rest. Works on text, because malformed URLs get shown too.
pub fn split_login(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let end = match url::Url::parse(url) {
        Ok(_) => rest.find(['/', '?', '#']).unwrap_or(rest.len()),
        // Most likely a password with a `/` or a `#` that was not escaped.
        Err(_) => rest.len(),
    };
    let (login, rest) = rest.split_at(rest.get(..end)?.rfind('@')?);
    Some((scheme, login, rest.strip_prefix('@')?))
}

fn read_authorities(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    let problem = match CertificateDer::pem_file_iter(path).and_then(Iterator::collect) {
        Ok(found) if !Vec::is_empty(&found) => return Ok(found),
        Ok(_) => "it holds no certificate".to_owned(),
        Err(error) => error.to_string(),
    };
    let message = format!("cannot use the CA bundle: {problem}");
    Err(Error::new(code::net::CA_BUNDLE, message)
        .at(&Location::file(path.display()))
        .hint("give a PEM file with one or more `BEGIN CERTIFICATE` blocks"))
}

pub(super) fn tls_setup(error: impl std::error::Error) -> Error {
    let message = format!("cannot set up TLS: {}", causes(&error));
    Error::new(code::net::CA_BUNDLE, message)
        .hint("install the system's CA certificates, or give a PEM file with --ca-bundle")
}

/// Follows redirects, but never from HTTPS to plain HTTP.
fn redirects() -> redirect::Policy {
    redirect::Policy::custom(|attempt| {
        let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
        if was_secure && attempt.url().scheme() != "https" {
            attempt.error("it redirects from HTTPS to plain HTTP")
        } else if attempt.previous().len() > MAX_REDIRECTS {
            attempt.error("it redirects too many times")
        } else {
            attempt.follow()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_url_has_no_login_or_query() {
        for (url, expected) in [
            ("https://me:pw@host/a.tgz?token=x", "https://host/a.tgz"),
            ("https://me:p@w@host/a", "https://host/a"),
            ("https://me:p/w#x@host/a", "https://host/a"),
            ("https://host/a@b", "https://host/a@b"),
            ("oci://host/a@sha256:00", "oci://host/a@sha256:00"),
            ("git@host:a/b.git", "git@host:a/b.git"),
            ("charts/what?", "charts/what?"),
        ] {
            assert_eq!(shown(url), expected);
        }
    }

    #[test]
    fn a_ca_bundle_without_certificates_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let error = read_authorities(file.path()).unwrap_err();
        assert_eq!(error.code, code::net::CA_BUNDLE);
    }
}
