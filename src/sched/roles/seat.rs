//! Seats: a run's threads each have one, and its number picks their batch slots and scratch space (P4).

#![forbid(unsafe_code)]

use std::sync::Arc;

use crate::sched::pool::{PoolShared, WorkerLocal};
use crate::sync::{Acquire, AtomicU64, AtomicUsize, Relaxed, Release};

/// A thread at work in a pool, and its seat.
#[derive(Clone, Copy)]
pub(crate) struct Participant<'a> {
    pub(crate) pool: &'a Arc<PoolShared>,
    /// Its own state, if it is one of the pool's workers.
    pub(crate) worker: Option<&'a WorkerLocal>,
    seat: usize,
}

impl<'a> Participant<'a> {
    /// A thread that is not a worker: a driver, whose seat is 0, or a thread that has none and only publishes work.
    #[inline(always)]
    pub(crate) fn outsider(pool: &'a Arc<PoolShared>) -> Self {
        Self { pool, worker: None, seat: 0 }
    }

    /// Its seat in the outermost run, which it keeps in nested ones.
    #[inline(always)]
    pub(crate) fn seat(self) -> usize {
        self.seat
    }
}

/// Which of a run's seats are taken.
pub(crate) struct Seating {
    /// A bit for each seat. Seat 0 is the driver's, and is always taken.
    taken: AtomicU64,
    /// Helpers take only the seats below this.
    limit: AtomicUsize,
}

impl Seating {
    pub(crate) fn new(seats: usize) -> Self {
        Self { taken: AtomicU64::new(1), limit: AtomicUsize::new(seats) }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        // It seldom changes, and a line that is only read stays in every core's cache.
        if self.limit() != limit {
            self.limit.store(limit, Relaxed);
        }
    }

    pub(crate) fn has_seat_below(&self, limit: usize) -> bool {
        (self.taken.load(Relaxed).trailing_ones() as usize) < limit
    }

    /// Seats a helper in the lowest free seat for the length of `help`. If none is free, it does nothing.
    pub(crate) fn with_seat<R>(&self, helper: Participant<'_>, help: impl FnOnce(Participant<'_>) -> R) -> Option<R> {
        let seat = self.take_seat()?;
        let result = help(Participant { seat, ..helper });
        // Pairs with `take_seat`: what belongs to the seat passes to the next thread that takes it.
        self.taken.fetch_and(!(1 << seat), Release);
        Some(result)
    }

    fn take_seat(&self) -> Option<usize> {
        let limit = self.limit();
        let take_lowest = |taken: u64| ((taken.trailing_ones() as usize) < limit).then(|| taken | (taken + 1));
        // Pairs with leaving, in `with_seat`.
        let before = self.taken.fetch_update(Acquire, Relaxed, take_lowest).ok()?;
        Some(before.trailing_ones() as usize)
    }
}

/// Who may claim a piece of work. It travels in the word that is claimed, so it cannot be out of date.
#[derive(Clone, Copy)]
pub(crate) struct Admission(pub(super) u8);

impl Admission {
    /// The helpers that the node running this nested run has let in.
    pub(crate) const NESTED: Self = Self(u8::MAX);

    /// The threads whose seat in this run is below `limit`.
    pub(crate) fn seats_below(limit: usize) -> Self {
        Self(limit as u8)
    }

    #[inline]
    pub(crate) fn is_nested(self) -> bool {
        self.0 == Self::NESTED.0
    }

    /// `nested` says whether the thread has come in from an outer run, where `seat` is.
    #[inline]
    pub(super) fn admits(self, seat: usize, nested: bool) -> bool {
        self.is_nested() == nested && seat < usize::from(self.0)
    }
}
