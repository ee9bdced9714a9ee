//! `clock`: the time, and what is left of the call's.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::sandbox::State;
use crate::sandbox::bindings::clock;
use crate::sandbox::limits::{Limit, QUICK_CALL};

/// One call's time.
pub struct Clock {
    allowed: Duration,
    started: Instant,
    /// Under `plugin test`: when the call began, and how long it has slept. Nothing else moves it.
    pretend: Option<(Timestamp, Duration)>,
}

impl Clock {
    /// Starts now.
    pub fn real(allowed: Duration) -> Self {
        Self {
            allowed,
            started: Instant::now(),
            pretend: None,
        }
    }

    /// A clock that stands at `now`, and on which sleeping takes no real time.
    pub fn pretend(allowed: Duration, now: Timestamp) -> Self {
        Self {
            pretend: Some((now, Duration::ZERO)),
            ..Self::real(allowed)
        }
    }

    /// The real time that the call may take in all.
    pub fn allowed(&self) -> Duration {
        match self.pretend {
            Some(_) => self.allowed.min(3 * QUICK_CALL),
            None => self.allowed,
        }
    }

    /// How long until the host ends the call.
    pub fn real_time_left(&self) -> Duration {
        self.allowed().saturating_sub(self.started.elapsed())
    }
}

/// A duration as the interface gives it.
fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

impl clock::Host for State {
    async fn now(&mut self) -> wasmtime::Result<u64> {
        let (at, slept) = self
            .scope
            .clock
            .pretend
            .unwrap_or_else(|| (Timestamp::now(), Duration::ZERO));
        Ok(u64::try_from(at.as_millisecond())
            .unwrap_or(0)
            .saturating_add(millis(slept)))
    }

    async fn time_left(&mut self) -> wasmtime::Result<u64> {
        let clock = &self.scope.clock;
        Ok(millis(match clock.pretend {
            Some((_, slept)) => clock.allowed.saturating_sub(slept),
            None => clock.real_time_left(),
        }))
    }

    async fn sleep(&mut self, duration: u64) -> wasmtime::Result<()> {
        let duration = Duration::from_millis(duration);
        self.busy = Some("sleeping".into());
        let clock = &mut self.scope.clock;
        match &mut clock.pretend {
            Some((_, slept)) => {
                *slept = slept.saturating_add(duration);
                if *slept > clock.allowed {
                    return Err(Limit::Time(clock.allowed).into());
                }
            }
            None => tokio::time::sleep(duration).await,
        }
        self.busy = None;
        Ok(())
    }
}
