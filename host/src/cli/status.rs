//! `status`: shows whether each release matches the manifest and is ready.

use super::site::SiteArgs;
use super::{Context, Reply};
use crate::terminal;
use diagnostics::Error;
use engine::{ApplyOptions, ChartStatus};

/// The arguments of `status`.
#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    site: SiteArgs,
}

/// Exits 1 unless all is ready.
pub async fn run(args: StatusArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let charts =
        engine::status(&args.site.prepare(ApplyOptions::default(), None, cx).await?).await?;
    let exit = (!charts.iter().all(ChartStatus::is_ready)).then_some(1);
    Ok(Reply {
        exit,
        ..terminal::status(&charts, cx.colour).into()
    })
}
