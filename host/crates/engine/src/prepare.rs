//! Prepare: everything that can be checked or fetched before the first change.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::{ApplyOptions, ConnectOptions, Connection, PluginPlaces};
use diagnostics::{Error, Events, Result, code};
use fetch::net::Net;
use fetch::source::{self, Fetched, PluginSources};
use manifest::{Follows, Site};
use plugin::{Plugins, bundle};
use release::{Desired, ReleaseId, ReleaseQuery, SiteOwner};

/// Everything that a run is made from.
pub struct Request<'a> {
    pub site: Site,
    pub options: ApplyOptions,
    pub plugins: PluginPlaces,
    pub connect: ConnectOptions,
    pub net: &'a Net,
    pub cache_dir: &'a Path,
}

/// A run that is ready to start.
pub struct Prepared {
    pub(super) site: Site,
    pub(super) options: ApplyOptions,
    pub(super) order: Vec<Follows>,
    /// One for each of [`Site::charts`]; `None` where it is not selected.
    pub(super) targets: Vec<Option<Target>>,
    pub(super) plugins: Plugins,
    pub(super) connection: Connection,
    pub(super) owner: SiteOwner,
    pub(super) lock_id: String,
}

/// A selected chart, fetched and assembled.
pub(super) struct Target {
    pub chart: Arc<manifest::ChartDocument>,
    pub group: String,
    pub desired: Desired,
    pub download: Duration,
    pub timeout: Duration,
}

/// Checks plugins, fetches sources and reaches the cluster. Changes nothing.
pub async fn prepare(
    request: Request<'_>,
    cancel: &CancellationToken,
    events: &Events,
) -> Result<Prepared, Vec<Error>> {
    let order = request.site.order(request.options.sequence_all);
    let chosen = request.options.selection.of(&request.site, &order)?;
    let charts: Vec<_> = request
        .site
        .charts()
        .zip(&chosen)
        .filter(|pair| *pair.1)
        .map(|pair| Arc::clone(pair.0))
        .collect();
    let (plugins, fetched) = gather(&request, &charts, events).await?;

    let Request {
        site,
        options,
        connect,
        ..
    } = request;
    let subject = ReleaseQuery::Site {
        release_prefix: &site.release_prefix,
        namespaces: &namespaces(&charts),
    };
    let connection = Connection::open(&connect, subject, cancel, events).await?;
    plugins.connect(connection.cluster.clone(), connection.engine.clone());

    let mut fetched = fetched.into_iter();
    let grouped = site
        .groups
        .iter()
        .flat_map(|group| group.charts.iter().map(move |chart| (group, chart)));
    let targets = grouped.zip(chosen).map(|((group, chart), chosen)| {
        let Fetched {
            chart: files,
            elapsed,
        } = chosen.then(|| fetched.next())??;
        Some(Target {
            desired: Desired {
                id: release_id(chart),
                chart: files,
                values: Arc::clone(&chart.values),
                version: chart.version,
            },
            chart: Arc::clone(chart),
            group: group.name.clone(),
            download: elapsed,
            timeout: options.timeout.unwrap_or(chart.timeout),
        })
    });
    let targets = targets.collect();
    let owner = SiteOwner::new(&site.release_prefix, &site.name);
    let lock_id = connection.lock_id(&site.release_prefix);
    let prepared = Prepared {
        site,
        options,
        order,
        targets,
        plugins,
        connection,
        owner,
        lock_id,
    };
    prepared.check_with_backend()?;
    Ok(prepared)
}

/// The plugins and the charts, or every error of both.
async fn gather(
    request: &Request<'_>,
    charts: &[Arc<manifest::ChartDocument>],
    events: &Events,
) -> Result<(Plugins, Vec<Fetched>), Vec<Error>> {
    let Request {
        site,
        plugins: places,
        net,
        cache_dir,
        ..
    } = request;
    let entries = bundle::open(&places.locations, &places.trust, net, cache_dir, events).await?;
    match Plugins::prepare(entries, site, charts, net, cache_dir, events).await {
        Ok(plugins) => {
            let fetched = source::fetch_all(charts, net, cache_dir, &plugins, events).await?;
            Ok((plugins, fetched))
        }
        Err(mut errors) => {
            let plain: Vec<_> = charts
                .iter()
                .filter(|chart| is_built_in(&chart.source, &chart.dependencies))
                .cloned()
                .collect();
            errors.extend(
                source::fetch_all(&plain, net, cache_dir, &NoPlugins, events)
                    .await
                    .err()
                    .into_iter()
                    .flatten(),
            );
            Err(errors)
        }
    }
}

fn is_built_in(
    source: &manifest::Source,
    dependencies: &Option<Vec<Arc<manifest::Dependency>>>,
) -> bool {
    ["git", "tar", "local", "oci"].contains(&source.kind.as_str())
        && dependencies
            .iter()
            .flatten()
            .all(|dependency| is_built_in(&dependency.source, &dependency.dependencies))
}

/// Stands in where no plugin is loaded.
struct NoPlugins;

#[async_trait]
impl PluginSources for NoPlugins {
    fn source_types(&self) -> Vec<String> {
        Vec::new()
    }

    async fn fetch(&self, source: &manifest::Source, _: &Events) -> Result<Vec<u8>> {
        Err(Error::new(
            code::run::INTERNAL,
            format!("no plugin is loaded for `{}` sources", source.kind),
        ))
    }
}

pub(super) fn release_id(chart: &manifest::ChartDocument) -> ReleaseId {
    ReleaseId {
        namespace: chart.namespace.clone(),
        name: chart.release.clone(),
    }
}

/// The namespaces that these charts deploy to, each once.
pub fn namespaces<'a>(
    charts: impl IntoIterator<Item = &'a Arc<manifest::ChartDocument>>,
) -> Vec<String> {
    charts
        .into_iter()
        .map(|chart| chart.namespace.clone())
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect()
}

impl Prepared {
    /// The plugins of this run, which know what they were used for.
    pub fn plugins(&self) -> &Plugins {
        &self.plugins
    }

    pub(super) fn selected(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().flatten()
    }

    /// Reads every selected release in bulk.
    pub(super) async fn prefetch(&self) -> Result<()> {
        let ids: Vec<ReleaseId> = self
            .selected()
            .map(|target| target.desired.id.clone())
            .collect();
        self.connection
            .unless_stopped(self.connection.backend.prefetch(&ids))
            .await
    }

    fn check_with_backend(&self) -> Result<(), Vec<Error>> {
        let Connection {
            backend, events, ..
        } = &self.connection;
        let check = |Target { chart, desired, .. }: &Target| {
            let refused = backend
                .check(desired, &events.for_chart(&chart.name))
                .err()?;
            Some(
                refused
                    .at(&chart.at)
                    .context(format_args!("chart `{}`", chart.name)),
            )
        };
        let errors: Vec<Error> = self.selected().filter_map(check).collect();
        if errors.is_empty() {
            Ok(())
        } else {
            Err(errors)
        }
    }
}
