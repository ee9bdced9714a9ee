//! A plugin's permissions: what its `plugin.toml` asks for and the site also grants. No I/O.

mod document;
#[cfg(test)]
mod tests;

use std::fmt;

use url::Url;

use super::pattern::{self, matches};
use fetch::{Allowlist, EnvRefusal};
use manifest::{Capabilities, Grant};

/// One thing that a plugin wants to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Permission {
    Kube {
        verb: String,
        resource: String,
        /// `None` is the chart's own, or no namespace at all.
        namespace: Option<String>,
    },
    Http(Url),
    Env(String),
    Release,
}

impl Permission {
    /// A Kubernetes request.
    pub fn kube(verb: &str, resource: &str, namespace: Option<&str>) -> Self {
        Self::Kube {
            verb: verb.to_owned(),
            resource: resource.to_owned(),
            namespace: namespace.map(str::to_owned),
        }
    }

    fn is_within(&self, capabilities: &Capabilities) -> bool {
        let any = |patterns: &[String], text: &str| patterns.iter().any(|it| matches(it, text));
        match self {
            Self::Kube {
                verb,
                resource,
                namespace,
            } => capabilities.kube.iter().any(|rule| {
                any(&rule.verbs, verb)
                    && (resource != pattern::POD_LOG || rule.resources.contains(resource))
                    && any(&rule.resources, resource)
                    && namespace
                        .as_ref()
                        .is_none_or(|name| any(&rule.namespaces, name))
            }),
            Self::Http(url) => capabilities
                .http
                .iter()
                .any(|it| pattern::matches_url(it, url)),
            Self::Env(name) => any(&capabilities.env, name),
            Self::Release => capabilities.release,
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kube {
                verb,
                resource,
                namespace: None,
            } => write!(f, "{verb} {resource}"),
            Self::Kube {
                verb,
                resource,
                namespace: Some(namespace),
            } => {
                write!(f, "{verb} {resource} in namespace {namespace}")
            }
            // Only the host: a webhook's path is its secret.
            Self::Http(url) => write!(f, "reach {}", pattern::host_of(url)),
            Self::Env(name) => write!(f, "read the variable {name}"),
            Self::Release => f.write_str("read the release's values and objects"),
        }
    }
}

/// Why a plugin does not have a [`Permission`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Denial {
    NotAsked,
    NotGranted,
    /// The runner does not let the site pass this variable on.
    Env(EnvRefusal),
    /// The server does not let a posted site reach this URL.
    Url,
}

impl Denial {
    /// A sentence for the plugin and for the operator.
    pub fn explain(self, want: &Permission) -> String {
        match self {
            Self::NotAsked => format!("may not {want}: its plugin.toml does not ask for that"),
            Self::NotGranted => format!("may not {want}: the site has not granted that"),
            Self::Env(why) => format!("may not {want}: {why}"),
            Self::Url => format!("may not {want}: the URL is under no --allow-url of the server"),
        }
    }
}

/// What one plugin may do at one site. The default permits nothing.
#[derive(Debug, Clone, Default)]
pub struct Permissions {
    asks: Capabilities,
    site: Grant,
    /// What an embedded plugin is granted without a Plugin document.
    built_in: Vec<Permission>,
    allowlist: Allowlist,
    /// Whether a trusted key signed the asks.
    is_signed: bool,
}

impl Permissions {
    /// An `embedded` plugin is granted what it needs; `site` adds to that.
    pub fn new(asks: &Capabilities, site: Option<&Grant>, embedded: bool) -> Self {
        Self {
            asks: asks.clone(),
            site: site.cloned().unwrap_or_default(),
            built_in: if embedded { needed(asks) } else { Vec::new() },
            ..Self::default()
        }
    }

    /// Limits them to the URLs and variables that the operator's allowlist opens.
    pub fn within(self, allowlist: &Allowlist, is_signed: bool) -> Self {
        Self {
            allowlist: allowlist.clone(),
            is_signed,
            ..self
        }
    }

    /// A variable that a signed `plugin.toml` asks for needs no `--allow-env`. A bare `*` does not count.
    fn check_env(&self, name: &str) -> Result<(), EnvRefusal> {
        let mut asks = self.asks.env.iter();
        let is_signed = self.is_signed && asks.any(|ask| ask != "*" && matches(ask, name));
        match self.allowlist.check_env(name) {
            Err(EnvRefusal::NotNamed) if is_signed => Ok(()),
            checked => checked,
        }
    }

    /// Whether the plugin asked for `want` and the site granted it.
    pub fn check(&self, want: &Permission) -> Result<(), Denial> {
        if let Permission::Http(url) = want
            && self.allowlist.check_url(url).is_err()
        {
            Err(Denial::Url)
        } else if !want.is_within(&self.asks) {
            Err(Denial::NotAsked)
        } else if let Permission::Env(name) = want
            && let Err(why) = self.check_env(name)
        {
            Err(Denial::Env(why))
        } else if want.is_within(&self.site.allow) || self.built_in.contains(want) {
            Ok(())
        } else {
            Err(Denial::NotGranted)
        }
    }

    /// What `plugin.toml` names without a wildcard, and the site has not granted.
    pub fn missing(&self) -> Vec<Permission> {
        let mut wants = needed(&self.asks);
        wants.retain(|want| self.check(want) == Err(Denial::NotGranted));
        wants
    }

    /// Whether the plugin asks for `kube`, and the site grants it any `kube` rule.
    pub fn has_kube(&self) -> bool {
        !self.asks.kube.is_empty() && !self.site.allow.kube.is_empty()
    }
}

/// The asks that have no wildcard. One with a wildcard is optional: it only bounds what can be granted.
fn needed(asks: &Capabilities) -> Vec<Permission> {
    fn exact(patterns: &[String]) -> impl Iterator<Item = &str> {
        patterns
            .iter()
            .map(String::as_str)
            .filter(|it| !it.contains('*'))
    }
    let mut wants = Vec::new();
    for rule in &asks.kube {
        for resource in exact(&rule.resources) {
            for verb in exact(&rule.verbs) {
                let namespaces = std::iter::once(None).chain(exact(&rule.namespaces).map(Some));
                wants.extend(
                    namespaces.map(|namespace| Permission::kube(verb, resource, namespace)),
                );
            }
        }
    }
    let urls = exact(&asks.http).filter_map(|host| Url::parse(&format!("https://{host}")).ok());
    wants.extend(urls.map(Permission::Http));
    wants.extend(exact(&asks.env).map(|name| Permission::Env(name.to_owned())));
    wants.extend(asks.release.then_some(Permission::Release));
    wants
}
