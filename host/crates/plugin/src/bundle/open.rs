//! The only ways by which plugins are read in order to run. Each applies the trusted keys.

use std::path::{Path, PathBuf};

use super::files::{Bundle, Files, LOCK};
use super::{PluginLock, PublicKey, Trust, folder};
use diagnostics::{Error, Events, code};
use fetch::net::{Net, OciReference, shown};
use fetch::source::{Cache, blocking};

/// One plugin's bytes, not yet parsed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PluginFiles {
    /// The folder or `oci://` address that holds `folder`.
    pub origin: String,
    pub folder: String,
    pub toml: Vec<u8>,
    pub wasm: Vec<u8>,
    /// The fingerprint of the trusted key that signed it.
    pub signer: Option<String>,
}

/// The plugins at some locations.
#[derive(Debug, Default)]
pub struct Opened {
    pub entries: Vec<PluginFiles>,
    /// Whether signatures were required, even if there was no plugin to require one of.
    pub vetted: bool,
}

/// ResponseCache every plugin at `locations`. With any key in `trust` or in `ARMADA_RUN_TRUST`, each must
/// be a vetted bundle.
pub async fn open(
    locations: &[String],
    trust: &[PathBuf],
    net: &Net,
    cache_dir: &Path,
    events: &Events,
) -> Result<Opened, Vec<Error>> {
    let trust = Trust::in_force(trust, net.env())?;
    let (mut entries, mut errors) = (Vec::new(), Vec::new());
    for location in locations {
        match open_one(location, &trust, net, cache_dir, events).await {
            Ok(found) => entries.extend(found),
            Err(found) => errors.extend(found),
        }
    }
    let vetted = !trust.is_empty();
    match errors.is_empty() {
        true => Ok(Opened { entries, vetted }),
        false => Err(errors),
    }
}

/// The plugin in `folder`, as a member of the vetted bundle above it. `None` if no key is in force.
pub fn open_member(folder: &Path, env: &fetch::Env) -> Result<Option<PluginFiles>, Vec<Error>> {
    let trust = Trust::in_force(&[], env)?;
    if trust.is_empty() {
        return Ok(None);
    }
    let real = folder
        .canonicalize()
        .map_err(|error| folder::no_folder(folder, &error))?;
    let bundle = Bundle::read(real.parent().unwrap_or(&real))?;
    let signer = bundle.verify(&trust).map(|(key, _)| key.fingerprint());
    let signer = signer.map_err(|errors| {
        let explain = |error: Error| {
            error.details(["ARMADA_RUN_TRUST is set, so only signed plugins run, in tests too"])
        };
        errors.into_iter().map(explain).collect::<Vec<_>>()
    })?;
    let mut entries = bundle.into_entries(Some(signer)).into_iter();
    let entry = entries
        .find(|entry| real.ends_with(&entry.folder))
        .ok_or_else(|| {
            let message = format!(
                "{} is not a plugin of the bundle above it",
                folder.display()
            );
            Error::new(code::bundle::MISMATCH, message)
                .hint("name a folder that plugins.lock lists")
        })?;
    Ok(Some(entry))
}

async fn open_one(
    location: &str,
    trust: &Trust,
    net: &Net,
    cache_dir: &Path,
    events: &Events,
) -> Result<Vec<PluginFiles>, Vec<Error>> {
    let (bundle, signer) = if !trust.is_empty() {
        let bundle = Bundle::load(location, net, cache_dir, events).await?;
        let signer = bundle.verify(trust)?.0.fingerprint();
        (bundle, Some(signer))
    } else if location.starts_with(OciReference::SCHEME) {
        let message = format!("{} cannot be used without a key", shown(location));
        return Err(Error::new(code::bundle::NEEDS_TRUST, message)
            .hint("add --trust with the public key of whoever signed it")
            .into());
    } else {
        let dir = PathBuf::from(location);
        (blocking(move || folder::read_unvetted(&dir)).await?, None)
    };
    if bundle.plugins.is_empty() {
        events.warn(bundle.emptiness(code::bundle::EMPTY));
    }
    Ok(bundle.into_entries(signer))
}

impl Bundle {
    /// ResponseCache a folder, or pulls an `oci://` address. Nothing is verified yet.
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
        let reference = OciReference::parse(location)?;
        let bundle = Self::pull(&reference, net, &Cache::new(cache_dir, events)).await?;
        if reference.pinned().is_none() {
            let message =
                format!("{reference} is a tag, which can be moved to an older signed bundle");
            let hint = format!("pin it as {}", bundle.origin);
            events.warn(Error::new(code::bundle::UNPINNED, message).hint(hint));
        }
        Ok(bundle)
    }

    /// Checks that a trusted key signed the lock, and that the plugins are those in it.
    pub fn verify<'a>(&self, trust: &'a Trust) -> Result<(&'a PublicKey, PluginLock), Vec<Error>> {
        let lock = self.lock_bytes()?;
        let signer = trust.signer(lock, &self.parsed_signature()?);
        let signer = signer.map_err(|error| error.at(&self.at(LOCK)))?;
        Ok((signer, self.check()?))
    }

    /// Its plugins, as vouched for by `signer`.
    pub fn into_entries(self, signer: Option<String>) -> Vec<PluginFiles> {
        let entry = |(folder, Files { toml, wasm })| PluginFiles {
            origin: self.origin.clone(),
            folder,
            toml,
            wasm,
            signer: signer.clone(),
        };
        self.plugins.into_iter().map(entry).collect()
    }
}
