//! The handle that users hold.

#![forbid(unsafe_code)]

use std::fmt;
use std::sync::Arc;

use super::worker::Workers;
use super::{PoolBuilder, PoolError, PoolShared, affinity, class};
use crate::sched::Spin;
use crate::sched::policy::constants::MAX_SEATS;

/// Threads that help run graphs. Clones share them, and any number of runners can use a pool from any threads.
///
/// The thread that runs a graph counts as one of the pool's threads, so a pool of one starts none. The workers end
/// when the last clone and the last runner are dropped.
#[derive(Clone)]
pub struct Pool {
    pub(in crate::sched) shared: Arc<PoolShared>,
    _workers: Arc<Workers>,
}

impl Pool {
    /// The most threads that take part in one run, however many the pool has.
    pub(crate) const MAX_THREADS_PER_RUN: usize = MAX_SEATS;

    /// A pool with a thread for each core that the process may use, and default settings.
    ///
    /// # Errors
    ///
    /// If a thread cannot be started.
    pub fn new() -> Result<Self, PoolError> {
        Self::builder().build()
    }

    /// A pool with no workers: everything runs on the thread that calls.
    pub fn inline() -> Self {
        Self::from_workers(Workers::new(PoolShared::new(1, &[], Spin::default())))
    }

    /// Starts to configure a pool.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::default()
    }

    /// The number of threads, counting the caller.
    pub fn threads(&self) -> usize {
        self.shared.threads
    }

    /// The most threads that work on one run: [`threads`](Self::threads), up to 64. Participant indices are below it.
    pub fn participants(&self) -> usize {
        self.shared.seats()
    }

    /// Pins the calling thread to the core that a pinned pool keeps for it. A thread cannot be unpinned, and the
    /// threads that it starts later inherit its core.
    ///
    /// # Errors
    ///
    /// If the pool is not pinned, or the system refuses.
    pub fn pin_caller(&self) -> Result<(), PoolError> {
        affinity::pin(self.shared.caller_core.ok_or(PoolError::NotPinned)?)
    }

    /// Gives the calling thread the real-time priority of the pool's workers. The threads that it starts later inherit it.
    ///
    /// # Errors
    ///
    /// If the pool was not built with [`PoolBuilder::real_time`], or the system refuses.
    pub fn promote_caller(&self) -> Result<(), PoolError> {
        class::become_real_time(self.shared.real_time.ok_or(PoolError::NotRealTime)?)
    }

    /// Makes this test's model fail if a run slot is freed while another thread may be looking at it.
    #[cfg(thunkrt_loom)]
    pub fn check_frees() {
        crate::sync::check_frees();
    }

    /// Sets the time that this test's model sees, in nanoseconds. It stands still otherwise.
    #[cfg(thunkrt_loom)]
    pub fn set_clock(now: u64) {
        crate::sync::clock::set(now);
    }

    /// Makes this test's model explore every order of the fences too, which takes much longer.
    #[cfg(thunkrt_loom)]
    pub fn interleave_fences() {
        crate::sync::interleave_fences();
    }

    pub(super) fn from_workers(workers: Workers) -> Self {
        Self { shared: Arc::clone(&workers.shared), _workers: Arc::new(workers) }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PoolShared { threads, spin, .. } = &*self.shared;
        formatter.debug_struct("Pool").field("threads", threads).field("spin", spin).finish_non_exhaustive()
    }
}
