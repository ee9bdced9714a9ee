//! A stored revision with its objects, and the wait for them.

use std::sync::Arc;

use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Connection;
use cluster::wait::{self, Wait};
use diagnostics::{Events, Result};
use release::{Content, Release, ReleaseLabels};

/// A revision and what it holds.
pub(super) struct Revision {
    pub release: Release,
    pub content: Arc<Content>,
    /// Its objects, and what its marks say of its Jobs.
    pub target: wait::WaitTarget,
}

impl Revision {
    pub(super) async fn read(
        connection: &Connection,
        release: Release,
        events: &Events,
    ) -> Result<Self> {
        let content = connection.backend.content(&release).await?;
        let objects = content.objects(events)?;
        let Release {
            labels, revision, ..
        } = &release;
        let jobs = objects
            .iter()
            .filter(|object| object["kind"] == "Job")
            .filter_map(|job| job["metadata"]["name"].as_str());
        let target = wait::WaitTarget {
            jobs_seen_complete: jobs
                .filter(|job| labels.saw_job(job, *revision))
                .map(str::to_owned)
                .collect(),
            adopted: labels.adopted == Some(*revision),
            written: false,
            objects,
        };
        Ok(Self {
            release,
            content,
            target,
        })
    }

    /// Reads a revision that this run has just written.
    pub(super) async fn written(
        connection: &Connection,
        release: Release,
        events: &Events,
    ) -> Result<Self> {
        let mut revision = Self::read(connection, release, events).await?;
        revision.target.written = true;
        Ok(revision)
    }

    pub(super) fn objects(&self) -> &[Value] {
        &self.target.objects
    }

    /// What the revisions between the last good one and this one held, as far as history goes back.
    pub(super) async fn earlier_failures(&self, connection: &Connection) -> Vec<Arc<Content>> {
        let first = self.release.last_good.unwrap_or(0).saturating_add(1);
        let mut contents = Vec::new();
        for revision in (first..self.release.revision).rev() {
            let earlier = Release {
                revision,
                ..self.release.clone()
            };
            match connection.backend.content(&earlier).await {
                Ok(content) => contents.push(content),
                Err(_) => break,
            }
        }
        contents
    }

    /// Waits until it is ready. Each Job that completes is recorded on the release at once,
    /// because it may be gone by the next run.
    pub(super) async fn await_ready(
        &mut self,
        connection: &Connection,
        wait: &Wait,
        deadline: Instant,
    ) -> Result<()> {
        let mut completed = wait.completed_jobs();
        let ended = CancellationToken::new();
        let ready = async {
            let _ends = ended.clone().drop_guard();
            let ready = wait.until_ready(&self.target, deadline);
            connection.unless_stopped(ready).await
        };
        let record = async {
            loop {
                let is_last = tokio::select! {
                    biased;
                    () = ended.cancelled() => true,
                    Ok(()) = completed.changed() => false,
                };
                let (jobs, revision) =
                    (completed.borrow_and_update().clone(), self.release.revision);
                let record = |labels: &mut ReleaseLabels| {
                    jobs.iter().for_each(|job| labels.record_job(job, revision))
                };
                let recorded = remark(connection, &mut self.release, record).await;
                // A mark that failed in mid-wait is tried again with the verdict.
                if is_last {
                    return recorded;
                }
            }
        };
        // Side by side: a wait paused in mid-request would keep a slot that the mark may queue for.
        let (verdict, recorded) = tokio::join!(ready, record);
        verdict.and(recorded)
    }
}

/// Changes a release's marks, with no request if they come out the same.
pub(super) async fn remark(
    connection: &Connection,
    release: &mut Release,
    change: impl FnOnce(&mut ReleaseLabels),
) -> Result<()> {
    let mut labels = release.labels.clone();
    change(&mut labels);
    if labels != release.labels {
        *release = connection.backend.set_labels(release, labels, None).await?;
    }
    Ok(())
}
