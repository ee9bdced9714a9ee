//! The one interface to Helm 3, Helm 4 and Tiller.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::sync::CancellationToken;

use super::{Content, Inputs, Release, ReleaseId, ReleaseLabels};
use diagnostics::{Error, Events, Result, code};
use manifest::chart::Chart;
use manifest::{UpgradeOptions, Values, Version};

/// What a release should be.
#[derive(Clone)]
pub struct Desired {
    pub id: ReleaseId,
    pub chart: Arc<Chart>,
    pub values: Arc<Values>,
    /// The chart document's version, which decided the template names that Armada gave Tiller.
    pub version: Version,
}

/// What every call that changes a release is given.
pub struct CallContext {
    /// What Helm or Tiller is given for each hook and for its wait. Our own deadline is longer.
    pub timeout: Duration,
    /// Asks for a clean stop. The call then fails with `code::run::INTERRUPTED`.
    pub cancel: CancellationToken,
    pub events: Events,
}

impl CallContext {
    /// Runs `work` until it ends, the time runs out or the call is cancelled.
    pub async fn bound<T>(&self, doing: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
        let bounded = self
            .cancel
            .run_until_cancelled(tokio::time::timeout(self.timeout, work));
        match bounded.await {
            Some(Ok(result)) => result,
            Some(Err(_)) => Err(Error::new(
                code::release::TIMEOUT,
                format!("timed out while {doing}"),
            )
            .hint("see whether a finalizer holds it up, or raise the timeout")),
            None => Err(interrupted()),
        }
    }
}

/// The error of work that a signal, or the loss of the lock, cut short.
pub fn interrupted() -> Error {
    Error::new(code::run::INTERRUPTED, "interrupted").hint("run again to finish")
}

/// How to write a new revision.
pub struct Write {
    pub kind: WriteKind,
    /// Have the back end wait before it runs post-install or post-upgrade hooks.
    pub wait: bool,
    /// The labels of the new revision, in place before it is pending. The back end adds `inputs`.
    pub labels: ReleaseLabels,
    /// The new revision's hooks, if an earlier revision may have left copies of them behind.
    pub hooks: Vec<serde_json::Value>,
    /// A slot of `--concurrency`, to be dropped as soon as the CPU-bound start is over.
    pub slot: Option<OwnedSemaphorePermit>,
}

/// The two ways to a new revision. Neither ever deletes a volume claim that the chart still has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteKind {
    /// A first install, or one over a failed or uninstalled revision, with the install hooks.
    Install,
    /// An upgrade from a deployed or failed revision, whether or not one was ever good.
    Upgrade(UpgradeOptions),
}

/// How to roll back.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rollback {
    pub revision: u32,
    pub force: bool,
    pub recreate_pods: bool,
}

/// How a release is uninstalled.
#[derive(Debug, Clone, Copy, Default)]
pub struct Uninstall {
    /// Deletes its history too.
    pub purge: bool,
    pub no_hooks: bool,
}

impl Uninstall {
    pub const PURGE: Self = Self {
        purge: true,
        no_hooks: false,
    };
}

/// The part of a back end that changes nothing. No other crate knows which one is in use.
#[async_trait]
pub trait ReleaseReader: Send + Sync {
    /// Its name for the run's first line, such as `Helm` or `Tiller v2.17.0`.
    fn name(&self) -> String;

    /// Whether it carries out `recreate_pods` itself. If not, the run restarts the workloads.
    fn recreates_pods(&self) -> bool;

    /// Whether an upgrade also puts back the fields that its chart has not changed.
    fn patches_three_way(&self) -> bool {
        false
    }

    /// Whether it installs a chart's `crds/` folder.
    fn installs_crds(&self) -> bool {
        false
    }

    /// A label selector that matches the objects of its releases, and as few others as can be.
    fn object_selector(&self) -> &'static str {
        "owner!=helm,OWNER!=TILLER"
    }

    /// A rendered object as this back end would create it.
    fn as_created(&self, object: &serde_json::Value, _: &ReleaseId) -> serde_json::Value {
        object.clone()
    }

    /// Refuses what this back end cannot deploy, and warns of what it would ignore. No I/O.
    fn check(&self, desired: &Desired, events: &Events) -> Result<()>;

    /// The latest revision of every release in these namespaces, or with `None` in all.
    async fn list(&self, namespaces: Option<&[String]>) -> Result<Vec<Release>>;

    /// Reads these releases in bulk, and keeps doing so as [`Self::get_cached`] needs.
    async fn prefetch(&self, ids: &[ReleaseId]) -> Result<()>;

    /// What a release held when it was last seen deployed, if that is in memory. It may be out of
    /// date, so it only hints at what will be needed.
    fn peek(&self, id: &ReleaseId) -> Option<Arc<Content>>;

    /// The latest revision as of a few seconds ago at most, and never from before our own last
    /// write. It costs no request per release.
    async fn get_cached(&self, id: &ReleaseId) -> Result<Option<Release>>;

    /// The latest revision, read now.
    async fn observe(&self, id: &ReleaseId) -> Result<Option<Release>>;

    /// Every revision that is stored, in any order.
    async fn history(&self, id: &ReleaseId) -> Result<Vec<Release>>;

    /// Returns once the latest revision or its status is no longer that of `release`.
    async fn changed(&self, release: &Release) -> Result<()>;

    /// What this revision holds.
    async fn content(&self, release: &Release) -> Result<Arc<Content>>;

    /// Compares a deployed revision with what is wanted. Changes nothing.
    async fn compare(
        &self,
        release: &Release,
        desired: &Desired,
        call: &CallContext,
    ) -> Result<Inputs>;

    /// Renders the next revision after `over`, whatever its status. Changes nothing.
    async fn render(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        call: &CallContext,
    ) -> Result<Content>;
}

/// A back end with its writes.
#[async_trait]
pub trait Backend: ReleaseReader {
    /// Writes the next revision after `over`, and returns it once it is deployed.
    async fn write(
        &self,
        desired: &Desired,
        over: Option<&Release>,
        write: Write,
        call: &CallContext,
    ) -> Result<Release>;

    /// Replaces a release's labels, without a new revision. With `adopt`, it also records that
    /// this revision has those inputs.
    async fn set_labels(
        &self,
        release: &Release,
        labels: ReleaseLabels,
        adopt: Option<&Desired>,
    ) -> Result<Release>;

    /// Replaces the stored manifest of a revision, from which the next write or uninstall starts.
    async fn replace_manifest(&self, release: &Release, manifest: String) -> Result<()>;

    /// Makes a stuck revision one that can be written over, deleting nothing. Afterwards the
    /// release must look failed, or at least never compare as the same.
    async fn mark_failed(&self, release: &Release, call: &CallContext) -> Result<()>;

    /// Waits for an interrupted write of ours that the back end may be carrying on with, although
    /// `release` is a later revision and not pending. True if there was one.
    async fn wait_out_overtaken(&self, _release: &Release, _: &CallContext) -> Result<bool> {
        Ok(false)
    }

    /// Returns to an earlier revision, as a new one.
    async fn rollback(
        &self,
        release: &Release,
        to: Rollback,
        call: &CallContext,
    ) -> Result<Release>;

    /// Deletes a release's objects.
    async fn uninstall(&self, release: &Release, how: Uninstall, call: &CallContext) -> Result<()>;

    /// Runs the tests, and returns the names of those that failed. The run deletes test pods.
    async fn test(&self, release: &Release, call: &CallContext) -> Result<Vec<String>>;
}
