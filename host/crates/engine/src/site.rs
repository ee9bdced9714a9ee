//! Prepares a site: everything that can be checked or fetched before the first change.

use std::sync::Arc;

use diagnostics::{Error, EventKind, Events, Result, code};
use fetch::source::{self, Fetched, SourcePins};
use manifest::{ChartDocument, Follows, Site};
use plugin::{Plugins, bundle};
use release::{ReleaseId, SiteOwner};

use crate::connection::{Connection, RunContext};
use crate::output::Summary;
use crate::request::{ApplyOptions, SiteRequest};
use crate::site_backend::{bind, choose_backend};
pub use crate::target::Target;
use crate::values::{self, Secrets, ValuesReader};

/// A site with its charts and values.
pub struct FetchedSite {
    pub site: Site,
    pub options: ApplyOptions,
    pub allow_unrendered: bool,
    pub order: Vec<Follows>,
    /// One for each of [`Site::charts`]; `None` where it is not selected.
    pub targets: Vec<Option<Target>>,
    /// The selected releases that have `installed: false`, in the order in which they go.
    pub uninstall: Vec<ReleaseId>,
    pub plugins: Plugins,
}

/// A site that is ready to be applied, planned or checked.
pub struct PreparedSite {
    pub fetched: FetchedSite,
    pub connection: Arc<Connection>,
}

impl std::ops::Deref for PreparedSite {
    type Target = FetchedSite;

    fn deref(&self) -> &FetchedSite {
        &self.fetched
    }
}

/// Reads the site, checks plugins, fetches sources and reaches the cluster. Changes nothing.
pub async fn prepare(request: SiteRequest, cx: &RunContext) -> Result<PreparedSite, Vec<Error>> {
    let (fetched, (bound, cluster)) = fetch(request, cx, async |site| {
        let bound = bind(site, cx)?;
        bound.cluster().await.map(|cluster| (bound, cluster))
    })
    .await?;
    let charts = fetched.targets.iter().flatten().map(|it| &it.chart);
    let connection = choose_backend(&fetched.site, charts, cluster, &bound).await?;
    fetched
        .plugins
        .connect(connection.cluster.clone(), connection.waits.clone());
    let prepared = PreparedSite {
        fetched,
        connection,
    };
    prepared.check_with_backend().map(|()| prepared)
}

/// Like [`prepare`], without the cluster. `meanwhile` runs while charts are fetched and files decrypted.
pub async fn fetch<T>(
    mut request: SiteRequest,
    cx: &RunContext,
    meanwhile: impl AsyncFnOnce(&Site) -> Result<T>,
) -> Result<(FetchedSite, T), Vec<Error>> {
    let site = request.input.load(&cx.events)?;
    let allow_unrendered = request.input.allow_unrendered;
    request.input = Default::default();
    let order = site.order(request.options.sequence_all);
    let chosen = request.selection.of(&site, &order)?;
    let charts = site.charts().zip(&chosen).filter(|pair| *pair.1);
    let charts: Vec<_> = charts.map(|pair| Arc::clone(pair.0)).collect();
    let unrendered = site.unrendered(|chart| charts.iter().any(|it| it.name == chart.name));
    if !allow_unrendered && !unrendered.is_empty() {
        return Err(unrendered);
    }
    unrendered.into_iter().for_each(|it| cx.events.warn(it));

    let reader = ValuesReader {
        site: &site,
        allow_unrendered,
        secrets: Secrets::Required,
        net: &cx.net,
        events: &cx.events,
    };
    let rest = async {
        // A run whose plugins are not trusted never reaches the cluster.
        let opened = open_plugins(&request, cx).await?;
        let (fetching, other) = (fetch_charts(opened, &site, &charts, cx), meanwhile(&site));
        let ((plugins, fetched), other) = tokio::try_join!(fetching, async { Ok(other.await) })?;
        Ok::<_, Vec<Error>>((plugins, fetched, other?))
    };
    // Errors in the values are reported first, then those in the charts, then that of `meanwhile`.
    let (values, rest) = tokio::try_join!(biased; reader.read(&charts), async { Ok(rest.await) })?;
    let (plugins, fetched, outcome) = rest?;
    let values = values::supply_early(values, &charts, &plugins, &cx.events).await?;
    let mut parts = fetched.into_iter().zip(values);
    let targets = site
        .grouped_charts()
        .zip(chosen)
        .map(|((group, chart), chosen)| {
            let (fetched, values) = chosen.then(|| parts.next())??;
            Some(
                Target::new(chart, group, fetched, request.options.timeout)
                    .with_values(values, cx.events.redactor()),
            )
        });
    let mut uninstall = Vec::from_iter(request.selection.uninstalled(&site).map(ReleaseId::of));
    uninstall.reverse();
    let fetched = FetchedSite {
        targets: targets.collect(),
        site,
        options: request.options,
        allow_unrendered,
        order,
        uninstall,
        plugins,
    };
    Ok((fetched, outcome))
}

/// Loads the request's plugins, and checks how `charts` use them.
pub async fn plugins(
    request: &SiteRequest,
    site: &Site,
    charts: &[Arc<ChartDocument>],
    cx: &RunContext,
) -> Result<Plugins, Vec<Error>> {
    let opened = open_plugins(request, cx).await?;
    Plugins::prepare(
        opened,
        site,
        charts,
        &cx.sandbox,
        &cx.net,
        &cx.cache_dir,
        &cx.events,
    )
    .await
}

async fn open_plugins(
    request: &SiteRequest,
    cx: &RunContext,
) -> Result<bundle::Opened, Vec<Error>> {
    // The allowlist limits what a site names, and it is the operator who names the plugins.
    let own_net = cx.net.clone().with_allowlist(Default::default());
    bundle::open(
        &request.plugins,
        &request.trust,
        &own_net,
        &cx.cache_dir,
        &cx.events,
    )
    .await
}

async fn fetch_charts(
    opened: bundle::Opened,
    site: &Site,
    charts: &[Arc<ChartDocument>],
    cx: &RunContext,
) -> Result<(Plugins, Vec<Fetched>), Vec<Error>> {
    let RunContext {
        net,
        cache_dir,
        events,
        ..
    } = cx;
    let pins = SourcePins::of(site, net.allowlist())?;
    match Plugins::prepare(opened, site, charts, &cx.sandbox, net, cache_dir, events).await {
        Ok(plugins) => {
            cx.observers.start(site, &plugins, events);
            let fetched =
                source::fetch_all(charts, net, cache_dir, Some(&plugins), &pins, events).await?;
            Ok((plugins, fetched))
        }
        // All errors are reported together, as far as sources can be fetched with no plugin.
        Err(mut errors) => {
            let mut plain = charts.to_vec();
            plain.retain(|chart| chart.sources().iter().all(|source| source.is_built_in()));
            let fetched = source::fetch_all(&plain, net, cache_dir, None, &pins, events).await;
            errors.extend(
                fetched
                    .err()
                    .into_iter()
                    .flatten()
                    .filter(|error| error.code != code::source::UNKNOWN_TYPE),
            );
            Err(errors)
        }
    }
}

impl PreparedSite {
    pub fn selected(&self) -> impl Iterator<Item = &Target> {
        self.targets.iter().flatten()
    }

    /// The selected charts, each with its position among all of the site's.
    pub fn selected_by_position(&self) -> impl Iterator<Item = (usize, &Target)> {
        let all = self.targets.iter().enumerate();
        all.filter_map(|(at, target)| Some((at, target.as_ref()?)))
    }

    pub fn owner(&self) -> SiteOwner {
        SiteOwner::of(&self.site)
    }

    pub fn lock_id(&self) -> String {
        self.connection.lock_id(self.site.lock_name())
    }

    /// The target with the values that can be read only at its turn, if it has any.
    pub async fn complete(&self, target: &Target, events: &Events) -> Result<Option<Target>> {
        if target.values.are_complete() {
            return Ok(None);
        }
        let Self {
            fetched,
            connection,
        } = self;
        let reader = ValuesReader {
            site: &fetched.site,
            allow_unrendered: fetched.allow_unrendered,
            secrets: Secrets::Required,
            net: &connection.net,
            events,
        };
        let values = connection
            .unless_stopped(reader.complete(&target.values, &connection.cluster))
            .await?;
        let values = values.supply(&target.chart, &fetched.plugins, true, events);
        let values = connection.unless_stopped(values).await?;
        Ok(Some(target.with_values(values, events.redactor())))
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
        let ids = Vec::from_iter(
            self.selected()
                .map(|target| &target.desired.id)
                .chain(&self.uninstall)
                .cloned(),
        );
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
