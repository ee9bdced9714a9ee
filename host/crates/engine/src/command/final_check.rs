//! The final check: before `apply` succeeds, it looks at every selected release once more.
//!
//! A chart's `wait` only decides when the next chart may start. This covers what that leaves out,
//! and what broke while later charts ran. It changes nothing, so it causes no rollback.

use std::time::Duration;

use diagnostics::{Phase, Result};
use futures::future::join_all;
use tokio::sync::Semaphore;
use tokio::time::{Instant, timeout};

use super::plan::AT_ONCE;
use crate::connection::Writer;
use crate::drift::Refusal;
use crate::output::{ChartResult, Outcome, Summary};
use crate::pipeline::{self, ReleaseReconciler};
use crate::progress::ChartProgress;
use crate::revision::Revision;
use crate::site::{PreparedSite, Target};
use crate::steps::still_latest;

/// A release that takes longer is waiting for something, and makes room for the next.
const SLOT_TIME: Duration = Duration::from_secs(1);

/// Marks each chart that does not pass as failed.
pub async fn final_check(
    site: &PreparedSite,
    writer: &Writer,
    summary: &mut Summary,
) -> Result<()> {
    // Each release's turn made the same check, which holds if nothing has happened since.
    if !writer.waits.has_written_or_waited() && summary.charts.iter().all(was_only_observed) {
        return Ok(());
    }
    let since = Instant::now();
    site.prefetch().await?;
    writer.live.clear();
    // Only a few releases' objects are in memory at a time.
    let slots = &Semaphore::new(AT_ONCE);
    let charts = site.selected().zip(&mut summary.charts);
    let charts = charts.filter(|(_, result)| result.outcome != Outcome::Protected);
    let checks = charts.map(|(target, result)| async move {
        let slot = slots.acquire().await;
        let mut check = Box::pin(check_chart(site, target, writer, since, result));
        if timeout(SLOT_TIME, &mut check).await.is_err() {
            drop(slot);
            check.await;
        }
    });
    join_all(checks).await;
    Ok(())
}

/// Fails if a revision has drifted, does not become ready, or is replaced meanwhile. `since` is when
/// the final check began.
async fn check_release(
    r: &mut ReleaseReconciler<'_>,
    revision: &Revision,
    since: Instant,
) -> Result<()> {
    let drifted = pipeline::drift(r, revision).await?.drifted;
    let redactor = r.progress.events.redactor();
    Refusal::check(&revision.release.id, &drifted, redactor, |_| {
        Some(Refusal::ChangedAgain)
    })?;
    if r.wait.passes_final_check(&revision.target, since).await? {
        return Ok(());
    }
    r.progress.enter(Phase::Waiting);
    let ready = r
        .wait
        .until_final_check(&revision.target, r.progress.deadline)
        .await;
    let release = &revision.release;
    match r.observe().await {
        Ok(latest) => still_latest(&release.id, release.revision, latest).and(ready),
        Err(error) => ready.and(Err(error)),
    }
}

async fn check_chart(
    site: &PreparedSite,
    target: &Target,
    writer: &Writer,
    since: Instant,
    result: &mut ChartResult,
) {
    let progress = ChartProgress::start(result.clone(), since, &writer.events);
    let mut r = ReleaseReconciler::unannounced(site, target, progress);
    let check = async {
        let (id, number) = (&target.desired.id, result.revision.unwrap_or_default());
        let latest = still_latest(id, number, r.get_cached().await?)?;
        let revision = Revision::read(writer, latest, &r.progress.events).await?;
        check_release(&mut r, &revision, since).await
    };
    let checked = writer.unless_stopped(check).await;
    if checked.is_ok() && !r.progress.has_entered_a_phase() {
        return;
    }
    let ending = checked.map_err(|error| error.context("in the final check"));
    let finished = r.progress.finish(ending.map(|()| result.outcome));
    *result = ChartResult {
        started: result.started,
        elapsed: result.elapsed + finished.elapsed,
        ..finished
    };
}

/// Whether the chart was left as it is, with no actions or tests.
fn was_only_observed(chart: &ChartResult) -> bool {
    let is_read_only = |(phase, _): &(Phase, _)| matches!(phase, Phase::Observing | Phase::Waiting);
    matches!(chart.outcome, Outcome::Unchanged | Outcome::Protected)
        && chart.phases.iter().all(is_read_only)
}
