//! A reached cluster with its back end, and the lock that every change is made under.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use super::ConnectOptions;
use cluster::wait::{self, WaitEngine};
use cluster::{Cluster, Lock};
use diagnostics::{Error, Events, Result, closest, code};
use release::{Backend, CallContext, Release, ReleaseQuery, SiteOwner, interrupted, short_digest};

/// What every command that touches a cluster shares.
pub struct Connection {
    pub(super) cluster: Cluster,
    pub(super) backend: Arc<dyn Backend>,
    pub(super) engine: WaitEngine,
    pub(super) slots: Arc<Semaphore>,
    pub(super) pod_logs: bool,
    /// Cancelled by a signal, or by the loss of the lock.
    pub(super) cancel: CancellationToken,
    pub(super) events: Events,
    lock_namespace: String,
}

impl Connection {
    /// Reaches the cluster and picks the back end. Changes nothing.
    pub async fn open(
        connect: &ConnectOptions,
        subject: ReleaseQuery<'_>,
        cancel: &CancellationToken,
        events: &Events,
    ) -> Result<Self> {
        let cluster = Cluster::connect(&connect.kube, events).await?;
        let backend = release::choose(&connect.backend, subject, &cluster, events).await?;
        events.info(format!("using {} on {}", backend.name(), cluster.server()));
        let options = wait::WaitOptions {
            pod_logs: connect.pod_logs,
            give_up_after: connect.give_up_after,
        };
        Ok(Self {
            engine: WaitEngine::new(cluster.clone(), options),
            cluster,
            backend,
            slots: Arc::new(Semaphore::new(
                connect.concurrency.clamp(1, Semaphore::MAX_PERMITS),
            )),
            pod_logs: connect.pod_logs,
            cancel: cancel.child_token(),
            events: events.clone(),
            lock_namespace: connect.lock_namespace.clone(),
        })
    }

    /// The latest revision of every release in these namespaces, or in all.
    pub async fn releases(&self, namespaces: Option<&[String]>) -> Result<Vec<Release>> {
        let mut releases = self.backend.list(namespaces).await?;
        releases.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(releases)
    }

    pub(super) fn call(&self, timeout: Duration, events: &Events) -> CallContext {
        CallContext {
            timeout,
            cancel: self.cancel.clone(),
            events: events.clone(),
        }
    }

    /// Runs `work` unless the run is stopped first. Only for work that is safe to drop.
    pub(super) async fn unless_stopped<T>(
        &self,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        self.cancel
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err(interrupted()))
    }

    /// What a release's label says of the lock on this prefix.
    pub(super) fn lock_id(&self, release_prefix: &str) -> String {
        short_digest(&format!("{}/{release_prefix}", self.lock_namespace))
    }

    /// Runs `work` under the prefix's lock, and stops the run if the lock is lost on the way.
    pub(super) async fn locked(
        &self,
        release_prefix: &str,
        work: impl AsyncFnOnce(&Arc<Lock>) -> Result<()>,
    ) -> Result<()> {
        // A command without a manifest knows the prefix only as a release's label has it.
        let labelled = SiteOwner::new(release_prefix, "").prefix;
        let lock = Lock::acquire(
            &self.cluster,
            &self.lock_namespace,
            &labelled,
            &self.cancel,
            &self.events,
        )
        .await?;
        let lock = Arc::new(lock);
        let mut work = std::pin::pin!(work(&lock));
        let result = tokio::select! {
            result = &mut work => result,
            lost = lock.lost() => {
                self.cancel.cancel();
                // The loss explains whatever the work reports now.
                let _ = work.await;
                Err(lost)
            }
        };
        lock.release().await;
        result
    }

    /// Returns when it is safe to begin a change: the run goes on, and the lock is still ours.
    pub(super) async fn may_write(&self, lock: &Lock) -> Result<()> {
        self.unless_stopped(lock.writable()).await
    }
}

/// The one release of this full name, if there is any.
pub(super) fn find<'a>(releases: &'a [Release], name: &str) -> Result<Option<&'a Release>> {
    let found: Vec<&Release> = releases
        .iter()
        .filter(|release| release.id.name == name)
        .collect();
    match found.as_slice() {
        [] | [_] => Ok(found.first().copied()),
        several => Err(Error::new(
            code::release::NOT_FOUND,
            format!("several releases are called `{name}`"),
        )
        .details(several.iter().map(|release| release.id.to_string()))
        .hint("choose one with --namespace")),
    }
}

/// The one release of this full name.
pub(super) fn require<'a>(releases: &'a [Release], name: &str) -> Result<&'a Release> {
    find(releases, name)?.ok_or_else(|| {
        let names = || releases.iter().map(|release| release.id.name.as_str());
        let suffix = format!("-{name}");
        let hint = match names()
            .find(|full| full.ends_with(&suffix))
            .or_else(|| closest(name, names()))
        {
            Some(full) => format!("did you mean `{full}`?"),
            None => {
                "give the full name, prefix included; `armada-run releases` lists them".to_owned()
            }
        };
        Error::new(
            code::release::NOT_FOUND,
            format!("there is no release `{name}`"),
        )
        .hint(hint)
    })
}

/// The prefix whose lock covers a release that was named without a manifest.
pub(super) fn prefix_of(release: &Release) -> &str {
    release
        .labels
        .owner
        .as_ref()
        .map_or(&release.id.name, |owner| &owner.prefix)
}
