//! The pipeline's first stage: a selected chart, and the release that it asks for.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use cluster::{KubeObject, locked};
use diagnostics::Redactor;
use fetch::source::Fetched;
use manifest::ChartDocument;
use release::{Content, Desired, Release, ReleaseId, Status};

use crate::output::ChartResult;
use crate::values::ChartValues;

/// A selected chart, with the release that it asks for.
pub struct Target {
    pub chart: Arc<ChartDocument>,
    pub desired: Desired,
    /// The items of `values_from`. `desired` has only those that have been read.
    pub values: ChartValues,
    pub timeout: Duration,
    /// Its result for as long as it has not started.
    pub result: ChartResult,
    /// A render from before the first write, with the revision and status that it follows.
    render: Mutex<Option<Render>>,
    crd_names: OnceLock<BTreeSet<String>>,
}

type Render = (Option<(u32, Status)>, Arc<Content>);

impl Target {
    pub fn keep_render(&self, over: Option<&Release>, content: impl Into<Arc<Content>>) {
        *locked(&self.render) = Some((
            over.map(|over| (over.revision, over.status)),
            content.into(),
        ));
    }

    /// The render that was kept, if the release is still as it was then.
    pub fn take_render(&self, over: Option<&Release>) -> Option<Arc<Content>> {
        let (then, content) = locked(&self.render).take()?;
        (then == over.map(|over| (over.revision, over.status))).then_some(content)
    }

    /// The names of the CRDs in its `crds/` folders.
    pub fn crd_names(&self) -> &BTreeSet<String> {
        let shipped = || release::crds::shipped(&self.desired, &diagnostics::Events::silent());
        self.crd_names
            .get_or_init(|| shipped().iter().map(|crd| crd.name().to_owned()).collect())
    }

    /// The same chart with other values.
    pub fn with_values(&self, values: ChartValues, redactor: &Redactor) -> Self {
        let chart = values.merged_into(&self.chart, redactor);
        Self {
            desired: Desired {
                values: chart.values.clone(),
                ..self.desired.clone()
            },
            chart,
            values,
            timeout: self.timeout,
            result: self.result.clone(),
            render: Mutex::default(),
            crd_names: OnceLock::new(),
        }
    }

    pub fn new(
        chart: &Arc<ChartDocument>,
        group: &str,
        fetched: Fetched,
        timeout: Option<Duration>,
    ) -> Self {
        let timeout = timeout.unwrap_or(chart.timeout);
        Self {
            chart: Arc::clone(chart),
            desired: Desired {
                id: ReleaseId::of(chart),
                chart: fetched.chart,
                values: Arc::clone(&chart.values),
                version: chart.version,
            },
            values: ChartValues::default(),
            timeout,
            render: Mutex::default(),
            crd_names: OnceLock::new(),
            result: ChartResult {
                download: fetched.elapsed,
                timeout,
                ..ChartResult::new(chart, group)
            },
        }
    }
}
