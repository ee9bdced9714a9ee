//! Telling the wait engine what the back end is writing, so that it can say why that takes long.

use std::time::Duration;

use super::turn::Turn;
use cluster::wait::PendingRevision;
use diagnostics::{Error, Result, code};
use release::{Content, Release};

/// Most writes are over sooner, and so cost no further request.
const QUICK: Duration = Duration::from_millis(1500);
/// How much longer the back end gets to store the revision, before it is rendered instead.
const SLOW_START: Duration = Duration::from_secs(3);

/// A write under way.
#[derive(Clone, Copy)]
pub(super) struct Pending<'a> {
    pub over: Option<&'a Release>,
    pub revision: u32,
    /// The hooks' event that the back end holds back until the release is ready.
    pub deferred: Option<&'static str>,
}

impl Turn<'_> {
    /// Reports on a write that blocks. Returns only if it is not worth finishing.
    pub(super) async fn monitor_write(&self, pending: Pending<'_>) -> Error {
        let mut pause = QUICK;
        loop {
            tokio::time::sleep(pause).await;
            match self.writing(pending, SLOW_START).await {
                Ok(writing) => return self.wait.monitor_write(&writing).await,
                // Helm refuses to render once the revision has appeared after all.
                Err(error) => self.ledger.events.debug(format!("trying again: {error}")),
            }
            pause = pause.saturating_mul(2);
        }
    }

    /// Adds to a write's error what its hooks and objects were doing.
    pub(super) async fn explained(&self, error: Error, pending: Pending<'_>) -> Error {
        if ![code::release::HOOK, code::release::TIMEOUT].contains(&error.code) {
            return error;
        }
        let lines = async {
            Ok(self
                .wait
                .explain(&self.writing(pending, Duration::ZERO).await?)
                .await)
        };
        error.details(
            self.connection
                .unless_stopped(lines)
                .await
                .unwrap_or_default(),
        )
    }

    async fn writing(&self, pending: Pending<'_>, patience: Duration) -> Result<PendingRevision> {
        let (backend, desired) = (&self.connection.backend, &self.target.desired);
        for pause in [Duration::ZERO, patience] {
            tokio::time::sleep(pause).await;
            let latest = backend.observe(&desired.id).await?;
            if let Some(release) = latest.filter(|release| release.revision >= pending.revision) {
                let content = backend.content(&release).await?;
                if content.manifest.is_empty() && content.hooks.is_empty() {
                    break;
                }
                return self.describe(&content, pending);
            }
        }
        // Until its pre-install hooks are done, Tiller has nothing to show of a first revision.
        let call = self
            .connection
            .call(self.target.timeout, &self.ledger.events);
        self.describe(
            &backend.render(desired, pending.over, &call).await?,
            pending,
        )
    }

    fn describe(&self, content: &Content, pending: Pending<'_>) -> Result<PendingRevision> {
        Ok(PendingRevision {
            objects: content.objects(&self.ledger.events)?,
            hooks: content.hook_objects().collect(),
            deferred: pending.deferred,
        })
    }
}
