//! Secrets that were never decrypted or looked up, and would be deployed as they are written.

use super::findings::Findings;
use super::sops::{DECRYPT_HINT, has_sops_metadata, is_encrypted};
use super::yaml::{Node, NodeKind};
use diagnostics::code;

/// Reports each encrypted value under `node`, and unless they are allowed, each reference for vals.
pub fn check(node: &Node, allow_references: bool, findings: &mut Findings) {
    match &node.kind {
        NodeKind::Scalar(..) if is_encrypted(node) => {
            let message = "this value is still encrypted with SOPS";
            findings.fail(code::manifest::ENCRYPTED, &node.at, message, DECRYPT_HINT);
        }
        NodeKind::Scalar(text, _) => {
            if let Some(backend) = vals_backend(text).filter(|_| !allow_references) {
                let message =
                    format!("this value holds an unresolved `ref+{backend}://` reference");
                let hint = "resolve it first, with `vals eval`; \
                            if the chart expects the reference itself, pass `--allow-unrendered`";
                findings.fail(code::manifest::UNRENDERED, &node.at, message, hint);
            }
        }
        NodeKind::List(items) => {
            for item in items.iter() {
                check(item, allow_references, findings);
            }
        }
        // A whole encrypted object among the values is for an operator in the cluster to decrypt.
        NodeKind::Map(_) if has_sops_metadata(node) && node.get("kind").is_some() => {}
        NodeKind::Map(map) => {
            for entry in map.entries().iter() {
                check(&entry.value, allow_references, findings);
            }
        }
    }
}

/// The back end of the first `ref+BACKEND://` or `secretref+BACKEND://`, anywhere in `text`.
pub fn vals_backend(text: &str) -> Option<&str> {
    text.split("ref+").skip(1).find_map(|rest| {
        let (backend, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_alphanumeric())?);
        ((1..=40).contains(&backend.len()) && rest.starts_with("://")).then_some(backend)
    })
}
