//! `history`: the stored revisions of one release.

use diagnostics::Result;

use super::batch::ReleaseBatch;
use crate::connection::RunContext;
use crate::output::{History, HistoryEntry};
use crate::request::NamedReleases;

pub async fn history(named: &NamedReleases, cx: &RunContext) -> Result<History> {
    let (batch, found) = ReleaseBatch::named(named, true, cx).await?;
    let (releases, mut history) = (batch.connection.releases(), History::default());
    for latest in found {
        let mut revisions = releases.history(&latest.id).await?;
        revisions.sort_by_key(|release| release.revision);
        for release in revisions {
            let content = releases.content(&release).await?;
            // A failure's description may quote the revision's secrets, which this teaches the redactor.
            let _ = content.objects(&cx.events);
            history.revisions.push(HistoryEntry {
                revision: release.revision,
                status: release.status,
                since: release.since.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
                chart: content.chart.clone(),
                chart_version: content.chart_version.clone(),
                description: content.description.clone(),
            });
        }
        history.release = latest.id;
    }
    cx.events.redactor().catch_up();
    Ok(history)
}
