//! Lends something on a thread's stack, a parallel loop or a nested run, to helpers (P6).

use std::sync::Arc;

use super::Spin;
use super::bell::{Bell, Spinner};
use super::berth::{Admission, Offers};
use super::context::Site;
use super::run::Run;
use crate::sync::{Acquire, AtomicU32, Relaxed, Release};

const INSIDE: u32 = 0xff;
const CAPACITY_SHIFT: u32 = 8;
const ADMISSION_SHIFT: u32 = 16;
const NESTED_RUN: u32 = 1 << 30;
const OPEN: u32 = 1 << 31;

/// What is behind a gate.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lent {
    Loop,
    NestedRun,
}

/// One word says whether the gate is open, to what, to whom and to how many, and how many are inside.
#[derive(Default)]
pub(super) struct Gate {
    word: AtomicU32,
}

impl<'a> Site<'a> {
    #[inline]
    pub(super) fn offers(&self) -> &'a Offers {
        &self.run.berth.seats[self.visitor.seat].offers
    }

    /// Whether `inner` can be lent through this seat's gate. If not it is an outermost run, which watches for this
    /// one's stop. On another pool the seats would mean nothing.
    pub(super) fn can_nest(&self, inner: &Run) -> bool {
        Arc::ptr_eq(&self.run.pool, &inner.pool) && !self.offers().is_lending()
    }
}

/// For the thread in the seat.
impl Offers {
    /// Whether the gate is in use. A task cannot be reached from inside its own loop or nested run by plain borrowing,
    /// but safe wrappers that check the thread, and scoped thread-locals, do allow it.
    #[inline]
    pub(super) fn is_lending(&self) -> bool {
        // SAFETY: only the thread in the seat touches the flag (P4).
        unsafe { self.lending.get() }
    }

    /// Opens a gate that is not in use to up to `capacity` helpers at once.
    pub(super) fn lend(&self, lent: Lent, admission: Admission, capacity: usize) {
        // SAFETY: as in `is_lending`.
        unsafe { self.lending.set(true) };
        self.gate.open(lent, admission, capacity);
    }

    /// Returns once every helper has left.
    pub(super) fn reclaim(&self, spin: Spin) {
        self.gate.close(&self.bell, spin);
        // SAFETY: as in `is_lending`.
        unsafe { self.lending.set(false) };
    }
}

impl Gate {
    /// The gate is closed and empty.
    fn open(&self, lent: Lent, admission: Admission, capacity: usize) {
        let kind = if lent == Lent::NestedRun { NESTED_RUN } else { 0 };
        let word = OPEN | kind | u32::from(admission.0) << ADMISSION_SHIFT | (capacity as u32) << CAPACITY_SHIFT;
        // Pairs with `enter`: a helper sees what is lent.
        self.word.store(word, Release);
    }

    fn lent(word: u32, seat: usize, nested: bool) -> Option<Lent> {
        let has_room = word & OPEN != 0 && word & INSIDE < word >> CAPACITY_SHIFT & INSIDE;
        let admitted = has_room && Admission((word >> ADMISSION_SHIFT) as u8).admits(seat, nested);
        admitted.then_some(if word & NESTED_RUN != 0 { Lent::NestedRun } else { Lent::Loop })
    }

    /// What the thread in `seat` would find if it entered now.
    #[inline]
    pub(super) fn peek(&self, seat: usize, nested: bool) -> Option<Lent> {
        Self::lent(self.word.load(Relaxed), seat, nested)
    }

    /// Enters if the gate still lends this kind of thing. The helper must then `leave`.
    pub(super) fn enter(&self, lent: Lent, seat: usize, nested: bool) -> bool {
        let admit = |word| (Self::lent(word, seat, nested) == Some(lent)).then(|| word + 1);
        // Pairs with `open`.
        self.word.fetch_update(Acquire, Relaxed, admit).is_ok()
    }

    /// Lets nobody else in. For the owner, or for a helper that is inside.
    pub(super) fn shut(&self) {
        if self.word.load(Relaxed) & OPEN != 0 {
            self.word.fetch_and(!OPEN, Relaxed);
        }
    }

    /// After this the helper must not touch what was lent.
    pub(super) fn leave(&self, owner: &Bell) {
        // Pairs with `close`: the owner sees what the helper wrote.
        if self.word.fetch_sub(1, Release) & (OPEN | INSIDE) == 1 {
            owner.ring();
        }
    }

    /// Shuts the gate and waits until every helper has left.
    fn close(&self, bell: &Bell, spin: Spin) {
        self.shut();
        // Pairs with `leave`.
        let is_empty = || self.word.load(Acquire) & INSIDE == 0;
        let mut spinner = Spinner::new(spin);
        while !is_empty() {
            if !spinner.turn() {
                bell.sleep_unless(None, is_empty);
            }
        }
    }
}
