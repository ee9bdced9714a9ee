//! `plan`: shows what `apply` would do.

use super::site::{SiteArgs, StepArgs};
use super::{Context, Reply};
use crate::terminal;
use diagnostics::Error;

/// The arguments of `plan`.
#[derive(clap::Args)]
pub struct PlanArgs {
    /// Exit 3 if `apply` would change anything
    #[arg(long)]
    exit_code: bool,
    /// Only print the order of the charts, as a Mermaid flowchart; needs no cluster
    #[arg(long, conflicts_with_all = ["exit_code", "only", "group"])]
    graph: bool,
    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    site: SiteArgs,
}

/// Decides and renders, with no lock and no write.
pub async fn run(args: PlanArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    if args.graph {
        let site = args.site.input.site(&args.site.input.net(cx)?, cx).await?;
        return Ok(terminal::graph(&site, args.steps.wait).into());
    }
    let plan = engine::plan(&args.site.prepare(args.steps.options(), None, cx).await?).await?;
    let errors: Vec<Error> = plan
        .charts
        .iter()
        .filter_map(|chart| chart.error.clone())
        .collect();
    let exit = (errors.is_empty() && args.exit_code && plan.has_changes()).then_some(3);
    Ok(Reply {
        errors,
        exit,
        ..terminal::plan(&plan, cx.events.redactor(), cx.colour).into()
    })
}
