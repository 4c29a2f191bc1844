//! The count that tells when a run is over (P3), or can get no further (P8).

#![forbid(unsafe_code)]

use super::Driver;
use crate::sched::policy::constants::SPARE_TOKENS;
use crate::sched::wake::RunSlot;
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

/// What a node that waits for a peer adds to the count, beside its token.
const PEER_WAIT: u64 = 1 << 32;

/// The low half has at least one token for each working thread, and one for each offered batch and suspended node. The high half counts the
/// suspended nodes that wait for a peer.
#[derive(Default)]
pub(crate) struct TokenCount(AtomicU64);

impl TokenCount {
    /// For a thread that is about to publish work.
    pub(super) fn add(&self, tokens: usize) {
        // Relaxed: publishing the work orders this before the return of its token.
        self.0.fetch_add(tokens as u64, Relaxed);
    }

    /// For the thread that has just suspended the node, and still has a token of its own.
    pub(super) fn begin_peer_wait(&self) {
        // Relaxed: the caller's token hides this count until the caller gives that token back.
        self.0.fetch_add(PEER_WAIT, Relaxed);
    }

    /// For the thread that is about to publish the node again.
    pub(super) fn end_peer_wait(&self) {
        // Relaxed: publishing the node orders this before the return of its token.
        self.0.fetch_sub(PEER_WAIT, Relaxed);
    }

    /// Whether every token in `count`, if there is any, belongs to a node that waits for a peer.
    fn only_peer_waits(count: u64) -> bool {
        count / PEER_WAIT == count % PEER_WAIT
    }

    fn load(&self) -> u64 {
        // Pairs with `Tokens::give_back`: the driver sees all that the run wrote.
        self.0.load(Acquire)
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.load() == 0
    }

    /// Whether the run is not over, and all that is left of it waits for peers.
    pub(crate) fn is_deadlocked(&self) -> bool {
        let count = self.load();
        count != 0 && Self::only_peer_waits(count)
    }
}

/// The tokens that one thread has. A driver has none until it first publishes work, and until then it is alone.
#[must_use = "the run never ends unless its tokens are given back"]
pub(crate) struct Tokens(usize);

impl Tokens {
    pub(super) const NONE: Self = Self(0);

    #[inline(always)]
    pub(super) fn is_empty(&self) -> bool {
        self.0 == 0
    }

    /// Adds the tokens that came with claimed work.
    #[inline]
    pub(super) fn receive(&mut self, count: usize) {
        self.0 += count;
    }

    /// Provides the token for work that is about to be published, and leaves this thread at least one of its own.
    pub(super) fn acquire_token(&mut self, count: &TokenCount) {
        if self.0 > 1 {
            self.0 -= 1;
        } else {
            // The spare ones keep threads from passing the count's line to and fro.
            count.add(2 + SPARE_TOKENS - self.0);
            self.0 = 1 + SPARE_TOKENS;
        }
    }

    /// For a driver that has done all that it could: if it never needed a token, nothing else is left of the run.
    #[inline(always)]
    pub(super) fn never_shared(&self) -> Option<Over> {
        self.is_empty().then_some(Over(()))
    }

    /// After this the thread must not touch the run, unless it is the driver.
    pub(super) fn give_back(self, slot: &RunSlot) {
        // Pairs with `TokenCount::load`.
        let left = slot.tokens.0.fetch_sub(self.0 as u64, Release) - self.0 as u64;
        if TokenCount::only_peer_waits(left) {
            slot.parker.unpark();
        }
    }
}

/// Proof that a run is over, and that this thread has seen all that it wrote.
pub(crate) struct Over(());

impl Driver<'_> {
    pub(crate) fn over(&self) -> Option<Over> {
        self.run.slot.tokens.is_zero().then_some(Over(()))
    }
}
