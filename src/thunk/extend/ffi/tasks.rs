//! The thread pool that a handler is offered.
//!
//! A handler may schedule tasks and then block until they are done, so a task must never wait in a queue for a thread
//! that might not come. It is handed only to a thread of the run that is there to take it, and otherwise runs at once
//! on the thread that scheduled it, as the interface allows. Threads are called by a parallel loop round the handler,
//! which is sized by what its tasks took the last time.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use crossbeam_utils::Backoff;

use super::abi::Task;
use crate::sync::clock;

/// A task waits for a taker for this fraction of the time that a task takes, which bounds what waiting can cost.
const PATIENCE_DIVISOR: u64 = 8;

/// How many tasks a call of a handler had, and how many nanoseconds they took in all. It only guides, so is relaxed.
#[derive(Default)]
pub(super) struct Load {
    count: AtomicU64,
    time: AtomicU64,
}

impl Load {
    #[cfg(test)]
    pub(super) fn of(count: u64, time: u64) -> Self {
        Self { count: count.into(), time: time.into() }
    }

    pub(super) fn time(&self) -> u64 {
        self.time.load(Relaxed)
    }

    /// Runners on several threads share a forecast, so one that is right already is not written.
    pub(super) fn copy_from(&self, other: &Self) {
        for (own, other) in [(&self.count, &other.count), (&self.time, &other.time)] {
            if own.load(Relaxed) != other.load(Relaxed) {
                own.store(other.load(Relaxed), Relaxed);
            }
        }
    }
}

/// A task on the stack of the thread that is offering it.
struct Offer {
    task: Task,
    data: *mut c_void,
    is_taken: AtomicBool,
}

#[derive(Default)]
pub(super) struct Tasks {
    /// The handler while it runs, and each task from when it is scheduled until it returns.
    unfinished: AtomicUsize,
    /// Storing an offer pairs with the exchange that takes it, and its `is_taken` then hands the stack back.
    offer: AtomicPtr<Offer>,
    /// The threads that are in [`Self::serve`]. This and the fields below only say whether to wait, so they are relaxed.
    servers: AtomicUsize,
    /// Whether threads have been called, and no offer has yet gone unanswered.
    expects_servers: AtomicBool,
    patience: AtomicU64,
    pub load: Load,
}

impl Tasks {
    /// Begins a call of the handler. `forecast` is given if other threads are being called to serve.
    pub(super) fn open(&self, forecast: Option<&Load>) {
        let patience = forecast.map(|load| load.time() / load.count.load(Relaxed).max(1) / PATIENCE_DIVISOR);
        self.patience.store(patience.unwrap_or(0), Relaxed);
        self.expects_servers.store(forecast.is_some(), Relaxed);
        self.load.copy_from(&Load::default());
        // Relaxed: whatever brings another thread to this call also shows it this.
        self.unfinished.store(1, Relaxed);
    }

    /// Notes that the handler has returned, and works until its tasks have too.
    pub(super) fn close(&self) {
        // Pairs with the end of `run`, so that what finished tasks wrote is seen.
        if self.unfinished.fetch_sub(1, AcqRel) > 1 {
            self.serve(u64::MAX);
        }
    }

    /// Runs the tasks that are offered until all have finished, or none has come for `idle_limit` nanoseconds.
    pub(super) fn serve(&self, idle_limit: u64) {
        self.servers.fetch_add(1, Relaxed);
        let (backoff, mut idle_since) = (Backoff::new(), clock::now());
        // Acquire: the thread that closes the call must see all that its tasks wrote.
        while self.unfinished.load(Acquire) != 0 && clock::between(idle_since, clock::now()) <= idle_limit {
            let offer =
                if self.offer.load(Relaxed).is_null() { null_mut() } else { self.offer.swap(null_mut(), Acquire) };
            if offer.is_null() {
                backoff.snooze();
                continue;
            }
            // SAFETY: an offer that can no longer be withdrawn stays on its thread's stack until it is marked as taken.
            // That hands us the right to call its task once.
            unsafe {
                let (task, data) = ((*offer).task, (*offer).data);
                (*offer).is_taken.store(true, Release);
                self.run(task, data);
            }
            backoff.reset();
            idle_since = clock::now();
        }
        self.servers.fetch_sub(1, Relaxed);
    }

    /// Hands a task to another thread, or runs it. Returns false and does neither if no call is open.
    ///
    /// # Safety
    ///
    /// The task may be called once with this data, on any thread.
    pub(super) unsafe fn try_run(&self, task: Task, data: *mut c_void) -> bool {
        if self.unfinished.fetch_update(Relaxed, Relaxed, |count| (count != 0).then_some(count + 1)).is_err() {
            return false;
        }
        let may_be_taken = self.expects_servers.load(Relaxed) || self.servers.load(Relaxed) != 0;
        if !(may_be_taken && self.hand_over(&Offer { task, data, is_taken: AtomicBool::new(false) })) {
            // SAFETY: nobody has taken it.
            unsafe { self.run(task, data) };
        }
        true
    }

    fn hand_over(&self, offer: &Offer) -> bool {
        let (address, patience) = (std::ptr::from_ref(offer).cast_mut(), self.patience.load(Relaxed));
        if self.offer.compare_exchange(null_mut(), address, Release, Relaxed).is_err() {
            return false;
        }
        let (backoff, began) = (Backoff::new(), clock::now());
        while !offer.is_taken.load(Acquire) {
            // If it cannot be withdrawn, a server has it and is about to say so.
            if clock::between(began, clock::now()) >= patience
                && self.offer.compare_exchange(address, null_mut(), Relaxed, Relaxed).is_ok()
            {
                self.expects_servers.store(false, Relaxed);
                return false;
            }
            backoff.snooze();
        }
        true
    }

    /// # Safety
    ///
    /// As for [`Self::try_run`], and the task has been counted as unfinished.
    unsafe fn run(&self, task: Task, data: *mut c_void) {
        let began = clock::now();
        // SAFETY: the caller vouches for the task.
        unsafe { task(data) };
        self.load.time.fetch_add(clock::between(began, clock::now()), Relaxed);
        self.load.count.fetch_add(1, Relaxed);
        self.unfinished.fetch_sub(1, Release);
    }
}
