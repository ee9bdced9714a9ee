//! The flags that lead to Tiller, and the `tiller` command.

use std::path::PathBuf;

use clap::builder::FalseyValueParser;
use serde_json::Map;

use super::connect::ClusterArgs;
use super::{Context, Reply};
use crate::terminal;
use cluster::Cluster;
use diagnostics::Error;
use release::Backend;
use release::tiller::{self, TillerOptions, Tls};

/// The arguments of `tiller`.
#[derive(clap::Args)]
pub struct TillerCommandArgs {
    /// Show Tiller's version and where it was found (the default)
    #[arg(long)]
    status: bool,
    /// List the latest revision of each of its releases
    #[arg(long)]
    releases: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    tiller: TillerArgs,
}

/// Reaches Tiller, and reports on it.
pub async fn run(args: TillerCommandArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let cluster = Cluster::connect(&args.cluster.kube(), &cx.events).await?;
    let tiller = tiller::connect(&args.tiller.options(), &cluster, &cx.events).await?;
    let (version, address) = (tiller.version(), tiller.address());
    let (mut text, mut result) = (String::new(), Map::new());
    if args.status || !args.releases {
        text = format!("Tiller {version} answers at {address}\n");
        result.insert("version".into(), version.into());
        result.insert("address".into(), address.into());
    }
    if args.releases {
        let listed = terminal::releases(&tiller.list(None).await?, cx.colour);
        text += &listed.text;
        result.extend(listed.json.as_object().cloned().unwrap_or_default());
    }
    Ok(Reply::new(text, result.into()))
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
