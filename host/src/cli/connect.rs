//! The flags that say how to reach a cluster and its releases.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use super::Context;
use super::tiller::TillerArgs;
use cluster::KubeOptions;
use diagnostics::Error;
use engine::{ConnectOptions, Connection, namespaces};
use manifest::Site;
use release::{BackendKind, BackendOptions, Release, ReleaseQuery};

/// One cluster and one identity, for us and for Helm.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    kube_context: Option<String>,
    /// A token to use in place of the kubeconfig's credentials
    #[arg(
        long,
        env = "ARMADA_RUN_BEARER_TOKEN",
        hide_env_values = true,
        value_name = "TOKEN"
    )]
    bearer_token: Option<String>,
}

impl ClusterArgs {
    /// These flags as the cluster module takes them.
    pub fn kube(&self) -> KubeOptions {
        KubeOptions {
            kubeconfig: self.kubeconfig.clone(),
            context: self.kube_context.clone(),
            bearer_token: self.bearer_token.clone(),
        }
    }
}

/// The cluster and the back end.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ConnectArgs {
    /// The back end [default: the one that already holds the releases]
    #[arg(long, value_name = "NAME")]
    backend: Option<BackendKind>,
    /// The Helm 3 or Helm 4 program
    #[arg(
        long,
        env = "ARMADA_RUN_HELM",
        value_name = "PATH",
        default_value = "helm"
    )]
    helm: PathBuf,
    /// The namespace of the Lease that keeps runs apart
    #[arg(long, value_name = "NAMESPACE", default_value = "kube-system")]
    lock_namespace: String,
    /// Never show a pod's log, where masking is only best effort
    #[arg(long)]
    no_pod_logs: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    tiller: TillerArgs,
}

impl ConnectArgs {
    pub(super) fn connect(
        &self,
        concurrency: Option<NonZeroUsize>,
        give_up_after: Option<Duration>,
    ) -> ConnectOptions {
        // Helm spends part of its start waiting for the API server, so one process does not fill a core.
        let default = || 2 * std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        ConnectOptions {
            kube: self.cluster.kube(),
            backend: BackendOptions {
                kind: self.backend,
                helm: self.helm.clone(),
                driver: std::env::var("HELM_DRIVER").unwrap_or_default(),
                tiller: self.tiller.options(),
            },
            lock_namespace: self.lock_namespace.clone(),
            concurrency: concurrency.map_or_else(default, NonZeroUsize::get),
            pod_logs: !self.no_pod_logs,
            give_up_after,
        }
    }

    /// Reaches the releases of a site.
    pub(super) async fn open_site(&self, site: &Site, cx: &Context) -> Result<Connection, Error> {
        let subject = ReleaseQuery::Site {
            release_prefix: &site.release_prefix,
            namespaces: &namespaces(site.charts()),
        };
        cx.unless_signalled(Connection::open(
            &self.connect(None, None),
            subject,
            &cx.cancel,
            &cx.events,
        ))
        .await
    }

    /// Reaches releases by name, and lists what is installed.
    pub(super) async fn open_named(
        &self,
        names: &[String],
        namespace: &Option<String>,
        cx: &Context,
    ) -> Result<(Connection, Vec<Release>), Error> {
        let namespaces = namespace.as_ref().map(std::slice::from_ref);
        cx.unless_signalled(async {
            let subject = ReleaseQuery::Named { names, namespaces };
            let connection =
                Connection::open(&self.connect(None, None), subject, &cx.cancel, &cx.events)
                    .await?;
            let installed = connection.releases(namespaces).await?;
            Ok((connection, installed))
        })
        .await
    }
}
