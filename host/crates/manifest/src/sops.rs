//! Recognises what SOPS has encrypted. The `fetch` crate has the real program decrypt it.

use diagnostics::{Error, Result, code};
use serde_json::Value;

use crate::Input;
use crate::yaml::{self, Budget, Dialect, Node, NodeKind};

pub const DECRYPT_HINT: &str =
    "SOPS files are decrypted only as a whole, where `-f` or a chart's `values_from` names them";

/// Whether `node` holds a value that SOPS has encrypted.
pub fn is_encrypted(node: &Node) -> bool {
    node.text()
        .is_some_and(|text| text.starts_with("ENC[AES256_GCM,"))
}

/// SOPS adds this key to what it encrypts, and removes it when it decrypts.
pub fn has_sops_metadata(node: &Node) -> bool {
    node.get("sops")
        .is_some_and(|sops| sops.get("mac").is_some())
}

/// Refuses a document that SOPS has encrypted, whose `schema` and name may be unreadable too.
pub fn refuse_sops_file(tree: &Node) -> Result<()> {
    if !has_sops_metadata(tree) {
        return Ok(());
    }
    let message = "this file is encrypted with SOPS";
    Err(Error::new(code::manifest::ENCRYPTED, message)
        .at(&tree.at)
        .hint(DECRYPT_HINT))
}

fn documents(file: &Input) -> Vec<Node> {
    let stream = yaml::read(
        &crate::decode(&file.bytes).0,
        "",
        Dialect::Helm,
        &mut Budget::for_site(),
    );
    stream.map(|stream| stream.documents).unwrap_or_default()
}

/// Whether SOPS has encrypted the file, which its `sops` key shows.
pub fn is_sops_file(file: &Input) -> bool {
    crate::decode(&file.bytes).0.contains("ENC[") && documents(file).iter().any(has_sops_metadata)
}

/// For each document of a SOPS file, the part that was encrypted, from its plain form.
pub fn decrypted_parts(encrypted: &Input, plain: &Input) -> Vec<Value> {
    fn part(encrypted: &Node, plain: &Node) -> Value {
        match (&encrypted.kind, &plain.kind) {
            (NodeKind::Map(_), NodeKind::Map(map)) => {
                let entry = |entry: &yaml::Entry| {
                    Some((
                        entry.json_key(Dialect::Helm),
                        part(&encrypted.get(entry.name())?, &entry.value),
                    ))
                };
                map.entries().iter().filter_map(entry).collect()
            }
            (NodeKind::List(before), NodeKind::List(after)) if before.len() == after.len() => {
                before
                    .iter()
                    .zip(after.iter())
                    .map(|(before, after)| part(before, after))
                    .collect()
            }
            (NodeKind::Scalar(..), _) if !is_encrypted(encrypted) => Value::Null,
            // SOPS stores a comment in a list as one more item, so all of such a list counts.
            _ => plain.to_json(Dialect::Helm),
        }
    }
    documents(encrypted)
        .iter()
        .zip(&documents(plain))
        .map(|(encrypted, plain)| part(encrypted, plain))
        .collect()
}
