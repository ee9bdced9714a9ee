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
    /// Replace a plugin's copy of the SDK with this version's
    UpdateSdk(new::UpdateSdkArgs),
    /// Build a plugin's plugin.wasm
    Build(build::BuildArgs),
    /// Run a plugin's cases against its plugin.wasm, with no cluster
    Test(test::PluginTestArgs),
    /// Show what each plugin exports, claims and asks for
    List(list::ListArgs),
    /// Pin a folder's plugins in plugins.lock, and show what changed
    Lock(bundle_lock::LockArgs),
    /// Make a signing key, NAME.key and NAME.pub, in cosign's format
    Keygen(bundle_keys::KeygenArgs),
    /// Sign a folder's plugins.lock
    Sign(bundle_keys::SignArgs),
    /// Check that a trusted key signed a bundle, and that nothing in it has changed
    Verify(bundle::VerifyArgs),
    /// Upload a signed bundle to an OCI registry, and print its address by digest
    Push(bundle::PushArgs),
    /// Download a bundle from an OCI registry into a folder
    Pull(bundle::PullArgs),
}

/// Runs one of the subcommands.
pub async fn run(args: PluginArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    match args.command {
        Command::New(args) => new::run(&args),
        Command::UpdateSdk(args) => new::update_sdk(&args),
        Command::Build(args) => build::run(args, cx).await,
        Command::Test(args) => test::run(args, cx).await,
        Command::List(args) => list::run(args, cx).await,
        Command::Lock(args) => bundle_lock::run(&args, cx),
        Command::Keygen(args) => bundle_keys::keygen(args).await,
        Command::Sign(args) => bundle_keys::sign(args, cx.env.clone()).await,
        Command::Verify(args) => bundle::verify(args, cx).await,
        Command::Push(args) => bundle::push(args, cx).await,
        Command::Pull(args) => bundle::pull(args, cx).await,
    }
}
