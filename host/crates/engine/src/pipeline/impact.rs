//! The part of a plan that needs the render: what the write meets in the cluster, and what it deletes.

use cluster::{KubeObject, live::Cause};
use diagnostics::Result;
use manifest::DriftMode;
use release::deletions::Intent;
use release::{Release, Step};
use serde_json::Value;

use super::plan::ReleasePlan;
use super::reconciler::ReleaseReconciler;
use crate::deletions::Deletions;
use crate::drift::{Drift, Finding, Reading, Refusal, additions_in_the_way};
use crate::hook_data;
use crate::output::DataEntry;
use crate::revision::Revision;
use crate::steps::{AppliedObjects, UninstallPlan};

/// What a step does to the objects that are there.
#[derive(Default)]
pub struct Impact {
    pub applied: AppliedObjects,
    /// How the live objects differ from the latest revision, if that is deployed.
    pub drift: Drift,
    /// What is patched just before the write.
    pub patches: Vec<Finding>,
    pub deletions: Deletions,
    pub purge: UninstallPlan,
    /// The data that is deleted, and what is kept.
    pub data: Vec<DataEntry>,
}

impl Impact {
    /// Fails if the step would overwrite the only copy of something. Changes nothing.
    pub async fn of(r: &mut ReleaseReconciler<'_>, plan: &ReleasePlan<'_>) -> Result<Self> {
        let connection = r.connection;
        let events = r.progress.events.clone();
        let mut impact = Self::default();
        let (is_kept, over) = (plan.step == Step::Keep, plan.observed.release());
        if plan.crds.leaves_any() && !is_kept {
            plan.crds
                .check(&plan.render(r, over).await?.objects(&events)?)?;
        }
        impact.data = replaced_by_hooks(r, plan).await?;
        let installed = plan.installed();
        let Some(latest @ Revision { release, .. }) =
            installed.filter(|latest| !is_kept || latest.release.first_failed().is_some())
        else {
            return Ok(impact);
        };
        if plan.purges() {
            // Without `--purge-failed`, only a release that holds no data is purged.
            impact.purge = UninstallPlan::new(connection, release, &[], &events).await?;
            impact.data.extend(impact.purge.deletions.entries());
            return Ok(impact);
        }
        impact.applied = AppliedObjects::read(connection, latest, &events).await?;
        let mut next = latest.objects().to_vec();
        if !is_kept {
            next = plan.render(r, over).await?.objects(&events)?;
            check_secrets(r, release, &impact.applied, &next).await?;
            if release.first_failed().is_none() {
                impact.drift = r
                    .drift_check(release)
                    .run(latest.objects(), &[], Reading::Fresh)
                    .await?;
            }
            let is_untouched = impact.drift.drifted.is_empty() && impact.drift.notes.is_empty();
            if release.first_failed().is_some() || !is_untouched {
                impact.patches = patches(r, release, &impact.applied, &next).await?;
            }
        }
        let dropped = impact.applied.dropped(&next, &release.id);
        impact.deletions =
            Deletions::plan(connection, &release.id, dropped, Intent::Write, &[]).await?;
        impact.data.extend(impact.deletions.entries());
        Ok(impact)
    }
}

/// Fails if the write would put a Secret's old value back. Helm does that even where the difference
/// is no drift, because a controller made it or the site accepts it.
async fn check_secrets(
    r: &ReleaseReconciler<'_>,
    release: &Release,
    applied: &AppliedObjects,
    next: &[Value],
) -> Result<()> {
    let is_allowed = r.site.options.redeploy || r.drift_mode() == DriftMode::Ignore;
    if is_allowed || !r.connection.releases().patches_three_way() {
        return Ok(());
    }
    let (id, events) = (&release.id, &r.progress.events);
    let changed = applied.changed_secrets(r.connection, id, next, events);
    Refusal::check(id, &changed.await?, events.redactor(), |finding| {
        applied
            .is_unchanged(finding, id)
            .then_some(Refusal::SecretReset)
    })
}

async fn patches(
    r: &ReleaseReconciler<'_>,
    release: &Release,
    applied: &AppliedObjects,
    next: &[Value],
) -> Result<Vec<Finding>> {
    let drift = r
        .drift_check(release)
        .run(next, &applied.all(), Reading::Fresh)
        .await?;
    let mut found = additions_in_the_way(r.connection, &release.id, &drift).await?;
    // Any other object may be someone else's altogether, which Tiller has yet to refuse.
    let namespace = &release.id.namespace;
    found.retain(|it| it.object.find_in(&applied.deployed, namespace).is_some());
    found.extend(drift.drifted);
    // Each object gets one patch.
    found.sort_by_cached_key(|it| next.iter().position(|object| *object == *it.object));
    let refusal = |finding: &Finding| match Refusal::of_loss(finding) {
        _ if !applied.is_unchanged(finding, &release.id) => None,
        Some(Refusal::TakenOver) => Some(Refusal::TakenOver),
        // A pre action of an unfinished run may have deleted it.
        _ if r.site.options.redeploy
            || finding.is_missing() && release.labels.disturbed.is_some() =>
        {
            None
        }
        None if r.drift_mode() == DriftMode::Fail && finding.cause() != Some(Cause::Stale) => {
            Some(Refusal::ModeFail)
        }
        None if r.target.chart.protected.is_some()
            && r.drift_mode() != DriftMode::Force
            && finding.cause() != Some(Cause::Stale) =>
        {
            Some(Refusal::Protected)
        }
        loss => loss,
    };
    Refusal::check(&release.id, &found, r.progress.events.redactor(), refusal)?;
    let due = applied.ahead_of_write(&found, &release.id);
    Ok(applied.towards_deployed(due, &release.id))
}

/// The data that this write's hooks replace.
async fn replaced_by_hooks(
    r: &mut ReleaseReconciler<'_>,
    plan: &ReleasePlan<'_>,
) -> Result<Vec<DataEntry>> {
    let (connection, target, over) = (r.connection, r.target, plan.observed.release());
    let (verb, rendered) = match plan.step {
        Step::Upgrade(_) if !target.chart.upgrade_options.no_hooks => {
            ("upgrade", plan.render(r, over).await?)
        }
        Step::Install(_) | Step::Reinstall(_) if hook_data::may_have(&target.desired) => {
            ("install", plan.render(r, over).await?)
        }
        _ => return Ok(Vec::new()),
    };
    hook_data::replaced(connection, &target.desired.id, rendered, verb).await
}
