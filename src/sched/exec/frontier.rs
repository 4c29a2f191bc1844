//! When a thread offers the nodes that it holds to other threads.

#![forbid(unsafe_code)]

use super::{Progress, RunScope};
use crate::sched::Mode;
use crate::sched::policy::constants::{HAND_OFF_NS, LONG_NODE_NS, MAX_STRIDE, UNKNOWN_COST_NS};
use crate::sched::policy::{Heartbeat, narrow};
use crate::sched::roles::{HeldGraph, HeldNode, Holdings, Tokens, known};
use crate::sched::wake::Call;
use crate::sync::clock;

/// A thread's ready nodes, and the rule for sharing them.
pub(super) struct Frontier<'a> {
    scope: &'a RunScope<'a>,
    pub(super) held: Holdings<'a>,
    pub(super) heartbeat: Heartbeat,
    /// What sharing is forecast to save in the graph last entered, in nanoseconds, and what the last offer was worth.
    saving: u32,
    offered: u32,
    /// The weight at which half of the nodes are offered, and the number above which they are whatever their weight.
    split_weight: u64,
    split_len: usize,
    /// Whether other threads can take part at all.
    pub(super) may_share: bool,
    pub(super) is_timed: bool,
}

impl<'a> Frontier<'a> {
    #[inline(always)]
    pub(super) fn new(scope: &'a RunScope<'a>, tokens: Tokens) -> Self {
        let settings = scope.run.settings();
        Self {
            scope,
            held: Holdings::new(scope, tokens),
            heartbeat: Heartbeat::new(MAX_STRIDE),
            saving: 0,
            offered: 0,
            split_weight: HAND_OFF_NS,
            split_len: settings.options.split_threshold,
            may_share: settings.limit > 1 && settings.options.mode != Mode::Plain,
            is_timed: settings.is_timed && settings.options.mode != Mode::Plain,
        }
    }

    /// Begins a graph with counters. If sharing it is forecast to save nothing, only a long node leads to an offer.
    #[inline]
    pub(super) fn open(&mut self, graph: HeldGraph<'a>, saving: u32, stride: Option<u32>) {
        self.saving = saving;
        self.split_weight = if saving > 0 { self.scope.run.pulse.split_weight.get().into() } else { u64::MAX };
        if let Some(stride) = stride {
            self.heartbeat.set_stride(stride);
            self.scope.run.pulse.stride.update(stride);
        }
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

    /// Offers what others should not have to wait for, before this thread starts or resumes a node of this cost.
    pub(super) fn share_before(&mut self, cost: u32, progress: Progress) {
        // Most polls come to nothing, and are not worth a worker.
        if progress == Progress::POLLED || !self.may_share || self.held.len() == 0 {
            return;
        }
        let alarm = self.heartbeat.alarm();
        let is_suspect = || u64::from(alarm) * self.held.len() as u64 >= HAND_OFF_NS && self.held.is_last_offer_taken();
        // Nothing is known of how long a resumed node takes, so it counts as long.
        if progress != Progress::START || cost.max(alarm) >= LONG_NODE_NS {
            self.offer_all();
        } else if self.holds_too_much() || is_suspect() {
            self.offer_half(if self.held.len() > self.split_len { u32::MAX } else { self.saving });
        }
    }

    /// Puts all that this thread holds on offer, with a node that it was about to start, so that it can leave (P10).
    #[cold]
    pub(super) fn abandon(&mut self, node: HeldNode) {
        self.held.put_back(node);
        self.offer_all();
    }

    #[inline(never)]
    fn offer_half(&mut self, saving: u32) {
        if self.held.free_slots() > 0 {
            let (weight, len) = (self.held.weight(), self.held.len());
            self.held.offer(len / 2);
            self.call_for_help(saving, weight.saturating_sub(self.held.weight()), len - len / 2);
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
        let (weight, nodes) = (self.held.weight(), self.held.len());
        while self.held.len() > 0 {
            free_slots -= 1;
            self.held.offer(if free_slots == 0 { 0 } else { self.held.len() / 2 });
        }
        self.call_for_help(self.saving, weight, nodes);
    }

    /// Help is worth the forecast `saving` or the `weight` of the `nodes` just offered, whichever is more.
    fn call_for_help(&mut self, saving: u32, weight: u64, nodes: usize) {
        self.offered = narrow(weight.max(u64::from(self.heartbeat.alarm()) * nodes as u64)).max(saving);
        self.scope.run.slot.call_for_help(self.scope.participant, Call { saving: self.offered, threads: nodes });
    }
}

/// The heartbeat.
impl Frontier<'_> {
    /// The time, or always zero in a run that is not timed.
    #[inline(always)]
    pub(super) fn now(&self) -> u64 {
        if self.is_timed { clock::now() } else { 0 }
    }

    /// For a thread that has claimed work: takes up what the others have found.
    #[inline]
    pub(super) fn take_pulse(&mut self) {
        let pulse = &self.scope.run.pulse;
        self.split_weight = HAND_OFF_NS.max(pulse.split_weight.get().into());
        if let stride @ 1.. = pulse.stride.get() {
            self.heartbeat.set_stride(stride);
        }
        if let alarm @ 1.. = pulse.alarm.get() {
            self.heartbeat.raise_alarm(alarm);
        }
    }

    /// Notes that the nodes of a plain loop take this long, against their forecast.
    #[cold]
    pub(super) fn raise_alarm(&mut self, cost: u32) {
        self.beat(|heartbeat| heartbeat.raise_alarm(cost));
    }

    /// Changes the heartbeat, and tells the other threads if that begins or ends an alarm.
    #[inline(always)]
    fn beat(&mut self, change: impl FnOnce(&mut Heartbeat)) {
        let was_calm = self.heartbeat.alarm() == 0;
        change(&mut self.heartbeat);
        if was_calm != (self.heartbeat.alarm() == 0) {
            self.scope.run.pulse.alarm.set(self.heartbeat.alarm());
        }
    }

    /// Looks at the clock before a node that is due to be timed.
    #[inline]
    pub(super) fn look(&mut self) {
        let is_timed = self.is_timed;
        self.beat(|heartbeat| heartbeat.look(|| if is_timed { clock::now() } else { 0 }));
    }

    /// Notes that a node with this forecast has been called, and calls again if no thread has come for the offers meanwhile.
    #[inline]
    pub(super) fn timed(&mut self, forecast: u32, began: u64, ended: u64) {
        self.beat(|heartbeat| heartbeat.timed(began, ended, forecast));
        if self.held.has_offers() && self.heartbeat.loses_patience(if self.is_timed { ended } else { clock::now() }) {
            self.scope.run.slot.insist_on_help(self.scope.participant, Call::for_one(self.offered));
        }
    }

    /// Remembers the time of a node that is timed about once in `period` runs.
    #[inline]
    pub(super) fn record(&self, node: u32, (began, ended): (u64, u64), period: u32, is_unfinished: bool) {
        let run = self.scope.run;
        // A node that was stopped early says nothing of its cost.
        if !self.is_timed || run.stop_word().is_halted() {
            return;
        }
        // If its nested graph was forecast to be worth counters, most of the node's work is still to come.
        let least = if is_unfinished && self.heartbeat.alarm() == 0 { UNKNOWN_COST_NS.into() } else { 0 };
        let time = clock::between(began, ended).max(least);
        let change = run.estimates[node as usize].record(time, ended, period, || run.least_cost(node));
        if change > 0 {
            run.pulse.drift.set(run.pulse.drift.get().wrapping_add(change));
        }
    }
}
