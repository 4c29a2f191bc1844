//! The scheduler's part of a runner: it sets each run up, starts it and concludes it.

use std::ptr;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use super::berth::{Admission, Berth, Lend};
use super::context::{Calls, Site};
use super::driver::{Driver, Look};
use super::error::AbortOnUnwind;
use super::float::FloatMode;
use super::fork::Process;
use super::gate::Lent;
use super::pool::Visitor;
use super::run::{Run, Settings, WorkFn};
use super::stop::StopWord;
use super::trace::{Rings, Traced};
use super::{Canceller, Parent, Pool, RunError, RunOptions, Schedule, Trace, executor, foreign};
#[cfg(feature = "tensor")]
use super::{Mode, Solo};
use crate::graph::ExecutionGraph;
use crate::sync::Relaxed;

/// Run ids are taken from the process's counter this many at a time.
const ID_BLOCK: u64 = 1 << 20;

/// The scheduler's part of a runner: all that one run at a time needs, allocated ahead.
pub(crate) struct RunState {
    run: Arc<Run>,
    pool: Pool,
    next_id: u64,
    next_deadline: Option<Instant>,
    /// The deadline of the latest run, whether enforced or only reported.
    deadline: Option<Instant>,
    overrun: Option<Duration>,
    has_canceller: bool,
    /// Whether the user has set options, here or on a runner that this one replaced.
    has_options: bool,
    /// The process in which `start` was last called.
    started_in: Process,
    /// Whether `start` has been called, and `poll` has not yet been ready.
    started: bool,
    /// Whether this run's handles have been revoked.
    revoked: bool,
    /// Whether the settings suit a run that the caller waits for, with no deadline, host, outer run, trace or flushing.
    routine: bool,
    /// Whether a run that the caller waits for keeps to the caller's thread.
    is_alone: bool,
}

impl RunState {
    pub(crate) fn new(schedule: Arc<Schedule>, pool: &Pool) -> Self {
        let mut state = Self {
            run: Run::new(schedule, &pool.shared),
            pool: pool.clone(),
            next_id: 0,
            next_deadline: None,
            deadline: None,
            overrun: None,
            has_canceller: false,
            has_options: false,
            started_in: pool.shared.process,
            started: false,
            revoked: false,
            routine: false,
            is_alone: false,
        };
        state.configure(RunOptions::default());
        state
    }

    pub(crate) fn options(&self) -> &RunOptions {
        // SAFETY: the settings change only through `&mut self`.
        &unsafe { self.run.settings() }.options
    }

    /// It may allocate, and the next few runs time their nodes again.
    pub(crate) fn set_options(&mut self, options: RunOptions) {
        self.has_options = true;
        self.configure(options);
    }

    /// It allocates only for the ready order `Descendants`, and only if `prepare_to_swap` has not been called.
    fn configure(&mut self, options: RunOptions) {
        self.abandon();
        (self.routine, self.is_alone) = (false, false);
        // SAFETY: no run is going on.
        unsafe { self.run.configure(options) };
    }

    /// Gives the next run a deadline. With a timeout too, the earlier counts.
    pub(crate) fn set_deadline(&mut self, deadline: Instant) {
        (self.next_deadline, self.routine) = (Some(deadline), false);
    }

    /// Stands in for a run that is refused before it begins. That run uses up its deadline like any other.
    #[cold]
    pub(crate) fn refuse(&mut self) {
        (self.next_deadline, self.overrun) = (None, None);
    }

    /// By how much the last run missed its deadline.
    pub(crate) fn overrun(&self) -> Option<Duration> {
        self.overrun
    }

    pub(crate) fn canceller(&mut self) -> Canceller {
        (self.has_canceller, self.routine) = (true, false);
        Canceller { word: Arc::clone(self.run.stop()) }
    }

    /// What `node` is believed to cost, if it has been hinted or timed.
    pub(crate) fn cost(&self, node: u32) -> Option<Duration> {
        self.run.estimates[node as usize].known()
    }

    /// Allocates what any options would need, since a swap may bring the old runner's and must not allocate.
    pub(crate) fn prepare_to_swap(&mut self) {
        self.run.schedule.descendants();
    }

    /// Takes over the cancellers of a runner that this one replaces, and its options, deadline and trace unless this
    /// one has its own. After `prepare_to_swap` it neither allocates nor frees.
    pub(crate) fn inherit_controls(&mut self, old: &mut Self) {
        self.abandon();
        old.abandon();
        (self.routine, old.routine) = (false, false);
        if old.has_options && !self.has_options {
            self.set_options(old.options().clone());
        }
        self.next_deadline = self.next_deadline.or(old.next_deadline);
        self.overrun = old.overrun;
        if old.has_canceller {
            let hand_over =
                |theirs: &mut _, ours: &mut _| StopWord::hand_over(theirs, ours, &self.run.berth, &self.run.pool);
            // SAFETY: neither runner has a run going on.
            unsafe { old.run.stop.update(|theirs| self.run.stop.update(|ours| hand_over(theirs, ours))) };
            self.has_canceller = true;
        }
        // SAFETY: no run is going on.
        if unsafe { self.run.settings() }.rings.is_none()
            && let Some(mut rings) = old.replace_rings(None)
        {
            rings.forget_nodes();
            self.replace_rings(Some(rings));
        }
    }

    /// Takes over the costs of an older runner's nodes, given as pairs of our node and its. After `prepare_to_swap` it
    /// does not allocate.
    pub(crate) fn inherit_costs(&mut self, old: &Self, nodes: impl Iterator<Item = (u32, u32)>) {
        for (new, old_node) in nodes {
            self.run.estimates[new as usize].inherit(&old.run.estimates[old_node as usize]);
        }
        self.configure(self.options().clone());
    }

    pub(super) fn root_graph(&self) -> ExecutionGraph {
        self.run.schedule.root_graph()
    }

    /// Records the following runs, keeping each thread's latest `events_per_thread` events.
    pub(crate) fn start_trace(&mut self, events_per_thread: usize) {
        self.replace_rings(Some(Rings::new(self.pool.participants(), events_per_thread)));
    }

    /// Stops recording, and returns what was recorded, with the nodes named by `name`.
    pub(crate) fn finish_trace(&mut self, name: &dyn Fn(u32) -> Option<Arc<str>>) -> Trace {
        self.replace_rings(None).map(|mut rings| rings.collect(name)).unwrap_or_default()
    }

    fn replace_rings(&mut self, rings: Option<Rings>) -> Option<Rings> {
        self.abandon();
        self.routine = false;
        // SAFETY: no run is going on.
        unsafe { self.run.settings.update(|settings| std::mem::replace(&mut settings.rings, rings)) }
    }

    /// Runs the schedule. No thread touches `nodes` once it has returned, and it never unwinds.
    #[inline(always)]
    pub(crate) fn run<N: Calls>(&mut self, nodes: &N) -> Result<(), RunError> {
        if !self.is_routine() {
            return self.run_blocking(nodes, None);
        }
        self.lend(nodes, executor::work::<N>);
        let run = &*self.run;
        AbortOnUnwind::around(
            #[inline(always)]
            // SAFETY: we are the driver, and the settings are as the last run left them.
            || unsafe { Driver::drive(run, nodes, Visitor::outsider(&run.pool)) },
        );
        self.conclude()
    }

    /// What can keep the runs to one thread, if the options leave that to timing.
    #[cfg(feature = "tensor")]
    pub(crate) fn solo(&self) -> Option<Solo> {
        let options = self.options();
        let may_share = options.worker_limit.min(self.run.pool.seats()) > 1;
        (may_share && options.mode == Mode::Auto && options.measure_costs).then(Solo::new)
    }

    /// Like [`Self::run`], for a run that `solo` is to time. It may change how the next ones run.
    #[cfg(feature = "tensor")]
    #[inline(never)]
    pub(crate) fn run_timed<N: Calls>(&mut self, nodes: &N, solo: &mut Solo) -> Result<(), RunError> {
        let began = Instant::now();
        self.run_blocking(nodes, None)?;
        solo.record_since(began);
        self.routine &= self.is_alone == solo.is_alone;
        self.is_alone = solo.is_alone;
        Ok(())
    }

    #[inline(always)]
    fn is_routine(&self) -> bool {
        self.routine && !self.next_id.is_multiple_of(ID_BLOCK)
    }

    /// Runs the schedule as part of a task of another run.
    pub(crate) fn run_within<N: Calls>(&mut self, nodes: &N, parent: Parent<'_>) -> Result<(), RunError> {
        self.run_blocking(nodes, Some(parent.site))
    }

    #[inline(never)]
    fn run_blocking<N: Calls>(&mut self, nodes: &N, outer: Option<&Site<'_>>) -> Result<(), RunError> {
        self.prepare(nodes, outer, false);
        let run = &*self.run;
        let _mode = FloatMode::flush_if(run.pool.flush_subnormals);
        let nest = outer.filter(|outer| outer.can_nest(run));
        let visitor = nest.map_or(Visitor::outsider(&run.pool), |outer| outer.visitor);
        AbortOnUnwind::around(|| {
            let _nesting = nest.map(|outer| Nesting::open(run, outer));
            // SAFETY: we are the driver, and have prepared the settings.
            unsafe {
                match run.settings().rings {
                    None => Driver::drive(run, nodes, visitor),
                    Some(_) => Driver::drive(run, Traced::wrap(nodes), visitor),
                }
            }
        });
        self.conclude()
    }

    fn prepare<N: Calls>(&mut self, nodes: *const N, outer: Option<&Site<'_>>, detached: bool) {
        self.prepare_settings(outer, detached);
        // SAFETY: no run is going on.
        let is_traced = unsafe { self.run.settings() }.rings.is_some();
        self.lend(nodes, if is_traced { executor::work::<Traced<N>> } else { executor::work::<N> });
        self.routine &= !is_traced && !self.run.pool.flush_subnormals;
    }

    #[inline(always)]
    fn lend<N>(&mut self, nodes: *const N, work: WorkFn) {
        let write = |settings: &mut Settings| {
            (settings.nodes, settings.work, settings.id) = (Lend(nodes.cast()), Some(work), self.next_id);
        };
        // SAFETY: no run is going on, so nobody reads the settings.
        unsafe { self.run.settings.update(write) };
        self.next_id += 1;
    }

    #[inline(never)]
    fn prepare_settings(&mut self, outer: Option<&Site<'_>>, detached: bool) {
        self.abandon();
        if self.next_id.is_multiple_of(ID_BLOCK) {
            static NEXT_BLOCK: std::sync::atomic::AtomicU64 = std::sync::atomic::AtomicU64::new(0);
            self.next_id = NEXT_BLOCK.fetch_add(ID_BLOCK, Relaxed);
        }
        let run = &*self.run;
        let options = self.options();
        let mut limit = options.worker_limit.min(run.pool.seats()).min(outer.map_or(usize::MAX, |o| o.settings.limit));
        if !detached {
            limit = limit.min(run.pool.limit_on_this_thread());
        }
        let threads = limit;
        if self.is_alone && !detached && outer.is_none() {
            limit = 1;
        }
        let timeout = options.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let enforced = !options.report_deadline_only;
        self.deadline = earlier(self.next_deadline.take(), timeout);
        let deadline = earlier(self.deadline.filter(|_| enforced), outer.and_then(|outer| outer.settings.deadline));
        let nested = outer.is_some_and(|outer| outer.can_nest(run));
        // SAFETY: no run is going on, so nobody reads the settings.
        unsafe {
            run.settings.update(|settings| {
                (settings.limit, settings.threads) = (limit, threads);
                settings.admission = if nested { Admission::NESTED } else { Admission::seats_below(limit) };
                settings.deadline = deadline;
                settings.outer = Lend(outer.map_or(ptr::null(), |outer| outer.run));
                settings.cancellable = self.has_canceller || outer.is_some_and(|outer| outer.settings.cancellable);
                settings.detached = detached;
            });
        }
        self.routine = self.deadline.is_none() && outer.is_none() && !detached && run.pool.host.is_none();
        run.set_watched(deadline.is_some() || outer.is_some());
        if run.berth.seat_limit.load(Relaxed) != limit {
            run.berth.seat_limit.store(limit, Relaxed);
        }
    }

    #[inline(always)]
    fn conclude(&mut self) -> Result<(), RunError> {
        self.run.berth.live.set(0);
        // SAFETY: the run is over, and we are its driver.
        let succeeded = unsafe { self.run.conclude() };
        self.overrun = self.deadline.and_then(|deadline| Instant::now().checked_duration_since(deadline));
        // SAFETY: as above, and the run has failed.
        if succeeded { Ok(()) } else { Err(unsafe { self.run.recover() }) }
    }

    /// Starts a run on the pool's workers, without running any of it here.
    ///
    /// # Safety
    /// `nodes` stays valid and in place until `poll` is ready or `abandon` returns.
    pub(crate) unsafe fn start<N: Calls>(&mut self, nodes: *const N) {
        self.prepare(nodes, None, true);
        (self.started, self.revoked) = (true, false);
        self.started_in = Process::current();
        let _mode = FloatMode::flush_if(self.run.pool.flush_subnormals);
        self.run.float_mode.capture();
        let berth = &self.run.berth;
        // Relaxed: the offer publishes it.
        berth.tokens.fetch_add(1, Relaxed);
        // SAFETY: we are the driver.
        berth.resumed.offer(executor::WHOLE_RUN, unsafe { self.run.settings() }.admission, false);
        AbortOnUnwind::around(|| berth.call_for_help(Visitor::outsider(&self.run.pool), u32::MAX));
    }

    /// Stands in for `start` when a run cannot begin: `poll` is ready with `error` at once.
    pub(crate) fn start_failed(&mut self, error: RunError) {
        self.abandon();
        (self.started, self.revoked, self.routine, self.next_deadline) = (true, true, false, None);
        self.started_in = Process::current();
        // The last run's deadline and outer run are not this one's.
        self.run.set_watched(false);
        // SAFETY: no run is going on.
        unsafe { self.run.settings.update(|settings| (settings.deadline, settings.outer) = (None, Lend(ptr::null()))) };
        self.deadline = None;
        // SAFETY: we are the driver.
        unsafe { self.run.fail(error) };
    }

    /// Works on a started run for as long as there is work, and never waits.
    pub(crate) fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<(), RunError>> {
        assert!(self.started, "a run was polled after it had finished");
        let run = &*self.run;
        let mut driver = Driver { run, visitor: Visitor::outsider(&run.pool), revoked: &mut self.revoked };
        loop {
            match AbortOnUnwind::around(|| driver.look()) {
                Look::Over => break,
                Look::Worked => {}
                Look::Polled => {
                    // There is no timer to ask.
                    context.waker().wake_by_ref();
                    return Poll::Pending;
                }
                Look::Nothing => {
                    run.berth.bell.arm(context.waker());
                    if !driver.has_news(true) {
                        return Poll::Pending;
                    }
                }
            }
        }
        run.berth.bell.disarm();
        self.started = false;
        Poll::Ready(self.conclude())
    }

    /// Whether this thread is inside the waker of a run that it may itself be holding up.
    pub(crate) fn is_waking_unfinished(&self) -> bool {
        foreign::is_waking(&self.run.berth.bell) && !self.run.berth.is_over()
    }

    /// Whether the run was started before this process was forked, so that its tasks may never finish here.
    pub(crate) fn was_started_before_fork(&self) -> bool {
        self.started_in.is_ancestor()
    }

    /// Cancels a started run, and waits for the tasks that are running.
    #[inline]
    pub(crate) fn abandon(&mut self) {
        if self.started {
            self.cancel_and_wait();
        }
    }

    #[cold]
    fn cancel_and_wait(&mut self) {
        let run = &*self.run;
        AbortOnUnwind::around(|| {
            run.berth.bell.disarm();
            run.stop_now();
            Driver { run, visitor: Visitor::outsider(&run.pool), revoked: &mut self.revoked }.wait();
        });
        self.started = false;
        drop(self.conclude());
    }
}

impl Drop for RunState {
    fn drop(&mut self) {
        self.abandon();
        if self.has_canceller {
            self.run.stop().detach(&self.run.pool);
        }
    }
}

#[inline]
fn earlier(first: Option<Instant>, second: Option<Instant>) -> Option<Instant> {
    first.zip(second).map(|(first, second)| first.min(second)).or(first).or(second)
}

/// Opens a nested run to the threads of the run around it, until it is dropped.
struct Nesting<'a> {
    run: &'a Run,
    outer: &'a Site<'a>,
}

impl<'a> Nesting<'a> {
    fn open(run: &'a Run, outer: &'a Site<'a>) -> Self {
        let offers = outer.offers();
        Berth::set_link(&run.berth.parent, Some(&outer.run.berth));
        Berth::set_link(&offers.child, Some(&run.berth));
        // SAFETY: the caller is the driver.
        offers.lend(Lent::NestedRun, outer.settings.admission, unsafe { run.settings() }.limit - 1);
        Self { run, outer }
    }
}

impl Drop for Nesting<'_> {
    fn drop(&mut self) {
        let offers = self.outer.offers();
        offers.reclaim(self.run.pool.spin);
        Berth::set_link(&offers.child, None);
        Berth::set_link(&self.run.berth.parent, None);
    }
}
