//! What a run asks of the waiting: one [`Engine`], and a [`Wait`] for each chart.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{select_all, try_join_all};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, timeout_at};

use super::evidence::Witness;
use super::finding::Finding;
use super::follow::Follower;
use super::look::Looker;
use super::plan::{self, Check, Plan};
use super::view::View;
use super::{Options, Target, Verdict, Waiters, rules};
use crate::store::Stores;
use crate::{ApiType, Cluster, selector};
use diagnostics::{Error, Events, Result, code};
use manifest::Chart;

/// What is ready passes even with no time left, so the first look always gets this long.
const FIRST_LOOK: Duration = Duration::from_secs(10);

/// The watches that all charts of a run share.
#[derive(Clone)]
pub struct Engine {
    cluster: Cluster,
    stores: Stores,
    options: Options,
}

/// One chart's wait. Its calls take turns.
pub struct Wait {
    pub(super) follower: Mutex<Follower>,
    pub(super) chart: Arc<Chart>,
    cluster: Cluster,
    completed: watch::Receiver<BTreeSet<String>>,
}

impl Engine {
    /// Makes no request until a wait needs one.
    pub fn new(cluster: Cluster, options: Options) -> Self {
        Self {
            stores: Stores::new(cluster.clone()),
            cluster,
            options,
        }
    }

    /// A wait for one revision of a chart's release. Without `waiters`, no plugin is asked.
    pub fn begin(
        &self,
        chart: Arc<Chart>,
        waiters: Option<Arc<dyn Waiters>>,
        events: Events,
    ) -> Wait {
        let follower = self.follower(chart.clone(), waiters, events);
        Wait {
            completed: follower.looker.completed.subscribe(),
            follower: Mutex::new(follower),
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
        let chart = Chart {
            namespace: namespace.unwrap_or_default().to_owned(),
            ..Chart::default()
        };
        let plan = Plan {
            checks: vec![Check::named(kind.clone(), &chart.namespace, name)],
            ..Plan::default()
        };
        let target = Target::default();
        let mut follower = self.follower(Arc::new(chart), None, events.clone());
        follower.looker.distrust();
        follower.look(&plan, &target).await?;
        let Some(fatal) = follower.follow(&plan, &target).await? else {
            return Ok(Verdict::Ready);
        };
        follower.show(fatal.clone()).await;
        Ok(fatal.verdict)
    }

    fn follower(
        &self,
        chart: Arc<Chart>,
        waiters: Option<Arc<dyn Waiters>>,
        events: Events,
    ) -> Follower {
        let give_up_after = self.options.give_up_after.or(chart.wait.give_up_after);
        let witness = Witness {
            cluster: self.cluster.clone(),
            pod_logs: self.options.pod_logs,
        };
        let looker = Looker::new(chart, waiters, View::new(self.stores.clone()), events);
        Follower::new(looker, witness, give_up_after)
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
        let view = &mut self.follower.lock().await.looker.view;
        // Hooks are explained if we may watch them, and run all the same if we may not.
        let _ = view.watch(&[ApiType::jobs()], &self.chart.namespace).await;
        view.watch(&kinds, &self.chart.namespace).await?;
        view.mark_baseline();
        Ok(())
    }

    /// Moves on the line between what was there before and what the write brings.
    pub async fn mark_baseline(&self) {
        self.follower.lock().await.looker.view.mark_baseline();
    }

    /// Takes note that someone else has just changed the release.
    pub async fn distrust(&self) {
        self.follower.lock().await.looker.distrust();
    }

    /// The names of the release's own Jobs, as each is seen complete.
    pub fn completed_jobs(&self) -> watch::Receiver<BTreeSet<String>> {
        self.completed.clone()
    }

    /// Waits until everything is ready.
    pub async fn until_ready(&self, target: &Target, deadline: Instant) -> Result<()> {
        let mut follower = self.follower.lock().await;
        follower.tell_again();
        follower.looker.records_jobs = true;
        if target.written {
            follower.looker.distrust();
        }
        let ended = self.follow(&mut follower, target, deadline).await;
        follower.fall_silent();
        match ended {
            None => Err(follower.timeout().await),
            Some(Err(error)) => Err(error),
            Some(Ok(Some(fatal))) => Err(follower.error(&fatal).await),
            Some(Ok(None)) => {
                let warnings = follower.findings.all().filter_map(held_back);
                warnings.for_each(|warning| follower.looker.events.warn(warning));
                Ok(())
            }
        }
    }

    /// `None` if time ran out.
    async fn follow(
        &self,
        follower: &mut Follower,
        target: &Target,
        deadline: Instant,
    ) -> Option<Result<Option<Finding>>> {
        let mut warned = false;
        loop {
            let first_look = async {
                let plan = self.plan(&target.objects).await?;
                follower.look(&plan, target).await.map(|()| plan)
            };
            let plan = match timeout_at(deadline.max(Instant::now() + FIRST_LOOK), first_look)
                .await
                .ok()?
            {
                Ok(plan) => plan,
                Err(error) => return Some(Err(error)),
            };
            if plan.labels_unused && !std::mem::replace(&mut warned, true) {
                follower.looker.events.warn(self.labels_unused());
            }
            tokio::select! {
                ended = timeout_at(deadline, follower.follow(&plan, target)) => return ended.ok(),
                () = self.any_served(&plan.unserved) => {}
            }
        }
    }

    pub(super) async fn plan(&self, objects: &[serde_json::Value]) -> Result<Plan> {
        Ok(Plan::new(&self.chart, &self.types().await?, objects))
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

    async fn any_served(&self, types: &[String]) {
        if types.is_empty() {
            return std::future::pending().await;
        }
        select_all(
            types
                .iter()
                .map(|name| Box::pin(self.cluster.until_served(name))),
        )
        .await;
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

fn held_back(finding: &Finding) -> Option<Error> {
    Some(Error::new(
        code::wait::HELD_BACK,
        format!("{}: {}", finding.name, finding.held_back.as_ref()?),
    ))
}
