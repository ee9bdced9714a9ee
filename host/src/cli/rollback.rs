//! `rollback`: returns a release to an earlier revision.

use diagnostics::Error;
use engine::{NamedReleases, RollbackOptions, RunCommand};
use release::Rollback;

use super::connect::ConnectArgs;
use super::context::{Context, Reply};
use super::site::seconds;

/// The arguments of `rollback`.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct RollbackArgs {
    /// The release's full name, prefix included
    #[arg(long, value_name = "NAME")]
    release: String,
    /// Its namespace, if several releases have that name or you may not look in all
    #[arg(long, short, value_name = "NAMESPACE")]
    namespace: Option<String>,
    /// The revision to return to; 0 is the one before the latest
    #[arg(long, value_name = "N", default_value_t = 0)]
    version: u32,
    /// Wait until the release's objects are ready
    #[arg(long)]
    wait: bool,
    /// The time for the rollback and the wait [default: 300]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<u32>,
    /// Replace objects in place of patching them, even a Secret that someone has changed
    #[arg(long)]
    force: bool,
    /// Restart the release's pods
    #[arg(long)]
    recreate_pods: bool,
    /// Show what data would be kept, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Rolls one release back.
pub async fn run(args: RollbackArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let (names, namespace) = (vec![args.release], args.namespace);
    let to = Rollback {
        revision: args.version,
        force: args.force,
        recreate_pods: args.recreate_pods,
    };
    let options = RollbackOptions {
        to,
        wait: args.wait,
        dry_run: args.dry_run,
        timeout: seconds(args.timeout),
    };
    let command = RunCommand::Rollback(NamedReleases { names, namespace }, options);
    args.connect.run(command, cx).await
}
