//! `plugins.lock`: what a reviewer reads and a key signs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::files::{Bundle, Files, LOCK, TOML, WASM};
use crate::errors::collect_all;
use crate::{Claims, Descriptor};
use diagnostics::{Error, Result, code};
use fetch::net::sha256_hex;
use manifest::Capabilities;

/// The format's version. Rewording the lines of `claims` or `asks` needs a new one too.
const VERSION: i64 = 1;
const HEADER: &str = "# Written by `armada-run plugin lock`. Any edit voids the signature.\n";

/// The plugins of a bundle, pinned.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PluginLock {
    version: i64,
    /// By folder.
    pub plugins: BTreeMap<String, Locked>,
}

/// One plugin in a [`PluginLock`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Locked {
    pub name: String,
    pub version: String,
    pub toml_sha256: String,
    pub wasm_sha256: String,
    pub claims: BTreeSet<String>,
    /// One right each, so that a diff shows a new right as a new line.
    pub asks: BTreeSet<String>,
}

/// How one plugin differs between two locks.
#[derive(Debug, Serialize)]
pub struct LockChange<'a> {
    pub folder: &'a str,
    pub status: LockStatus,
    pub before: Option<&'a Locked>,
    pub after: Option<&'a Locked>,
    pub newly_asks: Vec<&'a str>,
}

/// The kinds of [`LockChange`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LockStatus {
    New,
    Changed,
    Removed,
    Unchanged,
}

impl Default for PluginLock {
    fn default() -> Self {
        Self {
            version: VERSION,
            plugins: BTreeMap::new(),
        }
    }
}

impl PluginLock {
    /// Pins the plugins as they are now.
    pub fn of(bundle: &Bundle) -> Result<Self, Vec<Error>> {
        if bundle.plugins.is_empty() {
            return Err(bundle.no_plugin_error(code::bundle::UNREADABLE).into());
        }
        let locked = collect_all(bundle.plugins.iter().map(|(folder, files)| {
            let descriptor = Descriptor::parse(&files.toml, &bundle.at(folder).file);
            descriptor.map(|descriptor| (folder.clone(), Locked::new(descriptor, files)))
        }))?;
        Ok(Self {
            version: VERSION,
            plugins: locked.into_iter().collect(),
        })
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self> {
        let (text, _) = manifest::decode(bytes);
        let malformed = |error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start));
            let line = before.unwrap_or_default().matches('\n').count() + 1;
            let message = format!("line {line} of {LOCK} is malformed: {}", error.message());
            Error::new(code::bundle::BAD_LOCK, message)
                .hint("`armada-run plugin lock` writes it anew; review all of it before signing")
        };
        // The version comes first, since another one may have other keys.
        let table: toml::Table = toml::from_str(&text).map_err(malformed)?;
        match table.get("version").and_then(toml::Value::as_integer) {
            Some(VERSION) | None => toml::from_str(&text).map_err(malformed),
            Some(other) => {
                let message =
                    format!("{LOCK} has version {other}, and this program reads only {VERSION}");
                Err(Error::new(code::bundle::LOCK_VERSION, message).hint("upgrade armada-run"))
            }
        }
    }

    /// The file's text, which depends on nothing but the plugins.
    pub fn render(&self) -> Result<String> {
        let body = toml::to_string_pretty(self)
            .map_err(|error| Error::new(code::bundle::UNWRITABLE, error.to_string()))?;
        Ok(format!("{HEADER}{body}"))
    }

    /// Every plugin of either lock, by folder.
    pub fn changes_since<'a>(&'a self, old: &'a Self) -> Vec<LockChange<'a>> {
        let folders: BTreeSet<&String> = self.plugins.keys().chain(old.plugins.keys()).collect();
        let change = |folder: &'a String| {
            let (before, after) = (old.plugins.get(folder), self.plugins.get(folder));
            let status = match (before, after) {
                (None, _) => LockStatus::New,
                (_, None) => LockStatus::Removed,
                _ if before == after => LockStatus::Unchanged,
                _ => LockStatus::Changed,
            };
            let asks = after.into_iter().flat_map(|after| &after.asks);
            let is_new = |ask: &&String| before.is_none_or(|before| !before.asks.contains(*ask));
            LockChange {
                folder,
                status,
                before,
                after,
                newly_asks: asks.filter(is_new).map(String::as_str).collect(),
            }
        };
        folders.into_iter().map(change).collect()
    }

    /// Names each way in which the bundle is not what was locked.
    pub(super) fn check(&self, bundle: &Bundle) -> Result<(), Vec<Error>> {
        let mismatch = |file: &str, message: String| {
            Error::new(code::bundle::MISMATCH, message)
                .at(&bundle.at(file))
                .hint("restore the bundle, or review the change and run `plugin lock`, then `plugin sign` if it is signed")
        };
        let mut errors = Vec::new();
        for folder in self
            .plugins
            .keys()
            .filter(|it| !bundle.plugins.contains_key(*it))
        {
            let message = format!("plugin `{folder}` is in {LOCK}, but {folder}/{TOML} is missing");
            errors.push(mismatch(LOCK, message));
        }
        for (folder, files) in &bundle.plugins {
            let Some(locked) = self.plugins.get(folder) else {
                errors.push(mismatch(
                    folder,
                    format!("plugin `{folder}` is not in {LOCK}"),
                ));
                continue;
            };
            for (name, bytes, pinned) in [
                (TOML, &files.toml, &locked.toml_sha256),
                (WASM, &files.wasm, &locked.wasm_sha256),
            ] {
                let (file, found) = (format!("{folder}/{name}"), sha256_hex(bytes));
                if found != *pinned {
                    let error = mismatch(&file, format!("{file} has changed since it was locked"));
                    errors.push(
                        error.details([format!("locked: {pinned}"), format!("found:  {found}")]),
                    );
                }
            }
        }
        if !errors.is_empty() {
            return Err(errors);
        }
        // Reviewers go by the lock's summary, so one that understates a plugin must not pass.
        let actual = Self::of(bundle)?;
        let mut plugins = actual.plugins.iter();
        if let Some((folder, _)) = plugins.find(|(it, now)| self.plugins.get(*it) != Some(now)) {
            let message = format!("{LOCK} does not say what {folder}/{TOML} says");
            return Err(mismatch(LOCK, message).into());
        }
        Ok(())
    }
}

impl Bundle {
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
}

impl Locked {
    fn new(descriptor: Descriptor, files: &Files) -> Self {
        let Claims { waiter, source } = &descriptor.claims;
        Self {
            toml_sha256: sha256_hex(&files.toml),
            wasm_sha256: sha256_hex(&files.wasm),
            claims: labelled("waiter", waiter)
                .chain(labelled("source", source))
                .collect(),
            asks: rights(&descriptor.asks),
            name: descriptor.name,
            version: descriptor.version,
        }
    }
}

fn labelled(label: &str, items: &[String]) -> impl Iterator<Item = String> {
    items.iter().map(move |item| format!("{label}: {item}"))
}

fn rights(asks: &Capabilities) -> BTreeSet<String> {
    // Destructured, so that a new kind of capability cannot be left out of the lock.
    let Capabilities {
        kube,
        http,
        env,
        release,
    } = asks;
    let mut rights: BTreeSet<String> = labelled("http", http).chain(labelled("env", env)).collect();
    for rule in kube {
        for resource in &rule.resources {
            for verb in &rule.verbs {
                let right = format!("kube: {verb} {resource}");
                let namespaces = rule.namespaces.iter();
                rights.extend(namespaces.map(|it| format!("{right} in namespace {it}")));
                rights.insert(right);
            }
        }
    }
    rights.extend(release.then(|| "release: values and rendered objects".to_owned()));
    rights
}
