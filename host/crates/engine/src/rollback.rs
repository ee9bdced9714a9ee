//! Returning a release to an earlier revision without losing a volume claim.

use std::sync::Arc;
use std::time::Duration;

use super::connection::require;
use super::errand::Errand;
use super::ledger::Ledger;
use super::revision::{Revision, remark};
use super::{Connection, Outcome, Summary, restart};
use diagnostics::{Error, Phase, Result, code};
use manifest::{ChartDocument, WaitSpec};
use release::{Guard, Release, ReleaseLabels, Rollback};

/// Switches of [`rollback`].
#[derive(Debug, Clone, Copy, Default)]
pub struct RollbackOptions {
    /// Revision 0 is the one before the latest.
    pub to: Rollback,
    pub wait: bool,
    pub timeout: Option<Duration>,
}

impl RollbackOptions {
    fn revision_of(&self, release: &Release) -> Result<u32> {
        let revision = match self.to.revision {
            0 => release.revision.saturating_sub(1),
            asked => asked,
        };
        if (1..=release.revision).contains(&revision) {
            return Ok(revision);
        }
        let message = format!(
            "release {} is at revision {}, so it has no revision {revision}",
            release.id, release.revision
        );
        Err(Error::new(code::release::NOT_FOUND, message)
            .hint("`helm history` lists its revisions"))
    }
}

/// The `rollback` command. An error means that nothing was tried.
pub async fn rollback(
    connection: &Connection,
    installed: &[Release],
    name: &str,
    options: RollbackOptions,
) -> Result<Summary> {
    let release = require(installed, name)?;
    options.revision_of(release)?;
    let errand = Errand::of_releases([release]);
    let done = errand.go(connection, true, async |chart, release, ledger| {
        ledger.result.timeout = options.timeout.unwrap_or(chart.timeout);
        ledger.restart_clock();
        let revision = options.revision_of(&release)?;
        // With no manifest to say otherwise, wait for all of the release's own objects.
        let chart = Arc::new(ChartDocument {
            wait: WaitSpec {
                native: true,
                ..WaitSpec::default()
            },
            ..chart.clone()
        });
        let wait = options
            .wait
            .then(|| connection.engine.begin(chart, None, ledger.events.clone()));
        if let Some(wait) = &wait {
            connection.unless_stopped(wait.watch()).await?;
        }
        let mut restored = restore(
            connection,
            release,
            Rollback {
                revision,
                ..options.to
            },
            ledger,
        )
        .await?;
        ledger.result.reason = format!("to revision {revision}");
        if let Some(wait) = wait {
            ledger.enter(Phase::Waiting);
            restored
                .await_ready(connection, &wait, ledger.deadline)
                .await?;
        }
        Ok(Outcome::RolledBack)
    });
    Ok(done.await)
}

/// Writes an earlier revision as the next one. A rollback deletes what only the latest has, so its
/// volume claims are told to stay for as long as it takes.
pub(super) async fn restore(
    connection: &Connection,
    latest: Release,
    to: Rollback,
    ledger: &mut Ledger,
) -> Result<Revision> {
    ledger.enter(Phase::RollingBack);
    let events = &ledger.events;
    let latest = Revision::read(connection, latest, events).await?;
    let guard = Guard::over(&connection.cluster, latest.objects(), &latest.release.id).await?;
    guard.raise().await?;
    // If it fails, Tiller may still be at work, so the guard stays until a later write succeeds.
    let call = connection.call(ledger.left(), events);
    let mut release = connection
        .backend
        .rollback(&latest.release, to, &call)
        .await?;
    ledger.result.revision = Some(release.revision);
    // The new revision inherits the old one's marks, which speak of work that is long done.
    let ReleaseLabels {
        owner, protected, ..
    } = latest.release.labels;
    let renew = |labels: &mut ReleaseLabels| {
        *labels = ReleaseLabels {
            owner,
            protected,
            inputs: labels.inputs.take(),
            ..ReleaseLabels::default()
        }
    };
    remark(connection, &mut release, renew).await?;
    let restored = Revision::written(connection, release, events).await?;
    guard.lift(restored.objects(), &restored.release.id).await?;
    if to.recreate_pods && !connection.backend.recreates_pods() {
        restart::workloads(connection, &restored, events).await?;
    }
    Ok(restored)
}
