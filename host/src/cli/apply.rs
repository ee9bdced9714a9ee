//! `apply`: brings the cluster to the site.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use diagnostics::{Error, code};
use engine::{Output, RunCommand, Summary};

use super::context::{Context, Reply};
use super::run::reply;
use super::site::{SiteArgs, StepArgs};
use crate::terminal;

/// The arguments of `apply`.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct ApplyArgs {
    /// Decide and render, but change nothing
    #[arg(long)]
    dry_run: bool,
    /// Return a failed upgrade to its last good revision; the run still fails
    #[arg(long)]
    rollback_on_failure: bool,
    /// End a wait once something has been stuck for this long, as in CrashLoopBackOff
    #[arg(long, value_name = "SECONDS")]
    give_up_after: Option<u32>,
    /// Write Armada's Prometheus metrics to this file, after a failure too
    #[arg(long, value_name = "PATH")]
    metrics_output: Option<PathBuf>,

    // Armada's flags for its operator.
    #[arg(long, hide = true)]
    enable_operator: bool,
    #[arg(long, hide = true)]
    go_wait: bool,
    /// With --api, send each MANIFEST as a URL or path for the server to read
    #[arg(long)]
    use_doc_ref: bool,
    // Armada's flag that means nothing any more.
    #[arg(long, hide = true)]
    skip_pre_flight: bool,

    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    site: SiteArgs,
}

/// Prepares, executes and summarises.
pub async fn run(args: ApplyArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    if args.enable_operator || args.go_wait {
        let message =
            "--enable-operator and --go-wait are for Armada's operator, and there is none";
        return Err(Error::new(code::run::NO_SERVER, message)
            .hint("leave them out")
            .into());
    }
    let began = Instant::now();
    let (mut reply, summary) = match apply(&args, cx).await {
        Ok(ref output @ Output::Summary(ref summary)) => (reply(output, cx), summary.clone()),
        ended => {
            let summary = Summary {
                errors: ended.err().unwrap_or_default(),
                elapsed: began.elapsed(),
                ..Summary::default()
            };
            (Reply::failed(summary.errors.clone()), summary)
        }
    };
    if let Some(Err(error)) = args
        .metrics_output
        .map(|path| terminal::write_metrics(&path, &summary))
    {
        reply.exit = reply.exit.or(reply.errors.is_empty().then_some(1));
        reply.errors.push(error);
    }
    Ok(reply)
}

async fn apply(args: &ApplyArgs, cx: &Context) -> Result<Output, Vec<Error>> {
    let (mut site, mut settings) = args.site.request(args.steps.options(), cx).await?;
    site.options.rollback_on_failure = args.rollback_on_failure;
    settings.connect.wait.give_up_after =
        args.give_up_after.map(u64::from).map(Duration::from_secs);
    match args.dry_run {
        true => settings.run(RunCommand::DryRun(site), cx).await,
        false => settings.run(RunCommand::Apply(site), cx).await,
    }
}
