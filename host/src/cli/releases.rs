//! `releases`: lists what is installed.

use super::connect::ConnectArgs;
use super::{Context, Reply};
use crate::terminal;
use diagnostics::Error;

/// The arguments of `releases`.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct ReleasesArgs {
    /// List only this namespace
    #[arg(long, short, value_name = "NAMESPACE")]
    namespace: Option<String>,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Lists the latest revision of each release, whatever its status.
pub async fn run(args: ReleasesArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (_, installed) = args.connect.open_named(&[], &args.namespace, cx).await?;
    Ok(terminal::releases(&installed, cx.colour).into())
}
