//! Execute: takes the lock and walks the graph of charts.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::graph::Graph;
use super::ledger::Ledger;
use super::turn::Turn;
use super::{ChartResult, Outcome, Prepared, Summary, cleanup};
use cluster::Lock;
use diagnostics::{Error, EventKind, Result, code};
use release::interrupted;

/// Brings the cluster to the manifest. The summary tells what happened, after a failure too.
pub async fn apply(run: &Arc<Prepared>) -> Summary {
    let began = Instant::now();
    let mut summary = run.empty_summary();
    summary.charts = run.selected().map(|target| target.result()).collect();
    let ended = run
        .connection
        .locked(&run.site.release_prefix, async |lock| {
            run.prefetch().await?;
            run.connection.events.emit(EventKind::Planned {
                charts: summary.charts.len(),
            });
            Walk::new(run, lock, began).complete(&mut summary).await?;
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
            if run.options.cleanup {
                cleanup::carry_out(run, lock, &mut summary.cleanup).await?;
            }
            Ok(())
        });
    let ended = ended.await;
    summary.errors.extend(ended.err());
    summary.elapsed = began.elapsed();
    summary
}

impl Prepared {
    pub(super) fn empty_summary(&self) -> Summary {
        Summary {
            manifest: self.site.name.clone(),
            backend: self.connection.backend.name(),
            ..Summary::default()
        }
    }
}

/// The charts that are running, and who let each one start.
struct Walk<'a> {
    run: &'a Arc<Prepared>,
    lock: &'a Arc<Lock>,
    began: Instant,
    graph: Graph,
    /// Charts that may start, each with the selected chart that it last had to wait for.
    free: VecDeque<(usize, Option<usize>)>,
    running: JoinSet<(usize, Option<ChartResult>)>,
    after: Vec<Option<usize>>,
}

impl<'a> Walk<'a> {
    fn new(run: &'a Arc<Prepared>, lock: &'a Arc<Lock>, began: Instant) -> Self {
        let (graph, free) = Graph::new(&run.order);
        let free = free.into_iter().map(|chart| (chart, None)).collect();
        Self {
            run,
            lock,
            began,
            graph,
            free,
            running: JoinSet::new(),
            after: vec![None; run.order.len()],
        }
    }

    async fn complete(mut self, summary: &mut Summary) -> Result<()> {
        // A chart's row in the summary, which lists only the selected ones.
        let rows: Vec<usize> = self
            .run
            .targets
            .iter()
            .scan(0, |next, target| {
                Some(std::mem::replace(
                    next,
                    *next + usize::from(target.is_some()),
                ))
            })
            .collect();
        let (mut last, mut failed, mut crashed) = (None, false, Ok(()));
        self.start_free();
        while let Some(joined) = self.running.join_next().await {
            match joined {
                Ok((chart, Some(result))) => {
                    failed |= result.error.is_some();
                    summary.charts[rows[chart]] = result;
                    last = Some(chart);
                    self.finish(chart, Some(chart));
                }
                Ok((_, None)) => {}
                Err(error) => {
                    crashed = Err(Error::new(
                        code::run::INTERNAL,
                        format!("a chart's task ended early: {error}"),
                    ))
                }
            }
            if !failed && crashed.is_ok() {
                self.start_free();
            }
        }
        summary.critical_path = std::iter::successors(last, |chart| self.after[*chart])
            .map(|chart| rows[chart])
            .collect();
        summary.critical_path.reverse();
        crashed
    }

    /// Frees the charts that waited last for this one, as following `after`.
    fn finish(&mut self, chart: usize, after: Option<usize>) {
        let freed = self.graph.finish(chart).into_iter();
        self.free.extend(freed.map(|free| (free, after)));
    }

    fn start_free(&mut self) {
        while let Some((chart, after)) = self
            .free
            .pop_front()
            .filter(|_| !self.run.connection.cancel.is_cancelled())
        {
            if self.run.targets[chart].is_none() {
                // It takes no time, but still keeps the order between those around it.
                self.finish(chart, after);
                continue;
            }
            self.after[chart] = after;
            let (run, lock, began) = (Arc::clone(self.run), Arc::clone(self.lock), self.began);
            let concurrency = self.running.len() + 1;
            self.running.spawn(async move {
                (
                    chart,
                    take_turn(&run, chart, &lock, began, concurrency).await,
                )
            });
        }
    }
}

async fn take_turn(
    run: &Prepared,
    chart: usize,
    lock: &Lock,
    began: Instant,
    concurrency: usize,
) -> Option<ChartResult> {
    let target = run.targets.get(chart)?.as_ref()?;
    let mut ledger = Ledger::open(
        ChartResult {
            concurrency,
            ..target.result()
        },
        began,
        &run.connection.events,
    );
    let ending = Turn::begin(run, target, &mut ledger).converge(lock).await;
    Some(ledger.close(ending))
}
