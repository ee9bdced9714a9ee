//! Finds every fault of a plugin, its grant or its settings before the run changes anything.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use futures::future::join_all;

use super::bundle::Opened;
use super::grant::{Permission, Refusal};
use super::outside::parse_url;
use super::pattern::InvalidValue;
use super::registry::{PluginSet, SitePlugin};
use super::sandbox::bindings::Needs;
use super::sandbox::limits::QUICK_CALL;
use super::sandbox::log::one_line;
use super::sandbox::{Compiled, Sandbox, Scope};
use super::uses::{Use, Uses};
use super::{Catalog, Plugin, Plugins, pattern};
use diagnostics::{Error, Events, Location, Result, code};
use fetch::net::Net;
use manifest::{ChartDocument, Grant, Site};

impl Plugins {
    /// Loads the opened and the embedded plugins, and compiles and checks those that `charts` use.
    pub async fn prepare(
        Opened { entries, vetted }: Opened,
        site: &Site,
        charts: &[Arc<ChartDocument>],
        sandbox: &Sandbox,
        net: &Net,
        cache_dir: &Path,
        events: &Events,
    ) -> Result<Self, Vec<Error>> {
        // Cached native code is not what was signed, and any plugin's would run as the host.
        let cache_dir = (!vetted).then(|| cache_dir.to_owned());
        let registry = PluginSet::new(
            Catalog::new(entries, events)?,
            site,
            sandbox.clone(),
            net,
            cache_dir,
        );

        let Uses {
            by_plugin,
            mut errors,
            ..
        } = Uses::of(charts, &registry.catalog);
        errors.extend(misconfigured(site));
        unloaded(site, &registry.catalog).for_each(|warning| events.warn(warning));
        let checks = by_plugin
            .values()
            .map(|(plugin, uses)| vet(&registry, site, plugin, uses, events));
        errors.extend(
            join_all(checks)
                .await
                .into_iter()
                .filter_map(Result::err)
                .flatten(),
        );
        if errors.is_empty() {
            Ok(Self(Arc::new(registry)))
        } else {
            Err(errors)
        }
    }
}

fn misconfigured(site: &Site) -> impl Iterator<Item = Error> {
    site.grants.iter().filter_map(|(name, grant)| {
        let InvalidValue { value, why } = pattern::check(&grant.allow).err()?;
        let message = format!("in the grant for plugin `{name}`, `{value}` {why}");
        Some(Error::new(code::plugin::BAD_GRANT, message).at(&grant.at))
    })
}

fn unloaded<'a>(site: &'a Site, catalog: &'a Catalog) -> impl Iterator<Item = Error> + 'a {
    site.grants.iter().filter_map(|(name, grant)| {
        let mut warning = catalog.find(name).err()?.at(&grant.at);
        warning.code = code::plugin::NOT_LOADED;
        Some(warning)
    })
}

async fn vet(
    registry: &PluginSet,
    site: &Site,
    plugin: &Plugin,
    uses: &[Use<'_>],
    events: &Events,
) -> Result<(), Vec<Error>> {
    let member = registry.member(plugin)?;
    let grant = site.grants.get(plugin.name());
    grant.map_or(Ok(()), |grant| check_pin(plugin, grant))?;

    let (mut errors, mut missing) = (Vec::new(), member.permissions.missing());
    let mut unset = BTreeSet::new();
    for used in uses {
        let compiled = registry.compiled(member, events).await?;
        let wants = checked(member, compiled, used, events).await;
        let wants = wants.map_err(|error| errors.push(error.at(used.at)));
        for want in wants.unwrap_or_default() {
            if member.permissions.check(&want).is_err() {
                missing.push(want);
            } else if let Permission::Env(name) = want
                && registry.web.net.env().get(&name).is_none()
                && unset.insert(name.clone())
            {
                // Not an error: the plugin may do without it, or not be called in this run.
                let message = format!("plugin `{}` reads {name}, which is not set", plugin.name());
                events.warn(Error::new(code::plugin::WARNING, message).at(used.at));
            }
        }
    }
    if !missing.is_empty() {
        let fallback = Location::file(&plugin.origin);
        let at = grant
            .map(|it| &it.at)
            .or(uses.first().map(|it| it.at))
            .unwrap_or(&fallback);
        let verb = if grant.is_some() {
            "in place of the present one"
        } else {
            "to the manifest"
        };
        let message = format!(
            "plugin `{}` needs more than the site has granted it",
            plugin.name()
        );
        errors.push(
            Error::new(code::plugin::NOT_GRANTED, message)
                .at(at)
                .details(member.permissions.document(plugin.name(), &missing))
                .hint(format!(
                    "if you trust the plugin with that, add the document above {verb}"
                )),
        );
    }
    if errors.is_empty() {
        Ok(())
    } else {
        Err(errors)
    }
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

/// Checks one use's settings, and returns what they need, all of which the plugin asks for.
async fn checked(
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
    let needs = checked.map_err(|mut error| {
        error.code = code::plugin::SETTINGS;
        error
    })?;
    let mut wanted = wants(needs, used.namespace).map_err(refused)?;
    wanted.extend(used.wants.clone());
    for want in &wanted {
        if member.permissions.check(want) == Err(Refusal::NotAsked) {
            return Err(refused(Refusal::NotAsked.explain(want)));
        }
    }
    Ok(wanted)
}

/// A `check`'s answer in the host's terms. A wildcard here would end up in the document to paste.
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
            .chain([&*need.resource_type]);
        if let Some(name) = names.find(|name| !pattern::is_type(name)) {
            return Err(malformed(name));
        }
        if pattern::is_short_name(&need.resource_type) {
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
