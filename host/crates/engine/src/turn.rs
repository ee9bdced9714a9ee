//! Observing one chart's release and deciding its step, which `apply`, `plan` and `status` share.

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::Instant;

use super::ledger::Ledger;
use super::prepare::Target;
use super::revision::Revision;
use super::{ChartResult, Connection, Prepared, StepName};
use cluster::wait::{Readiness, Wait};
use diagnostics::{Error, Phase, Result, code};
use manifest::Action;
use plugin::ActionPhase;
use release::{
    CallContext, Content, Inputs, ObservedState, PendingStep, Policy, Release, Status, Step,
    decide, interrupted, is_stateless,
};

/// One chart's turn in a run.
pub(super) struct Turn<'a> {
    pub run: &'a Prepared,
    pub connection: &'a Connection,
    pub target: &'a Target,
    pub ledger: &'a mut Ledger,
    pub wait: Wait,
}

/// A step, and what it was decided on.
pub(super) struct Assessment {
    pub step: Step,
    pub latest: Option<Revision>,
    pub inputs: Option<Inputs>,
    /// Taken only of a deployed release whose inputs are the same.
    pub survey: Option<Readiness>,
}

impl Target {
    /// Its result before its turn has come.
    pub(super) fn result(&self) -> ChartResult {
        let result = ChartResult::new(
            &self.chart.name,
            &self.group,
            &self.desired.id,
            self.timeout,
        );
        ChartResult {
            download: self.download,
            test_timeout: self.chart.test.timeout,
            ..result
        }
    }
}

impl<'a> Turn<'a> {
    pub(super) fn begin(run: &'a Prepared, target: &'a Target, ledger: &'a mut Ledger) -> Self {
        ledger.enter(Phase::Observing);
        let wait = run.wait(target, ledger);
        Self {
            run,
            connection: &run.connection,
            target,
            ledger,
            wait,
        }
    }

    /// A call with what is left of the chart's timeout.
    pub(super) fn call(&self) -> CallContext {
        self.connection
            .call(self.ledger.left(), &self.ledger.events)
    }

    /// Queues for a slot of `--concurrency`. The time in the queue is not the chart's.
    pub(super) async fn slot(&mut self) -> Result<OwnedSemaphorePermit> {
        let queued = Instant::now();
        let slots = Arc::clone(&self.connection.slots);
        if let Ok(slot) = Arc::clone(&slots).try_acquire_owned() {
            return Ok(slot);
        }
        self.ledger.announce(Phase::Queued);
        let slot = self
            .connection
            .unless_stopped(async { slots.acquire_owned().await.map_err(|_| interrupted()) })
            .await?;
        self.ledger.deadline += queued.elapsed();
        self.ledger.resume();
        Ok(slot)
    }

    pub(super) async fn get_cached(&self) -> Result<Option<Release>> {
        self.connection
            .unless_stopped(self.connection.backend.get_cached(&self.target.desired.id))
            .await
    }

    /// Gathers the facts that the latest revision's status calls for, and decides.
    pub(super) async fn assess(
        &mut self,
        latest: Option<Release>,
        resumed: bool,
    ) -> Result<Assessment> {
        let mut observed = ObservedState {
            now: Timestamp::now(),
            resumed,
            ..ObservedState::default()
        };
        let Some(release) = latest else {
            return Ok(Assessment {
                step: decide(None, &observed, &self.policy()),
                latest: None,
                inputs: None,
                survey: None,
            });
        };
        self.refuse_misplaced(&release)?;
        self.ledger.result.revision = Some(release.revision);
        let connection = self.connection;
        let mut latest = connection
            .unless_stopped(Revision::read(connection, release, &self.ledger.events))
            .await?;
        let mut survey = None;
        if latest.release.status == Status::Deployed {
            let slot = self.slot().await?;
            let inputs = connection
                .backend
                .compare(&latest.release, &self.target.desired, &self.call())
                .await?;
            drop(slot);
            latest.target.adopted |= matches!(inputs, Inputs::Adoptable { .. });
            if matches!(inputs, Inputs::Same | Inputs::Adoptable { .. }) {
                let found = survey.insert(
                    connection
                        .unless_stopped(self.wait.readiness(&latest.target))
                        .await?,
                );
                observed.missing_workloads = found.missing_workloads.clone();
                observed.has_failed_jobs = !found.failed_jobs.is_empty();
            }
            observed.inputs = Some(inputs);
        } else {
            observed.disposable = latest.objects().iter().all(is_stateless)
                && latest.content.hooks.iter().all(|hook| hook.is_test());
            observed.install_hooks_spent = install_hooks_spent(&latest.content);
            if latest.release.last_good.is_none() {
                // An upgrade over the failed install records nothing of the hooks that it skipped.
                let earlier = latest.earlier_failures(connection).await;
                observed.install_hooks_spent |= earlier.iter().any(|old| install_hooks_spent(old));
            }
        }
        let step = decide(Some(&latest.release), &observed, &self.policy());
        Ok(Assessment {
            step,
            latest: Some(latest),
            inputs: observed.inputs,
            survey,
        })
    }

    fn policy(&self) -> Policy<'a> {
        let options = &self.run.options;
        Policy {
            protected: self.target.chart.protected,
            purge_failed: options.purge_failed,
            redeploy: options.redeploy,
            retry_failed_jobs: options.retry_failed_jobs,
            lock: &self.run.lock_id,
            timeout: self.target.timeout,
        }
    }

    fn refuse_misplaced(&self, release: &Release) -> Result<()> {
        let wanted = &self.target.desired.id;
        if release.id.namespace == wanted.namespace {
            return Ok(());
        }
        let message = format!(
            "release {} is in namespace `{}`, not `{}`",
            wanted.name, release.id.namespace, wanted.namespace
        );
        Err(Error::new(code::release::MISPLACED, message)
            .at(&self.target.chart.at)
            .hint("change the chart's `namespace` or `release`, or delete the release"))
    }

    /// Renders the next revision. Changes nothing.
    pub(super) async fn render(&mut self, over: Option<&Release>) -> Result<Content> {
        self.ledger.enter(Phase::Rendering);
        let _slot = self.slot().await?;
        self.connection
            .backend
            .render(&self.target.desired, over, &self.call())
            .await
    }

    /// The actions before a write.
    pub(super) fn pre_actions(&self, installing: bool) -> (ActionPhase, &'a [Action]) {
        let chart = &self.target.chart;
        match installing {
            true => (ActionPhase::PreInstall, &chart.install.pre),
            false if self.run.options.disable_update_pre => (ActionPhase::PreUpgrade, &[]),
            false => (ActionPhase::PreUpgrade, &chart.upgrade.pre),
        }
    }

    /// The actions that pay off one kind of owed work, if this run may pay it.
    pub(super) fn post_actions(&self, due: PendingStep) -> Option<(ActionPhase, &'a [Action])> {
        let chart = &self.target.chart;
        match due {
            PendingStep::PostInstall => Some((ActionPhase::PostInstall, &chart.install.post)),
            PendingStep::PostUpgrade if !self.run.options.disable_update_post => {
                Some((ActionPhase::PostUpgrade, &chart.upgrade.post))
            }
            _ => None,
        }
    }

    /// The work that is owed once the assessed step is taken, with what earlier runs left undone.
    pub(super) fn due_after(&self, assessment: &Assessment) -> BTreeSet<PendingStep> {
        let owed = assessment
            .latest
            .as_ref()
            .map(|latest| latest.release.labels.pending.clone())
            .unwrap_or_default();
        let post = |due| {
            self.post_actions(due)
                .filter(|(_, actions)| !actions.is_empty())
                .map(|_| due)
        };
        if assessment.step == Step::Keep {
            owed
        } else if assessment.installs() {
            post(PendingStep::PostInstall).into_iter().collect()
        } else {
            let restart = self.target.chart.upgrade_options.recreate_pods
                && !self.connection.backend.recreates_pods();
            owed.into_iter()
                .chain(post(PendingStep::PostUpgrade))
                .chain(restart.then_some(PendingStep::Restart))
                .collect()
        }
    }
}

impl Prepared {
    pub(super) fn wait(&self, target: &Target, ledger: &Ledger) -> Wait {
        let (chart, waiters) = (Arc::clone(&target.chart), Arc::new(self.plugins.clone()));
        self.connection
            .engine
            .begin(chart, Some(waiters), ledger.events.clone())
    }
}

fn install_hooks_spent(content: &Content) -> bool {
    let hooks = || {
        content
            .hooks
            .iter()
            .filter(|hook| hook.runs_at("pre-install"))
    };
    hooks().all(|hook| hook.passed) && hooks().any(|hook| !hook.repeatable)
}

impl Assessment {
    pub(super) fn release(&self) -> Option<&Release> {
        self.latest.as_ref().map(|latest| &latest.release)
    }

    /// The latest revision's objects, if there is one.
    pub(super) fn objects(&self) -> &[Value] {
        self.latest.as_ref().map_or(&[], Revision::objects)
    }

    /// The failed revision that the step writes over, and so whose objects are still there.
    pub(super) fn written_over(&self) -> Option<&Revision> {
        self.latest.as_ref().filter(|latest| {
            latest.release.status == Status::Failed && !matches!(self.step, Step::Reinstall(_))
        })
    }

    /// Whether the write brings the release up for the first time, whichever verb does it.
    pub(super) fn installs(&self) -> bool {
        !matches!(self.step, Step::Upgrade(_))
            || self
                .release()
                .is_none_or(|release| release.last_good.is_none())
    }

    /// The step's name and its reason.
    pub(super) fn describe(&self) -> (StepName, String) {
        match &self.step {
            Step::Install(why) => (StepName::Install, why.to_string()),
            Step::Upgrade(why) | Step::Abandon(why) => (StepName::Upgrade, why.to_string()),
            Step::Reinstall(why) => (StepName::Reinstall, why.to_string()),
            Step::Skip(why) => (StepName::Skip, format!("protected, and {why}")),
            Step::HaltProtected(why) => (StepName::Halt, format!("protected, and {why}")),
            Step::HaltUninstalling => (StepName::Halt, "someone began to uninstall it".to_owned()),
            Step::Settle(_) => {
                let status = self
                    .release()
                    .map_or(Status::Unknown, |release| release.status);
                (StepName::Settle, format!("someone else left it {status}"))
            }
            Step::Keep if matches!(self.inputs, Some(Inputs::Adoptable { .. })) => (
                StepName::Keep,
                "adopted: the stored chart and values match".to_owned(),
            ),
            Step::Keep => (StepName::Keep, "nothing changed".to_owned()),
        }
    }

    /// The error of a step that refuses to touch the release.
    pub(super) fn refusal(&self) -> Option<Error> {
        let id = &self.release()?.id;
        match &self.step {
            Step::HaltProtected(why) => {
                let message = format!("release {id} is protected, and {why}");
                Some(Error::new(code::release::PROTECTED, message).hint(
                    "mend it by hand (`armada-run rollback`), \
                     or take `protected` out of the chart for one run",
                ))
            }
            Step::HaltUninstalling => {
                let message = format!("someone began to uninstall {id} and did not finish");
                let hint = format!(
                    "if it should go, run `{}`; the next run then installs it afresh",
                    super::delete::command(id)
                );
                Some(Error::new(code::release::UNINSTALLING, message).hint(hint))
            }
            _ => None,
        }
    }

    /// The warning for an adopted release that may be out of date.
    pub(super) fn doubt(&self) -> Option<Error> {
        let differs = self.inputs
            == Some(Inputs::Adoptable {
                subcharts_render_differently: true,
            });
        (differs && self.step == Step::Keep).then(|| {
            Error::new(
                code::release::SUBCHARTS_DIFFER,
                "the stored chart and values match, but the release renders differently now",
            )
            .hint("a subchart changed, or a template makes random values; --redeploy upgrades it")
        })
    }
}
