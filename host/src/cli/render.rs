//! `render`: prints each release's objects, or writes them to a folder.

use std::io::Write;
use std::path::{Path, PathBuf};

use diagnostics::{Error, code};
use engine::{ConnectOptions, Output, RenderOptions, RenderedRelease, RunCommand};

use super::command::Format;
use super::connect::HelmArgs;
use super::context::{Context, Reply};
use super::run::reply;
use super::site::{SelectionArgs, SourceArgs};
use crate::terminal;

/// The arguments of `render`.
#[derive(clap::Args)]
pub struct RenderArgs {
    /// Write DIR/NAMESPACE/RELEASE.yaml for each release, and print their paths
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// What templates see as the cluster's version [default: Helm's own]
    #[arg(long, value_name = "VERSION")]
    kube_version: Option<String>,
    /// A further API that templates see as served, such as `monitoring.coreos.com/v1` (repeatable)
    #[arg(long, value_name = "API", value_delimiter = ',')]
    api_versions: Vec<String>,
    #[command(flatten)]
    helm: HelmArgs,
    #[command(flatten)]
    source: SourceArgs,
    #[command(flatten)]
    selection: SelectionArgs,
    /// Also work on every chart that the selected ones follow
    #[arg(long, help_heading = "Selection")]
    with_needs: bool,
}

pub async fn run(args: RenderArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let mut connect = ConnectOptions::default();
    connect.backend.helm = args.helm.helm;
    let (mut site, settings) = args.source.request(connect, cx).await?;
    site.selection = args.selection.selection(args.with_needs);
    let options = RenderOptions {
        kube_version: args.kube_version,
        api_versions: args.api_versions,
    };
    let output = settings.run(RunCommand::Render(site, options), cx).await?;
    // The engine has masked the objects. Masking their text again could spoil the YAML.
    let mut reply = Reply {
        verbatim: cx.format == Format::Text,
        ..reply(&output, cx)
    };
    if let (Some(folder), Output::Rendered(rendered)) = (&args.out, &output) {
        reply.text = rendered
            .releases
            .iter()
            .map(|release| write(release, folder))
            .collect::<Result<_, Error>>()?;
    }
    Ok(reply)
}

/// Returns the file's path as a line. Only its owner may read it, since it may hold secrets.
fn write(release: &RenderedRelease, folder: &Path) -> Result<String, Error> {
    let folder = folder.join(&release.release.namespace);
    let path = folder.join(format!("{}.yaml", release.release.name));
    let write = || {
        std::fs::create_dir_all(&folder)?;
        let mut file = tempfile::NamedTempFile::new_in(&folder)?;
        file.write_all(terminal::objects(release).as_bytes())?;
        file.persist(&path).map_err(std::io::Error::from)
    };
    write().map_err(|error| {
        Error::new(
            code::output::WRITE_FAILED,
            format!("cannot write {}: {error}", path.display()),
        )
        .hint("check --out")
    })?;
    Ok(format!("{}\n", path.display()))
}
