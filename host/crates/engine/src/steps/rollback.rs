//! Returns a release to an earlier revision without losing a volume claim.

use diagnostics::{Phase, Result};
use release::{Guard, Release, ReleaseLabels, Rollback, Status};

use super::history::{AppliedObjects, clear_residue, patch_ahead};
use super::restart::restart;
use crate::connection::Writer;
use crate::progress::ChartProgress;
use crate::revision::Revision;

/// Writes an earlier revision as the next one. A rollback deletes what only the latest has, so its
/// volume claims are told to stay for as long as it takes.
pub async fn roll_back(
    writer: &Writer,
    latest: Release,
    to: Rollback,
    progress: &mut ChartProgress,
) -> Result<Revision> {
    progress.enter(Phase::RollingBack);
    let events = &progress.events;
    let latest = Revision::read(writer, latest, events).await?;
    let (before, call) = (&latest.release, writer.call(progress.left(), events));
    let applied = AppliedObjects::read(writer, &latest, events).await;
    if before.first_failed().is_some()
        && let Ok(target) = Revision::read(writer, before.at(to.revision), events).await
    {
        // A rollback patches from the latest revision, however little of that was applied.
        let from = AppliedObjects {
            deployed: latest.objects().to_vec(),
            failed: applied.all(),
        };
        let stale = from
            .stale(writer, &before.id, target.objects(), events)
            .await?;
        patch_ahead(
            writer,
            &before.id,
            &from.ahead_of_write(&stale, &before.id),
            &call,
        )
        .await;
    }
    let guard = Guard::over(writer.cluster().await?, latest.objects(), &before.id).await?;
    guard.raise().await?;
    // If it fails, Tiller may still be at work, so the guard stays until a later write succeeds.
    let rolled_back = writer.backend().await?.rollback(before, to, &call).await;
    // The new revision inherits the labels of its target, which speak of work that is long done.
    let relabel = async |release: &mut Release, good: u32| {
        let labels = ReleaseLabels {
            owner: before.labels.owner.clone(),
            protected: before.labels.protected,
            inputs: release.labels.inputs.clone(),
            good: Some((release.revision, good)),
            residue: before.first_failed(),
            expected: before.labels.expected.clone(),
            ..ReleaseLabels::default()
        };
        writer.update_labels(release, |old| *old = labels).await
    };
    if rolled_back.is_err()
        && let Ok(Some(mut failed)) = writer.releases().observe(&before.id).await
        && failed.revision > before.revision
        && failed.is_foreign()
        && failed.status != Status::Deployed
    {
        let _ = relabel(&mut failed, before.last_good().unwrap_or(0)).await;
    }
    let mut release = rolled_back?;
    progress.result.revision = Some(release.revision);
    relabel(&mut release, to.revision).await?;
    let mut restored = Revision::written(writer, release, events).await?;
    guard.lift(restored.objects(), &restored.release.id).await?;
    clear_residue(writer, &applied, &mut restored, &call).await?;
    if to.recreate_pods && !writer.releases().recreates_pods() {
        restart(writer, &restored, events).await?;
    }
    Ok(restored)
}
