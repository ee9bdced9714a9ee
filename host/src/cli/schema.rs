//! `schema`: prints the JSON Schema of the documents, for editors.

use super::{Context, Reply};
use diagnostics::Error;
use manifest;

/// `schema` takes no arguments.
#[derive(clap::Args)]
pub struct SchemaArgs {}

/// Prints the schema.
pub async fn run(_args: SchemaArgs, _cx: &Context) -> Result<Reply, Vec<Error>> {
    let schema = manifest::json_schema();
    Ok(Reply {
        verbatim: true,
        ..Reply::new(format!("{schema:#}\n"), schema)
    })
}
