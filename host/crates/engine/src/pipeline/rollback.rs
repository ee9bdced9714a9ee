//! `--rollback-on-failure`: the way back from an upgrade that failed.

use diagnostics::{Error, Phase, Result, code};
use manifest::Action;
use release::{Release, Rollback};

use super::plan::ReleasePlan;
use super::reconciler::ReleaseReconciler;
use crate::connection::Writer;
use crate::plugin_context;
use crate::revision::Revision;
use crate::steps::{self, RollbackPlan};

/// Returns to the last good revision, if that is asked for, and adds how that went to `error`.
pub async fn on_failure(
    r: &mut ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
    error: Error,
    writer: &Writer,
) -> Error {
    let applies = (r.site.options.rollback_on_failure || r.target.chart.rollback_on_failure)
        && !plan.installs
        // After a race, the latest revision is someone else's.
        && ![code::run::INTERRUPTED, code::release::RACE].contains(&error.code);
    let before = plan.observed.release().filter(|_| applies);
    let Some((before, good)) =
        before.and_then(|before| Some((before.revision, before.last_good()?)))
    else {
        return error;
    };
    let rolled_back = match r.observe().await {
        Ok(Some(latest)) if latest.revision > before => {
            roll_back(r, plan, latest, good, writer).await
        }
        // The upgrade stored no revision, so there is nothing to undo.
        Ok(_) => return error,
        Err(also) => Err(also),
    };
    match rolled_back {
        Ok(()) => {
            r.progress.result.rolled_back_to = Some(good);
            error.details([format!("rolled back to revision {good}, which is ready")])
        }
        Err(also) => error
            .details([format!(
                "the rollback to revision {good} failed too: {also}"
            )])
            .details(also.details.clone()),
    }
}

async fn roll_back(
    r: &mut ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
    mut latest: Release,
    revision: u32,
    writer: &Writer,
) -> Result<()> {
    r.progress.restart_clock();
    r.restart_wait();
    writer.unless_stopped(r.wait.watch()).await?;
    // A Job cannot be changed back either, so delete again those that the upgrade's pre actions deleted.
    let (phase, actions) = plan.pre_actions;
    let deletions: Vec<Action> = actions.iter().filter_map(Action::job_deletions).collect();
    if !deletions.is_empty() {
        let wanted = Revision::read(writer, latest.at(revision), &r.progress.events).await?;
        let failed = Revision::read(writer, latest.clone(), &r.progress.events).await?;
        let context = plugin_context::stored(&wanted);
        let context = plugin_context::with_history(context, Some(&failed), true, writer).await;
        r.progress.enter(Phase::PreActions);
        r.act((phase, &deletions), &context, Some(&mut latest), writer)
            .await?;
    }
    let to = Rollback {
        revision,
        ..Rollback::default()
    };
    let mut restored = RollbackPlan::new(writer, latest, to, &r.progress.events)
        .await?
        .execute(writer, &mut r.progress)
        .await?;
    steps::wait(writer, &mut restored, &r.wait, &mut r.progress).await?;
    writer.mark_good(&mut restored.release).await
}
