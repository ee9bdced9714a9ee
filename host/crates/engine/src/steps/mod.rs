//! Operations on one release that the pipeline and the other commands share.

mod command;
mod history;
mod restart;
mod rollback;
mod test;
mod uninstall;
mod wait;

pub use command::run_commands;
pub use history::{AppliedObjects, clear_residue};
pub use restart::restart;
pub use rollback::RollbackPlan;
pub use test::test;
pub use uninstall::{UninstallPlan, delete_command};
pub use wait::{still_latest, wait};
