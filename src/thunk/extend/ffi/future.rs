//! The outcome of a handler that returns before it has finished: `XLA_FFI_Future`.
//!
//! It has two owners, the handler and us. Each leaves its half in it, and whichever comes second frees it.

use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crossbeam_utils::Backoff;

use super::abi::Status;
use super::error::{HandlerError, outcome};
use crate::sched::{Completion, RunError};

/// What a suspended thunk shares with the future that it waits for.
pub(super) struct Suspension {
    target: Arc<str>,
    is_waiting: AtomicBool,
}

impl Suspension {
    pub(super) fn new(target: Arc<str>) -> Arc<Self> {
        Arc::new(Self { target, is_waiting: AtomicBool::new(false) })
    }

    /// If not, the handler has finished, and this thread sees all that it did.
    pub(super) fn is_waiting(&self) -> bool {
        // Pairs with the store in `Future::arrive`.
        self.is_waiting.load(Acquire)
    }
}

#[derive(Default)]
pub(super) struct Future {
    /// Written by the handler's side.
    status: UnsafeCell<Status>,
    /// Written by our side.
    waiter: UnsafeCell<Option<(Completion, Arc<Suspension>)>>,
    has_one_half: AtomicBool,
}

impl Future {
    pub(super) fn create() -> *mut Self {
        Box::into_raw(Box::default())
    }

    /// # Safety
    ///
    /// `future` came from [`Self::create`], and this is the only time that it is set.
    pub(super) unsafe fn set(future: *mut Self, status: Status) {
        // SAFETY: this half is ours until we have arrived, and the future is not freed before that.
        unsafe {
            *(*future).status.get() = status;
            Self::arrive(future);
        }
    }

    /// # Safety
    ///
    /// The caller has written its half, and does not use the future again.
    unsafe fn arrive(future: *mut Self) {
        // SAFETY: the future lives until both owners have done this. The exchange shows the second the first's half.
        if unsafe { (*future).has_one_half.swap(true, AcqRel) } {
            // SAFETY: the other owner has left.
            let Self { status, waiter, .. } = *unsafe { Box::from_raw(future) };
            let Some((completion, suspension)) = waiter.into_inner() else { return };
            suspension.is_waiting.store(false, Release);
            match outcome(status.into_inner()) {
                Ok(()) => completion.complete(),
                Err(error) => completion.fail(failure(&suspension.target, &error)),
            }
        }
    }
}

/// The error of a run in which a handler has failed. It allocates, as the handler did to report it.
pub(super) fn failure(target: &str, error: &HandlerError) -> RunError {
    RunError::shared(format!("the handler of `{target}` failed: {error}").into())
}

/// Our side of a future that a handler has returned.
#[must_use = "the handler is still using the call's buffers"]
pub(super) struct Pending(NonNull<Future>);

// SAFETY: a future's halves are handed over through its atomic flag, and both can be sent.
unsafe impl Send for Pending {}

impl Pending {
    /// # Safety
    ///
    /// `future` is null, or came from [`Future::create`] and has no other `Pending`.
    pub(super) unsafe fn new(future: *mut Future) -> Option<Self> {
        NonNull::new(future).map(Self)
    }

    /// The handler's outcome, if it has one by now.
    pub(super) fn poll(self) -> Result<Status, Self> {
        // SAFETY: the future lives until our side has arrived. The load pairs with the exchange in `arrive`.
        if !unsafe { self.0.as_ref() }.has_one_half.load(Acquire) {
            return Err(self);
        }
        // SAFETY: the handler's side has left, and the load has shown us its half.
        Ok(unsafe { Box::from_raw(self.0.as_ptr()) }.status.into_inner())
    }

    /// Waits on this thread, for the stages that cannot suspend.
    pub(super) fn wait(mut self) -> Status {
        let backoff = Backoff::new();
        loop {
            match self.poll() {
                Ok(status) => return status,
                Err(pending) => self = pending,
            }
            backoff.snooze();
        }
    }

    /// Has the handler's outcome finish a suspended thunk.
    pub(super) fn then(self, completion: Completion, suspension: Arc<Suspension>) {
        // Relaxed: the exchange in `arrive` puts it before the handler's store.
        suspension.is_waiting.store(true, Relaxed);
        // SAFETY: this half is ours until we have arrived, and the future is not freed before that.
        unsafe {
            *(*self.0.as_ptr()).waiter.get() = Some((completion, suspension));
            Future::arrive(self.0.as_ptr());
        }
    }
}
