//! `plugin new`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::Reply;
use diagnostics::Error;
use plugin::{Role, author};

#[derive(clap::Args)]
pub struct NewArgs {
    /// The folder to create; its last part is the plugin's name
    #[arg(value_name = "NAME")]
    folder: PathBuf,
    /// What the plugin does
    #[arg(long, value_enum)]
    kind: KindName,
}

pub fn run(args: &NewArgs) -> Result<Reply, Vec<Error>> {
    let role = match args.kind {
        KindName::Action => Role::Action,
        KindName::Waiter => Role::Waiter,
        KindName::Source => Role::Source,
    };
    let files = author::scaffold(&args.folder, role)?;
    let files: Vec<_> = files
        .iter()
        .map(|file| file.display().to_string())
        .collect();
    let folder = args.folder.display();
    let text = format!(
        "created {}\n\nnext:\n  armada-run plugin build {folder}\n  armada-run plugin test {folder}\n",
        files.join("\n        "),
    );
    Ok(Reply::new(text, json!({"files": files})))
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum KindName {
    /// A step before or after an install or an upgrade
    Action,
    /// Says whether a custom resource is ready
    Waiter,
    /// Finds a chart
    Source,
}
