//! The table that ends a run.

use std::time::Duration;

use super::data::data_lines;
use super::diagnostic::is_interruption;
use super::live::Size;
use super::style::{self, Style};
use super::table::{Table, optional, plain};
use engine::{ChartResult, Cleanup, Outcome, Summary};

/// A longer chain is shown by its slowest links.
const MAX_LINKS: usize = 6;
/// The characters that stand for the whole run.
const TIMELINE: usize = 20;

const INTERRUPTED: (&str, Style) = ("interrupted", Style::Yellow);
const OUTCOMES: [(Outcome, &str, Style); 11] = [
    (Outcome::Installed, "installed", Style::Green),
    (Outcome::Upgraded, "upgraded", Style::Green),
    (Outcome::Repaired, "repaired", Style::Green),
    (Outcome::RolledBack, "rolled back", Style::Yellow),
    (Outcome::Deleted, "deleted", Style::Yellow),
    (Outcome::Tested, "tested", Style::Green),
    (Outcome::Unchanged, "unchanged", Style::Plain),
    (Outcome::Skipped, "skipped", Style::Dim),
    (Outcome::Protected, "protected", Style::Yellow),
    (Outcome::Failed, "failed", Style::Red),
    (Outcome::NotStarted, "not started", Style::Dim),
];

/// The result of `apply`, `test`, `delete` or `rollback`, for a terminal of this size, or for a log.
pub fn text(summary: &Summary, screen: Option<Size>, colour: bool) -> String {
    let mut text = table(summary, screen, colour);
    for chart in &summary.charts {
        text += &data_lines(
            &chart.data,
            &chart.release.to_string(),
            summary.dry_run,
            colour,
        );
    }
    text.push_str(&cleanup_text(&summary.cleanup, summary.dry_run, colour));
    if !text.is_empty() {
        text = format!("\n{text}\n");
    }
    text + &chain(summary, colour) + &totals(summary, colour)
}

fn outcome(chart: &ChartResult) -> (&'static str, Style) {
    if chart.error.as_ref().is_some_and(is_interruption) {
        return INTERRUPTED;
    }
    let known = OUTCOMES.iter().find(|known| known.0 == chart.outcome);
    known.map_or(("", Style::Plain), |known| (known.1, known.2))
}

fn table(summary: &Summary, screen: Option<Size>, colour: bool) -> String {
    let mut table = Table::new([
        "CHART", "RELEASE", "OUTCOME", "REVISION", "TIME", "TIMELINE", "REASON",
    ]);
    // What changed or failed must not scroll away among hundreds of charts that did neither.
    let is_crowded = screen.is_some_and(|screen| summary.charts.len() > screen.rows);
    let has_timeline = screen.is_some() && summary.charts.len() > 1 && !summary.dry_run;
    let mut left_out = 0;
    for (at, chart) in summary.charts.iter().enumerate() {
        if is_crowded && matches!(chart.outcome, Outcome::Unchanged | Outcome::NotStarted) {
            left_out += 1;
            continue;
        }
        let (word, style) = outcome(chart);
        let purged = if chart.purged && chart.outcome != Outcome::Deleted {
            "purged, "
        } else {
            ""
        };
        let ran = chart.outcome != Outcome::NotStarted && !summary.dry_run;
        let time = ran.then(|| style::duration(chart.elapsed));
        let span = (ran && has_timeline).then(|| span(chart, summary.elapsed));
        let span_style = if summary.critical_path.contains(&at) {
            Style::Cyan
        } else {
            Style::Dim
        };
        let reason = match (&chart.error, chart.outcome) {
            (Some(error), _) if is_interruption(error) => "",
            (Some(error), _) => error.code.id,
            (None, Outcome::Unchanged) => "",
            (None, Outcome::Installed)
                if chart.revision.is_none_or(|n| n == 1) && !chart.purged =>
            {
                ""
            }
            (None, _) => &chart.reason,
        };
        table.row([
            plain(&chart.chart),
            plain(&chart.release),
            (style, format!("{purged}{word}")),
            optional(chart.revision),
            optional(time),
            (span_style, span.unwrap_or_default()),
            plain(reason),
        ]);
    }
    if let Some(screen) = screen {
        table.fit(
            screen.columns,
            &["RELEASE", "TIMELINE", "REVISION", "REASON"],
        );
    }
    let mut text = table.render(colour);
    if left_out > 0 && !text.is_empty() {
        let note = format!("and {left_out} unchanged or not started");
        text.push_str(&format!("{}\n", Style::Dim.on(&note, colour)));
    }
    text
}

/// A bar for the part of the run in which the chart was running.
fn span(chart: &ChartResult, whole: Duration) -> String {
    let cell = |time: Duration| (time.div_duration_f64(whole) * TIMELINE as f64).round() as usize;
    let from = cell(chart.started).min(TIMELINE - 1);
    let to = cell(chart.started.saturating_add(chart.elapsed)).clamp(from + 1, TIMELINE);
    " ".repeat(from) + &"━".repeat(to - from)
}

fn chain(summary: &Summary, colour: bool) -> String {
    let links: Vec<&ChartResult> = summary.critical_charts().collect();
    if summary.charts.len() < 2 || links.is_empty() || summary.dry_run {
        return String::new();
    }
    let mut slowest: Vec<usize> = (0..links.len()).collect();
    slowest.sort_by_key(|at| std::cmp::Reverse(links[*at].elapsed));
    slowest.truncate(MAX_LINKS);
    slowest.sort_unstable();
    let gap = |charts: usize| (charts > 0).then(|| format!("({charts} more)"));
    let mut parts = Vec::new();
    let mut next = 0;
    for at in slowest {
        parts.extend(gap(at - next));
        parts.push(format!(
            "{} {}",
            links[at].chart,
            style::duration(links[at].elapsed)
        ));
        next = at + 1;
    }
    parts.extend(gap(links.len() - next));
    format!(
        "{} {}\n",
        Style::Bold.on("Critical chain:", colour),
        parts.join(" → ")
    )
}

fn totals(summary: &Summary, colour: bool) -> String {
    let with = |word| {
        summary
            .charts
            .iter()
            .filter(|chart| outcome(chart).0 == word)
            .count()
    };
    let words = OUTCOMES.iter().map(|known| known.1).chain([INTERRUPTED.0]);
    let counts = words.map(|word| (with(word), word));
    let counts = style::tally(counts.chain([(summary.cleanup.removed.len(), "cleaned up")]));
    let counts = if counts.is_empty() {
        "no releases"
    } else {
        &counts
    };
    let time = style::duration(summary.elapsed);
    let (verdict, style) = match (summary.all_errors().next(), summary.dry_run) {
        (Some(_), false) if summary.all_errors().all(is_interruption) => {
            (format!("Interrupted after {time}:"), Style::Yellow)
        }
        (Some(_), false) => (format!("Failed after {time}:"), Style::Red),
        (Some(_), true) => (
            "Dry run failed, nothing was changed:".to_owned(),
            Style::Red,
        ),
        (None, false) => (format!("Done in {time}:"), Style::Green),
        (None, true) => ("Dry run, nothing was changed:".to_owned(), Style::Yellow),
    };
    format!("{} {counts}\n", style.on(&verdict, colour))
}

/// What cleanup has deleted, or would delete, and what it leaves.
pub(super) fn cleanup_text(cleanup: &Cleanup, is_planned: bool, colour: bool) -> String {
    let verb = Style::Red.on(
        if is_planned {
            "would delete"
        } else {
            "deleted"
        },
        colour,
    );
    let removed = cleanup
        .removed
        .iter()
        .map(|release| format!("Cleanup {verb} {release}\n"));
    let kept = cleanup.kept.iter().map(|kept| {
        format!(
            "Cleanup leaves {}: {}\n  to delete it: {}\n",
            kept.release, kept.reason, kept.command
        )
    });
    let text: String = removed
        .chain([data_lines(
            &cleanup.data,
            "those releases",
            is_planned,
            colour,
        )])
        .chain(kept)
        .collect();
    if text.is_empty() {
        text
    } else {
        format!("\n{text}")
    }
}
