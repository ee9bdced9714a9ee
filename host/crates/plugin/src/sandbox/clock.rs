//! The time that a call is allowed, on the real clock or a test's.

use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::limits::QUICK_CALL;
use cluster::locked;

/// The shortest timer. A queued call's clock is stopped, so with little time left it would spin.
const LEAST_WAIT: Duration = Duration::from_millis(5);

/// One call's time.
#[derive(Clone)]
pub struct Clock {
    pub allowed: Duration,
    started: Instant,
    /// Under `plugin test`: when the call began, and how long it has slept. Nothing else moves it.
    pub simulated: Option<(Timestamp, Duration)>,
    /// The time that it has spent in a queue, and since when it is in one now. Clones share it.
    queued: Arc<Mutex<(Duration, Option<Instant>)>>,
}

impl Clock {
    /// Starts now.
    pub fn real(allowed: Duration) -> Self {
        Self {
            allowed,
            started: Instant::now(),
            simulated: None,
            queued: Arc::default(),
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
    pub fn real_time_allowed(&self) -> Duration {
        match self.simulated {
            Some(_) => self.allowed.min(3 * QUICK_CALL),
            None => self.allowed,
        }
    }

    /// How long until the host ends the call.
    pub fn real_time_left(&self) -> Duration {
        let used = self.started.elapsed().saturating_sub(self.time_queued());
        self.real_time_allowed().saturating_sub(used)
    }

    /// The time spent in [`Self::queue`].
    pub fn time_queued(&self) -> Duration {
        let (before, since) = *locked(&self.queued);
        before + since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Stops the clock while the call waits for something that other calls hold.
    pub async fn queue<T>(&self, place: impl Future<Output = T>) -> T {
        locked(&self.queued).1 = Some(Instant::now());
        let place = place.await;
        let total = self.time_queued();
        *locked(&self.queued) = (total, None);
        place
    }

    /// The result of `work`, unless the time runs out first.
    pub async fn limit<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        loop {
            match tokio::time::timeout(self.real_time_left().max(LEAST_WAIT), &mut work).await {
                Ok(done) => return Some(done),
                Err(_) if self.real_time_left().is_zero() => return None,
                Err(_) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn time_in_a_queue_does_not_count() {
        let seconds = Duration::from_secs;
        for (working, expected) in [(9, Some(())), (11, None)] {
            let clock = Clock::real(seconds(10));
            let work = async {
                clock.clone().queue(sleep(seconds(60))).await;
                sleep(seconds(working)).await;
            };
            assert_eq!(clock.limit(work).await, expected);
            assert_eq!(clock.time_queued(), seconds(60));
        }
    }
}
