//! Tells whether a stored chart and its values mean the same as the wanted ones.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};

use super::convert::{self, ALIASES, TEMPLATES};
use super::hapi::chart as hapi;
use super::requirements::{ChartNode, table};
use super::stored::Stored;
use crate::{Desired, Inputs, mentions, same_value};
use diagnostics::Result;
use manifest::Values;
use manifest::chart::Chart;

/// What is compared of a chart, with digests in place of its files.
#[derive(Default)]
pub(super) struct Outline {
    name: String,
    version: String,
    app_version: String,
    from_armada: bool,
    /// Digests of templates and files, by their path in the chart's folder.
    files: BTreeMap<String, [u8; 32]>,
    defaults: String,
    /// By name.
    subcharts: Vec<Outline>,
}

impl Outline {
    pub(super) fn of(chart: hapi::Chart) -> Self {
        let short = !chart
            .templates
            .iter()
            .all(|template| template.name.starts_with(TEMPLATES));
        let folder = if short { TEMPLATES } else { "" };
        let templates = chart
            .templates
            .iter()
            .filter(|template| template.name != ALIASES);
        let templates = templates
            .map(|template| (format!("{folder}{}", template.name), digest(&template.data)));
        // Armada wrote `./README.md`, and at times sent a subchart's files twice.
        let files = chart
            .files
            .iter()
            .filter(|file| !file.path.starts_with("charts/"))
            .map(|file| {
                (
                    file.path.trim_start_matches("./").to_owned(),
                    digest(&file.data),
                )
            });
        let mut subcharts: Vec<Self> = chart.dependencies.into_iter().map(Self::of).collect();
        subcharts.sort_by(|a, b| a.name.cmp(&b.name));
        let metadata = chart.metadata.unwrap_or_default();
        Self {
            name: metadata.name,
            version: metadata.version,
            app_version: metadata.app_version,
            from_armada: metadata.api_version.is_empty(),
            files: templates.chain(files).collect(),
            defaults: chart.values.unwrap_or_default().raw,
            subcharts,
        }
    }

    fn is(&self, other: &Self) -> bool {
        self.name == other.name
            && self.files == other.files
            && same_text(&self.defaults, &other.defaults)
            && self.subcharts.len() == other.subcharts.len()
            && self
                .subcharts
                .iter()
                .zip(&other.subcharts)
                .all(|(own, other)| own.is(other))
    }

    /// Whether `field` differs, in this chart or in a subchart.
    fn differs_in(&self, other: &Self, field: fn(&Self) -> &str) -> bool {
        let mut pairs = self.subcharts.iter().zip(&other.subcharts);
        field(self) != field(other) || pairs.any(|(own, other)| own.differs_in(other, field))
    }

    /// Whether Armada would have sent this for `chart`. It carried out no requirements, read
    /// files as text, kept most of what `.helmignore` names, and left out a few others
    /// (armada/handlers/chartbuilder.py).
    fn is_armadas(&self, chart: &Chart, top: &Chart) -> bool {
        let own = |path: &&String| !["Chart.yaml", "values.yaml"].contains(&path.as_str());
        let is_there = |path: &String, data: &[u8]| match self.files.get(path) {
            Some(sent) => {
                *sent == digest(data)
                    || *sent
                        == digest(
                            String::from_utf8_lossy(data)
                                .replace("\r\n", "\n")
                                .as_bytes(),
                        )
            }
            None => armada_skipped(path),
        };
        let is_known = |path: &String| {
            chart.files().contains_key(path) || chart.ignores(path) || top.ignores(path)
        };
        let defaults = chart
            .files()
            .get("values.yaml")
            .map(|text| String::from_utf8_lossy(text));
        self.name == chart.name()
            && chart
                .files()
                .iter()
                .filter(|(path, _)| own(path))
                .all(|(path, data)| is_there(path, data))
            && self.files.keys().all(is_known)
            && same_text(&self.defaults, &defaults.unwrap_or_default())
            && self.subcharts.len() == chart.subcharts().len()
            && self
                .subcharts
                .iter()
                .zip(chart.subcharts())
                .all(|(own, subchart)| own.is_armadas(subchart, top))
    }
}

/// How a deployed revision compares. `is_ours` says that we wrote or adopted it.
pub(super) fn inputs(stored: &Stored, desired: &Desired, is_ours: bool) -> Result<Inputs> {
    let wanted = ChartNode::resolved(&desired.chart, &desired.values)?;
    let (sent, chart) = (&stored.outline, &*desired.chart);
    let outline = Outline::of(convert::whole(&wanted));
    let subcharts_render_differently = if sent.is(&outline) {
        false
    } else if sent.from_armada && sent.is_armadas(chart, chart) {
        wanted.is_reshaped()
    } else if same_values(&stored.values, &desired.values) || !wanted.is_reshaped() {
        return Ok(Inputs::ChartChanged);
    } else {
        // Values switch subcharts on and off.
        return Ok(Inputs::ValuesChanged);
    };
    Ok(if !same_values(&stored.values, &desired.values) {
        Inputs::ValuesChanged
    } else if sent.differs_in(&outline, |it| &it.version) && mentions(desired, ".Chart.Version")
        || sent.differs_in(&outline, |it| &it.app_version) && mentions(desired, ".Chart.AppVersion")
    {
        Inputs::ChartChanged
    } else if is_ours && !subcharts_render_differently {
        Inputs::Same
    } else {
        Inputs::Adoptable {
            subcharts_render_differently,
        }
    })
}

fn armada_skipped(path: &str) -> bool {
    let name = path.rsplit('/').next().unwrap_or(path);
    let folder = path.split_once('/').map_or("", |(folder, _)| folder);
    folder != "templates"
        && (["Chart.yaml", "values.yaml", "values.toml"].contains(&name)
            || folder.starts_with("templates")
            || folder.starts_with("charts"))
}

fn digest(data: &[u8]) -> [u8; 32] {
    Sha256::digest(data).into()
}

fn same_text(a: &str, b: &str) -> bool {
    a == b || table(b).is_ok_and(|b| same_values(a, &b))
}

fn same_values(text: &str, values: &Values) -> bool {
    let same = |read: Values| {
        read.len() == values.len()
            && read
                .iter()
                .all(|(key, a)| values.get(key).is_some_and(|b| same_value(a, b)))
    };
    table(text).is_ok_and(same)
}
