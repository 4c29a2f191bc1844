//! The life of a worker: it answers requests for help, spins, and parks.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::PoolShared;
use crate::sched::Spin;
use crate::sched::policy::{PeriodicWake, Spinner};
use crate::sched::roles::{HelpRequest, Participant};
use crate::sched::unwind::abort_on_unwind;
use crate::sync::{Instant, Relaxed, Worker, thread};

/// What only the worker's own thread uses.
pub(crate) struct WorkerLocal {
    pub(crate) deque: Worker<HelpRequest>,
    /// When it last parked and woke, for the next traced run that it helps.
    pub(crate) last_park: Cell<Option<(Instant, Instant)>>,
}

impl PoolShared {
    /// Returns when the pool shuts down. `index` counts the workers from 0.
    pub(super) fn work(self: &Arc<Self>, index: usize, deque: Worker<HelpRequest>) {
        let local = WorkerLocal { deque, last_park: Cell::new(None) };
        let mut worker = Participant::outsider(self);
        worker.worker = Some(&local);
        let take_request = || self.requests.take(&local.deque);
        let should_leave_seat = || {
            if self.must_end() {
                return ControlFlow::Break(None);
            }
            take_request().map_or(ControlFlow::Continue(()), |request| ControlFlow::Break(Some(request)))
        };
        let (mut spinner, mut periodic) = (Spinner::for_helper(self.spin), PeriodicWake::default());
        let mut has_parked_since_call = false;
        abort_on_unwind(|| {
            while !self.must_end() {
                let mut next = take_request();
                while let Some(request) = next {
                    let slot = request.slot(self);
                    if has_parked_since_call {
                        has_parked_since_call = false;
                        periodic.called(slot.wake_budget.called_at(self.epoch));
                        spinner.after_run = periodic.after_run();
                    }
                    spinner.reset();
                    next = slot.help(worker, &mut spinner, should_leave_seat);
                }
                if !spinner.turn() {
                    let saw_second_run = spinner.reset_before_parking();
                    if !has_parked_since_call {
                        periodic.going_to_sleep(saw_second_run);
                    }
                    local.last_park.set(Some(self.park(index, &mut periodic)));
                    has_parked_since_call = true;
                    // An alarm wakes the worker one period before the call is due, so it spins for one after it too.
                    spinner.lengthen();
                }
            }
        });
    }

    fn must_end(&self) -> bool {
        self.is_shutting_down.load(Relaxed)
    }

    /// Parks until the worker is called, or expects to be. Returns when it parked and when it woke.
    fn park(&self, index: usize, periodic: &mut PeriodicWake) -> (Instant, Instant) {
        let microseconds = |duration: Duration| duration.as_secs_f64() * 1e6;
        let parked = Instant::now();
        let alarm = match self.spin {
            Spin::For(spin) => periodic.alarm(microseconds(parked - self.epoch), microseconds(spin)),
            _ => None,
        };
        let timeout = alarm.map(|alarm| Duration::from_micros(alarm as u64));
        self.requests.parkers[index].park_unless(timeout, || self.must_end() || self.requests.any());
        let woke = Instant::now();
        if let Some(alarm) = alarm {
            periodic.slept(alarm, microseconds(woke - parked));
        }
        (parked, woke)
    }
}

/// Ends the workers when the last pool handle goes. Every runner holds one, so no run is going on by then.
pub(super) struct Workers {
    pub(super) shared: Arc<PoolShared>,
    pub(super) threads: Vec<thread::JoinHandle<()>>,
}

impl Workers {
    pub(super) fn new(shared: PoolShared) -> Self {
        Self { shared: Arc::new(shared), threads: Vec::new() }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if self.shared.process.is_ancestor() {
            // The workers are not in this process, and their handles may by now name other threads.
            return self.threads.drain(..).for_each(std::mem::forget);
        }
        self.shared.is_shutting_down.store(true, Relaxed);
        for parker in &self.shared.requests.parkers {
            parker.unpark();
        }
        for worker in self.threads.drain(..) {
            // A waker can drop the last runner on a worker, which then ends by itself.
            if worker.thread().id() != thread::current().id() {
                drop(worker.join());
            }
        }
    }
}
