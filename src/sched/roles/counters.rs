//! The counters that tell when a node is ready (P2).

#![forbid(unsafe_code)]

use crate::sched::policy::constants::MAX_SPREAD_COUNTERS;
use crate::sync::{AcqRel, Acquire, AtomicU32, Relaxed};

/// A word for each node and join: how many of its edges are still to arrive.
///
/// The last to arrive puts it back to the in-degree, so a run that succeeds leaves nothing to reset.
pub(super) struct Counters {
    pub(super) words: Box<[AtomicU32]>,
    /// The base-2 logarithm of the distance between two counters, in words.
    pub(super) spread: u32,
}

impl Counters {
    pub(super) fn new(in_degrees: &[u32], threads: usize) -> Self {
        // Sixteen words are a cache line.
        let spread = if threads > 1 && in_degrees.len() <= MAX_SPREAD_COUNTERS { 4 } else { 0 };
        let words = (0..in_degrees.len() << spread).map(|word| AtomicU32::new(in_degrees[word >> spread]));
        Self { words: words.collect(), spread }
    }

    /// Undoes a run that did not finish.
    pub(super) fn reset(&self, in_degrees: &[u32]) {
        for (word, &in_degree) in self.words.iter().step_by(1 << self.spread).zip(in_degrees) {
            word.store(in_degree, Relaxed);
        }
    }
}

/// Counts `edges` off a counter, and returns whether they were the last. `is_alone` means that no other thread is in
/// the run.
#[inline(always)]
pub(super) fn arrive((counter, in_degree): (&AtomicU32, &u32), edges: u32, is_alone: bool) -> bool {
    // Pairs with the other predecessors' subtractions. If all of them are in, nobody else will touch the counter.
    let missing = counter.load(Acquire);
    if missing != edges {
        if is_alone {
            counter.store(missing - edges, Relaxed);
            return false;
        }
        // Releases our node's writes to the last to arrive, and acquires the others' if that is us.
        if counter.fetch_sub(edges, AcqRel) != edges {
            return false;
        }
    }
    counter.store(*in_degree, Relaxed);
    true
}
