//! `tiller`: shows whether Tiller answers, and what it holds.

use cluster::Cluster;
use diagnostics::Error;
use engine::ReleaseList;
use release::{ReleaseReader, tiller};
use serde_json::{Map, json};

use super::connect::{ClusterArgs, TillerArgs};
use super::context::{Context, Reply};
use crate::terminal;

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
    let cluster = Cluster::connect(&args.cluster.kube(), &cx.env, &cx.events).await?;
    let tiller = tiller::connect(&args.tiller.options(), &cluster, &cx.events).await?;
    let (version, address) = (tiller.version(), tiller.address());
    let (mut text, mut result) = (String::new(), Map::new());
    if args.status || !args.releases {
        text = format!("Tiller {version} answers at {address}\n");
        result.insert("version".into(), version.into());
        result.insert("address".into(), address.into());
    }
    if args.releases {
        let list = ReleaseList::from(tiller.list(None).await?);
        text += &terminal::releases(&list, cx.colour);
        result.insert("releases".into(), json!(list.releases));
    }
    Ok(Reply::new(text, result.into()))
}
