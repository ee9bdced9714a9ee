//! `releases`: lists what is installed.

use diagnostics::Error;
use engine::{NamedReleases, RunCommand};

use super::connect::ConnectArgs;
use super::context::{Context, Reply};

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
    let (names, namespace) = (Vec::new(), args.namespace);
    let command = RunCommand::List(NamedReleases { names, namespace });
    args.connect.run(command, cx).await
}
