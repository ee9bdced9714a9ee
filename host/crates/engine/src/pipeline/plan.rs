//! Plan: everything that a step will do to a release, as one value.

use std::collections::BTreeSet;
use std::sync::Arc;

use diagnostics::{Error, Events, Phase, Result, code};
use manifest::Action;
use plugin::ActionPhase;
use release::{Content, Inputs, PendingStep, Release, Status, Step};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::observe::Observed;
use super::reconciler::{PhaseActions, ReleaseReconciler};
use crate::output::{Outcome, StepName};
use crate::revision::Revision;
use crate::steps;

/// What will be done with one release.
pub struct ReleasePlan<'a> {
    pub step: Step,
    pub observed: Observed,
    /// Whether the write brings the release up for the first time, whichever verb does it.
    pub installs: bool,
    pub pre_actions: PhaseActions<'a>,
    /// The work that follows the write, with what earlier runs left undone.
    pub pending: BTreeSet<PendingStep>,
    /// Those of `pending` that plugins carry out in this run.
    pub post_actions: Vec<(PendingStep, PhaseActions<'a>)>,
    rendered: OnceCell<Arc<Content>>,
}

impl<'a> ReleasePlan<'a> {
    pub fn new(r: &ReleaseReconciler<'a>, observed: Observed, step: Step) -> Self {
        let (chart, options, latest) = (&*r.target.chart, &r.site.options, observed.release());
        let installs = !matches!(step, Step::Upgrade(_))
            || latest.is_none_or(|latest| latest.last_good.is_none());
        let pre_actions: PhaseActions = match installs {
            _ if step == Step::Keep => (ActionPhase::PreUpgrade, &[]),
            true => (ActionPhase::PreInstall, &chart.install.pre),
            false if options.disable_update_pre => (ActionPhase::PreUpgrade, &[]),
            false => (ActionPhase::PreUpgrade, &chart.upgrade.pre),
        };
        let mut pending = latest
            .map(|latest| latest.labels.pending.clone())
            .unwrap_or_default();
        if step != Step::Keep && installs {
            pending.clear();
            pending.extend((!chart.install.post.is_empty()).then_some(PendingStep::PostInstall));
        } else if step != Step::Keep {
            let post = !chart.upgrade.post.is_empty() && !options.disable_update_post;
            let restart =
                chart.upgrade_options.recreate_pods && !r.connection.releases().recreates_pods();
            pending.extend(post.then_some(PendingStep::PostUpgrade));
            pending.extend(restart.then_some(PendingStep::Restart));
        }
        let post_actions = pending.iter().filter_map(|step| match step {
            PendingStep::PostInstall => {
                Some((*step, (ActionPhase::PostInstall, &*chart.install.post)))
            }
            PendingStep::PostUpgrade if !options.disable_update_post => {
                Some((*step, (ActionPhase::PostUpgrade, &*chart.upgrade.post)))
            }
            _ => None,
        });
        Self {
            post_actions: post_actions.collect(),
            step,
            observed,
            installs,
            pre_actions,
            pending,
            rendered: OnceCell::new(),
        }
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.observed.latest.as_ref()
    }

    /// The latest revision's objects, if there is one.
    pub fn objects(&self) -> &[Value] {
        self.latest().map_or(&[], Revision::objects)
    }

    pub fn purges(&self) -> bool {
        matches!(self.step, Step::Reinstall(_))
    }

    /// Whether a revision that another tool wrote is taken over as it is.
    pub fn adopts(&self) -> bool {
        matches!(self.observed.state.inputs, Some(Inputs::Adoptable { .. }))
    }

    /// The failed revision that the step writes over, whose objects are therefore still there.
    pub fn failed_revision(&self) -> Option<&Revision> {
        self.latest()
            .filter(|latest| latest.release.status == Status::Failed && !self.purges())
    }

    /// The revision after `over`. It is rendered on first use, since most steps never need it.
    pub async fn render(
        &self,
        r: &mut ReleaseReconciler<'_>,
        over: Option<&Release>,
    ) -> Result<&Arc<Content>> {
        let render = async || {
            r.progress.enter(Phase::Rendering);
            let (_slot, call) = (r.slot().await?, r.call());
            let content = r
                .connection
                .releases()
                .render(&r.target.desired, over, &call);
            content.await.map(Arc::new)
        };
        self.rendered.get_or_try_init(render).await
    }

    /// The volume claims that go, if the next revision has these objects.
    pub fn deleted_claims(&self, next: Option<&[Value]>) -> Vec<String> {
        let installed = self
            .latest()
            .filter(|latest| latest.release.status != Status::Uninstalled);
        match (installed, if self.purges() { Some(&[][..]) } else { next }) {
            (Some(latest), Some(next)) => {
                release::deleted_claims(latest.objects(), next, &latest.release.id)
            }
            _ => Vec::new(),
        }
    }

    /// The outcome of a plan that has been carried out.
    pub fn outcome(&self) -> Outcome {
        match self.step {
            Step::Keep => Outcome::Unchanged,
            Step::Upgrade(_) => Outcome::Upgraded,
            _ => Outcome::Installed,
        }
    }

    /// The step's name and its reason.
    pub fn describe(&self) -> (StepName, String) {
        let status = self
            .observed
            .release()
            .map_or(Status::Unknown, |latest| latest.status);
        match &self.step {
            Step::Install(why) => (StepName::Install, why.to_string()),
            Step::Upgrade(why) | Step::Abandon(why) => (StepName::Upgrade, why.to_string()),
            Step::Reinstall(why) => (StepName::Reinstall, why.to_string()),
            Step::Skip(why) => (StepName::Skip, format!("protected, and {why}")),
            Step::HaltProtected(why) => (StepName::Halt, format!("protected, and {why}")),
            Step::HaltUninstalling => (StepName::Halt, "someone began to uninstall it".into()),
            Step::Settle(_) => (StepName::Settle, format!("someone else left it {status}")),
            Step::Keep if self.adopts() => (
                StepName::Keep,
                "adopted: the stored chart and values match".into(),
            ),
            Step::Keep => (StepName::Keep, "nothing changed".into()),
        }
    }

    /// The actions that will run, in order, such as `upgrade.pre: delete job db-sync`.
    pub fn actions(&self) -> Vec<String> {
        let describe = |(phase, actions): PhaseActions<'a>| {
            let key = match phase {
                ActionPhase::PreInstall => "install.pre",
                ActionPhase::PostInstall => "install.post",
                ActionPhase::PreUpgrade => "upgrade.pre",
                ActionPhase::PostUpgrade => "upgrade.post",
            };
            let actions = actions.iter().flat_map(Action::describe);
            actions.map(move |action| format!("{key}: {action}"))
        };
        let restart = self.pending.get(&PendingStep::Restart);
        describe(self.pre_actions)
            .chain(restart.map(|_| "recreate_pods: a rolling restart".to_owned()))
            .chain(self.post_actions.iter().flat_map(|post| describe(post.1)))
            .collect()
    }

    /// Fails if the step refuses to touch the release, and warns of a doubtful adoption.
    pub fn check(&self, events: &Events) -> Result<()> {
        let Some(Release { id, .. }) = self.observed.release() else {
            return Ok(());
        };
        match (&self.step, self.observed.state.inputs) {
            (Step::HaltProtected(why), _) => {
                let message = format!("release {id} is protected, and {why}");
                return Err(Error::new(code::release::PROTECTED, message).hint(
                    "mend it by hand (`armada-run rollback`), \
                     or take `protected` out of the chart for one run",
                ));
            }
            (Step::HaltUninstalling, _) => {
                let message = format!("someone began to uninstall {id} and did not finish");
                let command = steps::delete_command(id);
                let hint = format!(
                    "if it should go, run `{command}`; the next run then installs it afresh"
                );
                return Err(Error::new(code::release::UNINSTALLING, message).hint(hint));
            }
            (
                Step::Keep,
                Some(Inputs::Adoptable {
                    subcharts_render_differently: true,
                }),
            ) => {
                let message =
                    "the stored chart and values match, but the release renders differently now";
                let hint =
                    "a subchart changed, or a template makes random values; --redeploy upgrades it";
                events.warn(Error::new(code::release::SUBCHARTS_DIFFER, message).hint(hint));
            }
            _ => {}
        }
        Ok(())
    }
}
