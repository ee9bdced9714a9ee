//! `history`: lists the revisions of a release.

use diagnostics::Error;
use engine::{NamedReleases, RunCommand};

use super::connect::ConnectArgs;
use super::context::{Context, Reply};

/// The arguments of `history`.
#[derive(clap::Args)]
pub struct HistoryArgs {
    /// The release's full name
    release: String,
    /// Its namespace, if several have its name or you may not look in all
    #[arg(long, short, value_name = "NAMESPACE")]
    namespace: Option<String>,
    #[command(flatten)]
    connect: ConnectArgs,
}

pub async fn run(args: HistoryArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let named = NamedReleases {
        names: vec![args.release],
        namespace: args.namespace,
    };
    args.connect.run(RunCommand::History(named), cx).await
}
