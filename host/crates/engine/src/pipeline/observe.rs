//! Observe: the latest revision, and what its status makes it necessary to know.

use cluster::wait::Readiness;
use diagnostics::{Error, Result, code};
use jiff::Timestamp;
use release::{Content, Hook, Inputs, ObservedState, Release, Status, is_stateless};

use super::reconciler::ReleaseReconciler;
use crate::revision::Revision;

/// What a decision is made on.
#[derive(Default)]
pub struct Observed {
    pub latest: Option<Revision>,
    pub state: ObservedState,
    /// Only of a deployed release whose inputs are the same.
    pub readiness: Option<Readiness>,
}

impl Observed {
    pub fn release(&self) -> Option<&Release> {
        self.latest.as_ref().map(|latest| &latest.release)
    }
}

pub async fn observe(
    r: &mut ReleaseReconciler<'_>,
    latest: Option<Release>,
    resumed: bool,
) -> Result<Observed> {
    let (connection, mut observed) = (r.connection, Observed::default());
    let state = &mut observed.state;
    (state.now, state.resumed) = (Timestamp::now(), resumed);
    let Some(release) = latest else {
        return Ok(observed);
    };
    refuse_misplaced(r, &release)?;
    r.progress.result.revision = Some(release.revision);
    let read = Revision::read(connection, release, &r.progress.events);
    let latest = observed
        .latest
        .insert(connection.unless_stopped(read).await?);
    if latest.release.status != Status::Deployed {
        state.disposable = latest.objects().iter().all(is_stateless)
            && latest.content.hooks.iter().all(Hook::is_test);
        state.install_hooks_spent = install_hooks_spent(&latest.content);
        if latest.release.last_good.is_none() {
            // An upgrade over the failed install records nothing of the hooks that it skipped.
            let earlier = latest.earlier_failures(connection).await;
            state.install_hooks_spent |= earlier.iter().any(|old| install_hooks_spent(old));
        }
        return Ok(observed);
    }
    let (slot, call) = (r.slot().await?, r.call());
    let inputs = connection
        .releases()
        .compare(&latest.release, &r.target.desired, &call)
        .await?;
    drop(slot);
    state.inputs = Some(inputs);
    latest.target.adopted |= matches!(inputs, Inputs::Adoptable { .. });
    if matches!(inputs, Inputs::Same | Inputs::Adoptable { .. }) {
        let readiness = connection
            .unless_stopped(r.wait.readiness(&latest.target))
            .await?;
        state.missing_workloads = readiness.missing_workloads.clone();
        state.has_failed_jobs = !readiness.failed_jobs.is_empty();
        observed.readiness = Some(readiness);
    }
    Ok(observed)
}

/// Tiller knows a release by its name alone, so it may find one in another namespace.
fn refuse_misplaced(r: &ReleaseReconciler<'_>, release: &Release) -> Result<()> {
    let (wanted, actual) = (&r.target.desired.id, &release.id.namespace);
    if *actual == wanted.namespace {
        return Ok(());
    }
    let message = format!(
        "release {} is in namespace `{actual}`, not `{}`",
        wanted.name, wanted.namespace
    );
    Err(Error::new(code::release::MISPLACED, message)
        .at(&r.target.chart.at)
        .hint("change the chart's `namespace` or `release`, or delete the release"))
}

fn install_hooks_spent(content: &Content) -> bool {
    let mut hooks = content
        .hooks
        .iter()
        .filter(|hook| hook.runs_at("pre-install"));
    hooks.clone().all(|hook| hook.passed) && hooks.any(|hook| !hook.repeatable)
}
