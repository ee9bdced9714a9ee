//! A bundle in memory.

use std::collections::BTreeMap;

use diagnostics::{Error, Location, Result, code};

/// The name of the lock in a bundle.
pub const LOCK: &str = "plugins.lock";
/// The name of the lock's signature.
pub const SIGNATURE: &str = "plugins.lock.sig";
pub(super) const TOML: &str = "plugin.toml";
pub(super) const WASM: &str = "plugin.wasm";

/// A folder of plugins in memory, with its lock and signature if it has them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bundle {
    /// The folder, or the address by digest.
    pub origin: String,
    /// By folder.
    pub(crate) plugins: BTreeMap<String, Files>,
    pub(super) lock: Option<Vec<u8>>,
    pub(super) signature: Option<Vec<u8>>,
    /// The fingerprint of the trusted key that signed it, once that is verified.
    pub signer: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Files {
    pub toml: Vec<u8>,
    pub wasm: Vec<u8>,
}

impl Bundle {
    /// Whether it has a signature, valid or not.
    pub fn is_signed(&self) -> bool {
        self.signature.is_some()
    }

    pub(super) fn lock_bytes(&self) -> Result<&[u8]> {
        self.lock.as_deref().ok_or_else(|| {
            Error::new(code::bundle::BAD_LOCK, format!("there is no {LOCK}"))
                .at(&Location::file(&self.origin))
                .hint("review the plugins, then run `armada-run plugin lock` and `plugin sign`")
        })
    }

    pub(super) fn no_plugin_error(&self, code: code::Code) -> Error {
        Error::new(code, format!("{} holds no plugin", self.origin))
            .hint("give the folder above the plugins' own, so that each is DIR/NAME/plugin.toml")
    }

    pub(crate) fn at(&self, file: &str) -> Location {
        Location::file(format!("{}/{file}", self.origin.trim_end_matches('/')))
    }

    /// Every file by its path, in a fixed order.
    pub(super) fn files(&self) -> impl Iterator<Item = (String, &[u8])> {
        let own = [(LOCK, &self.lock), (SIGNATURE, &self.signature)]
            .into_iter()
            .filter_map(|(name, bytes)| Some((name.to_owned(), bytes.as_deref()?)));
        own.chain(self.plugins.iter().flat_map(|(folder, files)| {
            [(TOML, &files.toml), (WASM, &files.wasm)]
                .map(|(name, bytes)| (format!("{folder}/{name}"), bytes.as_slice()))
        }))
    }
}

/// Whether a plugin's folder may have this name in a bundle, on any file system and in any tar.
pub(super) fn is_folder_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
