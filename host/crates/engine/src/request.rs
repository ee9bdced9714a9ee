//! What a caller asks of the [`crate::Runner`].

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use cluster::KubeOptions;
use cluster::wait::WaitOptions;
use diagnostics::Redactor;
use fetch::{Allowlist, Env, net::NetSettings};
use manifest::SiteInput;
use release::{BackendOptions, Rollback};

use crate::select::Selection;

/// One run.
pub struct Request {
    pub command: RunCommand,
    pub connect: ConnectOptions,
    pub downloads: NetSettings,
    /// What the input may reach. Where plugins must be signed, the runner restricts its variables.
    pub allowlist: Allowlist,
    /// Environment variables in place of the runner's own.
    pub env: Option<Env>,
    /// Masks this run's events and result. It may already know the caller's secrets.
    pub redactor: Arc<Redactor>,
}

/// What a run does.
pub enum RunCommand {
    Apply(SiteRequest),
    /// A plan, reported as the summary of an apply.
    DryRun(SiteRequest),
    Plan(SiteRequest),
    Status(SiteRequest),
    Test(Releases, TestOptions),
    Delete(Releases, DeleteOptions),
    Rollback(NamedReleases, RollbackOptions),
    List(NamedReleases),
    History(NamedReleases),
    Validate(SiteRequest),
    Render(SiteRequest, RenderOptions),
    Lock(SiteRequest, LockUpdate),
}

impl RunCommand {
    /// The keys of `--trust`.
    pub(crate) fn trust(&self) -> &[PathBuf] {
        match self {
            Self::Apply(site)
            | Self::DryRun(site)
            | Self::Plan(site)
            | Self::Status(site)
            | Self::Validate(site)
            | Self::Render(site, _)
            | Self::Lock(site, _) => &site.trust,
            Self::Delete(_, options) => &options.trust,
            Self::Test(..) | Self::Rollback(..) | Self::List(..) | Self::History(..) => &[],
        }
    }

    /// The name under which observers are told of it. They are told only of runs that write.
    pub(crate) fn observed_as(&self) -> Option<&'static str> {
        match self {
            Self::Apply(_) => Some("apply"),
            Self::Delete(_, options) if !options.dry_run => Some("delete"),
            _ => None,
        }
    }
}

/// How to reach the cluster and its releases.
#[derive(Clone, Default)]
pub struct ConnectOptions {
    pub kube: KubeOptions,
    pub backend: BackendOptions,
    pub lock_namespace: String,
    /// How long to wait for a lock that another run holds. With none, for as long as it takes.
    pub lock_timeout: Option<Duration>,
    pub wait: WaitOptions,
}

/// A site to apply, plan or check.
#[derive(Default)]
pub struct SiteRequest {
    pub input: SiteInput,
    pub selection: Selection,
    pub options: ApplyOptions,
    /// Folders and bundles of plugins.
    pub plugins: Vec<String>,
    /// The keys of which one must have signed the plugins.
    pub trust: Vec<PathBuf>,
}

/// What an apply does, and so what a plan shows.
#[derive(Debug, Clone, Default)]
pub struct ApplyOptions {
    /// Replaces every chart's own timeout.
    pub timeout: Option<Duration>,
    /// Armada's `--wait`: one chart at a time.
    pub sequence_all: bool,
    pub disable_update_pre: bool,
    pub disable_update_post: bool,
    pub cleanup: bool,
    pub purge_failed: bool,
    pub redeploy: bool,
    /// Replaces a release that belongs to another site.
    pub take_over: bool,
    /// Replaces every chart's `drift.mode`.
    pub drift: Option<manifest::DriftMode>,
    pub retry_failed_jobs: bool,
    pub rollback_on_failure: bool,
}

/// The installed releases that a command is about.
pub enum Releases {
    OfSite(Box<SiteInput>, Selection),
    Named(NamedReleases),
}

/// Releases by their full names, in one namespace or in any.
#[derive(Default)]
pub struct NamedReleases {
    pub names: Vec<String>,
    pub namespace: Option<String>,
}

/// Switches of [`RunCommand::Test`].
#[derive(Debug, Clone, Copy, Default)]
pub struct TestOptions {
    /// Also tests the charts whose tests are off.
    pub enable_all: bool,
    /// Deletes the test pods afterwards, whatever the chart says.
    pub cleanup: bool,
}

/// Switches of [`RunCommand::Delete`].
#[derive(Debug, Clone, Default)]
pub struct DeleteOptions {
    /// Deletes the history too.
    pub purge: bool,
    pub no_hooks: bool,
    pub dry_run: bool,
    /// As in a [`SiteRequest`], for the site's gates and observers.
    pub plugins: Vec<String>,
    pub trust: Vec<PathBuf>,
}

/// Switches of [`RunCommand::Rollback`].
#[derive(Debug, Clone, Copy, Default)]
pub struct RollbackOptions {
    /// Revision 0 is the one before the latest.
    pub to: Rollback,
    pub wait: bool,
    pub dry_run: bool,
    pub timeout: Option<Duration>,
}

/// What [`RunCommand::Render`] assumes of the cluster, in place of Helm's defaults.
#[derive(Debug, Clone, Default)]
pub struct RenderOptions {
    pub kube_version: Option<String>,
    pub api_versions: Vec<String>,
}

/// Which entries of the lock [`RunCommand::Lock`] resolves again.
#[derive(Debug, Clone)]
pub enum LockUpdate {
    None,
    All,
    Charts(Vec<String>),
}
