//! `armada.lock`: what each range, tag and branch resolved to. This is a stored format.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Mutex;

use diagnostics::{Error, Location, Result, code};
use manifest::{Site, Source, yaml};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{git, oci};
use crate::net::{sha256_hex, shown};
use crate::{Allowlist, locked};

pub const LOCK_FILE: &str = "armada.lock";
const MAX_BYTES: u64 = 16 << 20;

/// A source whose files can change: a branch, a tag, a range, or a URL with no `sha256`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct MovingSource {
    #[serde(rename = "type")]
    pub kind: String,
    /// With no login and no query.
    pub location: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// A digest of `with` and the URL's query, which may hold secrets.
    #[serde(skip_serializing_if = "Option::is_none")]
    settings: Option<String>,
}

impl MovingSource {
    fn of(source: &Source) -> Option<Self> {
        let is_fixed = match source.kind.as_str() {
            "local" | "manifests" => true,
            "git" => source.reference.as_deref().is_some_and(git::is_full_id),
            "oci" => oci::names_a_digest(source),
            "tar" => !super::fetch::is_http(&source.location),
            _ => false,
        };
        let query = source.location.split_once('?').map(|it| it.1);
        let settings = (query.is_some() || !source.with.is_null())
            .then(|| json!([query, source.with]).to_string());
        (!is_fixed && source.sha256.is_none()).then(|| Self {
            kind: source.kind.clone(),
            location: shown(&source.location),
            reference: source.reference.clone().filter(|_| source.kind != "tar"),
            settings: settings.map(|text| format!("{:.16}", sha256_hex(text.as_bytes()))),
        })
    }
}

/// What a [`MovingSource`] gave.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Resolved {
    /// The version in the chart's `Chart.yaml`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    /// Of the manifest in an OCI registry, and otherwise of the archive, as `sha256:HEX`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub digest: Option<String>,
}

impl Resolved {
    fn sha256(&self) -> Option<&str> {
        crate::net::sha256_of(self.digest.as_deref()?)
    }

    /// `source`, pinned to this commit or digest. `None` if the entry lacks it or it is malformed.
    fn pin(&self, source: &Source) -> Option<Source> {
        let mut pinned = source.clone();
        match source.kind.as_str() {
            "git" => pinned.reference = Some(self.commit.clone().filter(|id| git::is_full_id(id))?),
            "oci" => {
                (pinned.location, pinned.reference) = (
                    oci::repository(source).ok()?.unversioned(),
                    Some(format!("sha256:{}", self.sha256()?)),
                )
            }
            "helm-repo" => {
                (pinned.reference, pinned.sha256) =
                    (Some(self.version.clone()?), Some(self.sha256()?.into()))
            }
            _ => pinned.sha256 = Some(self.sha256()?.into()),
        }
        Some(pinned)
    }
}

impl std::fmt::Display for Resolved {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let id = self.commit.as_deref().or(self.sha256()).unwrap_or_default();
        match &self.version {
            Some(version) => write!(f, "{version} ({id:.12})"),
            None => write!(f, "{id:.12}"),
        }
    }
}

/// One line of the lock.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockEntry {
    /// The charts that use it. A dependency of `Chart.yaml` is `CHART/NAME`.
    pub charts: BTreeSet<String>,
    #[serde(flatten)]
    pub source: MovingSource,
    pub resolved: Resolved,
}

impl LockEntry {
    pub fn is_of(&self, chart: &str) -> bool {
        let is_it = |own: &String| {
            own.strip_prefix(chart)
                .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        self.charts.iter().any(is_it)
    }
}

/// The file beside a site. Several Manifests may share it.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LockFile {
    #[serde(skip)]
    pub path: PathBuf,
    version: u32,
    /// By the name of the Manifest document.
    pub manifests: BTreeMap<String, Vec<LockEntry>>,
}

impl LockFile {
    /// Where the site's lock would be, if its Manifest is in a file.
    pub fn path_of(site: &Site, allowlist: &Allowlist) -> Option<PathBuf> {
        let path = manifest::folder_of(&site.at)?.join(LOCK_FILE);
        allowlist.check_path(&path).is_ok().then_some(path)
    }

    /// The file at `path`, which is empty if there is none. Blocking.
    pub fn read(path: PathBuf) -> Result<Self> {
        let damaged = |why: &dyn std::fmt::Display| {
            Error::new(code::source::LOCK, format!("cannot read the lock: {why}"))
                .at(&Location::file(path.display()))
                .hint("restore it, or delete it and run `armada-run lock`")
        };
        let bytes = match super::read_file(&path, MAX_BYTES) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                return Ok(Self {
                    path,
                    version: 1,
                    manifests: BTreeMap::new(),
                });
            }
            bytes => bytes.map_err(|error| damaged(&error))?,
        };
        let tree =
            yaml::parse_stream(&manifest::decode(&bytes).0).map_err(|error| damaged(&error))?;
        let tree = tree.into_iter().next().unwrap_or(Value::Null);
        if tree["version"].as_u64().is_some_and(|version| version > 1) {
            return Err(damaged(&"a later armada-run wrote it").hint("upgrade armada-run"));
        }
        let file: Self = serde_json::from_value(tree).map_err(|error| damaged(&error))?;
        Ok(Self { path, ..file })
    }

    /// Replaces the file in one step. Blocking.
    pub fn write(&self) -> Result<()> {
        let text = format!(
            "# Written by `armada-run lock`. Commit it.\n{}",
            yaml::to_string(&json!(self))
        );
        let draft = self.path.with_extension("lock.new");
        std::fs::write(&draft, text)
            .and_then(|()| std::fs::rename(&draft, &self.path))
            .map_err(|error| {
                Error::new(
                    code::output::WRITE_FAILED,
                    format!("cannot write {}: {error}", self.path.display()),
                )
                .hint("check the folder's permissions")
            })
    }
}

/// What one run fetches in place of moving sources. The default pins nothing.
#[derive(Default)]
pub struct SourcePins {
    pins: BTreeMap<MovingSource, Resolved>,
    /// The file that must have every moving source.
    file: Option<Location>,
    used: Mutex<BTreeMap<MovingSource, LockEntry>>,
}

impl SourcePins {
    /// Those of the site's lock, if it has one. Blocking.
    pub fn of(site: &Site, allowlist: &Allowlist) -> Result<Self> {
        let Some(path) = LockFile::path_of(site, allowlist).filter(|path| path.exists()) else {
            return Ok(Self::default());
        };
        let file = LockFile::read(path)?;
        let pins = Self::keeping(file.manifests.get(&site.name).into_iter().flatten());
        Ok(Self {
            file: Some(Location::file(file.path.display())),
            ..pins
        })
    }

    /// Pins these, and lets any other source resolve afresh.
    pub fn keeping<'a>(entries: impl IntoIterator<Item = &'a LockEntry>) -> Self {
        let pins = entries
            .into_iter()
            .map(|entry| (entry.source.clone(), entry.resolved.clone()));
        Self {
            pins: pins.collect(),
            ..Self::default()
        }
    }

    /// An entry for each moving source that was fetched.
    pub fn used(&self) -> Vec<LockEntry> {
        locked(&self.used).values().cloned().collect()
    }

    pub(super) fn apply(&self, source: &Source) -> Result<Source> {
        let Some(moving) = MovingSource::of(source) else {
            return Ok(source.clone());
        };
        // So that all environments of one `lock` agree, even if a branch moves meanwhile.
        let used = locked(&self.used)
            .get(&moving)
            .map(|entry| entry.resolved.clone());
        let pinned = used
            .as_ref()
            .or(self.pins.get(&moving))
            .and_then(|resolved| resolved.pin(source));
        match (pinned, &self.file) {
            (Some(pinned), _) => Ok(pinned),
            (None, None) => Ok(source.clone()),
            (None, Some(file)) => {
                let reference = moving
                    .reference
                    .map(|it| format!(" at `{it}`"))
                    .unwrap_or_default();
                let message = format!("{file} has no entry for {}{reference}", moving.location);
                Err(Error::new(code::source::LOCK, message)
                    .hint("run `armada-run lock` on this site, and commit the file"))
            }
        }
    }

    /// Records a moving source for [`Self::used`]. A valid pin is kept in place of `resolved`.
    pub(super) fn record(&self, source: &Source, charts: Vec<String>, resolved: Resolved) {
        if let Some(moving) = MovingSource::of(source) {
            let resolved = self
                .pins
                .get(&moving)
                .filter(|pin| pin.pin(source).is_some())
                .cloned()
                .unwrap_or(resolved);
            let entry = LockEntry {
                charts: BTreeSet::new(),
                source: moving.clone(),
                resolved,
            };
            locked(&self.used)
                .entry(moving)
                .or_insert(entry)
                .charts
                .extend(charts);
        }
    }
}
