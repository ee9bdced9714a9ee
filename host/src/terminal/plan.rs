//! What `apply` would do: each release's diff, then a line per release.

use super::live::Size;
use super::style::{self, Style};
use super::summary::cleanup_text;
use super::table::{Table, optional, plain};
use engine::{Plan, PlannedChart, StepName};
use release::diff::Change;

/// Each step with its name, the words that follow its count, and its colour.
const STEPS: [(StepName, &str, &str, Style); 8] = [
    (StepName::Install, "install", "to install", Style::Green),
    (StepName::Upgrade, "upgrade", "to upgrade", Style::Yellow),
    (
        StepName::Reinstall,
        "reinstall",
        "to purge and install",
        Style::Red,
    ),
    (
        StepName::Settle,
        "settle",
        "to wait for and decide again",
        Style::Yellow,
    ),
    (StepName::Repair, "repair", "to repair", Style::Yellow),
    (StepName::Keep, "keep", "unchanged", Style::Plain),
    (StepName::Skip, "skip", "to skip", Style::Yellow),
    (
        StepName::Halt,
        "halt",
        "that would halt the run",
        Style::Red,
    ),
];

/// The result of `plan`.
pub fn plan(plan: &Plan, screen: Option<Size>, colour: bool) -> String {
    let mut text = String::new();
    let mut losses = String::new();
    let mut table = Table::new(["CHART", "RELEASE", "STEP", "REVISION", "REASON"]);
    for chart in &plan.charts {
        if has_section(chart) {
            text.push_str(&section(chart, colour));
        }
        let (reason, (style, step)) = match &chart.error {
            Some(error) if chart.step != StepName::Halt => (error.code.id, (Style::Red, "error")),
            _ => (chart.reason.as_str(), step(chart.step)),
        };
        table.row([
            plain(&chart.chart),
            plain(&chart.release),
            (style, step.into()),
            optional(chart.revision),
            plain(reason),
        ]);
        losses += &super::data::data_lines(&chart.data, &chart.release.to_string(), true, colour);
    }
    if let Some(screen) = screen {
        table.fit(screen.columns, &["RELEASE", "REVISION"]);
    }
    text.push_str(&table.render(colour));
    text.push_str(&cleanup_text(&plan.cleanup, true, colour));
    text.push_str(&format!(
        "\n{losses}{} {}\n",
        Style::Bold.on("Plan:", colour),
        totals(plan)
    ));
    text
}

pub(super) fn step(step: StepName) -> (Style, &'static str) {
    let known = STEPS.iter().find(|known| known.0 == step);
    known.map_or((Style::Plain, ""), |known| (known.3, known.1))
}

pub(super) fn totals(plan: &Plan) -> String {
    let sound = |chart: &&PlannedChart| chart.error.is_none() || chart.step == StepName::Halt;
    let sound = plan.charts.iter().filter(sound);
    let with = |step| sound.clone().filter(|chart| chart.step == step).count();
    let totals = style::tally(
        STEPS
            .iter()
            .map(|(step, _, words, _)| (with(*step), *words))
            .chain([
                (plan.cleanup.removed.len(), "to delete"),
                (plan.charts.len() - sound.clone().count(), "in error"),
            ]),
    );
    if totals.is_empty() {
        "no releases".to_owned()
    } else {
        totals
    }
}

pub(super) fn has_section(chart: &PlannedChart) -> bool {
    chart.writes
        || chart.tests
        || !(chart.actions.is_empty()
            && chart.commands.is_empty()
            && chart.drift.is_empty()
            && chart.crds.is_empty())
}

/// The version of the chart that would be written, after the present one if that differs.
pub(super) fn versions(chart: &PlannedChart) -> Option<String> {
    let new = chart.new_version.as_ref()?;
    Some(
        chart
            .old_version
            .as_ref()
            .filter(|old| *old != new)
            .map_or(new.clone(), |old| format!("{old} -> {new}")),
    )
}

pub(super) fn section(chart: &PlannedChart, colour: bool) -> String {
    let (style, step) = step(chart.step);
    let (step, name) = (style.on(step, colour), Style::Bold.on(&chart.chart, colour));
    let mut text = format!("{step} {name} ({}): {}\n", chart.release, chart.reason);
    text.extend(versions(chart).map(|versions| format!("  chart version {versions}\n")));
    text.extend(
        chart
            .commands
            .iter()
            .map(|command| format!("  runs the {command}\n")),
    );
    for crd in &chart.crds {
        text.push_str(&format!("  {crd}\n"));
    }
    for action in &chart.actions {
        text.push_str(&format!("  action {action}\n"));
    }
    if chart.tests {
        text.push_str("  runs the chart's tests\n");
    }
    for entry in &chart.drift {
        text.push_str(&format!("  live {}\n", style::one_line(&entry.to_string())));
    }
    if let Some(diff) = chart.writes.then_some(&chart.diff) {
        if !diff.values.is_empty() {
            text.push_str(&block("values", &diff.values, colour));
        }
        for object in &diff.objects {
            let namespace = object
                .namespace
                .as_ref()
                .filter(|own| **own != chart.release.namespace);
            let namespace = namespace
                .map(|own| format!(" in {own}"))
                .unwrap_or_default();
            let hook = if object.hook { "hook " } else { "" };
            let title =
                |change| format!("{hook}{}/{}{namespace} {change}", object.kind, object.name);
            text.push_str(&match object.change {
                Change::Added => block(&title("added"), &object.diff, colour),
                Change::Changed => block(&title("changed"), &object.diff, colour),
                Change::Removed => format!("  {}\n", Style::Red.on(&title("removed"), colour)),
                Change::Orphaned => format!(
                    "  {}\n",
                    title("leaves the release, and stays in the cluster")
                ),
            });
        }
        text.extend(
            diff.volatile
                .iter()
                .map(|line| format!("  differs on every render: {line}\n")),
        );
        match &diff.unreadable {
            Some(why) => text.push_str(&format!("  objects are not shown: {why}\n")),
            None if diff.objects.is_empty() && diff.volatile.is_empty() => {
                text.push_str("  no object changes\n")
            }
            None => {}
        }
    }
    text + "\n"
}

fn block(title: &str, diff: &str, colour: bool) -> String {
    let mut text = format!("  {}\n", Style::Bold.on(title, colour));
    for line in diff.lines() {
        let style = match line.chars().next() {
            Some('+') => Style::Green,
            Some('-') => Style::Red,
            Some('@') => Style::Cyan,
            _ => Style::Plain,
        };
        text.push_str(&format!("    {}\n", style.on(line, colour)));
    }
    text
}
