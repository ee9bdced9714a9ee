//! Judges a plan's checks on what the stores hold now.

mod evaluator;
mod if_present;
mod own;
mod selected;

pub use evaluator::Evaluator;

use super::WaitTarget;
use super::plan::{CheckRole, WaitPlan};
use super::status::ObjectStatuses;
use diagnostics::{Result, code};

impl Evaluator {
    /// The error is `UNREACHABLE` while a store is out of touch.
    pub async fn evaluate(
        &mut self,
        plan: &WaitPlan,
        target: &WaitTarget,
    ) -> Result<ObjectStatuses> {
        for implied in [false, true] {
            let checks = plan
                .checks
                .iter()
                .filter(|it| it.criteria.implied == implied);
            let wanted = checks.map(|check| (&check.kind, &check.query));
            match self.view.prefetch(wanted.collect()).await {
                // The check that lacks the right says so.
                Err(error) if implied && error.code == code::cluster::FORBIDDEN => {}
                fetched => fetched?,
            }
        }
        let mut statuses = ObjectStatuses::default();
        // The release's own objects go first, since their pods then need no verdict of their own.
        for check in &plan.checks {
            match check.role {
                CheckRole::Own => self.own(check, target, &mut statuses).await?,
                CheckRole::IfPresent => self.if_present(check, &mut statuses).await?,
                CheckRole::Hook => self.hook(check, &mut statuses).await?,
                CheckRole::Selected { .. } => {}
            }
        }
        for check in &plan.checks {
            if let CheckRole::Selected { required } = check.role {
                self.selected(check, required, &mut statuses).await?;
            }
        }
        for kind in &plan.unserved {
            let why =
                "the cluster has no such type; `kubectl api-resources -o name` lists those it has";
            let status = self.absent(kind.clone(), why, &mut statuses);
            statuses.add(status);
        }
        Ok(statuses)
    }
}
