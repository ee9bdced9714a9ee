//! A chart in memory, and its digest.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::ignore;
use super::limits::Size;
use crate::yaml;
use diagnostics::{Error, Result, code};

/// An immutable chart in memory.
#[derive(Clone)]
pub struct Chart {
    own: Arc<Own>,
    subcharts: Vec<Arc<Chart>>,
    digest: [u8; 32],
    size: Size,
}

/// A chart's own files. Copies of the chart that have other subcharts share them.
pub(super) struct Own {
    name: String,
    metadata: Value,
    /// The names of the subcharts that it says it needs.
    declared: Vec<String>,
    files: BTreeMap<String, Bytes>,
    digest: [u8; 32],
    size: Size,
}

impl Chart {
    /// The name in `Chart.yaml`.
    pub fn name(&self) -> &str {
        &self.own.name
    }

    /// `Chart.yaml`, parsed.
    pub fn metadata(&self) -> &Value {
        &self.own.metadata
    }

    /// The version in `Chart.yaml`.
    pub fn version(&self) -> String {
        text(&self.own.metadata, "version").unwrap_or_default()
    }

    /// One of its own files, parsed; null if it has none of that name.
    pub fn document(&self, path: &str) -> Result<Value> {
        parse(&self.own.files, path)
    }

    /// Whether it only lends templates to other charts.
    pub fn is_library(&self) -> bool {
        self.own.metadata.get("type").and_then(Value::as_str) == Some("library")
    }

    /// A hash of every path and byte, subcharts included.
    pub fn digest(&self) -> [u8; 32] {
        self.digest
    }

    /// The chart's own files by relative path, without those of its subcharts.
    pub fn files(&self) -> &BTreeMap<String, Bytes> {
        &self.own.files
    }

    /// What `charts/` holds or was replaced with, by name.
    pub fn subcharts(&self) -> &[Arc<Chart>] {
        &self.subcharts
    }

    /// The same chart over other subcharts. No file is copied or hashed again.
    pub fn with_subcharts(&self, subcharts: Vec<Arc<Chart>>) -> Result<Self> {
        Self::assemble(Arc::clone(&self.own), subcharts)
    }

    /// Whether its `.helmignore` leaves out the file at `path`, or a folder above it.
    pub fn ignores(&self, path: &str) -> bool {
        let text = self.own.files.get(ignore::FILE).cloned();
        ignore::Rules::parse(&text.unwrap_or_default()).is_ok_and(|rules| rules.hides(path))
    }

    /// The declared dependencies that no subchart provides.
    pub fn missing_dependencies(&self) -> impl Iterator<Item = &str> {
        let declared = self.own.declared.iter().map(String::as_str);
        declared.filter(|name| self.subcharts.iter().all(|chart| chart.name() != *name))
    }

    pub(super) fn assemble(own: Arc<Own>, mut subcharts: Vec<Arc<Chart>>) -> Result<Self> {
        subcharts.sort_by(|a, b| (a.name(), a.digest).cmp(&(b.name(), b.digest)));
        subcharts.dedup_by_key(|chart| chart.digest);
        let mut hasher = Sha256::new_with_prefix(own.digest);
        let mut size = own.size;
        for chart in &subcharts {
            hasher.update(chart.digest);
            size.add(chart.size.bytes, chart.size.entries)?;
        }
        Ok(Self {
            own,
            subcharts,
            digest: hasher.finalize().into(),
            size,
        })
    }
}

/// Leaves the files out, since they may hold secrets.
impl std::fmt::Debug for Chart {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Chart")
            .field("name", &self.name())
            .field("subcharts", &self.subcharts)
            .finish_non_exhaustive()
    }
}

impl Own {
    pub(super) fn new(files: BTreeMap<String, Bytes>) -> Result<Self> {
        let metadata = parse(&files, "Chart.yaml")?;
        let name = required(&metadata, "name")?;
        required(&metadata, "version")?;
        if name.contains(['/', '\\', '\0']) || name.starts_with('.') {
            let message = format!("Chart.yaml: `{name}` is not a chart name");
            return Err(Error::new(code::chart::INVALID, message)
                .hint("use lower-case letters, digits and dashes"));
        }
        let requirements = parse(&files, "requirements.yaml")?;
        let declared = [&requirements, &metadata]
            .into_iter()
            .find_map(|file| file.get("dependencies")?.as_array())
            .into_iter()
            .flatten()
            .filter_map(|dependency| text(dependency, "name"))
            .collect();
        let (mut hasher, mut size) = (Sha256::new(), Size::default());
        for (path, bytes) in &files {
            size.add(bytes.len() as u64, 1)?;
            for part in [path.as_bytes(), bytes] {
                hasher.update((part.len() as u64).to_be_bytes());
                hasher.update(part);
            }
        }
        Ok(Self {
            name,
            metadata,
            declared,
            files,
            digest: hasher.finalize().into(),
            size,
        })
    }
}

/// A file's first YAML document; null if there is none.
fn parse(files: &BTreeMap<String, Bytes>, path: &str) -> Result<Value> {
    let Some(bytes) = files.get(path) else {
        return Ok(Value::Null);
    };
    let documents = yaml::parse_stream(&crate::decode(bytes).0).map_err(|error| {
        let message = format!("{path}: {error}");
        Error::new(code::chart::INVALID, message).hint("`helm lint` checks a chart")
    })?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

/// Helm takes a number where it wants text, as in `version: 1.0`.
fn text(map: &Value, key: &str) -> Option<String> {
    match map.get(key)? {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn required(metadata: &Value, key: &str) -> Result<String> {
    text(metadata, key).ok_or_else(|| {
        Error::new(code::chart::INVALID, format!("Chart.yaml has no `{key}`"))
            .hint("every chart needs a `name` and a `version`")
    })
}
