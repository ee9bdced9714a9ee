//! `clock`: the time, and what is left of the call's.

use std::time::Duration;

use jiff::Timestamp;

use crate::sandbox::State;
use crate::sandbox::bindings::clock;
use crate::sandbox::limits::Limit;

/// A duration as the interface gives it.
fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}

impl clock::Host for State {
    async fn now(&mut self) -> wasmtime::Result<u64> {
        let (at, slept) = self
            .scope
            .clock
            .simulated
            .unwrap_or_else(|| (Timestamp::now(), Duration::ZERO));
        Ok(u64::try_from(at.as_millisecond())
            .unwrap_or(0)
            .saturating_add(millis(slept)))
    }

    async fn time_left(&mut self) -> wasmtime::Result<u64> {
        let clock = &self.scope.clock;
        Ok(millis(match clock.simulated {
            Some((_, slept)) => clock.allowed.saturating_sub(slept),
            None => clock.real_time_left(),
        }))
    }

    async fn sleep(&mut self, duration: u64) -> wasmtime::Result<()> {
        let duration = Duration::from_millis(duration);
        self.busy = Some("sleeping".into());
        let clock = &mut self.scope.clock;
        match &mut clock.simulated {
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
