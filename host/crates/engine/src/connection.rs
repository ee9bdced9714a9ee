//! A run's [`Connection`], which can read the cluster, and the [`Writer`], which exists only under the lock.

use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cluster::live::LiveObjects;
use cluster::wait::WaitEngine;
use cluster::{Cluster, Lock};
use diagnostics::{Error, Events, Result, code};
use fetch::net::Net;
use plugin::Sandbox;
use release::{
    Backend, CallContext, Desired, Release, ReleaseLabels, ReleaseQuery, ReleaseReader, SiteOwner,
    interrupted, short_digest,
};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use crate::helm_slots::HelmSlots;
use crate::observers::Observers;
use crate::request::ConnectOptions;

/// What a run has before it reaches the cluster.
#[derive(Clone)]
pub struct RunContext {
    pub connect: ConnectOptions,
    pub net: Net,
    pub cache_dir: PathBuf,
    pub helm_slots: HelmSlots,
    pub sandbox: Sandbox,
    /// Cancelled by the caller, or by the loss of the lock.
    pub cancel: CancellationToken,
    pub events: Events,
    pub observers: Observers,
    /// When the run began, before its plugins were compiled and its charts fetched.
    pub began: tokio::time::Instant,
}

impl RunContext {
    /// Runs `work` unless the run is stopped first. Only for work that is safe to drop.
    pub async fn unless_stopped<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let ended = self.cancel.run_until_cancelled(work).await;
        ended.unwrap_or_else(|| Err(interrupted().into()))
    }

    pub fn call(&self, timeout: Duration, events: &Events) -> CallContext {
        CallContext {
            timeout,
            cancel: self.cancel.clone(),
            events: events.clone(),
        }
    }

    /// Reaches the cluster and picks the back end. Changes nothing.
    pub async fn open(&self, query: ReleaseQuery<'_>) -> Result<Arc<Connection>> {
        self.choose_backend(self.cluster().await?, query).await
    }

    pub async fn cluster(&self) -> Result<Cluster> {
        Cluster::connect(&self.connect.kube, self.net.env(), &self.events).await
    }

    pub async fn choose_backend(
        &self,
        cluster: Cluster,
        query: ReleaseQuery<'_>,
    ) -> Result<Arc<Connection>> {
        let events = &self.events;
        let backend = release::choose(&self.connect.backend, query, &cluster, events).await?;
        events.info(format!("using {} on {}", backend.name(), cluster.server()));
        Ok(Connection::new(self, cluster, backend))
    }
}

/// A run's cluster and back end.
pub struct Connection {
    pub cluster: Cluster,
    pub waits: WaitEngine,
    pub live: LiveObjects,
    backend: Arc<dyn Backend>,
    cx: RunContext,
}

impl Deref for Connection {
    type Target = RunContext;

    fn deref(&self) -> &RunContext {
        &self.cx
    }
}

impl Connection {
    pub fn new(cx: &RunContext, cluster: Cluster, backend: Arc<dyn Backend>) -> Arc<Self> {
        Arc::new(Self {
            waits: WaitEngine::new(cluster.clone(), cx.connect.wait),
            live: LiveObjects::new(backend.object_selector()),
            cluster,
            backend,
            cx: cx.clone(),
        })
    }

    /// Waits until another Helm may start.
    pub async fn helm_slot(&self) -> Option<OwnedSemaphorePermit> {
        self.helm_slots.acquire(self.cluster.round_trip()).await
    }

    /// The part of the back end that changes nothing.
    pub fn releases(&self) -> &dyn ReleaseReader {
        &*self.backend
    }

    /// The latest revision of every release in these namespaces, or in all.
    pub async fn list(&self, namespaces: Option<&[String]>) -> Result<Vec<Release>> {
        let mut releases = self.backend.list(namespaces).await?;
        releases.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(releases)
    }

    /// How a release's label names the lock of a [`manifest::Site::lock_name`].
    pub fn lock_id(&self, lock_name: &str) -> String {
        short_digest(&format!("{}/{lock_name}", self.connect.lock_namespace))
    }

    async fn acquire(&self, namespace: &str, name: &str) -> Result<Lock> {
        let give_up = self.cancel.child_token();
        let mut lock = std::pin::pin!(Lock::acquire(
            &self.cluster,
            namespace,
            name,
            &give_up,
            &self.events
        ));
        let limit = self.connect.lock_timeout.unwrap_or(Duration::MAX);
        if let Ok(ended) = tokio::time::timeout(limit, &mut lock).await {
            return ended;
        }
        // Cancel the attempt and await it. Dropping it could leave a Lease behind that it has just taken.
        give_up.cancel();
        lock.await.map_err(|error| match error.code {
            code::run::INTERRUPTED => {
                let message = format!(
                    "another run still holds the lock after {} s",
                    limit.as_secs()
                );
                Error::new(code::lock::TIMEOUT, message).hint("try again when that run has ended")
            }
            _ => error,
        })
    }

    /// Runs `work` under a site's lock, and stops the run if the lock is lost on the way.
    pub async fn locked(
        self: &Arc<Self>,
        lock_name: &str,
        work: impl AsyncFnOnce(&Writer) -> Result<()>,
    ) -> Result<()> {
        // Use the form that a release's label stores, since a command without a site knows no other.
        let namespace = &self.connect.lock_namespace;
        let name = SiteOwner::new(lock_name, "").prefix;
        let lock = self.acquire(namespace, &name);
        let writer = Writer {
            lock: Arc::new(lock.await?),
            connection: Arc::clone(self),
        };
        let mut work = std::pin::pin!(work(&writer));
        let result = tokio::select! {
            result = &mut work => result,
            lost = writer.lock.lost() => {
                self.cancel.cancel();
                // The loss explains whatever the work reports now.
                let _ = work.await;
                Err(lost)
            }
        };
        writer.lock.release().await;
        result
    }
}

/// Every write goes through this. Each use first checks that the lock is still ours.
#[derive(Clone)]
pub struct Writer {
    connection: Arc<Connection>,
    lock: Arc<Lock>,
}

impl Deref for Writer {
    type Target = Connection;

    fn deref(&self) -> &Connection {
        &self.connection
    }
}

impl Writer {
    /// Returns when a write may begin: the run is not cancelled, and the lock is ours.
    pub async fn check(&self) -> Result<()> {
        self.unless_stopped(self.lock.writable()).await
    }

    /// The back end, for one write.
    pub async fn backend(&self) -> Result<&dyn Backend> {
        self.check().await.map(|()| &*self.backend)
    }

    /// The cluster, for one write.
    pub async fn cluster(&self) -> Result<&Cluster> {
        self.check().await.map(|()| &self.cluster)
    }

    /// Changes a release's labels, with no request if they come out the same.
    pub async fn update_labels(
        &self,
        release: &mut Release,
        change: impl FnOnce(&mut ReleaseLabels),
    ) -> Result<()> {
        let mut labels = release.labels.clone();
        change(&mut labels);
        if labels != release.labels {
            // A run that is stopping may still record what it has done, while it has the lock.
            tokio::select! {
                biased;
                writable = self.lock.writable() => writable?,
                () = self.cancel.cancelled() => return Err(interrupted()),
            }
            *release = self.backend.set_labels(release, labels, None).await?;
        }
        Ok(())
    }

    /// Records that this revision's objects are about to be changed outside Helm,
    /// so that the next run upgrades it even if the site is reverted.
    pub async fn mark_disturbed(&self, release: Option<&mut Release>) -> Result<()> {
        let Some(release) = release else {
            return Ok(());
        };
        let revision = Some(release.revision);
        self.update_labels(release, |labels| labels.disturbed = revision)
            .await
    }

    /// Records that a revision was seen ready.
    pub async fn mark_good(&self, release: &mut Release) -> Result<()> {
        let good = Some((release.revision, release.revision));
        self.update_labels(release, |labels| labels.good = good)
            .await
    }

    /// Labels a revision that another tool wrote as having the `desired` inputs.
    pub async fn adopt(
        &self,
        release: &mut Release,
        mut labels: ReleaseLabels,
        desired: &Desired,
    ) -> Result<()> {
        labels.adopted = Some(release.revision);
        let backend = self.backend().await?;
        *release = backend.set_labels(release, labels, Some(desired)).await?;
        Ok(())
    }
}
