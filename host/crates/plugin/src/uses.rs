//! Finds each place where a site calls for a plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::calls::settings;
use super::grant::Permission;
use super::sandbox::SettingsCheck;
use super::source::source_call;
use super::{Catalog, Plugin, Role, pattern};
use diagnostics::{Error, Location, Result, code};
use manifest::{ChartDocument, PluginCall, Presence, Site, ValuesOrigin, WaitResource};

type CheckOf = fn(String) -> SettingsCheck;

/// One place where the site calls for a plugin.
pub struct Use<'a> {
    pub at: &'a Location,
    /// Empty for a use that is not one chart's.
    pub namespace: &'a str,
    pub check: SettingsCheck,
    /// A permission that the use itself needs, whatever the plugin says.
    pub want: Option<Permission>,
}

/// The uses of each plugin by its name, and an error for each use that has no plugin.
pub fn find<'a>(
    site: &'a Site,
    charts: &'a [Arc<ChartDocument>],
    catalog: &'a Catalog,
) -> (BTreeMap<&'a str, Vec<Use<'a>>>, Vec<Error>) {
    let (mut uses, mut errors) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let mut add = |plugin: Result<&'a Arc<Plugin>>, at, namespace, check, want| match plugin {
        Ok(plugin) => uses.entry(plugin.name()).or_default().push(Use {
            at,
            namespace,
            check,
            want,
        }),
        Err(error) => errors.push(error.at(at)),
    };
    let mut calls: Vec<(&PluginCall, &str, CheckOf)> = Vec::new();
    for gate in &site.gates {
        calls.push((gate, "", SettingsCheck::Gate));
    }
    for observer in &site.observers {
        calls.push((&observer.call, "", SettingsCheck::Observer));
    }
    // The gates of a chart with `installed: false` review its deletion.
    for (_, chart) in site
        .absent
        .iter()
        .filter(|it| it.1.presence == Presence::Uninstalled)
    {
        for gate in &chart.gates {
            calls.push((gate, &chart.namespace, SettingsCheck::Gate));
        }
    }
    let mut sources = BTreeSet::new();
    for chart in charts {
        let namespace = chart.namespace.as_str();
        for gate in &chart.gates {
            calls.push((gate, namespace, SettingsCheck::Gate));
        }
        for item in &chart.values_from {
            if let ValuesOrigin::Plugin(call) = &item.origin {
                calls.push((call, namespace, SettingsCheck::ValueSource));
            }
        }
        for hooks in [&chart.install, &chart.upgrade] {
            for action in hooks.pre.iter().chain(&hooks.post) {
                let plugin = catalog.named(&action.plugin, Role::Action);
                let check = SettingsCheck::Action(settings(&action.with));
                add(plugin, &action.at, namespace, check, None);
            }
        }
        for entry in &chart.wait.resources {
            if let Some(plugin) = waiter(entry, catalog) {
                let check = SettingsCheck::Waiter(settings(&entry.with));
                // A waiter needs a grant to see one of Kubernetes' own types, but not a custom one.
                // An embedded one has nowhere to send what it sees.
                let is_embedded = plugin.as_ref().is_ok_and(|plugin| plugin.embedded);
                let get = Permission::kube("get", &entry.kind, None);
                let want = (pattern::is_built_in(&entry.kind) && !is_embedded).then_some(get);
                add(plugin, &entry.at, namespace, check, want);
            }
        }
        for source in chart.sources() {
            // Many charts may share one dependency.
            if sources.insert(std::ptr::from_ref(source))
                && let Some(plugin) = catalog.source_for(&source.kind)
            {
                let check = SettingsCheck::Source(source_call(source));
                add(Ok(plugin), &source.at, namespace, check, None);
            }
        }
    }
    for (call, namespace, check) in calls {
        let check = check(settings(&call.with));
        add(
            catalog.named(&call.plugin, check.role()),
            &call.at,
            namespace,
            check,
            None,
        );
    }
    (uses, errors)
}

/// The entry's waiter, which it must have if it has a `with`.
fn waiter<'a>(entry: &WaitResource, catalog: &'a Catalog) -> Option<Result<&'a Arc<Plugin>>> {
    let kind = &entry.kind;
    catalog.waiter(kind, Some(entry)).or_else(|| {
        let message = format!("`with` is for a plugin, but none waits for `{kind}` here");
        let hint =
            "load the plugin that claims this type with `--plugins`, or name one with `plugin`";
        (!entry.with.is_null()).then(|| Err(Error::new(code::plugin::UNKNOWN, message).hint(hint)))
    })
}
