//! Each command's result as text.

use engine::{LockChange, LockReport, Output, RenderedRelease};
use manifest::yaml;
use serde_json::Value;

use super::live::Size;
use super::style::count;
use super::{listings, plan, summary};

/// `screen` is the size of the terminal, if it goes to one.
pub fn output(output: &Output, screen: Option<Size>, colour: bool) -> String {
    match output {
        Output::Summary(result) => summary::text(result, screen, colour),
        Output::Plan(result) => plan::plan(result, screen, colour),
        Output::Status(status) => listings::status(status, colour),
        Output::Releases(list) => listings::releases(list, colour),
        Output::History(history) => listings::history(history, colour),
        Output::Rendered(rendered) => rendered.releases.iter().map(objects).collect(),
        Output::Lock(report) => lock(report),
        Output::Validation(result) => validation(result),
    }
}

/// A release's objects as a YAML stream.
pub fn objects(
    RenderedRelease {
        release, objects, ..
    }: &RenderedRelease,
) -> String {
    objects
        .iter()
        .map(|object| format!("---\n# Release: {release}\n{}", yaml::to_string(object)))
        .collect()
}

fn lock(report: &LockReport) -> String {
    let line = |change: &LockChange| {
        let what = match (&change.from, &change.to) {
            (Some(from), Some(to)) => format!("{from} -> {to}"),
            (None, Some(to)) => format!("locked at {to}"),
            (_, None) => "no longer used".into(),
        };
        format!(
            "{} ({}): {what}\n",
            change.charts.join(", "),
            change.location
        )
    };
    let moved = if report.changes.is_empty() {
        ", and nothing moved"
    } else {
        ""
    };
    String::from_iter(report.changes.iter().map(line))
        + &format!(
            "{} has {}{moved}.\n",
            report.files.join(", "),
            count(report.sources, "source")
        )
}

/// The result of `validate`. It takes JSON, so that it serves for the answer of `--api` too.
pub fn validation(result: &Value) -> String {
    let verdict = |manifest: &Value| {
        let size =
            |key: &str, noun| count(manifest[key].as_u64().unwrap_or_default() as usize, noun);
        let environment = manifest["environment"]
            .as_str()
            .map(|name| format!(" in environment {name}"))
            .unwrap_or_default();
        let name = manifest["name"].as_str().unwrap_or_default();
        format!(
            "Manifest {name} is valid{environment}: {} in {}.\n",
            size("charts", "chart"),
            size("groups", "group")
        )
    };
    match result["manifests"].as_array().filter(|it| !it.is_empty()) {
        Some(manifests) => manifests.iter().map(verdict).collect(),
        None => "The documents are valid.\n".into(),
    }
}
