//! The flags that say how to reach a cluster and its releases.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use cluster::{KubeOptions, wait::WaitOptions};
use diagnostics::Error;
use engine::{ConnectOptions, RunCommand};
use release::tiller::{TillerOptions, Tls};
use release::{BackendKind, BackendOptions};

use super::context::{Context, Reply};
use super::run::{RunSettings, reply};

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
    backend: Option<BackendName>,
    #[command(flatten)]
    helm: HelmArgs,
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

#[derive(clap::Args)]
pub struct HelmArgs {
    /// The Helm 3 or Helm 4 program
    #[arg(
        long,
        env = "ARMADA_RUN_HELM",
        value_name = "PATH",
        default_value = "helm"
    )]
    pub helm: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum BackendName {
    /// Helm 3 or Helm 4, whichever `helm` is
    Helm,
    /// Helm 2's server
    Tiller,
}

impl ConnectArgs {
    pub(super) fn options(&self) -> ConnectOptions {
        let kind = self.backend.map(|name| match name {
            BackendName::Helm => BackendKind::Helm,
            BackendName::Tiller => BackendKind::Tiller,
        });
        let (helm, tiller) = (self.helm.helm.clone(), self.tiller.options());
        ConnectOptions {
            kube: self.cluster.kube(),
            backend: BackendOptions { kind, helm, tiller },
            lock_namespace: self.lock_namespace.clone(),
            lock_timeout: None,
            wait: WaitOptions {
                pod_logs: !self.no_pod_logs,
                give_up_after: None,
            },
        }
    }

    /// Runs a command that downloads nothing.
    pub(super) async fn run(&self, command: RunCommand, cx: &Context) -> Result<Reply, Vec<Error>> {
        let output = RunSettings {
            connect: self.options(),
            ..RunSettings::default()
        }
        .run(command, cx)
        .await?;
        Ok(reply(&output, cx))
    }
}

/// Where Tiller is, and Helm 2's TLS flags.
#[derive(Debug, Default, Clone, clap::Args)]
#[command(next_help_heading = "Tiller (Helm 2)")]
pub struct TillerArgs {
    /// Tiller's address, in place of looking for its pod [default: $HELM_HOST]
    #[arg(long, value_name = "HOST[:PORT]")]
    tiller_host: Option<String>,
    /// Tiller's port [default: 44134]
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    tiller_port: Option<u16>,
    /// Tiller's namespace; also -tn [default: $TILLER_NAMESPACE, or kube-system]
    #[arg(long, value_name = "NAMESPACE")]
    tiller_namespace: Option<String>,
    /// Speak TLS to Tiller, without checking its certificate
    #[arg(long, env = "HELM_TLS_ENABLE", value_parser = FalseyValueParser::new())]
    tls: bool,
    /// Speak TLS to Tiller, and check its certificate
    #[arg(long, env = "HELM_TLS_VERIFY", value_parser = FalseyValueParser::new())]
    tls_verify: bool,
    /// The authority that signed Tiller's certificate [default: $HELM_HOME/ca.pem]
    #[arg(long, env = "HELM_TLS_CA_CERT", value_name = "FILE")]
    tls_ca_cert: Option<PathBuf>,
    /// Our certificate for Tiller [default: $HELM_HOME/cert.pem]
    #[arg(long, env = "HELM_TLS_CERT", value_name = "FILE")]
    tls_cert: Option<PathBuf>,
    /// That certificate's key [default: $HELM_HOME/key.pem]
    #[arg(long, env = "HELM_TLS_KEY", value_name = "FILE")]
    tls_key: Option<PathBuf>,
    /// The name that Tiller's certificate must bear [default: its host, or 127.0.0.1]
    #[arg(long, env = "HELM_TLS_HOSTNAME", value_name = "NAME")]
    tls_hostname: Option<String>,
}

impl TillerArgs {
    /// These flags as the back end takes them.
    pub fn options(&self) -> TillerOptions {
        TillerOptions {
            host: self.tiller_host.clone(),
            port: self.tiller_port,
            namespace: self.tiller_namespace.clone(),
            tls: Tls {
                enable: self.tls,
                verify: self.tls_verify,
                ca_cert: self.tls_ca_cert.clone(),
                cert: self.tls_cert.clone(),
                key: self.tls_key.clone(),
                hostname: self.tls_hostname.clone(),
            },
        }
    }
}
