//! The word that stops a run, and the cancellers that set it (P9).
//!
//! It is allocated apart from the run, so that a hot swap can hand it to the next runner with its cancellers attached.

use std::fmt;
use std::ptr;
use std::sync::{Arc, OnceLock};

use super::berth::Berth;
use super::pool::PoolShared;
use crate::sync::{AcqRel, Acquire, AtomicPtr, AtomicU32, Relaxed, Release, SeqCst, fence, thread};

/// A canceller has asked the run to stop.
pub(super) const CANCEL_REQUESTED: u32 = 1;
/// The run has stopped, and its error is recorded or about to be.
pub(super) const HALTED: u32 = 2;
/// It stopped for a deadline.
pub(super) const LATE: u32 = 4;
/// There is a deadline or an outer run to look at.
pub(super) const WATCHED: u32 = 8;
/// The word's runner has taken over another word, and cancellers must follow it there.
const FORWARDED: u32 = 16;

/// Aligned to a cache line of its own, since every thread of a run reads it before every node.
#[repr(align(128))]
pub(super) struct StopWord {
    /// Zero in the common case, so that one load says to go on. To a run it is only a prompt, and orders nothing.
    flags: AtomicU32,
    /// The berth of the runner that has this word, or null once that runner is gone.
    berth: AtomicPtr<Berth>,
    /// How many cancellers may be following `berth`.
    wakers: AtomicU32,
    /// The word that replaced this one, and the pool of the last `berth`, which a slow canceller may still be waking.
    forward: OnceLock<(Arc<Self>, Arc<PoolShared>)>,
}

impl StopWord {
    pub(super) fn new(berth: &Berth) -> Arc<Self> {
        let berth = AtomicPtr::new(ptr::from_ref(berth).cast_mut());
        Arc::new(Self { flags: AtomicU32::new(0), berth, wakers: AtomicU32::new(0), forward: OnceLock::new() })
    }

    #[inline(always)]
    pub(super) fn get(&self) -> u32 {
        self.flags.load(Relaxed)
    }

    pub(super) fn raise(&self, flags: u32) {
        self.flags.fetch_or(flags, Relaxed);
    }

    pub(super) fn clear(&self, flags: u32) {
        self.flags.fetch_and(!flags, Relaxed);
    }

    /// Gives the `old` word to the runner that has `new`, whose berth is `berth`, and the other way round. The
    /// cancellers of both words then reach that runner, and so does a cancel that is pending on either.
    pub(super) fn hand_over(old: &mut Arc<Self>, new: &mut Arc<Self>, berth: &Berth, pool: &Arc<PoolShared>) {
        // A runner that has been replaced has no cancellers left to give.
        if old.forward.get().is_some() || new.forward.set((Arc::clone(old), Arc::clone(pool))).is_err() {
            return;
        }
        Berth::set_link(&old.berth, Some(berth));
        Berth::set_link(&new.berth, None);
        // Pairs with `Canceller::apply`, which then finds `forward` set.
        old.raise(new.flags.swap(FORWARDED, Release) & CANCEL_REQUESTED);
        std::mem::swap(old, new);
    }

    /// For a runner that is being dropped: returns once no canceller can reach its berth, which `pool` may then free.
    pub(super) fn detach(&self, pool: &Arc<PoolShared>) {
        Berth::set_link(&self.berth, None);
        // A canceller may have found the berth through a word that the runner has since handed over.
        for word in std::iter::successors(Some(self), |word| word.next()) {
            // Pairs with `wake_drivers`: a canceller either is counted here, or comes later and finds the new link.
            while word.wakers.fetch_add(0, AcqRel) != 0 {
                if pool.process.is_ancestor() {
                    // The canceller's thread may have been left behind by the fork, so keep the berth for ever.
                    return std::mem::forget(Arc::clone(pool));
                }
                thread::yield_now();
            }
        }
    }

    fn next(&self) -> Option<&Self> {
        self.forward.get().map(|(next, _)| &**next)
    }

    fn wake_drivers(&self) {
        // Pairs with `detach`.
        self.wakers.fetch_add(1, Acquire);
        // Pairs with the fence of a driver that goes to sleep: either it sees the cancel, or we see its berth.
        fence(SeqCst);
        if let Some(berth) = Berth::follow(&self.berth) {
            berth.ring_down();
        }
        // Pairs with `detach`, after which the berth may be freed.
        self.wakers.fetch_sub(1, Release);
    }
}

/// Cancels a runner's runs from any thread. After a hot swap, it cancels those of the runner that took over.
#[derive(Clone)]
pub struct Canceller {
    pub(super) word: Arc<StopWord>,
}

impl Canceller {
    /// Stops the run that is going on, or else the next one. Tasks that have started are not interrupted.
    pub fn cancel(&self) {
        self.apply(|flags| flags | CANCEL_REQUESTED).wake_drivers();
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
