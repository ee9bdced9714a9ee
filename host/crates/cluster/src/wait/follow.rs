//! Looks again at each change, tells what is new, and knows when to stop.

use std::time::Duration;

use tokio::task::JoinSet;
use tokio::time::Instant;

use super::evidence::{IN_DEPTH, Witness};
use super::finding::{Finding, Findings};
use super::look::Looker;
use super::plan::Plan;
use super::trouble::Troubles;
use super::{Target, Verdict};
use diagnostics::{Error, Kind, Result, code};

/// An event is often recorded a moment after the status that it explains.
const EVENT_LAG: Duration = Duration::from_millis(250);
/// The pause before a read is tried again, once an outage has outlasted its own retries.
const RETRY: Duration = Duration::from_secs(1);
/// After so long with no progress, warnings are looked up: a volume that cannot be mounted or a
/// failing probe shows in no status.
const LULL: Duration = Duration::from_secs(15);
/// How many lulls of one wait are looked into, so that requests do not grow with time.
const MOST_LULLS: usize = 3;

/// A wait in progress.
pub struct Follower {
    pub looker: Looker,
    pub witness: Witness,
    /// The last look.
    pub findings: Findings,
    /// Why there has been no look since.
    pub outage: Option<Error>,
    give_up_after: Option<Duration>,
    troubles: Troubles,
    /// Fetch evidence on the side, since a log can be slow to come.
    reports: JoinSet<()>,
    told: Option<(usize, usize, String)>,
    /// When what was last told will have stood for a [`LULL`].
    lull: Option<Instant>,
    lulls: usize,
}

impl Follower {
    pub fn new(looker: Looker, witness: Witness, give_up_after: Option<Duration>) -> Self {
        Self {
            looker,
            witness,
            give_up_after,
            findings: Findings::default(),
            outage: None,
            troubles: Troubles::default(),
            reports: JoinSet::new(),
            told: None,
            lull: None,
            lulls: 0,
        }
    }

    /// Takes a look, after waiting out any outage.
    pub async fn look(&mut self, plan: &Plan, target: &Target) -> Result<()> {
        loop {
            match self.looker.look(plan, target).await {
                Ok(findings) => {
                    (self.findings, self.outage) = (findings, None);
                    return Ok(());
                }
                Err(error) => self.ride_out(error).await?,
            }
        }
    }

    /// Pauses before another try if `error` is an outage, and otherwise returns it.
    pub async fn ride_out(&mut self, error: Error) -> Result<()> {
        if error.code != code::cluster::UNREACHABLE {
            return Err(error);
        }
        self.troubles.pause(Instant::now());
        self.looker.lost_touch();
        self.tell(format!("out of touch with the cluster: {error}"));
        self.outage = Some(error);
        self.looker.view.changed(Some(Instant::now() + RETRY)).await;
        Ok(())
    }

    /// Goes on from the last look until all is ready, or returns the finding that ends the wait.
    pub async fn follow(&mut self, plan: &Plan, target: &Target) -> Result<Option<Finding>> {
        while !self.findings.all().all(Finding::is_ready) {
            if let Some(fatal) = self.review(|_| true) {
                return Ok(Some(fatal));
            }
            self.changed().await;
            self.look(plan, target).await?;
        }
        Ok(None)
    }

    /// Tells what the last look found. Returns a finding that is failed or has been stuck for too
    /// long, among those that `may_end` the wait.
    pub fn review(&mut self, may_end: impl Fn(&Finding) -> bool) -> Option<Finding> {
        let now = Instant::now();
        let news: Vec<Finding> = self
            .troubles
            .update(&self.findings, now)
            .into_iter()
            .cloned()
            .collect();
        let not_ready = self.findings.not_ready();
        let mut alarms = Vec::new();
        for finding in not_ready.iter().filter(|finding| may_end(finding)) {
            let runs_out = self
                .give_up_after
                .and_then(|limit| self.troubles.runs_out(finding, limit));
            if finding.verdict.is_failed() || runs_out.is_some_and(|moment| moment <= now) {
                return Some((*finding).clone());
            }
            alarms.extend(runs_out);
        }
        // While a write blocks, all may be ready: that must replace the trouble that was told.
        let worst = not_ready.first().map(ToString::to_string);
        if worst.is_some() || self.told.is_some() {
            self.tell(worst.unwrap_or_default());
        }
        alarms
            .into_iter()
            .for_each(|moment| self.findings.look_again_at(moment));
        news.into_iter().for_each(|finding| self.report(finding));
        match self.lull {
            Some(moment) if now < moment => self.findings.look_again_at(moment),
            Some(_) => self.explain_lull(),
            None => {}
        }
        None
    }

    /// Shows the warnings about what is merely waiting, if there are any.
    fn explain_lull(&mut self) {
        (self.lull, self.lulls) = (None, self.lulls + 1);
        let is_waiting = |finding: &&Finding| matches!(finding.verdict, Verdict::Waiting(_));
        for finding in self
            .findings
            .all()
            .filter(is_waiting)
            .take(IN_DEPTH)
            .cloned()
        {
            let (witness, sink) = (self.witness.clone(), self.looker.events.clone());
            self.reports.spawn(async move {
                for warning in witness.recent_warnings(&finding).await {
                    sink.info(format!("{}: event: {warning}", finding.name));
                }
            });
        }
    }

    /// Returns when another look may find something else.
    pub async fn changed(&self) {
        self.looker.view.changed(self.findings.alarm).await;
    }

    /// Has the next look told even if it finds nothing new: a new phase starts with a blank state.
    pub fn tell_again(&mut self) {
        self.told = None;
    }

    /// Drops the reports that are still being put together.
    pub fn fall_silent(&mut self) {
        self.reports.abort_all();
    }

    /// The error for a finding that ended the wait.
    pub async fn error(&self, fatal: &Finding) -> Error {
        let mut listed = self.findings.not_ready();
        listed.retain(|other| {
            other.name != fatal.name && other.verdict.severity() >= fatal.verdict.severity()
        });
        listed.insert(0, fatal);
        // The first line would repeat the message.
        let details = self.witness.details(&listed).await.into_iter().skip(1);
        let error = match (&fatal.verdict, self.give_up_after) {
            (Verdict::Stuck(_), Some(limit)) => Error::new(
                code::wait::GAVE_UP,
                format!("gave up after {} s on {fatal}", limit.as_secs()),
            )
            .hint("mend the cause and run again, or allow more time with `give_up_after`"),
            _ => Error::new(code::wait::FAILED, fatal.to_string()).hint(remedy(fatal)),
        };
        error.details(details)
    }

    /// The error for a wait whose time is up.
    pub async fn timeout(&self) -> Error {
        let not_ready = self.findings.not_ready();
        if self.outage.is_some() || not_ready.is_empty() {
            return Error::new(
                code::wait::TIMEOUT,
                "timed out, with no answer from the cluster",
            )
            .details(self.outage.iter().map(ToString::to_string))
            .details(
                not_ready
                    .iter()
                    .map(|finding| format!("when last seen, {finding}")),
            )
            .hint("check that the cluster is up, and run again");
        }
        let message = format!(
            "timed out with {} of {} not ready",
            not_ready.len(),
            self.findings.all().len()
        );
        let hint = match not_ready
            .iter()
            .any(|finding| finding.is_own && finding.object.is_none())
        {
            true => "run again with --redeploy, to make what does not exist",
            false => "mend the cause and run again, or allow more time with `wait.timeout`",
        };
        Error::new(code::wait::TIMEOUT, message)
            .details(self.witness.details(&not_ready).await)
            .hint(hint)
    }

    fn tell(&mut self, reason: String) {
        let ready = self
            .findings
            .all()
            .filter(|finding| finding.is_ready())
            .count();
        let state = (ready, self.findings.all().len(), reason);
        if self.told.as_ref() != Some(&state) {
            self.lull = (self.lulls < MOST_LULLS).then(|| Instant::now() + LULL);
            let (ready, total, reason) = self.told.insert(state).clone();
            self.looker.events.emit(Kind::Waiting {
                ready,
                total,
                reason,
            });
        }
    }

    /// Shows a finding with its evidence.
    pub fn show(&self, finding: Finding) -> impl Future<Output = ()> + use<> {
        let (witness, sink) = (self.witness.clone(), self.looker.events.clone());
        async move {
            let (events, log) = witness.evidence(&finding).await;
            let reason = finding.verdict.reason().to_owned();
            sink.emit(Kind::Stuck {
                object: finding.name,
                reason,
                events,
                log,
            });
        }
    }

    fn report(&mut self, finding: Finding) {
        let shown = self.show(finding);
        self.reports.spawn(async move {
            tokio::time::sleep(EVENT_LAG).await;
            shown.await;
        });
    }
}

fn remedy(failed: &Finding) -> &'static str {
    if failed.own_job.is_some() {
        "mend the cause, then run the Job again with --retry-failed-jobs"
    } else if failed.is_own {
        "it cannot recover by itself: mend the cause and run again"
    } else {
        "it is not the release's own, but `wait` selects it: \
         mend it, delete it, or narrow the selector"
    }
}
