//! Finds every fault of a plugin, its grant or its settings before the run changes anything.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;

use super::bundle::Opened;
use super::grant::{Denial, Permission};
use super::outside::parse_url;
use super::pattern::InvalidValue;
use super::plugin_set::{PluginSet, SitePlugin};
use super::sandbox::bindings::Needs;
use super::sandbox::limits::QUICK_CALL;
use super::sandbox::log::one_line;
use super::sandbox::{Compiled, Sandbox, Scope};
use super::uses::{self, Use};
use super::{Catalog, Plugin, Plugins, Role, pattern};
use diagnostics::{Error, Events, Result, code};
use fetch::{EnvRefusal, net::Net};
use manifest::{ChartDocument, Grant, Site};

impl Plugins {
    /// Loads the opened and the embedded plugins, and compiles and checks those that `charts` use.
    pub async fn prepare(
        Opened { bundles, vetted }: Opened,
        site: &Site,
        charts: &[Arc<ChartDocument>],
        sandbox: &Sandbox,
        net: &Net,
        cache_dir: &Path,
        events: &Events,
    ) -> Result<Self, Vec<Error>> {
        // No compile cache under `--trust`: native code is not signed, and runs outside the sandbox's checks.
        let cache_dir = (!vetted).then(|| cache_dir.to_owned());
        let mut catalog = Catalog::new(bundles, events)?;
        catalog.prefer_pinned(site);
        let set = PluginSet::new(catalog, site, sandbox.clone(), net, cache_dir);

        let (uses, mut errors) = uses::find(site, charts, &set.catalog);
        for (name, grant) in &site.grants {
            if let Err(InvalidValue { value, why }) = pattern::check(&grant.allow) {
                let message = format!("in the grant for plugin `{name}`, `{value}` {why}");
                errors.push(Error::new(code::plugin::BAD_GRANT, message).at(&grant.at));
            }
            match set.catalog.find(name) {
                Err(error) => events.warn(error.with_code(code::plugin::NOT_LOADED).at(&grant.at)),
                // Its pin is checked though it has no use yet: it is called for any type that it claims.
                Ok(plugin)
                    if !uses.contains_key(name.as_str())
                        && (!plugin.descriptor.claims.waiter.is_empty()
                            || !plugin.descriptor.claims.source.is_empty()) =>
                {
                    errors.extend(check_pin(plugin, grant).err());
                }
                Ok(_) => {}
            }
        }
        let check = |(name, uses)| check_plugin(&set, site, name, uses, events);
        let checked = join_all(uses.into_iter().map(check)).await;
        errors.extend(checked.into_iter().filter_map(Result::err).flatten());
        let plugins = Self(Arc::new(set));
        errors.is_empty().then_some(plugins).ok_or(errors)
    }
}

/// Checks one plugin's pin, and the settings and grants of each of its uses.
async fn check_plugin(
    set: &PluginSet,
    site: &Site,
    name: &str,
    uses: Vec<Use<'_>>,
    events: &Events,
) -> Result<(), Vec<Error>> {
    let member = set.member(name)?;
    let (plugin, grant) = (&member.plugin, site.grants.get(name));
    grant.map_or(Ok(()), |grant| check_pin(plugin, grant))?;

    // `plugin.toml` does not say which role needs which ask. So all must be granted only if the site
    // uses the plugin as an action, or in every role. Otherwise it needs what its `check` returns.
    let is_used = |role: &Role| uses.iter().any(|used| used.check.role() == *role);
    let (mut errors, mut missing) = (Vec::new(), Vec::new());
    if is_used(&Role::Action) || plugin.roles.iter().all(is_used) {
        missing = member.permissions.missing();
    }
    let mut unset = BTreeSet::new();
    for used in &uses {
        let compiled = set.compiled(member, events).await?;
        let wants = check_use(member, compiled, used, events).await;
        let wants = wants.map_err(|error| errors.push(error.at(used.at)));
        for want in wants.unwrap_or_default() {
            if member.permissions.check(&want).is_err() {
                missing.push(want);
            } else if let Permission::Env(name) = want
                && set.web.net.env().get(&name).is_none()
                && unset.insert(name.clone())
            {
                // Not an error: the plugin may do without it, or not be called in this run.
                let message = format!("plugin `{}` reads {name}, which is not set", plugin.name());
                events.warn(Error::new(code::plugin::WARNING, message).at(used.at));
            }
        }
    }
    if !missing.is_empty() {
        let (at, how) = match grant {
            Some(grant) => (Some(&grant.at), "in place of the present one"),
            None => (uses.first().map(|used| used.at), "to the site"),
        };
        let message = format!("plugin `{name}` needs more than the site has granted it");
        let hint = format!("if you trust the plugin with that, add the document above {how}");
        let mut error = Error::new(code::plugin::NOT_GRANTED, message).hint(hint);
        error.location = at.cloned();
        errors.push(error.details(member.permissions.document(name, &missing)));
    }
    errors.is_empty().then_some(()).ok_or(errors)
}

fn check_pin(plugin: &Plugin, grant: &Grant) -> Result<()> {
    let Some(pin) = grant.sha256.as_ref().filter(|pin| *pin != plugin.digest()) else {
        return Ok(());
    };
    let message = format!(
        "plugin `{}` is not the one that the site pins",
        plugin.name()
    );
    Err(Error::new(code::plugin::BAD_GRANT, message)
        .at(&grant.at)
        .details([
            format!("pinned: {pin}"),
            format!("loaded: {} ({})", plugin.digest(), plugin.origin),
        ])
        .hint("review the new plugin.wasm, and then update `sha256`"))
}

/// Checks one use's settings, and returns the permissions that they need. Fails for one that no
/// grant could give.
async fn check_use(
    member: &SitePlugin,
    compiled: &Compiled,
    used: &Use<'_>,
    events: &Events,
) -> Result<Vec<Permission>> {
    let refused = |why: String| {
        let message = format!(
            "plugin `{}` {}",
            member.plugin.name(),
            one_line(&why, events)
        );
        Error::new(code::plugin::SETTINGS, message)
    };
    let checked = compiled
        .check(&used.check, Scope::empty(QUICK_CALL, events))
        .await;
    let needs = checked.map_err(|error| error.with_code(code::plugin::SETTINGS))?;
    let mut wanted = wants(needs, used.namespace).map_err(refused)?;
    wanted.extend(used.want.clone());
    for want in &wanted {
        match member.permissions.check(want) {
            Err(refusal @ Denial::NotAsked) => return Err(refused(refusal.explain(want))),
            Err(refusal @ Denial::Env(why)) => {
                let error = refused(refusal.explain(want)).with_code(code::plugin::ENV_NOT_ALLOWED);
                return Err(error.hint(match why {
                    EnvRefusal::Credential => "give the plugin a variable of its own",
                    EnvRefusal::NotNamed => "under --trust and on the server, a grant is not enough: if the site may use this variable, name it with --allow-env",
                }));
            }
            Err(refusal @ Denial::Url) => {
                let error = refused(refusal.explain(want)).with_code(code::run::NOT_ALLOWED);
                return Err(error.hint(
                    "if posted sites may reach it, start the server with --allow-url PREFIX",
                ));
            }
            Ok(()) | Err(Denial::NotGranted) => {}
        }
    }
    Ok(wanted)
}

/// A `check`'s answer as permissions. Wildcards are refused, or they would end up in the Plugin
/// document that the operator is told to paste.
pub(super) fn wants(needs: Needs, own_namespace: &str) -> Result<Vec<Permission>, String> {
    let malformed = |name: &str| format!("says that it needs `{name}`, which is not a valid name");
    let mut wants = Vec::new();
    for need in needs.kube {
        let namespace = need
            .namespace
            .as_deref()
            .filter(|name| *name != own_namespace);
        let mut names = need
            .verbs
            .iter()
            .map(String::as_str)
            .chain(namespace)
            .chain(Some(&*need.resource_type).filter(|it| *it != pattern::POD_LOG));
        if let Some(name) = names.find(|name| !pattern::is_type(name)) {
            return Err(malformed(name));
        }
        if need.resource_type != pattern::POD_LOG && pattern::is_short_name(&need.resource_type) {
            let (name, why) = (&need.resource_type, pattern::SHORT_NAME);
            return Err(format!("says that it needs `{name}`, which {why}"));
        }
        wants.extend(
            need.verbs
                .iter()
                .map(|verb| Permission::kube(verb, &need.resource_type, namespace)),
        );
    }
    for url in needs.urls {
        let url = parse_url(&url).map_err(|fault| format!("needs a URL, but {}", fault.message))?;
        if pattern::host_of(&url).contains('*') {
            return Err(malformed(&pattern::host_of(&url)));
        }
        wants.push(Permission::Http(url));
    }
    for name in needs.env {
        if !pattern::is_variable(&name) {
            return Err(malformed(&name));
        }
        wants.push(Permission::Env(name));
    }
    Ok(wants)
}
