//! A plan as a pull request's comment. All text of users and clusters stands in code, where
//! Markdown, HTML and mentions have no effect.

use engine::{Plan, PlannedChart, StepName};

use super::plan::{has_section, section, step, totals, versions};
use super::summary::cleanup_text;

/// GitHub takes 65,536 characters. The rest is room for whatever a job adds.
const MAX_BYTES: usize = 60_000;

pub fn plan_markdown(plan: &Plan) -> String {
    let mut text = format!("### Plan for {}: {}\n", code(&plan.manifest), totals(plan));
    let charts = Vec::from_iter(
        plan.charts
            .iter()
            .filter(|chart| chart.step != StepName::Keep || has_section(chart)),
    );
    let losses = plan
        .charts
        .iter()
        .map(|chart| super::data::data_lines(&chart.data, &chart.release.to_string(), true, false));
    let errors = plan.charts.iter().filter_map(|chart| {
        Some(format!(
            "error: chart `{}`: {}\n",
            chart.chart,
            chart.error.as_ref()?
        ))
    });
    let notices = String::from_iter(errors.chain(losses))
        + cleanup_text(&plan.cleanup, true, false).trim_start();

    // What matters most comes first, since the end may not fit.
    let mut parts =
        Vec::from_iter((!notices.is_empty()).then(|| fenced(cut(&notices, MAX_BYTES / 2), "text")));
    parts.extend((!charts.is_empty()).then(|| {
        "\n| Chart | Release | Step | Version | Reason |\n|---|---|---|---|---|\n".to_owned()
    }));
    parts.extend(charts.iter().map(|chart| row(chart)));
    parts.extend(
        charts
            .iter()
            .filter(|chart| has_section(chart))
            .map(|chart| details(chart)),
    );
    let mut left_out = 0;
    for part in parts {
        match text.len() + part.len() < MAX_BYTES {
            true => text += &part,
            false => left_out += 1,
        }
    }
    if left_out > 0 {
        text += &format!(
            "\n{left_out} more rows or diffs did not fit. Run `armada-run plan` for all of them.\n"
        );
    }
    text
}

fn row(chart: &PlannedChart) -> String {
    let cell = |text: &str| code(text).replace('|', "\\|");
    let step = if chart.error.is_some() {
        "**error**"
    } else {
        step(chart.step).1
    };
    let versions = versions(chart).map(|text| cell(&text)).unwrap_or_default();
    format!(
        "| {} | {} | {step} | {versions} | {} |\n",
        cell(&chart.chart),
        cell(&chart.release.to_string()),
        cell(&chart.reason)
    )
}

fn details(chart: &PlannedChart) -> String {
    // A diff is coloured only if its signs start their lines.
    let section = section(chart, false);
    let lines = section
        .trim_end()
        .lines()
        .map(|line| line.strip_prefix("    ").unwrap_or(line));
    let text = Vec::from_iter(lines).join("\n") + "\n";
    let fitting = cut(&text, MAX_BYTES / 3);
    let rest = if fitting.len() < text.len() {
        "\nThe rest of this diff did not fit.\n"
    } else {
        ""
    };
    format!(
        "\n<details><summary>\n\n{}\n\n</summary>\n{}{rest}\n</details>\n",
        code(&chart.chart),
        fenced(fitting, "diff")
    )
}

/// The whole lines that fit in `bytes`.
fn cut(text: &str, bytes: usize) -> &str {
    let start = &text[..text.floor_char_boundary(bytes)];
    &start[..start.rfind('\n').map_or(0, |end| end + 1)]
}

/// More backticks than any run of them in `text`.
fn delimiter(text: &str, least: usize) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let (ticks, space) = (
        delimiter(text, 1),
        if text.contains('`') || text.is_empty() {
            " "
        } else {
            ""
        },
    );
    format!(
        "{ticks}{space}{}{space}{ticks}",
        text.replace(['\n', '\r'], " ")
    )
}

fn fenced(lines: &str, language: &str) -> String {
    let fence = delimiter(lines, 3);
    format!("\n{fence}{language}\n{lines}{fence}\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_leave_its_code() {
        assert_eq!(code("a `b`\n@team"), "`` a `b` @team ``");
        assert_eq!(fenced("```\n<b>\n", "diff"), "\n````diff\n```\n<b>\n````\n");
        let chart = PlannedChart {
            chart: "a|b".into(),
            reason: "why".into(),
            step: StepName::Install,
            ..PlannedChart::default()
        };
        assert_eq!(row(&chart), "| `a\\|b` | `/` | install |  | `why` |\n");
    }

    #[test]
    fn a_long_plan_fits_a_comment() {
        let chart = |_| PlannedChart {
            step: StepName::Upgrade,
            actions: vec!["x".repeat(99); 400],
            ..PlannedChart::default()
        };
        let text = plan_markdown(&Plan {
            charts: (0..50).map(chart).collect(),
            ..Plan::default()
        });
        assert!(text.len() < 65_536 && text.ends_with("for all of them.\n"));
        assert_eq!(text.matches("| upgrade |").count(), 50);
    }
}
