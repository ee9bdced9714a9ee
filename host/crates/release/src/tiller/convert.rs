//! Charts and values in the form that Tiller takes.

use std::fmt::Write;

use bytes::Bytes;
use serde_json::Value;

use super::hapi::chart as hapi;
use super::requirements::{ChartNode, text};
use crate::{Desired, inspect::templates};
use diagnostics::Result;
use manifest::{Values, Version, yaml};

pub(super) const TEMPLATES: &str = "templates/";
/// Defines Helm's names for templates that are sent under Armada's.
pub(super) const ALIASES: &str = "_armada-run-names.tpl";

/// The chart as the Helm 2 client would send it. A v1 document's templates lose `templates/` from
/// their names, as they did in Armada (armada/handlers/chartbuilder.py).
pub(super) fn chart(desired: &Desired) -> Result<hapi::Chart> {
    let mut chart = whole(&ChartNode::resolved(&desired.chart, &desired.values)?);
    if desired.version == Version::V1 {
        let uses_helms_names =
            |(_, text): &(&str, &str)| text.contains("BasePath") || text.contains(TEMPLATES);
        let mut aliases = String::new();
        shorten_names(&mut chart, "", &mut aliases);
        if templates(&desired.chart).iter().any(uses_helms_names) {
            chart.templates.push(template(ALIASES, aliases));
        }
    }
    Ok(chart)
}

/// Overrides, or a chart's merged defaults.
pub(super) fn config(values: &Values) -> hapi::Config {
    hapi::Config {
        raw: yaml::to_string(&Value::Object(values.clone())),
        ..hapi::Config::default()
    }
}

pub(super) fn template(name: &str, text: impl Into<Bytes>) -> hapi::Template {
    hapi::Template {
        name: name.to_owned(),
        data: text.into(),
    }
}

/// A chart with its subcharts, under Helm's names.
pub(super) fn whole(node: &ChartNode<'_>) -> hapi::Chart {
    let mut chart = hapi::Chart {
        metadata: Some(metadata(&node.name, node.chart.metadata())),
        dependencies: node.subcharts.iter().map(whole).collect(),
        values: node.merged_defaults().map(config),
        ..hapi::Chart::default()
    };
    for (path, data) in node.chart.files() {
        match path.as_str() {
            "Chart.yaml" => {}
            "values.yaml" => {
                let raw = || String::from_utf8_lossy(data).into_owned();
                chart.values.get_or_insert_with(|| hapi::Config {
                    raw: raw(),
                    ..hapi::Config::default()
                });
            }
            _ if path.starts_with(TEMPLATES) => chart.templates.push(template(path, data.clone())),
            _ => chart.files.push(hapi::File {
                path: path.clone(),
                data: data.clone(),
            }),
        }
    }
    chart
}

fn shorten_names(chart: &mut hapi::Chart, parents: &str, aliases: &mut String) {
    let name = chart
        .metadata
        .as_ref()
        .map_or("", |metadata| &metadata.name);
    let folder = format!("{parents}{name}/");
    for template in &mut chart.templates {
        let long = format!("{folder}{}", template.name);
        template.name = template.name.replacen(TEMPLATES, "", 1);
        let short = format!("{folder}{}", template.name);
        let (long, short) = (Value::from(long), Value::from(short));
        let _ = writeln!(
            aliases,
            "{{{{ define {long} }}}}{{{{ template {short} . }}}}{{{{ end }}}}"
        );
    }
    for subchart in &mut chart.dependencies {
        shorten_names(subchart, &format!("{folder}charts/"), aliases);
    }
}

fn metadata(name: &str, file: &Value) -> hapi::Metadata {
    let field = |key: &str| text(&file[key]);
    let items = |key: &str| file[key].as_array().into_iter().flatten();
    let maintainer = |entry: &Value| hapi::Maintainer {
        name: text(&entry["name"]),
        email: text(&entry["email"]),
        url: text(&entry["url"]),
    };
    let annotations = file["annotations"].as_object().into_iter().flatten();
    hapi::Metadata {
        name: name.to_owned(),
        home: field("home"),
        sources: items("sources").map(text).collect(),
        version: field("version"),
        description: field("description"),
        keywords: items("keywords").map(text).collect(),
        maintainers: items("maintainers").map(maintainer).collect(),
        engine: field("engine"),
        icon: field("icon"),
        // Armada never sent one, which is how its releases are told from ours.
        api_version: "v1".into(),
        condition: field("condition"),
        tags: field("tags"),
        app_version: field("appVersion"),
        deprecated: file["deprecated"] == true,
        tiller_version: field("tillerVersion"),
        annotations: annotations
            .map(|(key, value)| (key.clone(), text(value)))
            .collect(),
        kube_version: field("kubeVersion"),
    }
}
