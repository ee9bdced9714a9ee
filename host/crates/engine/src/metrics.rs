//! Armada's Prometheus metrics (its `handlers/metrics.py`).

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use diagnostics::{Error, Phase};
use fetch::locked;
use prometheus::core::{Collector, MetricVec, MetricVecBuilder};
use prometheus::{
    HistogramOpts, HistogramVec, IntCounterVec, IntGauge, IntGaugeVec, Opts, Registry, TextEncoder,
};

use crate::output::{ChartResult, Outcome, StepName, Summary};

/// The default buckets of Python's client, which dashboards made for Armada expect.
const BUCKETS: [f64; 14] = [
    0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1.0, 2.5, 5.0, 7.5, 10.0,
];

type Labels<'a> = [(&'a str, &'a str)];
type Families<F> = Mutex<HashMap<String, F>>;

/// The sum of all the runs that it has been told of.
#[derive(Default)]
pub struct Metrics {
    registry: Registry,
    counters: Families<IntCounterVec>,
    gauges: Families<IntGaugeVec>,
    histograms: Families<HistogramVec>,
}

/// An apply that counts as under way until this is dropped.
pub struct Attempt<'a> {
    metrics: &'a Metrics,
    in_progress: Option<IntGauge>,
    began: Instant,
}

impl Attempt<'_> {
    /// Records how it ended.
    pub fn finish(self, ended: &Result<Summary, Vec<Error>>) {
        match ended {
            Ok(summary) => self.metrics.record(summary),
            Err(_) => {
                self.metrics
                    .attempt("apply", &[("manifest", "")], self.began.elapsed(), true)
            }
        }
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.in_progress.iter().for_each(IntGauge::dec);
    }
}

impl Metrics {
    /// Counts an apply as under way. `target` is its Manifest's name, if that is known yet.
    pub fn begin(&self, target: &str) -> Attempt<'_> {
        let in_progress = self
            .in_progress("apply", &[("manifest", target)])
            .inspect(IntGauge::inc);
        Attempt {
            metrics: self,
            in_progress,
            began: Instant::now(),
        }
    }

    /// Adds an apply that has ended.
    pub fn record(&self, summary: &Summary) {
        let manifest = ("manifest", summary.manifest.as_str());
        let failed = summary.all_errors().next().is_some();
        self.attempt("apply", &[manifest], summary.elapsed, failed);
        for chart in &summary.charts {
            let labels = [manifest, ("chart", &chart.chart)];
            self.attempt("chart_download", &labels, chart.download, false);
            if chart.outcome != Outcome::NotStarted {
                self.chart(chart, &labels);
            }
        }
    }

    /// Prometheus' text format.
    pub fn text(&self) -> String {
        let text = TextEncoder::new()
            .encode_to_string(&self.registry.gather())
            .unwrap_or_default();
        // Python writes a whole bound as `1.0`, and dashboards select buckets by that text.
        let whole = BUCKETS.iter().filter(|bound| bound.fract() == 0.0);
        whole.fold(text, |text, bound| {
            text.replace(
                &format!(",le=\"{bound}\"}}"),
                &format!(",le=\"{bound:?}\"}}"),
            )
        })
    }

    fn chart(&self, chart: &ChartResult, labels: &Labels) {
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
            let labels = [labels, &[("action", action)]].concat();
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

    fn attempt(&self, action: &str, labels: &Labels, time: Duration, failed: bool) {
        for (name, help, count) in [
            ("attempt_total", "Attempts.", 1),
            ("failure_total", "Attempts that failed.", failed.into()),
        ] {
            let name = format!("{action}_{name}");
            if let Some(counter) =
                self.series(&self.counters, IntCounterVec::new, &name, help, labels)
            {
                counter.inc_by(count);
            }
        }
        self.in_progress(action, labels);
        let name = format!("{action}_duration_seconds");
        self.histogram(&name, "Time taken.", labels, time.as_secs_f64());
    }

    fn in_progress(&self, action: &str, labels: &Labels) -> Option<IntGauge> {
        let name = format!("{action}_attempt_inprogress");
        self.series(
            &self.gauges,
            IntGaugeVec::new,
            &name,
            "Attempts under way.",
            labels,
        )
    }

    fn timeout(&self, action: &str, labels: &Labels, time: Duration, timeout: Duration) {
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

    fn histogram(&self, name: &str, help: &str, labels: &Labels, value: f64) {
        let new = |options, keys: &[&str]| {
            HistogramVec::new(HistogramOpts::from(options).buckets(BUCKETS.into()), keys)
        };
        if let Some(histogram) = self.series(&self.histograms, new, name, help, labels) {
            histogram.observe(value);
        }
    }

    /// One series of a family, which is registered at its first use. `None` for a malformed name.
    fn series<B: MetricVecBuilder + 'static>(
        &self,
        families: &Families<MetricVec<B>>,
        new: impl Fn(Opts, &[&str]) -> prometheus::Result<MetricVec<B>>,
        name: &str,
        help: &str,
        labels: &Labels,
    ) -> Option<B::M> {
        let (keys, values): (Vec<_>, Vec<_>) = labels.iter().copied().unzip();
        let mut families = locked(families);
        if !families.contains_key(name) {
            let family = new(Opts::new(name, help).namespace("armada"), &keys).ok()?;
            self.registry
                .register(Box::new(family.clone()) as Box<dyn Collector>)
                .ok()?;
            families.insert(name.to_owned(), family);
        }
        families
            .get(name)?
            .get_metric_with_label_values(&values)
            .ok()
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
