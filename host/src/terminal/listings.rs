//! The results of `status`, `releases` and `history`.

use super::style::{self, Style};
use super::table::{Table, optional, plain};
use engine::{History, ReleaseList, SiteStatus};
use release::Status;

/// Whether each chart's release is as the site wants it, and ready.
pub fn status(
    SiteStatus {
        charts, dropped, ..
    }: &SiteStatus,
    colour: bool,
) -> String {
    let answer = |yes| match yes {
        true => (Style::Green, "yes".to_owned()),
        false => (Style::Red, "no".to_owned()),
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
            plain(&chart.chart),
            plain(&chart.release),
            (chart.status.map_or(Style::Yellow, style), status),
            optional(chart.revision),
            answer(chart.matches),
            answer(chart.ready),
            plain(&chart.reason),
        ]);
        for object in &chart.not_ready {
            not_ready += &format!("  [{}] {}\n", chart.chart, style::one_line(object));
        }
    }
    let mut text = table.render(colour);
    if !not_ready.is_empty() {
        text += &format!("\n{}\n{not_ready}", Style::Bold.on("Not ready:", colour));
    }
    let drift = charts.iter().flat_map(|chart| {
        let line = |entry: &engine::DriftEntry| {
            format!(
                "  [{}] {}\n",
                chart.chart,
                style::one_line(&entry.to_string())
            )
        };
        chart.drift.iter().map(line)
    });
    if let drift @ [_, ..] = Vec::from_iter(drift).as_slice() {
        text.push_str(&format!(
            "\n{}\n{}",
            Style::Bold.on("Live objects:", colour),
            drift.concat()
        ));
    }
    for kept in dropped {
        text += &format!(
            "\n{} is still installed: {}\n  to delete it: {}\n",
            kept.release, kept.reason, kept.command
        );
    }
    let matching = charts.iter().filter(|chart| chart.matches).count();
    let ready = charts.iter().filter(|chart| chart.ready).count();
    let all = style::count(charts.len(), "chart");
    text + &format!("\n{all}: {matching} as in the site, {ready} ready\n")
}

/// The latest revision of each release.
pub fn releases(list: &ReleaseList, colour: bool) -> String {
    if list.releases.is_empty() {
        return "No releases\n".to_owned();
    }
    let mut table = Table::new([
        "NAMESPACE",
        "NAME",
        "STATUS",
        "REVISION",
        "SINCE",
        "MANIFEST",
    ]);
    for release in &list.releases {
        table.row([
            plain(&release.id.namespace),
            plain(&release.id.name),
            (style(release.status), release.status.to_string()),
            plain(release.revision),
            plain(&release.since),
            optional(release.manifest.as_ref()),
        ]);
    }
    table.render(colour)
}

pub fn history(history: &History, colour: bool) -> String {
    let mut table = Table::new([
        "REVISION",
        "SINCE",
        "STATUS",
        "CHART",
        "VERSION",
        "DESCRIPTION",
    ]);
    for entry in &history.revisions {
        table.row([
            plain(entry.revision),
            plain(&entry.since),
            (style(entry.status), entry.status.to_string()),
            plain(&entry.chart),
            plain(&entry.chart_version),
            plain(&entry.description),
        ]);
    }
    table.render(colour)
}

fn style(status: Status) -> Style {
    match status {
        Status::Deployed => Style::Green,
        Status::Failed => Style::Red,
        _ => Style::Yellow,
    }
}
