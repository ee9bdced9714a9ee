//! `status`: shows whether each release matches the site and is ready.

use diagnostics::Error;
use engine::{ApplyOptions, RunCommand};

use super::context::{Context, Reply};
use super::run::reply;
use super::site::SiteArgs;

/// The arguments of `status`.
#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    site: SiteArgs,
}

/// Exits 1 unless all is ready.
pub async fn run(args: StatusArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (site, settings) = args.site.request(ApplyOptions::default(), cx).await?;
    let output = settings.run(RunCommand::Status(site), cx).await?;
    Ok(reply(&output, cx))
}
