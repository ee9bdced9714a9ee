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
    metadata: hapi::Metadata,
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
            name: metadata.name.clone(),
            from_armada: metadata.api_version.is_empty(),
            metadata,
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

    /// The fields of `.Chart` that differ, in this chart or in a subchart.
    fn changed_fields(&self, other: &Self) -> Vec<&'static str> {
        let (a, b) = (&self.metadata, &other.metadata);
        let own = [
            ("Annotations", a.annotations != b.annotations),
            ("AppVersion", a.app_version != b.app_version),
            ("Deprecated", a.deprecated != b.deprecated),
            ("Description", a.description != b.description),
            ("Home", a.home != b.home),
            ("Icon", a.icon != b.icon),
            ("Keywords", a.keywords != b.keywords),
            ("KubeVersion", a.kube_version != b.kube_version),
            ("Maintainers", a.maintainers != b.maintainers),
            ("Sources", a.sources != b.sources),
            ("Version", a.version != b.version),
        ];
        let own = own.into_iter().filter(|it| it.1).map(|it| it.0);
        let pairs = self.subcharts.iter().zip(&other.subcharts);
        own.chain(pairs.flat_map(|(own, other)| own.changed_fields(other)))
            .collect()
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
    // Armada left out most fields, so for its releases only a template that names one counts.
    let is_used = |field: &str| {
        mentions(desired, &format!(".Chart.{field}"))
            || passes_on_chart(desired) && (field == "Version" || !sent.from_armada)
    };
    Ok(if !same_values(&stored.values, &desired.values) {
        Inputs::ValuesChanged
    } else if sent.changed_fields(&outline).into_iter().any(is_used) {
        Inputs::ChartChanged
    } else if is_ours && !subcharts_render_differently {
        Inputs::Same
    } else {
        Inputs::Adoptable {
            subcharts_render_differently,
        }
    })
}

/// Whether a template takes `.Chart` as a whole, as `with .Chart` and `toYaml .Chart` do.
fn passes_on_chart(desired: &Desired) -> bool {
    let ends = [" ", "}", ")", "|", "\n"];
    ends.iter()
        .any(|end| mentions(desired, &format!(".Chart{end}")))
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
