//! The entry points: one [`WaitEngine`], and a [`Wait`] for each chart.

use std::collections::{BTreeSet, HashMap};
use std::sync::{self, Arc};
use std::time::Duration;

use futures::{StreamExt, future::try_join_all, stream::FuturesUnordered};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

use super::evaluate::Evaluator;
use super::evidence::Diagnostics;
use super::history::ReleaseHistory;
use super::monitor::Monitor;
use super::plan::{self, Check, WaitPlan};
use super::status::ObjectStatus;
use super::view::View;
use super::{Verdict, WaitTarget, Waiters, rules};
use crate::store::Stores;
use crate::{ApiType, Cluster, locked, selector};
use diagnostics::{Error, Events, Result, code};
use manifest::ChartDocument;

/// The first evaluation gets this long even after the deadline, so that a ready release still passes.
const FIRST_EVALUATION: Duration = Duration::from_secs(10);

/// Settings that hold for every chart of a run.
#[derive(Debug, Clone, Copy, Default)]
pub struct WaitOptions {
    /// Whether an explanation may quote a container's log.
    pub pod_logs: bool,
    /// Overrides each chart's `wait.give_up_after`.
    pub give_up_after: Option<Duration>,
}

type SharedHistory = Arc<sync::Mutex<ReleaseHistory>>;

/// The watches that all charts of a run share.
#[derive(Clone)]
pub struct WaitEngine {
    pub(super) cluster: Cluster,
    stores: Stores,
    options: WaitOptions,
    /// By namespace and release.
    histories: Arc<sync::Mutex<HashMap<(String, String), SharedHistory>>>,
    /// Whether each custom type that was asked about has a `status` subresource.
    pub(super) has_status: Arc<Mutex<HashMap<ApiType, bool>>>,
}

/// One chart's wait. Concurrent calls run one after another.
pub struct Wait {
    pub(super) monitor: Mutex<Monitor>,
    pub(super) chart: Arc<ChartDocument>,
    pub(super) engine: WaitEngine,
    pub(super) history: SharedHistory,
    completed: watch::Receiver<BTreeSet<String>>,
}

impl WaitEngine {
    /// Makes no request until a wait needs one.
    pub fn new(cluster: Cluster, options: WaitOptions) -> Self {
        Self {
            stores: Stores::new(cluster.clone()),
            cluster,
            options,
            histories: Arc::default(),
            has_status: Arc::default(),
        }
    }

    /// A wait for one revision of a chart's release. Without `waiters`, no plugin is asked.
    pub fn begin(
        &self,
        chart: Arc<ChartDocument>,
        waiters: Option<Arc<dyn Waiters>>,
        events: Events,
    ) -> Wait {
        let release = (chart.namespace.clone(), chart.release.clone());
        let history = locked(&self.histories).entry(release).or_default().clone();
        let monitor = self.monitor(chart.clone(), waiters, history.clone(), events);
        Wait {
            completed: monitor.evaluator.completed.subscribe(),
            monitor: Mutex::new(monitor),
            engine: self.clone(),
            history,
            chart,
        }
    }

    /// Once `due`, reads a type that waits are about to look at, if it is a workload, a Job or a pod.
    /// It stays read while the result is held.
    pub async fn prefetch(
        &self,
        kind: &ApiType,
        namespaces: &BTreeSet<&str>,
        due: impl Future,
    ) -> impl Send {
        let mut held = Vec::new();
        if rules::runs_pods(kind) || [ApiType::jobs(), ApiType::pods()].contains(kind) {
            self.stores.choose_scope(kind, namespaces).await;
            due.await;
            for namespace in namespaces {
                held.push(self.stores.get(kind, namespace).await);
            }
        }
        held
    }

    /// Whether any release has been written, or has had something that was not ready.
    pub fn has_written_or_waited(&self) -> bool {
        locked(&self.histories).values().any(|history| {
            let history = locked(history);
            history.waited || history.write_ended.is_some()
        })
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
        // The plugin that asks may have just changed the object.
        let history = ReleaseHistory {
            write_ended: Some(Instant::now()),
            ..ReleaseHistory::default()
        };
        let mut monitor = self.monitor(
            Arc::new(chart),
            None,
            Arc::new(history.into()),
            events.clone(),
        );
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
        history: SharedHistory,
        events: Events,
    ) -> Monitor {
        let give_up_after = self.options.give_up_after.or(chart.wait.give_up_after);
        let diagnostics = Diagnostics {
            cluster: self.cluster.clone(),
            pod_logs: self.options.pod_logs,
        };
        let evaluator = Evaluator::new(
            chart,
            waiters,
            View::new(self.stores.clone()),
            history,
            events,
        );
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
        view.start(&kinds, &self.chart.namespace).await;
        // Hooks are explained if we may watch them, and run all the same if we may not.
        let _ = view.watch(&[ApiType::jobs()], &self.chart.namespace).await;
        view.watch(&kinds, &self.chart.namespace).await?;
        view.mark_baseline();
        Ok(())
    }

    /// Records which objects exist now, so that later failures can be attributed to this Helm operation.
    pub async fn mark_baseline(&self) {
        self.monitor.lock().await.evaluator.view.mark_baseline();
        locked(&self.history).write_began = Some(Instant::now());
    }

    /// Whether anything of the release has been found not ready.
    pub fn has_waited(&self) -> bool {
        locked(&self.history).waited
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
        if target.written {
            locked(&self.history).write_ended = Some(Instant::now());
            self.invalidate().await;
        }
        self.until_passed(|| self.plan(&target.objects), target, deadline)
            .await
    }

    /// Waits until every check passes. The plan is made again when a type that it lacks is served.
    pub(super) async fn until_passed<F: Future<Output = Result<WaitPlan>>>(
        &self,
        plan: impl Fn() -> F,
        target: &WaitTarget,
        deadline: Instant,
    ) -> Result<()> {
        let mut monitor = self.monitor.lock().await;
        monitor.reset_progress();
        monitor.evaluator.records_jobs = true;
        let ended = self.follow(&mut monitor, plan, target, deadline).await;
        monitor.abort_reports();
        match ended {
            None => Err(monitor.timeout().await),
            Some(Err(error)) => Err(error),
            Some(Ok(Some(fatal))) => Err(monitor.error(&fatal).await),
            Some(Ok(None)) => {
                monitor.warn();
                Ok(())
            }
        }
    }

    /// `None` if time ran out.
    async fn follow<F: Future<Output = Result<WaitPlan>>>(
        &self,
        monitor: &mut Monitor,
        plan: impl Fn() -> F,
        target: &WaitTarget,
        deadline: Instant,
    ) -> Option<Result<Option<ObjectStatus>>> {
        let mut warned = false;
        loop {
            let planning = plan();
            let first = async {
                let plan = planning.await?;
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
                .map(|name| self.engine.cluster.until_served(name));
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

    pub(super) async fn types(&self) -> Result<Vec<Option<ApiType>>> {
        let resolved = self.chart.wait.resources.iter().map(|entry| async move {
            match plan::built_in(entry) {
                Some(kind) => Ok(Some(kind)),
                None => self.engine.cluster.resolve(&entry.kind).await,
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
