//! The workers that have no run: which of them sleep, and which to wake (P5).

use std::time::Duration;

use crossbeam_utils::CachePadded;

use super::{Parker, bits};
use crate::sched::policy::constants::TARDY_NS;
use crate::sched::policy::{WakeBudget, narrow};
use crate::sync::{Acquire, AtomicU32, AtomicU64, Hint, Relaxed, Release, SeqCst, clock, fence};

const GROUP: usize = u64::BITS as usize;

pub(crate) struct Sleepers {
    groups: Box<[CachePadded<Group>]>,
    sleepers: Box<[CachePadded<Sleeper>]>,
    /// How many workers are spinning for a request.
    searching: CachePadded<AtomicU32>,
    pub(crate) budget: CachePadded<WakeBudget>,
}

/// A bit for each of 64 workers.
#[derive(Default)]
struct Group {
    /// It has parked, and nobody has woken it since.
    parked: AtomicU64,
    /// It was slow to come when it was last woken, perhaps because another thread has its core. This only steers choices.
    tardy: AtomicU64,
}

#[derive(Default)]
struct Sleeper {
    parker: Parker,
    /// The low bits of the time at which it was last woken.
    called: Hint,
}

impl Sleepers {
    pub(crate) fn new(workers: usize) -> Self {
        Self {
            groups: (0..workers.div_ceil(GROUP)).map(|_| CachePadded::default()).collect(),
            sleepers: (0..workers).map(|_| CachePadded::default()).collect(),
            searching: CachePadded::default(),
            budget: CachePadded::default(),
        }
    }

    fn parked(&self) -> usize {
        self.groups.iter().map(|group| group.parked.load(Relaxed).count_ones() as usize).sum()
    }

    pub(super) fn is_any_parked(&self) -> bool {
        self.parked() > 0
    }

    pub(super) fn are_all_parked(&self) -> bool {
        self.parked() == self.sleepers.len()
    }

    /// Counts the worker as searching during `search`, which is told how many others were. Afterwards the worker must
    /// look whether requests are left, since their posters may have counted on it.
    pub(crate) fn search<R>(&self, search: impl FnOnce(u32) -> R) -> R {
        let found = search(self.searching.fetch_add(1, Relaxed));
        self.searching.fetch_sub(1, Relaxed);
        // Pairs with `wake`: either it does not count on us, or we see its request.
        fence(SeqCst);
        found
    }

    /// Wakes up to `count` workers, for requests that have just been posted. With `counts_searchers`, those that are
    /// searching anyway stand in for as many.
    pub(crate) fn wake(&self, count: usize, counts_searchers: bool) {
        // Pairs with the fences in `park_unless` and `search`.
        fence(SeqCst);
        let searching = if counts_searchers { self.searching.load(Relaxed) as usize } else { 0 };
        for _ in searching..count {
            if !self.wake_one(false) && !self.wake_one(true) {
                return;
            }
        }
    }

    /// Wakes the first parked worker, so that the same few do all the work and their caches stay warm.
    fn wake_one(&self, even_tardy: bool) -> bool {
        for (first, group) in (0..).step_by(GROUP).zip(&self.groups) {
            let passed_over = if even_tardy { 0 } else { group.tardy.load(Relaxed) };
            while let Some(bit) = bits(group.parked.load(Relaxed) & !passed_over).next() {
                let sleeper = &self.sleepers[first + bit];
                sleeper.called.set(clock::now() as u32);
                // Pairs with `park_unless`: we see the worker's parker as parked.
                if group.parked.fetch_and(!(1 << bit), Acquire) & 1 << bit != 0 {
                    sleeper.parker.unpark_after_fence();
                    return true;
                }
            }
        }
        false
    }

    /// Wakes every worker, to look at what the caller has just published.
    pub(crate) fn wake_all(&self) {
        self.sleepers.iter().for_each(|sleeper| sleeper.parker.unpark());
    }

    pub(crate) fn is_tardy(&self, worker: usize) -> bool {
        self.groups[worker / GROUP].tardy.load(Relaxed) & 1 << (worker % GROUP) != 0
    }

    /// Parks a worker unless `is_ready` holds. It may return early.
    pub(crate) fn park_unless(&self, worker: usize, timeout: Option<Duration>, is_ready: impl FnOnce() -> bool) {
        let (group, bit, sleeper) = (&self.groups[worker / GROUP], 1 << (worker % GROUP), &self.sleepers[worker]);
        sleeper.parker.park_unless(timeout, || {
            // Pairs with `wake_one`.
            group.parked.fetch_or(bit, Release);
            // Pairs with `wake`: either it sees us parked, or we see its request.
            fence(SeqCst);
            is_ready()
        });
        if group.parked.fetch_and(!bit, Relaxed) & bit == 0 {
            let latency = (clock::now() as u32).wrapping_sub(sleeper.called.get());
            self.budget.woke_after(latency.into());
            if (latency >= narrow(TARDY_NS)) != self.is_tardy(worker) {
                group.tardy.fetch_xor(bit, Relaxed);
            }
        }
    }
}
