//! The state that the threads of one runner's runs share.

use std::ptr;
use std::sync::Arc;
use std::time::Instant;

use crossbeam_utils::CachePadded;

use super::berth::{Admission, Batch, Berth, Lend};
use super::cost::{self, Estimate, Forecast, Tuner};
use super::counter::Counters;
use super::error::FirstError;
use super::event::Event;
use super::float::SharedMode;
use super::pool::{PoolShared, Visitor};
use super::queue::Held;
use super::stop::{CANCEL_REQUESTED, HALTED, LATE, StopWord, WATCHED};
use super::trace::Rings;
use super::{Mode, ReadyOrder, RunError, RunErrorKind, RunOptions, Schedule};
use crate::sync::Guarded;

/// Runs a claimed batch. Returns the tokens to give back, and whether any node got further.
pub(super) type WorkFn = unsafe fn(&Run, Batch, bool, Visitor<'_>) -> (usize, bool);

/// What stays the same for the length of a run. The driver writes it between runs.
pub(super) struct Settings {
    pub(super) options: RunOptions,
    /// The nodes, with their type erased, and the function that knows it.
    pub(super) nodes: Lend<()>,
    pub(super) work: Option<WorkFn>,
    pub(super) id: u64,
    /// The most threads that may work on it at once.
    pub(super) limit: usize,
    /// The limit that forecasts are made for, which stays while a runner keeps to one thread.
    pub(super) threads: usize,
    pub(super) admission: Admission,
    /// The deadline, unless it is only reported.
    pub(super) deadline: Option<Instant>,
    /// The run whose task started this one, or null.
    pub(super) outer: Lend<Run>,
    /// Whether anybody can cancel it.
    pub(super) cancellable: bool,
    /// Whether nobody is waiting for it, so that a worker must be woken for any work at all.
    pub(super) detached: bool,
    pub(super) rings: Option<Rings>,
}

pub(super) struct Run {
    pub(super) schedule: Arc<Schedule>,
    pub(super) pool: Arc<PoolShared>,
    pub(super) berth: Arc<Berth>,
    pub(super) counters: Counters,
    pub(super) held: Box<[Held]>,
    pub(super) estimates: Box<[Estimate]>,
    pub(super) events: Box<[Event]>,
    /// For each scope. Whoever enters or finishes the scope owns it (P2).
    pub(super) tuners: Box<[Guarded<Tuner>]>,
    /// Padded, since each run rewrites it and the fields around it are read for each node.
    pub(super) settings: CachePadded<Guarded<Settings>>,
    /// A hot swap exchanges it for another runner's, between runs.
    pub(super) stop: Guarded<Arc<StopWord>>,
    pub(super) float_mode: SharedMode,
    error: FirstError,
}

impl Run {
    pub(super) fn new(schedule: Arc<Schedule>, pool: &Arc<PoolShared>) -> Arc<Self> {
        cost::clock_overhead();
        let settings = Settings {
            options: RunOptions::default(),
            nodes: Lend(ptr::null()),
            work: None,
            id: 0,
            limit: 1,
            threads: 1,
            admission: Admission::seats_below(1),
            deadline: None,
            outer: Lend(ptr::null()),
            cancellable: false,
            detached: false,
            rings: None,
        };
        let berth = pool.lease();
        let run = Arc::new(Self {
            pool: Arc::clone(pool),
            counters: Counters::new(&schedule.in_degrees, pool.seats()),
            held: (0..schedule.len()).map(|_| Held::default()).collect(),
            estimates: schedule.hints.iter().map(|&hint| Estimate::new(hint)).collect(),
            events: (0..schedule.len()).map(|_| Event::default()).collect(),
            tuners: schedule.scopes.iter().map(|_| Guarded::new(Tuner::new(Forecast::default(), false))).collect(),
            settings: CachePadded::new(Guarded::new(settings)),
            stop: Guarded::new(StopWord::new(&berth)),
            float_mode: SharedMode::default(),
            berth,
            error: FirstError::new(),
            schedule,
        });
        // SAFETY: we lease the berth, and it has no work that would let another thread read this (P1).
        unsafe { run.berth.run.set(Lend(Arc::as_ptr(&run))) };
        run
    }

    /// # Safety
    /// No run is going on, and the caller is the driver.
    pub(super) unsafe fn configure(&self, options: RunOptions) {
        let threads = options.worker_limit.min(self.pool.seats());
        let uses_costs = options.mode == Mode::Graph || (options.mode == Mode::Auto && threads > 1);
        for (scope, tuner) in self.schedule.scopes.iter().zip(&self.tuners) {
            let forecast = Forecast::new(&self.schedule, scope, &self.estimates, threads, options.mode);
            let fresh = Tuner::new(forecast, options.measure_costs && uses_costs && !scope.sequential);
            // SAFETY: nobody is in any scope.
            unsafe { tuner.update(|tuner| *tuner = fresh) };
        }
        if options.ready_order == ReadyOrder::Descendants {
            self.schedule.descendants();
        }
        // SAFETY: only threads inside a run read the settings.
        unsafe { self.settings.update(|settings| settings.options = options) };
    }

    /// # Safety
    /// The caller is the driver, or keeps the current run from ending for as long as it uses the result (P1).
    #[inline]
    pub(super) unsafe fn settings(&self) -> &Settings {
        // SAFETY: the settings change only between runs.
        unsafe { self.settings.as_ref() }
    }

    /// # Safety
    /// The caller has claimed `batch`, with its tokens.
    pub(super) unsafe fn work(&self, batch: Batch, token_each: bool, visitor: Visitor<'_>) -> (usize, bool) {
        // SAFETY: the tokens keep the run going, and `work` matches the type of the nodes.
        unsafe { self.settings().work.expect("a run with work has begun")(self, batch, token_each, visitor) }
    }

    /// Whether the run is to stop. It also acts on a cancel, a deadline or an outer run's stop that nobody has yet.
    ///
    /// # Safety
    /// As for `settings`.
    #[inline]
    pub(super) unsafe fn should_stop(&self) -> bool {
        // SAFETY: the caller's promise.
        !self.is_calm() && unsafe { self.stop_reason() }.is_some()
    }

    #[inline(always)]
    pub(super) fn stop(&self) -> &Arc<StopWord> {
        // SAFETY: only the runner and threads inside a run come here, and the runner changes it only between runs.
        unsafe { self.stop.as_ref() }
    }

    /// Whether `should_stop` has nothing to look at.
    #[inline(always)]
    pub(super) fn is_calm(&self) -> bool {
        self.stop().get() == 0
    }

    /// # Safety
    /// As for `settings`.
    #[cold]
    pub(super) unsafe fn stop_reason(&self) -> Option<RunErrorKind> {
        let stop = self.stop().get();
        if stop & HALTED != 0 {
            return Some(if stop & LATE != 0 { RunErrorKind::DeadlineMissed } else { RunErrorKind::Cancelled });
        }
        // SAFETY: the caller's promise. An outer run goes on until the task that started this one returns.
        let (settings, outer) = unsafe { (self.settings(), self.settings().outer.0.as_ref()) };
        let reason = if stop & CANCEL_REQUESTED != 0 {
            RunErrorKind::Cancelled
        } else if settings.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            RunErrorKind::DeadlineMissed
        } else {
            // SAFETY: as above.
            unsafe { outer?.stop_reason()? }
        };
        self.error.record(Self::stop_error(reason));
        self.halt(if reason == RunErrorKind::DeadlineMissed { LATE } else { 0 });
        Some(reason)
    }

    pub(super) fn stop_error(reason: RunErrorKind) -> RunError {
        let late = reason == RunErrorKind::DeadlineMissed;
        RunError::new(if late { "the run missed its deadline" } else { "the run was cancelled" }).with_kind(reason)
    }

    fn halt(&self, flags: u32) {
        self.stop().raise(HALTED | flags);
        self.berth.ring_drivers();
    }

    pub(super) fn is_halted(&self) -> bool {
        self.stop().get() & HALTED != 0
    }

    /// Records a node's failure.
    ///
    /// # Safety
    /// As for `settings`.
    #[cold]
    pub(super) unsafe fn fail(&self, error: RunError) {
        self.error.record(error);
        // SAFETY: the caller's promise.
        if !unsafe { self.settings() }.options.keep_going {
            self.halt(0);
        }
    }

    /// For the driver: a cancel that no canceller can withdraw.
    pub(super) fn stop_now(&self) {
        self.error.record(Self::stop_error(RunErrorKind::Cancelled));
        self.halt(0);
    }

    /// Says whether `should_stop` has more than the flags to look at.
    #[inline]
    pub(super) fn set_watched(&self, watched: bool) {
        if (self.stop().get() & WATCHED != 0) != watched {
            if watched { self.stop().raise(WATCHED) } else { self.stop().clear(WATCHED) }
        }
    }

    /// Whether the run has succeeded. If not, `recover` must follow.
    ///
    /// # Safety
    /// The run is over (P3), and the caller is the driver.
    #[inline(always)]
    pub(super) unsafe fn conclude(&self) -> bool {
        // SAFETY: the caller is the driver, and nobody else is in the run.
        unsafe {
            self.tuners[0].update(Tuner::end);
            !self.should_stop() && !self.error.is_set()
        }
    }

    /// Gives a failed run's error, and leaves everything ready for the next.
    ///
    /// # Safety
    /// As for `conclude`.
    #[cold]
    pub(super) unsafe fn recover(&self) -> RunError {
        self.stop().clear(CANCEL_REQUESTED | HALTED | LATE);
        self.counters.reset(&self.schedule.in_degrees);
        // SAFETY: nobody else is in the run, so the driver holds every node and nobody records an error.
        unsafe {
            self.held.iter().for_each(|held| held.progress.set(0));
            self.error.take().expect("a run is halted only after its error is recorded")
        }
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        self.pool.give_back(Arc::clone(&self.berth));
    }
}
