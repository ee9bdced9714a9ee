//! Chooses a release's next step from plain data, so that a plan names the step that a run takes.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;

use super::{Inputs, Release, Status};
use manifest::Protected;

/// What the site and the command line say.
#[derive(Debug, Clone, Copy, Default)]
pub struct Policy<'a> {
    pub protected: Option<Protected>,
    pub purge_failed: bool,
    pub redeploy: bool,
    pub retry_failed_jobs: bool,
    /// The lock that this run holds.
    pub lock: &'a str,
    /// A pending revision older than this is stuck.
    pub timeout: Duration,
}

/// What was found out about the latest revision. Only the fields for its status are read.
#[derive(Debug, Clone, Default)]
pub struct ObservedState {
    pub now: Timestamp,
    /// Deployed: how its inputs compare.
    pub inputs: Option<Inputs>,
    /// Deployed: whether one of its own Jobs has failed.
    pub has_failed_jobs: bool,
    /// Failed: it has only stateless built-in kinds that it made itself, and no hooks.
    pub disposable: bool,
    /// Failed: its pre-install hooks have run, and one of them cannot run twice.
    pub install_hooks_spent: bool,
    /// Failed: this run found it interrupted, and marked it failed.
    pub resumed: bool,
}

/// What to do next.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Install(Why),
    Upgrade(Why),
    Keep,
    /// Purge, then install.
    Reinstall(Why),
    /// Wait at most this long for someone else's operation to end, then decide again.
    Settle(Duration),
    /// Mark the revision failed, then decide again.
    Abandon(Why),
    /// Pass over a protected release.
    Skip(Why),
    /// Fail, because the release is protected.
    HaltProtected(Why),
    /// Fail, because someone meant to delete the release.
    HaltUninstalling,
}

/// The reason for a [`Step`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Why {
    Absent,
    ChartChanged,
    ValuesChanged,
    Unfinished,
    Redeploy,
    RetryJobs,
    Failed,
    NeverGood,
    HooksSpent,
    Interrupted,
    Stuck(Status),
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Absent => "not installed",
            Self::ChartChanged => "the chart changed",
            Self::ValuesChanged => "the values changed",
            Self::Unfinished => "an earlier run began its pre actions and did not finish",
            Self::Redeploy => "--redeploy was given",
            Self::RetryJobs => "a Job failed, and --retry-failed-jobs was given",
            Self::Failed => "the last revision failed",
            Self::NeverGood => "the first install failed",
            Self::HooksSpent => {
                "the first install failed, and its pre-install hooks cannot run twice"
            }
            Self::Interrupted => "an earlier run was interrupted",
            Self::Stuck(status) => {
                return write!(f, "stuck in {status} for longer than its timeout");
            }
        })
    }
}

/// The next step for a release whose latest revision is `latest`.
pub fn decide(latest: Option<&Release>, observed: &ObservedState, policy: &Policy<'_>) -> Step {
    let Some(release) = latest else {
        return Step::Install(Why::Absent);
    };
    match release.status {
        Status::Uninstalled => Step::Install(Why::Absent),
        Status::Deployed => deployed(release, observed, policy),
        Status::Failed => failed(release, observed, policy),
        _ => unsettled(release, observed, policy),
    }
}

fn deployed(release: &Release, observed: &ObservedState, policy: &Policy<'_>) -> Step {
    Step::Upgrade(match observed.inputs {
        // Inputs that nobody compared never count as the same.
        None | Some(Inputs::ChartChanged) => Why::ChartChanged,
        Some(Inputs::ValuesChanged) => Why::ValuesChanged,
        _ if release.labels.disturbed == Some(release.revision) => Why::Unfinished,
        _ if policy.retry_failed_jobs && observed.has_failed_jobs => Why::RetryJobs,
        _ if policy.redeploy => Why::Redeploy,
        _ => return Step::Keep,
    })
}

fn failed(release: &Release, observed: &ObservedState, policy: &Policy<'_>) -> Step {
    let interrupted = observed.resumed || began_under(release, policy.lock);
    let why = match release.last_deployed {
        _ if interrupted => Why::Interrupted,
        Some(_) => Why::Failed,
        None => Why::NeverGood,
    };
    match policy.protected {
        Some(protected) if !interrupted => protect(protected, why),
        None if policy.purge_failed => Step::Reinstall(why),
        _ if release.last_deployed.is_some() => Step::Upgrade(why),
        None if observed.disposable => Step::Reinstall(why),
        _ if observed.install_hooks_spent => Step::Upgrade(Why::HooksSpent),
        _ => Step::Install(why),
    }
}

fn unsettled(release: &Release, observed: &ObservedState, policy: &Policy<'_>) -> Step {
    let uninstalling = release.status == Status::Uninstalling;
    if release.status.is_pending() && began_under(release, policy.lock) {
        return Step::Abandon(Why::Interrupted);
    }
    if uninstalling
        && release.labels.purging == Some(release.revision)
        && policy.protected.is_none()
    {
        return Step::Reinstall(Why::Interrupted);
    }
    // A revision from the future, by a skewed clock, counts as new.
    let age = Duration::try_from(observed.now.duration_since(release.since)).unwrap_or_default();
    if let Some(left) = policy
        .timeout
        .checked_sub(age)
        .filter(|left| !left.is_zero())
    {
        return Step::Settle(left);
    }
    let why = Why::Stuck(release.status);
    match policy.protected {
        Some(protected) => protect(protected, why),
        None if policy.purge_failed => Step::Reinstall(why),
        None if uninstalling => Step::HaltUninstalling,
        None => Step::Abandon(why),
    }
}

fn began_under(release: &Release, lock: &str) -> bool {
    let mark = release.labels.lock.as_ref();
    mark.is_some_and(|(revision, held)| *revision == release.revision && held == lock)
}

fn protect(protected: Protected, why: Why) -> Step {
    if protected.continue_processing {
        Step::Skip(why)
    } else {
        Step::HaltProtected(why)
    }
}

#[cfg(test)]
mod tests;
