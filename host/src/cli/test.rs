//! `test`: runs the chart tests of installed releases.

use diagnostics::Error;
use engine::{RunCommand, TestOptions};

use super::connect::ConnectArgs;
use super::context::{Context, Reply};
use super::input::InputArgs;

/// The arguments of `test`.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct TestArgs {
    /// Armada's way to name the site
    #[arg(long, value_name = "MANIFEST")]
    file: Vec<String>,
    /// Test one release by its full name, in place of a site's
    #[arg(long, value_name = "NAME", conflicts_with_all = ["file", "manifests"])]
    release: Option<String>,
    /// That release's namespace, if several have its name or you may not look in all
    #[arg(long, short, value_name = "NAMESPACE", requires = "release")]
    namespace: Option<String>,
    /// Also test the charts whose tests are off
    #[arg(long)]
    enable_all: bool,
    /// Delete the test pods afterwards
    #[arg(long)]
    cleanup: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Tests one release, or each installed one of a site.
pub async fn run(mut args: TestArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    args.input.manifests.append(&mut args.file);
    let names = Vec::from_iter(args.release);
    let releases = args
        .input
        .releases(
            names,
            args.namespace,
            Default::default(),
            &args.connect.options(),
            cx,
        )
        .await?;
    let options = TestOptions {
        enable_all: args.enable_all,
        cleanup: args.cleanup,
    };
    args.connect
        .run(RunCommand::Test(releases, options), cx)
        .await
}
