//! `plan` and `--dry-run`: each release's plan, shown and not executed.

use std::sync::Arc;

use diagnostics::{Error, EventKind, Result, code};
use futures::{StreamExt, stream};
use release::{
    Content, Status, Step, Why, awaits_crd,
    diff::{Change, Diff},
};
use tokio::time::Instant;

use super::cleanup;
use crate::output::{DataEntry, Outcome, Plan, PlannedChart, StepName, Summary};
use crate::pipeline::{self, ReleaseReconciler};
use crate::progress::ChartProgress;
use crate::site::{PreparedSite, Target};

/// How many charts are planned together. `--concurrency` still limits Helm.
pub const AT_ONCE: usize = 64;

/// The current revision, if one is installed, and the next.
type Revisions = (Option<Arc<Content>>, Arc<Content>);

/// Decides and renders every selected chart. Takes no lock.
pub async fn plan(site: &PreparedSite) -> Result<Plan> {
    site.prefetch().await?;
    site.announce();
    let planning = stream::iter(site.selected()).map(|target| plan_chart(site, target));
    let planned: Vec<_> = planning.buffered(AT_ONCE).collect().await;
    // Only now does the redactor know every chart's secrets, and one chart's diff may quote another's.
    let diff = |(mut chart, revisions): (PlannedChart, Option<Revisions>)| {
        if let Some((before, after)) = revisions {
            let (unrendered, redactor) = (
                chart.diff.unreadable.take(),
                site.connection.events.redactor(),
            );
            chart.diff = Diff::new(
                &chart.release,
                before.as_deref(),
                &after,
                unrendered,
                redactor,
            );
            chart.writes = true;
            for object in &mut chart.diff.objects {
                let is_it = |kept: &DataEntry| {
                    !kept.deleted && (&kept.kind, &kept.name) == (&object.kind, &object.name)
                };
                if object.change == Change::Removed && chart.data.iter().any(is_it) {
                    object.change = Change::Orphaned;
                }
            }
        }
        chart
    };
    let charts: Vec<_> = planned.into_iter().map(diff).collect();
    let cleanup = cleanup::plan(site).await?;
    let changes = |chart: &PlannedChart| {
        !matches!(chart.step, StepName::Keep | StepName::Skip)
            || !chart.actions.is_empty()
            || chart.tests
    };
    Ok(Plan {
        manifest: site.site.name.clone(),
        backend: site.connection.releases().name(),
        changes: charts.iter().any(changes) || !cleanup.removed.is_empty(),
        charts,
        cleanup,
    })
}

/// A plan, told as the summary of a run.
pub async fn dry_run(site: &PreparedSite) -> Result<Summary> {
    let (began, mut summary) = (Instant::now(), site.summary());
    let plan = plan(site).await?;
    for (result, planned) in summary.charts.iter_mut().zip(plan.charts) {
        result.outcome = match planned.step {
            _ if planned.error.is_some() => Outcome::Failed,
            StepName::Install | StepName::Reinstall => Outcome::Installed,
            StepName::Upgrade => Outcome::Upgraded,
            StepName::Repair => Outcome::Repaired,
            StepName::Keep => Outcome::Unchanged,
            StepName::Skip => Outcome::Protected,
            StepName::Settle | StepName::Halt => Outcome::Skipped,
        };
        result.data = planned.data;
        (result.step, result.purged) = (Some(planned.step), planned.step == StepName::Reinstall);
        (result.reason, result.revision, result.error) =
            (planned.reason, planned.revision, planned.error);
    }
    (summary.dry_run, summary.cleanup) = (true, plan.cleanup);
    (summary.elapsed, summary.plugins) = (began.elapsed(), site.plugins.usage());
    Ok(summary)
}

async fn plan_chart(site: &PreparedSite, target: &Target) -> (PlannedChart, Option<Revisions>) {
    let mut chart = PlannedChart {
        chart: target.result.chart.clone(),
        group: target.result.group.clone(),
        release: target.result.release.clone(),
        reason: "its release cannot be examined".to_owned(),
        ..PlannedChart::default()
    };
    let progress = ChartProgress::start(
        target.result.clone(),
        Instant::now(),
        &site.connection.events,
    );
    let mut r = ReleaseReconciler::new(site, target, progress);
    let revisions = describe(&mut r, &mut chart).await;
    chart.error = revisions.as_ref().err().cloned();
    r.progress.events.emit(EventKind::Finished {
        text: chart.reason.clone(),
        error: chart.error.clone(),
    });
    (chart, revisions.ok().flatten())
}

/// Fills in `chart`, and returns the revisions to compare if its step writes one.
async fn describe(
    r: &mut ReleaseReconciler<'_>,
    chart: &mut PlannedChart,
) -> Result<Option<Revisions>> {
    let latest = r.get_cached().await?;
    let mut plan = pipeline::plan(r, latest.clone(), false).await?;
    if let (Step::Abandon(why), Some(mut dead)) = (&plan.step, latest.clone()) {
        // An apply would mark it as failed, and plan again.
        dead.status = Status::Failed;
        plan = pipeline::plan(r, Some(dead), *why == Why::Interrupted).await?;
    }
    (chart.step, chart.reason) = plan.describe();
    chart.revision = latest.as_ref().map(|release| release.revision);
    chart.drift = plan.observed.drift.entries(&r.progress.events);
    chart.crds = plan.crds.entries();
    plan.check()?;
    if matches!(chart.step, StepName::Settle | StepName::Skip) {
        return Ok(None);
    }
    chart.actions = plan.actions();
    if let Some(kept) = plan.latest().filter(|_| plan.step == Step::Keep) {
        chart.tests = plan.runs_tests(r, &kept.content);
        return Ok(None);
    }
    let (after, is_rendered) = match plan.render(r, latest.as_ref()).await {
        Ok(after) => (
            after.clone(),
            after.objects(&r.progress.events).map(|_| true)?,
        ),
        Err(error) if awaits_crd(&error) => {
            let message = "not rendered, as a CRD is not installed yet";
            r.progress
                .events
                .warn(Error::new(code::release::CRD_TO_COME, message));
            chart.diff.unreadable = Some(error.message.clone());
            let values = (*r.target.desired.values).clone();
            (
                Arc::new(Content {
                    values,
                    ..Content::default()
                }),
                false,
            )
        }
        Err(error) => return Err(error),
    };
    if is_rendered {
        let impact = pipeline::Impact::of(r, &plan).await?;
        (chart.drift, chart.data) = (impact.drift.entries(&r.progress.events), impact.data);
        let claims = chart.data.iter().filter(|entry| entry.is_deleted_claim());
        chart.deleted_claims = claims.map(|claim| claim.name.clone()).collect();
    }
    chart.tests = plan.runs_tests(r, &after);
    let installed = plan
        .latest()
        .filter(|latest| latest.release.status != Status::Uninstalled);
    Ok(Some((
        installed.map(|latest| latest.content.clone()),
        after,
    )))
}
