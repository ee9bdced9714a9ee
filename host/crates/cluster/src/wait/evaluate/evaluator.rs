//! Judges one object, by a plugin or by the rule for its type.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::store::{Object, OwnerReference, Query, Selector};
use crate::wait::history::ReleaseHistory;
use crate::wait::plan::{Check, OwnObject};
use crate::wait::status::{ObjectStatus, ObjectStatuses};
use crate::wait::view::View;
use crate::wait::{Verdict, Waiters, rules};
use crate::{ApiType, KubeObject, locked};
use diagnostics::{Error, Events, Result, code};
use manifest::ChartDocument;

/// How long something may be absent before that is worth showing.
const ABSENCE_GRACE: Duration = Duration::from_secs(3);
/// How long a controller may take to make a pod. Only an event tells that it was refused one.
const POD_CREATION_GRACE: Duration = Duration::from_secs(10);

/// Judges one chart's objects, and caches what the next evaluation can reuse.
pub struct Evaluator {
    pub chart: Arc<ChartDocument>,
    pub events: Events,
    pub view: View,
    /// The release's own Jobs that were seen complete.
    pub completed: watch::Sender<BTreeSet<String>>,
    /// Off until the revision is in place, since a Job seen before that may be an earlier revision's.
    pub records_jobs: bool,
    pub history: Arc<Mutex<ReleaseHistory>>,
    /// The objects that no wait names and that have been found stuck.
    pub(super) was_stuck: HashSet<String>,
    waiters: Option<Arc<dyn Waiters>>,
    /// Since when each thing has been found missing.
    missed: HashMap<String, Instant>,
    /// By entry and uid, what a plugin said last.
    answers: HashMap<(Option<usize>, Box<str>), Answer>,
    /// By uid, the version at which a pod was found to be no cause of trouble.
    ready_pods: HashMap<Box<str>, u64>,
}

struct Answer {
    object: Arc<Object>,
    verdict: Verdict,
    expires: Option<Instant>,
}

impl Evaluator {
    pub fn new(
        chart: Arc<ChartDocument>,
        waiters: Option<Arc<dyn Waiters>>,
        view: View,
        history: Arc<Mutex<ReleaseHistory>>,
        events: Events,
    ) -> Self {
        Self {
            chart,
            events,
            view,
            waiters,
            history,
            was_stuck: HashSet::new(),
            completed: watch::Sender::default(),
            records_jobs: false,
            missed: HashMap::new(),
            answers: HashMap::new(),
            ready_pods: HashMap::new(),
        }
    }

    /// Takes note that the release has just changed, so that nothing known of it counts.
    pub fn invalidate(&mut self) {
        self.view.invalidate();
        self.missed.clear();
    }

    /// The latest moment, within `limit` from now, at which a plugin wants to be asked again.
    pub fn next_plugin_check(&self, limit: Duration) -> Option<Instant> {
        let undecided = self
            .answers
            .values()
            .filter(|answer| answer.verdict != Verdict::Ready);
        let moments = undecided.filter_map(|answer| answer.expires);
        moments
            .filter(|moment| *moment <= Instant::now() + limit)
            .max()
    }

    /// Restarts the grace periods, since an outage says nothing about how long something was missing.
    pub fn reset_absences(&mut self) {
        self.missed.clear();
    }

    /// An object's name for the user, with its namespace if that is not the chart's.
    pub fn name(&self, kind: &str, namespace: &str, name: &str) -> String {
        match namespace.is_empty() || namespace == self.chart.namespace {
            true => format!("{kind}/{name}"),
            false => format!("{kind}/{name} in {namespace}"),
        }
    }

    pub fn name_of(&self, own: &OwnObject) -> String {
        self.name(&own.kind.kind, &own.query.namespace, own.name)
    }

    /// Whether `name` has been missing for less than `grace`. If so, schedules an evaluation for when that ends.
    pub(super) fn within(
        &mut self,
        grace: Duration,
        name: &str,
        statuses: &mut ObjectStatuses,
    ) -> bool {
        let missed = self.missed.entry(name.to_owned());
        let ends = *missed.or_insert_with(Instant::now) + grace;
        let within = Instant::now() < ends;
        if within {
            statuses.recheck_at(ends);
        }
        within
    }

    pub(super) fn absent(
        &mut self,
        name: String,
        why: &str,
        statuses: &mut ObjectStatuses,
    ) -> ObjectStatus {
        let verdict = match self.within(ABSENCE_GRACE, &name, statuses) {
            true => Verdict::Waiting(why.to_owned()),
            false => Verdict::Stuck(why.to_owned()),
        };
        ObjectStatus::new(name, verdict)
    }

    /// Judges an object that exists, and looks among its pods for the cause if it is not ready.
    pub(super) async fn examine(
        &mut self,
        check: &Check,
        object: &Arc<Object>,
        value: &Value,
        statuses: &mut ObjectStatuses,
    ) -> Result<ObjectStatus> {
        let kind = &check.kind;
        let verdict = match self.ask_plugin(check, object, value, statuses).await? {
            Some(verdict) => verdict,
            None => rules::judge(kind, value, &check.criteria),
        };
        let name = self.name(&kind.kind, &object.namespace, &object.name);
        let mut status = ObjectStatus {
            object: Some(object.clone()),
            pod: kind.is("", "Pod").then(|| object.clone()),
            is_written: self.view.is_written(kind, object) == Some(true),
            ..ObjectStatus::new(name, verdict)
        };
        self.missed.remove(&status.name);
        if self.may_be_stale(check, object, value, &status.verdict, statuses) {
            let why = "its status may be from before the change, so its controller gets a moment to react";
            status.verdict = Verdict::Waiting(why.into());
            status.may_be_stale = true;
            return Ok(status);
        }
        if status.is_ready()
            && let Some(verdict) = rules::below_minimum(value, &check.criteria)
        {
            status.verdict = verdict;
        }
        if self.awaits_first_consumer(kind, value).await {
            let why = "is not bound, since its storage class waits for a pod that uses it";
            match check.criteria.backend_waits {
                true => {
                    status.verdict =
                        Verdict::Stuck(format!("{why}; set `wait.native.enabled: false`"))
                }
                false => status.pass_over(why),
            }
        }
        if rules::runs_pods(kind) {
            if !status.is_ready() {
                self.find_cause(&kind.kind, object, value, &mut status)
                    .await?;
            } else if let Some(why) = rules::held_back(&kind.kind, value) {
                let message = format!("{}: {why}", status.name);
                status.warning = Some(Error::new(code::wait::HELD_BACK, message));
            }
            let lacks_pod = status.pod.is_none() && rules::lacks_pod(&kind.kind, value);
            let key = format!("a pod of {}", object.uid);
            match &status.verdict {
                Verdict::Waiting(why) if lacks_pod => {
                    if !self.within(POD_CREATION_GRACE, &key, statuses) {
                        status.verdict = Verdict::Stuck(format!("{why}, and no pod is being made"));
                    }
                }
                _ => drop(self.missed.remove(&key)),
            }
        }
        Ok(status)
    }

    /// Whether the verdict may rest on a status from before this run's write. If so, schedules an
    /// evaluation for when the status can be trusted.
    fn may_be_stale(
        &self,
        check: &Check,
        object: &Object,
        value: &Value,
        verdict: &Verdict,
        statuses: &mut ObjectStatuses,
    ) -> bool {
        // Workloads always report their generation, and a Job's pods cannot be changed.
        let is_exempt = rules::runs_pods(&check.kind)
            || value["status"].is_null() && !check.criteria.expects_status
            || matches!(verdict, Verdict::Waiting(_)) && !check.criteria.implied;
        let from = locked(&self.history).status_counts_from(object, value);
        let from = from.filter(|from| !is_exempt && Instant::now() < *from);
        from.inspect(|from| statuses.recheck_at(*from)).is_some()
    }

    /// Whether it is a claim that stays pending until a pod is scheduled to use it. The scheduler
    /// then names the node (`shouldDelayBinding` and `AnnSelectedNode` in Kubernetes' volume controller).
    async fn awaits_first_consumer(&mut self, kind: &ApiType, claim: &Value) -> bool {
        let is_unused = kind.is("", "PersistentVolumeClaim")
            && claim["status"]["phase"] == "Pending"
            && claim["spec"]["volumeName"].is_null()
            && claim
                .annotation("volume.kubernetes.io/selected-node")
                .is_none()
            && !claim.is_terminating();
        let Some(class) = claim["spec"]["storageClassName"]
            .as_str()
            .filter(|_| is_unused)
        else {
            return false;
        };
        let classes = ApiType {
            group: "storage.k8s.io".into(),
            version: "v1".into(),
            kind: "StorageClass".into(),
            plural: "storageclasses".into(),
            namespaced: false,
        };
        let Check { kind, query, .. } = Check::named(classes, "", class);
        // Without the right to read the class, the claim's events give the reason.
        let found = self.view.select_cached(&kind, &query).await;
        found
            .iter()
            .flatten()
            .any(|class| class.value()["volumeBindingMode"] == "WaitForFirstConsumer")
    }

    async fn find_cause(
        &mut self,
        kind: &str,
        controller: &Object,
        value: &Value,
        status: &mut ObjectStatus,
    ) -> Result<()> {
        let owner = OwnerReference {
            kind: kind.into(),
            name: (*controller.name).into(),
        };
        let query = Query {
            namespace: controller.namespace.clone(),
            selector: Selector::OwnedBy(owner),
        };
        let mut causes = Vec::new();
        for pod in self.view.select_cached(&ApiType::pods(), &query).await? {
            if pod.version != 0 && self.ready_pods.get(&pod.uid) == Some(&pod.version) {
                continue;
            }
            let state = pod.value();
            if rules::judge(&ApiType::pods(), &state, &rules::Criteria::default()) == Verdict::Ready
            {
                self.ready_pods.insert(pod.uid.clone(), pod.version);
            } else if status.verdict.is_failed() && state["status"]["phase"] == "Failed" {
                causes.push((Verdict::Failed(String::new()), pod));
            } else {
                causes.push((rules::blame(kind, value, &state), pod));
            }
        }
        let worst = causes
            .into_iter()
            .max_by_key(|(verdict, pod)| (verdict.severity(), pod.first_seen));
        let Some((cause, pod)) = worst.filter(|(verdict, _)| *verdict != Verdict::Ready) else {
            return Ok(());
        };
        if !status.verdict.is_failed() {
            let (own, pods) = (status.verdict.reason(), cause.reason());
            let why = format!("{own}; pod {}: {pods}", pod.name);
            status.verdict = match (&status.verdict, cause) {
                (_, Verdict::Failed(_)) => Verdict::Failed(why),
                (Verdict::Stuck(_), _) | (_, Verdict::Stuck(_)) => Verdict::Stuck(why),
                _ => Verdict::Waiting(why),
            };
        }
        status.pod = Some(pod);
        Ok(())
    }

    /// A plugin is asked once for each state of an object, and again when it said to.
    async fn ask_plugin(
        &mut self,
        check: &Check,
        object: &Arc<Object>,
        value: &Value,
        statuses: &mut ObjectStatuses,
    ) -> Result<Option<Verdict>> {
        let is_custom =
            check.entry.is_some() || check.criteria.implied && !check.kind.is_well_known();
        let Some(waiters) = self.waiters.as_ref().filter(|_| is_custom) else {
            return Ok(None);
        };
        let key = (check.entry, object.uid.clone());
        let holds = |answer: &Answer| {
            Arc::ptr_eq(&answer.object, object)
                && answer.expires.is_none_or(|at| Instant::now() < at)
        };
        let answer = match self.answers.remove(&key).filter(holds) {
            Some(answer) => answer,
            None => {
                let entry = check.entry.and_then(|at| self.chart.wait.resources.get(at));
                let asked = waiters
                    .judge(&check.kind, entry, &self.chart, value, &self.events)
                    .await;
                let Some(judgement) = asked.transpose()? else {
                    return Ok(None);
                };
                let expires = judgement
                    .ask_again
                    .and_then(|pause| Instant::now().checked_add(pause));
                Answer {
                    object: object.clone(),
                    verdict: judgement.verdict,
                    expires,
                }
            }
        };
        if let Some(moment) = answer.expires {
            statuses.recheck_at(moment);
        }
        let verdict = answer.verdict.clone();
        self.answers.insert(key, answer);
        Ok(Some(verdict))
    }
}
