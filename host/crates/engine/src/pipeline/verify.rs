//! Verify: the wait, the post actions and the chart's tests.

use diagnostics::{Phase, Result};
use release::{Hook, PendingStep, ReleaseLabels, Step};

use super::plan::ReleasePlan;
use super::reconciler::ReleaseReconciler;
use crate::connection::Writer;
use crate::revision::Revision;
use crate::steps;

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
    let previous = if is_new { plan.objects() } else { &[] };
    for (step, actions) in &plan.post_actions {
        r.progress.enter(Phase::PostActions);
        r.act(*actions, revision.objects(), previous, None, writer)
            .await?;
        writer
            .update_labels(&mut revision.release, done(*step))
            .await?;
    }
    let is_owed = |hook: &Hook| hook.is_test() && (is_new || !hook.passed);
    if chart.test.enabled && revision.content.hooks.iter().any(is_owed) {
        steps::test(writer, chart, &revision, &mut r.progress).await?;
    }
    Ok(())
}
