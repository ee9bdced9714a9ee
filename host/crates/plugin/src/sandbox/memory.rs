//! Counts a call's memory, and keeps many calls from being large at once.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use wasmtime::ResourceLimiterAsync;

use super::clock::Clock;
use super::limits::{Limit, MEMORY_BYTES, SMALL_CALL_BYTES};

/// Counts across all memories and tables, since a component may make many.
pub struct Memory {
    used: usize,
    /// Limits how many calls are large at once. This call holds a permit once it is large.
    large_calls: Arc<Semaphore>,
    permit: Option<OwnedSemaphorePermit>,
    clock: Clock,
}

impl Memory {
    pub fn new(large_calls: Arc<Semaphore>, clock: Clock) -> Self {
        Self {
            used: 0,
            large_calls,
            permit: None,
            clock,
        }
    }

    /// Whether the call is held up until another large one ends.
    fn is_queued(&self) -> bool {
        self.used > SMALL_CALL_BYTES && self.used <= MEMORY_BYTES && self.permit.is_none()
    }

    /// Traps rather than refuses: a guest's allocator would only abort, and hide the reason.
    async fn take(&mut self, bytes: usize) -> wasmtime::Result<bool> {
        self.used = self.used.saturating_add(bytes);
        if self.used > MEMORY_BYTES {
            return Err(Limit::Memory.into());
        }
        if self.is_queued() {
            let permit = self.large_calls.clone().acquire_owned();
            self.permit = Some(self.clock.queue(permit).await?);
        }
        Ok(true)
    }
}

#[async_trait]
impl ResourceLimiterAsync for Memory {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.take(desired.saturating_sub(current)).await
    }

    async fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        _: Option<usize>,
    ) -> wasmtime::Result<bool> {
        let entries = desired.saturating_sub(current);
        self.take(entries.saturating_mul(size_of::<usize>())).await
    }

    fn instances(&self) -> usize {
        500
    }

    fn tables(&self) -> usize {
        100
    }

    /// Each reserves gigabytes of address space, however little it uses.
    fn memories(&self) -> usize {
        8
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn memory(large_calls: &Arc<Semaphore>) -> Memory {
        Memory::new(large_calls.clone(), Clock::real(Default::default()))
    }

    /// `None` if it has to wait.
    fn grow(memory: &mut Memory, bytes: usize) -> Option<bool> {
        let grown = memory.memory_growing(0, bytes, None).now_or_never();
        grown.map(|outcome| outcome.is_ok())
    }

    #[test]
    fn memories_and_tables_share_one_allowance() {
        let mut memory = memory(&Arc::new(Semaphore::new(1)));
        assert_eq!(grow(&mut memory, MEMORY_BYTES / 2), Some(true));
        assert_eq!(grow(&mut memory, MEMORY_BYTES / 2), Some(true));
        let grown = memory.table_growing(0, 1, None).now_or_never();
        assert!(grown.unwrap().is_err());
    }

    #[test]
    fn a_large_call_waits_for_a_place_and_a_small_one_does_not() {
        let large_calls = Arc::new(Semaphore::new(1));
        let [mut first, mut second] = [(); 2].map(|()| memory(&large_calls));
        assert_eq!(grow(&mut first, MEMORY_BYTES), Some(true));
        assert_eq!(grow(&mut second, SMALL_CALL_BYTES), Some(true));
        assert_eq!(grow(&mut second, 1), None);
        assert!(second.is_queued());
        drop(first);
        assert_eq!(grow(&mut second, 1), Some(true));
    }
}
