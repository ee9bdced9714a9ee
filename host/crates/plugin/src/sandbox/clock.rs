//! The time that a call is allowed, on the real clock or a test's.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::limits::QUICK_CALL;

/// One call's time.
pub struct Clock {
    pub allowed: Duration,
    started: Instant,
    /// Under `plugin test`: when the call began, and how long it has slept. Nothing else moves it.
    pub simulated: Option<(Timestamp, Duration)>,
}

impl Clock {
    /// Starts now.
    pub fn real(allowed: Duration) -> Self {
        Self {
            allowed,
            started: Instant::now(),
            simulated: None,
        }
    }

    /// A clock that stands at `now`, and on which sleeping takes no real time.
    pub fn simulated(allowed: Duration, now: Timestamp) -> Self {
        Self {
            simulated: Some((now, Duration::ZERO)),
            ..Self::real(allowed)
        }
    }

    /// The real time that the call may take in all.
    pub fn allowed(&self) -> Duration {
        match self.simulated {
            Some(_) => self.allowed.min(3 * QUICK_CALL),
            None => self.allowed,
        }
    }

    /// How long until the host ends the call.
    pub fn real_time_left(&self) -> Duration {
        self.allowed().saturating_sub(self.started.elapsed())
    }
}
