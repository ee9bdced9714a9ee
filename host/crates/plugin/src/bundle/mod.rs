//! Folders of plugins, and the signed bundles that vouch for them.
//!
//! A bundle is read into memory once. Its signature vouches for its lock, its lock for its
//! plugins, and those same bytes are what the caller gets.

mod artifact;
mod folder;
mod key;
mod lock;
mod open;
mod secret;
mod signature;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use diagnostics::{Error, Events, Location, Result, code};
use fetch::net::{Net, OciReference};
use fetch::source::{Cache, blocking};

pub use key::{PublicKey, Trust};
pub use lock::{LockChange, LockStatus, Locked, PluginLock};
pub use open::{Opened, PluginFiles, open, open_member};
pub use secret::SecretKey;

/// The name of the lock in a bundle.
pub const LOCK: &str = "plugins.lock";
/// The name of the lock's signature.
pub const SIGNATURE: &str = "plugins.lock.sig";
const TOML: &str = "plugin.toml";
const WASM: &str = "plugin.wasm";

/// A folder of plugins in memory, with its lock and signature if it has them.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bundle {
    origin: String,
    /// By folder.
    plugins: BTreeMap<String, Files>,
    lock: Option<Vec<u8>>,
    signature: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Files {
    toml: Vec<u8>,
    wasm: Vec<u8>,
}

impl Bundle {
    /// Reads a folder, or pulls an `oci://` address. Nothing is verified yet.
    pub async fn load(
        location: &str,
        net: &Net,
        cache_dir: &Path,
        events: &Events,
    ) -> Result<Self, Vec<Error>> {
        if !location.starts_with(OciReference::SCHEME) {
            let dir = PathBuf::from(location);
            return blocking(move || Self::read(&dir)).await;
        }
        let place = OciReference::parse(location)?;
        let bundle = Self::pull(&place, net, &Cache::new(cache_dir, events)).await?;
        if place.pinned().is_none() {
            let message = format!("{place} is a tag, which can be moved to an older signed bundle");
            let hint = format!("pin it as {}", bundle.origin);
            events.warn(Error::new(code::bundle::UNPINNED, message).hint(hint));
        }
        Ok(bundle)
    }

    /// The folder, or the address by digest.
    pub fn origin(&self) -> &str {
        &self.origin
    }

    /// Whether it has a signature, valid or not.
    pub fn is_signed(&self) -> bool {
        self.signature.is_some()
    }

    /// Checks that a trusted key signed the lock, and that the plugins are those in it.
    pub fn verify<'a>(&self, trust: &'a Trust) -> Result<(&'a PublicKey, PluginLock), Vec<Error>> {
        let lock = self.lock_bytes()?;
        let signer = trust.signer(lock, &self.parsed_signature()?);
        let signer = signer.map_err(|error| error.at(&self.at(LOCK)))?;
        Ok((signer, self.check()?))
    }

    /// Checks that the plugins are those in the lock, whoever wrote that.
    pub fn check(&self) -> Result<PluginLock, Vec<Error>> {
        let lock = self.stored_lock()?;
        lock.check(self)?;
        Ok(lock)
    }

    /// The lock as it is stored, which may be stale.
    pub fn stored_lock(&self) -> Result<PluginLock> {
        PluginLock::parse(self.lock_bytes()?).map_err(|error| error.at(&self.at(LOCK)))
    }

    /// The text for `plugins.lock.sig`.
    pub fn signature_by(&self, key: &SecretKey) -> Result<String> {
        Ok(signature::encode(&key.sign(self.lock_bytes()?)))
    }

    fn lock_bytes(&self) -> Result<&[u8]> {
        self.lock.as_deref().ok_or_else(|| {
            Error::new(code::bundle::BAD_LOCK, format!("there is no {LOCK}"))
                .at(&Location::file(&self.origin))
                .hint("review the plugins, then run `armada-run plugin lock` and `plugin sign`")
        })
    }

    fn parsed_signature(&self) -> Result<p256::ecdsa::Signature> {
        let bytes = self.signature.as_deref().ok_or_else(|| {
            Error::new(
                code::bundle::UNSIGNED,
                format!("the bundle is not signed: there is no {SIGNATURE}"),
            )
            .at(&Location::file(&self.origin))
            .hint("have it reviewed and signed with `armada-run plugin sign`")
        })?;
        signature::parse(bytes).map_err(|error| error.at(&self.at(SIGNATURE)))
    }

    fn emptiness(&self, code: code::Code) -> Error {
        Error::new(code, format!("{} holds no plugin", self.origin))
            .hint("give the folder above the plugins' own, so that each is DIR/NAME/plugin.toml")
    }

    fn at(&self, file: &str) -> Location {
        Location::file(format!("{}/{file}", self.origin.trim_end_matches('/')))
    }

    /// Every file by its path, in a fixed order.
    fn files(&self) -> impl Iterator<Item = (String, &[u8])> {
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
fn is_folder_name(name: &str) -> bool {
    name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}
