//! Batches: ready nodes that pass from one thread to another in a single word (P2).

#![forbid(unsafe_code)]

use std::ops::Range;

use super::node::{HeldNode, NO_NODE};
use super::{Admission, InRun};
use crate::sched::run::Schedule;
use crate::sched::wake::RunSlot;
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

/// A linked list of nodes, or some siblings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Batch {
    /// The first node of the list, or the position of the first sibling among the schedule's links.
    pub(super) head: u32,
    /// The number of siblings, or zero for a list.
    pub(super) siblings: u32,
}

impl Batch {
    pub(super) const MAX_SIBLINGS: usize = (1 << (u64::BITS - BatchSlot::SIBLINGS_SHIFT)) - 1;
    /// Offered in place of nodes, so that whoever claims it begins the run.
    pub(super) const WHOLE_RUN: Self = Self::list(u32::MAX - 1);

    pub(super) const fn list(head: u32) -> Self {
        Self { head, siblings: 0 }
    }

    pub(super) fn links(self) -> Range<u32> {
        self.head..self.head + self.siblings
    }
}

/// Holds one batch, which any admitted thread can claim whole.
#[derive(Default)]
pub(crate) struct BatchSlot {
    /// Zero if it is empty. Otherwise, from the low bits up: the head plus one, the admission, the flag below, and the
    /// number of siblings.
    word: AtomicU64,
}

const _: () = assert!(NO_NODE == u32::MAX, "an empty slot's head must read as no node");

impl BatchSlot {
    /// The seat's later slots hold nodes of higher priority.
    const LATEST_FIRST: u64 = 1 << 40;
    const SIBLINGS_SHIFT: u32 = 41;

    fn encode(batch: Batch, admission: Admission) -> u64 {
        u64::from(batch.head + 1) | u64::from(admission.0) << 32 | u64::from(batch.siblings) << Self::SIBLINGS_SHIFT
    }

    fn decode(word: u64) -> Batch {
        Batch { head: (word as u32).wrapping_sub(1), siblings: (word >> Self::SIBLINGS_SHIFT) as u32 }
    }

    fn admits(word: u64, seat: usize, nested: bool) -> bool {
        word != 0 && Admission((word >> 32) as u8).admits(seat, nested)
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.word.load(Relaxed) == 0
    }

    /// Whether the thread in `seat` could claim it now.
    #[inline]
    pub(crate) fn has_work_for(&self, seat: usize, nested: bool) -> bool {
        Self::admits(self.word.load(Relaxed), seat, nested)
    }

    /// Fills an empty slot that no other thread fills. The batch must have its token.
    pub(super) fn offer(&self, batch: Batch, admission: Admission, latest_first: bool) {
        let flag = if latest_first { Self::LATEST_FIRST } else { 0 };
        // Pairs with `claim`: the claimer sees the list, and what its nodes' predecessors wrote.
        self.word.store(Self::encode(batch, admission) | flag, Release);
    }

    /// Adds a node to a slot that any thread fills. The node's token goes with it, so unless the caller has another,
    /// the run may be over by the time that this returns.
    pub(super) fn push(&self, run: InRun<'_>, mut node: HeldNode) {
        let word = Self::encode(Batch::list(node.id()), run.settings().admission);
        let prepend = |before| {
            node.set_next(run, Self::decode(before).head);
            Some(word)
        };
        // Pairs with `claim`, as the store in `offer` does. Later pushes continue the release sequence.
        let _ = self.word.fetch_update(Release, Relaxed, prepend);
    }

    pub(super) fn claim(&self, seat: usize, nested: bool) -> Option<Batch> {
        let take = |word| Self::admits(word, seat, nested).then_some(0);
        // Pairs with `offer` and `push`.
        self.word.fetch_update(Acquire, Relaxed, take).ok().map(Self::decode)
    }
}

/// Proof that this thread has claimed a batch, and has the tokens that came with it.
#[must_use = "the run never ends unless claimed nodes are run"]
pub(crate) struct Claimed<'a> {
    pub(super) slot: &'a RunSlot,
    pub(super) batch: Batch,
    /// Suspended nodes have a token each, and an offered batch has one in all.
    pub(super) was_suspended: bool,
}

impl Claimed<'_> {
    /// The first node, if the batch was stolen from another thread's offers.
    pub(crate) fn first_stolen(&self, schedule: &Schedule) -> Option<u32> {
        match self.batch {
            _ if self.was_suspended => None,
            Batch { head, siblings: 0 } => Some(head),
            siblings => Some(schedule.span(&siblings.links())[0].target()),
        }
    }

    pub(crate) fn was_suspended(&self) -> bool {
        self.was_suspended
    }
}

impl RunSlot {
    /// Claims the nodes whose handles have completed.
    pub(crate) fn claim_resumed(&self, seat: usize, nested: bool) -> Option<Claimed<'_>> {
        Some(Claimed { slot: self, batch: self.resumed.claim(seat, nested)?, was_suspended: true })
    }

    /// Claims the nodes that wait to be polled.
    pub(crate) fn claim_polled(&self, seat: usize, nested: bool) -> Option<Claimed<'_>> {
        Some(Claimed { slot: self, batch: self.polled.claim(seat, nested)?, was_suspended: true })
    }

    /// Claims one of the batches that the thread in seat `victim` offers: the most urgent, or else the largest, which
    /// is the earliest. Of those that were left in its own seat it takes the latest, as their owner would have.
    #[inline]
    pub(crate) fn steal(&self, victim: usize, seat: usize, nested: bool) -> Option<Claimed<'_>> {
        self.find_offer(victim, seat, |offer| offer.claim(seat, nested))
    }

    /// Like `steal`, but it gives up if another thread is quicker to the batch.
    #[inline]
    pub(crate) fn steal_once(&self, victim: usize, seat: usize) -> Option<Claimed<'_>> {
        let mut has_tried = false;
        self.find_offer(victim, seat, |offer| {
            let should_try = !has_tried && offer.has_work_for(seat, false);
            has_tried |= should_try;
            if should_try { offer.claim(seat, false) } else { None }
        })
    }

    #[inline]
    fn find_offer(
        &self,
        victim: usize,
        seat: usize,
        claim: impl FnMut(&BatchSlot) -> Option<Batch>,
    ) -> Option<Claimed<'_>> {
        let offers = &self.seats[victim].batches;
        let first_word = offers.iter().map(|offer| offer.word.load(Relaxed)).find(|&word| word != 0)?;
        let batch = if first_word & BatchSlot::LATEST_FIRST == 0 && victim != seat {
            offers.iter().find_map(claim)
        } else {
            offers.iter().rev().find_map(claim)
        };
        Some(Claimed { slot: self, batch: batch?, was_suspended: false })
    }
}
