//! How a run that wants help reaches the workers (P5).

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use super::RunSlot;
use super::parker::{Parker, Woke};
use crate::sched::policy::constants::DEQUE_CAPACITY;
use crate::sched::roles::{HelpRequest, Inbox, Participant, PoolId};
use crate::sched::{HostJob, contain};
use crate::sync::{Acquire, AtomicU32, Relaxed, Release, SeqCst, Steal, Stealer, Worker, fence};

/// The request is out: in a queue, or with the host.
const POSTED: u32 = 1;
/// A worker has been woken for it.
const WOKE_WORKER: u32 = 2;

/// The state of a slot's one request for help.
#[derive(Default)]
pub(crate) struct RequestState(AtomicU32);

impl RequestState {
    fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    /// Raises `flags`, and returns those that were not raised before. Whoever raises `POSTED` holds the request.
    fn raise(&self, flags: u32) -> u32 {
        // Pairs with `answer`: the last holder of the request is done with the slot's link in the inbox.
        flags & !self.0.fetch_or(flags, Acquire)
    }

    /// Whether somebody has woken a worker for the request that the caller has just posted.
    fn has_woken_worker(&self) -> bool {
        // Pairs with `wake_one`: either its worker sees the request, or we see the flag.
        fence(SeqCst);
        self.get() & WOKE_WORKER != 0
    }

    /// Marks the request as answered, so that it can be posted again.
    pub(crate) fn answer(&self) {
        // Pairs with `raise`.
        self.0.swap(0, Release);
        // Pairs with `call_for_help`: either it sees that the request is answered, or we see its work and its limit.
        fence(SeqCst);
    }
}

impl RunSlot {
    /// Sends for one more thread. A parked one is woken only if that is worth `saving` nanoseconds.
    pub(super) fn request_help(&self, sender: Participant<'_>, saving: u32) {
        let (pool, state) = (sender.pool, self.request.get());
        if state & WOKE_WORKER != 0 {
            return;
        }
        let should_wake = self.wake_budget.is_worth_waking(saving, pool.epoch);
        // A request that wakes nobody is only for a worker that is spinning, and a host has none.
        if !should_wake && (state & POSTED != 0 || pool.host.is_some()) {
            return;
        }
        let raised = self.request.raise(if should_wake { POSTED | WOKE_WORKER } else { POSTED });
        if raised == 0 {
            return;
        }
        if let Some(host) = &pool.host {
            let job = HostJob::new(Arc::clone(pool), HelpRequest::new(self));
            // The run can do without the host's help.
            return contain(|| host.spawn(job));
        }
        if raised & POSTED != 0 {
            pool.requests.post(self, sender.worker.map(|worker| &worker.deque));
        }
        // Another thread may have woken a worker for this request before it was posted, and that worker found nothing.
        if should_wake || self.request.has_woken_worker() {
            pool.requests.wake_one();
        }
    }
}

/// The requests that wait for a worker, and the workers that wait for a request.
pub(crate) struct RequestQueue {
    inbox: CachePadded<Inbox>,
    stealers: Box<[Stealer<HelpRequest>]>,
    pub(crate) parkers: Box<[CachePadded<Parker>]>,
}

impl RequestQueue {
    pub(crate) fn new(pool: PoolId, deques: &[Worker<HelpRequest>]) -> Self {
        Self {
            inbox: CachePadded::new(Inbox::new(pool)),
            stealers: deques.iter().map(Worker::stealer).collect(),
            parkers: deques.iter().map(|_| CachePadded::default()).collect(),
        }
    }

    /// Posts the slot's request, which the caller holds: to its own deque if it is a worker, or else to the inbox.
    fn post(&self, slot: &RunSlot, deque: Option<&Worker<HelpRequest>>) {
        match deque {
            Some(deque) if deque.len() < DEQUE_CAPACITY => deque.push(HelpRequest::new(slot)),
            _ => self.inbox.push(slot),
        }
    }

    pub(crate) fn any(&self) -> bool {
        !self.inbox.is_empty() || self.stealers.iter().any(|stealer| !stealer.is_empty())
    }

    fn wake_one(&self) {
        // Pairs with each worker's fence in `Parker::park_unless`.
        fence(SeqCst);
        for parker in &self.parkers {
            if parker.unpark_after_fence() != Woke::Nobody {
                return;
            }
        }
    }

    /// Finds a request for the worker that owns `deque`.
    #[inline]
    pub(crate) fn take(&self, deque: &Worker<HelpRequest>) -> Option<HelpRequest> {
        if !self.any() {
            return None;
        }
        let request = deque.pop().or_else(|| self.empty_inbox(deque)).or_else(|| self.steal())?;
        // We may have been woken for another request, or have hidden some from other workers while moving them.
        if self.any() {
            self.wake_one();
        }
        Some(request)
    }

    /// Returns the oldest request in the inbox, and moves the rest to where others can steal them.
    fn empty_inbox(&self, deque: &Worker<HelpRequest>) -> Option<HelpRequest> {
        let mut slot = self.inbox.take_all()?;
        while let Some(older) = slot.inbox_link.older() {
            self.post(slot, Some(deque));
            slot = older;
        }
        Some(HelpRequest::new(slot))
    }

    fn steal(&self) -> Option<HelpRequest> {
        // Stealing pins crossbeam's epoch even if the deque is empty, so that is checked first.
        for stealer in self.stealers.iter().filter(|stealer| !stealer.is_empty()) {
            loop {
                match stealer.steal() {
                    Steal::Success(request) => return Some(request),
                    Steal::Empty => break,
                    Steal::Retry => {}
                }
            }
        }
        None
    }
}
