//! Tells the wait engine what the back end is writing, so that it can say why that takes long.

use std::time::Duration;

use cluster::wait::PendingRevision;
use diagnostics::{Error, Result, code};
use release::{Content, Release};
use tokio_util::sync::CancellationToken;

use super::reconciler::ReleaseReconciler;

/// Most writes are over sooner, and so cost no further request.
const QUICK: Duration = Duration::from_millis(1500);
/// How much longer the back end gets to store the revision, before it is rendered instead.
const SLOW_START: Duration = Duration::from_secs(3);

/// Watches one write.
pub struct WriteMonitor<'a> {
    r: &'a ReleaseReconciler<'a>,
    over: Option<&'a Release>,
    /// The hooks' event that the back end holds back until the release is ready.
    deferred: Option<&'static str>,
}

impl<'a> WriteMonitor<'a> {
    pub fn new(
        r: &'a ReleaseReconciler<'a>,
        over: Option<&'a Release>,
        deferred: Option<&'static str>,
    ) -> Self {
        Self { r, over, deferred }
    }

    /// Awaits the write, and stops it through `cancel` if something that it made has failed.
    pub async fn run(
        &self,
        write: impl Future<Output = Result<Release>>,
        cancel: &CancellationToken,
    ) -> Result<Release> {
        let mut write = std::pin::pin!(write);
        tokio::select! {
            written = &mut write => match written {
                Ok(release) => Ok(release),
                Err(error) => Err(self.explain(error).await),
            },
            failure = self.until_failure() => {
                cancel.cancel();
                write.await.map_err(|_| failure)
            }
        }
    }

    async fn until_failure(&self) -> Error {
        let mut pause = QUICK;
        loop {
            tokio::time::sleep(pause).await;
            match self.pending(SLOW_START).await {
                Ok(pending) => return self.r.wait.monitor_write(&pending).await,
                // Helm refuses to render once the revision has appeared after all.
                Err(error) => self
                    .r
                    .progress
                    .events
                    .debug(format!("trying again: {error}")),
            }
            pause = pause.saturating_mul(2);
        }
    }

    /// Adds to a write's error what its hooks and objects were doing.
    async fn explain(&self, error: Error) -> Error {
        if ![code::release::HOOK, code::release::TIMEOUT].contains(&error.code) {
            return error;
        }
        let lines = async {
            Ok(self
                .r
                .wait
                .explain(&self.pending(Duration::ZERO).await?)
                .await)
        };
        let lines: Result<_> = self.r.connection.unless_stopped(lines).await;
        error.details(lines.unwrap_or_default())
    }

    /// The revision that is being written: as stored, or rendered if it is not stored within `patience`.
    async fn pending(&self, patience: Duration) -> Result<PendingRevision> {
        let (releases, target) = (self.r.connection.releases(), self.r.target);
        let before = self.over.map_or(0, |over| over.revision);
        for pause in [Duration::ZERO, patience] {
            tokio::time::sleep(pause).await;
            let latest = releases.observe(&target.desired.id).await?;
            if let Some(release) = latest.filter(|release| release.revision > before) {
                let content = releases.content(&release).await?;
                if content.manifest.is_empty() && content.hooks.is_empty() {
                    break;
                }
                return self.describe(&content);
            }
        }
        // Until its pre-install hooks are done, Tiller has nothing to show of a first revision.
        let call = self
            .r
            .connection
            .call(target.timeout, &self.r.progress.events);
        self.describe(&releases.render(&target.desired, self.over, &call).await?)
    }

    fn describe(&self, content: &Content) -> Result<PendingRevision> {
        Ok(PendingRevision {
            objects: content.objects(&self.r.progress.events)?,
            hooks: content.hook_objects().collect(),
            deferred: self.deferred,
        })
    }
}
