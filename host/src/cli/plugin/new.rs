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
    kind: Role,
}

pub fn run(args: &NewArgs) -> Result<Reply, Vec<Error>> {
    let files = author::scaffold(&args.folder, args.kind)?;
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
