//! `status`: each release's plan and readiness, with no write and no waiting.

use diagnostics::{Result, code};
use futures::{StreamExt, TryStreamExt, stream};
use release::{Status, Step};
use tokio::time::Instant;

use super::plan::AT_ONCE;
use crate::output::{ChartStatus, Kept, SiteStatus};
use crate::pipeline::{self, ReleaseReconciler};
use crate::progress::ChartProgress;
use crate::site::{PreparedSite, Target};
use crate::steps::delete_command;

pub async fn status(site: &PreparedSite) -> Result<SiteStatus> {
    site.prefetch().await?;
    let charts = stream::iter(site.selected()).map(|target| status_of(site, target));
    let charts: Vec<ChartStatus> = charts.buffered(AT_ONCE).try_collect().await?;
    let unwanted = super::cleanup::unwanted(site).await?;
    let mut dropped = super::cleanup::find(site).await?.1.kept;
    dropped.extend(unwanted.iter().map(|release| Kept {
        release: release.id.clone(),
        reason: "it has `installed: false`".into(),
        command: delete_command(&release.id),
    }));
    Ok(SiteStatus {
        matches: unwanted.is_empty() && charts.iter().all(|chart| chart.matches),
        ready: charts.iter().all(|chart| chart.ready),
        charts,
        dropped,
    })
}

async fn status_of(site: &PreparedSite, target: &Target) -> Result<ChartStatus> {
    // `status` shows no events, but the redactor must still learn the secrets that are read.
    let quiet = site.connection.events.muted();
    let progress = ChartProgress::start(target.result.clone(), Instant::now(), &quiet);
    let (completed, missing) = match site.complete(target, &quiet).await {
        Err(error) if error.code == code::run::VALUE_MISSING => (None, Some(error.message.clone())),
        completed => (completed?, None),
    };
    let mut r = ReleaseReconciler::new(site, completed.as_ref().unwrap_or(target), progress);
    let latest = r.get_cached().await?;
    let plan = pipeline::plan(&mut r, latest.clone(), false).await?;
    let mut readiness = None;
    if let Some(installed) = plan.installed() {
        readiness = Some(r.wait.readiness(&installed.target).await?);
        if let Some(moment) = readiness.as_ref().and_then(|first| first.settled_at) {
            tokio::time::sleep_until(moment).await;
            readiness = Some(r.wait.readiness(&installed.target).await?);
        }
    }
    let reason = match plan.step {
        _ if missing.is_some() => missing,
        Step::Keep if !plan.repairs() => {
            let untested = plan
                .latest()
                .filter(|kept| plan.runs_tests(&r, &kept.content));
            let owed = plan
                .actions()
                .first()
                .map(|owed| format!("an earlier run still owes {owed}"));
            let refused = plan.check().err().map(|error| error.message.clone());
            refused
                .or(owed)
                .or(untested.map(|_| "its tests have not passed".to_owned()))
        }
        _ => Some(plan.describe().1),
    };
    let not_ready = readiness.unwrap_or_default().not_ready;
    let status = latest.as_ref().map(|latest| latest.status);
    if !not_ready.is_empty() {
        // The reasons may quote what a container said.
        quiet.redactor().catch_up();
    }
    Ok(ChartStatus {
        chart: target.chart.name.clone(),
        release: target.desired.id.clone(),
        revision: latest.map(|latest| latest.revision),
        status,
        matches: reason.is_none(),
        reason: reason.unwrap_or_default(),
        ready: status == Some(Status::Deployed) && not_ready.is_empty(),
        not_ready,
        drift: plan.observed.drift.entries(&r.progress.events),
    })
}
