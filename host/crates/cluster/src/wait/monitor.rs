//! Evaluates again at each change, reports progress, and ends the wait on a failure.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::evaluate::Evaluator;
use super::evidence::{Diagnostics, MAX_EXPLAINED};
use super::plan::WaitPlan;
use super::status::{ObjectStatus, ObjectStatuses};
use super::stuck::StuckTimers;
use super::{Verdict, WaitTarget};
use crate::locked;
use diagnostics::{Error, EventKind, Result, code};

/// An event is often recorded a moment after the status that it explains.
const EVENT_LAG: Duration = Duration::from_millis(250);
/// The pause before a read is tried again, once an outage has outlasted its own retries.
const RETRY: Duration = Duration::from_secs(1);
/// After so long with no progress, warnings are looked up: a volume that cannot be mounted or a
/// failing probe shows in no status.
const STALL: Duration = Duration::from_secs(15);
/// How many stalls of one wait are explained, so that requests do not grow with time.
const MAX_STALLS: usize = 3;

/// A wait in progress.
pub struct Monitor {
    pub evaluator: Evaluator,
    pub diagnostics: Diagnostics,
    /// The last evaluation.
    pub statuses: ObjectStatuses,
    /// Why there has been no evaluation since.
    pub outage: Option<Error>,
    give_up_after: Option<Duration>,
    timers: StuckTimers,
    /// Tasks that fetch events and logs in the background, since a log can be slow to come.
    reports: JoinSet<()>,
    reported: Option<(usize, usize, String)>,
    /// When the reported progress will have been unchanged for [`STALL`].
    stall: Option<Instant>,
    stalls: usize,
}

impl Monitor {
    pub fn new(
        evaluator: Evaluator,
        diagnostics: Diagnostics,
        give_up_after: Option<Duration>,
    ) -> Self {
        Self {
            evaluator,
            diagnostics,
            give_up_after,
            statuses: ObjectStatuses::default(),
            outage: None,
            timers: StuckTimers::default(),
            reports: JoinSet::new(),
            reported: None,
            stall: None,
            stalls: 0,
        }
    }

    /// Evaluates, after waiting out any outage.
    pub async fn evaluate(&mut self, plan: &WaitPlan, target: &WaitTarget) -> Result<()> {
        loop {
            match self.evaluator.evaluate(plan, target).await {
                Ok(statuses) => {
                    (self.statuses, self.outage) = (statuses, None);
                    return Ok(());
                }
                Err(error) => self.retry_outage(error).await?,
            }
        }
    }

    /// Pauses before another try if `error` is an outage, and otherwise returns it.
    pub async fn retry_outage(&mut self, error: Error) -> Result<()> {
        if error.code != code::cluster::UNREACHABLE {
            return Err(error);
        }
        self.timers.pause(Instant::now());
        self.evaluator.reset_absences();
        self.report_progress(format!("out of touch with the cluster: {error}"));
        self.outage = Some(error);
        self.evaluator
            .view
            .changed(Some(Instant::now() + RETRY))
            .await;
        Ok(())
    }

    /// Goes on from the last evaluation until all is ready, or returns the status that ends the wait.
    pub async fn follow(
        &mut self,
        plan: &WaitPlan,
        target: &WaitTarget,
    ) -> Result<Option<ObjectStatus>> {
        while !self.statuses.all().all(ObjectStatus::is_ready) {
            locked(&self.evaluator.history).waited = true;
            if let Some(fatal) = self.review(|_| true) {
                return Ok(Some(fatal));
            }
            self.changed().await;
            self.evaluate(plan, target).await?;
        }
        Ok(None)
    }

    /// Reports what the last evaluation found. Returns a status that is failed or has been stuck for too
    /// long, among those that `may_end` the wait.
    pub fn review(&mut self, may_end: impl Fn(&ObjectStatus) -> bool) -> Option<ObjectStatus> {
        let now = Instant::now();
        let news = self.timers.update(&self.statuses, now);
        let not_ready = self.statuses.not_ready();
        let mut rechecks = Vec::new();
        for status in not_ready.iter().filter(|status| may_end(status)) {
            let runs_out = self
                .give_up_after
                .and_then(|limit| self.timers.runs_out(status, limit));
            if status.verdict.is_failed() || runs_out.is_some_and(|moment| moment <= now) {
                return Some((*status).clone());
            }
            rechecks.extend(runs_out);
        }
        // While a write blocks, all may be ready: that must replace the reported problem.
        let worst = not_ready.first().map(ToString::to_string);
        if worst.is_some() || self.reported.is_some() {
            self.report_progress(worst.unwrap_or_default());
        }
        rechecks
            .into_iter()
            .for_each(|moment| self.statuses.recheck_at(moment));
        news.into_iter().for_each(|status| self.report(status));
        match self.stall {
            Some(moment) if now < moment => self.statuses.recheck_at(moment),
            Some(_) => self.explain_stall(),
            None => {}
        }
        None
    }

    /// Shows the warnings about what is merely waiting, if there are any.
    fn explain_stall(&mut self) {
        (self.stall, self.stalls) = (None, self.stalls + 1);
        let is_waiting = |status: &&ObjectStatus| matches!(status.verdict, Verdict::Waiting(_));
        let waiting = self.statuses.all().filter(is_waiting);
        for status in waiting.take(MAX_EXPLAINED).cloned() {
            let (diagnostics, sink) = (self.diagnostics.clone(), self.evaluator.events.clone());
            self.reports.spawn(async move {
                for warning in diagnostics.recent_warnings(&status).await {
                    sink.info(format!("{}: event: {warning}", status.name));
                }
            });
        }
    }

    /// Returns when another evaluation may find something else.
    pub async fn changed(&self) {
        self.evaluator.view.changed(self.statuses.recheck).await;
    }

    /// Makes the next evaluation report its progress even if that is unchanged, as a new phase needs.
    pub fn reset_progress(&mut self) {
        self.reported = None;
    }

    /// Shows the last evaluation's warnings, each once in a run.
    pub fn warn(&self) {
        let mut history = locked(&self.evaluator.history);
        for warning in self.statuses.all().filter_map(|it| it.warning.as_ref()) {
            if history.warnings.insert(warning.message.clone()) {
                self.evaluator.events.warn(warning.clone());
            }
        }
    }

    /// Drops the reports that are still being put together.
    pub fn abort_reports(&mut self) {
        self.reports.abort_all();
    }

    /// The error for a status that ended the wait.
    pub async fn error(&self, fatal: &ObjectStatus) -> Error {
        let mut listed = self.statuses.not_ready();
        listed.retain(|other| {
            other.name != fatal.name && other.verdict.severity() >= fatal.verdict.severity()
        });
        listed.insert(0, fatal);
        // The first line would repeat the message.
        let details = self.diagnostics.details(&listed).await.into_iter().skip(1);
        let error = match (&fatal.verdict, self.give_up_after) {
            (Verdict::Stuck(_), Some(limit)) => Error::new(
                code::wait::GAVE_UP,
                format!("gave up after {} s on {fatal}", limit.as_secs()),
            )
            .hint("fix the cause and run again, or allow more time with `give_up_after`"),
            _ => Error::new(code::wait::FAILED, fatal.to_string()).hint(remedy(fatal)),
        };
        error.details(details)
    }

    /// The error for a wait whose time is up.
    pub async fn timeout(&self) -> Error {
        let not_ready = self.statuses.not_ready();
        if self.outage.is_some() || not_ready.is_empty() {
            return Error::new(
                code::wait::TIMEOUT,
                "timed out, with no answer from the cluster",
            )
            .details(self.outage.iter().map(ToString::to_string))
            .details(
                not_ready
                    .iter()
                    .map(|status| format!("when last seen, {status}")),
            )
            .hint("check that the cluster is up, and run again");
        }
        let message = format!(
            "timed out with {} of {} not ready",
            not_ready.len(),
            self.statuses.all().len()
        );
        let hint = match not_ready
            .iter()
            .any(|status| status.is_own && status.object.is_none())
        {
            true => "run again with --redeploy, to make what does not exist",
            false => "fix the cause and run again, or allow more time with `wait.timeout`",
        };
        Error::new(code::wait::TIMEOUT, message)
            .details(self.diagnostics.details(&not_ready).await)
            .hint(hint)
    }

    fn report_progress(&mut self, reason: String) {
        let total = self.statuses.all().len();
        let state = (total - self.statuses.not_ready().len(), total, reason);
        if self.reported.as_ref() != Some(&state) {
            self.stall = (self.stalls < MAX_STALLS).then(|| Instant::now() + STALL);
            let (ready, total, reason) = self.reported.insert(state).clone();
            self.evaluator.events.emit(EventKind::Waiting {
                ready,
                total,
                reason,
            });
        }
    }

    /// Shows a status with its evidence.
    pub fn show(&self, status: ObjectStatus) -> impl Future<Output = ()> + use<> {
        let (diagnostics, sink) = (self.diagnostics.clone(), self.evaluator.events.clone());
        async move {
            let (events, log) = diagnostics.evidence(&status).await;
            let reason = status.verdict.reason().to_owned();
            sink.emit(EventKind::Stuck {
                object: status.name,
                reason,
                events,
                log,
            });
        }
    }

    fn report(&mut self, status: ObjectStatus) {
        let shown = self.show(status);
        self.reports.spawn(async move {
            tokio::time::sleep(EVENT_LAG).await;
            shown.await;
        });
    }
}

fn remedy(failed: &ObjectStatus) -> &'static str {
    if failed.own_job.is_some() {
        "fix the cause, then run the Job again with --retry-failed-jobs"
    } else if failed.is_own {
        "it cannot recover by itself: fix the cause and run again"
    } else {
        "it is not the release's own, but `wait` selects it: \
         fix it, delete it, or narrow the selector"
    }
}
