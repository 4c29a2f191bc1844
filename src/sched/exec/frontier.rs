//! When a thread offers the nodes that it holds to other threads.

#![forbid(unsafe_code)]

use super::{Progress, RunScope};
use crate::sched::Mode;
use crate::sched::policy::Estimate;
use crate::sched::policy::constants::{HAND_OFF_NS, LONG_NODE_NS};
use crate::sched::roles::{HeldGraph, Holdings, Tokens, known};

/// A thread's ready nodes, and the rule for sharing them.
pub(super) struct Frontier<'a> {
    scope: &'a RunScope<'a>,
    pub(super) held: Holdings<'a>,
    /// What sharing is forecast to save in the graph last entered, in nanoseconds.
    saving: u32,
    /// The weight at which half of the nodes are offered, and the number above which they are whatever their weight.
    split_weight: u64,
    split_len: usize,
    /// Whether other threads can take part at all.
    may_share: bool,
}

impl<'a> Frontier<'a> {
    #[inline(always)]
    pub(super) fn new(scope: &'a RunScope<'a>, tokens: Tokens) -> Self {
        let settings = scope.run.settings();
        Self {
            scope,
            held: Holdings::new(scope, tokens),
            saving: 0,
            split_weight: HAND_OFF_NS,
            split_len: settings.options.split_threshold,
            may_share: settings.limit > 1 && settings.options.mode != Mode::Plain,
        }
    }

    /// Begins a graph with counters. If sharing it is forecast to save nothing, only a long node leads to an offer.
    #[inline]
    pub(super) fn open(&mut self, graph: HeldGraph<'a>, saving: u32) {
        self.saving = saving;
        self.split_weight = if saving > 0 { HAND_OFF_NS } else { u64::MAX };
        self.held.open(graph);
    }

    /// Whether this thread is alone, and will stay so unless it meets a long node.
    #[inline]
    pub(super) fn keeps_short_nodes(&self) -> bool {
        let never_splits = || self.split_weight == u64::MAX && self.split_len == usize::MAX;
        self.held.is_alone::<{ known::NOTHING }>() && (!self.may_share || never_splits())
    }

    /// Whether there is more here than others should have to wait for while this thread runs a short node.
    #[inline(always)]
    pub(super) fn holds_too_much(&self) -> bool {
        let len = self.held.len();
        // While the last offer is still there, nobody is short of work.
        let is_heavy = || self.held.is_last_offer_taken() && self.held.weight() >= self.split_weight;
        len > 0 && (len > self.split_len || is_heavy()) && self.may_share
    }

    /// Offers what others should not have to wait for, before this thread starts or resumes a node.
    pub(super) fn share_before(&mut self, estimate: &Estimate, progress: Progress) {
        // Most polls come to nothing, and are not worth a worker.
        if progress == Progress::POLLED || !self.may_share || self.held.len() == 0 {
            return;
        }
        // Nothing is known of how long a resumed node takes, so it counts as long.
        if progress != Progress::START || estimate.cost() >= LONG_NODE_NS {
            self.offer_all();
        } else if self.holds_too_much() {
            self.offer_half(if self.held.len() > self.split_len { u32::MAX } else { self.saving });
        }
    }

    #[inline(never)]
    fn offer_half(&mut self, saving: u32) {
        if self.held.free_slots() > 0 {
            let weight = self.held.weight();
            self.held.offer(self.held.len() / 2);
            self.call_for_help(saving, weight.saturating_sub(self.held.weight()));
        }
    }

    /// Offers every node, in batches of halving size, so that neither side has to split them again soon.
    #[inline(never)]
    fn offer_all(&mut self) {
        let mut free_slots = self.held.free_slots();
        if free_slots == 0 {
            self.held.take_back();
            free_slots = self.held.free_slots();
        }
        let weight = self.held.weight();
        while self.held.len() > 0 {
            free_slots -= 1;
            self.held.offer(if free_slots == 0 { 0 } else { self.held.len() / 2 });
        }
        self.call_for_help(self.saving, weight);
    }

    /// Help is worth the forecast `saving` or the `weight` just offered, whichever is more.
    fn call_for_help(&self, saving: u32, weight: u64) {
        let worth = u32::try_from(weight).unwrap_or(u32::MAX).max(saving);
        self.scope.run.slot.call_for_help(self.scope.participant, worth);
    }
}
