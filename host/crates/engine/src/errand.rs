//! What `test`, `delete` and `rollback` share: a few installed releases, handled in turn.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::connection::prefix_of;
use super::ledger::Ledger;
use super::prepare::release_id;
use super::{ChartResult, Connection, Outcome, Summary};
use diagnostics::{EventKind, Result};
use manifest::{ChartDocument, Protected, Site, Test};
use release::Release;

/// The timeout of a release that no chart document describes.
pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);

/// The releases that a command handles, in order.
pub struct Errand {
    pub(super) manifest: String,
    pub(super) stops: Vec<Stop>,
}

/// One release of an [`Errand`].
pub(super) struct Stop {
    pub chart: Arc<ChartDocument>,
    pub group: String,
    pub release_prefix: String,
}

impl Errand {
    /// Every release of a manifest, in its order.
    pub fn of_site(site: &Site) -> Self {
        let stops = site.groups.iter().flat_map(|group| {
            group.charts.iter().map(|chart| Stop {
                chart: Arc::clone(chart),
                group: group.name.clone(),
                release_prefix: site.release_prefix.clone(),
            })
        });
        Self {
            manifest: site.name.clone(),
            stops: stops.collect(),
        }
    }

    /// Releases that were named without a manifest, each with default settings.
    pub(super) fn of_releases<'a>(releases: impl IntoIterator<Item = &'a Release>) -> Self {
        let stop = |release: &Release| Stop {
            chart: Arc::new(ChartDocument {
                name: release.id.name.clone(),
                release: release.id.name.clone(),
                namespace: release.id.namespace.clone(),
                protected: release.labels.protected.then(Protected::default),
                timeout: DEFAULT_TIMEOUT,
                delete_timeout: DEFAULT_TIMEOUT,
                test: Test {
                    enabled: true,
                    timeout: DEFAULT_TIMEOUT,
                    cleanup: false,
                },
                ..ChartDocument::default()
            }),
            group: String::new(),
            release_prefix: prefix_of(release).to_owned(),
        };
        Self {
            manifest: String::new(),
            stops: releases.into_iter().map(stop).collect(),
        }
    }

    /// Calls `handle` on each installed release under its lock. With `halt`, a failure ends the errand.
    pub(super) async fn go(
        &self,
        connection: &Connection,
        halt: bool,
        handle: impl AsyncFn(&ChartDocument, Release, &mut Ledger) -> Result<Outcome>,
    ) -> Summary {
        let began = Instant::now();
        let unstarted = |stop: &Stop| {
            let result = ChartResult::new(
                &stop.chart.name,
                &stop.group,
                &release_id(&stop.chart),
                stop.chart.timeout,
            );
            ChartResult {
                test_timeout: stop.chart.test.timeout,
                ..result
            }
        };
        let mut charts: Vec<ChartResult> = self.stops.iter().map(unstarted).collect();
        connection.events.emit(EventKind::Planned {
            charts: charts.len(),
        });
        let (mut rows, mut halted, mut errors) = (charts.iter_mut(), false, Vec::new());
        for stops in self
            .stops
            .chunk_by(|a, b| a.release_prefix == b.release_prefix)
        {
            let Some(first) = stops.first().filter(|_| !halted && errors.is_empty()) else {
                break;
            };
            let ended = connection.locked(&first.release_prefix, async |lock| {
                for (stop, row) in stops.iter().zip(&mut rows) {
                    connection.may_write(lock).await?;
                    let mut ledger = Ledger::open(row.clone(), began, &connection.events);
                    let ending = visit(connection, &stop.chart, &mut ledger, &handle).await;
                    *row = ledger.close(ending);
                    halted = halt && row.error.is_some();
                    if halted {
                        break;
                    }
                }
                Ok(())
            });
            errors.extend(ended.await.err());
        }
        let (manifest, backend) = (self.manifest.clone(), connection.backend.name());
        Summary {
            manifest,
            backend,
            elapsed: began.elapsed(),
            charts,
            errors,
            ..Summary::default()
        }
    }
}

async fn visit(
    connection: &Connection,
    chart: &ChartDocument,
    ledger: &mut Ledger,
    handle: &impl AsyncFn(&ChartDocument, Release, &mut Ledger) -> Result<Outcome>,
) -> Result<Outcome> {
    let id = release_id(chart);
    // Tiller finds a release by name alone, and one in another namespace is not this chart's.
    match connection
        .backend
        .observe(&id)
        .await?
        .filter(|release| release.id == id)
    {
        Some(release) => {
            ledger.result.revision = Some(release.revision);
            handle(chart, release, ledger).await
        }
        None => Ok(skip(ledger, "not installed")),
    }
}

/// Records why there is nothing to do.
pub(super) fn skip(ledger: &mut Ledger, reason: &str) -> Outcome {
    reason.clone_into(&mut ledger.result.reason);
    Outcome::Skipped
}
