//! What an apply would do, found with the same `decide` and no write.

use std::sync::Arc;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::ledger::Ledger;
use super::prepare::Target;
use super::turn::{Assessment, Turn};
use super::{
    ChartResult, Cleanup, Outcome, Plan, PlannedChart, Prepared, StepName, Summary, cleanup,
};
use diagnostics::{Error, EventKind, Result, code};
use manifest::Action;
use plugin::ActionPhase;
use release::{Content, PendingStep, Release, Status, Step, Why, awaits_crd};

/// How many charts are looked at together. `--concurrency` still limits Helm.
pub(super) const AT_ONCE: usize = 64;

/// Decides and renders every selected chart. Takes no lock.
pub async fn plan(run: &Prepared) -> Result<Plan> {
    run.prefetch().await?;
    run.connection.events.emit(EventKind::Planned {
        charts: run.selected().count(),
    });
    let charts = stream::iter(run.selected())
        .map(|target| plan_chart(run, target))
        .buffered(AT_ONCE)
        .collect()
        .await;
    let mut due = Cleanup::default();
    if run.options.cleanup {
        let (remove, kept) = run.connection.unless_stopped(cleanup::find(run)).await?;
        due = Cleanup {
            removed: remove.into_iter().map(|release| release.id).collect(),
            kept,
        };
    }
    Ok(Plan {
        manifest: run.site.name.clone(),
        backend: run.connection.backend.name(),
        charts,
        cleanup: due,
    })
}

/// `--dry-run`: a plan, told as the summary of a run.
pub async fn dry_run(run: &Prepared) -> Result<Summary> {
    let began = Instant::now();
    let Plan {
        charts, cleanup, ..
    } = plan(run).await?;
    let result = |(target, planned): (&Target, PlannedChart)| ChartResult {
        outcome: match planned.step {
            _ if planned.error.is_some() => Outcome::Failed,
            StepName::Install | StepName::Reinstall => Outcome::Installed,
            StepName::Upgrade => Outcome::Upgraded,
            StepName::Keep => Outcome::Unchanged,
            StepName::Skip => Outcome::Protected,
            StepName::Settle | StepName::Halt => Outcome::Skipped,
        },
        step: Some(planned.step),
        purged: planned.step == StepName::Reinstall,
        reason: planned.reason,
        revision: planned.revision,
        error: planned.error,
        ..target.result()
    };
    let charts = run.selected().zip(charts).map(result).collect();
    Ok(Summary {
        dry_run: true,
        charts,
        cleanup,
        elapsed: began.elapsed(),
        ..run.empty_summary()
    })
}

impl Plan {
    /// Whether an apply would change anything.
    pub fn has_changes(&self) -> bool {
        let changes = |chart: &PlannedChart| {
            !matches!(chart.step, StepName::Keep | StepName::Skip) || !chart.actions.is_empty()
        };
        self.charts.iter().any(changes) || !self.cleanup.removed.is_empty()
    }
}

async fn plan_chart(run: &Prepared, target: &Target) -> PlannedChart {
    let mut planned = PlannedChart {
        chart: target.chart.name.clone(),
        group: target.group.clone(),
        release: target.desired.id.clone(),
        step: StepName::Halt,
        reason: "its release cannot be examined".to_owned(),
        revision: None,
        actions: Vec::new(),
        before: None,
        after: None,
        unrendered: None,
        error: None,
    };
    let mut ledger = Ledger::open(target.result(), Instant::now(), &run.connection.events);
    planned.error = Turn::begin(run, target, &mut ledger)
        .foresee(&mut planned)
        .await
        .err();
    ledger.events.emit(EventKind::Finished {
        text: planned.reason.clone(),
        error: planned.error.clone(),
    });
    planned
}

impl Turn<'_> {
    async fn foresee(&mut self, planned: &mut PlannedChart) -> Result<()> {
        let latest = self.get_cached().await?;
        let mut assessment = self.assess(latest.clone(), false).await?;
        if let (Step::Abandon(why), Some(stuck)) = (&assessment.step, latest.clone()) {
            let resumed = *why == Why::Interrupted;
            assessment = self
                .assess(
                    Some(Release {
                        status: Status::Failed,
                        ..stuck
                    }),
                    resumed,
                )
                .await?;
        }
        (planned.step, planned.reason) = assessment.describe();
        planned.revision = latest.as_ref().map(|release| release.revision);
        if let Some(refusal) = assessment.refusal() {
            return Err(refusal);
        }
        if let Some(doubt) = assessment.doubt() {
            self.ledger.events.warn(doubt);
        }
        if matches!(planned.step, StepName::Settle | StepName::Skip) {
            return Ok(());
        }
        planned.actions = self.actions(&assessment);
        if planned.step != StepName::Keep {
            let installed = assessment
                .latest
                .filter(|latest| latest.release.status != Status::Uninstalled);
            planned.before = installed.map(|latest| latest.content);
            planned.after = Some(Arc::new(
                self.preview(latest.as_ref(), &mut planned.unrendered)
                    .await?,
            ));
        }
        Ok(())
    }

    async fn preview(
        &mut self,
        over: Option<&Release>,
        unrendered: &mut Option<String>,
    ) -> Result<Content> {
        match self.render(over).await {
            Err(error) if awaits_crd(&error) => {
                self.ledger.events.warn(Error::new(
                    code::release::CRD_TO_COME,
                    "not rendered, as a CRD is not installed yet",
                ));
                *unrendered = Some(error.message.clone());
                Ok(Content {
                    values: (*self.target.desired.values).clone(),
                    ..Content::default()
                })
            }
            // Reading the objects teaches the redactor their secrets.
            rendered => {
                rendered.and_then(|content| content.objects(&self.ledger.events).map(|_| content))
            }
        }
    }

    /// The actions that would run, in order.
    pub(super) fn actions(&self, assessment: &Assessment) -> Vec<String> {
        let due = self.due_after(assessment);
        let describe = |(phase, actions): (ActionPhase, &[Action])| {
            let key = match phase {
                ActionPhase::PreInstall => "install.pre",
                ActionPhase::PostInstall => "install.post",
                ActionPhase::PreUpgrade => "upgrade.pre",
                ActionPhase::PostUpgrade => "upgrade.post",
            };
            actions
                .iter()
                .flat_map(Action::describe)
                .map(|deed| format!("{key}: {deed}"))
                .collect::<Vec<_>>()
        };
        let pre = (assessment.step != Step::Keep).then(|| self.pre_actions(assessment.installs()));
        let restart = due
            .contains(&PendingStep::Restart)
            .then(|| "recreate_pods: a rolling restart".to_owned());
        let post = due.iter().filter_map(|due| self.post_actions(*due));
        pre.into_iter()
            .flat_map(describe)
            .chain(restart)
            .chain(post.flat_map(describe))
            .collect()
    }
}
