//! Where requests for help wait for a worker, the most urgent first (P5).

use crossbeam_utils::CachePadded;

use super::Urgency;
use crate::sched::policy::constants::DEQUE_CAPACITY;
use crate::sched::roles::{HelpRequest, Inboxes, PoolId};
use crate::sync::{Acquire, AtomicU32, Hint, Relaxed, Release, Steal, Stealer, Worker, pause};

/// The ends of its deques that a worker keeps to itself, one for each urgency.
pub(crate) struct Deques {
    worker: usize,
    levels: [Worker<HelpRequest>; Urgency::LEVELS],
}

impl Deques {
    /// For the worker with this index, from 0.
    pub(crate) fn new(worker: usize) -> Self {
        Self { worker, levels: std::array::from_fn(|_| Worker::new_fifo()) }
    }

    pub(crate) fn worker(&self) -> usize {
        self.worker
    }

    pub(super) fn has_room(&self, urgency: Urgency) -> bool {
        self.levels[urgency.index()].len() < DEQUE_CAPACITY
    }
}

pub(crate) struct RequestQueue {
    polled: CachePadded<Polled>,
    stealers: Box<[[Stealer<HelpRequest>; Urgency::LEVELS]]>,
}

/// All that a worker reads while it finds no request, however many workers there are.
struct Polled {
    inboxes: Inboxes,
    /// The requests in the workers' deques. One is counted after it is pushed, and reserved before it is taken, so a
    /// worker that has reserved one is sure to find one.
    in_deques: [AtomicU32; Urgency::LEVELS],
    /// The worker whose deque is tried first.
    last_poster: Hint,
}

impl RequestQueue {
    pub(crate) fn new(pool: PoolId, deques: &[Deques]) -> Self {
        let polled =
            Polled { inboxes: Inboxes::new(pool), in_deques: Default::default(), last_poster: Hint::default() };
        let stealers = deques.iter().map(|deques| deques.levels.each_ref().map(Worker::stealer)).collect();
        Self { polled: CachePadded::new(polled), stealers }
    }

    /// Posts a slot's own request: to the poster's deque if it is a worker, or else to the inbox.
    pub(super) fn post(&self, request: HelpRequest, deques: Option<&Deques>) {
        match deques {
            Some(deques) if deques.has_room(request.urgency) => self.push(request, deques),
            _ => self.polled.inboxes.push(request),
        }
    }

    pub(super) fn push(&self, request: HelpRequest, deques: &Deques) {
        let level = request.urgency.index();
        deques.levels[level].push(request);
        self.polled.last_poster.set(deques.worker as u32);
        // Pairs with `take_from_deques`, which then sees the push.
        self.polled.in_deques[level].fetch_add(1, Release);
    }

    #[inline]
    fn has(&self, urgency: Urgency) -> bool {
        !self.polled.inboxes.is_empty(urgency) || self.polled.in_deques[urgency.index()].load(Relaxed) > 0
    }

    pub(crate) fn any(&self) -> bool {
        Urgency::LEAST.and_above().any(|urgency| self.has(urgency))
    }

    /// Whether every request is of a run whose driver will call again if no worker comes.
    pub(super) fn are_all_blocked_on(&self) -> bool {
        Urgency::LEAST.and_above().all(|urgency| urgency.is_blocked_on() || !self.has(urgency))
    }

    /// Takes the most urgent request, and of those the oldest, if it has at least this urgency. The worker must then
    /// wake another if requests are left, since it may have hidden some for a moment.
    #[inline]
    pub(crate) fn take(&self, deques: &Deques, least: Urgency) -> Option<HelpRequest> {
        least.and_above().filter(|&urgency| self.has(urgency)).find_map(|urgency| self.take_at(deques, urgency))
    }

    #[inline(never)]
    fn take_at(&self, deques: &Deques, urgency: Urgency) -> Option<HelpRequest> {
        let mut request = self.take_from_deques(deques, urgency).or_else(|| self.polled.inboxes.take_all(urgency))?;
        // A backlog stays linked and takes one place in a deque, so serving it takes the same time for each run.
        if let Some(rest) = self.polled.inboxes.split_off_backlog(&mut request) {
            self.push(rest, deques);
        }
        Some(request)
    }

    fn take_from_deques(&self, deques: &Deques, urgency: Urgency) -> Option<HelpRequest> {
        let level = urgency.index();
        // Pairs with `push`.
        self.polled.in_deques[level].fetch_update(Acquire, Relaxed, |count| count.checked_sub(1)).ok()?;
        if let Some(request) = deques.levels[level].pop() {
            return Some(request);
        }
        loop {
            let (before, after) = self.stealers.split_at(self.polled.last_poster.get() as usize);
            // Stealing pins crossbeam's epoch even if the deque is empty, so that is checked first.
            for stealer in after.iter().chain(before).map(|levels| &levels[level]).filter(|deque| !deque.is_empty()) {
                if let Steal::Success(request) = stealer.steal() {
                    return Some(request);
                }
            }
            pause();
        }
    }
}
