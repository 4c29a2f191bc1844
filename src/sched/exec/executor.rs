//! One thread's loop over its ready nodes, and what it does for a node that is not done at once.

#![forbid(unsafe_code)]

use super::frontier::Frontier;
use super::graphs::Strategy;
use super::{Calls, Progress, Reply, RunScope, Step};
use crate::sched::RunError;
use crate::sched::policy::Lag;
use crate::sched::roles::{Caller, Claimed, HeldGraph, HeldNode, Tokens, known};
use crate::sync::clock;

/// Where a node stands when this thread has done what it can.
pub(super) enum Status {
    /// It has finished, and its successors are still to be released.
    Done(HeldNode, Progress),
    /// It waits for a handle or to be polled, or it has failed.
    Suspended,
    /// The counters have taken over a graph nested in it.
    Nested,
}

/// Begins a run on the driver's thread, and goes on for as long as there is work here. Returns the thread's tokens.
#[inline(always)]
pub(crate) fn begin<'a, N: Calls>(
    scope: &'a RunScope<'a>,
    nodes: &'a N,
    mut root: HeldGraph<'a>,
    tokens: Tokens,
) -> Tokens {
    match Strategy::choose(scope, &mut root) {
        // Most small graphs end in this loop, before an executor has been set up.
        Strategy::Plain => match root.in_order().run_until(u32::MAX, scope, nodes) {
            Ok(_) => tokens,
            Err(stopped) => with_executor(scope, nodes, tokens, |executor| {
                if let Some(order) = executor.follow_up_in_order(stopped) {
                    executor.run_plain(order);
                }
            }),
        },
        strategy => with_executor(scope, nodes, tokens, |executor| _ = executor.run_graph(root, strategy)),
    }
}

/// The part of [`begin`] that may involve other threads: it calls `start`, and then runs whatever is ready.
#[inline(never)]
fn with_executor<'a, N: Calls>(
    scope: &'a RunScope<'a>,
    nodes: &'a N,
    tokens: Tokens,
    start: impl FnOnce(&mut Executor<'a, N>),
) -> Tokens {
    scope.run.prepare_for_helpers();
    scope.lend_class();
    let mut executor = Executor::new(scope, nodes, tokens);
    start(&mut executor);
    executor.drain();
    executor.frontier.held.into_tokens()
}

/// Runs claimed nodes, and all that follows from them on this thread. Returns the thread's tokens, and false if it only
/// polled nodes in vain.
pub(crate) fn work<N: Calls>(scope: &RunScope<'_>, nodes: &N, claimed: Claimed<'_>, tokens: Tokens) -> (Tokens, bool) {
    let _mode = scope.run.float_mode.get().enter();
    if scope.is_traced() {
        scope.record_arrival(claimed.first_stolen(&scope.run.schedule));
    }
    let mut executor = Executor::new(scope, nodes, tokens);
    executor.has_progressed = !claimed.was_suspended();
    executor.frontier.take_pulse();
    if let Some(root) = executor.frontier.held.adopt(claimed) {
        executor.has_progressed = true;
        executor.enter(root);
    }
    executor.drain();
    (executor.frontier.held.into_tokens(), executor.has_progressed)
}

pub(super) struct Executor<'a, N> {
    pub(super) scope: &'a RunScope<'a>,
    pub(super) nodes: &'a N,
    pub(super) frontier: Frontier<'a>,
    /// Whether it has done anything but poll nodes in vain.
    has_progressed: bool,
    /// How many nested graphs this thread has entered and not come back from, and how many watched plain loops.
    pub(super) depth: u32,
    pub(super) watched: u32,
}

/// A node that the fast loop has left to the general one, with its reply if it has been called.
type Next = (HeldNode, Progress, Option<Reply>);

/// The loop over ready nodes.
impl<'a, N: Calls> Executor<'a, N> {
    #[inline(always)]
    fn new(scope: &'a RunScope<'a>, nodes: &'a N, tokens: Tokens) -> Self {
        Self { scope, nodes, frontier: Frontier::new(scope, tokens), has_progressed: false, depth: 0, watched: 0 }
    }

    #[inline(always)]
    pub(super) fn should_stop(&self) -> bool {
        self.scope.run.stop_signal().should_stop()
    }

    /// Whether this thread is to leave for a more urgent run. Nodes that are to stay on one thread keep it.
    #[inline(always)]
    pub(super) fn is_called_away(&self) -> bool {
        self.frontier.may_share && self.scope.participant.is_called_away()
    }

    /// Runs ready nodes until this thread has none, held or on offer, or is called away.
    #[inline(always)]
    fn drain(&mut self) {
        if self.frontier.held.len() > 0 || !self.frontier.held.is_alone::<{ known::NOTHING }>() {
            self.run_ready_nodes();
        }
    }

    #[inline(never)]
    fn run_ready_nodes(&mut self) {
        self.frontier.heartbeat.start(if self.frontier.may_share || self.frontier.is_timed { clock::now() } else { 0 });
        let mut successor = None;
        while let Some((node, progress, reply)) = self.next(successor) {
            let status = if let Some(reply) = reply {
                self.follow_up(node, progress, reply)
            } else if self.should_stop() {
                return self.frontier.held.discard();
            } else if progress == Progress::START && self.is_called_away() {
                return self.frontier.abandon(node);
            } else {
                self.frontier.held.look_ahead::<{ known::NOTHING }>(&node);
                if progress == Progress::START { self.start(node) } else { self.resume(node, progress) }
            };
            successor = match status {
                Status::Done(node, progress) => self.frontier.held.finish::<{ known::NOTHING }>(node, progress),
                Status::Suspended | Status::Nested => None,
            };
        }
    }

    /// Runs the nodes that need no more than a call, and returns the first that does.
    #[inline(always)]
    fn next(&mut self, successor: Option<HeldNode>) -> Option<Next> {
        let next = if !self.frontier.held.is_fifo() {
            successor.map(|node| (node, Progress::START, None))
        } else if successor.is_none() && self.frontier.held.len() == 0 {
            None
        } else if self.frontier.keeps_short_nodes() {
            self.run_short_nodes::<{ known::ALONE }>(successor)
        } else {
            self.run_short_nodes::<{ known::FIFO }>(successor)
        };
        next.or_else(|| self.frontier.held.next().map(|(node, progress)| (node, progress, None)))
    }

    /// The fast loop, for FIFO order. It runs `successor` and the ready nodes, up to the first that is resumed, is due to be
    /// timed, should be preceded by an offer, or is not done at once.
    #[inline(never)]
    fn run_short_nodes<const KNOWN: u8>(&mut self, successor: Option<HeldNode>) -> Option<Next> {
        let (nodes, frontier) = (self.nodes, &mut self.frontier);
        let (stop, mut caller) = (self.scope.run.stop_signal(), Caller::new(self.scope));
        let mut node = match successor {
            Some(node) => node,
            None => match frontier.held.pop::<KNOWN>()? {
                (node, Progress::START) => node,
                (node, progress) => return Some((node, progress, None)),
            },
        };
        loop {
            frontier.held.look_ahead::<KNOWN>(&node);
            let cost = frontier.held.estimate(&node).cost();
            if frontier.heartbeat.is_due(cost)
                || (KNOWN != known::ALONE && frontier.holds_too_much())
                || stop.should_stop()
            {
                return Some((node, Progress::START, None));
            }
            frontier.heartbeat.count(cost);
            let reply = caller.start(nodes, &mut node);
            if reply != Reply::DONE {
                return Some((node, Progress::START, Some(reply)));
            }
            // Carrying an `Option` round the loop instead would cost each node two more instructions.
            node = match frontier.held.finish::<KNOWN>(node, Progress::START) {
                Some(node) => node,
                None => match frontier.held.pop::<KNOWN>()? {
                    (node, Progress::START) => node,
                    (node, progress) => return Some((node, progress, None)),
                },
            };
        }
    }
}

/// Single nodes.
impl<N: Calls> Executor<'_, N> {
    #[inline(never)]
    fn start(&mut self, node: HeldNode) -> Status {
        let (id, cost) = (node.id(), self.frontier.held.estimate(&node).cost());
        self.has_progressed = true;
        if !self.frontier.heartbeat.is_due(cost) {
            self.frontier.heartbeat.count(cost);
            self.frontier.share_before(cost, Progress::START);
            return self.advance(node, Progress::START);
        }
        self.frontier.look();
        self.frontier.share_before(cost, Progress::START);
        let began = self.frontier.now();
        let status = self.advance(node, Progress::START);
        let ended = self.frontier.now();
        let period = self.frontier.heartbeat.sample_period(cost);
        self.frontier.record(id, (began, ended), period, matches!(status, Status::Nested));
        self.frontier.timed(cost, began, ended);
        status
    }

    #[inline(never)]
    fn resume(&mut self, node: HeldNode, progress: Progress) -> Status {
        self.frontier.share_before(0, progress);
        if progress == Progress::COMPLETED
            && let Err(unrecorded) = node.handle_outcome(self.scope.run)
        {
            if let Some(error) = unrecorded {
                self.scope.fail(node.id(), error);
            }
            return Status::Suspended;
        }
        let status = self.advance(node, progress);
        let polled_in_vain = progress == Progress::POLLED && matches!(status, Status::Suspended);
        self.has_progressed |= !polled_in_vain;
        status
    }

    /// Calls a node for as long as it can go on here.
    #[inline(always)]
    pub(super) fn advance(&mut self, mut node: HeldNode, progress: Progress) -> Status {
        match node.call(self.scope, self.nodes, progress) {
            Reply::DONE => Status::Done(node, progress),
            reply => self.follow_up(node, progress, reply),
        }
    }

    /// Does what a node asked for. A loop's trips all pass through here, so they take no more stack than one.
    #[inline(never)]
    pub(super) fn follow_up(&mut self, mut node: HeldNode, mut progress: Progress, mut reply: Reply) -> Status {
        let (id, mut entries, mut began) = (node.id(), 0_u64, None);
        while let Some(Step::Enter(index)) = reply.step() {
            progress = progress.returned_from(index);
            let Some(graph) = node.enter(self.scope.run, index, progress) else {
                return self.refuse(id, format_args!("it has no nested graph {index}"));
            };
            entries += 1;
            if entries.is_power_of_two()
                && entries > 1
                && self.holds_others_up(id, &mut began)
                && !graph.graph().nodes.is_empty()
            {
                self.run_graph(graph, Strategy::COUNTERS);
                return Status::Nested;
            }
            let Some(finished) = self.enter(graph) else { return Status::Nested };
            node = finished.leave();
            if self.should_stop() {
                return Status::Nested;
            }
            reply = node.call(self.scope, self.nodes, progress);
        }
        match reply.step() {
            Some(Step::Done) => return Status::Done(node, progress),
            Some(Step::Pending) => return self.refuse(id, format_args!("it is pending, but did not defer")),
            Some(Step::Poll) => self.frontier.held.await_poll(node, progress),
            _ if reply.has_deferred() => self.frontier.held.await_handle(node, progress, reply.has_failed()),
            // It has failed, and releases no successor.
            _ => {}
        }
        Status::Suspended
    }

    /// Whether a node that goes round a loop has taken far longer than forecast, while this thread holds others. The
    /// loop must then go to the counters for a trip, which lets the thread offer them.
    #[inline(never)]
    fn holds_others_up(&mut self, node: u32, began: &mut Option<u64>) -> bool {
        let frontier = &mut self.frontier;
        if !frontier.is_timed || !frontier.may_share || (self.watched == 0 && frontier.held.len() == 0) {
            return false;
        }
        let (now, cost) = (clock::now(), self.scope.run.estimates[node as usize].cost());
        let late = Lag::new(*began.get_or_insert(now)).look(now, 1, cost.into());
        let Some(elapsed) = late.filter(|&time| self.scope.run.settings().reacts_to(time.into())) else { return false };
        frontier.raise_alarm(elapsed);
        true
    }

    #[cold]
    fn refuse(&self, node: u32, reason: std::fmt::Arguments<'_>) -> Status {
        self.scope.fail(node, RunError::invalid(reason));
        Status::Suspended
    }
}
