//! Pegleg's managed documents: a wrapper around a document whose `data` may be a Fernet token.

use base64::prelude::{BASE64_URL_SAFE, Engine as _};
use fernet::Fernet;

use super::{Layering, field, text};
use crate::findings::Findings;
use crate::yaml::{Entry, Node, NodeStyle};
use diagnostics::{Error, Result, code};

const WRAPPER: &str = "pegleg/PeglegManagedDocument/v1";
const ROUNDS: u32 = 10_000;
/// Later than any token's time, so that this machine's clock has no say.
const END_OF_TIME: u64 = u64::MAX / 2;

/// `trees`, with each wrapper replaced by its document. One that cannot be decrypted is reported,
/// and keeps its token so that references to it draw no further error.
pub fn unwrap_all(trees: &[Node], layering: &Layering, findings: &mut Findings) -> Vec<Node> {
    let (mut documents, mut encrypted) = (Vec::new(), Vec::new());
    for tree in trees {
        if text(tree, &["schema"]).as_deref() != Some(WRAPPER) {
            documents.push(tree.clone());
        } else if let Some(inner) = field(tree, &["data", "managedDocument"]) {
            if tree
                .get("data")
                .and_then(|data| data.mapping()?.entry("encrypted"))
                .is_some()
            {
                encrypted.push(documents.len());
            }
            documents.push(inner);
        } else {
            let message = "this managed document has no `data.managedDocument`";
            findings.fail(
                code::manifest::MISSING_KEY,
                &tree.at,
                message,
                "check the indentation",
            );
        }
    }
    let Some(&first) = encrypted.first() else {
        return documents;
    };
    let (Some(passphrase), Some(salt)) = (&layering.passphrase, &layering.salt) else {
        let (message, hint) = (
            "this document is encrypted with Pegleg",
            "set PEGLEG_PASSPHRASE and PEGLEG_SALT",
        );
        findings.fail(
            code::manifest::ENCRYPTED,
            &documents[first].at,
            message,
            hint,
        );
        return documents;
    };
    let site_key = derive(passphrase, salt);
    let (of_site, others): (Vec<_>, Vec<_>) = encrypted.into_iter().partition(|&index| {
        text(
            &documents[index],
            &["metadata", "layeringDefinition", "layer"],
        )
        .as_deref()
            == Some("site")
    });
    let site_names = "PEGLEG_PASSPHRASE and PEGLEG_SALT";
    let opened = open_all(&mut documents, &of_site, site_key.as_ref(), site_names).and_then(|()| {
        match global_key(&documents)? {
            Some(key) => open_all(
                &mut documents,
                &others,
                Some(&key),
                "the site's `global_passphrase` and `global_salt`",
            ),
            None => open_all(&mut documents, &others, site_key.as_ref(), site_names),
        }
    });
    opened.unwrap_or_else(|error| findings.error(error));
    documents
}

fn derive(passphrase: &str, salt: &str) -> Option<Fernet> {
    let key = pbkdf2::pbkdf2_hmac_array::<sha2::Sha256, 32>(
        passphrase.as_bytes(),
        salt.as_bytes(),
        ROUNDS,
    );
    Fernet::new(&BASE64_URL_SAFE.encode(key))
}

/// The key of the layers that sites share, if the site has one.
fn global_key(documents: &[Node]) -> Result<Option<Fernet>> {
    let find = |name| {
        let document = documents.iter().find(|tree| {
            text(tree, &["schema"]).as_deref() == Some("deckhand/Passphrase/v1")
                && text(tree, &["metadata", "name"]).as_deref() == Some(name)
        })?;
        Some((text(document, &["data"])?, &document.at))
    };
    match (find("global_passphrase"), find("global_salt")) {
        (Some((passphrase, _)), Some((salt, _))) => Ok(derive(&passphrase, &salt)),
        (None, None) => Ok(None),
        (Some((_, at)), None) | (None, Some((_, at))) => {
            let message = "the site has only one of `global_passphrase` and `global_salt`";
            Err(Error::new(code::manifest::ENCRYPTED, message)
                .at(at)
                .hint("add the other `deckhand/Passphrase/v1` document"))
        }
    }
}

/// Decrypts the documents at `indexes`. A wrong key fails them all, so there is one error.
fn open_all(
    documents: &mut [Node],
    indexes: &[usize],
    key: Option<&Fernet>,
    key_name: &str,
) -> Result<()> {
    let mut failed = Vec::new();
    for &index in indexes {
        match key.and_then(|key| open(&documents[index], key)) {
            Some(opened) => documents[index] = opened,
            None => failed.push(documents[index].at.clone()),
        }
    }
    let Some((first, rest)) = failed.split_first() else {
        return Ok(());
    };
    let hint = match failed.len() == indexes.len() {
        true => "check that they are the ones that Pegleg encrypted it with",
        false => "other documents can, so encrypt this one again with Pegleg",
    };
    Err(Error::new(
        code::manifest::ENCRYPTED,
        format!("this document cannot be decrypted with {key_name}"),
    )
    .at(first)
    .details(
        rest.first()
            .map(|next| format!("nor can {} more, such as {next}", rest.len())),
    )
    .hint(hint))
}

/// The document with its plain text, marked as secret whatever its kind.
fn open(document: &Node, key: &Fernet) -> Option<Node> {
    let token = document.get("data")?;
    let plain = key
        .decrypt_at_time(token.text()?.trim(), None, END_OF_TIME)
        .ok()?;
    let scalar = |text| Node::scalar(text, NodeStyle::Text, &token.at);
    let opened = document.deep_copy();
    opened
        .mapping()?
        .extend([Entry::new("data", scalar(str::from_utf8(&plain).ok()?))]);
    if let Some(metadata) = opened.get("metadata").as_ref().and_then(Node::mapping) {
        metadata.extend([Entry::new("storagePolicy", scalar("encrypted"))]);
    }
    Some(opened)
}
