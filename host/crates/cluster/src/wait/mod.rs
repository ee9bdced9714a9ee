//! Pure readiness rules, and the engine that feeds them from watches.
//!
//! `plan` says which objects a chart waits for and `rules` when each is ready; neither does I/O.
//! `evaluate` applies both to what `view` shows of the cluster, and `monitor` repeats that at each change.

mod blocked;
mod engine;
mod evaluate;
mod evidence;
mod final_check;
mod history;
mod monitor;
mod plan;
mod readiness;
mod rules;
mod status;
mod stuck;
mod target;
mod verdict;
mod view;

pub use blocked::PendingRevision;
pub use engine::{Wait, WaitEngine, WaitOptions};
pub use readiness::Readiness;
pub use target::WaitTarget;
pub use verdict::{Judgement, Verdict, Waiters};
