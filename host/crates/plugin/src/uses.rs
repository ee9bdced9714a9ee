//! Finds each place where a manifest calls for a plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::calls::{settings, source_call};
use super::grant::Permission;
use super::sandbox::SettingsCheck;
use super::{Catalog, Plugin, Role, pattern};
use diagnostics::{Error, Location, Result, code};
use manifest::{ChartDocument, Source, WaitResource};

/// One place where the manifest calls for a plugin.
pub struct Use<'a> {
    pub at: &'a Location,
    pub namespace: &'a str,
    pub check: SettingsCheck,
    /// What the host itself must find granted.
    pub wants: Vec<Permission>,
}

/// The uses of each plugin, by name.
pub struct Uses<'a> {
    catalog: &'a Catalog,
    pub by_plugin: BTreeMap<&'a str, (&'a Plugin, Vec<Use<'a>>)>,
    pub errors: Vec<Error>,
}

impl<'a> Uses<'a> {
    pub fn of(charts: &'a [Arc<ChartDocument>], catalog: &'a Catalog) -> Self {
        let mut uses = Self {
            catalog,
            by_plugin: BTreeMap::new(),
            errors: Vec::new(),
        };
        let mut sources = BTreeSet::new();
        for chart in charts {
            let namespace = chart.namespace.as_str();
            let hooks = [&chart.install, &chart.upgrade];
            for action in hooks
                .into_iter()
                .flat_map(|it| it.pre.iter().chain(&it.post))
            {
                let check = SettingsCheck::Action(settings(&action.with));
                let plugin = catalog.named(&action.plugin, Role::Action);
                uses.add(
                    plugin,
                    Use {
                        at: &action.at,
                        namespace,
                        check,
                        wants: Vec::new(),
                    },
                );
            }
            for entry in &chart.wait.resources {
                uses.add_waiter(entry, namespace);
            }
            for source in chart.sources() {
                // Many charts may share one dependency.
                if sources.insert(std::ptr::from_ref(source)) {
                    uses.add_source(source, namespace);
                }
            }
        }
        uses
    }

    fn add(&mut self, plugin: Result<&'a Arc<Plugin>>, used: Use<'a>) {
        match plugin {
            Ok(plugin) => self
                .by_plugin
                .entry(plugin.name())
                .or_insert((plugin, Vec::new()))
                .1
                .push(used),
            Err(error) => self.errors.push(error.at(used.at)),
        }
    }

    fn add_waiter(&mut self, entry: &'a WaitResource, namespace: &'a str) {
        let resource = entry.kind.as_str();
        let Some(plugin) = self.catalog.waiter(resource, Some(entry)) else {
            if !entry.with.is_null() {
                let message = format!(
                    "`with` is for a plugin, but none waits for `{}` here",
                    entry.kind
                );
                let hint = "load the plugin that claims this type with `--plugins`, or name one with `plugin`";
                self.errors.push(
                    Error::new(code::plugin::UNKNOWN, message)
                        .at(&entry.at)
                        .hint(hint),
                );
            }
            return;
        };
        // Only custom resources are shown to a waiter for free.
        let wants = pattern::is_built_in(resource).then(|| Permission::kube("get", resource, None));
        let check = SettingsCheck::Waiter(settings(&entry.with));
        self.add(
            plugin,
            Use {
                at: &entry.at,
                namespace,
                check,
                wants: wants.into_iter().collect(),
            },
        );
    }

    fn add_source(&mut self, source: &'a Source, namespace: &'a str) {
        if let Some(plugin) = self.catalog.source_for(&source.kind) {
            let check = SettingsCheck::Source(source_call(source));
            self.add(
                Ok(plugin),
                Use {
                    at: &source.at,
                    namespace,
                    check,
                    wants: Vec::new(),
                },
            );
        }
    }
}
