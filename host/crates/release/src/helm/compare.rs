//! Tells whether a deployed revision was made from today's inputs.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::values;
use crate::{Desired, Inputs, Release, same_value};
use manifest::chart::Chart;
use manifest::yaml;

/// Hex digits for each half of the digest; both and a revision must fit a label's 63 characters.
const HALF: usize = 24;

/// The digest of a release's inputs: the whole chart tree, then the values. A stored format.
pub(super) fn digest(desired: &Desired) -> String {
    let chart = Sha256::new()
        .chain_update(desired.id.to_string())
        .chain_update(desired.chart.digest())
        .finalize();
    let values = Sha256::digest(values::encode(&desired.values));
    hex::encode([&chart[..HALF / 2], &values[..HALF / 2]].concat())
}

/// The answer that our label gives, unless it was inherited from another revision.
pub(super) fn by_label(release: &Release, desired: &Desired) -> Option<Inputs> {
    let (_, stored) = release
        .labels
        .inputs
        .as_ref()
        .filter(|(revision, _)| *revision == release.revision)?;
    let wanted = digest(desired);
    Some(if *stored == wanted {
        Inputs::Same
    } else if stored.get(..HALF) == wanted.get(..HALF) {
        Inputs::ValuesChanged
    } else {
        Inputs::ChartChanged
    })
}

/// A revision with its chart: all there is to compare if another tool wrote it.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct StoredRelease {
    chart: StoredChart,
    config: Value,
    manifest: String,
    hooks: Option<Vec<HookText>>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct StoredChart {
    metadata: Value,
    values: Value,
    schema: Option<String>,
    templates: Option<Vec<File>>,
    files: Option<Vec<File>>,
}

#[derive(Deserialize)]
struct File {
    name: String,
    data: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct HookText {
    path: String,
    manifest: String,
}

/// Left out of comparisons: it affects no rendering, and our private copy of a chart may lack it.
const IGNORE_FILE: &str = ".helmignore";

impl StoredChart {
    /// Templates, files and schema by path, in base64.
    fn files(&self) -> BTreeMap<&str, &str> {
        let files = self.templates.iter().chain(&self.files).flatten();
        files
            .map(|file| (file.name.as_str(), file.data.as_deref().unwrap_or_default()))
            .chain(
                self.schema
                    .as_deref()
                    .map(|schema| ("values.schema.json", schema)),
            )
            .filter(|(name, _)| *name != IGNORE_FILE)
            .collect()
    }
}

impl StoredRelease {
    pub(super) fn has_values(&self, desired: &Desired) -> bool {
        same_map(&self.config, &Value::Object((*desired.values).clone()))
    }

    /// Helm stores no subcharts, only what they rendered: `dependencies` is a private field of
    /// `Chart` in its pkg/chart/v2/chart.go.
    pub(super) fn shows_subcharts(&self) -> bool {
        let sources = self
            .manifest
            .lines()
            .filter_map(|line| line.strip_prefix("# Source: "));
        let hooks = self.hooks.iter().flatten().map(|hook| hook.path.as_str());
        sources
            .chain(hooks)
            .any(|path| path.split('/').nth(1) == Some("charts"))
    }

    /// Whether the stored chart has exactly these files. If not, only a dry run can tell whether
    /// Helm would store the same.
    pub(super) fn has_chart(&self, chart: &Chart) -> bool {
        let defaults = chart
            .files()
            .get("values.yaml")
            .map(|text| yaml::parse_stream(&String::from_utf8_lossy(text)));
        let defaults = match defaults.unwrap_or(Ok(Vec::new())) {
            Ok(mut documents) if documents.len() <= 1 => documents.pop().unwrap_or_default(),
            _ => return false,
        };
        let own = chart.files().iter().filter(|(name, _)| {
            !["Chart.yaml", "values.yaml", IGNORE_FILE].contains(&name.as_str())
        });
        let own = own.map(|(name, data)| (name.as_str(), STANDARD.encode(data)));
        own.eq(self
            .chart
            .files()
            .into_iter()
            .map(|(name, data)| (name, data.to_owned())))
            && same_map(&self.chart.values, &defaults)
            && same_map(&self.chart.metadata, chart.metadata())
    }

    pub(super) fn has_chart_of(&self, other: &Self) -> bool {
        self.chart.files() == other.chart.files()
            && same_map(&self.chart.values, &other.chart.values)
            && same_map(&self.chart.metadata, &other.chart.metadata)
    }

    /// Compared as parsed YAML, since Helm 3 and 4 space and order documents differently.
    pub(super) fn renders_like(&self, other: &Self) -> bool {
        self.rendered()
            .is_some_and(|own| Some(own) == other.rendered())
    }

    fn rendered(&self) -> Option<Vec<String>> {
        let mut objects = Vec::new();
        for text in std::iter::once(&self.manifest)
            .chain(self.hooks.iter().flatten().map(|hook| &hook.manifest))
        {
            objects.extend(yaml::parse_stream(text).ok()?.iter().map(Value::to_string));
        }
        objects.sort();
        Some(objects)
    }
}

/// Helm leaves an empty map out.
fn same_map(a: &Value, b: &Value) -> bool {
    let empty =
        |value: &Value| value.is_null() || value.as_object().is_some_and(|map| map.is_empty());
    (empty(a) && empty(b)) || same_value(a, b)
}
