//! Finds each place where a manifest calls for a plugin.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::calls::{settings, source_call};
use super::grant::Permission;
use super::sandbox::SettingsCheck;
use super::{Catalog, Plugin, Role, pattern};
use diagnostics::{Error, Location, Result, code};
use manifest::{ChartDocument, WaitResource};

/// One place where the manifest calls for a plugin.
pub struct Use<'a> {
    pub at: &'a Location,
    pub namespace: &'a str,
    pub check: SettingsCheck,
    /// A permission that the use itself needs, whatever the plugin says.
    pub want: Option<Permission>,
}

/// The uses of each plugin by its name, and an error for each use that has no plugin.
pub fn find<'a>(
    charts: &'a [Arc<ChartDocument>],
    catalog: &'a Catalog,
) -> (BTreeMap<&'a str, Vec<Use<'a>>>, Vec<Error>) {
    let (mut uses, mut errors) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    let mut sources = BTreeSet::new();
    for chart in charts {
        let namespace = chart.namespace.as_str();
        let mut add = |plugin: Result<&'a Arc<Plugin>>, at, check, want| match plugin {
            Ok(plugin) => uses.entry(plugin.name()).or_default().push(Use {
                at,
                namespace,
                check,
                want,
            }),
            Err(error) => errors.push(error.at(at)),
        };
        for hooks in [&chart.install, &chart.upgrade] {
            for action in hooks.pre.iter().chain(&hooks.post) {
                let plugin = catalog.named(&action.plugin, Role::Action);
                let check = SettingsCheck::Action(settings(&action.with));
                add(plugin, &action.at, check, None);
            }
        }
        for entry in &chart.wait.resources {
            if let Some(plugin) = waiter(entry, catalog) {
                let check = SettingsCheck::Waiter(settings(&entry.with));
                // A waiter needs a grant to see one of Kubernetes' own types, but not a custom one.
                let get = Permission::kube("get", &entry.kind, None);
                let want = pattern::is_built_in(&entry.kind).then_some(get);
                add(plugin, &entry.at, check, want);
            }
        }
        for source in chart.sources() {
            // Many charts may share one dependency.
            if sources.insert(std::ptr::from_ref(source))
                && let Some(plugin) = catalog.source_for(&source.kind)
            {
                let check = SettingsCheck::Source(source_call(source));
                add(Ok(plugin), &source.at, check, None);
            }
        }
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
