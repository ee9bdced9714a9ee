//! Verify: the wait, the comparison with live objects, the post actions and the chart's tests.

use cluster::live::Cause;
use diagnostics::{Phase, Result};
use manifest::DriftMode;
use release::{PendingStep, ReleaseLabels, Step};

use super::plan::ReleasePlan;
use super::reconciler::ReleaseReconciler;
use crate::connection::Writer;
use crate::drift::{self, Deviation, Finding, Reading, Refusal};
use crate::revision::Revision;
use crate::{plugin_context, steps};

pub async fn verify(
    r: &mut ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
    mut revision: Revision,
    writer: &Writer,
) -> Result<()> {
    let (chart, is_new) = (&r.target.chart, plan.step != Step::Keep);
    let done = |step| move |labels: &mut ReleaseLabels| labels.pending.retain(|own| *own != step);
    if plan.pending.contains(&PendingStep::Restart) {
        steps::restart(writer, &revision, &r.progress.events).await?;
        revision.target.written = true;
        writer
            .update_labels(&mut revision.release, done(PendingStep::Restart))
            .await?;
    }
    steps::wait(writer, &mut revision, &r.wait, &mut r.progress).await?;
    if !is_new && !r.wait.has_waited() {
        // This covers what the wait leaves out, and so tells whether the run needs its final check.
        writer
            .unless_stopped(r.wait.readiness(&revision.target))
            .await?;
    }
    if plan.repairs() || revision.release.is_never_ready() {
        compare(r, plan, &mut revision, false, writer).await?;
    }
    for (step, actions) in &plan.post_actions {
        r.progress.enter(Phase::PostActions);
        let (number, objects) = (revision.release.revision, revision.objects().to_vec());
        let context =
            plugin_context::desired(&r.target.desired, number, &revision.content, objects);
        let context = plugin_context::with_history(context, plan.latest(), is_new, writer).await;
        r.act(*actions, &context, None, writer).await?;
        compare(r, plan, &mut revision, true, writer).await?;
        writer
            .update_labels(&mut revision.release, done(*step))
            .await?;
    }
    if plan.runs_tests(r, &revision.content) {
        steps::test(writer, chart, &revision, &mut r.progress).await?;
    }
    Ok(())
}

/// Compares a ready revision with its live objects, and records it as good. What the release did to
/// itself on its way to being ready, or what its post actions did, is recorded as expected.
async fn compare(
    r: &ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
    revision: &mut Revision,
    after_actions: bool,
    writer: &Writer,
) -> Result<()> {
    let (release, mut check) = (&revision.release, r.drift_check(&revision.release));
    if !plan.repairs() {
        check.mode = DriftMode::Repair;
    }
    let drift = check.run(revision.objects(), &[], Reading::Fresh).await?;
    let is_own_doing = |finding: &Finding| {
        let is_deleted = finding.is_missing()
            && revision.may_write_to_cluster()
            && !finding.is_of_workload()
            && Refusal::of_loss(finding).is_none();
        after_actions || release.is_never_ready() && (finding.may_be_self_made() || is_deleted)
    };
    let (own, mut rest): (Vec<_>, Vec<_>) = drift.drifted.into_iter().partition(is_own_doing);
    for finding in &own {
        let entry = finding.entry(true, r.progress.events.redactor());
        r.progress
            .events
            .info(format!("taken as the release's own change: {entry}"));
    }
    rest.retain(|_| r.drift_mode() != DriftMode::Ignore);
    // After a write, a missing object is made again: it was already being deleted when the write adopted it.
    let refusal = |finding: &Finding| match finding.deviation {
        Deviation::Missing if !plan.repairs() && !finding.is_of_workload() => {
            Refusal::of_loss(finding)
        }
        Deviation::OwnedBy(_) => Some(Refusal::TakenOver),
        _ if finding.cause() == Some(Cause::Stale)
            || finding.may_be_pruned() && plan.step != Step::Keep =>
        {
            None
        }
        _ => Some(Refusal::ChangedAgain),
    };
    Refusal::check(&release.id, &rest, r.progress.events.redactor(), refusal)?;
    drift::patch(writer, &release.id, &rest, &r.call()).await?;
    let number = release.revision;
    let expected = drift
        .expected
        .into_iter()
        .chain(own.iter().map(Finding::digest));
    let record = |labels: &mut ReleaseLabels| {
        (labels.good, labels.expected) = (Some((number, number)), expected.collect())
    };
    writer.update_labels(&mut revision.release, record).await
}
