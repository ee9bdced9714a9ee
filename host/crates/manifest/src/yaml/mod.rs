//! YAML 1.1 as Armada, Helm and Kubernetes read it. The tree is our own because no crate's keeps
//! positions and scalars as typed, shares aliases as PyYAML does, and limits what they expand to.

mod budget;
mod errors;
mod fix;
mod node;
mod read;
mod scalar;
#[cfg(test)]
mod tests;
mod write;

use serde_json::Value;

use diagnostics::Result;

pub use budget::{Budget, MAX_DEPTH};
pub use node::{Entry, Mapping, Node, NodeKind, NodeStyle};
pub use read::{Stream, read};
pub use scalar::{Dialect, surprise};
pub use write::to_string;

/// Reads a stream as Helm and Kubernetes do, leaving out empty documents.
///
/// An error gives its line in the message and has no location, so that the caller can name the file.
pub fn parse_stream(text: &str) -> Result<Vec<Value>> {
    let stream = read(text, "", Dialect::Helm, &mut Budget::for_charts()).map_err(
        |mut error| match error.location.take() {
            Some(at) => error.context(format_args!("line {}", at.line)),
            None => error,
        },
    )?;
    Ok(stream
        .documents
        .iter()
        .map(|node| node.to_json(Dialect::Helm))
        .collect())
}
