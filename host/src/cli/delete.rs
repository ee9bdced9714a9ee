//! `delete`: removes a manifest's releases, or those named.

use serde_json::json;

use super::connect::ConnectArgs;
use super::input::InputArgs;
use super::{Context, Reply};
use diagnostics::Error;
use engine::Errand;

/// The arguments of `delete`.
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct DeleteArgs {
    /// Armada's way to name the manifest
    #[arg(long, value_name = "MANIFEST")]
    manifest: Vec<String>,
    /// Delete these releases by their full names, in place of a manifest's
    #[arg(long, value_name = "NAME,…", value_delimiter = ',', conflicts_with_all = ["manifest", "manifests"])]
    releases: Vec<String>,
    /// Their namespace, if several have one name or you may not look in all
    #[arg(long, short, value_name = "NAMESPACE", requires = "releases", conflicts_with_all = ["manifest", "manifests"])]
    namespace: Option<String>,
    /// Keep each release's history
    #[arg(long)]
    no_purge: bool,
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    connect: ConnectArgs,
}

/// Deletes the releases, and returns once their objects are gone.
pub async fn run(mut args: DeleteArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    args.input.manifests.append(&mut args.manifest);
    let (connection, errand) = if args.releases.is_empty() {
        let site = cx
            .unless_signalled(args.input.site(&args.input.net(cx)?, cx))
            .await?;
        (
            args.connect.open_site(&site, cx).await?,
            Errand::of_site(&site).reversed(),
        )
    } else {
        let names: Vec<String> = args
            .releases
            .iter()
            .map(|name| name.trim().to_owned())
            .collect();
        let (connection, installed) = args.connect.open_named(&names, &args.namespace, cx).await?;
        let errand = Errand::of_existing(&connection, &installed, &names)?;
        (connection, errand)
    };
    Ok(Reply::of_run(
        &engine::delete(&connection, &errand, !args.no_purge).await,
        json!([]),
        cx,
    ))
}
