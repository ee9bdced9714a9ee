//! `delete`: removes a site's releases, or those named.

use diagnostics::Error;
use engine::{DeleteOptions, RunCommand};
use fetch::Allowlist;

use super::connect::ConnectArgs;
use super::context::{Context, Reply};
use super::input::InputArgs;
use super::run::{RunSettings, reply};
use super::site::{PluginFlags, SelectionArgs};

/// The arguments of `delete`.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct DeleteArgs {
    /// Armada's way to name the site
    #[arg(long, value_name = "MANIFEST")]
    manifest: Vec<String>,
    /// Delete these releases by their full names, in place of a site's
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', conflicts_with_all = ["manifest", "manifests", "only", "group", "selector"])]
    releases: Vec<String>,
    /// Their namespace, if several have one name or you may not look in all
    #[arg(long, short, value_name = "NAMESPACE", requires = "releases", conflicts_with_all = ["manifest", "manifests"])]
    namespace: Option<String>,
    /// Keep each release's history
    #[arg(long)]
    no_purge: bool,
    /// Run none of the charts' delete hooks
    #[arg(long)]
    no_hooks: bool,
    /// Show what would be deleted and what kept, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    plugins: PluginFlags,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Deletes the releases, and returns once their objects are gone.
pub async fn run(mut args: DeleteArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    args.input.manifests.append(&mut args.manifest);
    if !args.plugins.trust.is_empty() {
        args.input.refuse_helmfile("--trust")?;
    }
    let names = args.releases.iter().map(|name| name.trim().to_owned());
    let (selection, connect) = (args.selection.selection(false), args.connect.options());
    let releases = args
        .input
        .releases(names.collect(), args.namespace, selection, &connect, cx)
        .await?;
    let options = DeleteOptions {
        purge: !args.no_purge,
        no_hooks: args.no_hooks,
        dry_run: args.dry_run,
        plugins: args.plugins.plugins,
        trust: args.plugins.trust,
    };
    let settings = RunSettings {
        connect,
        downloads: args.input.net(cx)?.settings().clone(),
        allowlist: Allowlist::new(&args.plugins.allow_env, &cx.env)?,
        concurrency: None,
    };
    let output = settings
        .run(RunCommand::Delete(releases, options), cx)
        .await?;
    Ok(reply(&output, cx))
}
