//! What a command gives back.

use diagnostics::{Class, Error};
use serde_json::Value;

/// A command's result. Only the reporter prints it, after masking.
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

    pub(super) fn exit_code(&self) -> u8 {
        let is_input = |error: &Error| error.code.class == Class::Input;
        self.exit.unwrap_or(match self.errors.iter().any(is_input) {
            true => 2,
            false => u8::from(!self.errors.is_empty()),
        })
    }
}
