//! Operations on one release that the pipeline and the other commands share.

mod history;
mod restart;
mod rollback;
mod test;
mod uninstall;
mod wait;

pub use history::{AppliedObjects, clear_residue, patch_ahead};
pub use restart::restart;
pub use rollback::RollbackPlan;
pub use test::test;
pub use uninstall::{UninstallPlan, delete_command};
pub use wait::{still_latest, wait};
