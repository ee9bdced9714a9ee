//! `apply`: takes the lock, and sends each chart through the pipeline once its predecessors are done.

use std::collections::VecDeque;
use std::sync::Arc;

use diagnostics::{Error, Result, code};
use release::interrupted;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::look_ahead::LookAhead;
use super::{cleanup, final_check, preflight};
use crate::connection::Writer;
use crate::graph::Graph;
use crate::output::{ChartResult, Outcome, Summary};
use crate::pipeline::{self, ReleaseReconciler};
use crate::progress::ChartProgress;
use crate::site::PreparedSite;
use crate::steps::run_commands;

/// Brings the cluster to the site. The summary tells what happened, after a failure too.
pub async fn apply(site: &Arc<PreparedSite>) -> Summary {
    let (began, mut summary) = (site.connection.began, site.summary());
    site.plugins.begin_changes();
    // Started twice: choosing the back end has already read Helm's releases, but only the prefetch reads Tiller's.
    let mut look_ahead = LookAhead::default();
    look_ahead.start(site);
    let ended = site
        .connection
        .locked(site.site.lock_name(), async |writer| {
            look_ahead.note_lock();
            site.prefetch().await?;
            look_ahead.start(site);
            site.announce();
            Box::pin(cleanup::review(site)).await?;
            walk(site, writer, began, &mut summary).await?;
            drop(look_ahead);
            cleanup::record_namespaces(site, writer, None).await?;
            if summary.all_errors().next().is_some() {
                return Ok(());
            }
            if summary
                .charts
                .iter()
                .any(|chart| chart.outcome == Outcome::NotStarted)
            {
                return Err(interrupted());
            }
            final_check::final_check(site, writer, &mut summary).await?;
            let failed = summary.charts.iter().filter(|chart| chart.error.is_some());
            failed.for_each(|chart| writer.observers.chart_ended(chart));
            if summary.all_errors().next().is_some() {
                return Ok(());
            }
            cleanup::clean_up(site, writer, &mut summary.cleanup).await
        });
    let ended = ended.await;
    summary.errors.extend(ended.err());
    (summary.elapsed, summary.plugins) = (began.elapsed(), site.plugins.usage());
    summary
}

/// Runs the charts in the graph's order. After a failure, running charts finish and no more start.
async fn walk(
    site: &Arc<PreparedSite>,
    writer: &Writer,
    began: Instant,
    summary: &mut Summary,
) -> Result<()> {
    let (mut graph, first) = Graph::new(&site.order);
    // Charts that may start, each with the selected chart that it last had to wait for.
    let mut free = VecDeque::from_iter(first.into_iter().map(|chart| (chart, None)));
    let (mut after, mut running) = (vec![None; site.order.len()], JoinSet::new());
    // The summary has a row only for each selected chart.
    let selected = Vec::from_iter((0..site.order.len()).filter(|at| site.targets[*at].is_some()));
    let row = |chart: usize| selected.partition_point(|at| *at < chart);
    let (mut last, mut failed, mut crashed) = (None, false, Ok(()));
    let refused = async { Ok::<_, Error>(Box::pin(preflight::refusals(site)).await) };
    for (chart, error) in writer.unless_stopped(refused).await? {
        let result = &mut summary.charts[row(chart)];
        *result = ChartProgress::start(result.clone(), began, &writer.events).finish(Err(error));
        writer.observers.chart_ended(result);
        failed = true;
    }
    if !failed {
        cleanup::uninstall(site, writer, &mut summary.cleanup).await?;
    }
    loop {
        while let Some((chart, previous)) = free
            .pop_front()
            .filter(|_| !failed && !writer.cancel.is_cancelled())
        {
            if site.targets[chart].is_none() {
                // A chart that is not selected is done at once, but still orders the charts around it.
                free.extend(graph.finish(chart).into_iter().map(|next| (next, previous)));
                continue;
            }
            after[chart] = previous;
            running.spawn(run_chart(
                site.clone(),
                writer.clone(),
                chart,
                began,
                running.len() + 1,
            ));
        }
        match running.join_next().await {
            None => break,
            Some(Ok(Some((chart, result)))) => {
                writer.observers.chart_ended(&result);
                failed |= result.error.is_some();
                (summary.charts[row(chart)], last) = (result, Some(chart));
                free.extend(graph.finish(chart).into_iter().map(|next| (next, last)));
            }
            Some(Ok(None)) => {}
            Some(Err(error)) => {
                let message = format!("a chart's task ended early: {error}");
                (failed, crashed) = (true, Err(Error::new(code::run::INTERNAL, message)));
            }
        }
    }
    summary.critical_path = std::iter::successors(last, |chart| after[*chart])
        .map(row)
        .collect();
    summary.critical_path.reverse();
    crashed
}

async fn run_chart(
    site: Arc<PreparedSite>,
    writer: Writer,
    chart: usize,
    began: Instant,
    concurrency: usize,
) -> Option<(usize, ChartResult)> {
    let target = site.targets.get(chart)?.as_ref()?;
    let mut progress = ChartProgress::start(target.result.clone(), began, &writer.events);
    progress.result.concurrency = concurrency;
    let completed = async {
        run_commands(&target.chart, false, &mut progress, &writer).await?;
        site.complete(target, &progress.events).await
    };
    let completed = match completed.await {
        Ok(completed) => completed,
        Err(error) => return Some((chart, progress.finish(Err(error)))),
    };
    let mut reconciler =
        ReleaseReconciler::new(&site, completed.as_ref().unwrap_or(target), progress);
    let ending = Box::pin(pipeline::reconcile(&mut reconciler, &writer)).await;
    // As in helmfile, these run after a failure too.
    let after = run_commands(&target.chart, true, &mut reconciler.progress, &writer).await;
    let ending = ending.and_then(|outcome| after.map(|()| outcome));
    Some((chart, reconciler.progress.finish(ending)))
}
