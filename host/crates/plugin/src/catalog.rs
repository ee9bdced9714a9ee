//! The plugins that are loaded, and which of them claims each type. Nothing here compiles.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use super::bundle::Bundle;
use super::component::{self, Role};
use super::{Descriptor, pattern};
use diagnostics::{Error, Events, Location, Result, closest, code};
use fetch::net::sha256_hex;
use manifest::{Site, WaitResource};

macro_rules! embed {
    ($($folder:literal),*) => {
        &[$((
            include_bytes!(concat!("../../../../plugins/", $folder, "/plugin.toml")),
            include_bytes!(concat!("../../../../plugins/", $folder, "/plugin.wasm")),
        )),*]
    };
}

const EMBEDDED: &[(&[u8], &[u8])] = embed!(
    "update-actions",
    "helm-repo",
    "operators",
    "http",
    "cel",
    "notify",
    "vault"
);
/// The digests of `plugin.toml` and `plugin.wasm`, as releases have embedded them with a grant. Signed
/// bundles hold such copies, and their sites have no Plugin document for them.
const RELEASED: [[&str; 2]; 1] = [[
    "d92c0b726e20742bb7fe6558fd0d4712a8256e18380c3eba205a07f49b4e0589",
    "75e9dceb31844a8a93046c23e19012ab50fcc27599222d35fd4e8f83d41c9026",
]];
/// The origin of a plugin that no folder or bundle holds.
const EMBEDDED_ORIGIN: &str = "embedded";

/// A valid `plugin.toml` and the component beside it.
pub struct Plugin {
    pub descriptor: Descriptor,
    pub roles: Vec<Role>,
    /// Its folder or bundle, or `embedded`.
    pub origin: String,
    /// Whether its files are those in this binary or in a released one, wherever they were read.
    pub embedded: bool,
    /// The key that vouches for it.
    pub signer: Option<String>,
    pub(super) wasm: Cow<'static, [u8]>,
    digest: OnceLock<String>,
}

impl Plugin {
    /// Checks a plugin's two files against each other.
    pub fn new(origin: &str, toml: &[u8], wasm: Cow<'static, [u8]>) -> Result<Self> {
        let descriptor = Descriptor::parse(toml, origin)?;
        let (name, at) = (&descriptor.name, Location::file(origin));
        let roles = component::roles(&wasm)
            .map_err(|error| error.context(format!("plugin `{name}`")).at(&at))?;
        let is_it = |[old_toml, old_wasm]: &[&str; 2]| {
            sha256_hex(toml) == *old_toml && sha256_hex(&wasm) == *old_wasm
        };
        let plugin = Self {
            embedded: origin != EMBEDDED_ORIGIN && RELEASED.iter().any(is_it),
            descriptor,
            roles,
            origin: origin.to_owned(),
            signer: None,
            wasm,
            digest: OnceLock::new(),
        };
        let claims = &plugin.descriptor.claims;
        if !claims.waiter.is_empty() {
            plugin.require(Role::Waiter).map_err(|it| it.at(&at))?;
        }
        if !claims.source.is_empty() {
            plugin.require(Role::Source).map_err(|it| it.at(&at))?;
        }
        Ok(plugin)
    }

    /// The name in its `plugin.toml`.
    pub fn name(&self) -> &str {
        &self.descriptor.name
    }

    /// The SHA-256 of `plugin.wasm`, in hex.
    pub fn digest(&self) -> &str {
        self.digest.get_or_init(|| sha256_hex(&self.wasm))
    }

    /// Its roles, as a list for a message.
    pub fn exports(&self) -> String {
        Vec::from_iter(self.roles.iter().map(|role| role.name())).join(", ")
    }

    /// Fails unless the component exports `role`.
    pub fn require(&self, role: Role) -> Result<()> {
        if self.roles.contains(&role) {
            return Ok(());
        }
        let message = format!("plugin `{}` does not export `{role}`", self.name());
        Err(Error::new(code::plugin::MISSING_EXPORT, message)
            .hint(format!("it can be used only as: {}", self.exports())))
    }
}

/// Every loaded plugin, with no two sharing a name or a claim.
#[derive(Default)]
pub struct Catalog {
    plugins: BTreeMap<String, Arc<Plugin>>,
    /// The names of those that the site pins by `sha256`.
    pinned: BTreeSet<String>,
}

impl Catalog {
    /// The embedded plugins and those of `bundles`.
    pub fn new(bundles: Vec<Bundle>, events: &Events) -> Result<Self, Vec<Error>> {
        let mut catalog = Self::default();
        for (toml, wasm) in EMBEDDED {
            let mut plugin = Plugin::new(EMBEDDED_ORIGIN, toml, Cow::Borrowed(wasm))?;
            plugin.embedded = true;
            catalog.add(plugin, events)?;
        }
        let mut errors = Vec::new();
        for mut bundle in bundles {
            for (folder, files) in std::mem::take(&mut bundle.plugins) {
                let signer = bundle.signer.clone();
                let added = Plugin::new(&bundle.at(&folder).file, &files.toml, files.wasm.into())
                    .and_then(|plugin| catalog.add(Plugin { signer, ..plugin }, events));
                errors.extend(added.err());
            }
        }
        errors.extend(catalog.double_claims());
        errors.is_empty().then_some(catalog).ok_or(errors)
    }

    fn add(&mut self, mut plugin: Plugin, events: &Events) -> Result<()> {
        let (name, at) = (plugin.name().to_owned(), Location::file(&plugin.origin));
        match self.plugins.get(&name) {
            Some(it) if it.descriptor == plugin.descriptor && it.wasm == plugin.wasm => {
                plugin.embedded = it.embedded;
            }
            Some(it) if it.embedded => {
                let message = match plugin.embedded {
                    true => format!("an older copy of `{name}` replaces the embedded one"),
                    false => format!(
                        "plugin `{name}` replaces the embedded one, and inherits none of its grants"
                    ),
                };
                events.warn(Error::new(code::plugin::REPLACED, message).at(&at));
            }
            Some(it) => {
                let message = format!("another plugin named `{name}` is loaded from {}", it.origin);
                return Err(Error::new(code::plugin::CONFLICT, message)
                    .at(&at)
                    .hint("remove or rename one of them"));
            }
            None => {}
        }
        self.plugins.insert(name, Arc::new(plugin));
        Ok(())
    }

    fn double_claims(&self) -> Vec<Error> {
        let mut owners = BTreeMap::new();
        let mut errors = Vec::new();
        for plugin in self.plugins() {
            // A waiter's claim has a dot and a source's has none, so one map serves both.
            let claims = &plugin.descriptor.claims;
            // An embedded waiter gives way to any that the user loads.
            let waits_for = claims
                .waiter
                .iter()
                .filter(|_| plugin.origin != EMBEDDED_ORIGIN);
            for claim in waits_for.chain(&claims.source) {
                let owner = *owners.entry(claim).or_insert(plugin.name());
                if owner != plugin.name() {
                    let message = format!(
                        "plugins `{owner}` and `{}` both claim `{claim}`",
                        plugin.name()
                    );
                    let hint = "drop one claim; a `wait.resources` entry can still choose a waiter with `plugin`";
                    let error = Error::new(code::plugin::CONFLICT, message).hint(hint);
                    errors.push(error.at(&Location::file(&plugin.origin)));
                }
            }
        }
        errors
    }

    /// Lets the waiters that `site` pins win over others that claim the same type.
    pub fn prefer_pinned(&mut self, site: &Site) {
        let pinned = site.grants.iter().filter(|(_, it)| it.sha256.is_some());
        self.pinned = pinned.map(|(name, _)| name.clone()).collect();
    }

    /// In order of name.
    pub fn plugins(&self) -> impl Iterator<Item = &Arc<Plugin>> {
        self.plugins.values()
    }

    /// The plugin that a site names for a role.
    pub fn named(&self, name: &str, role: Role) -> Result<&Arc<Plugin>> {
        let plugin = self.find(name)?;
        plugin.require(role).map(|()| plugin)
    }

    /// The plugin of this name.
    pub fn find(&self, name: &str) -> Result<&Arc<Plugin>> {
        self.plugins.get(name).ok_or_else(|| {
            let hint = match closest(name, self.plugins.keys().map(String::as_str)) {
                Some(other) => format!("did you mean `{other}`?"),
                None => format!("pass `--plugins DIR`, where DIR/{name}/ holds its plugin.toml"),
            };
            let message = format!("no plugin named `{name}` is loaded");
            Error::new(code::plugin::UNKNOWN, message).hint(hint)
        })
    }

    /// The waiter that an entry names, or else the one that claims its type. An entry that gives a
    /// `condition` has chosen the generic rule.
    pub fn waiter(
        &self,
        resource: &str,
        entry: Option<&WaitResource>,
    ) -> Option<Result<&Arc<Plugin>>> {
        if let Some(name) = entry.and_then(|entry| entry.plugin.as_ref()) {
            return Some(self.named(name, Role::Waiter));
        }
        let is_generic = entry.is_some_and(|entry| entry.condition.is_some());
        self.claimant(resource).filter(|_| !is_generic).map(Ok)
    }

    /// The waiter for `PLURAL.GROUP`: a pinned one before others, then one that the user loaded
    /// before an embedded one, then the one with the most specific claim.
    fn claimant(&self, resource: &str) -> Option<&Arc<Plugin>> {
        if pattern::is_built_in(resource) {
            return None;
        }
        self.plugins()
            .flat_map(|plugin| {
                let claims = plugin.descriptor.claims.waiter.iter();
                claims.map(move |claim| (claim, plugin))
            })
            .filter(|(claim, _)| pattern::matches(claim, resource))
            .max_by_key(|(claim, plugin)| {
                let is_pinned = self.pinned.contains(plugin.name());
                (
                    is_pinned,
                    plugin.origin != EMBEDDED_ORIGIN,
                    claim.trim_start_matches('*').len(),
                )
            })
            .map(|(_, plugin)| plugin)
    }

    /// The plugin that claims a source type.
    pub fn source_for(&self, kind: &str) -> Option<&Arc<Plugin>> {
        self.plugins()
            .find(|plugin| plugin.descriptor.claims.source.iter().any(|it| it == kind))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use manifest::Grant;

    const CERTIFICATES: &str = "certificates.cert-manager.io";

    /// The embedded plugins, and waiters with these names and claims.
    fn catalog(waiters: &[(&str, &str)]) -> Catalog {
        let mut catalog = Catalog::new(Vec::new(), &Events::silent()).unwrap();
        let wasm = catalog.find("operators").unwrap().wasm.clone();
        for (name, claim) in waiters {
            let toml = format!("name = '{name}'\nversion = '0.9.0'\nclaims.waiter = ['{claim}']");
            let plugin = Plugin::new("plugins", toml.as_bytes(), wasm.clone()).unwrap();
            catalog.add(plugin, &Events::silent()).unwrap();
        }
        assert_eq!(catalog.double_claims(), []);
        catalog
    }

    fn waiter<'a>(catalog: &'a Catalog, resource: &str) -> Option<&'a str> {
        catalog.claimant(resource).map(|plugin| plugin.name())
    }

    #[test]
    fn a_loaded_waiter_wins_over_the_embedded_one() {
        assert_eq!(waiter(&catalog(&[]), CERTIFICATES), Some("operators"));
        for claim in [CERTIFICATES, "*.cert-manager.io"] {
            let catalog = catalog(&[("mine", claim)]);
            assert_eq!(waiter(&catalog, CERTIFICATES), Some("mine"));
            assert_eq!(waiter(&catalog, "rollouts.argoproj.io"), Some("operators"));
        }
    }

    #[test]
    fn an_older_copy_replaces_the_embedded_plugin_and_its_claims() {
        let catalog = catalog(&[("operators", CERTIFICATES)]);
        assert_eq!(catalog.claimant(CERTIFICATES).unwrap().origin, "plugins");
        assert_eq!(waiter(&catalog, "rollouts.argoproj.io"), None);
    }

    #[test]
    fn a_pinned_waiter_wins_over_a_more_specific_claim() {
        let mut catalog = catalog(&[("wide", "*.example.org"), ("exact", "queues.example.org")]);
        assert_eq!(waiter(&catalog, "queues.example.org"), Some("exact"));
        let mut site = Site::default();
        let pin = Grant {
            sha256: Some(catalog.find("wide").unwrap().digest().into()),
            ..Grant::default()
        };
        site.grants.insert("wide".into(), pin);
        site.grants.insert("exact".into(), Grant::default());
        catalog.prefer_pinned(&site);
        assert_eq!(waiter(&catalog, "queues.example.org"), Some("wide"));
    }
}
