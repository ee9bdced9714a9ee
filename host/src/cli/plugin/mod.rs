//! `armada-run plugin`: write, inspect and vet plugins.

mod build;
mod bundle;
mod bundle_keys;
mod bundle_lock;
mod list;
mod new;
mod test;

use super::{Context, Reply};
use diagnostics::Error;

/// The arguments of `plugin`.
#[derive(clap::Args)]
pub struct PluginArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a plugin in Rust, with a passing test
    New(new::NewArgs),
    /// Build a plugin's plugin.wasm
    Build(build::BuildArgs),
    /// Run a plugin's cases against its plugin.wasm, with no cluster
    Test(test::PluginTestArgs),
    /// Show what each plugin exports, claims and asks for
    List(list::ListArgs),
    #[command(flatten)]
    Bundle(bundle::BundleCommand),
}

/// Runs one of the subcommands.
pub async fn run(args: PluginArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    match args.command {
        Command::New(args) => new::run(&args),
        Command::Build(args) => build::run(args, cx).await,
        Command::Test(args) => test::run(args, cx).await,
        Command::List(args) => list::run(args, cx).await,
        Command::Bundle(command) => bundle::run(command, cx).await,
    }
}
