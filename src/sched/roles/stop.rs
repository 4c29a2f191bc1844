//! The word that stops a run, and the cancellers that set it (P9).
//!
//! It is allocated apart from the run, so that a hot swap can hand it to the next runner with its cancellers attached.

use std::fmt;
use std::ptr;
use std::sync::{Arc, OnceLock};

use super::Idle;
use crate::sched::pool::PoolShared;
use crate::sched::wake::RunSlot;
use crate::sync::{AcqRel, Acquire, AtomicPtr, AtomicU32, Hint, Relaxed, Release, SeqCst, fence, thread};

/// A canceller has asked the run to stop.
const CANCEL_REQUESTED: u32 = 1;
/// The run has stopped, and its error is recorded or about to be.
const HALTED: u32 = 2;
/// It stopped for a deadline.
const LATE: u32 = 4;
/// There is a deadline or an outer run to look at.
const WATCHED: u32 = 8;
/// The word's runner has taken over another word, and cancellers must follow it there.
const FORWARDED: u32 = 16;

/// Counts the halts and cancels of the whole process, from 1. While it stays the same, no outer run can have stopped.
static STOPS: std::sync::atomic::AtomicU32 = std::sync::atomic::AtomicU32::new(1);

/// For a thread that has just set a flag that stops a run.
fn count_stop() {
    // Pairs with `StopWord::is_calm_around`, which then sees the flag.
    STOPS.fetch_add(1, Release);
}

/// It has a cache line of its own, since every thread of a run reads it before every node.
#[repr(align(128))]
pub(crate) struct StopWord {
    /// Zero in the common case, so that one load says to go on. To a run it is only a prompt, and orders nothing.
    flags: AtomicU32,
    /// The count of stops at which the runs around this one were last seen to go on, or zero.
    calm_around: Hint,
    /// The slot of the runner that has this word, or null once that runner is gone.
    slot: AtomicPtr<RunSlot>,
    /// How many cancellers may be following `slot`.
    wakers: AtomicU32,
    /// The word that replaced this one, and the pool of the last `slot`, which a slow canceller may still be waking.
    forward: OnceLock<(Arc<Self>, Arc<PoolShared>)>,
}

impl StopWord {
    pub(super) fn new(slot: &RunSlot) -> Arc<Self> {
        let slot = AtomicPtr::new(ptr::from_ref(slot).cast_mut());
        Arc::new(Self {
            flags: AtomicU32::new(0),
            calm_around: Hint::default(),
            slot,
            wakers: AtomicU32::new(0),
            forward: OnceLock::new(),
        })
    }

    fn has(&self, flag: u32) -> bool {
        self.flags.load(Relaxed) & flag != 0
    }

    /// Whether there is certainly no reason to stop.
    #[inline(always)]
    pub(crate) fn is_calm(&self) -> bool {
        self.flags.load(Relaxed) == 0
    }

    pub(crate) fn is_cancel_requested(&self) -> bool {
        self.has(CANCEL_REQUESTED)
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.has(HALTED)
    }

    pub(crate) fn is_late(&self) -> bool {
        self.has(LATE)
    }

    pub(crate) fn halt(&self, is_late: bool) {
        self.flags.fetch_or(if is_late { HALTED | LATE } else { HALTED }, Relaxed);
        count_stop();
    }

    /// Whether the runs around this one go on. It asks `look` only if some run has stopped since it last did, so that
    /// the answer takes no longer at any depth. The models always look, since they run side by side in one process.
    #[inline]
    pub(crate) fn is_calm_around(&self, look: impl FnOnce() -> bool) -> bool {
        // Pairs with `count_stop`.
        let stops = STOPS.load(Acquire);
        if stops != 0 && stops == self.calm_around.get() && !cfg!(thunkrt_loom) {
            return true;
        }
        let is_calm = look();
        if is_calm {
            self.calm_around.set(stops);
        }
        is_calm
    }

    /// Says whether the run has a deadline or an outer run, either of which can stop it without setting a flag.
    #[inline]
    pub(crate) fn set_watched(&self, is_watched: bool) {
        self.calm_around.update(0);
        if self.has(WATCHED) != is_watched {
            self.flags.fetch_xor(WATCHED, Relaxed);
        }
    }

    /// Forgets why the last run stopped.
    pub(super) fn reset(&self) {
        self.flags.fetch_and(!(CANCEL_REQUESTED | HALTED | LATE), Relaxed);
    }

    pub(crate) fn canceller(self: &Arc<Self>) -> Canceller {
        Canceller { word: Arc::clone(self) }
    }

    /// Exchanges the words of two runners. The cancellers of both then reach the `new` one, and so does a cancel that
    /// is pending on either.
    pub(crate) fn hand_over(mut old: Idle<'_>, mut new: Idle<'_>) {
        let (run, kept, given_up) = (new.run(), old.stop_word(), new.stop_word());
        // A runner that has been replaced has no cancellers left to give.
        if kept.next().is_some() || given_up.forward.set((Arc::clone(kept), Arc::clone(run.pool()))).is_err() {
            return;
        }
        // A canceller that is slow to leave the word given up may still be waking this slot when its runner has gone.
        run.slot.visitors.keep_for_links();
        kept.point_at(Some(&run.slot));
        given_up.point_at(None);
        // Pairs with `Canceller::apply`, which then finds `forward` set.
        let pending = given_up.flags.swap(FORWARDED, Release) & CANCEL_REQUESTED;
        kept.flags.fetch_or(pending, Relaxed);
        std::mem::swap(kept, given_up);
    }

    /// For a runner that is being dropped: returns once no canceller can reach its slot, which `pool` may then free.
    pub(super) fn detach(&self, slot: &RunSlot, pool: &Arc<PoolShared>) {
        self.point_at(None);
        // A canceller may have found the slot through a word that the runner has since handed over.
        for word in std::iter::successors(Some(self), |word| word.next()) {
            // Pairs with `wake_drivers`: a canceller either is counted here, or comes later and finds the new link.
            while word.wakers.fetch_add(0, AcqRel) != 0 {
                if pool.process.is_ancestor() {
                    // The canceller's thread may have been left behind by the fork, so keep the slot for ever.
                    slot.visitors.keep_for_links();
                    return std::mem::forget(Arc::clone(pool));
                }
                thread::yield_now();
            }
        }
    }

    fn next(&self) -> Option<&Self> {
        self.forward.get().map(|(next, _)| &**next)
    }

    fn point_at(&self, slot: Option<&RunSlot>) {
        // Pairs with `wake_drivers`, which may be on a thread that has never seen the slot.
        self.slot.store(slot.map_or(ptr::null_mut(), |slot| ptr::from_ref(slot).cast_mut()), Release);
    }

    fn wake_drivers(&self) {
        // Pairs with `detach`.
        self.wakers.fetch_add(1, Acquire);
        // Pairs with the fence of a driver that parks: either it sees the cancel, or we see it parked in its slot.
        fence(SeqCst);
        // SAFETY: while we are counted, the slot's runner waits in `detach`, or else `forward` keeps its pool alive.
        if let Some(slot) = unsafe { self.slot.load(Acquire).as_ref() } {
            slot.unpark_drivers_after_fence();
        }
        // Pairs with `detach`, after which the slot may be freed.
        self.wakers.fetch_sub(1, Release);
    }
}

/// Cancels a runner's runs from any thread. After a hot swap, it cancels those of the runner that took over.
#[derive(Clone)]
pub struct Canceller {
    word: Arc<StopWord>,
}

impl Canceller {
    /// Stops the run that is going on, or else the next one. Tasks that have started are not interrupted.
    pub fn cancel(&self) {
        let word = self.apply(|flags| flags | CANCEL_REQUESTED);
        count_stop();
        word.wake_drivers();
    }

    /// Withdraws a cancel that no run has seen yet.
    pub fn reset(&self) {
        self.apply(|flags| flags & !CANCEL_REQUESTED);
    }

    /// Changes the flags of the word that is in use, and returns that word.
    fn apply(&self, change: impl Fn(u32) -> u32) -> &StopWord {
        let unless_forwarded = |flags| (flags & FORWARDED == 0).then(|| change(flags));
        let mut word = &*self.word;
        // Pairs with `StopWord::hand_over`.
        while word.flags.fetch_update(Relaxed, Acquire, unless_forwarded).is_err() {
            word = word.next().expect("the link is set before the flag");
        }
        word
    }
}

impl fmt::Debug for Canceller {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Canceller").finish_non_exhaustive()
    }
}
