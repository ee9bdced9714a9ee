//! Prepares a site: everything that can be checked or fetched before the first change.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use cluster::{KubeObject, locked};
use diagnostics::{Error, EventKind, Result};
use fetch::source::{self, Fetched};
use manifest::{ChartDocument, Follows, Site};
use plugin::{Plugins, bundle};
use release::{Content, Desired, Release, ReleaseId, ReleaseQuery, SiteOwner, Status};

use crate::connection::{Connection, RunContext};
use crate::output::{ChartResult, Summary};
use crate::request::{ApplyOptions, SiteRequest};

/// A site that is ready to be applied, planned or checked.
pub struct PreparedSite {
    pub site: Site,
    pub options: ApplyOptions,
    pub order: Vec<Follows>,
    /// One for each of [`Site::charts`]; `None` where it is not selected.
    pub targets: Vec<Option<Target>>,
    pub plugins: Plugins,
    pub connection: Arc<Connection>,
}

/// A selected chart, with the release that it asks for.
pub struct Target {
    pub chart: Arc<ChartDocument>,
    pub desired: Desired,
    pub timeout: Duration,
    /// Its result for as long as it has not started.
    pub result: ChartResult,
    /// A render from before the first write, with the revision and status that it follows.
    render: Mutex<Option<Render>>,
    crd_names: OnceLock<BTreeSet<String>>,
}

type Render = (Option<(u32, Status)>, Arc<Content>);

impl Target {
    pub fn keep_render(&self, over: Option<&Release>, content: Content) {
        *locked(&self.render) = Some((
            over.map(|over| (over.revision, over.status)),
            content.into(),
        ));
    }

    /// The render that was kept, if the release is still as it was then.
    pub fn take_render(&self, over: Option<&Release>) -> Option<Arc<Content>> {
        let (then, content) = locked(&self.render).take()?;
        (then == over.map(|over| (over.revision, over.status))).then_some(content)
    }

    /// The names of the CRDs in its `crds/` folders.
    pub fn crd_names(&self) -> &BTreeSet<String> {
        let shipped = || release::crds::shipped(&self.desired, &diagnostics::Events::silent());
        self.crd_names
            .get_or_init(|| shipped().iter().map(|crd| crd.name().to_owned()).collect())
    }

    /// The pipeline's first stage: the chart and its final values.
    pub fn new(
        chart: &Arc<ChartDocument>,
        group: &str,
        fetched: Fetched,
        timeout: Option<Duration>,
    ) -> Self {
        let timeout = timeout.unwrap_or(chart.timeout);
        Self {
            chart: Arc::clone(chart),
            desired: Desired {
                id: ReleaseId::of(chart),
                chart: fetched.chart,
                values: Arc::clone(&chart.values),
                version: chart.version,
            },
            timeout,
            render: Mutex::default(),
            crd_names: OnceLock::new(),
            result: ChartResult {
                download: fetched.elapsed,
                timeout,
                ..ChartResult::new(chart, group)
            },
        }
    }
}

/// Reads the site, checks plugins, fetches sources and reaches the cluster. Changes nothing.
pub async fn prepare(request: SiteRequest, cx: &RunContext) -> Result<PreparedSite, Vec<Error>> {
    let (site, options) = (request.input.load(&cx.events)?, request.options);
    let allow_unrendered = request.input.allow_unrendered;
    drop(request.input);
    let order = site.order(options.sequence_all);
    let chosen = request.selection.of(&site, &order)?;
    let charts = site.charts().zip(&chosen).filter(|pair| *pair.1);
    let charts: Vec<_> = charts.map(|pair| Arc::clone(pair.0)).collect();
    let unrendered = site.unrendered(|chart| charts.iter().any(|it| it.name == chart.name));
    if !allow_unrendered && !unrendered.is_empty() {
        return Err(unrendered);
    }
    unrendered.into_iter().for_each(|it| cx.events.warn(it));

    let RunContext {
        net,
        cache_dir,
        events,
        ..
    } = cx;
    // The operator names the plugins, whoever wrote the manifest.
    let own_net = net.clone().with_allowlist(Default::default());
    let opened = bundle::open(&request.plugins, &request.trust, &own_net, cache_dir, events).await?;
    let plugins =
        match Plugins::prepare(opened, &site, &charts, &cx.sandbox, net, cache_dir, events).await {
            Ok(plugins) => plugins,
            // All errors are reported together, as far as sources can be fetched with no plugin.
            Err(mut errors) => {
                let mut plain = charts;
                plain.retain(|chart| chart.sources().iter().all(|source| source.is_built_in()));
                let fetched = source::fetch_all(&plain, net, cache_dir, None, events).await;
                errors.extend(fetched.err().unwrap_or_default());
                return Err(errors);
            }
        };
    let fetched = source::fetch_all(&charts, net, cache_dir, Some(&plugins), events).await?;

    let connection = open(&site, &charts, cx).await?;
    plugins.connect(connection.cluster.clone(), connection.waits.clone());
    let mut fetched = fetched.into_iter();
    let targets = site
        .grouped_charts()
        .zip(chosen)
        .map(|((group, chart), chosen)| {
            let fetched = chosen.then(|| fetched.next())??;
            Some(Target::new(chart, group, fetched, options.timeout))
        });
    let prepared = PreparedSite {
        targets: targets.collect(),
        site,
        options,
        order,
        plugins,
        connection,
    };
    prepared.check_with_backend().map(|()| prepared)
}

/// Reaches the back end that holds the releases of these charts.
pub async fn open<'a>(
    site: &Site,
    charts: impl IntoIterator<Item = &'a Arc<ChartDocument>>,
    cx: &RunContext,
) -> Result<Arc<Connection>> {
    let query = ReleaseQuery::Site {
        release_prefix: &site.release_prefix,
        namespaces: &namespaces(charts),
    };
    cx.open(query).await
}

/// The namespaces that these charts deploy to, each once.
pub fn namespaces<'a>(charts: impl IntoIterator<Item = &'a Arc<ChartDocument>>) -> Vec<String> {
    let namespaces = charts.into_iter().map(|chart| chart.namespace.clone());
    Vec::from_iter(BTreeSet::from_iter(namespaces))
}

impl PreparedSite {
    pub fn selected(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().flatten()
    }

    pub fn owner(&self) -> SiteOwner {
        SiteOwner::new(&self.site.release_prefix, &self.site.name)
    }

    pub fn lock_id(&self) -> String {
        self.connection.lock_id(&self.site.release_prefix)
    }

    /// The summary of a run in which no chart has started.
    pub fn summary(&self) -> Summary {
        Summary {
            manifest: self.site.name.clone(),
            backend: self.connection.releases().name(),
            charts: self
                .selected()
                .map(|target| target.result.clone())
                .collect(),
            ..Summary::default()
        }
    }

    /// Reads every selected release in bulk.
    pub async fn prefetch(&self) -> Result<()> {
        let ids = Vec::from_iter(self.selected().map(|target| target.desired.id.clone()));
        let prefetch = self.connection.releases().prefetch(&ids);
        self.connection.unless_stopped(prefetch).await
    }

    /// Announces how many charts there are to go through.
    pub fn announce(&self) {
        let charts = self.selected().count();
        self.connection.events.emit(EventKind::Planned { charts });
    }

    fn check_with_backend(&self) -> Result<(), Vec<Error>> {
        let check = |Target { chart, desired, .. }: &Target| {
            let events = self.connection.events.for_chart(&chart.name);
            release::learn_defaults(&desired.chart, events.redactor());
            let refused = self.connection.releases().check(desired, &events).err()?;
            Some(
                refused
                    .at(&chart.at)
                    .context(format_args!("chart `{}`", chart.name)),
            )
        };
        let errors: Vec<Error> = self.selected().filter_map(check).collect();
        errors.is_empty().then_some(()).ok_or(errors)
    }
}
