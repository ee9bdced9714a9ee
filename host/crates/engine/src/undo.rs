//! `--rollback-on-failure`: the way back from an upgrade that failed.

use super::revision::{Revision, remark};
use super::rollback;
use super::turn::Turn;
use cluster::Lock;
use diagnostics::{Error, Phase, Result};
use manifest::Action;
use release::{Release, Rollback};

impl Turn<'_> {
    /// Returns to the last good revision, and adds how that went to the upgrade's error.
    pub(super) async fn undo(&mut self, before: &Release, error: Error, lock: &Lock) -> Error {
        let Some(good) = before.last_good else {
            return error;
        };
        match self.roll_back(before, good, lock).await {
            Ok(false) => error,
            Ok(true) => error.details([format!("rolled back to revision {good}, which is ready")]),
            Err(also) => error
                .details([format!(
                    "the rollback to revision {good} failed too: {also}"
                )])
                .details(also.details.clone()),
        }
    }

    /// False if the upgrade stored no revision, so that there is nothing to undo.
    async fn roll_back(&mut self, before: &Release, good: u32, lock: &Lock) -> Result<bool> {
        let latest = self.connection.backend.observe(&before.id).await?;
        let Some(mut latest) = latest.filter(|latest| latest.revision > before.revision) else {
            return Ok(false);
        };
        self.ledger.restart_clock();
        let wait = self.run.wait(self.target, self.ledger);
        self.connection.unless_stopped(wait.watch()).await?;
        self.delete_jobs(&mut latest, good, lock).await?;
        self.connection.may_write(lock).await?;
        let to = Rollback {
            revision: good,
            ..Rollback::default()
        };
        let mut restored = rollback::restore(self.connection, latest, to, self.ledger).await?;
        self.ledger.enter(Phase::Waiting);
        restored
            .await_ready(self.connection, &wait, self.ledger.deadline)
            .await
            .map(|()| true)
    }

    /// A Job cannot be changed back either, so those that an upgrade may delete go again.
    async fn delete_jobs(&mut self, latest: &mut Release, good: u32, lock: &Lock) -> Result<()> {
        let (phase, actions) = self.pre_actions(false);
        let deletions: Vec<Action> = actions.iter().filter_map(Action::job_deletions).collect();
        if deletions.is_empty() {
            return Ok(());
        }
        let connection = self.connection;
        let wanted = Release {
            revision: good,
            ..latest.clone()
        };
        let wanted = Revision::read(connection, wanted, &self.ledger.events).await?;
        let failed = Revision::read(connection, latest.clone(), &self.ledger.events).await?;
        connection.may_write(lock).await?;
        remark(connection, latest, |labels| {
            labels.disturbed = Some(failed.release.revision)
        })
        .await?;
        self.ledger.enter(Phase::PreActions);
        self.act(
            (phase, &deletions),
            wanted.objects(),
            failed.objects(),
            lock,
        )
        .await
    }
}
