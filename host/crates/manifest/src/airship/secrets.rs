//! The texts that come from secret documents, wherever they end up.

use std::collections::HashSet;
use std::rc::Rc;

use super::{edit, is_ours, python, text};
use crate::yaml::{Node, NodeKind};

const KINDS: &str = "Passphrase Certificate CertificateKey CertificateAuthority CertificateAuthorityKey PrivateKey PublicKey";

/// Whether a document is secret. Sites store most passphrases as `cleartext`, so its kind counts too.
pub fn is_secret(tree: &Node) -> bool {
    let schema = text(tree, &["schema"]).unwrap_or_default();
    let kind = schema
        .strip_prefix("deckhand/")
        .and_then(|rest| rest.strip_suffix("/v1"));
    KINDS.split(' ').any(|secret| kind == Some(secret))
        || text(tree, &["metadata", "storagePolicy"]).as_deref() == Some("encrypted")
}

/// The texts to mask. The redactor finds a whole secret wherever it is copied, so only the results
/// of a pattern that cuts or changes one need to be added.
#[derive(Default)]
pub struct Secrets {
    texts: HashSet<Rc<str>>,
    /// Texts that a pattern has put a secret into.
    holders: HashSet<Rc<str>>,
}

impl Secrets {
    /// Notes the `data` of a secret document. Of a chart, only the values are secret.
    pub fn add_document(&mut self, tree: &Node, data: &Node) {
        match is_ours(&text(tree, &["schema"]).unwrap_or_default()) {
            true => data
                .get("values")
                .iter()
                .for_each(|values| self.add(values)),
            false => self.add(data),
        }
    }

    /// Notes that `part` was cut from `whole`.
    pub fn note_cut(&mut self, whole: &str, part: &str) {
        if self.is_in(whole) {
            self.texts.insert(part.into());
        }
    }

    /// Notes that `before` became `after`, through a value that held a secret or did not.
    pub fn note_replacement(&mut self, before: &str, after: &str, with_secret: bool) {
        if self.texts.contains(before) {
            self.texts.insert(after.into());
        } else if with_secret || self.holders.contains(before) {
            self.holders.insert(after.into());
        }
    }

    /// Whether any text under `node` is a secret, or holds one.
    pub fn is_under(&self, node: &Node) -> bool {
        match node.text() {
            Some(text) => self.is_in(text),
            None => edit::members(node)
                .iter()
                .any(|member| self.is_under(member)),
        }
    }

    pub fn into_texts(self) -> impl Iterator<Item = Rc<str>> {
        self.texts.into_iter()
    }

    fn is_in(&self, text: &str) -> bool {
        self.texts.contains(text) || self.holders.contains(text)
    }

    fn add(&mut self, node: &Node) {
        let NodeKind::Scalar(text, _) = &node.kind else {
            return edit::members(node)
                .iter()
                .for_each(|member| self.add(member));
        };
        let printed = python::to_text(node);
        if !["", "None", "True", "False"].contains(&printed.as_str()) {
            self.texts.extend([text.clone(), printed.into()]);
        }
    }
}
