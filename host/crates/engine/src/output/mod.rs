//! What a run found, as plain data. Each result serialises to the JSON that the manual gives.

mod crd;
mod data;
mod drift;
mod lock;
mod mask;
mod plan;
mod render;
mod status;
mod summary;
mod validation;

pub use crd::{CrdAction, CrdEntry};
pub use data::DataEntry;
pub use drift::{DriftEntry, DriftKind};
pub use lock::{LockChange, LockReport};
pub(crate) use mask::Mask;
pub use plan::{Plan, PlannedChart};
pub use render::{Rendered, RenderedRelease};
pub use status::{ChartStatus, History, HistoryEntry, ReleaseList, SiteStatus};
pub use summary::{ChartResult, Cleanup, Kept, Outcome, StepName, Summary};
pub(crate) use validation::validation;

/// The result of a run, by its command.
#[derive(Debug, serde::Serialize)]
#[serde(untagged)]
pub enum Output {
    /// Of `apply`, `test`, `delete` and `rollback`.
    Summary(Summary),
    Plan(Plan),
    Status(SiteStatus),
    Releases(ReleaseList),
    History(History),
    Rendered(Rendered),
    Lock(LockReport),
    Validation(serde_json::Value),
}

impl Mask for Output {
    fn mask(&mut self, redactor: &diagnostics::Redactor) {
        match self {
            Self::Summary(summary) => summary.mask(redactor),
            Self::Plan(plan) => plan.mask(redactor),
            Self::Status(status) => status.mask(redactor),
            Self::Releases(releases) => releases.mask(redactor),
            Self::History(history) => history.mask(redactor),
            Self::Rendered(rendered) => rendered.mask(redactor),
            Self::Lock(report) => report.mask(redactor),
            Self::Validation(result) => redactor.json(result),
        }
    }
}
