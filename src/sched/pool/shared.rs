//! What a pool's threads and runners share.

#![forbid(unsafe_code)]

use std::ops::Deref;
use std::sync::Arc;

use super::TaskRunner;
use crate::sched::platform::Process;
use crate::sched::policy::constants::MAX_SEATS;
use crate::sched::roles::{HelpRequest, PoolId};
use crate::sched::wake::{RequestQueue, RunSlot};
use crate::sched::{Spin, contain};
use crate::sync::{AtomicBool, Instant, Mutex, MutexGuard, Worker, lock};

pub(crate) struct PoolShared {
    pub(crate) id: PoolId,
    pub(super) threads: usize,
    pub(crate) spin: Spin,
    pub(crate) flush_subnormals: bool,
    pub(super) caller_core: Option<usize>,
    pub(crate) host: Option<Box<dyn TaskRunner>>,
    pub(crate) requests: RequestQueue,
    pub(super) is_shutting_down: AtomicBool,
    slots: Mutex<Slots>,
    /// The time from which the timing policies count.
    pub(crate) epoch: Instant,
    /// The process in which the workers were started.
    pub(crate) process: Process,
}

#[derive(Default)]
struct Slots {
    /// Every slot ever made. Requests and links point to these, so none is freed before the pool.
    all: Vec<Arc<RunSlot>>,
    free: Vec<Arc<RunSlot>>,
}

impl PoolShared {
    pub(super) fn new(threads: usize, deques: &[Worker<HelpRequest>], spin: Spin) -> Self {
        let id = PoolId::new();
        Self {
            id,
            threads,
            spin,
            flush_subnormals: false,
            caller_core: None,
            host: None,
            requests: RequestQueue::new(id, deques),
            is_shutting_down: AtomicBool::new(false),
            slots: Mutex::default(),
            epoch: Instant::now(),
            process: Process::current(),
        }
    }

    #[inline]
    pub(crate) fn seats(&self) -> usize {
        self.threads.min(MAX_SEATS)
    }

    /// The most threads for a run that the calling thread waits for. If that is one of the host's threads, it cannot
    /// also be a helper, so the run has one fewer.
    pub(crate) fn limit_on_this_thread(&self) -> usize {
        let mut limit = usize::MAX;
        if let Some(host) = &self.host {
            contain(|| {
                if host.current_worker().is_some() {
                    limit = host.threads().max(1);
                }
            });
        }
        limit
    }

    /// Gives nothing in a forked child if the lock is taken, since its holder may have been left behind in the parent.
    fn lock_slots(&self) -> Option<MutexGuard<'_, Slots>> {
        if self.process.is_ancestor() { self.slots.try_lock().ok() } else { Some(lock(&self.slots)) }
    }

    pub(crate) fn lease(self: &Arc<Self>) -> Lease {
        Lease { slot: self.take_slot(), pool: Arc::clone(self) }
    }

    fn take_slot(&self) -> Arc<RunSlot> {
        let mut slots = self.lock_slots();
        if let Some(slot) = slots.as_mut().and_then(|slots| slots.free.pop()) {
            return slot;
        }
        let slot = Arc::new(RunSlot::new(self.id, self.seats()));
        if let Some(Slots { all, free }) = slots.as_deref_mut() {
            all.push(Arc::clone(&slot));
            // Giving one back must not allocate: the last handle of a run may be dropped anywhere.
            free.reserve(all.len());
        } else {
            // A slot must last as long as the pool, and one that is leaked does.
            std::mem::forget(Arc::clone(&slot));
        }
        slot
    }
}

/// One runner's use of a slot. It keeps the pool alive, and with it every slot that this one links to.
pub(crate) struct Lease {
    slot: Arc<RunSlot>,
    pool: Arc<PoolShared>,
}

impl Lease {
    #[inline(always)]
    pub(crate) fn pool(&self) -> &Arc<PoolShared> {
        &self.pool
    }
}

impl Deref for Lease {
    type Target = RunSlot;

    #[inline(always)]
    fn deref(&self) -> &RunSlot {
        &self.slot
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(mut slots) = self.pool.lock_slots() {
            slots.free.push(Arc::clone(&self.slot));
        }
    }
}
