//! The life of a worker: it answers requests for help, spins, and parks.

#![forbid(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::PoolShared;
use super::class::Follower;
use crate::sched::policy::constants::IDLERS_PER_PAUSE;
use crate::sched::roles::{HelpRequest, Participant};
use crate::sched::unwind::abort_on_unwind;
use crate::sched::wake::{Deques, RunSlot, Spinner, Urgency};
use crate::sync::{Instant, Relaxed, clock, thread};

/// What only the worker's own thread uses.
pub(crate) struct WorkerLocal {
    pub(crate) deques: Deques,
    /// The request that it has taken, and answers as soon as it is out of the run that it is in.
    next: RefCell<Option<HelpRequest>>,
    /// The urgency of that run.
    urgency: Cell<Urgency>,
    class: RefCell<Follower>,
    pub(crate) last_seat: Cell<usize>,
    /// When it last parked and woke, for the next traced run that it helps.
    pub(crate) last_park: Cell<Option<(Instant, Instant)>>,
}

impl WorkerLocal {
    /// Takes on the urgency and the scheduling class of the slot's run, before it claims any of its work.
    #[inline]
    pub(crate) fn join(&self, pool: &PoolShared, slot: &RunSlot) {
        self.urgency.set(slot.urgency());
        self.class.borrow_mut().follow(slot.caller.get(), &pool.last_lookup);
    }

    /// Whether it holds a request, after trying for one of at least this urgency.
    #[inline]
    fn holds_request(&self, pool: &PoolShared, least: Urgency) -> bool {
        let mut next = self.next.borrow_mut();
        if next.is_none() {
            *next = pool.requests.take(&self.deques, least);
        }
        next.is_some()
    }

    /// For a worker that has work: whether it is to leave that for a more urgent run (P10).
    pub(crate) fn is_called_away(&self, pool: &PoolShared) -> bool {
        self.holds_request(pool, self.urgency.get().next())
    }

    /// For a worker that is idle in a seat: whether it is to leave. While it `is_loyal`, a less urgent run has to wait.
    #[inline]
    pub(crate) fn has_other_work(&self, pool: &PoolShared, is_loyal: impl FnOnce() -> bool) -> bool {
        pool.must_end()
            || (pool.requests.any()
                && self.holds_request(pool, if is_loyal() { self.urgency.get() } else { Urgency::LEAST }))
    }
}

impl PoolShared {
    /// Returns when the pool shuts down.
    pub(super) fn work(self: &Arc<Self>, deques: Deques) {
        let local = WorkerLocal {
            deques,
            next: RefCell::default(),
            urgency: Cell::new(Urgency::LEAST),
            class: RefCell::new(Follower::new()),
            last_seat: Cell::new(0),
            last_park: Cell::new(None),
        };
        let (worker, mut spinner, mut parked) = (Participant::worker(self, &local), Spinner::for_helper(self.spin), 0);
        abort_on_unwind(|| {
            while !self.must_end() {
                let Some(request) = local.next.take().or_else(|| self.search(&local, &mut spinner)) else {
                    parked = self.park(&local, &mut spinner, parked);
                    continue;
                };
                if spinner.idling.has_parked() {
                    let now = clock::now();
                    let (at, period) = self.sleepers.budget.burst_since(parked, now).unwrap_or((now, None));
                    spinner.idling.called(at, period);
                }
                spinner.reset();
                let urgency = request.urgency;
                request.visit(self, |slot, followers| {
                    local.join(self, slot);
                    slot.send_for_followers(worker, urgency, followers);
                    slot.help(worker, &mut spinner);
                });
            }
        });
    }

    fn must_end(&self) -> bool {
        self.is_shutting_down.load(Relaxed)
    }

    /// Spins until there is a request, or it is time to park.
    fn search(&self, local: &WorkerLocal, spinner: &mut Spinner) -> Option<HelpRequest> {
        self.sleepers.search(|others| {
            loop {
                let request = self.requests.take(&local.deques, Urgency::LEAST);
                if request.is_some() || self.must_end() || !spinner.turn_of(1 + others / IDLERS_PER_PAUSE, || None) {
                    return request;
                }
            }
        })
    }

    /// Parks until the worker is called, or expects to be. Is given when it last parked, and returns when it did now.
    fn park(&self, local: &WorkerLocal, spinner: &mut Spinner, last_parked: u64) -> u64 {
        let (index, now, began) = (local.deques.worker(), clock::now(), Instant::now());
        // If it woke too late for a call that was not worth waking it for, the calls have not stopped.
        if spinner.idling.has_parked()
            && let Some((at, _)) = self.sleepers.budget.burst_since(last_parked, now)
        {
            spinner.idling.called(at, None);
        }
        // A tardy worker may share its core with the caller, and would only be in the way there.
        let alarm = spinner.idling.park(now).filter(|_| !self.sleepers.is_tardy(index));
        self.sleepers.park_unless(index, alarm, || self.must_end() || self.requests.any());
        spinner.reset();
        spinner.idling.woke(clock::now());
        local.class.borrow_mut().look_again();
        local.last_park.set(Some((began, Instant::now())));
        now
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
        self.shared.sleepers.wake_all();
        for worker in self.threads.drain(..) {
            // A waker can drop the last runner on a worker, which then ends by itself.
            if worker.thread().id() != thread::current().id() {
                drop(worker.join());
            }
        }
    }
}
