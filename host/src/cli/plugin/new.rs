//! `plugin new` and `plugin update-sdk`.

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
    /// What the plugin does (repeatable)
    #[arg(long, value_enum, required = true, value_delimiter = ',')]
    kind: Vec<KindName>,
}

#[derive(clap::Args)]
pub struct UpdateSdkArgs {
    /// The plugin's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn update_sdk(args: &UpdateSdkArgs) -> Result<Reply, Vec<Error>> {
    let updated = author::update_sdk(&args.folder)?.display().to_string();
    let folder = args.folder.display();
    let text = format!("updated {updated}\n\nnext:\n  armada-run plugin build {folder}\n");
    Ok(Reply::new(text, json!({"files": [updated]})))
}

pub fn run(args: &NewArgs) -> Result<Reply, Vec<Error>> {
    let role = |kind: &KindName| match kind {
        KindName::Action => Role::Action,
        KindName::Waiter => Role::Waiter,
        KindName::Source => Role::Source,
        KindName::Gate => Role::Gate,
        KindName::Observer => Role::Observer,
        KindName::ValueSource => Role::ValueSource,
    };
    let files = author::scaffold(&args.folder, &args.kind.iter().map(role).collect())?;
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
    /// Reviews a planned change, and may block it
    Gate,
    /// Is told what happens in a run
    Observer,
    /// Supplies an item of `values_from`
    ValueSource,
}
