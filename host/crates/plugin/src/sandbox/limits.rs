//! The limits on one call's memory, output and time.

use std::fmt;
use std::time::Duration;

const MIB: usize = 1 << 20;

/// The largest `plugin.wasm`.
pub const COMPONENT_BYTES: usize = 64 * MIB;
/// All of an instance's memories and tables together.
pub const MEMORY_BYTES: usize = 256 * MIB;
/// A call that grows past this waits until it is one of at most [`LARGE_CALLS`].
pub const SMALL_CALL_BYTES: usize = 64 * MIB;
pub const LARGE_CALLS: usize = 4;
pub const STACK_BYTES: usize = MIB;
/// An HTTP body, or a chart archive.
pub const BODY_BYTES: usize = 64 * MIB;
/// Anything else that a plugin hands to the host at once. The API server takes 3 MiB at most.
pub const MESSAGE_BYTES: usize = 4 * MIB;
pub const LOG_BYTES: usize = MIB;
pub const LOG_LINES: usize = 10_000;
/// WASI streams, pollables and the like that are open at once.
pub const HANDLES: usize = 10_000;
/// For a `check` and for a waiter.
pub const QUICK_CALL: Duration = Duration::from_secs(10);
pub const GATE_CALL: Duration = Duration::from_secs(30);
pub const OBSERVER_CALL: Duration = Duration::from_secs(5);
pub const VALUE_SOURCE_CALL: Duration = Duration::from_secs(60);
pub const SOURCE_CALL: Duration = Duration::from_secs(300);

/// A size for a message, such as `4 MiB`.
pub fn mebibytes(bytes: usize) -> String {
    format!("{} MiB", bytes / MIB)
}

/// The limit that ended a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Limit {
    Time(Duration),
    Memory,
    Stack,
    Log,
    Message(usize),
}

impl fmt::Display for Limit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) => write!(f, "time limit of {:.0} s", time.as_secs_f64()),
            Self::Memory => write!(f, "memory limit of {}", mebibytes(MEMORY_BYTES)),
            Self::Stack => write!(f, "stack limit of {}", mebibytes(STACK_BYTES)),
            Self::Log => write!(
                f,
                "log limit of {LOG_LINES} lines or {}",
                mebibytes(LOG_BYTES)
            ),
            Self::Message(bytes) => write!(
                f,
                "size limit of {} for a reply or request",
                mebibytes(bytes)
            ),
        }
    }
}

impl std::error::Error for Limit {}
