//! One thread's work on a run: the plain loop, and the loop over a ready queue.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use super::context::{Progress, Site};
use super::cost::{self, Forecast, Tuner};
use super::frontier::Frontier;
use super::pool::Visitor;
use super::run::Run;
use super::{Mode, NodeContext, Nodes, RunError, Step};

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

/// Offered in place of a list of nodes, so that whoever claims it starts the run.
pub(super) const WHOLE_RUN: u32 = u32::MAX - 1;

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
#[inline]
pub(super) unsafe fn begin<N: Nodes>(run: &Run, nodes: &N, visitor: Visitor<'_>) -> usize {
    // SAFETY: the caller is the driver.
    let site = Site { run, settings: unsafe { run.settings() }, visitor, nodes };
    let mut executor = Executor { nodes, site: &site, frontier: Frontier::new(&site), progressed: false };
    if executor.enter(0) != FINISHED {
        executor.drain();
    }
    executor.frontier.tokens()
}

/// The `Settings::work` for nodes of type `N`.
///
/// # Safety
/// The caller has claimed the list that starts at `head`, and the run's nodes have type `N`.
pub(super) unsafe fn work<N: Nodes>(run: &Run, head: u32, token_each: bool, visitor: Visitor<'_>) -> (usize, bool) {
    // SAFETY: the claim keeps the run going, and the driver lends the nodes until it is over.
    let (settings, nodes) = unsafe { (run.settings(), &*run.settings().nodes.0.cast::<N>()) };
    let site = Site { run, settings, visitor, nodes };
    let mut executor = Executor { nodes, site: &site, frontier: Frontier::new(&site), progressed: false };
    if settings.rings.is_some() {
        site.record_arrival((!token_each).then_some(head));
    }
    if head == WHOLE_RUN {
        executor.frontier.adopt_token();
        executor.progressed = true;
        executor.enter(0);
    } else {
        // SAFETY: the caller's claim.
        unsafe { executor.frontier.adopt(head, token_each) };
    }
    executor.drain();
    (executor.frontier.tokens(), executor.progressed || !token_each)
}

impl<N: Nodes> Executor<'_, N> {
    /// Runs ready nodes until this thread has none, held or on offer.
    #[inline(never)]
    fn drain(&mut self) {
        let run = self.site.run;
        let stop = self.site.stop_signal();
        let mut successor = None;
        while let Some((node, progress)) = self.frontier.next(successor.take()) {
            if stop.should_stop() {
                return self.frontier.discard();
            }
            if progress == Progress::COMPLETED && run.events[node as usize].has_failed() {
                continue;
            }
            self.frontier.share_before(node, progress);
            let outcome = if progress != Progress::START {
                self.resume(node, progress)
            } else if run.estimates[node as usize].wants_sample() {
                self.start_timed(node)
            } else {
                self.advance(node, Progress::START)
            };
            if let Outcome::Done(progress) = outcome {
                // SAFETY: we ran the node to its end.
                successor = unsafe { self.frontier.finish(node, progress) };
            }
        }
    }

    /// Starts a graph: runs it as a plain loop, or makes its sources ready.
    #[inline]
    fn enter(&mut self, index: usize) -> Outcome {
        let Site { run, settings, .. } = *self.site;
        let scope = &run.schedule.scopes[index];
        let mode = settings.options.mode;
        let (mut timed, mut saving) = (false, 0);
        if !scope.sequential && mode != Mode::Plain {
            let estimates = &run.estimates[scope.nodes.start as usize..scope.nodes.end as usize];
            let forecast = || Forecast::new(&run.schedule, scope, &run.estimates, settings.limit);
            // SAFETY: we hold the node that enters the scope, or start the run (P2).
            (timed, saving) =
                unsafe { run.tuners[index].update(|t| (t.begin(estimates, forecast), t.forecast.saving)) };
        }
        if (saving > 0 && settings.limit > 1) || (mode == Mode::Graph && !scope.nodes.is_empty()) {
            // SAFETY: nobody is in the scope.
            unsafe { self.frontier.open(scope, saving) };
            return Outcome::Nested;
        }
        let stop = self.site.stop_signal();
        for node in scope.nodes.clone() {
            if stop.should_stop() {
                return Outcome::Suspended;
            }
            let outcome = if timed { self.start_timed(node) } else { self.advance(node, Progress::START) };
            if outcome != FINISHED {
                // SAFETY: we ran the nodes before `node`, and have not touched those after it.
                unsafe { self.frontier.take_over(scope, node) };
                return Outcome::Nested;
            }
        }
        if !scope.sequential && index != 0 {
            // SAFETY: we have finished the scope.
            unsafe { run.tuners[index].update(Tuner::end) };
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
    fn resume(&mut self, node: u32, progress: Progress) -> Outcome {
        let outcome = self.advance(node, progress);
        self.progressed |= progress != Progress::POLLED || outcome != Outcome::Suspended;
        outcome
    }

    /// Calls a node that this thread holds, for as long as it can go on here.
    #[inline(always)]
    fn advance(&mut self, node: u32, progress: Progress) -> Outcome {
        match self.call(node, progress) {
            Some(Step::Done) => Outcome::Done(progress),
            step => self.follow_up(node, progress, step),
        }
    }

    /// Calls a node once. Returns nothing if it has failed or deferred, and has then dealt with that.
    #[inline(always)]
    fn call(&mut self, node: u32, progress: Progress) -> Option<Step> {
        let context = NodeContext::new(self.site, node, progress);
        let error = match catch_unwind(AssertUnwindSafe(|| self.nodes.run(node, &context))) {
            Ok(Ok(step)) if !context.deferred.get() => return Some(step),
            Ok(Ok(_)) => None,
            Ok(Err(error)) => Some(error),
            Err(payload) => Some(RunError::from_panic(payload)),
        };
        self.set_aside(node, progress, error, context.deferred.get());
        None
    }

    #[cold]
    fn set_aside(&mut self, node: u32, progress: Progress, error: Option<RunError>, deferred: bool) {
        let failed = error.is_some();
        if let Some(error) = error {
            // SAFETY: we are inside the run.
            unsafe { self.site.run.fail(error.or_at(|| self.nodes.name(node))) };
        }
        if deferred {
            // SAFETY: we hold the node, whose call has deferred and returned.
            unsafe { self.frontier.await_handle(node, progress, failed) };
        }
    }

    /// Does what a node asked for. A loop's trips all pass through here, so the stack grows only with nesting.
    #[inline(never)]
    fn follow_up(&mut self, node: u32, mut progress: Progress, mut step: Option<Step>) -> Outcome {
        let run = self.site.run;
        let saved = &run.held[node as usize].progress;
        let error = loop {
            let index = match step {
                None => return Outcome::Suspended,
                Some(Step::Done) => return Outcome::Done(progress),
                Some(Step::Pending) => break RunError::invalid(format_args!("it is pending, but did not defer")),
                Some(Step::Poll) => {
                    // SAFETY: we hold the node.
                    unsafe { self.frontier.await_poll(node, progress) };
                    return Outcome::Suspended;
                }
                Some(Step::Enter(index)) => index,
            };
            let Some(scope) = run.schedule.nested(node, index) else {
                break RunError::invalid(format_args!("it has no nested graph {index}"));
            };
            progress = progress.returned_from(index);
            // SAFETY: we hold the node until the nested graph leaves this thread. Whoever finishes it then needs this.
            unsafe { saved.set(progress.0) };
            if self.enter(scope) != FINISHED || self.site.stop_signal().should_stop() {
                return Outcome::Nested;
            }
            // SAFETY: the graph finished here, so the node is still ours.
            unsafe { saved.set(Progress::START.0) };
            step = self.call(node, progress);
        };
        self.set_aside(node, progress, Some(error), false);
        Outcome::Suspended
    }
}
