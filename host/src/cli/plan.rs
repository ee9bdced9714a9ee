//! `plan`: shows what `apply` would do.

use diagnostics::Error;
use engine::{Output, RunCommand};

use super::command::Format;
use super::context::{Context, Reply};
use super::run::reply;
use super::site::{SiteArgs, StepArgs};
use crate::terminal;

/// The arguments of `plan`.
#[derive(clap::Args)]
pub struct PlanArgs {
    /// Exit 3 if `apply` would change anything
    #[arg(long)]
    exit_code: bool,
    /// Only print the order of the charts, as a Mermaid flowchart; needs no cluster
    #[arg(long, conflicts_with_all = ["exit_code", "only", "group", "selector"])]
    graph: bool,
    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    site: SiteArgs,
}

/// Decides and renders, with no lock and no write.
pub async fn run(args: PlanArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    if args.graph {
        let site = args.site.source.input.read(cx).await?.load(&cx.events)?;
        let (text, json) = terminal::graph(&site, args.steps.wait);
        return Ok(Reply::new(text, json));
    }
    let (site, settings) = args.site.request(args.steps.options(), cx).await?;
    let output = settings.run(RunCommand::Plan(site), cx).await?;
    let mut reply = reply(&output, cx);
    if let (Output::Plan(plan), Format::Markdown) = (&output, cx.format) {
        reply.text = terminal::plan_markdown(plan);
    }
    // Drift is a change to report, whether or not `apply` may repair it.
    let is_drift = |error: &Error| error.code == diagnostics::code::release::DRIFT;
    if args.exit_code
        && reply.errors.iter().all(is_drift)
        && matches!(output, Output::Plan(plan) if plan.changes)
    {
        reply.exit = Some(3);
    }
    Ok(reply)
}
