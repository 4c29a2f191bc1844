//! The scheduler's part of a runner: it keeps the controls, and sets each run up from them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use super::Schedule;
use super::recorder::Recorder;
use crate::graph::ExecutionGraph;
use crate::sched::exec::{Calls, RunScope};
use crate::sched::monitor::{Monitor, Stopwatch};
use crate::sched::platform::{FloatMode, Process};
use crate::sched::policy::constants::RUN_ID_BLOCK;
use crate::sched::policy::{Estimate, Forecast, Payoff, Sharing};
use crate::sched::roles::{Admission, Owner, StopWord};
use crate::sched::wake::Urgency;
use crate::sched::{Canceller, Mode, Parent, Pool, ReadyOrder, RunError, RunOptions, Trace};
use crate::sync::{Instant, clock};

/// What a runner knows of its nodes that their graph does not show.
#[derive(Clone, Copy, Default)]
pub(crate) struct Workload {
    /// They only compute, and wait for nothing outside, so their time seldom varies.
    pub(crate) only_computes: bool,
    /// They also do the same work in every run.
    pub(crate) is_steady: bool,
    /// Some wait for others without an edge between them. They would wait for ever if the run went on after a failure.
    pub(crate) has_peers: bool,
}

/// All that one run at a time needs, allocated ahead.
pub(crate) struct RunState {
    /// It comes first so that dropping it ends a run before the pool's workers go.
    owner: Owner,
    pool: Pool,
    workload: Workload,
    /// A compiled program has one, if the options leave sharing to its costs.
    payoff: Option<Payoff>,
    /// Whether blocking runs keep to one thread, since they would share nothing and cannot surprise. That spares them
    /// the looks at the clock, whose code and data made a cold run of 36 µs take 45.
    is_alone: bool,
    next_id: u64,
    next_deadline: Option<Instant>,
    /// The deadline of the latest run, whether enforced or only reported.
    deadline: Option<Instant>,
    overrun: Option<Duration>,
    stopwatch: Stopwatch,
    has_canceller: bool,
    /// Whether the user has set options, here or on a runner that this one replaced.
    has_options: bool,
    /// Whether the last run's settings suit the next blocking run. That takes a run with no deadline, host, outer run,
    /// trace, monitor or flushing, and no change of the controls since.
    can_reuse_settings: bool,
    /// The process in which a run was last started without waiting.
    started_in: Process,
}

/// The controls.
impl RunState {
    pub(crate) fn new(schedule: Arc<Schedule>, pool: &Pool, workload: Workload) -> Self {
        let mut state = Self {
            owner: Owner::new(schedule, pool.shared.lease()),
            pool: pool.clone(),
            workload,
            payoff: None,
            is_alone: false,
            next_id: 0,
            next_deadline: None,
            deadline: None,
            overrun: None,
            stopwatch: Stopwatch::default(),
            has_canceller: false,
            has_options: false,
            can_reuse_settings: false,
            started_in: pool.shared.process,
        };
        state.restart_policies();
        state
    }

    pub(crate) fn options(&self) -> &RunOptions {
        &self.owner.run().settings().options
    }

    /// The only thing that this allocates is the schedule's count of
    /// descendants, once, if the ready order needs it.
    pub(crate) fn set_options(&mut self, mut options: RunOptions) {
        if self.workload.has_peers {
            options.keep_going = false;
        }
        if options.ready_order == ReadyOrder::Descendants {
            self.owner.run().schedule.descendants();
        }
        self.owner.idle().settings().options = options;
        self.has_options = true;
        self.restart_policies();
    }

    /// Makes new forecasts from the options and the costs. It does not allocate.
    fn restart_policies(&mut self) {
        let RunOptions { mode, worker_limit, measure_costs, .. } = *self.options();
        let (threads, is_program) = (worker_limit.min(self.pool.participants()), self.workload.only_computes);
        let is_timed = measure_costs && (threads > 1 || mode == Mode::Graph);
        self.is_alone = false;
        let payoff = self.payoff.take().unwrap_or_else(Payoff::new);
        self.payoff = (is_program && is_timed && mode == Mode::Auto).then_some(payoff);
        let mut idle = self.owner.idle();
        let settings = idle.settings();
        (settings.is_timed, settings.is_program) = (is_timed, is_program);
        let run = idle.run();
        for (index, graph) in run.schedule.graphs.iter().enumerate() {
            let forecast = Forecast::new(&run.schedule, graph, &run.estimates, threads);
            let is_new =
                run.estimates[graph.nodes.start as usize..graph.nodes.end as usize].iter().any(Estimate::is_new);
            idle.set_policy(index, Sharing::new(forecast, is_timed && is_new, is_program));
        }
        self.can_reuse_settings = false;
    }

    pub(crate) fn set_deadline(&mut self, deadline: Instant) {
        self.next_deadline = Some(deadline);
        self.can_reuse_settings = false;
    }

    pub(crate) fn overrun(&self) -> Option<Duration> {
        self.overrun
    }

    pub(crate) fn set_monitor(&mut self, monitor: Option<Monitor>) {
        self.stopwatch.monitor = monitor;
        self.can_reuse_settings = false;
    }

    pub(crate) fn canceller(&mut self) -> Canceller {
        self.has_canceller = true;
        self.can_reuse_settings = false;
        self.owner.run().stop_word().canceller()
    }

    /// What `node` is believed to cost, if it has been hinted or timed.
    pub(crate) fn cost(&self, node: u32) -> Option<Duration> {
        self.owner.run().estimates[node as usize].known()
    }

    pub(crate) fn root_graph(&self) -> ExecutionGraph {
        self.owner.run().schedule.root_graph()
    }

    pub(crate) fn start_trace(&mut self, events_per_thread: usize) {
        self.replace_recorder(Some(Recorder::new(self.pool.participants(), events_per_thread)));
    }

    /// Stops recording, and returns what was recorded, with the nodes named by `name`.
    pub(crate) fn finish_trace(&mut self, name: &dyn Fn(u32) -> Option<Arc<str>>) -> Trace {
        self.replace_recorder(None).map(|recorder| recorder.into_trace(name)).unwrap_or_default()
    }

    fn replace_recorder(&mut self, recorder: Option<Recorder>) -> Option<Recorder> {
        self.can_reuse_settings = false;
        std::mem::replace(&mut self.owner.idle().settings().recorder, recorder)
    }
}

/// Hot swap. After `prepare_to_swap`, none of this allocates or frees.
impl RunState {
    /// Allocates what any options would need, since a swap may bring the old runner's.
    pub(crate) fn prepare_to_swap(&mut self) {
        self.owner.run().schedule.descendants();
    }

    /// Takes over the cancellers of a runner that this one replaces, and its options, deadline, monitor and trace
    /// unless this one has its own.
    pub(crate) fn inherit_controls(&mut self, old: &mut Self) {
        (self.can_reuse_settings, old.can_reuse_settings) = (false, false);
        if old.has_options && !self.has_options {
            self.set_options(old.options().clone());
        }
        self.next_deadline = self.next_deadline.or(old.next_deadline);
        self.overrun = old.overrun;
        // Its successor is most likely much the same program, and should not have to start again without help.
        if self.payoff.is_some() && old.payoff.is_some() {
            std::mem::swap(&mut self.payoff, &mut old.payoff);
        }
        self.stopwatch.monitor = self.stopwatch.monitor.take().or_else(|| old.stopwatch.monitor.take());
        if old.has_canceller {
            StopWord::hand_over(old.owner.idle(), self.owner.idle());
            self.has_canceller = true;
        }
        if self.owner.run().settings().recorder.is_none()
            && let Some(mut recorder) = old.replace_recorder(None)
        {
            recorder.forget_nodes();
            self.replace_recorder(Some(recorder));
        }
    }

    /// Takes over the costs of an older runner's nodes, given as pairs of our node and its.
    pub(crate) fn inherit_costs(&mut self, old: &Self, nodes: impl Iterator<Item = (u32, u32)>) {
        for (ours, theirs) in nodes {
            let run = self.owner.run();
            run.estimates[ours as usize].inherit(&old.owner.run().estimates[theirs as usize], run.least_cost(ours));
        }
        self.restart_policies();
    }
}

/// Runs that the caller waits for. No thread touches the nodes once one has returned, and it never unwinds.
impl RunState {
    #[inline(always)]
    pub(crate) fn run<N: Calls>(&mut self, nodes: &N) -> Result<(), RunError> {
        if self.payoff.is_some() && (self.next_id == 0 || self.owner.run().pulse.has_small_pieces.get() != 0) {
            return self.run_for_payoff(nodes);
        }
        self.run_as_set(nodes)
    }

    /// Runs a program that has small pieces, or has yet to show whether it has, and notes how long it takes.
    #[inline(never)]
    fn run_for_payoff<N: Calls>(&mut self, nodes: &N) -> Result<(), RunError> {
        let (began, pulse) = (clock::now(), &self.owner.run().get().pulse);
        let has_only_small_pieces = pulse.has_small_pieces.get() != 0 && pulse.has_large_pieces.get() == 0;
        let is_alone = self.workload.is_steady
            && has_only_small_pieces
            && self.payoff.as_ref().is_some_and(Payoff::holds_back_throughout);
        self.can_reuse_settings &= std::mem::replace(&mut self.is_alone, is_alone) == is_alone;
        self.owner.idle().settings().holds_back_until =
            self.payoff.as_ref().map_or(0, |payoff| payoff.holds_back_until(began));
        let result = self.run_as_set(nodes);
        self.owner.idle().settings().holds_back_until = 0;
        if let (Some(payoff), Ok(())) = (&mut self.payoff, &result) {
            payoff.record(clock::between(began, clock::now()));
        }
        result
    }

    #[inline(always)]
    fn run_as_set<N: Calls>(&mut self, nodes: &N) -> Result<(), RunError> {
        if !self.can_reuse_settings || self.needs_ids() {
            return self.set_up_and_run(nodes, None);
        }
        let mut idle = self.owner.idle();
        idle.settings().id = self.next_id;
        self.next_id += 1;
        idle.run_untraced(nodes)
    }

    /// Runs the schedule as part of a node of another run.
    pub(crate) fn run_within<N: Calls>(&mut self, nodes: &N, parent: Parent<'_>) -> Result<(), RunError> {
        self.set_up_and_run(nodes, Some(parent.scope))
    }

    /// Stands in for a run that is refused before it begins. That run uses up its deadline like any other.
    #[cold]
    pub(crate) fn refuse(&mut self) {
        (self.next_deadline, self.deadline, self.overrun) = (None, None, None);
    }

    #[inline(never)]
    fn set_up_and_run<N: Calls>(&mut self, nodes: &N, outer: Option<&RunScope<'_>>) -> Result<(), RunError> {
        self.set_up(outer, false);
        let _mode = FloatMode::flush_if(self.pool.shared.flush_subnormals);
        let result = self.owner.idle().run_within(nodes, outer);
        self.note_end(&result);
        result
    }

    #[inline(always)]
    fn needs_ids(&self) -> bool {
        self.next_id.is_multiple_of(RUN_ID_BLOCK)
    }

    /// Writes the settings of the next run.
    #[inline(never)]
    fn set_up(&mut self, outer: Option<&RunScope<'_>>, is_detached: bool) {
        self.stopwatch.start();
        if self.needs_ids() {
            static NEXT_BLOCK: AtomicU64 = AtomicU64::new(0);
            self.next_id = NEXT_BLOCK.fetch_add(RUN_ID_BLOCK, Relaxed);
        }
        let (pool, outer_settings) = (&self.pool.shared, outer.map(|outer| outer.run.settings()));
        let mut idle = self.owner.idle();
        let settings = idle.settings();
        settings.id = self.next_id;
        self.next_id += 1;

        let mut limit = settings.options.worker_limit.min(pool.seats());
        if let Some(outer) = outer_settings {
            limit = limit.min(outer.limit);
        }
        if !is_detached {
            limit = limit.min(pool.limit_on_this_thread());
        }
        if self.is_alone && outer.is_none() && !is_detached {
            limit = 1;
        }
        settings.limit = limit;
        // Seats mean nothing on another pool. There, or if the outer node is already sharing something, this run is an
        // outermost one that only watches for the outer run's stop.
        let is_nested = outer.is_some_and(|outer| outer.run.pool().id == pool.id && outer.can_share());
        settings.admission = if is_nested { Admission::NESTED } else { Admission::seats_below(limit) };

        let timeout = settings.options.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        self.deadline = earlier(self.next_deadline.take(), timeout);
        let enforced = if settings.options.report_deadline_only { None } else { self.deadline };
        settings.deadline = earlier(enforced, outer_settings.and_then(|outer| outer.deadline));
        settings.is_cancellable = self.has_canceller || outer_settings.is_some_and(|outer| outer.is_cancellable);
        settings.is_detached = is_detached;

        self.can_reuse_settings = outer.is_none()
            && !is_detached
            && self.deadline.is_none()
            && settings.recorder.is_none()
            && self.stopwatch.monitor.is_none()
            && pool.host.is_none()
            && !pool.flush_subnormals;
        let run = self.owner.run();
        run.stop_word().set_watched(run.settings().deadline.is_some() || outer.is_some());
        run.slot.seating.set_limit(limit);
        run.slot.set_urgency(Urgency::new(run.settings().options.priority, !is_detached));
    }

    fn note_end(&mut self, result: &Result<(), RunError>) {
        self.overrun = self.deadline.and_then(|deadline| Instant::now().checked_duration_since(deadline));
        self.stopwatch.stop(result, self.overrun.is_some());
    }
}

/// Runs that are started, and then polled.
impl RunState {
    /// Starts a run on the pool's workers, without running any of it here.
    pub(crate) fn start<N: Calls + Send + 'static>(&mut self, nodes: &Arc<N>) {
        self.set_up(None, true);
        self.started_in = Process::current();
        let _mode = FloatMode::flush_if(self.pool.shared.flush_subnormals);
        self.owner.run().prepare_for_helpers();
        self.owner.run().lend_class();
        self.owner.start(nodes);
    }

    /// Stands in for `start` when a run is refused: `poll` is ready with `error` at once.
    pub(crate) fn start_refused(&mut self, error: RunError) {
        self.refuse();
        self.started_in = Process::current();
        self.owner.start_failed(error);
    }

    /// Works on a started run for as long as there is work, and never waits.
    pub(super) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<(), RunError>> {
        let Some(result) = self.owner.drive_started(|driver| driver.poll(context.waker())) else {
            return Poll::Pending;
        };
        self.note_end(&result);
        Poll::Ready(result)
    }

    /// If a started run is going on, cancels it and waits for the nodes that are running.
    #[inline(always)]
    pub(crate) fn abandon(&mut self) {
        self.owner.idle();
    }

    /// Whether this thread is inside the waker of a run that it may itself be holding up.
    pub(super) fn is_waking_unfinished(&self) -> bool {
        let run = self.owner.run();
        run.slot.parker.is_calling_waker() && !run.slot.tokens.is_zero()
    }

    /// Whether the run was started before this process was forked, so that its nodes may never finish here.
    pub(super) fn was_started_before_fork(&self) -> bool {
        self.started_in.is_ancestor()
    }
}

#[inline]
fn earlier(first: Option<Instant>, second: Option<Instant>) -> Option<Instant> {
    match (first, second) {
        (Some(first), Some(second)) => Some(first.min(second)),
        _ => first.or(second),
    }
}
