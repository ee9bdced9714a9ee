//! `plan` and `--dry-run`: each release's plan, shown and not executed.

use std::sync::Arc;

use diagnostics::{Error, EventKind, Result, code};
use futures::{StreamExt, stream};
use manifest::{ClusterKey, ValuesOrigin};
use release::{
    Content, Step, awaits_crd,
    diff::{Change, Diff, ObjectDiff},
    may_render_differently,
};
use tokio::time::Instant;

use super::cleanup;
use crate::gates;
use crate::output::{DataEntry, Outcome, Plan, PlannedChart, StepName, Summary};
use crate::pipeline::{self, ReleaseReconciler};
use crate::progress::ChartProgress;
use crate::select::predecessors;
use crate::site::{PreparedSite, Target};

/// How many charts are planned together. `--concurrency` still limits Helm.
pub const AT_ONCE: usize = 64;

/// What a diff is made of.
struct Revisions {
    /// The current one, if one is installed.
    before: Option<Arc<Content>>,
    after: Arc<Content>,
    /// A second render, if it may differ from the first.
    again: Option<Content>,
}

/// Decides and renders every selected chart. Takes no lock.
pub async fn plan(site: &PreparedSite) -> Result<Plan> {
    site.prefetch().await?;
    site.announce();
    let planning = stream::iter(site.selected()).map(|target| plan_chart(site, target));
    let planned: Vec<_> = planning.buffered(AT_ONCE).collect().await;
    // Only now does the redactor know every chart's secrets, and one chart's diff may quote another's.
    let diff = |(mut chart, revisions): (PlannedChart, Option<Revisions>)| {
        if let Some(Revisions {
            before,
            after,
            again,
        }) = revisions
        {
            let unrendered = chart.diff.unreadable.take();
            let redactor = site.connection.events.redactor();
            chart.diff = Diff::new(
                &chart.release,
                before.as_deref(),
                (&after, again.as_ref()),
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
    let mut charts: Vec<_> = planned.into_iter().map(diff).collect();
    mark_unknown(site, &mut charts);
    let cleanup = cleanup::plan(site).await?;
    Ok(Plan {
        manifest: site.site.name.clone(),
        backend: site.connection.releases().name(),
        changes: charts.iter().any(changes) || !cleanup.removed.is_empty(),
        charts,
        cleanup,
        plugins: site.plugins.usage(),
    })
}

fn changes(chart: &PlannedChart) -> bool {
    !matches!(chart.step, StepName::Keep | StepName::Skip)
        || !chart.actions.is_empty()
        || chart.tests
}

/// Replaces the plan of each chart that takes a value from what an earlier chart has yet to make or change.
fn mark_unknown(site: &PreparedSite, charts: &mut [PlannedChart]) {
    let selected = Vec::from_iter(site.selected_by_position());
    for (row, (at, target)) in selected
        .iter()
        .enumerate()
        .filter(|(_, it)| !it.1.values.are_complete())
    {
        let follows = predecessors(*at, &site.order);
        let earlier = selected
            .iter()
            .zip(&*charts)
            .filter(|((other, _), _)| follows[*other]);
        let earlier = Vec::from_iter(earlier.map(|pair| pair.1));
        let is_missing = charts[row]
            .error
            .as_ref()
            .is_some_and(|error| error.code == code::run::VALUE_MISSING);
        let may_be_made = is_missing && earlier.iter().any(|it| changes(it));
        let is_changed = |key: &ClusterKey| {
            let is_it = |chart: &PlannedChart, object: &ObjectDiff| {
                let default = &chart.release.namespace;
                let namespace = object.namespace.as_ref().unwrap_or(default);
                (&*object.kind, &object.name, namespace) == (key.kind(), &key.name, &key.namespace)
            };
            earlier
                .iter()
                .any(|chart| chart.diff.objects.iter().any(|object| is_it(chart, object)))
        };
        let is_stale = target
            .values
            .later()
            .any(|item| matches!(&item.origin, ValuesOrigin::Cluster(key) if is_changed(key)));
        if may_be_made || is_stale && charts[row].error.is_none() {
            let chart = std::mem::take(&mut charts[row]);
            charts[row] = PlannedChart {
                step: if chart.revision.is_some() {
                    StepName::Upgrade
                } else {
                    StepName::Install
                },
                reason: "its values are unknown until an earlier chart has made them".into(),
                error: None,
                writes: false,
                diff: Diff::default(),
                ..chart
            };
        }
    }
}

/// A plan, reported as the summary of an apply.
pub async fn dry_run(site: &PreparedSite) -> Result<Summary> {
    let (began, mut summary) = (site.connection.began, site.summary());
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
        commands: target
            .chart
            .commands
            .iter()
            .map(ToString::to_string)
            .collect(),
        reason: "its release cannot be examined".to_owned(),
        ..PlannedChart::default()
    };
    let progress = ChartProgress::start(
        target.result.clone(),
        Instant::now(),
        &site.connection.events,
    );
    let completed = site.complete(target, &progress.events).await;
    let target = match &completed {
        Ok(Some(completed)) => completed,
        _ => target,
    };
    let mut r = ReleaseReconciler::new(site, target, progress);
    let revisions = match &completed {
        Ok(_) => describe(&mut r, &mut chart).await,
        Err(error) => {
            chart.revision = r
                .get_cached()
                .await
                .ok()
                .flatten()
                .map(|latest| latest.revision);
            Err(error.clone())
        }
    };
    chart.error = revisions.as_ref().err().cloned().or(chart.error);
    r.progress.events.emit(EventKind::Finished {
        text: chart.reason.clone(),
        // Whether a missing value is an error shows only once all charts are planned.
        error: chart
            .error
            .clone()
            .filter(|error| error.code != code::run::VALUE_MISSING),
    });
    (chart, revisions.ok().flatten())
}

/// Fills in `chart`, and returns the revisions to compare if its step writes one.
async fn describe(
    r: &mut ReleaseReconciler<'_>,
    chart: &mut PlannedChart,
) -> Result<Option<Revisions>> {
    let latest = r.get_cached().await?;
    let plan = pipeline::plan_ahead(r, latest.clone()).await?;
    (chart.step, chart.reason) = plan.describe();
    chart.revision = latest.as_ref().map(|release| release.revision);
    chart.old_version = plan
        .latest()
        .map(|latest| latest.content.chart_version.clone())
        .filter(|it| !it.is_empty());
    chart.drift = plan.observed.drift.entries(&r.progress.events);
    chart.crds = plan.crds.entries();
    plan.check()?;
    if matches!(chart.step, StepName::Settle | StepName::Skip) {
        return Ok(None);
    }
    chart.actions = plan.actions();
    if let Some(kept) = plan.latest().filter(|_| plan.step == Step::Keep) {
        chart.tests = plan.runs_tests(r, &kept.content);
        gates::review(r, &plan).await?;
        return Ok(None);
    }
    chart.new_version = Some(r.target.desired.chart.version());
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
        // The diff of a change that is blocked is still shown.
        chart.error = gates::review(r, &plan).await.err();
        let impact = pipeline::Impact::of(r, &plan).await?;
        (chart.drift, chart.data) = (impact.drift.entries(&r.progress.events), impact.data);
        let claims = chart.data.iter().filter(|entry| entry.is_deleted_claim());
        chart.deleted_claims = claims.map(|claim| claim.name.clone()).collect();
    }
    chart.tests = plan.runs_tests(r, &after);
    let installed = plan.installed();
    let mut again = None;
    if is_rendered && installed.is_some() && may_render_differently(&r.target.desired) {
        let (_slot, call) = (r.slot().await?, r.call());
        again = Some(
            r.connection
                .releases()
                .render(&r.target.desired, latest.as_ref(), &call)
                .await?,
        );
    }
    Ok(Some(Revisions {
        before: installed.map(|latest| latest.content.clone()),
        after,
        again,
    }))
}
