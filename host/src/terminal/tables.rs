//! The results of `status` and `releases`.

use serde_json::json;

use super::Rendered;
use super::style::{self, Style};
use super::table::Table;
use engine::ChartStatus;
use release::{Release, Status};

/// Whether each chart's release is as the manifest wants it, and ready.
pub fn status(charts: &[ChartStatus], colour: bool) -> Rendered {
    let is_ready =
        |chart: &ChartStatus| chart.status == Some(Status::Deployed) && chart.not_ready.is_empty();
    let answer = |yes| {
        if yes {
            (Style::Green, "yes")
        } else {
            (Style::Red, "no")
        }
    };
    let mut table = Table::new([
        "CHART", "RELEASE", "STATUS", "REVISION", "MATCHES", "READY", "REASON",
    ]);
    let mut not_ready = String::new();
    for chart in charts {
        let status = chart
            .status
            .map_or("absent".to_owned(), |status| status.to_string());
        table.row([
            (Style::Plain, &chart.chart),
            (Style::Plain, &chart.release.to_string()),
            (chart.status.map_or(Style::Yellow, style), &status),
            (
                Style::Plain,
                &chart.revision.map(|n| n.to_string()).unwrap_or_default(),
            ),
            answer(chart.matches),
            answer(is_ready(chart)),
            (Style::Plain, &chart.reason),
        ]);
        for object in &chart.not_ready {
            not_ready.push_str(&format!(
                "  [{}] {}\n",
                chart.chart,
                style::one_line(object)
            ));
        }
    }
    let mut text = table.render(colour);
    if !not_ready.is_empty() {
        text.push_str(&format!(
            "\n{}\n{not_ready}",
            Style::Bold.on("Not ready:", colour)
        ));
    }
    let matching = charts.iter().filter(|chart| chart.matches).count();
    let ready = charts.iter().filter(|chart| is_ready(chart)).count();
    let all = style::count(charts.len(), "chart");
    text.push_str(&format!(
        "\n{all}: {matching} as in the manifest, {ready} ready\n"
    ));

    let chart = |chart: &ChartStatus| {
        let mut json = json!(chart);
        json["ready"] = is_ready(chart).into();
        json
    };
    let json = json!({
        "matches": matching == charts.len(),
        "ready": ready == charts.len(),
        "charts": charts.iter().map(chart).collect::<Vec<_>>(),
    });
    Rendered { text, json }
}

/// The latest revision of each release.
pub fn releases(releases: &[Release], colour: bool) -> Rendered {
    let mut releases: Vec<&Release> = releases.iter().collect();
    releases.sort_by_key(|release| &release.id);
    let mut table = Table::new([
        "NAMESPACE",
        "NAME",
        "STATUS",
        "REVISION",
        "SINCE",
        "MANIFEST",
    ]);
    let mut listed = Vec::new();
    for release in releases {
        let since = style::moment(release.since);
        let manifest = release
            .labels
            .owner
            .as_ref()
            .map(|owner| owner.manifest.as_str());
        table.row([
            (Style::Plain, &release.id.namespace),
            (Style::Plain, &release.id.name),
            (style(release.status), &release.status.to_string()),
            (Style::Plain, &release.revision.to_string()),
            (Style::Plain, &since),
            (Style::Plain, manifest.unwrap_or_default()),
        ]);
        listed.push(json!({
            "namespace": release.id.namespace,
            "name": release.id.name,
            "status": release.status,
            "revision": release.revision,
            "since": since,
            "manifest": manifest,
        }));
    }
    let text = if listed.is_empty() {
        "No releases\n".to_owned()
    } else {
        table.render(colour)
    };
    Rendered {
        text,
        json: json!({"releases": listed}),
    }
}

fn style(status: Status) -> Style {
    match status {
        Status::Deployed => Style::Green,
        Status::Failed => Style::Red,
        _ => Style::Yellow,
    }
}
