//! The nodes that one thread holds: how they become ready, and when they are offered to others.

use super::berth::{Batch, SLOTS, Slot};
use super::context::{Progress, Site};
use super::cost::{Estimate, HAND_OFF, LONG_NODE, Tuner};
use super::counter::CounterView;
use super::fan::Fan;
use super::queue::{NO_NODE, ReadyQueue};
use super::schedule::{Link, Scope, Wiring};
use super::{Mode, ReadyOrder};
use crate::sync::Relaxed;

/// What a hot loop knows of its frontier, so that it need not ask for each node. Each implies the one before.
pub(super) mod known {
    pub(in crate::sched) const NOTHING: u8 = 0;
    pub(in crate::sched) const FIFO: u8 = 1;
    /// See [`Frontier::keeps_short_nodes`](super::Frontier::keeps_short_nodes).
    pub(in crate::sched) const ALONE: u8 = 2;
}

pub(super) struct Frontier<'a> {
    site: &'a Site<'a>,
    wiring: Wiring<'a>,
    counters: CounterView<'a>,
    slots: &'a [Slot; SLOTS],
    /// The oldest ready nodes, in FIFO order only. They are taken before the queue's.
    fan: Fan<'a>,
    queue: ReadyQueue<'a>,
    /// The tokens that this thread holds (P3). None means that it is the driver and has shared nothing yet.
    tokens: usize,
    /// How many of the seat's slots may be full.
    offered: usize,
    /// Decrements of one counter, saved up to be made at once.
    owed: Option<(Link, u32)>,
    /// What sharing is forecast to save in the graph last entered, in nanoseconds.
    saving: u32,
    /// The weight at which the queue is split, and the length above which it is split whatever its weight.
    split_weight: u64,
    split_len: usize,
    /// Whether other threads can take part at all.
    shares: bool,
}

impl<'a> Frontier<'a> {
    #[inline(always)]
    pub(super) fn new(site: &'a Site<'a>) -> Self {
        let (run, order) = (site.run, site.settings.options.ready_order);
        let descendants = if order == ReadyOrder::Descendants { run.schedule.descendants() } else { &[] };
        let queue = ReadyQueue::new(&run.held, &run.estimates, descendants, order);
        let shares = site.settings.limit > 1 && site.settings.options.mode != Mode::Plain;
        Self {
            site,
            wiring: run.schedule.wiring(),
            counters: run.counters.view(&run.schedule.in_degrees),
            slots: &run.berth.seats[site.visitor.seat].offers.slots,
            fan: Fan::default(),
            queue,
            tokens: 0,
            offered: 0,
            owed: None,
            saving: 0,
            split_weight: HAND_OFF,
            split_len: site.settings.options.split_threshold,
            shares,
        }
    }

    #[inline]
    pub(super) fn tokens(&self) -> usize {
        self.tokens
    }

    #[inline]
    pub(super) fn is_fifo(&self) -> bool {
        self.queue.is_fifo()
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.fan.len() + self.queue.len()
    }

    #[inline]
    fn weight(&self) -> u64 {
        self.fan.weight(&self.site.run.estimates) + self.queue.weight()
    }

    /// Whether this thread is alone, and will stay so unless it meets a long node.
    #[inline]
    pub(super) fn keeps_short_nodes(&self) -> bool {
        self.tokens == 0 && (!self.shares || (self.split_weight == u64::MAX && self.split_len == usize::MAX))
    }

    #[inline(always)]
    fn is_alone<const KNOWN: u8>(&self) -> bool {
        KNOWN == known::ALONE || self.tokens == 0
    }

    /// Provides a token for something that is about to be published.
    fn mint(&mut self) {
        if self.tokens > 1 {
            self.tokens -= 1;
        } else {
            // Relaxed: our own token keeps the count from zero, and publishing orders this before the token's return.
            self.site.run.berth.tokens.fetch_add(2 - self.tokens as u64, Relaxed);
            self.tokens = 1;
        }
    }

    /// Takes the token that came with a whole run.
    pub(super) fn adopt_token(&mut self) {
        self.tokens += 1;
    }

    /// # Safety
    /// The caller has claimed `batch`.
    pub(super) unsafe fn adopt(&mut self, batch: Batch, token_each: bool) {
        if batch.fan_len > 0 {
            self.make_all_ready(self.site.run.schedule.span(&batch.links()));
            self.tokens += 1;
        } else {
            // SAFETY: the caller's claim.
            let count = unsafe { self.queue.adopt(batch.head) };
            self.tokens += if token_each { count } else { 1 };
        }
    }

    /// Makes a graph's sources ready.
    ///
    /// # Safety
    /// The caller enters the scope, and nobody is in it.
    #[inline]
    pub(super) unsafe fn open(&mut self, scope: &Scope, saving: u32) {
        self.saving = saving;
        self.split_weight = if saving > 0 { HAND_OFF } else { u64::MAX };
        self.make_all_ready(self.site.run.schedule.span(&scope.sources));
    }

    /// Lets the counters carry on from a plain loop that could not finish `node`.
    ///
    /// # Safety
    /// The caller has finished the scope's nodes before `node`, has started that one, and has touched no other.
    #[cold]
    pub(super) unsafe fn take_over(&mut self, scope: &Scope, node: u32) {
        let run = self.site.run;
        if run.is_halted() {
            return;
        }
        let sources = run.schedule.span(&scope.sources);
        self.make_all_ready(&sources[sources.partition_point(|source| source.target() <= node)..]);
        for finished in scope.nodes.start..node {
            for &link in run.schedule.links(finished).iter().filter(|link| link.target() > node) {
                self.release(link, 1);
            }
        }
    }

    /// The next node to run: one from the queue, or taken back from offer.
    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<(u32, Progress)> {
        if self.len() == 0 && self.tokens > 0 && !self.take_back() {
            self.pay();
        }
        self.pop::<{ known::NOTHING }>()
    }

    #[inline(always)]
    pub(super) fn pop<const KNOWN: u8>(&mut self) -> Option<(u32, Progress)> {
        if let Some(node) = self.fan.pop() {
            return Some((node, Progress::START));
        }
        let node = if KNOWN >= known::FIFO { self.queue.pop_front() } else { self.queue.pop() }?;
        let saved = &self.queue.held(node).progress;
        // SAFETY: we hold the node.
        let progress = Progress(unsafe { saved.get() });
        if progress != Progress::START {
            // SAFETY: as above.
            unsafe { saved.set(Progress::START.0) };
        }
        Some((node, progress))
    }

    /// Takes back the latest batch that nobody has claimed.
    fn take_back(&mut self) -> bool {
        while self.offered > 0 {
            self.offered -= 1;
            let Site { visitor, settings, .. } = self.site;
            if let Some(batch) = self.slots[self.offered].claim(visitor.seat, settings.admission.is_nested()) {
                // SAFETY: we have claimed it.
                unsafe { self.adopt(batch, false) };
                return true;
            }
        }
        false
    }

    /// Drops every node, since the run has stopped.
    #[cold]
    pub(super) fn discard(&mut self) {
        while self.take_back() {}
        self.fan = Fan::default();
        self.queue.clear();
    }

    /// Releases the successors of a finished node, and returns one to run next, or [`NO_NODE`].
    ///
    /// # Safety
    /// The caller has finished `node`.
    #[inline(always)]
    pub(super) unsafe fn finish<const KNOWN: u8>(&mut self, node: u32, progress: Progress) -> u32 {
        let keeps_order = KNOWN >= known::FIFO || !self.queue.is_prioritised();
        // SAFETY: a node that has run is one of the schedule's.
        let (heir, mut links) = unsafe { self.wiring.outlet(node) };
        let mut successor = NO_NODE;
        if heir != NO_NODE && keeps_order {
            successor = heir;
            links.split_off_first();
        }
        while let Some((&link, rest)) = links.split_first() {
            if link.is_in_fan() {
                self.make_all_ready(links);
                break;
            }
            links = rest;
            if link.is_scheduling() && progress.has_released() {
                continue;
            }
            if !self.is_alone::<KNOWN>() && link.is_wide() {
                self.owe(link);
            } else if self.arrive::<KNOWN>(link, 1) {
                let target = link.target();
                if successor == NO_NODE && (target as usize) < self.wiring.nodes() && keeps_order {
                    successor = target;
                } else {
                    self.make_ready::<KNOWN>(target);
                }
            }
        }
        successor
    }

    /// Puts off a decrement, so that threads do not pass a much-used counter to and fro.
    #[inline(always)]
    fn owe(&mut self, link: Link) {
        match &mut self.owed {
            Some((owed, count)) if *owed == link => *count += 1,
            _ => {
                self.pay();
                self.owed = Some((link, 1));
            }
        }
    }

    #[inline(always)]
    fn pay(&mut self) {
        if let Some((link, count)) = self.owed.take() {
            self.release(link, count);
        }
    }

    fn release(&mut self, link: Link, count: u32) {
        if self.arrive::<{ known::NOTHING }>(link, count) {
            self.make_ready::<{ known::NOTHING }>(link.target());
        }
    }

    /// Takes `count` edges off a counter. If they were the last, this thread holds the target (P2).
    #[inline(always)]
    fn arrive<const KNOWN: u8>(&self, link: Link, count: u32) -> bool {
        link.is_sole() || self.counters.arrive(link, count, self.is_alone::<KNOWN>())
    }

    /// Queues a target that this thread has come to hold. For a join, that is the node that entered its graph.
    #[inline(always)]
    fn make_ready<const KNOWN: u8>(&mut self, target: u32) {
        let node = (target as usize).checked_sub(self.wiring.nodes()).map_or(target, |scope| self.leave(scope));
        // SAFETY: we took the target's last edge.
        unsafe { if KNOWN >= known::FIFO { self.queue.push_back(node) } else { self.queue.push(node) } };
    }

    /// Ends a nested graph whose join this thread holds, and returns the node that entered it.
    #[inline(never)]
    fn leave(&self, scope: usize) -> u32 {
        // SAFETY: we have finished the scope.
        unsafe { self.site.run.tuners[scope].update(Tuner::end) };
        self.site.run.schedule.scopes[scope].parent
    }

    /// Queues a part of a fan that this thread has come to hold.
    #[inline]
    fn make_all_ready(&mut self, links: &'a [Link]) {
        if self.len() == 0 && self.queue.is_fifo() {
            self.fan = Fan::new(links);
        } else {
            // SAFETY: we hold the nodes.
            links.iter().for_each(|link| unsafe { self.queue.push(link.target()) });
        }
    }

    /// Lets go of a started node, with a token, and releases its scheduling successors if it has not failed.
    ///
    /// # Safety
    /// The caller holds `node`.
    unsafe fn suspend(&mut self, node: u32, from: Progress, until: Progress, failed: bool) {
        let run = self.site.run;
        if !from.has_released() && !failed {
            for &link in run.schedule.links(node).iter().filter(|link| link.is_scheduling()) {
                self.release(link, 1);
            }
        }
        // SAFETY: the caller holds the node.
        unsafe { run.held[node as usize].progress.set(until.0) };
        self.mint();
    }

    /// # Safety
    /// The caller holds `node`, whose call has deferred and returned.
    pub(super) unsafe fn await_handle(&mut self, node: u32, progress: Progress, failed: bool) {
        let run = self.site.run;
        // SAFETY: the caller holds the node, and does again if the handle has already settled.
        unsafe {
            self.suspend(node, progress, Progress::COMPLETED, failed);
            if run.events[node as usize].call_returned(run, failed) {
                self.tokens += 1;
                self.queue.push(node);
            }
        }
    }

    /// # Safety
    /// The caller holds `node`.
    pub(super) unsafe fn await_poll(&mut self, node: u32, progress: Progress) {
        let Site { run, settings, .. } = self.site;
        // SAFETY: the caller holds the node, and so its link, until the push succeeds.
        unsafe {
            self.suspend(node, progress, Progress::POLLED, false);
            run.berth.polled.push(node, settings.admission, |next| run.held[node as usize].next.set(next));
        }
        run.berth.bell.ring();
    }

    /// Gets the counters ready for a node that this thread is about to run.
    ///
    /// # Safety
    /// The caller holds `node`.
    #[inline(always)]
    pub(super) unsafe fn look_ahead<const KNOWN: u8>(&mut self, node: u32) {
        if !self.is_alone::<KNOWN>() {
            // SAFETY: a node that is held is one of the schedule's.
            let (_, links) = unsafe { self.wiring.outlet(node) };
            // Owing delays nothing for as long as the target also waits for the node at hand.
            if self.owed.is_some_and(|(link, _)| links.last() != Some(&link)) {
                self.pay();
            }
            for link in links.iter().take(4).filter(|link| !link.is_sole() && !link.is_wide()) {
                self.counters.prefetch(link.target());
            }
        }
    }

    /// Whether there is more here than others should have to wait for while this thread runs a short node.
    #[inline(always)]
    pub(super) fn holds_too_much(&self) -> bool {
        let all_taken = || self.slots.get(self.offered.wrapping_sub(1)).is_none_or(Slot::is_empty);
        let len = self.len();
        len > 0 && (len > self.split_len || (all_taken() && self.weight() >= self.split_weight)) && self.shares
    }

    /// Offers what others should not have to wait for, before this thread starts or resumes a node.
    pub(super) fn share_before(&mut self, estimate: &Estimate, progress: Progress) {
        // Nothing is known of how long a resumed node takes. But most polls come to nothing, and are not worth a worker.
        if progress == Progress::POLLED || !self.shares || self.len() == 0 {
            return;
        }
        if progress != Progress::START || estimate.cost() >= LONG_NODE {
            self.offer_all();
        } else if self.holds_too_much() {
            self.offer_half(if self.len() > self.split_len { u32::MAX } else { self.saving });
        }
    }

    #[inline]
    fn slots_in_use(&mut self) -> usize {
        while self.offered > 0 && self.slots[self.offered - 1].is_empty() {
            self.offered -= 1;
        }
        self.offered
    }

    #[inline(never)]
    fn offer_half(&mut self, saving: u32) {
        if self.slots_in_use() < SLOTS {
            let weight = self.weight();
            self.offer(self.len() / 2);
            self.call_for_help(saving, weight.saturating_sub(self.weight()));
        }
    }

    /// Offers the whole queue in batches of halving size, so that neither side has to split them again soon.
    #[inline(never)]
    fn offer_all(&mut self) {
        if self.slots_in_use() == SLOTS {
            self.take_back();
        }
        let weight = self.weight();
        while self.len() > 0 {
            self.offer(if self.offered == SLOTS - 1 { 0 } else { self.len() / 2 });
        }
        self.call_for_help(self.saving, weight);
    }

    fn offer(&mut self, keep: usize) {
        let count = self.len() - keep;
        let batch = if count <= self.fan.len().min(Batch::MAX_FAN_LEN) {
            Batch { head: self.site.run.schedule.position(self.fan.split_off(count)), fan_len: count as u32 }
        } else {
            for link in self.fan.split_off(count.saturating_sub(self.queue.len())) {
                // SAFETY: we hold the fan's nodes.
                unsafe { self.queue.push(link.target()) };
            }
            Batch::list(self.queue.split_off(self.queue.len() - count))
        };
        self.mint();
        self.slots[self.offered].offer(batch, self.site.settings.admission, self.queue.is_prioritised());
        self.offered += 1;
    }

    fn call_for_help(&self, saving: u32, weight: u64) {
        self.site.run.berth.call_for_help(self.site.visitor, u32::try_from(weight).unwrap_or(u32::MAX).max(saving));
    }
}
