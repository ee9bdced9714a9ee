//! `lock`: writes `armada.lock`.

use std::path::Path;

use diagnostics::Error;
use engine::{LockUpdate, RunCommand};

use super::context::{Context, Reply};
use super::run::reply;
use super::site::SourceArgs;

/// The arguments of `lock`.
#[derive(clap::Args)]
pub struct LockArgs {
    /// Resolve this chart's sources again, or with no CHART those of all (repeatable)
    #[arg(long, value_name = "CHART", num_args = 0..=1)]
    update: Option<Vec<String>>,
    #[command(flatten)]
    source: SourceArgs,
}

/// Adds what the lock lacks, drops what the site no longer has, and keeps the rest.
pub async fn run(mut args: LockArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let manifests = &mut args.source.input.manifests;
    // In `lock --update site.yaml`, the last word is not a chart.
    if let Some(charts) = args.update.as_mut().filter(|_| manifests.is_empty()) {
        manifests.extend(charts.pop_if(|last| Path::new(last).exists()));
    }
    let update = match args.update {
        None => LockUpdate::None,
        Some(charts) if charts.is_empty() => LockUpdate::All,
        Some(charts) => LockUpdate::Charts(charts),
    };
    let (site, settings) = args.source.request(Default::default(), cx).await?;
    Ok(reply(
        &settings.run(RunCommand::Lock(site, update), cx).await?,
        cx,
    ))
}
