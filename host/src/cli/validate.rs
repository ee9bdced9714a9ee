//! `validate`: checks manifests without a cluster.

use serde_json::{Value, json};

use super::input::InputArgs;
use super::{Context, Reply};
use crate::terminal::count;
use diagnostics::Error;
use manifest::Site;

/// The arguments of `validate`.
#[derive(clap::Args)]
pub struct ValidateArgs {
    #[command(flatten)]
    input: InputArgs,
}

/// Checks every document, and the references of every Manifest.
pub async fn run(args: ValidateArgs, cx: &Context) -> Result<Reply, Vec<Error>> {
    let sites = args.input.read(cx).await?.validate(&cx.events)?;
    let text = if sites.is_empty() {
        "The documents are valid.\n".into()
    } else {
        sites.iter().map(verdict).collect::<String>()
    };
    let manifests: Vec<Value> = sites.iter().map(sizes).collect();
    Ok(Reply::new(
        text,
        json!({"valid": true, "manifests": manifests}),
    ))
}

fn sizes(site: &Site) -> Value {
    json!({"name": site.name, "groups": site.groups.len(), "charts": site.charts().count()})
}

fn verdict(site: &Site) -> String {
    let charts = count(site.charts().count(), "chart");
    let groups = count(site.groups.len(), "group");
    format!("Manifest {} is valid: {charts} in {groups}.\n", site.name)
}
