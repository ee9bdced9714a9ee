//! Operations on one release that the pipeline and the other commands share.

mod history;
mod restart;
mod rollback;
mod test;
mod uninstall;
mod wait;

pub use history::{AppliedObjects, clear_residue, patch_ahead};
pub use restart::restart;
pub use rollback::roll_back;
pub use test::test;
pub use uninstall::{delete_command, uninstall};
pub use wait::{still_latest, wait};
