//! Returns a release to an earlier revision without losing a volume claim.

use diagnostics::{Phase, Result};
use release::{Guard, Release, ReleaseLabels, Rollback};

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
    let guard = Guard::over(
        writer.cluster().await?,
        latest.objects(),
        &latest.release.id,
    )
    .await?;
    guard.raise().await?;
    // If it fails, Tiller may still be at work, so the guard stays until a later write succeeds.
    let call = writer.call(progress.left(), events);
    let mut release = writer
        .backend()
        .await?
        .rollback(&latest.release, to, &call)
        .await?;
    progress.result.revision = Some(release.revision);
    // The new revision inherits the old one's labels, which speak of work that is long done.
    let labels = ReleaseLabels {
        owner: latest.release.labels.owner,
        protected: latest.release.labels.protected,
        inputs: release.labels.inputs.clone(),
        ..ReleaseLabels::default()
    };
    writer
        .update_labels(&mut release, |old| *old = labels)
        .await?;
    let restored = Revision::written(writer, release, events).await?;
    guard.lift(restored.objects(), &restored.release.id).await?;
    if to.recreate_pods && !writer.releases().recreates_pods() {
        restart(writer, &restored, events).await?;
    }
    Ok(restored)
}
