//! `validate`: checks sites without a cluster.

use diagnostics::Error;
use engine::RunCommand;

use super::run::reply;
use super::site::SourceArgs;
use super::{Context, Reply};

/// The arguments of `validate`.
#[derive(clap::Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    source: SourceArgs,
}

/// Checks every document, and the references of every Manifest.
pub async fn run(args: ValidateArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (site, settings) = args.source.request(Default::default(), cx).await?;
    Ok(reply(
        &settings.run(RunCommand::Validate(site), cx).await?,
        cx,
    ))
}
