//! Observe: reads the latest revision, and the facts that `decide` needs for a release in its status.

use cluster::KubeObject;
use diagnostics::{Error, Result, code};
use release::{Content, Hook, Inputs, ObservedState, Release, Status, is_stateless, renders_alike};

use super::reconciler::ReleaseReconciler;
use crate::connection::Connection;
use crate::drift::{Drift, Reading};
use crate::revision::Revision;
use crate::steps::AppliedObjects;

/// What a decision is made on.
#[derive(Default)]
pub struct Observed {
    pub latest: Option<Revision>,
    pub state: ObservedState,
    /// Only of a deployed release whose inputs are the same.
    pub drift: Drift,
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
    state.resumed = resumed;
    let Some(release) = latest else {
        return Ok(observed);
    };
    refuse_misplaced(r, &release)?;
    r.progress.result.revision = Some(release.revision);
    let read = Revision::read_leniently(connection, release, &r.progress.events);
    let latest = observed
        .latest
        .insert(connection.unless_stopped(read).await?);
    r.target
        .values
        .learn_former_secrets(&latest.content.values, r.progress.events.redactor());
    if latest.release.status != Status::Deployed {
        match latest.release.status {
            Status::Failed => state.disposable = is_disposable(connection, latest).await?,
            Status::Uninstalled => {}
            _ => state.now = connection.cluster.now().await,
        }
        state.install_hooks_spent = install_hooks_spent(&latest.content);
        if latest.release.last_deployed.is_none() {
            // An upgrade over the failed install records nothing of the hooks that it skipped.
            let earlier = latest.earlier(connection, 1).await;
            state.install_hooks_spent |= earlier.iter().any(|old| install_hooks_spent(&old.1));
        }
        return Ok(observed);
    }
    let inputs = compare_inputs(r, latest).await?;
    state.inputs = Some(inputs);
    latest.target.adopted |= matches!(inputs, Inputs::Adoptable { .. });
    if matches!(inputs, Inputs::Same | Inputs::Adoptable { .. }) {
        if r.site.options.retry_failed_jobs {
            let readiness = connection
                .unless_stopped(r.wait.readiness(&latest.target))
                .await?;
            state.has_failed_jobs = !readiness.failed_jobs.is_empty();
        }
        observed.drift = drift(r, latest).await?;
    }
    Ok(observed)
}

async fn compare_inputs(r: &mut ReleaseReconciler<'_>, latest: &Revision) -> Result<Inputs> {
    let (_slot, call) = (r.slot().await?, r.call());
    let (releases, desired) = (r.connection.releases(), &r.target.desired);
    let inputs = releases.compare(&latest.release, desired, &call).await?;
    if inputs
        != (Inputs::Adoptable {
            subcharts_render_differently: true,
        })
    {
        return Ok(inputs);
    }
    // Either a subchart has changed, or a template makes random values.
    let render = || releases.render(desired, Some(&latest.release), &call);
    let (first, second) = tokio::try_join!(render(), render())?;
    let is_alike = renders_alike(&latest.content, [&first, &second], &call.events)?;
    Ok(if is_alike {
        inputs
    } else {
        Inputs::ChartChanged
    })
}

/// How the live objects differ from a deployed revision.
pub async fn drift(r: &ReleaseReconciler<'_>, latest: &Revision) -> Result<Drift> {
    let earlier = match latest.release.first_failed() {
        Some(_) => {
            AppliedObjects::read(r.connection, latest, &r.progress.events)
                .await?
                .failed
        }
        None => Vec::new(),
    };
    let check = r.drift_check(&latest.release);
    let mut drift = check
        .run(latest.objects(), &earlier, Reading::Shared)
        .await?;
    if latest.release.is_never_ready() && latest.may_write_to_cluster() {
        drift.drifted.retain(|finding| !finding.may_be_self_made());
    }
    Ok(drift)
}

/// Whether a failed first install can be purged: it has no hooks and no data, and made all of its objects itself.
async fn is_disposable(connection: &Connection, failed: &Revision) -> Result<bool> {
    let release = &failed.release;
    if release.last_deployed.is_some()
        || !failed.objects().iter().all(is_stateless)
        || !failed.content.hooks.iter().all(Hook::is_test)
    {
        return Ok(false);
    }
    for object in failed.objects() {
        let Some(objects) = connection
            .cluster
            .objects_like(object, &release.id.namespace)
            .await?
        else {
            continue;
        };
        let created = match objects.get(object.name()).await {
            Err(error) if error.code == code::cluster::BAD_NAME => None,
            Err(error) if error.code == code::cluster::FORBIDDEN => return Ok(false),
            live => live?.and_then(|live| live.created()),
        };
        // The stamps are whole seconds, and a Secret may be the only copy of a key.
        let first_own = release.since.as_second() + i64::from(object.kind() == "Secret");
        if created.is_some_and(|created| created.as_second() < first_own) {
            return Ok(false);
        }
    }
    Ok(true)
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

/// Whether all `pre-install` hooks have passed, and one of them cannot be run again.
fn install_hooks_spent(content: &Content) -> bool {
    let mut hooks = content
        .hooks
        .iter()
        .filter(|hook| hook.runs_at("pre-install"));
    hooks.clone().all(|hook| hook.passed) && hooks.any(|hook| !hook.repeatable)
}
