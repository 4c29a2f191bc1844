//! One thread's work on a run: the plain loop, and the loop over a ready queue.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::berth::Batch;
use super::context::{Calls, Progress, Reply, Site, Step};
use super::cost::{self, Forecast, Tuner};
use super::frontier::{Frontier, known};
use super::pool::Visitor;
use super::queue::NO_NODE;
use super::run::Run;
use super::schedule::Scope;
use super::{Mode, NodeContext, RunError};

/// Where a node or a graph stands when this thread has done what it can.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    /// It has finished. A node's successors are still to be released.
    Done(Progress),
    /// It waits for a handle or to be polled, or it has failed.
    Suspended,
    /// The counters have taken over a graph nested in it.
    Nested,
}

/// Offered in place of nodes, so that whoever claims it starts the run.
pub(super) const WHOLE_RUN: Batch = Batch::list(u32::MAX - 1);

/// How a graph is to be run this time.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Plan {
    Plain,
    /// As a plain loop, with each node timed.
    Timed,
    /// With counters, for this forecast saving.
    Tracked(u32),
}

const FINISHED: Outcome = Outcome::Done(Progress::START);

struct Executor<'a, N> {
    nodes: &'a N,
    site: &'a Site<'a>,
    frontier: Frontier<'a>,
    /// Whether a polled node has got any further.
    progressed: bool,
}

/// Starts a run on the driver's thread, and goes on for as long as there is work here. Returns the tokens held, which
/// are none if the run never involved another thread and is over.
///
/// # Safety
/// The caller is the driver, and has prepared the settings for `nodes`.
#[inline(always)]
pub(super) unsafe fn begin<N: Calls>(run: &Run, nodes: &N, visitor: Visitor<'_>) -> usize {
    // SAFETY: the caller is the driver.
    let site = Site { run, settings: unsafe { run.settings() }, visitor, nodes };
    let root = &run.schedule.scopes[0];
    let plan = site.plan(0, root);
    // Most small graphs end in this loop, before any of the rest has been set up.
    let (from, reply) = match plan {
        Plan::Plain => match sprint(nodes, &site, root.nodes.clone()) {
            None => return 0,
            Some((node, reply)) => (node, Some(reply)),
        },
        _ => (0, None),
    };
    carry_on(nodes, &site, plan, from, reply)
}

/// The rest of [`begin`], from the root's node `from`. `reply` is that node's, if it has been called already.
#[inline(never)]
fn carry_on<N: Calls>(nodes: &N, site: &Site<'_>, plan: Plan, from: u32, reply: Option<Reply>) -> usize {
    site.run.float_mode.capture();
    let mut executor = Executor { nodes, site, frontier: Frontier::new(site), progressed: false };
    if executor.carry_out(&site.run.schedule.scopes[0], plan, from, reply) != FINISHED {
        executor.drain();
    }
    executor.frontier.tokens()
}

/// The `Settings::work` for nodes of type `N`.
///
/// # Safety
/// The caller has claimed `batch`, and the run's nodes have type `N`.
pub(super) unsafe fn work<N: Calls>(run: &Run, batch: Batch, token_each: bool, visitor: Visitor<'_>) -> (usize, bool) {
    // SAFETY: the claim keeps the run going, and the driver lends the nodes until it is over.
    let (settings, nodes) = unsafe { (run.settings(), &*run.settings().nodes.0.cast::<N>()) };
    let site = Site { run, settings, visitor, nodes };
    let _mode = run.float_mode.get().enter();
    let mut executor = Executor { nodes, site: &site, frontier: Frontier::new(&site), progressed: false };
    if settings.rings.is_some() {
        let first = || if batch.fan_len == 0 { batch.head } else { run.schedule.span(&batch.links())[0].target() };
        site.record_arrival((!token_each).then(first));
    }
    if batch == WHOLE_RUN {
        executor.frontier.adopt_token();
        executor.progressed = true;
        executor.enter(0);
    } else {
        // SAFETY: the caller's claim.
        unsafe { executor.frontier.adopt(batch, token_each) };
    }
    executor.drain();
    (executor.frontier.tokens(), executor.progressed || !token_each)
}

#[inline(always)]
fn reply_to<'a>(context: &mut NodeContext<'a>, call: impl FnOnce(&mut NodeContext<'a>)) -> Reply {
    if let Err(payload) = catch_unwind(AssertUnwindSafe(|| call(context))) {
        context.fail(RunError::from_panic(payload));
    }
    context.reply.get()
}

#[inline(always)]
fn call<N: Calls>(nodes: &N, site: &Site<'_>, node: u32, progress: Progress) -> Reply {
    reply_to(&mut NodeContext::new(site, node, progress), |context| nodes.call(node, context))
}

/// Starts each node of `range`, a part of a scope, in turn, up to the first that is not done at once.
#[inline(always)]
fn sprint<N: Calls>(nodes: &N, site: &Site<'_>, range: Range<u32>) -> Option<(u32, Reply)> {
    let (stop, mut context) = (site.stop_signal(), NodeContext::new(site, range.start, Progress::START));
    while context.node < range.end {
        if stop.should_stop() {
            return Some((context.node, Reply::FAILED));
        }
        // SAFETY: the nodes are in a scope, and we hold them all.
        match reply_to(&mut context, |context| unsafe { nodes.start_some(context, range.end) }) {
            Reply::DONE => context.node += 1,
            reply => return Some((context.node, reply)),
        }
    }
    None
}

impl Site<'_> {
    /// Decides how to run scope `index`, which this thread is entering.
    #[inline(always)]
    fn plan(&self, index: usize, scope: &Scope) -> Plan {
        let Self { run, settings, .. } = *self;
        let mode = settings.options.mode;
        let (mut timed, mut saving) = (false, 0);
        if !scope.sequential && mode != Mode::Plain {
            let estimates = || &run.estimates[scope.nodes.start as usize..scope.nodes.end as usize];
            let forecast = || Forecast::new(&run.schedule, scope, &run.estimates, settings.threads, mode);
            let begin = |tuner: &mut Tuner| (tuner.begin(estimates, forecast), tuner.forecast.saving);
            // SAFETY: we hold the node that enters the scope, or start the run (P2).
            (timed, saving) = unsafe { run.tuners[index].update(begin) };
        }
        if (saving > 0 && settings.limit > 1) || (mode == Mode::Graph && !scope.nodes.is_empty()) {
            Plan::Tracked(saving)
        } else if timed {
            Plan::Timed
        } else {
            Plan::Plain
        }
    }
}

impl<N: Calls> Executor<'_, N> {
    /// Runs ready nodes until this thread has none, held or on offer.
    #[inline(always)]
    fn drain(&mut self) {
        let mut successor = NO_NODE;
        while let Some((node, progress, reply)) = self.next(successor) {
            let outcome = if let Some(reply) = reply {
                self.follow_up(node, progress, reply)
            } else if self.site.stop_signal().should_stop() {
                return self.frontier.discard();
            } else {
                // SAFETY: we hold the node.
                unsafe { self.frontier.look_ahead::<{ known::NOTHING }>(node) };
                self.frontier.share_before(&self.site.run.estimates[node as usize], progress);
                self.start_or_resume(node, progress)
            };
            successor = match outcome {
                // SAFETY: we ran the node to its end.
                Outcome::Done(progress) => unsafe { self.frontier.finish::<{ known::NOTHING }>(node, progress) },
                _ => NO_NODE,
            };
        }
    }

    /// The next node that needs more than a call, with its reply if it has been called.
    #[inline]
    fn next(&mut self, successor: u32) -> Option<(u32, Progress, Option<Reply>)> {
        let streamed = if !self.frontier.is_fifo() {
            (successor != NO_NODE).then_some((successor, Progress::START, None))
        } else if successor == NO_NODE && self.frontier.len() == 0 {
            None
        } else if self.frontier.keeps_short_nodes() {
            self.stream::<{ known::ALONE }>(successor)
        } else {
            self.stream::<{ known::FIFO }>(successor)
        };
        streamed.or_else(|| self.frontier.next().map(|(node, progress)| (node, progress, None)))
    }

    /// Runs `successor` and the queue's nodes, up to the first that needs more than a call.
    #[inline(never)]
    fn stream<const KNOWN: u8>(&mut self, successor: u32) -> Option<(u32, Progress, Option<Reply>)> {
        let (nodes, site) = (self.nodes, self.site);
        let (stop, estimates) = (site.stop_signal(), &*site.run.estimates);
        let mut context = NodeContext::new(site, 0, Progress::START);
        let frontier = &mut self.frontier;
        let mut node = successor;
        loop {
            if node == NO_NODE {
                match frontier.pop::<KNOWN>()? {
                    (next, Progress::START) => node = next,
                    (next, progress) => return Some((next, progress, None)),
                }
            }
            // SAFETY: we hold the node, which is one of the schedule's and so has an estimate.
            let estimate = unsafe {
                frontier.look_ahead::<KNOWN>(node);
                estimates.get_unchecked(node as usize)
            };
            if !estimate.is_routine() && (frontier.len() > 0 || estimate.wants_sample()) {
                break;
            }
            if (KNOWN != known::ALONE && frontier.holds_too_much()) || stop.should_stop() {
                break;
            }
            context.node = node;
            // SAFETY: as above.
            let reply = reply_to(&mut context, |context| unsafe { nodes.start(node, context) });
            if reply != Reply::DONE {
                return Some((node, Progress::START, Some(reply)));
            }
            // SAFETY: we ran the node to its end.
            node = unsafe { frontier.finish::<KNOWN>(node, Progress::START) };
        }
        Some((node, Progress::START, None))
    }

    /// Starts a graph: runs it as a plain loop, or makes its sources ready.
    #[inline(never)]
    fn enter(&mut self, index: usize) -> Outcome {
        let run = self.site.run;
        let scope = &run.schedule.scopes[index];
        let outcome = self.carry_out(scope, self.site.plan(index, scope), scope.nodes.start, None);
        if outcome == FINISHED && !scope.sequential {
            // SAFETY: we have finished the scope.
            unsafe { run.tuners[index].update(Tuner::end) };
        }
        outcome
    }

    /// Follows a plan from `node` on. `reply` is that node's, if it has been called already.
    #[inline(always)]
    fn carry_out(&mut self, scope: &Scope, plan: Plan, mut node: u32, mut reply: Option<Reply>) -> Outcome {
        if let Plan::Tracked(saving) = plan {
            // SAFETY: nobody is in the scope.
            unsafe { self.frontier.open(scope, saving) };
            return Outcome::Nested;
        }
        while node < scope.nodes.end {
            let outcome = if let Some(reply) = reply.take() {
                self.follow_up(node, Progress::START, reply)
            } else if plan == Plan::Plain {
                let Some(stopped_at) = sprint(self.nodes, self.site, node..scope.nodes.end) else { break };
                (node, reply) = (stopped_at.0, Some(stopped_at.1));
                continue;
            } else if self.site.stop_signal().should_stop() {
                Outcome::Suspended
            } else {
                self.start_timed(node)
            };
            if !matches!(outcome, Outcome::Done(_)) {
                // SAFETY: we ran the nodes before `node`, and have not touched those after it.
                unsafe { self.frontier.take_over(scope, node) };
                return Outcome::Nested;
            }
            node += 1;
        }
        FINISHED
    }

    #[inline(never)]
    fn start_timed(&mut self, node: u32) -> Outcome {
        let began = Instant::now();
        let outcome = self.advance(node, Progress::START);
        let elapsed = cost::nanoseconds(began.elapsed());
        let floor = if outcome == Outcome::Nested { cost::UNKNOWN } else { 0 };
        self.site.run.estimates[node as usize].record(elapsed.max(floor.into()));
        outcome
    }

    #[inline(never)]
    fn start_or_resume(&mut self, node: u32, progress: Progress) -> Outcome {
        if progress == Progress::START && self.site.run.estimates[node as usize].wants_sample() {
            return self.start_timed(node);
        }
        if progress == Progress::COMPLETED
            && let Err(unrecorded) = self.site.run.events[node as usize].outcome()
        {
            if let Some(error) = unrecorded {
                NodeContext::new(self.site, node, progress).fail(error);
            }
            return Outcome::Suspended;
        }
        let outcome = self.advance(node, progress);
        self.progressed |= progress != Progress::POLLED || outcome != Outcome::Suspended;
        outcome
    }

    /// Calls a node that this thread holds, for as long as it can go on here.
    #[inline(always)]
    fn advance(&mut self, node: u32, progress: Progress) -> Outcome {
        match call(self.nodes, self.site, node, progress) {
            Reply::DONE => Outcome::Done(progress),
            reply => self.follow_up(node, progress, reply),
        }
    }

    /// Does what a node asked for. A loop's trips all pass through here, so the stack grows only with nesting.
    #[inline(never)]
    fn follow_up(&mut self, node: u32, mut progress: Progress, mut reply: Reply) -> Outcome {
        let run = self.site.run;
        let saved = &run.held[node as usize].progress;
        while let Some(Step::Enter(index)) = reply.step() {
            let Some(scope) = run.schedule.nested(node, index) else {
                return self.refuse(node, format_args!("it has no nested graph {index}"));
            };
            progress = progress.returned_from(index);
            // SAFETY: we hold the node until the nested graph leaves this thread. Whoever finishes it then needs this.
            unsafe { saved.set(progress.0) };
            if self.enter(scope) != FINISHED || self.site.stop_signal().should_stop() {
                return Outcome::Nested;
            }
            // SAFETY: the graph finished here, so the node is still ours.
            unsafe { saved.set(Progress::START.0) };
            reply = call(self.nodes, self.site, node, progress);
        }
        match reply.step() {
            Some(Step::Done) => return Outcome::Done(progress),
            Some(Step::Pending) => return self.refuse(node, format_args!("it is pending, but did not defer")),
            // SAFETY: we hold the node.
            Some(Step::Poll) => unsafe { self.frontier.await_poll(node, progress) },
            // SAFETY: we hold the node, whose call has deferred and returned.
            _ if reply.has_deferred() => unsafe { self.frontier.await_handle(node, progress, reply.has_failed()) },
            _ => {}
        }
        Outcome::Suspended
    }

    #[cold]
    fn refuse(&self, node: u32, reason: std::fmt::Arguments<'_>) -> Outcome {
        NodeContext::new(self.site, node, Progress::START).fail(RunError::invalid(reason));
        Outcome::Suspended
    }
}
