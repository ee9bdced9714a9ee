//! Execute: the purge and the actions before a write, and the write itself.

use cluster::{ApiType, KubeObject};
use diagnostics::{Error, Phase, Result, code};
use release::{
    CallContext, Release, ReleaseLabels, Status, Step, Write, WriteKind, mentions, remove_and_wait,
};

use super::impact::Impact;
use super::monitor::WriteMonitor;
use super::plan::ReleasePlan;
use super::reconciler::ReleaseReconciler;
use crate::connection::Writer;
use crate::revision::Revision;
use crate::steps;
use crate::{drift, plugin_context};

/// Updates the namespace and the CRDs, purges, deletes Jobs and runs the pre actions. Returns the revision
/// to write over.
pub async fn before_write(
    r: &mut ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
    impact: &Impact,
    writer: &Writer,
) -> Result<Option<Release>> {
    let (mut over, id) = (plan.observed.release().cloned(), &r.target.desired.id);
    plan.namespace.apply(&id.namespace, writer).await?;
    if plan.crds.writes() && plan.step != Step::Keep {
        plan.render(r, over.as_ref()).await?;
    }
    plan.crds.apply(writer, &r.call()).await?;
    if plan.step == Step::Keep {
        return Ok(over);
    }
    if over.is_some() {
        r.progress.events.info(plan.describe().1);
    }
    writer.unless_stopped(r.wait.watch()).await?;
    writer
        .unless_stopped(r.wait.watch_installed(plan.objects()))
        .await?;
    let mut jobs = match plan
        .latest()
        .filter(|_| r.site.options.retry_failed_jobs && !plan.purges())
    {
        Some(latest) => {
            writer
                .unless_stopped(r.wait.readiness(&latest.target))
                .await?
                .failed_jobs
        }
        None => Vec::new(),
    };
    // A Job cannot be changed, and no `upgrade.pre` action runs before the first good revision.
    let failed_install = plan.failed_revision().filter(|_| plan.installs);
    let first_jobs = failed_install.into_iter().flat_map(Revision::objects);
    let first_jobs = Vec::from_iter(first_jobs.filter(|object| object.is("batch", "Job")));
    if !plan.purges() && plan.pre_actions.1.is_empty() && jobs.is_empty() && first_jobs.is_empty() {
        return Ok(over);
    }
    // What follows destroys things, so first make sure that there is something to put back.
    let rendered = plan.render(r, over.as_ref()).await?;
    let objects = rendered.objects(&r.progress.events)?;
    for job in first_jobs {
        let place = (
            job.namespace_or(&id.namespace).to_owned(),
            job.name().to_owned(),
        );
        if job
            .find_in(&objects, &id.namespace)
            .is_some_and(|next| next["spec"] != job["spec"])
            && !jobs.contains(&place)
        {
            jobs.push(place);
        }
    }
    // Before the purge, which takes the history with it.
    let context =
        plugin_context::desired(&r.target.desired, plan.next_revision(), rendered, objects);
    let context = plugin_context::with_history(context, plan.latest(), true, writer).await;
    if let Some(release) = over.take_if(|_| plan.purges()) {
        purge(r, &release, impact, writer).await?;
    }
    if !jobs.is_empty() {
        writer.mark_disturbed(over.as_mut()).await?;
    }
    r.progress.enter(Phase::PreActions);
    for (namespace, name) in &jobs {
        r.progress
            .events
            .info(format!("deleting Job/{name}, to make it again"));
        remove_and_wait(
            writer.cluster().await?,
            &ApiType::jobs(),
            namespace,
            name,
            &r.call(),
        )
        .await?;
    }
    if plan.installs && !plan.pre_actions.1.is_empty() {
        writer
            .cluster()
            .await?
            .ensure_namespace(&id.namespace)
            .await?;
    }
    r.act(plan.pre_actions, &context, over.as_mut(), writer)
        .await?;
    Ok(over)
}

async fn purge(
    r: &mut ReleaseReconciler<'_>,
    planned: &Release,
    impact: &Impact,
    writer: &Writer,
) -> Result<()> {
    r.progress.enter(Phase::Purging);
    // The plan may rest on a reading that is seconds old, and a purge cannot be undone.
    let is_as_planned =
        |now: &Release| (now.revision, now.status) == (planned.revision, planned.status);
    let Some(mut release) = r.observe().await?.filter(is_as_planned) else {
        let message = format!("{} changed just before its purge", planned.id);
        return Err(Error::new(code::release::RACE, message).hint("run again"));
    };
    writer
        .update_labels(&mut release, |labels| {
            labels.purging = Some(planned.revision)
        })
        .await?;
    let call = writer.call(r.target.chart.delete_timeout, &r.progress.events);
    impact
        .purge
        .execute(writer, &release, release::Uninstall::PURGE, &call)
        .await?;
    r.progress.result.data = impact.data.clone();
    r.progress.result.purged = true;
    Ok(())
}

/// Writes the next revision after `over`, or repairs one that is kept, and returns it.
pub async fn write(
    r: &mut ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
    impact: &Impact,
    over: Option<&Release>,
    writer: &Writer,
) -> Result<Revision> {
    impact.deletions.guard(writer, &r.call()).await?;
    let mut revision = match plan.latest().filter(|_| plan.step == Step::Keep) {
        Some(kept) => keep(r, plan, kept.clone(), writer).await?,
        None => {
            if let Some(over) = over {
                let (applied, call) = (&impact.applied, r.call());
                applied.store_as_served(writer, &call.events).await?;
                applied
                    .patch_ahead(writer, over, &impact.patches, &call)
                    .await;
            }
            if let Some(latest) = plan.latest().filter(|_| !impact.patches.is_empty()) {
                // A watch may lag. Unless the patches are seen now, their broken pods count as the write's.
                r.wait.invalidate().await;
                let seen = r.wait.readiness(&latest.target);
                writer.unless_stopped(seen).await?;
            }
            let written = write_revision(r, plan, over, writer).await?;
            if written
                .objects()
                .iter()
                .any(|object| object.kind() == "CustomResourceDefinition")
            {
                writer.cluster.forget_types();
            }
            written
        }
    };
    r.progress.result.data = impact.data.clone();
    impact.deletions.finish(writer, &r.progress.events).await?;
    steps::clear_residue(writer, &impact.applied, &mut revision, &r.call()).await?;
    Ok(revision)
}

async fn keep(
    r: &mut ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
    mut kept: Revision,
    writer: &Writer,
) -> Result<Revision> {
    let (desired, drift) = (&r.target.desired, &plan.observed.drift);
    if plan.repairs() {
        r.progress.enter(Phase::Repairing);
        writer.unless_stopped(r.wait.watch()).await?;
        writer
            .unless_stopped(r.wait.watch_installed(kept.objects()))
            .await?;
        r.wait.mark_baseline().await;
        drift::patch(writer, &desired.id, &drift.drifted, &r.call()).await?;
        kept.target.written = true;
    }
    let mut labels = r.with_owner(kept.release.labels.clone());
    labels.expected.extend(drift.expected.iter().cloned());
    if kept.release.is_foreign() {
        labels.good = Some((kept.release.revision, kept.release.revision));
    }
    match plan.adopts() {
        true => writer.adopt(&mut kept.release, labels, desired).await?,
        false => {
            writer
                .update_labels(&mut kept.release, |old| *old = labels)
                .await?
        }
    }
    Ok(kept)
}

async fn write_revision(
    r: &mut ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
    over: Option<&Release>,
    writer: &Writer,
) -> Result<Revision> {
    let (chart, desired) = (&r.target.chart, &r.target.desired);
    let (kind, phase, hook) = match plan.step {
        Step::Upgrade(_) => (
            WriteKind::Upgrade(chart.upgrade_options),
            Phase::Upgrading,
            "post-upgrade",
        ),
        _ => (WriteKind::Install, Phase::Installing, "post-install"),
    };
    let runs_hooks = !matches!(kind, WriteKind::Upgrade(options) if options.no_hooks);
    // Our engine does the waiting, except where the timing of a hook depends on the back end's.
    let wait = chart.wait.native && runs_hooks && mentions(desired, hook);
    let next = over.map_or(0, |over| over.revision).saturating_add(1);
    let labels = r.with_owner(ReleaseLabels {
        lock: Some((next, r.lock_id.clone())),
        pending: plan.pending.clone(),
        good: Some((next, over.and_then(Release::last_good).unwrap_or(0))),
        residue: over.and_then(Release::first_failed),
        ..over.map(|over| over.labels.lasting()).unwrap_or_default()
    });
    let hooks = match over {
        Some(_) if runs_hooks => plan.render(r, over).await?.hook_objects().collect(),
        _ => Vec::new(),
    };
    let slot = Some(r.slot().await?);
    let backend = writer.backend().await?;
    r.wait.mark_baseline().await;
    r.progress.enter(phase);

    let call = CallContext {
        cancel: writer.cancel.child_token(),
        ..r.call()
    };
    let writing = backend.write(
        desired,
        over,
        Write {
            kind,
            wait,
            labels,
            hooks,
            slot,
        },
        &call,
    );
    let monitor = WriteMonitor::new(r, over, wait.then_some(hook));
    match monitor.run(writing, &call.cancel).await {
        Ok(release) => {
            r.progress.result.revision = Some(release.revision);
            Revision::written(writer, release, &r.progress.events).await
        }
        Err(error) => {
            // The write's own error says more than any from recording it.
            let _ = record_failure(r, next, &error, writer).await;
            Err(error)
        }
    }
}

/// Notes on a failed revision that it was not interrupted. Reading it also teaches the redactor
/// its secrets, which the error may quote.
async fn record_failure(
    r: &mut ReleaseReconciler<'_>,
    next: u32,
    error: &Error,
    writer: &Writer,
) -> Result<()> {
    let Some(release) = r
        .observe()
        .await?
        .filter(|release| release.revision >= next)
    else {
        return Ok(());
    };
    r.progress.result.revision = Some(release.revision);
    let mut failed = Revision::read(writer, release, &r.progress.events)
        .await?
        .release;
    if failed.status == Status::Failed && error.code != code::run::INTERRUPTED {
        writer
            .update_labels(&mut failed, |labels| labels.lock = None)
            .await?;
    }
    Ok(())
}
