//! What the command line says about a run.

use std::path::PathBuf;
use std::time::Duration;

use super::Selection;
use cluster::KubeOptions;
use release::BackendOptions;

/// How to reach the cluster and its releases.
#[derive(Clone)]
pub struct ConnectOptions {
    pub kube: KubeOptions,
    pub backend: BackendOptions,
    pub lock_namespace: String,
    /// How many Helm processes may be starting at once.
    pub concurrency: usize,
    pub pod_logs: bool,
    pub give_up_after: Option<Duration>,
}

/// Where plugins come from, and who must have signed them.
#[derive(Debug, Clone, Default)]
pub struct PluginPlaces {
    pub locations: Vec<String>,
    pub trust: Vec<PathBuf>,
}

/// What an apply does, and a plan foresees.
#[derive(Debug, Clone, Default)]
pub struct ApplyOptions {
    pub selection: Selection,
    /// Replaces every chart's own timeout.
    pub timeout: Option<Duration>,
    /// Armada's `--wait`: one chart at a time.
    pub sequence_all: bool,
    pub disable_update_pre: bool,
    pub disable_update_post: bool,
    pub cleanup: bool,
    pub purge_failed: bool,
    pub redeploy: bool,
    pub retry_failed_jobs: bool,
    pub rollback_on_failure: bool,
}
