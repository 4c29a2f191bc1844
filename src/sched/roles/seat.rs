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
    /// Whether it may leave the run between nodes. A driver never does, even of a nested run.
    may_leave: bool,
}

impl<'a> Participant<'a> {
    /// A thread that is not a worker: a driver, whose seat is 0, or a thread that has none and only publishes work.
    #[inline(always)]
    pub(crate) fn outsider(pool: &'a Arc<PoolShared>) -> Self {
        Self { pool, worker: None, seat: 0, may_leave: false }
    }

    pub(crate) fn worker(pool: &'a Arc<PoolShared>, worker: &'a WorkerLocal) -> Self {
        Self { pool, worker: Some(worker), seat: 0, may_leave: true }
    }

    /// The same thread, as the driver of a nested run.
    pub(super) fn as_driver(self) -> Self {
        Self { may_leave: false, ..self }
    }

    #[inline(always)]
    pub(crate) fn may_leave(self) -> bool {
        self.may_leave
    }

    /// Whether it is to leave for a more urgent run, whose request it then holds (P10).
    #[inline]
    pub(crate) fn is_called_away(self) -> bool {
        self.may_leave && self.worker.is_some_and(|worker| worker.is_called_away(self.pool))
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

    fn limit(&self) -> usize {
        self.limit.load(Relaxed)
    }

    pub(crate) fn set_limit(&self, limit: usize) {
        // It seldom changes, and a line that is only read stays in every core's cache.
        if self.limit() != limit {
            self.limit.store(limit, Relaxed);
        }
    }

    /// A bit for each seat below the limit.
    pub(crate) fn admitted(&self) -> u64 {
        u64::MAX >> (u64::BITS as usize - self.limit())
    }

    pub(crate) fn free_seats(&self) -> usize {
        (self.admitted() & !self.taken.load(Relaxed)).count_ones() as usize
    }

    pub(crate) fn has_helper(&self) -> bool {
        self.taken.load(Relaxed) != 1
    }

    /// Seats a helper for the length of `help`, and returns whether a seat was free.
    pub(crate) fn with_seat(&self, helper: Participant<'_>, help: impl FnOnce(Participant<'_>)) -> bool {
        let Some(seat) = self.take_seat(helper.worker.map_or(0, |worker| worker.last_seat.get())) else { return false };
        if let Some(worker) = helper.worker {
            worker.last_seat.set(seat);
        }
        help(Participant { seat, ..helper });
        // Pairs with `take_seat`: what belongs to the seat passes to the next thread that takes it.
        self.taken.fetch_and(!(1 << seat), Release);
        true
    }

    /// Takes the `usual` seat if it is free, so that a worker gets the same part of each loop, and otherwise the lowest.
    fn take_seat(&self, usual: usize) -> Option<usize> {
        let (admitted, mut seat) = (self.admitted(), 0);
        let take = |taken: u64| {
            let free = admitted & !taken;
            seat = if free & 1 << usual != 0 { usual } else { free.trailing_zeros() as usize };
            (free != 0).then(|| taken | 1 << seat)
        };
        // Pairs with leaving, in `with_seat`.
        self.taken.fetch_update(Acquire, Relaxed, take).ok()?;
        Some(seat)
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
