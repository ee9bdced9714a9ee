//! The run's HTTP clients, and the servers that they trust.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use reqwest::redirect;
use rustls_pki_types::CertificateDer;
use tokio::sync::OnceCell;

use super::address::conceal;
use super::login::RegistryLogins;
use super::session::Session;
use super::{Proxies, STALL_TIMEOUT, TrustedServers, certificates};
use crate::{Allowlist, Env, locked};
use diagnostics::{Error, Events, Location, Result, causes, code};

pub const USER_AGENT: &str = concat!("armada-run/", env!("CARGO_PKG_VERSION"));
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_REDIRECTS: usize = 10;

/// How to trust servers, and how to log in to them.
#[derive(Default, Clone)]
pub struct NetSettings {
    /// PEM certificates to trust besides the system's.
    pub ca_bundle: Option<PathBuf>,
    /// Checks neither certificates nor SSH host keys.
    pub insecure: bool,
    /// The key for git sources with `auth_method: SSH`.
    pub ssh_key: Option<PathBuf>,
    /// A user and a password by registry, ahead of those that Helm and Docker have stored.
    pub registry_logins: RegistryLogins,
}

/// A cheap handle to the network.
#[derive(Clone)]
pub struct Net {
    pub(super) shared: Arc<Shared>,
    allowlist: Arc<Allowlist>,
    pub(super) events: Events,
}

type SessionCell = Arc<OnceCell<Arc<Session>>>;

#[derive(Default)]
pub(super) struct Shared {
    settings: NetSettings,
    env: Env,
    authorities: OnceLock<Result<Vec<CertificateDer<'static>>>>,
    /// By proxy, so that connections are shared.
    clients: Mutex<HashMap<Option<String>, reqwest::Client>>,
    /// By registry and proxy, so that tokens and connections are shared.
    pub registries: Mutex<HashMap<(String, Option<String>), SessionCell>>,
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
        // No client is shared, since each follows redirects by the allowlist that it was made with.
        Self {
            allowlist: Arc::new(allowlist),
            ..Self::new(self.settings().clone(), self.env().clone(), self.events)
        }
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

    /// A builder with TLS, proxies and timeouts set up, for callers with redirect rules of their
    /// own. `proxy` overrides the proxy variables.
    pub fn client_builder(&self, proxy: Option<&str>) -> Result<reqwest::ClientBuilder> {
        let authorities = match &self.settings().ca_bundle {
            Some(path) => self
                .shared
                .authorities
                .get_or_init(|| read_authorities(path))
                .clone()?,
            None => Vec::new(),
        };
        let trusted = match self.settings().insecure {
            true => TrustedServers::Any,
            false => TrustedServers::SystemAnd(authorities),
        };
        let mut tls = trusted.client_config(None).map_err(tls_setup)?;
        tls.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        let proxies = Proxies::new(proxy, self.env(), &self.events)?;
        Ok(reqwest::Client::builder()
            .user_agent(USER_AGENT)
            .connect_timeout(CONNECT_TIMEOUT)
            .tls_backend_preconfigured(tls)
            .proxy(reqwest::Proxy::custom(move |url| proxies.for_url(url))))
    }

    /// Teaches the redactor the credentials in `url`, and returns it without them.
    pub fn conceal(&self, url: &str) -> String {
        conceal(url, &self.events)
    }

    pub(super) fn client(&self, proxy: Option<&str>) -> Result<reqwest::Client> {
        let key = proxy.map(str::to_owned);
        let mut clients = locked(&self.shared.clients);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let builder = self.client_builder(proxy)?.read_timeout(STALL_TIMEOUT);
        let builder = builder
            .referer(false)
            .redirect(redirects(self.allowlist.clone()));
        let client = builder.build().map_err(tls_setup)?;
        clients.insert(key, client.clone());
        Ok(client)
    }
}

fn read_authorities(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = std::fs::read(path).map_err(|error| error.to_string());
    let problem = match pem.and_then(|pem| certificates(&pem)) {
        Ok(found) => return Ok(found),
        Err(problem) => problem,
    };
    let message = format!("cannot use the CA bundle: {problem}");
    Err(Error::new(code::net::CA_BUNDLE, message)
        .at(&Location::file(path.display()))
        .hint("give a PEM file with one or more `BEGIN CERTIFICATE` blocks"))
}

fn tls_setup(error: impl std::error::Error) -> Error {
    let message = format!("cannot set up TLS: {}", causes(&error));
    Error::new(code::net::CA_BUNDLE, message).hint("check the file of --ca-bundle")
}

/// Follows redirects, but never from HTTPS to plain HTTP, nor out of the allowlist.
fn redirects(allowlist: Arc<Allowlist>) -> redirect::Policy {
    redirect::Policy::custom(move |attempt| {
        let was_secure = attempt.previous().iter().any(|url| url.scheme() == "https");
        if was_secure && attempt.url().scheme() != "https" {
            attempt.error("it redirects from HTTPS to plain HTTP")
        } else if attempt.previous().len() > MAX_REDIRECTS {
            attempt.error("it redirects too many times")
        } else if let Err(refusal) = allowlist.check_url(attempt.url()) {
            attempt.error(refusal)
        } else {
            attempt.follow()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ca_bundle_without_certificates_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let error = read_authorities(file.path()).unwrap_err();
        assert_eq!(error.code, code::net::CA_BUNDLE);
    }
}
