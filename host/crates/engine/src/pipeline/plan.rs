//! Plan: everything that a step will do to a release, as one value.

use std::collections::BTreeSet;
use std::sync::Arc;

use cluster::KubeObject;
use diagnostics::{Error, Phase, Result, code};
use manifest::{Action, DriftMode};
use plugin::ActionPhase;
use release::{Content, Hook, Inputs, PendingStep, Release, Status, Step};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::namespace::NamespacePlan;
use super::observe::Observed;
use super::reconciler::{PhaseActions, ReleaseReconciler};
use crate::crds::CrdPlan;
use crate::drift::{Refusal, RepairPolicy};
use crate::output::{Outcome, StepName};
use crate::revision::Revision;
use crate::steps;

/// What will be done with one release.
pub struct ReleasePlan<'a> {
    pub step: Step,
    pub observed: Observed,
    /// Whether the write is the release's first deployment, even as an upgrade over a failed install.
    pub installs: bool,
    pub crds: CrdPlan,
    pub namespace: NamespacePlan,
    pub pre_actions: PhaseActions<'a>,
    /// The work that follows the write, with what earlier runs left undone.
    pub pending: BTreeSet<PendingStep>,
    /// Those of `pending` that plugins carry out in this run.
    pub post_actions: Vec<(PendingStep, PhaseActions<'a>)>,
    /// Why the release is not touched: it is another site's, or its drift must not be repaired.
    refusal: Option<Error>,
    rendered: OnceCell<Arc<Content>>,
}

impl<'a> ReleasePlan<'a> {
    pub async fn new(r: &ReleaseReconciler<'a>, observed: Observed, step: Step) -> Result<Self> {
        let (chart, options, latest) = (&*r.target.chart, &r.site.options, observed.release());
        let installs = !matches!(step, Step::Upgrade(_))
            || latest.is_none_or(|latest| latest.last_deployed.is_none());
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
        let refusal = latest.filter(|_| step == Step::Keep).and_then(|latest| {
            let policy = RepairPolicy {
                mode: r.drift_mode(),
                protected: chart.protected.is_some(),
                foreign: latest.is_foreign(),
                never_ready: latest.is_never_ready(),
            };
            let redactor = r.progress.events.redactor();
            Refusal::check(&latest.id, &observed.drift.drifted, redactor, |finding| {
                policy.refusal(finding)
            })
            .err()
        });
        let owner = observed
            .latest
            .as_ref()
            .map(|latest| check_owner(r, latest));
        let refusal = owner.and_then(Result::err).or(refusal);
        let post_actions = pending.iter().filter_map(|step| match step {
            PendingStep::PostInstall => {
                Some((*step, (ActionPhase::PostInstall, &*chart.install.post)))
            }
            PendingStep::PostUpgrade if !options.disable_update_post => {
                Some((*step, (ActionPhase::PostUpgrade, &*chart.upgrade.post)))
            }
            _ => None,
        });
        let post_actions = post_actions.collect();
        let crds = match step {
            Step::Keep if r.drift_mode() == DriftMode::Ignore => CrdPlan::default(),
            Step::Keep | Step::Install(_) | Step::Upgrade(_) | Step::Reinstall(_) => {
                r.connection
                    .unless_stopped(CrdPlan::new(r.site, r.target, &r.progress.events))
                    .await?
            }
            _ => CrdPlan::default(),
        };
        Ok(Self {
            namespace: r
                .connection
                .unless_stopped(NamespacePlan::new(r, latest))
                .await?,
            post_actions,
            crds,
            refusal,
            step,
            observed,
            installs,
            pre_actions,
            pending,
            rendered: OnceCell::new(),
        })
    }

    pub fn latest(&self) -> Option<&Revision> {
        self.observed.latest.as_ref()
    }

    /// The latest revision, unless the release is uninstalled and only its history is left.
    pub fn installed(&self) -> Option<&Revision> {
        self.latest()
            .filter(|latest| latest.release.status != Status::Uninstalled)
    }

    /// The latest revision's objects, if there is one.
    pub fn objects(&self) -> &[Value] {
        self.latest().map_or(&[], Revision::objects)
    }

    pub fn purges(&self) -> bool {
        matches!(self.step, Step::Reinstall(_))
    }

    /// The number of the revision that the step writes, if it writes one.
    pub fn next_revision(&self) -> u32 {
        let over = self.observed.release().filter(|_| !self.purges());
        over.map_or(0, |over| over.revision).saturating_add(1)
    }

    /// Whether the release stays at its revision, and its live objects are patched.
    pub fn repairs(&self) -> bool {
        self.step == Step::Keep
            && (!self.observed.drift.drifted.is_empty()
                || self.crds.writes()
                || self.namespace.changes_labels())
    }

    /// Whether the chart's tests run, once the release has this content.
    pub fn runs_tests(&self, r: &ReleaseReconciler<'_>, content: &Content) -> bool {
        let is_owed = |hook: &Hook| hook.is_test() && (self.step != Step::Keep || !hook.passed);
        r.target.chart.test.enabled && content.hooks.iter().any(is_owed)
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
            if let Some(content) = r.target.take_render(over) {
                return Ok(content);
            }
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

    pub fn forget_render(&mut self) {
        self.rendered.take();
    }

    /// The outcome of a plan that has been carried out.
    pub fn outcome(&self) -> Outcome {
        match self.step {
            Step::Keep if self.repairs() => Outcome::Repaired,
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
            _ if self
                .refusal
                .as_ref()
                .is_some_and(|error| error.code == code::release::OWNED) =>
            {
                (StepName::Halt, "it belongs to another site".into())
            }
            Step::Install(why) => (StepName::Install, why.to_string()),
            Step::Upgrade(why) | Step::Abandon(why) => (StepName::Upgrade, why.to_string()),
            Step::Reinstall(why) => (StepName::Reinstall, why.to_string()),
            Step::Skip(why) => (StepName::Skip, format!("protected, and {why}")),
            Step::HaltProtected(why) => (StepName::Halt, format!("protected, and {why}")),
            Step::HaltUninstalling => (StepName::Halt, "someone began to uninstall it".into()),
            Step::Settle(_) => (StepName::Settle, format!("someone else left it {status}")),
            Step::Keep if self.repairs() => {
                let drifted = self.observed.drift.drifted.iter();
                let mut objects = Vec::from_iter(drifted.map(|finding| finding.object.title()));
                objects.dedup();
                objects.extend(self.crds.writes().then(|| "CRDs".to_owned()));
                objects.extend(
                    self.namespace
                        .changes_labels()
                        .then(|| "the namespace's labels".to_owned()),
                );
                let step = if self.refusal.is_some() {
                    StepName::Halt
                } else {
                    StepName::Repair
                };
                (step, format!("drifted: {}", objects.join(", ")))
            }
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
        self.namespace
            .describe()
            .chain(describe(self.pre_actions))
            .chain(restart.map(|_| "recreate_pods: a rolling restart".to_owned()))
            .chain(self.post_actions.iter().flat_map(|post| describe(post.1)))
            .collect()
    }

    /// Fails if the step refuses to touch the release.
    pub fn check(&self) -> Result<()> {
        match (&self.step, self.observed.release()) {
            (Step::HaltProtected(why), Some(Release { id, .. })) => {
                let message = format!("release {id} is protected, and {why}");
                Err(Error::new(code::release::PROTECTED, message).hint(
                    "fix it by hand (`armada-run rollback`), \
                     or take `protected` out of the chart for one run",
                ))
            }
            (Step::HaltUninstalling, Some(Release { id, .. })) => {
                let message = format!("someone began to uninstall {id} and did not finish");
                let command = steps::delete_command(id);
                let hint = format!(
                    "if it should go, run `{command}`; the next run then installs it afresh"
                );
                Err(Error::new(code::release::UNINSTALLING, message).hint(hint))
            }
            _ if self.refusal.is_some() => self.refusal.clone().map_or(Ok(()), Err),
            (Step::Keep, _) => self.crds.check(self.objects()),
            _ => self.crds.check(&[]),
        }
    }
}

/// Warns or fails if the release belongs to another site. Airship's sites share releases between
/// Manifests on purpose, so it fails only if the prefix, the environment or the chart differs too.
fn check_owner(r: &ReleaseReconciler<'_>, latest: &Revision) -> Result<()> {
    let (release, content) = (&latest.release, &latest.content);
    let ours = r.site.owner();
    let Some(owner) = release
        .labels
        .owner
        .as_ref()
        .filter(|owner| !ours.owns(owner) && release.status != Status::Uninstalled)
    else {
        return Ok(());
    };
    let message = format!("release {} belongs to {owner}", release.id);
    let is_other_chart =
        !content.chart.is_empty() && content.chart != r.target.desired.chart.name();
    if r.site.options.take_over || !ours.conflicts_with(owner) && !is_other_chart {
        r.progress.events.warn(Error::new(
            code::release::SHARED,
            format!("{message}, and this site takes it over"),
        ));
        return Ok(());
    }
    Err(Error::new(code::release::OWNED, message)
        .at(&r.target.chart.at)
        .details(is_other_chart.then(|| format!("its chart is `{}`", content.chart)))
        .hint("give this chart another `release` or `namespace`, or replace that release with --take-over"))
}
