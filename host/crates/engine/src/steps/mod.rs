//! Operations on one release that the pipeline and the other commands share.

mod applied;
mod command;
mod restart;
mod rollback;
mod stored_manifest;
mod test;
mod uninstall;
mod wait;

pub use applied::{AppliedObjects, clear_residue};
pub use command::run_commands;
pub use restart::restart;
pub use rollback::RollbackPlan;
pub use test::test;
pub use uninstall::{UninstallPlan, delete_command};
pub use wait::{still_latest, wait};
