//! Gets past a pending revision: waits for someone else's, and marks a dead one as failed.

use diagnostics::{Error, Phase, Result, code};
use release::{Status, Step, Why};

use super::plan::ReleasePlan;
use super::reconciler::ReleaseReconciler;
use crate::connection::Writer;

/// A release that is pending again after so many were marked as failed is being fought over.
const MAX_MARKED_FAILED: u32 = 3;

#[derive(Default)]
pub struct Settling {
    /// Whether a revision was found interrupted.
    pub resumed: bool,
    marked_failed: u32,
}

impl Settling {
    /// Deals with the pending revision, if the plan found one. True means that the plan must be made again.
    pub async fn pending_revision(
        &mut self,
        r: &mut ReleaseReconciler<'_>,
        plan: &ReleasePlan<'_>,
        writer: &Writer,
    ) -> Result<bool> {
        let Some(release) = plan.observed.release() else {
            return Ok(false);
        };
        let (id, revision, status) = (&release.id, release.revision, release.status);
        match &plan.step {
            Step::Settle(left) => {
                r.progress.enter(Phase::Settling);
                let seconds = left.as_secs();
                r.progress.events.info(format!(
                    "revision {revision} is {status}; waiting up to {seconds} s for it to settle"
                ));
                let changed = tokio::time::timeout(*left, writer.releases().changed(release));
                writer
                    .unless_stopped(async { changed.await.unwrap_or(Ok(())) })
                    .await?;
            }
            Step::Abandon(why) if self.marked_failed < MAX_MARKED_FAILED => {
                r.progress
                    .events
                    .info(format!("giving up revision {revision}: {why}"));
                writer
                    .backend()
                    .await?
                    .mark_failed(release, &r.call())
                    .await?;
                self.resumed |= *why == Why::Interrupted;
                self.marked_failed += 1;
            }
            Step::Abandon(_) => {
                let message = format!("{id} keeps returning to a pending state");
                return Err(Error::new(code::release::RACE, message)
                    .hint("find out who else is changing it, and run again"));
            }
            _ if matches!(status, Status::Deployed | Status::Failed) => {
                let backend = writer.backend().await?;
                if !backend.wait_out_overtaken(release, &r.call()).await? {
                    return Ok(false);
                }
            }
            _ => return Ok(false),
        }
        // Someone else's operation is no part of this chart's timeout.
        r.progress.restart_clock();
        r.wait.invalidate().await;
        Ok(true)
    }
}
