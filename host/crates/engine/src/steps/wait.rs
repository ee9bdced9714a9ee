//! Waits for a revision, and records its Jobs on the release.

use cluster::wait::Wait;
use diagnostics::{Error, Phase, Result, code};
use release::{Release, ReleaseId, ReleaseLabels, Status};
use tokio_util::sync::CancellationToken;

use crate::connection::Writer;
use crate::progress::ChartProgress;
use crate::revision::Revision;

/// Waits until the revision is ready. Each Job that completes is recorded at once, because it may be
/// gone by the next run.
pub async fn wait(
    writer: &Writer,
    revision: &mut Revision,
    wait: &Wait,
    progress: &mut ChartProgress,
) -> Result<()> {
    progress.enter(Phase::Waiting);
    let (mut completed, ended) = (wait.completed_jobs(), CancellationToken::new());
    let ready = async {
        let _ends = ended.clone().drop_guard();
        let ready = wait.until_ready(&revision.target, progress.deadline);
        writer.unless_stopped(ready).await
    };
    let record = async {
        loop {
            let is_last = tokio::select! {
                biased;
                () = ended.cancelled() => true,
                Ok(()) = completed.changed() => false,
            };
            let jobs = completed.borrow_and_update().clone();
            let number = revision.release.revision;
            let record = |labels: &mut ReleaseLabels| {
                jobs.iter().for_each(|job| labels.record_job(job, number))
            };
            let recorded = writer.update_labels(&mut revision.release, record).await;
            // A label that could not be written during the wait is tried again at its end.
            if is_last {
                return recorded;
            }
        }
    };
    // Side by side: a wait paused in mid-request would keep a connection that the label may need.
    let (verdict, recorded) = tokio::join!(ready, record);
    // Someone else's rollback makes the objects ready too, or explains why they never were.
    if wait.has_waited() && !writer.cancel.is_cancelled() {
        let Release { id, revision, .. } = &revision.release;
        match writer.unless_stopped(writer.releases().observe(id)).await {
            Ok(latest) => drop(still_latest(id, *revision, latest)?),
            Err(error) => return verdict.and(Err(error)),
        }
    }
    verdict.and(recorded)
}

/// Returns `latest`, unless someone has replaced or removed `revision`.
pub fn still_latest(id: &ReleaseId, revision: u32, latest: Option<Release>) -> Result<Release> {
    let now = match latest {
        Some(it) if (it.revision, it.status) == (revision, Status::Deployed) => return Ok(it),
        Some(it) => format!(
            "its latest is now revision {}, which is {}",
            it.revision, it.status
        ),
        None => "it is no longer installed".to_owned(),
    };
    let message = format!("someone else changed {id} after its revision {revision}: {now}");
    Err(Error::new(code::release::RACE, message)
        .hint("`helm history` shows what was done; run again to return to what the site says"))
}
