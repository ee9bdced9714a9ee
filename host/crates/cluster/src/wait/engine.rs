//! The entry points: one [`WaitEngine`], and a [`Wait`] for each chart.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

use super::evaluate::Evaluator;
use super::evidence::Diagnostics;
use super::monitor::Monitor;
use super::plan::{self, Check, WaitPlan};
use super::status::ObjectStatus;
use super::view::View;
use super::{Verdict, WaitTarget, Waiters, rules};
use crate::store::Stores;
use crate::{ApiType, Cluster, selector};
use diagnostics::{Error, Events, Result, code};
use manifest::ChartDocument;

/// What is ready passes even with no time left, so the first evaluation always gets this long.
const FIRST_EVALUATION: Duration = Duration::from_secs(10);

/// Settings that hold for every chart of a run.
#[derive(Debug, Clone, Copy, Default)]
pub struct WaitOptions {
    /// Whether an explanation may quote a container's log.
    pub pod_logs: bool,
    /// Overrides each chart's `wait.give_up_after`.
    pub give_up_after: Option<Duration>,
}

/// The watches that all charts of a run share.
#[derive(Clone)]
pub struct WaitEngine {
    cluster: Cluster,
    stores: Stores,
    options: WaitOptions,
}

/// One chart's wait. Concurrent calls run one after another.
pub struct Wait {
    pub(super) monitor: Mutex<Monitor>,
    pub(super) chart: Arc<ChartDocument>,
    cluster: Cluster,
    completed: watch::Receiver<BTreeSet<String>>,
}

impl WaitEngine {
    /// Makes no request until a wait needs one.
    pub fn new(cluster: Cluster, options: WaitOptions) -> Self {
        Self {
            stores: Stores::new(cluster.clone()),
            cluster,
            options,
        }
    }

    /// A wait for one revision of a chart's release. Without `waiters`, no plugin is asked.
    pub fn begin(
        &self,
        chart: Arc<ChartDocument>,
        waiters: Option<Arc<dyn Waiters>>,
        events: Events,
    ) -> Wait {
        let monitor = self.monitor(chart.clone(), waiters, events);
        Wait {
            completed: monitor.evaluator.completed.subscribe(),
            monitor: Mutex::new(monitor),
            cluster: self.cluster.clone(),
            chart,
        }
    }

    /// Waits, with no time limit, until one object is ready or has failed or been given up on.
    pub async fn object_ready(
        &self,
        kind: &ApiType,
        namespace: Option<&str>,
        name: &str,
        events: &Events,
    ) -> Result<Verdict> {
        let chart = ChartDocument {
            namespace: namespace.unwrap_or_default().to_owned(),
            ..ChartDocument::default()
        };
        let plan = WaitPlan {
            checks: vec![Check::named(kind.clone(), &chart.namespace, name)],
            ..WaitPlan::default()
        };
        let target = WaitTarget::default();
        let mut monitor = self.monitor(Arc::new(chart), None, events.clone());
        monitor.evaluator.invalidate();
        monitor.evaluate(&plan, &target).await?;
        let Some(fatal) = monitor.follow(&plan, &target).await? else {
            return Ok(Verdict::Ready);
        };
        monitor.show(fatal.clone()).await;
        Ok(fatal.verdict)
    }

    fn monitor(
        &self,
        chart: Arc<ChartDocument>,
        waiters: Option<Arc<dyn Waiters>>,
        events: Events,
    ) -> Monitor {
        let give_up_after = self.options.give_up_after.or(chart.wait.give_up_after);
        let diagnostics = Diagnostics {
            cluster: self.cluster.clone(),
            pod_logs: self.options.pod_logs,
        };
        let evaluator = Evaluator::new(chart, waiters, View::new(self.stores.clone()), events);
        Monitor::new(evaluator, diagnostics, give_up_after)
    }
}

impl Wait {
    /// Starts the watches, which must run before a write. A missing right is named here.
    pub async fn watch(&self) -> Result<()> {
        let wait = &self.chart.wait;
        let mut kinds: Vec<ApiType> = self.types().await?.into_iter().flatten().collect();
        if wait.native || kinds.contains(&ApiType::pods()) {
            kinds.extend(ApiType::workloads());
        }
        if kinds.iter().any(rules::runs_pods) {
            kinds.push(ApiType::pods());
        }
        let view = &mut self.monitor.lock().await.evaluator.view;
        // Hooks are explained if we may watch them, and run all the same if we may not.
        let _ = view.watch(&[ApiType::jobs()], &self.chart.namespace).await;
        view.watch(&kinds, &self.chart.namespace).await?;
        view.mark_baseline();
        Ok(())
    }

    /// Records which objects exist now, so that later failures can be attributed to this Helm operation.
    pub async fn mark_baseline(&self) {
        self.monitor.lock().await.evaluator.view.mark_baseline();
    }

    /// Takes note that someone else has just changed the release.
    pub async fn invalidate(&self) {
        self.monitor.lock().await.evaluator.invalidate();
    }

    /// The names of the release's own Jobs, as each is seen complete.
    pub fn completed_jobs(&self) -> watch::Receiver<BTreeSet<String>> {
        self.completed.clone()
    }

    /// Waits until everything is ready.
    pub async fn until_ready(&self, target: &WaitTarget, deadline: Instant) -> Result<()> {
        let mut monitor = self.monitor.lock().await;
        monitor.reset_progress();
        monitor.evaluator.records_jobs = true;
        if target.written {
            monitor.evaluator.invalidate();
        }
        let ended = self.follow(&mut monitor, target, deadline).await;
        monitor.abort_reports();
        match ended {
            None => Err(monitor.timeout().await),
            Some(Err(error)) => Err(error),
            Some(Ok(Some(fatal))) => Err(monitor.error(&fatal).await),
            Some(Ok(None)) => {
                let warnings = monitor.statuses.all().filter_map(|it| it.warning.clone());
                warnings.for_each(|warning| monitor.evaluator.events.warn(warning));
                Ok(())
            }
        }
    }

    /// `None` if time ran out.
    async fn follow(
        &self,
        monitor: &mut Monitor,
        target: &WaitTarget,
        deadline: Instant,
    ) -> Option<Result<Option<ObjectStatus>>> {
        let mut warned = false;
        loop {
            let first = async {
                let plan = self.plan(&target.objects).await?;
                monitor.evaluate(&plan, target).await.map(|()| plan)
            };
            let limit = deadline.max(Instant::now() + FIRST_EVALUATION);
            let plan = match timeout_at(limit, first).await.ok()? {
                Ok(plan) => plan,
                Err(error) => return Some(Err(error)),
            };
            if plan.labels_unused && !std::mem::replace(&mut warned, true) {
                monitor.evaluator.events.warn(self.labels_unused());
            }
            let served = plan
                .unserved
                .iter()
                .map(|name| self.cluster.until_served(name));
            let mut served = FuturesUnordered::from_iter(served);
            tokio::select! {
                ended = timeout_at(deadline, monitor.follow(&plan, target)) => return ended.ok(),
                Some(()) = served.next() => {}
            }
        }
    }

    pub(super) async fn plan(&self, objects: &[serde_json::Value]) -> Result<WaitPlan> {
        Ok(WaitPlan::new(&self.chart, &self.types().await?, objects))
    }

    async fn types(&self) -> Result<Vec<Option<ApiType>>> {
        let resolved = self.chart.wait.resources.iter().map(|entry| async move {
            match plan::built_in(entry) {
                Some(kind) => Ok(Some(kind)),
                None => self.cluster.resolve(&entry.kind).await,
            }
        });
        try_join_all(resolved).await
    }

    fn labels_unused(&self) -> Error {
        let labels = selector(&self.chart.wait.labels);
        let message = format!(
            "`wait.labels` ({labels}) describe none of the release's workloads and Jobs, so all are waited for"
        );
        Error::new(code::wait::LABELS_UNUSED, message)
            .at(&self.chart.at)
            .hint("correct the labels, or remove them")
    }
}
