//! `--concurrency`: how many Helm processes may be starting at once, over all runs.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A slot is this many permits, so that two, three, four or six Helms can share it.
const PERMITS: u32 = 12;
const MOST_SHARING: usize = 6;
/// Sharing stops at this many Helms, since each takes memory and loads the API server.
const MOST_SHARED: usize = 32;
/// Helm's start makes 13 requests in a row or more. At this round trip it waits as long as it computes.
const AS_LONG_WAITING: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct HelmSlots {
    permits: Arc<Semaphore>,
    most_sharing: usize,
}

impl HelmSlots {
    /// With no limit given there are two slots for each core, since even a near cluster leaves Helm
    /// idle for part of its start. Far from the cluster, several Helms share each.
    pub fn new(limit: Option<NonZeroUsize>) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
        Self::on_cores(cores, limit)
    }

    fn on_cores(cores: usize, limit: Option<NonZeroUsize>) -> Self {
        let permits = limit
            .map_or(2 * cores, NonZeroUsize::get)
            .saturating_mul(PERMITS as usize);
        Self {
            permits: Arc::new(Semaphore::new(permits.min(Semaphore::MAX_PERMITS))),
            most_sharing: match limit {
                Some(_) => 1,
                None => (MOST_SHARED / (2 * cores)).clamp(1, MOST_SHARING),
            },
        }
    }

    /// Room for one Helm whose cluster is `round_trip` away, if there is some now.
    pub fn try_acquire(&self, round_trip: Duration) -> Option<OwnedSemaphorePermit> {
        let permits = Arc::clone(&self.permits);
        permits.try_acquire_many_owned(self.share(round_trip)).ok()
    }

    /// Waits for such room.
    pub async fn acquire(&self, round_trip: Duration) -> Option<OwnedSemaphorePermit> {
        let permits = Arc::clone(&self.permits);
        permits
            .acquire_many_owned(self.share(round_trip))
            .await
            .ok()
    }

    fn share(&self, round_trip: Duration) -> u32 {
        let wanted = 1.0 + round_trip.div_duration_f64(AS_LONG_WAITING);
        PERMITS / (wanted as usize).min(self.most_sharing) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many Helms may start 1, 15, 40 and 900 ms from the cluster.
    fn at_once(cores: usize, limit: usize) -> [usize; 4] {
        let slots = HelmSlots::on_cores(cores, NonZeroUsize::new(limit));
        [1, 15, 40, 900].map(|milliseconds| {
            let take = || slots.try_acquire(Duration::from_millis(milliseconds));
            Vec::from_iter(std::iter::from_fn(take)).len()
        })
    }

    #[test]
    fn only_the_default_grows_with_distance() {
        assert_eq!(at_once(2, 0), [4, 8, 24, 24]);
        assert_eq!(at_once(8, 0), [16, 32, 32, 32]);
        assert_eq!(at_once(2, 3), [3; 4]);
    }
}
