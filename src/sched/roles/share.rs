//! Shares something on a thread's stack, a parallel loop or a nested run, with helpers (P6).

use super::{Admission, Participant, PoolId, SlotLink};
use crate::sched::exec::{RunScope, SharedLoop};
use crate::sched::policy::constants::CROWDED_LOOP;
use crate::sched::unwind::abort_on_unwind;
use crate::sched::wake::{Parker, RunSlot, Spinner};
use crate::sync::{Acquire, AtomicU32, Guarded, Relaxed, Release, SharedPtr};

/// The number of helpers that are inside, or have counted themselves in and are about to find that they may not be.
const INSIDE: u32 = 0xff;
/// Where the word has the most helpers that may be inside at once, and who may be one.
const CAPACITY_SHIFT: u32 = 8;
const ADMISSION_SHIFT: u32 = 16;
const NESTED_RUN: u32 = 1 << 30;
const OPEN: u32 = 1 << 31;

/// What is being shared.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shared {
    Loop,
    NestedRun,
}

/// A seat's means of sharing one thing at a time. The thread in the seat is its owner.
///
/// The word comes first, so that it is on the cache line of the seat's batch slots.
#[repr(C)]
pub(crate) struct ScopedShare {
    /// Whether it is open, with what, to whom and to how many, and how many are inside.
    word: AtomicU32,
    parallel_loop: Guarded<Option<SharedPtr<SharedLoop<'static>>>>,
    pub(crate) nested_run: SlotLink,
    /// Where the owner waits for the helpers to leave.
    latch: Parker,
    /// Whether the owner is using it. The word cannot tell, since a helper may have closed it.
    is_in_use: Guarded<bool>,
}

impl ScopedShare {
    pub(crate) fn new(pool: PoolId) -> Self {
        Self {
            word: AtomicU32::new(0),
            parallel_loop: Guarded::new(None),
            nested_run: SlotLink::new(pool),
            latch: Parker::default(),
            is_in_use: Guarded::new(false),
        }
    }

    fn decode(word: u32, seat: usize, nested: bool) -> Option<Shared> {
        let (inside, capacity) = (word & INSIDE, word >> CAPACITY_SHIFT & INSIDE);
        if word & OPEN == 0 || inside >= capacity || !Admission((word >> ADMISSION_SHIFT) as u8).admits(seat, nested) {
            return None;
        }
        Some(if word & NESTED_RUN != 0 { Shared::NestedRun } else { Shared::Loop })
    }

    /// What the thread in `seat` would find if it entered now.
    #[inline]
    pub(crate) fn peek(&self, seat: usize, nested: bool) -> Option<Shared> {
        Self::decode(self.word.load(Relaxed), seat, nested)
    }

    /// The most helpers that may be inside at once.
    #[inline]
    pub(crate) fn capacity(&self) -> usize {
        (self.word.load(Relaxed) >> CAPACITY_SHIFT & INSIDE) as usize
    }

    /// Enters, if this kind of thing is still being shared.
    pub(crate) fn enter(&self, shared: Shared, seat: usize, nested: bool) -> Option<Entered<'_>> {
        let admits = |word| Self::decode(word, seat, nested) == Some(shared);
        if shared == Shared::NestedRun || self.capacity() < CROWDED_LOOP {
            // Pairs with `open`.
            self.word.fetch_update(Acquire, Relaxed, |word| admits(word).then(|| word + 1)).ok()?;
        } else if !admits(self.word.load(Relaxed)) {
            return None;
        // In a crowd, each exchange that succeeds fails all the others. An addition never fails. It pairs with `open`.
        } else if !admits(self.word.fetch_add(1, Acquire)) {
            self.leave();
            return None;
        }
        Some(Entered { share: self, shared })
    }

    fn open(&self, shared: Shared, admission: Admission, helpers: usize) {
        let kind = if shared == Shared::NestedRun { NESTED_RUN } else { 0 };
        let word = OPEN | kind | u32::from(admission.0) << ADMISSION_SHIFT | (helpers as u32) << CAPACITY_SHIFT;
        // Pairs with `enter`: a helper sees what is shared. One that was too late for the last loop may still be counted.
        let _ = self.word.fetch_update(Release, Relaxed, |before| Some(word | before & INSIDE));
    }

    /// Lets nobody else in. For the owner, or for a helper that is inside.
    fn close(&self) {
        if self.word.load(Relaxed) & OPEN != 0 {
            self.word.fetch_and(!OPEN, Relaxed);
        }
    }

    fn is_empty(&self) -> bool {
        // Pairs with `leave`.
        self.word.load(Acquire) & INSIDE == 0
    }

    fn leave(&self) {
        // Pairs with `is_empty`: the owner sees what the helper wrote.
        let was_last = self.word.fetch_sub(1, Release) & (OPEN | INSIDE) == 1;
        if was_last {
            self.latch.unpark();
        }
    }
}

/// Proof that this thread is inside a share, whose owner therefore keeps what is shared alive.
#[must_use = "the owner waits until the helper has left"]
pub(crate) struct Entered<'a> {
    share: &'a ScopedShare,
    shared: Shared,
}

impl Entered<'_> {
    /// Helps for as long as there is work, and leaves.
    pub(crate) fn help(self, helper: Participant<'_>) {
        let share = self.share;
        if self.shared == Shared::Loop {
            // SAFETY: the owner neither changes the pointer nor ends the loop while a helper is inside.
            let is_drained =
                unsafe { share.parallel_loop.get().expect("an open share has its loop").as_ref() }.help(helper);
            if is_drained {
                share.close();
            }
        } else if let Some(nested_run) = share.nested_run.follow() {
            nested_run.help_nested(helper);
        }
        share.leave();
    }
}

impl<'a> RunScope<'a> {
    #[inline]
    fn share(&self) -> &'a ScopedShare {
        &self.run.get().slot.seats[self.participant.seat()].share
    }

    /// Whether this thread's share is free. Plain borrowing cannot reach a node's context from inside the node's own
    /// loop or nested run, but safe wrappers that check the thread, and scoped thread-locals, can.
    #[inline]
    pub(crate) fn can_share(&self) -> bool {
        // SAFETY: only the thread in the seat touches the flag (P4).
        !unsafe { self.share().is_in_use.get() }
    }

    /// Lets up to `helpers` threads at once help with a loop, during `work`.
    pub(crate) fn share_loop<R>(&self, parallel_loop: &SharedLoop<'_>, helpers: usize, work: impl FnOnce() -> R) -> R {
        assert!(self.can_share());
        // SAFETY: the share is ours and not in use, so no helper is inside to read the pointer.
        unsafe { self.share().parallel_loop.set(Some(SharedPtr::new(parallel_loop).cast())) };
        self.share_during(Shared::Loop, helpers, work)
    }

    /// Whether the loop that this thread is sharing is still open, and no helper is in it.
    #[inline]
    pub(crate) fn is_loop_unattended(&self) -> bool {
        self.share().word.load(Relaxed) & (OPEN | INSIDE) == OPEN
    }

    /// Lets as many threads help with that loop as the run may have.
    pub(crate) fn widen_loop(&self) {
        // Relaxed: it continues the release sequence of `open`, and the admission still keeps to the limit.
        self.share().word.fetch_or(INSIDE << CAPACITY_SHIFT, Relaxed);
    }

    /// Lets up to `helpers` threads at once help with the run in `nested_run`, during `work`.
    pub(super) fn share_run<R>(&self, nested_run: &RunSlot, helpers: usize, work: impl FnOnce() -> R) -> R {
        assert!(self.can_share());
        nested_run.parent.set(Some(&self.run.slot));
        self.share().nested_run.set(Some(nested_run));
        let result = self.share_during(Shared::NestedRun, helpers, work);
        self.share().nested_run.set(None);
        nested_run.parent.set(None);
        result
    }

    /// Returns only when every helper has left, and never unwinds.
    #[inline]
    fn share_during<R>(&self, shared: Shared, helpers: usize, work: impl FnOnce() -> R) -> R {
        let share = self.share();
        // SAFETY: only the thread in the seat touches the flag (P4).
        let set_in_use = |is_in_use| unsafe { share.is_in_use.set(is_in_use) };
        abort_on_unwind(|| {
            set_in_use(true);
            let admission = self.run.settings().admission;
            self.lend_class();
            self.run.slot.begin_offering(self.participant.seat(), admission.is_nested());
            share.open(shared, admission, helpers);
            let result = work();
            self.wait_for_helpers();
            set_in_use(false);
            result
        })
    }

    fn wait_for_helpers(&self) {
        let share = self.share();
        share.close();
        let mut spinner = Spinner::for_own_run(self.run.pool().spin);
        while !share.is_empty() {
            if !spinner.turn() {
                share.latch.park_unless(None, || share.is_empty());
            }
        }
    }
}
