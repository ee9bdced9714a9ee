//! `test`: runs the chart tests of installed releases.

use serde_json::json;

use super::connect::ConnectArgs;
use super::input::InputArgs;
use super::{Context, Reply};
use diagnostics::Error;
use engine::{Errand, TestOptions};

/// The arguments of `test`.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct TestArgs {
    /// Armada's way to name the manifest
    #[arg(long, value_name = "MANIFEST")]
    file: Vec<String>,
    /// Test one release by its full name, in place of a manifest's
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

/// Tests one release, or each installed one of a manifest.
pub async fn run(mut args: TestArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    args.input.manifests.append(&mut args.file);
    let (connection, errand) = if let Some(name) = &args.release {
        let (connection, installed) = args
            .connect
            .open_named(std::slice::from_ref(name), &args.namespace, cx)
            .await?;
        (connection, Errand::of_one(&installed, name)?)
    } else {
        let site = cx
            .unless_signalled(args.input.site(&args.input.net(cx)?, cx))
            .await?;
        (
            args.connect.open_site(&site, cx).await?,
            Errand::of_site(&site),
        )
    };
    let options = TestOptions {
        enable_all: args.enable_all,
        cleanup: args.cleanup,
    };
    Ok(Reply::of_run(
        &engine::test(&connection, &errand, options).await,
        json!([]),
        cx,
    ))
}
