//! A chart's way through an apply: settle, decide, write, wait, post actions, tests.

use serde_json::Value;

use super::revision::{Revision, remark};
use super::turn::{Assessment, Turn};
use super::{Outcome, chart_tests, restart};
use cluster::Lock;
use diagnostics::{Error, Phase, Result, code};
use manifest::Action;
use plugin::{ActionCall, ActionPhase};
use release::{Inputs, PendingStep, Release, ReleaseLabels, Step, Why};

/// A release that still needs marking as failed after this many tries is being fought over.
const MOST_ABANDONS: u32 = 3;

impl Turn<'_> {
    /// Brings the release to what the manifest says, and returns once it is ready.
    pub(super) async fn converge(&mut self, lock: &Lock) -> Result<Outcome> {
        let assessment = self.settle(lock).await?;
        let (step, reason) = assessment.describe();
        (self.ledger.result.step, self.ledger.result.reason) = (Some(step), reason.clone());
        if let Some(refusal) = assessment.refusal() {
            return Err(refusal);
        }
        match assessment.step {
            Step::Skip(_) => {
                self.ledger.events.warn(Error::new(
                    code::run::PROTECTED_SKIPPED,
                    format!("skipped: {reason}"),
                ));
                Ok(Outcome::Protected)
            }
            Step::Keep => self
                .keep(assessment, lock)
                .await
                .map(|()| Outcome::Unchanged),
            _ => {
                if assessment.latest.is_some() {
                    self.ledger.events.info(reason);
                }
                self.change(&assessment, lock).await
            }
        }
    }

    /// Decides until the step is neither to wait for someone else nor to clear a dead operation.
    async fn settle(&mut self, lock: &Lock) -> Result<Assessment> {
        let (connection, id) = (self.connection, &self.target.desired.id);
        let (mut latest, mut resumed, mut abandons) = (self.get_cached().await?, false, 0);
        loop {
            let assessment = self.assess(latest, resumed).await?;
            match (&assessment.step, assessment.release()) {
                (Step::Settle(left), Some(release)) => {
                    self.ledger.enter(Phase::Settling);
                    let Release {
                        revision, status, ..
                    } = release;
                    self.ledger.events.info(format!(
                        "revision {revision} is {status}; waiting up to {} s for it to settle",
                        left.as_secs()
                    ));
                    let changed = async {
                        tokio::time::timeout(*left, connection.backend.changed(release))
                            .await
                            .unwrap_or(Ok(()))
                    };
                    connection.unless_stopped(changed).await?;
                }
                (Step::Abandon(why), Some(release)) if abandons < MOST_ABANDONS => {
                    self.ledger
                        .events
                        .info(format!("giving up revision {}: {why}", release.revision));
                    connection.may_write(lock).await?;
                    connection
                        .backend
                        .mark_failed(release, &self.call())
                        .await?;
                    resumed |= *why == Why::Interrupted;
                    abandons += 1;
                }
                (Step::Abandon(_), _) => {
                    return Err(Error::new(
                        code::release::RACE,
                        format!("{id} keeps returning to a pending state"),
                    )
                    .hint("find out who else is changing it, and run again"));
                }
                _ => return Ok(assessment),
            }
            // Someone else's operation is no part of this chart's budget.
            self.ledger.restart_clock();
            self.wait.invalidate().await;
            latest = connection
                .unless_stopped(connection.backend.observe(id))
                .await?;
        }
    }

    /// The marks that say whose the release is.
    pub(super) fn claimed(&self, labels: ReleaseLabels) -> ReleaseLabels {
        ReleaseLabels {
            owner: Some(self.run.owner.clone()),
            protected: self.target.chart.protected.is_some(),
            ..labels
        }
    }

    async fn keep(&mut self, assessment: Assessment, lock: &Lock) -> Result<()> {
        if let Some(doubt) = assessment.doubt() {
            self.ledger.events.warn(doubt);
        }
        let Some(mut latest) = assessment.latest else {
            return Err(Error::new(
                code::run::INTERNAL,
                "there is no release to keep",
            ));
        };
        let mut labels = self.claimed(latest.release.labels.clone());
        let adopt = matches!(assessment.inputs, Some(Inputs::Adoptable { .. }))
            .then_some(&self.target.desired);
        if adopt.is_some() {
            labels.adopted = Some(latest.release.revision);
        }
        if adopt.is_some() || labels != latest.release.labels {
            self.connection.may_write(lock).await?;
            latest.release = self
                .connection
                .backend
                .set_labels(&latest.release, labels, adopt)
                .await?;
        }
        self.complete(latest, &[], lock).await
    }

    /// Everything after the write. `previous` are the objects of the revision that it replaced.
    pub(super) async fn complete(
        &mut self,
        mut latest: Revision,
        previous: &[Value],
        lock: &Lock,
    ) -> Result<()> {
        let (connection, chart) = (self.connection, &self.target.chart);
        let is_new = latest.target.written;
        let owed = latest.release.labels.pending.clone();
        if owed.contains(&PendingStep::Restart) {
            connection.may_write(lock).await?;
            restart::workloads(connection, &latest, &self.ledger.events).await?;
            latest.target.written = true;
            remark(connection, &mut latest.release, |labels| {
                labels.pending.retain(|due| *due != PendingStep::Restart)
            })
            .await?;
        }
        self.ledger.enter(Phase::Waiting);
        latest
            .await_ready(connection, &self.wait, self.ledger.deadline)
            .await?;
        for paid in owed {
            let Some(actions) = self.post_actions(paid) else {
                continue;
            };
            self.ledger.enter(Phase::PostActions);
            self.act(actions, latest.objects(), previous, lock).await?;
            remark(connection, &mut latest.release, |labels| {
                labels.pending.retain(|due| *due != paid)
            })
            .await?;
        }
        let untested = latest
            .content
            .hooks
            .iter()
            .any(|hook| hook.is_test() && (is_new || !hook.passed));
        if chart.test.enabled && untested {
            connection.may_write(lock).await?;
            chart_tests::run(connection, chart, &latest, self.ledger).await?;
        }
        Ok(())
    }

    pub(super) async fn act(
        &self,
        (phase, actions): (ActionPhase, &[Action]),
        objects: &[Value],
        previous_objects: &[Value],
        lock: &Lock,
    ) -> Result<()> {
        let (chart, deadline, events) = (
            &self.target.chart,
            self.ledger.deadline,
            &self.ledger.events,
        );
        for action in actions {
            self.connection.may_write(lock).await?;
            let call = ActionCall {
                phase,
                chart,
                objects,
                previous_objects,
                deadline,
                events,
            };
            self.connection
                .unless_stopped(self.run.plugins.act(action, call))
                .await?;
        }
        Ok(())
    }
}
