//! The pipeline of one release: desired, observe, decide, plan, execute, verify.
//!
//! `plan`, `status` and `--dry-run` stop at the [`ReleasePlan`]. `apply` executes that same value.
//! Each stage is boxed, so that a chart holds only the state of the one that it is in.

mod execute;
mod impact;
mod monitor;
mod namespace;
mod observe;
mod plan;
mod reconciler;
mod rollback;
mod settle;
mod verify;

use diagnostics::{Error, Result, code};
use release::{Release, Status, Step, Why, decide};

pub use self::impact::Impact;
pub use self::observe::drift;
pub use self::plan::ReleasePlan;
pub use self::reconciler::ReleaseReconciler;
use crate::connection::Writer;
use crate::output::Outcome;

/// Works out what to do with a release whose latest revision is `latest`. Changes nothing.
/// `resumed` says that this run found that revision interrupted.
pub async fn plan<'a>(
    r: &mut ReleaseReconciler<'a>,
    latest: Option<Release>,
    resumed: bool,
) -> Result<ReleasePlan<'a>> {
    let observed = Box::pin(observe::observe(r, latest, resumed)).await?;
    let step = decide(observed.release(), &observed.state, &r.policy());
    Box::pin(ReleasePlan::new(r, observed, step)).await
}

/// The plan that an apply would come to, once it had marked a dead pending revision as failed.
pub async fn plan_ahead<'a>(
    r: &mut ReleaseReconciler<'a>,
    latest: Option<Release>,
) -> Result<ReleasePlan<'a>> {
    let first = plan(r, latest.clone(), false).await?;
    let (Step::Abandon(why), Some(mut dead)) = (&first.step, latest) else {
        return Ok(first);
    };
    dead.status = Status::Failed;
    plan(r, Some(dead), *why == Why::Interrupted).await
}

/// Brings a release to what the site says, and returns once it is ready.
pub async fn reconcile(r: &mut ReleaseReconciler<'_>, writer: &Writer) -> Result<Outcome> {
    let (latest, mut settling) = (r.get_cached().await?, settle::Settling::default());
    let mut plan = plan(r, latest, false).await?;
    while Box::pin(settling.pending_revision(r, &plan, writer)).await? {
        let latest = r.observe().await?;
        plan = self::plan(r, latest, settling.resumed).await?;
    }

    let (step, reason) = plan.describe();
    (r.progress.result.step, r.progress.result.reason) = (Some(step), reason.clone());
    plan.check()?;
    if let Step::Skip(_) = plan.step {
        let skipped = Error::new(code::run::PROTECTED_SKIPPED, format!("skipped: {reason}"));
        r.progress.events.warn(skipped);
        return Ok(Outcome::Protected);
    }

    Box::pin(crate::gates::review(r, &plan)).await?;
    let impact = Box::pin(Impact::of(r, &plan)).await?;
    let over = Box::pin(execute::before_write(r, &plan, &impact, writer)).await?;
    Box::pin(crate::gates::review_again(r, &mut plan, over.as_ref())).await?;
    let deployed = async {
        let revision = Box::pin(execute::write(r, &plan, &impact, over.as_ref(), writer)).await?;
        Box::pin(verify::verify(r, &plan, revision, writer)).await
    };
    match deployed.await {
        Ok(()) => Ok(plan.outcome()),
        Err(error) => Err(Box::pin(rollback::on_failure(r, &plan, error, writer)).await),
    }
}
