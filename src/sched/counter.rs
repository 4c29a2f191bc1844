//! The count of edges that each node and join still waits for.

use crate::sync::{AcqRel, Acquire, AtomicU32, Relaxed};

/// Up to this many counters get a cache line each, where several threads may use them.
const MAX_SPREAD: usize = if cfg!(thunkrt_loom) { 0 } else { 1 << 14 };

/// Whoever takes a counter's last edge puts them all back, so a run that succeeds leaves nothing to reset.
pub(super) struct Counters {
    words: Box<[AtomicU32]>,
    /// The base-2 logarithm of the distance between two counters, in words.
    spread: u32,
}

/// One of the [`Counters`].
#[derive(Clone, Copy)]
pub(super) struct Counter<'a>(&'a AtomicU32);

impl Counters {
    pub(super) fn new(in_degrees: &[u32], threads: usize) -> Self {
        let spread = if threads > 1 && in_degrees.len() <= MAX_SPREAD { 4 } else { 0 };
        Self {
            words: (0..in_degrees.len() << spread).map(|word| AtomicU32::new(in_degrees[word >> spread])).collect(),
            spread,
        }
    }

    #[inline(always)]
    pub(super) fn get(&self, target: u32) -> Counter<'_> {
        Counter(&self.words[(target as usize) << self.spread])
    }

    /// Undoes a run that did not finish.
    pub(super) fn reset(&self, in_degrees: &[u32]) {
        (0..).zip(in_degrees).for_each(|(target, &degree)| self.get(target).0.store(degree, Relaxed));
    }
}

impl Counter<'_> {
    /// Takes `count` edges off, and returns whether they were the last. `alone` means that no other thread is in the
    /// run.
    #[inline(always)]
    pub(super) fn arrive(self, count: u32, alone: bool, in_degree: impl FnOnce() -> u32) -> bool {
        // Pairs with the other predecessors' decrements. If only ours are left, nobody else will touch the counter.
        let left = self.0.load(Acquire);
        if left != count {
            if alone {
                self.0.store(left - count, Relaxed);
                return false;
            }
            // Releases our node's writes to the last to arrive, and acquires the others' if that is us.
            if self.0.fetch_sub(count, AcqRel) != count {
                return false;
            }
        }
        self.0.store(in_degree(), Relaxed);
        true
    }

    /// Starts to fetch the counter from whichever core has it, so that it is here by the time a node has run.
    #[inline(always)]
    pub(super) fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch changes nothing, and is a no-op on processors that lack it.
        unsafe {
            std::arch::asm!("prefetchw [{}]", in(reg) self.0, options(nostack, preserves_flags, readonly));
        }
        #[cfg(target_arch = "aarch64")]
        // SAFETY: a prefetch changes nothing.
        unsafe {
            std::arch::asm!("prfm pstl1keep, [{}]", in(reg) self.0, options(nostack, preserves_flags, readonly));
        }
    }
}
