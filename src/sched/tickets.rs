//! Tickets: how a run that wants help reaches the workers (P5).

use std::ptr::{self, NonNull};
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use super::bell::{Bell, Woke};
use super::berth::Berth;
use crate::sync::{Acquire, AtomicPtr, AtomicU32, Hint, Relaxed, Release, SeqCst, Steal, Stealer, Worker, fence};

/// `crossbeam-deque` allocates when it holds more than this.
const DEQUE_CAPACITY: usize = if cfg!(thunkrt_loom) { 1 } else { 64 };

/// An invitation to look at a berth. A stale one does no harm.
#[derive(Clone, Copy)]
pub(super) struct Ticket(NonNull<Berth>);

// SAFETY: it stands for a shared reference to a berth, which is `Sync`.
unsafe impl Send for Ticket {}

impl Ticket {
    pub(super) fn new(berth: &Berth) -> Self {
        Self(NonNull::from(berth))
    }

    /// # Safety
    /// The pool that made the berth outlives the reference.
    pub(super) unsafe fn berth<'a>(self) -> &'a Berth {
        // SAFETY: a pool frees its berths only when it is dropped.
        unsafe { self.0.as_ref() }
    }
}

/// The state of a berth's one ticket.
pub(super) struct Request {
    state: AtomicU32,
    /// The next berth in the inbox.
    next: AtomicPtr<Berth>,
    /// What help would have saved in the latest burst of calls, and when the last one came, in microseconds.
    forgone: Hint,
    last_call: Hint,
}

impl Default for Request {
    fn default() -> Self {
        let (state, next) = (AtomicU32::new(0), AtomicPtr::new(ptr::null_mut()));
        Self { state, next, forgone: Hint::default(), last_call: Hint::default() }
    }
}

impl Request {
    /// The ticket is out.
    pub(super) const POSTED: u32 = 1;
    /// A worker has been woken for it.
    pub(super) const ROUSED: u32 = 2;

    /// Waking a worker costs the waker about 5 µs, and the worker comes 10 to 35 µs later.
    const WAKE_COST_NS: u32 = 20_000;
    /// Calls this close together would all have been served by one wake-up.
    const BURST: Duration = Duration::from_micros(100);

    pub(super) fn state(&self) -> u32 {
        self.state.load(Relaxed)
    }

    /// Raises `flags`, and returns those that were not raised before.
    pub(super) fn raise(&self, flags: u32) -> u32 {
        // Pairs with `answer`: the last holder of the ticket is done with `next`.
        flags & !self.state.fetch_or(flags, Acquire)
    }

    /// Whether somebody woke a worker for the ticket that the caller has just posted.
    pub(super) fn was_roused(&self) -> bool {
        // Pairs with `wake_one`: either its worker sees the ticket, or we see the flag.
        fence(SeqCst);
        self.state() & Self::ROUSED != 0
    }

    /// Takes the ticket back, so that it can be posted again.
    pub(super) fn answer(&self) {
        // Pairs with `raise`.
        self.state.swap(0, Release);
        // Pairs with `call_for_help`: either it sees that the ticket is spent, or we see its work and its limit.
        fence(SeqCst);
    }

    /// When help was last asked for, in microseconds since `epoch`.
    pub(super) fn called_at(&self, epoch: Instant) -> f64 {
        let last_call = self.last_call.get();
        let now = epoch.elapsed().as_micros();
        now as f64 - f64::from((now as u32).wrapping_sub(last_call))
    }

    /// Whether to wake a worker: for one large saving, or for a burst of small ones that add up to it.
    pub(super) fn is_worth_waking(&self, saving: u32, epoch: Instant) -> bool {
        let now = epoch.elapsed().as_micros() as u32;
        let in_burst = u128::from(now.wrapping_sub(self.last_call.get())) <= Self::BURST.as_micros();
        let forgone = saving.saturating_add(if in_burst { self.forgone.get() } else { 0 });
        let worth_it = saving >= Self::WAKE_COST_NS || forgone >= 2 * Self::WAKE_COST_NS || cfg!(thunkrt_loom);
        self.last_call.set(now);
        self.forgone.set(if worth_it { 0 } else { forgone });
        worth_it
    }
}

/// The tickets that wait for a worker, and the workers that wait for a ticket.
pub(super) struct Tickets {
    /// A stack linked through the berths. Each has one ticket, so it is never full.
    inbox: CachePadded<AtomicPtr<Berth>>,
    stealers: Box<[Stealer<Ticket>]>,
    pub(super) bells: Box<[CachePadded<Bell>]>,
}

impl Tickets {
    pub(super) fn new(deques: &[Worker<Ticket>]) -> Self {
        Self {
            inbox: CachePadded::new(AtomicPtr::new(ptr::null_mut())),
            stealers: deques.iter().map(Worker::stealer).collect(),
            bells: deques.iter().map(|_| CachePadded::default()).collect(),
        }
    }

    /// Posts the berth's ticket, which the caller holds: to its own deque if it is a worker, or else to the inbox.
    pub(super) fn post(&self, berth: &Berth, deque: Option<&Worker<Ticket>>) {
        match deque {
            Some(deque) if deque.len() < DEQUE_CAPACITY => deque.push(Ticket::new(berth)),
            _ => {
                let prepend = |head| {
                    berth.request.next.store(head, Relaxed);
                    Some(ptr::from_ref(berth).cast_mut())
                };
                // Pairs with the swap in `empty_inbox`, which then sees the berth and its link.
                let _ = self.inbox.fetch_update(Release, Relaxed, prepend);
            }
        }
    }

    pub(super) fn any(&self) -> bool {
        !self.inbox.load(Relaxed).is_null() || self.stealers.iter().any(|stealer| !stealer.is_empty())
    }

    pub(super) fn wake_one(&self) {
        // Pairs with each worker's fence in `Bell::sleep_unless`.
        fence(SeqCst);
        let _ = self.bells.iter().any(|bell| bell.ring_after_fence() != Woke::Nobody);
    }

    /// Finds a ticket for the worker that owns `deque`.
    #[inline]
    pub(super) fn take(&self, deque: &Worker<Ticket>) -> Option<Ticket> {
        if !self.any() {
            return None;
        }
        let ticket = deque.pop().or_else(|| self.empty_inbox(deque)).or_else(|| self.steal())?;
        // We may have been woken for another ticket, or have hidden some while moving them.
        if self.any() {
            self.wake_one();
        }
        Some(ticket)
    }

    /// Returns the oldest ticket in the inbox, and moves the rest to where others can steal them.
    fn empty_inbox(&self, deque: &Worker<Ticket>) -> Option<Ticket> {
        // Pairs with `post`.
        let mut ticket = Ticket(NonNull::new(self.inbox.swap(ptr::null_mut(), Acquire))?);
        loop {
            // SAFETY: the pool that holds these tickets holds their berths.
            let berth = unsafe { ticket.berth() };
            let Some(older) = NonNull::new(berth.request.next.load(Relaxed)) else { return Some(ticket) };
            self.post(berth, Some(deque));
            ticket = Ticket(older);
        }
    }

    fn steal(&self) -> Option<Ticket> {
        // Stealing pins crossbeam's epoch, even from an empty deque.
        self.stealers.iter().filter(|stealer| !stealer.is_empty()).find_map(|stealer| {
            std::iter::repeat_with(|| stealer.steal()).find(|attempt| !attempt.is_retry()).and_then(Steal::success)
        })
    }
}
