//! `validate`: checks manifests without a cluster.

use serde_json::Value;

use super::input::InputArgs;
use super::{Context, Reply};
use crate::terminal::count;
use diagnostics::Error;

/// The arguments of `validate`.
#[derive(clap::Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    input: InputArgs,
}

/// Checks every document, and the references of every Manifest.
pub async fn run(args: ValidateArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let sites = args.input.read(cx).await?.validate(&cx.events)?;
    Ok(reply(engine::validation(&sites)))
}

/// The reply for valid documents, from the result as JSON, in which a server gives it too.
pub fn reply(result: Value) -> Reply {
    let text = match result["manifests"].as_array().filter(|it| !it.is_empty()) {
        Some(manifests) => manifests.iter().map(verdict).collect::<String>(),
        None => "The documents are valid.\n".into(),
    };
    Reply::new(text, result)
}

fn verdict(manifest: &Value) -> String {
    let size = |key: &str, noun| count(manifest[key].as_u64().unwrap_or_default() as usize, noun);
    let (name, charts) = (manifest["name"].as_str().unwrap_or_default(), size("charts", "chart"));
    format!("Manifest {name} is valid: {charts} in {}.\n", size("groups", "group"))
}
