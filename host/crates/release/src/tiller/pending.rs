//! Waits for an operation inside Tiller, which offers no watch and ignores cancellation.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::Tiller;
use super::notes::{Attempt, is_unsettled};
use super::storage::ReleaseState;
use super::stored::Head;
use crate::{CallContext, ReleaseId, interrupted, objects::has_condition};
use cluster::{ApiType, KubeObject};
use diagnostics::Result;

pub(super) const POLL: Duration = Duration::from_secs(1);
/// A Tiller that has had nothing to wait for this long is taken to have stopped. It polls every 2 s.
const QUIET: Duration = Duration::from_secs(5);

impl Tiller {
    /// Returns once Tiller has stopped work on an unfinished write of ours, with `known` read anew.
    pub(super) async fn wait_out(
        &self,
        id: &ReleaseId,
        known: &mut ReleaseState,
        call: &CallContext,
    ) -> Result<()> {
        let unfinished = known.is_overtaken()
            || known
                .newest(&id.name)
                .is_some_and(|newest| is_unsettled(&newest.head));
        let Some(attempt) = known.note.attempt.clone().filter(|_| unfinished) else {
            return Ok(());
        };
        call.events
            .info("Tiller may still be at work on it; waiting until it stops");
        let waiting = async {
            let mut active = Instant::now();
            while active.elapsed() < QUIET {
                let record = self.storage.client.revision(&id.name, attempt.revision);
                if record
                    .await?
                    .is_some_and(|it| !is_unsettled(&Head::of(&it)))
                {
                    break;
                }
                if self.has_reason_to_wait(&attempt).await? {
                    active = Instant::now();
                }
                tokio::time::sleep(POLL).await;
            }
            self.storage.observe(&id.name).await
        };
        *known = call
            .cancel
            .run_until_cancelled(waiting)
            .await
            .ok_or_else(interrupted)??;
        Ok(())
    }

    /// Tiller blocks only on a hook Job, or in its own wait, and on each for at most the timeout.
    async fn has_reason_to_wait(&self, attempt: &Attempt) -> Result<bool> {
        let is_recent = |since: Timestamp| {
            Timestamp::now().duration_since(since).as_secs()
                <= i64::try_from(attempt.timeout).unwrap_or(i64::MAX)
        };
        let mut in_wait = attempt.waits && is_recent(attempt.began);
        for (namespace, name) in &attempt.jobs {
            let Some(job) = self
                .cluster
                .objects(&ApiType::jobs(), Some(namespace))
                .get(name)
                .await?
            else {
                continue;
            };
            let Some(created) = job.created().filter(|created| is_recent(*created)) else {
                continue;
            };
            if has_condition(&job, "Failed") && created.as_second() >= attempt.began.as_second() {
                return Ok(false);
            }
            if !has_condition(&job, "Complete") && !has_condition(&job, "Failed") {
                return Ok(true);
            }
            in_wait |= attempt.waits;
        }
        Ok(in_wait)
    }
}
