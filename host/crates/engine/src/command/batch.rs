//! What `test`, `delete` and `rollback` share: a few installed releases, handled in turn.

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use diagnostics::{Error, EventKind, Result, closest, code};
use manifest::{ChartDocument, Protected, Site, Test};
use release::{Release, ReleaseId, ReleaseQuery, SiteOwner};
use tokio::time::Instant;

use crate::connection::{Connection, RunContext, Writer};
use crate::output::{ChartResult, Outcome, Summary};
use crate::progress::ChartProgress;
use crate::request::{NamedReleases, Releases};
use crate::site_backend;

/// The timeout of a release that no chart document describes.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The releases that a command handles, in order.
pub struct ReleaseBatch {
    pub connection: Arc<Connection>,
    /// `None` if the releases were asked for by name.
    pub site: Option<Site>,
    pub items: Vec<BatchItem>,
}

pub struct BatchItem {
    pub chart: Arc<ChartDocument>,
    group: String,
    /// The name of the lock to take for it.
    lock_name: String,
    /// The site that lists it, unless it was asked for by name.
    pub site: Option<SiteOwner>,
}

/// Reaches the back end that holds the named releases, and lists all that is installed there.
pub async fn installed(
    named: &NamedReleases,
    cx: &RunContext,
) -> Result<(Arc<Connection>, Vec<Release>)> {
    let names = &named.names;
    let namespaces = named.namespace.as_ref().map(std::slice::from_ref);
    let connection = cx
        .unless_stopped(cx.open(ReleaseQuery::Named { names, namespaces }))
        .await?;
    let installed = cx.unless_stopped(connection.list(namespaces)).await?;
    Ok((connection, installed))
}

impl ReleaseBatch {
    /// Every release of a site, in its order, or those that are named. A name that is not
    /// installed is an error if `required`, and is otherwise passed over, as Armada's `delete` does.
    pub async fn open(
        releases: Releases,
        required: bool,
        cx: &RunContext,
    ) -> Result<Self, Vec<Error>> {
        let (site, selection) = match releases {
            Releases::OfSite(input, selection) => (input.load(&cx.events)?, selection),
            Releases::Named(named) => return Ok(Self::named(&named, required, cx).await?.0),
        };
        let chosen = selection.of(&site, &site.order(false))?;
        let items =
            site.grouped_charts()
                .zip(chosen)
                .filter(|pair| pair.1)
                .map(|((group, chart), _)| BatchItem {
                    chart: Arc::clone(chart),
                    group: group.to_owned(),
                    lock_name: site.lock_name().to_owned(),
                    site: Some(SiteOwner::of(&site)),
                });
        Ok(Self {
            connection: cx
                .unless_stopped(site_backend::open(&site, site.charts(), cx))
                .await?,
            items: items.collect(),
            site: Some(site),
        })
    }

    /// The named releases, each with default settings, and their latest revisions.
    pub async fn named(
        named: &NamedReleases,
        required: bool,
        cx: &RunContext,
    ) -> Result<(Self, Vec<Release>)> {
        let (connection, installed) = installed(named, cx).await?;
        let mut found = Vec::new();
        for name in &named.names {
            match Vec::from_iter(installed.iter().filter(|release| release.id.name == *name))
                .as_slice()
            {
                [] if required => return Err(not_found(name, &installed)),
                [] => cx.events.info(format!("there is no release `{name}`")),
                [release] => found.push(Release::clone(release)),
                several => {
                    let message = format!("several releases are called `{name}`");
                    return Err(Error::new(code::release::NOT_FOUND, message)
                        .details(several.iter().map(|release| release.id.to_string()))
                        .hint("choose one with --namespace"));
                }
            }
        }
        let batch = Self {
            connection,
            site: None,
            items: found.iter().map(with_defaults).collect(),
        };
        Ok((batch, found))
    }

    /// Calls `handle` on each installed release under its lock. With `halt`, a failure ends the batch.
    pub async fn run(
        &self,
        halt: bool,
        handle: impl AsyncFn(&Writer, &BatchItem, Release, &mut ChartProgress) -> Result<Outcome>,
    ) -> Summary {
        let (began, mut summary) = (self.connection.began, self.begin());
        let mut first = 0;
        for items in self.items.chunk_by(|a, b| a.lock_name == b.lock_name) {
            let (range, prefix) = (first..first + items.len(), &self.items[first].lock_name);
            first = range.end;
            let visit = async |writer: &Writer| {
                visit(
                    writer,
                    items,
                    &mut summary.charts[range],
                    began,
                    halt,
                    &handle,
                )
                .await
            };
            let ended = self.connection.locked(prefix, visit).await;
            summary.errors.extend(ended.err());
            if !summary.errors.is_empty() || halt && summary.all_errors().next().is_some() {
                break;
            }
        }
        summary.elapsed = began.elapsed();
        summary
    }

    /// Like [`Self::run`], but takes no lock, so `handle` cannot write.
    pub async fn dry_run(
        &self,
        handle: impl AsyncFn(
            &Arc<Connection>,
            &BatchItem,
            Release,
            &mut ChartProgress,
        ) -> Result<Outcome>,
    ) -> Summary {
        let (began, mut summary) = (self.connection.began, self.begin());
        let ended = visit(
            &self.connection,
            &self.items,
            &mut summary.charts,
            began,
            true,
            &handle,
        )
        .await;
        summary.errors.extend(ended.err());
        (summary.dry_run, summary.elapsed) = (true, began.elapsed());
        summary
    }

    fn begin(&self) -> Summary {
        self.connection.events.emit(EventKind::Planned {
            charts: self.items.len(),
        });
        Summary {
            manifest: self
                .site
                .as_ref()
                .map(|site| site.name.clone())
                .unwrap_or_default(),
            backend: self.connection.releases().name(),
            charts: self
                .items
                .iter()
                .map(|item| ChartResult::new(&item.chart, &item.group))
                .collect(),
            ..Summary::default()
        }
    }
}

async fn visit<C: Deref<Target = Connection>>(
    connection: &C,
    items: &[BatchItem],
    rows: &mut [ChartResult],
    began: Instant,
    halt: bool,
    handle: &impl AsyncFn(&C, &BatchItem, Release, &mut ChartProgress) -> Result<Outcome>,
) -> Result<()> {
    for (item, row) in items.iter().zip(rows) {
        let id = ReleaseId::of(&item.chart);
        let latest = connection
            .unless_stopped(async { Ok::<_, Error>(connection.releases().observe(&id).await) })
            .await?;
        let mut progress = ChartProgress::start(row.clone(), began, &connection.events);
        let ending = match latest {
            // Tiller finds a release by name alone, and one in another namespace is not this chart's.
            Ok(Some(release)) if release.id == id => {
                progress.result.revision = Some(release.revision);
                handle(connection, item, release, &mut progress).await
            }
            other => other.map(|_| progress.skip("not installed")),
        };
        *row = progress.finish(ending);
        connection.observers.chart_ended(row);
        if halt && row.error.is_some() {
            break;
        }
    }
    Ok(())
}

/// A release that no chart document describes.
pub fn with_defaults(Release { id, labels, .. }: &Release) -> BatchItem {
    let chart = ChartDocument {
        name: id.name.clone(),
        release: id.name.clone(),
        namespace: id.namespace.clone(),
        protected: labels.protected.then(Protected::default),
        timeout: DEFAULT_TIMEOUT,
        delete_timeout: DEFAULT_TIMEOUT,
        test: Test {
            enabled: true,
            timeout: DEFAULT_TIMEOUT,
            cleanup: false,
        },
        ..ChartDocument::default()
    };
    BatchItem {
        chart: Arc::new(chart),
        group: String::new(),
        lock_name: labels
            .owner
            .as_ref()
            .map_or(&*id.name, SiteOwner::lock_name)
            .to_owned(),
        site: None,
    }
}

fn not_found(name: &str, installed: &[Release]) -> Error {
    let names = || installed.iter().map(|release| release.id.name.as_str());
    let prefixed = names().find(|full| full.ends_with(&format!("-{name}")));
    let hint = match prefixed.or_else(|| closest(name, names())) {
        Some(full) => format!("did you mean `{full}`?"),
        None => "give the full name, prefix included; `armada-run releases` lists them".into(),
    };
    let message = format!("there is no release `{name}`");
    Error::new(code::release::NOT_FOUND, message).hint(hint)
}
