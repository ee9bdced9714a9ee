//! `--concurrency`: how many Helm processes may be starting at once, over all runs.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A slot is this many permits, so that two, three or four Helms can share it.
const PERMITS: u32 = 12;
const MOST_SHARING: u128 = 4;
/// Helm's start makes about ten requests in a row. At this distance it waits as long as it computes.
const AS_LONG_WAITING: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct HelmSlots {
    permits: Arc<Semaphore>,
    follows_distance: bool,
}

impl HelmSlots {
    /// With no limit given there are two slots for each core, since even a near cluster leaves Helm
    /// idle for part of its start. Far from the cluster, several Helms share each.
    pub fn new(limit: Option<NonZeroUsize>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let permits = limit
            .map_or(2 * cores, NonZeroUsize::get)
            .saturating_mul(PERMITS as usize);
        Self {
            permits: Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS))),
            follows_distance: limit.is_none(),
        }
    }

    /// Room for one Helm whose cluster is `round_trip` away, if there is some now.
    pub fn try_acquire(&self, round_trip: Duration) -> Option<OwnedSemaphorePermit> {
        let permits = Arc::clone(&self.permits);
        permits.try_acquire_many_owned(self.share(round_trip)).ok()
    }

    /// The same, after a wait.
    pub async fn acquire(&self, round_trip: Duration) -> Option<OwnedSemaphorePermit> {
        let permits = Arc::clone(&self.permits);
        permits
            .acquire_many_owned(self.share(round_trip))
            .await
            .ok()
    }

    fn share(&self, round_trip: Duration) -> u32 {
        let sharing = match self.follows_distance {
            true => (1 + round_trip.as_micros() / AS_LONG_WAITING.as_micros()).min(MOST_SHARING),
            false => 1,
        };
        PERMITS / sharing as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at_once(limit: Option<usize>, milliseconds: u64) -> usize {
        let slots = HelmSlots::new(limit.and_then(NonZeroUsize::new));
        let take = || slots.try_acquire(Duration::from_millis(milliseconds));
        Vec::from_iter(std::iter::from_fn(take)).len()
    }

    #[test]
    fn only_the_default_grows_with_distance() {
        let near = at_once(None, 1);
        assert_eq!(
            [15, 40, 900].map(|far| at_once(None, far)),
            [2 * near, 4 * near, 4 * near]
        );
        assert_eq!([1, 40].map(|far| at_once(Some(3), far)), [3, 3]);
    }
}
