//! What every command is given, and what it gives back.

use std::path::PathBuf;

use tokio_util::sync::CancellationToken;

use diagnostics::{Error, Event, Events};
use fetch::Env;
use release::interrupted;

pub use crate::terminal::Reply;

/// What every command is given.
pub struct Context {
    pub events: Events,
    /// Shows an event of a run, which the engine has masked.
    pub show: Box<dyn Fn(Event)>,
    pub env: Env,
    /// Cancelled by the first signal.
    pub cancel: CancellationToken,
    /// The root of the cache, which may be absent or read-only.
    pub cache_dir: PathBuf,
    /// Whether the result goes to a terminal that takes colour.
    pub colour: bool,
    pub(super) format: super::command::Format,
}

impl Context {
    /// Runs `work`, which changes nothing, unless a signal comes first.
    pub async fn unless_signalled<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        self.cancel
            .run_until_cancelled(work)
            .await
            .unwrap_or_else(|| Err(interrupted().into()))
    }
}
