//! The pool: its workers, and the berths that it leases to runners.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::bell::Spinner;
use super::berth::{Berth, MAX_SEATS};
use super::builder::{self, PoolBuilder, PoolError};
use super::error::AbortOnUnwind;
use super::fork::Process;
use super::rhythm::Rhythm;
use super::tickets::{Request, Ticket, Tickets};
use super::{HostJob, Spin, TaskRunner, contain};
use crate::sync::{AtomicBool, Mutex, MutexGuard, Relaxed, Worker, lock, thread};

/// Threads that help run graphs. Clones share them, and any number of runners can use a pool from any threads.
///
/// The thread that runs a graph counts as one of the pool's threads, so a pool of one starts none. The workers end
/// when the last clone and the last runner are dropped.
#[derive(Clone)]
pub struct Pool {
    pub(super) shared: Arc<PoolShared>,
    _workers: Arc<Workers>,
}

impl Pool {
    /// The most threads that take part in one run, however many the pool has.
    pub(crate) const MAX_THREADS_PER_RUN: usize = MAX_SEATS;

    /// Makes this test's model explore every order of the fences too, which takes much longer.
    #[cfg(thunkrt_loom)]
    pub fn interleave_fences() {
        crate::sync::interleave_fences();
    }

    /// A pool with a thread for each core that the process may use, and default settings.
    ///
    /// # Errors
    ///
    /// If a thread cannot be started.
    pub fn new() -> Result<Self, PoolError> {
        Self::builder().build()
    }

    /// A pool with no workers: everything runs on the thread that calls.
    pub fn inline() -> Self {
        Self::from_workers(Workers::new(PoolShared::new(1, &[], Spin::default())))
    }

    /// Starts to configure a pool.
    pub fn builder() -> PoolBuilder {
        PoolBuilder::default()
    }

    /// The number of threads, counting the caller.
    pub fn threads(&self) -> usize {
        self.shared.threads
    }

    /// The most threads that work on one run: [`threads`](Self::threads), up to 64. Participant indices are below it.
    pub fn participants(&self) -> usize {
        self.shared.seats()
    }

    /// Pins the calling thread to the core that a pinned pool keeps for it. A thread cannot be unpinned, and the
    /// threads that it starts later inherit its core.
    ///
    /// # Errors
    ///
    /// If the pool is not pinned, or the system refuses.
    pub fn pin_caller(&self) -> Result<(), PoolError> {
        builder::pin(self.shared.caller_core.ok_or(PoolError::NotPinned)?)
    }

    pub(super) fn from_workers(workers: Workers) -> Self {
        Self { shared: Arc::clone(&workers.shared), _workers: Arc::new(workers) }
    }
}

impl fmt::Debug for Pool {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let PoolShared { threads, spin, .. } = &*self.shared;
        formatter.debug_struct("Pool").field("threads", threads).field("spin", spin).finish_non_exhaustive()
    }
}

/// A thread at work in a pool.
#[derive(Clone, Copy)]
pub(super) struct Visitor<'a> {
    pub(super) pool: &'a Arc<PoolShared>,
    /// Its seat in the outermost run, which it keeps in nested ones.
    pub(super) seat: usize,
    /// What it keeps, if it is one of the pool's workers.
    pub(super) worker: Option<&'a WorkerLocal>,
}

pub(super) struct WorkerLocal {
    deque: Worker<Ticket>,
    /// When it last fell asleep and woke, for the next traced run that it helps.
    pub(super) last_sleep: Cell<Option<(Instant, Instant)>>,
}

impl<'a> Visitor<'a> {
    /// A driver, or a thread that only publishes work.
    #[inline]
    pub(super) fn outsider(pool: &'a Arc<PoolShared>) -> Self {
        Self { pool, seat: 0, worker: None }
    }
}

#[derive(Default)]
struct Berths {
    /// Every berth ever made. Tickets and links point into these, so none is freed before the pool.
    all: Vec<Arc<Berth>>,
    free: Vec<Arc<Berth>>,
}

pub(super) struct PoolShared {
    threads: usize,
    pub(super) spin: Spin,
    pub(super) flush_subnormals: bool,
    pub(super) caller_core: Option<usize>,
    pub(super) host: Option<Box<dyn TaskRunner>>,
    tickets: Tickets,
    shutting_down: AtomicBool,
    berths: Mutex<Berths>,
    epoch: Instant,
    /// The process in which the workers were started.
    pub(super) process: Process,
}

impl PoolShared {
    pub(super) fn new(threads: usize, deques: &[Worker<Ticket>], spin: Spin) -> Self {
        Self {
            threads,
            spin,
            flush_subnormals: false,
            caller_core: None,
            host: None,
            tickets: Tickets::new(deques),
            shutting_down: AtomicBool::new(false),
            berths: Mutex::default(),
            epoch: Instant::now(),
            process: Process::current(),
        }
    }

    #[inline]
    pub(super) fn seats(&self) -> usize {
        self.threads.min(Pool::MAX_THREADS_PER_RUN)
    }

    /// The most threads for a run that this thread waits for. One of the host's is not also there to help it.
    pub(super) fn limit_on_this_thread(&self) -> usize {
        let mut limit = usize::MAX;
        if let Some(host) = &self.host {
            contain(|| limit = host.current_worker().map_or(usize::MAX, |_| host.threads().max(1)));
        }
        limit
    }

    /// Gives nothing in a forked child if the lock is taken, since its holder may have been left behind in the parent.
    fn lock_berths(&self) -> Option<MutexGuard<'_, Berths>> {
        if self.process.is_ancestor() { self.berths.try_lock().ok() } else { Some(lock(&self.berths)) }
    }

    pub(super) fn lease(&self) -> Arc<Berth> {
        let Some(mut berths) = self.lock_berths() else {
            // A berth must last as long as the pool, and one that is leaked does.
            let berth = Arc::new(Berth::new(self.seats()));
            std::mem::forget(Arc::clone(&berth));
            return berth;
        };
        berths.free.pop().unwrap_or_else(|| {
            let berth = Arc::new(Berth::new(self.seats()));
            berths.all.push(Arc::clone(&berth));
            // Giving one back must not allocate: the last handle of a run may be dropped anywhere.
            let count = berths.all.len();
            berths.free.reserve(count);
            berth
        })
    }

    pub(super) fn give_back(&self, berth: Arc<Berth>) {
        if let Some(mut berths) = self.lock_berths() {
            berths.free.push(berth);
        }
    }

    /// Sends for one more thread. A sleeping one is woken only if that is worth `saving` nanoseconds.
    pub(super) fn request_help(self: &Arc<Self>, berth: &Berth, worker: Option<&WorkerLocal>, saving: u32) {
        let request = &berth.request;
        let state = request.state();
        if state & Request::ROUSED != 0 {
            return;
        }
        let rouse = request.is_worth_waking(saving, self.epoch);
        if !rouse && (state != 0 || self.host.is_some()) {
            return;
        }
        let raised = request.raise(Request::POSTED | if rouse { Request::ROUSED } else { 0 });
        if let Some(host) = &self.host {
            if raised != 0 {
                let job = HostJob::new(Arc::clone(self), berth);
                // The run can do without the host's help.
                contain(|| host.spawn(job));
            }
            return;
        }
        if raised & Request::POSTED != 0 {
            self.tickets.post(berth, worker.map(|worker| &worker.deque));
        }
        // Another thread may have raised the second flag, and woken a worker, before our ticket could be seen.
        if raised != 0 && (rouse || request.was_roused()) {
            self.tickets.wake_one();
        }
    }

    /// The life of worker `index`, counted from 0.
    pub(super) fn work(self: &Arc<Self>, index: usize, deque: Worker<Ticket>) {
        let local = WorkerLocal { deque, last_sleep: Cell::new(None) };
        let deque = &local.deque;
        let visitor = Visitor { pool: self, seat: 0, worker: Some(&local) };
        let must_end = || self.shutting_down.load(Relaxed);
        let elsewhere = || if must_end() { Some(None) } else { self.tickets.take(deque).map(Some) };
        let (mut spinner, mut rhythm, mut has_slept) = (Spinner::yielding(self.spin), Rhythm::default(), false);
        AbortOnUnwind::around(|| {
            while !must_end() {
                let mut next = self.tickets.take(deque);
                while let Some(ticket) = next {
                    // SAFETY: we hold the pool.
                    let berth = unsafe { ticket.berth() };
                    if std::mem::take(&mut has_slept) {
                        rhythm.called(berth.request.called_at(self.epoch));
                        spinner.lingering = rhythm.lingering();
                    }
                    spinner.reset();
                    next = berth.visit(visitor, &mut spinner, elsewhere);
                }
                if !spinner.turn() {
                    let saw_second_run = spinner.rest();
                    if !has_slept {
                        rhythm.rested(saw_second_run);
                    }
                    local.last_sleep.set(Some(self.sleep(index, &mut rhythm)));
                    has_slept = true;
                    // After an alarm, the spin is centred on the call.
                    spinner.lengthen();
                }
            }
        });
    }

    /// Sleeps until the worker is called, or expects to be. Returns when it fell asleep and woke.
    fn sleep(&self, index: usize, rhythm: &mut Rhythm) -> (Instant, Instant) {
        let microseconds = |duration: Duration| duration.as_secs_f64() * 1e6;
        let fell_asleep = Instant::now();
        let alarm = match self.spin {
            Spin::For(spin) => rhythm.alarm(microseconds(fell_asleep - self.epoch), microseconds(spin)),
            _ => None,
        };
        let timeout = alarm.map(|alarm| Duration::from_micros(alarm as u64));
        self.tickets.bells[index].sleep_unless(timeout, || self.shutting_down.load(Relaxed) || self.tickets.any());
        let woke = Instant::now();
        if let Some(alarm) = alarm {
            rhythm.slept(alarm, microseconds(woke - fell_asleep));
        }
        (fell_asleep, woke)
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
        self.shared.shutting_down.store(true, Relaxed);
        self.shared.tickets.bells.iter().for_each(|bell| bell.ring());
        for worker in self.threads.drain(..) {
            // A waker can drop the last runner on a worker, which then ends by itself.
            if worker.thread().id() != thread::current().id() {
                drop(worker.join());
            }
        }
    }
}
