//! All that one thread holds of a run, and every way in which nodes come to it and leave it (P2, P3).
//!
//! When to offer nodes is not decided here, but in `exec/frontier.rs`.

#![forbid(unsafe_code)]

use super::batch::{Batch, BatchSlot, Claimed};
use super::node::{NO_NODE, Tables};
use super::queue::ReadyQueue;
use super::{HeldGraph, HeldNode, InOrder, InRun, Rest, Tokens, counters};
use crate::sched::exec::{Progress, RunScope};
use crate::sched::platform::prefetch_for_write;
use crate::sched::policy::constants::{BATCH_SLOTS, PREFETCHED_EDGES};
use crate::sched::policy::{Estimate, weight_of_siblings};
use crate::sched::run::Link;

/// What a hot loop knows about its holdings, so that it need not ask for each node. Each implies the one before.
pub(crate) mod known {
    pub(crate) const NOTHING: u8 = 0;
    /// The ready order is first in, first out.
    pub(crate) const FIFO: u8 = 1;
    /// No other thread is in the run.
    pub(crate) const ALONE: u8 = 2;
}

pub(crate) struct Holdings<'a> {
    run: InRun<'a>,
    seat: usize,
    tables: Tables<'a>,
    /// Nodes that became ready together and have not started. They are a slice of the schedule, so any part of them
    /// is offered in constant time. Only FIFO order uses this, and takes them before the queue's nodes.
    siblings: &'a [Link],
    queue: ReadyQueue<'a>,
    tokens: Tokens,
    /// The seat's batch slots, and how many of them may be full.
    offers: &'a [BatchSlot; BATCH_SLOTS],
    offered: usize,
    /// Decrements of one counter that have been put off, to be made at once.
    deferred: Option<(Link, u32)>,
}

impl<'a> Holdings<'a> {
    #[inline(always)]
    pub(crate) fn new(scope: &RunScope<'a>, tokens: Tokens) -> Self {
        let (run, seat) = (scope.run, scope.participant.seat());
        Self {
            run,
            seat,
            tables: Tables::new(run),
            siblings: &[],
            queue: ReadyQueue::new(run),
            tokens,
            offers: &run.get().slot.seats[seat].batches,
            offered: 0,
            deferred: None,
        }
    }

    /// For a thread that has run out of nodes.
    #[inline(always)]
    pub(crate) fn into_tokens(self) -> Tokens {
        self.tokens
    }

    #[inline(always)]
    pub(crate) fn is_alone<const KNOWN: u8>(&self) -> bool {
        debug_assert!(KNOWN != known::ALONE || self.tokens.is_empty());
        KNOWN == known::ALONE || self.tokens.is_empty()
    }

    #[inline(always)]
    pub(crate) fn is_fifo(&self) -> bool {
        self.queue.is_fifo()
    }

    /// The number of ready nodes, not counting those on offer.
    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.siblings.len() + self.queue.len()
    }

    /// Roughly how many nanoseconds of work another thread would get from the ready nodes.
    #[inline]
    pub(crate) fn weight(&self) -> u64 {
        weight_of_siblings(self.siblings, &self.run.estimates) + self.queue.weight()
    }

    #[inline(always)]
    pub(crate) fn estimate(&self, node: &HeldNode) -> &'a Estimate {
        self.tables.estimate(node)
    }
}

/// How nodes come to this thread.
impl<'a> Holdings<'a> {
    /// Takes in claimed nodes. If the claim is of a whole run that has yet to begin, returns its root graph.
    #[inline]
    pub(crate) fn adopt(&mut self, claimed: Claimed<'_>) -> Option<HeldGraph<'a>> {
        // The seat's last thread may have been called away, and its offers are then this thread's (P10).
        self.offered = self.offers.iter().rposition(|offer| !offer.is_empty()).map_or(0, |last| last + 1);
        if claimed.batch == Batch::WHOLE_RUN {
            self.tokens.receive(1);
            return Some(HeldGraph::root(self.run));
        }
        self.adopt_batch(claimed.batch, claimed.was_suspended);
        None
    }

    fn adopt_batch(&mut self, batch: Batch, token_each: bool) {
        if batch.siblings > 0 {
            self.push_siblings(self.run.get().schedule.span(&batch.links()));
            self.tokens.receive(1);
        } else {
            let count = self.queue.adopt(HeldNode(batch.head));
            self.tokens.receive(if token_each { count } else { 1 });
        }
    }

    /// Begins a graph with counters, by making its sources ready.
    #[inline]
    pub(crate) fn open(&mut self, graph: HeldGraph<'a>) {
        self.push_siblings(self.run.get().schedule.span(&graph.graph.sources));
    }

    /// Lets the counters take over from a plain loop whose node has not finished.
    #[cold]
    pub(crate) fn take_over(&mut self, Rest(order): Rest<'a>) {
        self.count_up_to(&order, order.next + 1);
    }

    /// Lets the counters take over from a plain loop between two nodes. It must have a node left.
    #[cold]
    pub(crate) fn take_over_before(&mut self, order: InOrder<'a>) {
        assert!(!order.remaining().is_empty());
        self.count_up_to(&order, order.next);
    }

    /// Brings the counters to where they would be if they had been in use from the start of a plain loop, and queues
    /// those of its nodes from `unstarted` on that are ready.
    fn count_up_to(&mut self, order: &InOrder<'a>, unstarted: u32) {
        if self.run.stop_word().is_halted() {
            return;
        }
        let (schedule, graph) = (&self.run.get().schedule, order.graph.graph);
        let sources = schedule.span(&graph.sources);
        self.push_siblings(&sources[sources.partition_point(|source| source.target() < unstarted)..]);
        for finished in graph.nodes.start..order.next {
            for &link in schedule.links(finished).iter().filter(|link| link.target() >= unstarted) {
                self.release(link, 1);
            }
        }
    }

    /// Queues a node that has not started, and makes the deferred decrements, so that all that is held can be offered.
    pub(crate) fn put_back(&mut self, node: HeldNode) {
        match self.siblings_with(&node) {
            Some(siblings) => self.siblings = siblings,
            None => self.queue.push(node),
        }
        self.flush_decrements();
    }

    /// The siblings with `node` before them, if that is where it is in the schedule. They then stay a slice.
    fn siblings_with(&self, node: &HeldNode) -> Option<&'a [Link]> {
        self.siblings.first()?;
        let schedule = &self.run.get().schedule;
        let first = schedule.position(self.siblings);
        let longer = schedule.span(&(first.checked_sub(1)?..first + self.siblings.len() as u32));
        (longer[0].is_to_sibling() && longer[0].target() == node.id()).then_some(longer)
    }

    /// Takes the next ready node, and how far it has got.
    #[inline(always)]
    pub(crate) fn pop<const KNOWN: u8>(&mut self) -> Option<(HeldNode, Progress)> {
        if let Some(link) = self.siblings.split_off_first() {
            return Some((HeldNode(link.target()), Progress::START));
        }
        let mut node = if KNOWN >= known::FIFO { self.queue.pop_front() } else { self.queue.pop() }?;
        let progress = node.take_progress(self.queue.cells());
        Some((node, progress))
    }

    /// Like `pop`, but when no node is ready it first takes back an offer, or else makes its deferred decrements.
    #[inline(always)]
    pub(crate) fn next(&mut self) -> Option<(HeldNode, Progress)> {
        if self.len() == 0 && !self.tokens.is_empty() && !self.take_back() {
            self.flush_decrements();
        }
        self.pop::<{ known::NOTHING }>()
    }

    /// Releases the successors of a node that has finished, and returns one of them to run next if the order allows.
    #[inline(always)]
    pub(crate) fn finish<const KNOWN: u8>(&mut self, node: HeldNode, progress: Progress) -> Option<HeldNode> {
        let may_run_next = KNOWN >= known::FIFO || !self.queue.is_prioritised();
        let (sole_successor, mut links) = self.tables.out_edges(&node);
        let mut next = NO_NODE;
        if sole_successor != NO_NODE && may_run_next {
            next = sole_successor;
            links.split_off_first();
        }
        while let Some((&link, rest)) = links.split_first() {
            if link.is_to_sibling() {
                // The links to siblings come last, so these are all that remain.
                self.push_siblings(links);
                break;
            }
            links = rest;
            if link.is_scheduling() && progress.has_released() {
                continue;
            }
            if !self.is_alone::<KNOWN>() && link.is_wide() {
                self.defer_decrement(link);
            } else if self.arrive::<KNOWN>(link, 1) {
                let target = link.target();
                if next == NO_NODE && (target as usize) < self.tables.nodes() && may_run_next {
                    next = target;
                } else {
                    self.push_target::<KNOWN>(target);
                }
            }
        }
        (next != NO_NODE).then_some(HeldNode(next))
    }

    /// Gets the counters ready for a node that this thread is about to run.
    #[inline(always)]
    pub(crate) fn look_ahead<const KNOWN: u8>(&mut self, node: &HeldNode) {
        if self.is_alone::<KNOWN>() {
            return;
        }
        let (_, links) = self.tables.out_edges(node);
        // The decrements can wait if their target also depends on this node, since it could not start yet anyway.
        if self.deferred.is_some_and(|(link, _)| links.last() != Some(&link)) {
            self.flush_decrements();
        }
        for &link in links.iter().take(PREFETCHED_EDGES).filter(|link| !link.is_sole() && !link.is_wide()) {
            prefetch_for_write(self.tables.counter(link).0);
        }
    }

    /// Puts off a decrement, so that threads do not pass a much-used counter to and fro.
    #[inline(always)]
    fn defer_decrement(&mut self, link: Link) {
        match &mut self.deferred {
            Some((deferred, count)) if *deferred == link => *count += 1,
            _ => {
                self.flush_decrements();
                self.deferred = Some((link, 1));
            }
        }
    }

    #[inline(always)]
    fn flush_decrements(&mut self) {
        if let Some((link, count)) = self.deferred.take() {
            self.release(link, count);
        }
    }

    fn release(&mut self, link: Link, edges: u32) {
        if self.arrive::<{ known::NOTHING }>(link, edges) {
            self.push_target::<{ known::NOTHING }>(link.target());
        }
    }

    /// Counts edges into a link's target. If they were the last, this thread now holds the target.
    #[inline(always)]
    fn arrive<const KNOWN: u8>(&self, link: Link, edges: u32) -> bool {
        link.is_sole() || counters::arrive(self.tables.counter(link), edges, self.is_alone::<KNOWN>())
    }

    /// Queues a target whose last edge this thread has counted. For a join, that is the node that entered its graph.
    #[inline(always)]
    fn push_target<const KNOWN: u8>(&mut self, target: u32) {
        let node = match (target as usize).checked_sub(self.tables.nodes()) {
            None => HeldNode(target),
            Some(graph) => self.leave(graph),
        };
        if KNOWN >= known::FIFO { self.queue.push_back(node) } else { self.queue.push(node) }
    }

    #[inline(never)]
    fn leave(&self, graph: usize) -> HeldNode {
        HeldGraph::new(self.run, graph).into_parent()
    }

    /// Makes siblings ready that this thread has come to hold.
    #[inline]
    fn push_siblings(&mut self, links: &'a [Link]) {
        if self.len() == 0 && self.queue.is_fifo() {
            self.siblings = links;
        } else {
            for link in links {
                self.queue.push(HeldNode(link.target()));
            }
        }
    }
}

/// How nodes leave this thread.
impl<'a> Holdings<'a> {
    /// Whether the latest offer has been claimed, or there is none.
    #[inline(always)]
    pub(crate) fn is_last_offer_taken(&self) -> bool {
        self.offers.get(self.offered.wrapping_sub(1)).is_none_or(BatchSlot::is_empty)
    }

    /// Whether any offer of this thread's is still there.
    #[inline]
    pub(crate) fn has_offers(&self) -> bool {
        !self.offers[..self.offered].iter().all(BatchSlot::is_empty)
    }

    /// How many more batches can be offered. It first reuses the slots at the end that have been emptied.
    #[inline]
    pub(crate) fn free_slots(&mut self) -> usize {
        while self.offered > 0 && self.offers[self.offered - 1].is_empty() {
            self.offered -= 1;
        }
        BATCH_SLOTS - self.offered
    }

    /// Offers all ready nodes but the `keep` that would run first, as one batch. There must be a free slot.
    pub(crate) fn offer(&mut self, keep: usize) {
        let count = self.len() - keep;
        let batch = if count <= self.siblings.len().min(Batch::MAX_SIBLINGS) {
            Batch { head: self.run.get().schedule.position(self.split_off_siblings(count)), siblings: count as u32 }
        } else {
            for link in self.split_off_siblings(count.saturating_sub(self.queue.len())) {
                self.queue.push(HeldNode(link.target()));
            }
            Batch::list(self.queue.split_off(self.queue.len() - count).id())
        };
        self.tokens.acquire_token(&self.run.slot.tokens);
        let admission = self.run.settings().admission;
        self.run.slot.begin_offering(self.seat, admission.is_nested());
        self.offers[self.offered].offer(batch, admission, self.queue.is_prioritised());
        self.offered += 1;
    }

    fn split_off_siblings(&mut self, count: usize) -> &'a [Link] {
        let (kept, given) = self.siblings.split_at(self.siblings.len() - count);
        self.siblings = kept;
        given
    }

    /// Takes back the latest batch that nobody has claimed, and returns whether there was one.
    pub(crate) fn take_back(&mut self) -> bool {
        while self.offered > 0 {
            self.offered -= 1;
            if let Some(batch) = self.offers[self.offered].claim(self.seat, self.run.settings().admission.is_nested()) {
                self.adopt_batch(batch, false);
                return true;
            }
        }
        false
    }

    /// Drops every node, since the run has stopped.
    #[cold]
    pub(crate) fn discard(&mut self) {
        while self.take_back() {}
        self.siblings = &[];
        self.queue.clear();
    }

    /// Suspends a node whose call has deferred and returned, until its handle completes (P7).
    pub(crate) fn await_handle(&mut self, mut node: HeldNode, progress: Progress, has_failed: bool) {
        if !has_failed {
            self.release_scheduling_edges(&node, progress);
        }
        node.save_progress(self.run, Progress::COMPLETED);
        self.tokens.acquire_token(&self.run.slot.tokens);
        if let Some(node) = node.deferring_call_returned(self.run, has_failed) {
            self.tokens.receive(1);
            self.queue.push(node);
        }
    }

    /// Suspends a node until the driver polls it.
    pub(crate) fn await_poll(&mut self, mut node: HeldNode, progress: Progress) {
        let slot = &self.run.get().slot;
        self.release_scheduling_edges(&node, progress);
        node.save_progress(self.run, Progress::POLLED);
        self.tokens.acquire_token(&slot.tokens);
        slot.polled.push(self.run, node);
        slot.parker.unpark();
    }

    /// Lets the successors start that only waited for the node to start, unless that has been done.
    fn release_scheduling_edges(&mut self, node: &HeldNode, progress: Progress) {
        if !progress.has_released() {
            for &link in self.tables.out_edges(node).1.iter().filter(|link| link.is_scheduling()) {
                self.release(link, 1);
            }
        }
    }
}
