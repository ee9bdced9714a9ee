//! The only ways by which plugins are read in order to run. Each applies the trusted keys.

use std::path::{Path, PathBuf};

use super::files::{Bundle, LOCK};
use super::{PluginLock, Trust, folder};
use crate::Plugin;
use crate::errors::collect_all;
use diagnostics::{Error, Events, code};
use fetch::net::{Net, OciReference, shown};
use fetch::source::{Cache, blocking};

const ADD_TRUST: &str = "add --trust with the public key of whoever signed it";

/// The plugins at some locations.
#[derive(Debug, Default)]
pub struct Opened {
    pub bundles: Vec<Bundle>,
    /// Whether signatures were required, even if there was no plugin to require one of.
    pub vetted: bool,
}

/// Reads every plugin at `locations`. With any key in `trust` or in `ARMADA_RUN_TRUST`, each must
/// be a vetted bundle. With none, a folder must still match the lock that it has.
pub async fn open(
    locations: &[String],
    trust: &[PathBuf],
    net: &Net,
    cache_dir: &Path,
    events: &Events,
) -> Result<Opened, Vec<Error>> {
    let trust = Trust::in_force(trust, net.env())?;
    let mut bundles = Vec::new();
    for location in locations {
        bundles.push(open_one(location, &trust, net, cache_dir, events).await);
    }
    let (bundles, vetted) = (collect_all(bundles)?, !trust.is_empty());
    Ok(Opened { bundles, vetted })
}

/// The plugin in `folder`, as a member of the vetted bundle above it. `None` if no key is in force.
pub fn open_member(folder: &Path, env: &fetch::Env) -> Result<Option<Plugin>, Vec<Error>> {
    let trust = Trust::in_force(&[], env)?;
    if trust.is_empty() {
        return Ok(None);
    }
    let real = folder
        .canonicalize()
        .map_err(|error| folder::no_folder(folder, &error))?;
    let mut bundle = Bundle::read(real.parent().unwrap_or(&real))?;
    bundle.verify(&trust).map_err(|errors| {
        let why = "ARMADA_RUN_TRUST is set, so only signed plugins run, in tests too";
        Vec::from_iter(errors.into_iter().map(|error| error.details([why])))
    })?;
    let origin = folder.display().to_string();
    let mut plugins = bundle.plugins.into_iter();
    let Some((_, files)) = plugins.find(|(name, _)| real.ends_with(name)) else {
        let message = format!("{origin} is not a plugin of the bundle above it");
        let hint = "name a folder that plugins.lock lists";
        return Err(Error::new(code::bundle::MISMATCH, message)
            .hint(hint)
            .into());
    };
    Ok(Some(Plugin::new(&origin, &files.toml, files.wasm.into())?))
}

async fn open_one(
    location: &str,
    trust: &Trust,
    net: &Net,
    cache_dir: &Path,
    events: &Events,
) -> Result<Bundle, Vec<Error>> {
    let mut bundle = if !trust.is_empty() {
        Bundle::load(location, net, cache_dir, events).await?
    } else if location.starts_with(OciReference::SCHEME) {
        let message = format!("{} cannot be used without a key", shown(location));
        return Err(Error::new(code::bundle::NEEDS_TRUST, message)
            .hint(ADD_TRUST)
            .into());
    } else {
        let dir = PathBuf::from(location);
        blocking(move || folder::read_unvetted(&dir)).await?
    };
    if !trust.is_empty() || bundle.lock.is_some() || bundle.is_signed() {
        bundle.verify(trust)?;
    }
    let origin = &bundle.origin;
    if let Some(signer) = &bundle.signer {
        events.info(format!("{origin} is signed by {signer}"));
    } else if bundle.is_signed() {
        let message = format!("{origin} matches its lock, but its signature was not checked");
        events.warn(Error::new(code::bundle::UNCHECKED, message).hint(ADD_TRUST));
    }
    if bundle.plugins.is_empty() {
        events.warn(bundle.no_plugin_error(code::bundle::EMPTY));
    }
    Ok(bundle)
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

    /// Checks that the plugins are those in the lock and, if any key is trusted, that one signed it.
    pub fn verify(&mut self, trust: &Trust) -> Result<PluginLock, Vec<Error>> {
        if !trust.is_empty() {
            let signer = trust.signer(self.lock_bytes()?, &self.parsed_signature()?);
            let signer = signer.map_err(|error| error.at(&self.at(LOCK)))?;
            self.signer = Some(signer.fingerprint());
        }
        self.check()
    }
}
