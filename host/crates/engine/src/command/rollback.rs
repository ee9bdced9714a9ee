//! `rollback`: returns a release to an earlier revision.

use std::sync::Arc;

use diagnostics::{Error, Events, Result, code};
use release::{Release, Rollback};

use super::batch::ReleaseBatch;
use crate::connection::{Connection, RunContext};
use crate::output::{Outcome, Summary};
use crate::request::{NamedReleases, RollbackOptions};
use crate::steps::{self, RollbackPlan};

pub async fn rollback(
    named: NamedReleases,
    options: RollbackOptions,
    cx: &RunContext,
) -> Result<Summary> {
    let (batch, releases) = ReleaseBatch::named(&named, true, cx).await?;
    for release in &releases {
        revision_of(release, options.to.revision)?;
    }
    if options.dry_run {
        let done = batch.dry_run(async |connection, _, release, progress| {
            let mut to = options.to;
            to.revision = revision_of(&release, to.revision)?;
            let plan = plan(connection, release, to, &progress.events).await?;
            progress.result.revision = Some(plan.latest.release.revision.saturating_add(1));
            (progress.result.reason, progress.result.data) =
                (format!("to revision {}", to.revision), plan.data);
            Ok(Outcome::RolledBack)
        });
        return Ok(done.await);
    }
    let done = batch.run(true, async |writer, item, release, progress| {
        let chart = &*item.chart;
        progress.result.timeout = options.timeout.unwrap_or(chart.timeout);
        progress.restart_clock();
        let (mut chart, mut to) = (chart.clone(), options.to);
        to.revision = revision_of(&release, to.revision)?;
        // With no site to say otherwise, wait for all of the release's own objects.
        chart.wait.native = true;
        let wait = writer
            .waits
            .begin(Arc::new(chart), None, progress.events.clone());
        if options.wait {
            writer.unless_stopped(wait.watch()).await?;
        }
        let mut restored = plan(writer, release, to, &progress.events)
            .await?
            .execute(writer, progress)
            .await?;
        progress.result.reason = format!("to revision {}", to.revision);
        if options.wait {
            steps::wait(writer, &mut restored, &wait, progress).await?;
            writer.mark_good(&mut restored.release).await?;
        }
        Ok(Outcome::RolledBack)
    });
    Ok(done.await)
}

async fn plan(
    connection: &Connection,
    latest: Release,
    to: Rollback,
    events: &Events,
) -> Result<RollbackPlan> {
    let plan = RollbackPlan::new(connection, latest, to, events).await?;
    if !to.force {
        plan.check_secrets(connection, events).await?;
    }
    Ok(plan)
}

/// The revision to return to. As in Helm, 0 is the one before the latest.
fn revision_of(release: &Release, asked: u32) -> Result<u32> {
    let (id, latest) = (&release.id, release.revision);
    let revision = if asked == 0 {
        latest.saturating_sub(1)
    } else {
        asked
    };
    if (1..=latest).contains(&revision) {
        return Ok(revision);
    }
    let message = format!("release {id} is at revision {latest}, so it has no revision {revision}");
    Err(Error::new(code::release::NOT_FOUND, message).hint("`helm history` lists its revisions"))
}
