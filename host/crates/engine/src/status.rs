//! The `status` command: one look at every release, with no write and no waiting.

use futures::{StreamExt, TryStreamExt, stream};
use tokio::time::Instant;

use super::ledger::Ledger;
use super::plan::AT_ONCE;
use super::prepare::Target;
use super::turn::Turn;
use super::{ChartStatus, Prepared};
use diagnostics::{Events, Result};
use release::{Status, Step};

/// The state of each selected chart.
pub async fn status(run: &Prepared) -> Result<Vec<ChartStatus>> {
    run.prefetch().await?;
    stream::iter(run.selected())
        .map(|target| status_of(run, target))
        .buffered(AT_ONCE)
        .try_collect()
        .await
}

impl ChartStatus {
    /// Whether the wanted revision is deployed, and what it runs is up.
    pub fn is_ready(&self) -> bool {
        self.matches && self.not_ready.is_empty()
    }
}

async fn status_of(run: &Prepared, target: &Target) -> Result<ChartStatus> {
    // The table says it all, but the redactor must still learn what is read.
    let quiet = Events::new(run.connection.events.redactor().clone(), |_| {});
    let mut ledger = Ledger::open(target.result(), Instant::now(), &quiet);
    let mut turn = Turn::begin(run, target, &mut ledger);
    let latest = turn.get_cached().await?;
    let mut assessment = turn.assess(latest, false).await?;
    let mut survey = match (assessment.survey.take(), &assessment.latest) {
        (None, Some(latest)) if latest.release.status != Status::Uninstalled => {
            Some(turn.wait.readiness(&latest.target).await?)
        }
        (survey, _) => survey,
    };
    let settled_at = survey.as_ref().and_then(|survey| survey.settled_at);
    if let Some((moment, latest)) = settled_at.zip(assessment.latest.as_ref()) {
        tokio::time::sleep_until(moment).await;
        survey = Some(turn.wait.readiness(&latest.target).await?);
    }
    let reason = match assessment.step {
        Step::Keep => turn
            .actions(&assessment)
            .first()
            .map(|owed| format!("an earlier run still owes {owed}")),
        _ => Some(assessment.describe().1),
    };
    Ok(ChartStatus {
        chart: target.chart.name.clone(),
        release: target.desired.id.clone(),
        revision: assessment.release().map(|release| release.revision),
        status: assessment.release().map(|release| release.status),
        matches: reason.is_none(),
        reason: reason.unwrap_or_default(),
        not_ready: survey.map(|survey| survey.not_ready).unwrap_or_default(),
    })
}
