//! The counters that tell when a node is ready.

use super::schedule::Link;
use crate::sync::{AcqRel, Acquire, AtomicU32, Relaxed};

/// Up to this many counters get a cache line each, where several threads may use them.
const MAX_SPREAD: usize = if cfg!(thunkrt_loom) { 0 } else { 1 << 14 };

/// A word for each node and join: how many of its edges are still to arrive.
///
/// The last to arrive puts it back to the in-degree, so a run that succeeds leaves nothing to reset.
pub(super) struct Counters {
    words: Box<[AtomicU32]>,
    /// The base-2 logarithm of the distance between two counters, in words.
    spread: u32,
}

/// The [`Counters`] and their goals, as slices that a hot loop can keep at hand.
#[derive(Clone, Copy)]
pub(super) struct CounterView<'a> {
    words: &'a [AtomicU32],
    spread: u32,
    in_degrees: &'a [u32],
}

impl Counters {
    pub(super) fn new(in_degrees: &[u32], threads: usize) -> Self {
        let spread = if threads > 1 && in_degrees.len() <= MAX_SPREAD { 4 } else { 0 };
        let words = (0..in_degrees.len() << spread).map(|word| AtomicU32::new(in_degrees[word >> spread]));
        Self { words: words.collect(), spread }
    }

    #[inline]
    pub(super) fn view<'a>(&'a self, in_degrees: &'a [u32]) -> CounterView<'a> {
        CounterView { words: &self.words, spread: self.spread, in_degrees }
    }

    /// Undoes a run that did not finish.
    pub(super) fn reset(&self, in_degrees: &[u32]) {
        let words = self.words.iter().step_by(1 << self.spread);
        words.zip(in_degrees).for_each(|(word, &in_degree)| word.store(in_degree, Relaxed));
    }
}

impl CounterView<'_> {
    /// Counts `count` edges into the target of `link`, and returns whether they were the last. `alone` means that no other thread
    /// is in the run.
    #[inline(always)]
    pub(super) fn arrive(self, link: Link, count: u32, alone: bool) -> bool {
        let target = link.target() as usize;
        // SAFETY: a link leads to one of its schedule's nodes or joins, each of which has an in-degree and a word.
        let (word, in_degree) =
            unsafe { (self.words.get_unchecked(target << self.spread), self.in_degrees.get_unchecked(target)) };
        // Pairs with the other predecessors' subtractions. If all of them are in, nobody else will touch the counter.
        let missing = word.load(Acquire);
        if missing != count {
            if alone {
                word.store(missing - count, Relaxed);
                return false;
            }
            // Releases our node's writes to the last to arrive, and acquires the others' if that is us.
            if word.fetch_sub(count, AcqRel) != count {
                return false;
            }
        }
        word.store(*in_degree, Relaxed);
        true
    }

    /// Starts to fetch the counter from whichever core has it, so that it is here by the time a node has run.
    #[inline(always)]
    pub(super) fn prefetch(self, target: u32) {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        let word = self.words.as_ptr().wrapping_add((target as usize) << self.spread);
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch changes nothing, and is a no-op on processors that lack it.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) word, options(nostack, preserves_flags, readonly));
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch changes nothing.
        unsafe {
            std::arch::asm!("prfm pstl1keep, [{}]", in(reg) word, options(nostack, preserves_flags, readonly));
        }
    }
}
