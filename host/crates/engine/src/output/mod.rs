//! What a run found, as plain data. Each result serialises to the JSON that the manual gives.

mod crd;
mod data;
mod drift;
mod mask;
mod plan;
mod status;
mod summary;
mod validation;

pub use crd::{CrdAction, CrdEntry};
pub use data::DataEntry;
pub use drift::{DriftEntry, DriftKind};
pub(crate) use mask::Mask;
pub use plan::{Plan, PlannedChart};
pub use status::{ChartStatus, ReleaseList, SiteStatus};
pub use summary::{ChartResult, Cleanup, Kept, Outcome, StepName, Summary};
pub use validation::validation;

/// The result of a run, by its command.
#[derive(Debug, serde::Serialize)]
#[serde(untagged)]
pub enum Output {
    /// Of `apply`, `test`, `delete` and `rollback`.
    Summary(Summary),
    Plan(Plan),
    Status(SiteStatus),
    Releases(ReleaseList),
}

impl Mask for Output {
    fn mask(&mut self, redactor: &diagnostics::Redactor) {
        match self {
            Self::Summary(summary) => summary.mask(redactor),
            Self::Plan(plan) => plan.mask(redactor),
            Self::Status(status) => status.mask(redactor),
            Self::Releases(releases) => releases.mask(redactor),
        }
    }
}
