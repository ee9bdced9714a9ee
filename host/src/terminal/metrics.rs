//! Armada's Prometheus metrics (its `handlers/metrics.py`), in the text format.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::Duration;

use diagnostics::{Error, Phase, Result, code};
use engine::{ChartResult, Outcome, StepName, Summary};

/// The default buckets of Python's client, which dashboards made for Armada expect.
const BUCKETS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0,
];

/// Writes the metrics of a run. A regular file is replaced in one step, as collectors require.
pub fn write_metrics(path: &Path, summary: &Summary) -> Result<()> {
    replace(path, &render(summary)).map_err(|error| {
        let message = format!("cannot write metrics to {}: {error}", path.display());
        Error::new(code::output::METRICS, message)
            .hint("give --metrics-output a file in a writable folder with room to spare")
    })
}

fn replace(path: &Path, text: &str) -> io::Result<()> {
    let existing = path.symlink_metadata().ok();
    let folder = path
        .parent()
        .filter(|_| existing.as_ref().is_none_or(|file| file.is_file()));
    // A device, a pipe or a link is written through, and so is a file in a folder closed to us.
    let Some(Ok(mut file)) = folder.map(tempfile::NamedTempFile::new_in) else {
        return std::fs::write(path, text);
    };
    file.write_all(text.as_bytes())?;
    let mode = existing.map_or(PermissionsExt::from_mode(0o644), |file| file.permissions());
    file.as_file().set_permissions(mode)?;
    file.persist(path)?;
    Ok(())
}

pub(super) fn render(summary: &Summary) -> String {
    let mut metrics = Metrics::default();
    let manifest = label("manifest", &summary.manifest);
    let failed = summary.all_errors().next().is_some();
    metrics.attempt("apply", &manifest, summary.elapsed, failed);
    for chart in &summary.charts {
        let labels = format!("{},{manifest}", label("chart", &chart.chart));
        metrics.attempt("chart_download", &labels, chart.download, false);
        if chart.outcome != Outcome::NotStarted {
            metrics.chart(chart, &labels);
        }
    }
    metrics.families.into_values().collect()
}

/// The text of each family, by name: the format wants a family's samples together.
#[derive(Default)]
struct Metrics {
    families: BTreeMap<String, String>,
}

impl Metrics {
    fn chart(&mut self, chart: &ChartResult, labels: &str) {
        let spent = |wanted: fn(Phase) -> bool| {
            let phases = chart.phases.iter().filter(|(phase, _)| wanted(*phase));
            phases
                .map(|(_, time)| *time)
                .reduce(Duration::saturating_add)
        };
        let mut phases = chart.phases.iter().map(|(phase, _)| *phase);
        let last = phases.clone().next_back();
        let tests_failed = chart.error.is_some() && phases.any(|phase| phase == Phase::Testing);
        let purge_failed = chart.error.is_some() && last.is_some_and(is_deletion);

        self.attempt("chart_handle", labels, chart.elapsed, chart.error.is_some());
        let help = "Charts that were running when this one began.";
        self.histogram(
            "chart_handle_concurrency_count",
            help,
            labels,
            chart.concurrency as f64,
        );
        if let Some(time) = spent(is_deletion) {
            self.attempt("chart_delete", labels, time, purge_failed);
        }
        let action = match chart.step {
            Some(StepName::Install | StepName::Reinstall) => Some("install"),
            Some(StepName::Upgrade) => Some("upgrade"),
            Some(StepName::Keep | StepName::Repair) => Some("noop"),
            Some(StepName::Settle | StepName::Skip | StepName::Halt) | None => None,
        };
        if let Some(action) = action.filter(|_| !purge_failed) {
            let labels = format!("{},{labels}", label("action", action));
            let time = spent(is_deployment).unwrap_or_default();
            self.attempt(
                "chart_deploy",
                &labels,
                time,
                chart.error.is_some() && !tests_failed,
            );
            self.timeout("chart_deploy", &labels, time, chart.timeout);
        }
        if let Some(time) = spent(|phase| phase == Phase::Testing) {
            self.attempt("chart_test", labels, time, tests_failed);
            self.timeout("chart_test", labels, time, chart.test_timeout);
        }
    }

    fn attempt(&mut self, action: &str, labels: &str, time: Duration, failed: bool) {
        for (name, kind, help, value) in [
            ("attempt_total", "counter", "Attempts.", 1),
            (
                "failure_total",
                "counter",
                "Attempts that failed.",
                u8::from(failed),
            ),
            ("attempt_inprogress", "gauge", "Attempts under way.", 0),
        ] {
            let name = format!("armada_{action}_{name}");
            self.family(&name, kind, help)
                .push_str(&format!("{name}{{{labels}}} {value}\n"));
        }
        let name = format!("{action}_duration_seconds");
        self.histogram(&name, "Time taken.", labels, time.as_secs_f64());
    }

    fn timeout(&mut self, action: &str, labels: &str, time: Duration, timeout: Duration) {
        let name = format!("{action}_timeout_duration_seconds");
        self.histogram(&name, "Time allowed.", labels, timeout.as_secs_f64());
        if !timeout.is_zero() {
            let name = format!("{action}_timeout_usage_ratio");
            self.histogram(
                &name,
                "Time taken over time allowed.",
                labels,
                time.div_duration_f64(timeout),
            );
        }
    }

    /// A histogram of one observation.
    fn histogram(&mut self, name: &str, help: &str, labels: &str, value: f64) {
        let name = format!("armada_{name}");
        let text = self.family(&name, "histogram", help);
        for bound in BUCKETS {
            let within = u8::from(value <= bound);
            text.push_str(&format!(
                "{name}_bucket{{{labels},le=\"{bound:?}\"}} {within}\n"
            ));
        }
        text.push_str(&format!("{name}_bucket{{{labels},le=\"+Inf\"}} 1\n"));
        text.push_str(&format!(
            "{name}_count{{{labels}}} 1\n{name}_sum{{{labels}}} {value}\n"
        ));
    }

    fn family(&mut self, name: &str, kind: &str, help: &str) -> &mut String {
        let family = self.families.entry(name.to_owned());
        family.or_insert_with(|| format!("# HELP {name} {help}\n# TYPE {name} {kind}\n"))
    }
}

fn is_deletion(phase: Phase) -> bool {
    matches!(phase, Phase::Purging | Phase::Deleting)
}

fn is_deployment(phase: Phase) -> bool {
    use Phase::{Installing, PostActions, PreActions, Upgrading, Waiting};
    matches!(
        phase,
        PreActions | Installing | Upgrading | Waiting | PostActions
    )
}

fn label(name: &str, value: &str) -> String {
    let value = value
        .replace('\\', r"\\")
        .replace('"', "\\\"")
        .replace('\n', r"\n");
    format!("{name}=\"{value}\"")
}
