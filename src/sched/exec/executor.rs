//! The two ways to run a graph: as a plain loop over its nodes, and with counters and a ready queue.

#![forbid(unsafe_code)]

use super::frontier::Frontier;
use super::{Calls, Progress, Reply, RunScope, Step};
use crate::sched::policy::Forecast;
use crate::sched::policy::constants::{MAX_PLAIN_DEPTH, UNKNOWN_COST_NS};
use crate::sched::roles::{Caller, Claimed, HeldGraph, HeldNode, InOrder, InRun, Rest, Stopped, Tokens, known};
use crate::sched::{Mode, RunError, nanoseconds};
use crate::sync::Instant;

/// Where a node stands when this thread has done what it can.
enum Status {
    /// It has finished, and its successors are still to be released.
    Done(HeldNode, Progress),
    /// It waits for a handle or to be polled, or it has failed.
    Suspended,
    /// The counters have taken over a graph nested in it.
    Nested,
}

/// How a graph is to be run this time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Strategy {
    Plain,
    /// As a plain loop, with each node timed.
    Timed,
    /// With counters, for this forecast saving.
    Tracked(u32),
}

impl Strategy {
    /// Decides how to run a graph that this thread is entering.
    #[inline(always)]
    fn choose(run: InRun<'_>, held: &mut HeldGraph<'_>) -> Self {
        let (settings, graph) = (run.settings(), held.graph());
        let mode = settings.options.mode;
        let (mut is_timed, mut saving) = (false, 0);
        if !graph.is_sequential && mode != Mode::Plain {
            let estimates = move || &run.get().estimates[graph.nodes.start as usize..graph.nodes.end as usize];
            let forecast = move || Forecast::new(&run.schedule, graph, &run.estimates, settings.forecast_threads, mode);
            (is_timed, saving) = held.with_tuner(|tuner| (tuner.begin(estimates, forecast), tuner.forecast.saving));
        }
        if (saving > 0 && settings.limit > 1) || (mode == Mode::Graph && !graph.nodes.is_empty()) {
            Self::Tracked(saving)
        } else if is_timed {
            Self::Timed
        } else {
            Self::Plain
        }
    }
}

/// Begins a run on the driver's thread, and goes on for as long as there is work here. Returns the thread's tokens.
#[inline(always)]
pub(crate) fn begin<'a, N: Calls>(
    scope: &'a RunScope<'a>,
    nodes: &'a N,
    mut root: HeldGraph<'a>,
    tokens: Tokens,
) -> Tokens {
    match Strategy::choose(scope.run, &mut root) {
        // Most small graphs end in this loop, before an executor has been set up.
        Strategy::Plain => match root.in_order().run_in_order(scope, nodes) {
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
    scope.run.float_mode.capture();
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
    if let Some(root) = executor.frontier.held.adopt(claimed) {
        executor.has_progressed = true;
        if let Some(mut root) = executor.enter(root) {
            root.end_timing();
        }
    }
    executor.drain();
    (executor.frontier.held.into_tokens(), executor.has_progressed)
}

struct Executor<'a, N> {
    scope: &'a RunScope<'a>,
    nodes: &'a N,
    frontier: Frontier<'a>,
    /// Whether it has done anything but poll nodes in vain.
    has_progressed: bool,
    /// How many nested graphs this thread has entered and not come back from.
    depth: u32,
}

/// A node that the fast loop has left to the general one, with its reply if it has been called.
type Next = (HeldNode, Progress, Option<Reply>);

/// The loop over ready nodes.
impl<'a, N: Calls> Executor<'a, N> {
    #[inline(always)]
    fn new(scope: &'a RunScope<'a>, nodes: &'a N, tokens: Tokens) -> Self {
        Self { scope, nodes, frontier: Frontier::new(scope, tokens), has_progressed: false, depth: 0 }
    }

    #[inline(always)]
    fn should_stop(&self) -> bool {
        self.scope.run.stop_signal().should_stop()
    }

    /// Runs ready nodes until this thread has none, held or on offer.
    #[inline(never)]
    fn drain(&mut self) {
        let mut successor = None;
        while let Some((node, progress, reply)) = self.next(successor) {
            let status = if let Some(reply) = reply {
                self.follow_up(node, progress, reply)
            } else if self.should_stop() {
                return self.frontier.held.discard();
            } else {
                self.frontier.held.look_ahead::<{ known::NOTHING }>(&node);
                self.frontier.share_before(self.frontier.held.estimate(&node), progress);
                self.start_or_resume(node, progress)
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

    /// The fast loop, for FIFO order. It runs `successor` and the ready nodes, up to the first that is resumed, is to be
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
            let estimate = frontier.held.estimate(&node);
            // A long node needs no offer first if there is nothing else to offer.
            if (!estimate.is_short() && (frontier.held.len() > 0 || estimate.wants_sample()))
                || (KNOWN != known::ALONE && frontier.holds_too_much())
                || stop.should_stop()
            {
                return Some((node, Progress::START, None));
            }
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

/// Whole graphs. Each method gives the graph back if it has finished here, and otherwise leaves it to the counters.
impl<'a, N: Calls> Executor<'a, N> {
    #[inline(never)]
    fn enter(&mut self, mut graph: HeldGraph<'a>) -> Option<HeldGraph<'a>> {
        let is_too_deep = self.depth >= MAX_PLAIN_DEPTH && !graph.graph().nodes.is_empty();
        let strategy = match Strategy::choose(self.scope.run, &mut graph) {
            Strategy::Plain | Strategy::Timed if is_too_deep => Strategy::Tracked(0),
            strategy => strategy,
        };
        self.depth += 1;
        let finished = self.run_graph(graph, strategy);
        self.depth -= 1;
        finished
    }

    #[inline(always)]
    fn run_graph(&mut self, graph: HeldGraph<'a>, strategy: Strategy) -> Option<HeldGraph<'a>> {
        match strategy {
            Strategy::Plain => self.run_plain(graph.in_order()),
            Strategy::Timed => self.run_timed(graph.in_order()),
            Strategy::Tracked(saving) => {
                self.frontier.open(graph, saving);
                None
            }
        }
    }

    #[inline(always)]
    fn run_plain(&mut self, mut order: InOrder<'a>) -> Option<HeldGraph<'a>> {
        loop {
            match order.run_in_order(self.scope, self.nodes) {
                Ok(finished) => return Some(finished),
                Err(stopped) => order = self.follow_up_in_order(stopped)?,
            }
        }
    }

    #[inline(never)]
    fn run_timed(&mut self, mut order: InOrder<'a>) -> Option<HeldGraph<'a>> {
        loop {
            let (node, rest) = match order.next() {
                Ok(next) => next,
                Err(finished) => return Some(finished),
            };
            let status = if self.should_stop() { Status::Suspended } else { self.start_timed(node) };
            order = self.go_on_after(status, rest)?;
        }
    }

    #[inline(always)]
    fn follow_up_in_order(&mut self, Stopped { node, reply, rest }: Stopped<'a>) -> Option<InOrder<'a>> {
        let status = self.follow_up(node, Progress::START, reply);
        self.go_on_after(status, rest)
    }

    /// A plain loop goes on only after a node that has finished.
    #[inline(always)]
    fn go_on_after(&mut self, status: Status, rest: Rest<'a>) -> Option<InOrder<'a>> {
        if let Status::Done(node, _) = status {
            return Some(rest.resume(node));
        }
        self.frontier.held.take_over(rest);
        None
    }
}

/// Single nodes.
impl<N: Calls> Executor<'_, N> {
    #[inline(never)]
    fn start_or_resume(&mut self, node: HeldNode, progress: Progress) -> Status {
        if progress == Progress::START && self.frontier.held.estimate(&node).wants_sample() {
            return self.start_timed(node);
        }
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

    #[inline(never)]
    fn start_timed(&mut self, node: HeldNode) -> Status {
        let estimate = self.frontier.held.estimate(&node);
        let began = Instant::now();
        let status = self.advance(node, Progress::START);
        let elapsed = nanoseconds(began.elapsed());
        // If its nested graph has gone to the counters, most of the node's work is still to come.
        estimate.record(if matches!(status, Status::Nested) { elapsed.max(UNKNOWN_COST_NS.into()) } else { elapsed });
        status
    }

    /// Calls a node for as long as it can go on here.
    #[inline(always)]
    fn advance(&mut self, mut node: HeldNode, progress: Progress) -> Status {
        match node.call(self.scope, self.nodes, progress) {
            Reply::DONE => Status::Done(node, progress),
            reply => self.follow_up(node, progress, reply),
        }
    }

    /// Does what a node asked for. A loop's trips all pass through here, so they take no more stack than one.
    #[inline(never)]
    fn follow_up(&mut self, mut node: HeldNode, mut progress: Progress, mut reply: Reply) -> Status {
        let id = node.id();
        while let Some(Step::Enter(index)) = reply.step() {
            progress = progress.returned_from(index);
            let Some(graph) = node.enter(self.scope.run, index, progress) else {
                return self.refuse(id, format_args!("it has no nested graph {index}"));
            };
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

    #[cold]
    fn refuse(&self, node: u32, reason: std::fmt::Arguments<'_>) -> Status {
        self.scope.fail(node, RunError::invalid(reason));
        Status::Suspended
    }
}
