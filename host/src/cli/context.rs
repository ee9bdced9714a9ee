//! What every command is given, and what it gives back.

use std::path::PathBuf;

use serde_json::Value;
use tokio_util::sync::CancellationToken;

use diagnostics::{Error, Event, Events, code};
use fetch::Env;
use release::interrupted;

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

/// A command's result. Only the dispatcher prints it, after masking.
#[derive(Default)]
pub struct Reply {
    /// For stdout, unless `--output json` was given.
    pub text: String,
    /// The `result` field under `--output json`.
    pub json: Value,
    pub errors: Vec<Error>,
    /// Overrides the exit code that the errors imply.
    pub exit: Option<u8>,
    /// `text` is the whole of stdout under either output, and is not masked.
    pub verbatim: bool,
}

impl Reply {
    /// A success.
    pub fn new(text: impl Into<String>, json: Value) -> Self {
        Self {
            text: text.into(),
            json,
            ..Self::default()
        }
    }

    /// A failure with no result.
    pub fn failed(errors: impl Into<Vec<Error>>) -> Self {
        Self {
            errors: errors.into(),
            ..Self::default()
        }
    }
}

/// Refuses the first flag that was given of those for Armada's server or operator.
pub fn refuse_server_flags(flags: &[(&str, bool)]) -> Result<(), Error> {
    flags
        .iter()
        .find(|(_, given)| *given)
        .map_or(Ok(()), |(flag, _)| {
            Err(Error::new(
                code::run::NO_SERVER,
                format!("{flag} is for Armada's server or operator, and there is none yet"),
            )
            .hint("leave it out, and run the command where the cluster can be reached"))
        })
}
