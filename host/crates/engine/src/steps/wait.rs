//! Waits for a revision, and records its Jobs on the release.

use cluster::wait::Wait;
use diagnostics::{Phase, Result};
use release::ReleaseLabels;
use tokio_util::sync::CancellationToken;

use crate::connection::Writer;
use crate::progress::ChartProgress;
use crate::revision::Revision;

/// Each Job that completes is recorded at once, because it may be gone by the next run.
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
            let (jobs, number) = (
                completed.borrow_and_update().clone(),
                revision.release.revision,
            );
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
    verdict.and(recorded)
}
