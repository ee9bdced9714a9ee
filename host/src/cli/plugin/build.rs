//! `plugin build`.

use std::path::PathBuf;

use serde_json::json;

use crate::cli::{Context, Reply};
use diagnostics::Error;
use plugin::{Descriptor, author};

#[derive(clap::Args)]
pub struct BuildArgs {
    /// The plugin's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// The Rust target [default: wasm32-unknown-unknown or else wasm32-wasip2, whichever is installed]
    #[arg(long)]
    target: Option<String>,
    /// Take this module or component, built by other means, in place of running cargo
    #[arg(long, value_name = "FILE", conflicts_with = "target")]
    module: Option<PathBuf>,
}

pub async fn run(args: BuildArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let folder = &args.folder;
    // A slip in plugin.toml should not have to wait for cargo.
    Descriptor::parse(
        &author::read_descriptor(folder)?,
        &folder.display().to_string(),
    )?;
    let module = match args.module {
        Some(module) => module,
        None => {
            let built = author::compile(folder, args.target.as_deref(), &cx.env);
            cx.unless_signalled(built).await?
        }
    };
    let plugin = author::package(folder, &module)?;
    let file = folder.join("plugin.wasm").display().to_string();
    let (exports, digest) = (plugin.exports(), plugin.digest());
    Ok(Reply::new(
        format!("built {file} ({exports})\nsha256 {digest}\n"),
        json!({"file": file, "exports": plugin.roles, "sha256": digest}),
    ))
}
