//! The typed site: one Manifest with every reference resolved and every default filled in.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};

use crate::{CrdPolicy, DriftSpec, Environment, Grant, Observer, PluginCall, ValuesFrom};
use diagnostics::{Error, Location};

/// An equality selector, or an object's labels.
pub type Labels = BTreeMap<String, String>;

/// A chart's Helm values.
pub type Values = Map<String, Value>;

/// What a Manifest document asks for.
#[derive(Debug, Clone, Default)]
pub struct Site {
    pub name: String,
    pub at: Location,
    /// Empty if releases have plain names.
    pub release_prefix: String,
    pub environment: Option<Environment>,
    pub groups: Vec<Group>,
    /// The charts that are switched off or to be uninstalled, each with its group's name.
    pub absent: Vec<(String, Arc<ChartDocument>)>,
    /// The labels that any chart asks of each namespace.
    pub namespace_labels: BTreeMap<String, Labels>,
    /// Other sites have the same name, so a release that it does not list may be theirs.
    pub shares_name: bool,
    /// The `Plugin` documents, by plugin name.
    pub grants: BTreeMap<String, Grant>,
    /// The gates of every chart.
    pub gates: Vec<PluginCall>,
    pub observers: Vec<Observer>,
    /// The Manifest's Deckhand substitutions that were never made.
    pub unrendered: Option<Error>,
}

impl Site {
    /// Every chart that becomes a release, in the order of the groups.
    pub fn charts(&self) -> impl Iterator<Item = &Arc<ChartDocument>> {
        self.groups.iter().flat_map(|group| &group.charts)
    }

    /// The same, each with its group's name.
    pub fn grouped_charts(&self) -> impl Iterator<Item = (&str, &Arc<ChartDocument>)> {
        let groups = self.groups.iter();
        groups.flat_map(|group| group.charts.iter().map(|chart| (&*group.name, chart)))
    }

    /// The name of the lock that its runs take: the prefix, or with none the Manifest's name.
    pub fn lock_name(&self) -> &str {
        if self.release_prefix.is_empty() {
            &self.name
        } else {
            &self.release_prefix
        }
    }

    /// The substitutions that were never made, in the selected charts and what lists them.
    pub fn unrendered(&self, is_selected: impl Fn(&ChartDocument) -> bool) -> Vec<Error> {
        let mut errors = Vec::from_iter(self.unrendered.clone());
        for group in &self.groups {
            let mut charts = group
                .charts
                .iter()
                .filter(|chart| is_selected(chart))
                .peekable();
            errors.extend(charts.peek().and(group.unrendered.clone()));
            errors.extend(charts.filter_map(|chart| chart.unrendered.clone()));
        }
        errors
    }

    /// What each chart of [`Self::charts`] follows. `sequence_all` is Armada's `--wait`.
    pub fn order(&self, sequence_all: bool) -> Vec<Follows> {
        let index: BTreeMap<&str, usize> = self
            .charts()
            .enumerate()
            .map(|(at, chart)| (chart.name.as_str(), at))
            .collect();
        let mut order = Vec::with_capacity(index.len());
        for group in &self.groups {
            let before_group = order.len();
            for chart in &group.charts {
                order.push(match &chart.needs {
                    Some(needs) if !sequence_all => Follows::Named(
                        needs
                            .iter()
                            .filter_map(|name| index.get(name.as_str()).copied())
                            .collect(),
                    ),
                    _ if sequence_all || group.sequenced => Follows::First(order.len()),
                    _ => Follows::First(before_group),
                });
            }
        }
        order
    }
}

/// A chart's predecessors, as positions in [`Site::charts`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Follows {
    /// The first so many charts. A count, because a list would be quadratic in the site's size.
    First(usize),
    Named(Vec<usize>),
}

/// A ChartGroup document.
#[derive(Debug, Clone, Default)]
pub struct Group {
    pub name: String,
    pub description: Option<String>,
    pub sequenced: bool,
    pub unrendered: Option<Error>,
    pub charts: Vec<Arc<ChartDocument>>,
}

/// A document's schema version, which selects its defaults.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Version {
    V1,
    #[default]
    V2,
}

/// A Chart document that becomes a release.
#[derive(Clone, Default)]
pub struct ChartDocument {
    /// `metadata.name`.
    pub name: String,
    pub at: Location,
    pub version: Version,
    /// `metadata.labels`, for selectors.
    pub labels: Labels,
    pub presence: Presence,
    /// The full Helm name, prefix included.
    pub release: String,
    pub namespace: String,
    /// The namespace is not created if it is missing.
    pub requires_namespace: bool,
    pub values_from: Vec<ValuesFrom>,
    /// Those of the document, until the engine has merged `values_from` under them.
    pub values: Arc<Values>,
    pub source: Source,
    /// `None` keeps the chart's own `charts/`; a list, even an empty one, replaces it.
    pub dependencies: Option<Vec<Arc<Dependency>>>,
    pub needs: Option<Vec<String>>,
    pub protected: Option<Protected>,
    /// One budget for purging, actions, Helm and waiting, before `--timeout` is applied.
    pub timeout: Duration,
    pub delete_timeout: Duration,
    pub wait: WaitSpec,
    pub drift: DriftSpec,
    pub crds: CrdPolicy,
    pub test: Test,
    /// Its own gates, beside the site's.
    pub gates: Vec<PluginCall>,
    pub install: Actions,
    pub upgrade: Actions,
    pub upgrade_options: UpgradeOptions,
    pub rollback_on_failure: bool,
    /// No document can name these: they come with the [`crate::SiteInput`].
    pub commands: Vec<HookCommand>,
    pub unrendered: Option<Error>,
}

impl ChartDocument {
    /// Its own source, and then that of each of its dependencies at any depth, once.
    pub fn sources(&self) -> Vec<&Source> {
        let (mut sources, mut seen) = (vec![&self.source], BTreeSet::new());
        let mut open = Vec::from_iter(self.dependencies.iter().flatten().rev());
        while let Some(dependency) = open.pop() {
            if seen.insert(&dependency.name) {
                sources.push(&dependency.source);
                open.extend(dependency.dependencies.iter().flatten().rev());
            }
        }
        sources
    }
}

/// Leaves the values out, since they hold secrets.
impl std::fmt::Debug for ChartDocument {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ChartDocument")
            .field("name", &self.name)
            .finish_non_exhaustive()
    }
}

/// Whether a chart's release should exist.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Presence {
    #[default]
    Installed,
    /// `enabled: false`: the release is left as it is.
    Disabled,
    /// `installed: false`.
    Uninstalled,
}

/// A program of the user's own, which runs before or after a chart on every apply.
#[derive(Debug, Clone, Default)]
pub struct HookCommand {
    pub is_after: bool,
    /// What messages call it, since its arguments may hold secrets.
    pub name: String,
    pub program: String,
    pub arguments: Vec<String>,
    pub folder: std::path::PathBuf,
    pub shows_output: bool,
}

impl std::fmt::Display for HookCommand {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            f,
            "{} hook `{}`",
            if self.is_after { "postsync" } else { "presync" },
            self.name
        )
    }
}

/// A Chart document that is embedded as a subchart.
#[derive(Debug, Clone, Default)]
pub struct Dependency {
    pub name: String,
    pub source: Source,
    pub dependencies: Option<Vec<Arc<Dependency>>>,
}

/// Where a chart comes from.
#[derive(Debug, Clone, Default)]
pub struct Source {
    pub at: Location,
    /// One of [`Source::BUILT_IN`], or a type that a plugin claims.
    pub kind: String,
    pub location: String,
    /// `.` when not given.
    pub subpath: String,
    pub reference: Option<String>,
    pub proxy_server: Option<String>,
    pub auth_method: Option<String>,
    /// Lower-case hex.
    pub sha256: Option<String>,
    /// Settings for a source plugin; null when not given.
    pub with: Value,
}

impl Source {
    /// The types that need no plugin.
    pub const BUILT_IN: [&str; 5] = ["git", "tar", "local", "oci", "manifests"];

    pub fn is_built_in(&self) -> bool {
        Self::BUILT_IN.contains(&self.kind.as_str())
    }
}

/// A chart's `protected` key.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Protected {
    pub continue_processing: bool,
}

/// What to wait for.
#[derive(Debug, Clone, Default)]
pub struct WaitSpec {
    pub labels: Labels,
    /// The version's defaults are already merged in.
    pub resources: Vec<WaitResource>,
    /// The keys of `wait.resources` when it is a mapping, including the types that it switches off.
    pub listed_types: Vec<String>,
    pub native: bool,
    pub give_up_after: Option<Duration>,
}

/// One entry of `wait.resources`.
#[derive(Debug, Clone, Default)]
pub struct WaitResource {
    pub at: Location,
    /// `pod`, `job`, `deployment`, `daemonset`, `statefulset`, or `PLURAL.GROUP`.
    pub kind: String,
    /// False for an entry that the user wrote.
    pub is_default: bool,
    pub name: Option<String>,
    /// The entry's own labels, which overlay [`WaitSpec::labels`].
    pub labels: Labels,
    pub required: bool,
    pub min_ready: Option<MinReady>,
    pub allow_async_updates: bool,
    /// The condition that means ready, in place of `Ready`.
    pub condition: Option<String>,
    pub plugin: Option<String>,
    /// Settings for the waiter; null when not given.
    pub with: Value,
}

/// How many of a controller's pods must be ready.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MinReady {
    Count(u32),
    Percent(u32),
}

/// A chart's tests. The group's `test_charts` is already merged in.
#[derive(Debug, Clone, Default)]
pub struct Test {
    pub enabled: bool,
    pub timeout: Duration,
    pub cleanup: bool,
}

/// Switches of an upgrade.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct UpgradeOptions {
    pub no_hooks: bool,
    pub force: bool,
    pub recreate_pods: bool,
}

/// The plugin calls around an install or an upgrade, in order.
#[derive(Debug, Clone, Default)]
pub struct Actions {
    pub pre: Vec<Action>,
    pub post: Vec<Action>,
}

/// One plugin call. Armada's `update`, `delete` and `create` keys become one call of
/// `update-actions`, ahead of those under `run`.
#[derive(Debug, Clone, Default)]
pub struct Action {
    pub at: Location,
    pub plugin: String,
    /// Null when not given.
    pub with: Value,
    pub timeout: Option<Duration>,
}
