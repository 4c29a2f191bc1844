//! Keeps the first error that any thread records.

use std::sync::OnceLock;

use crate::sched::{RunError, contain};
use crate::sync::{AtomicBool, Relaxed};

#[derive(Default)]
pub(crate) struct FirstError {
    /// Picks the one thread that sets `error`, so that no thread ever waits for the cell.
    is_set: AtomicBool,
    error: OnceLock<RunError>,
}

impl FirstError {
    pub(crate) fn record(&self, error: RunError) {
        // Relaxed: the flag only picks the writer. The error reaches `take` as that thread leaves the run or the loop.
        if self.is_set.swap(true, Relaxed) {
            contain(|| drop(error));
        } else {
            self.error.get_or_init(|| error);
        }
    }

    #[inline]
    pub(crate) fn is_set(&self) -> bool {
        self.is_set.load(Relaxed)
    }

    #[inline]
    pub(crate) fn take(&mut self) -> Option<RunError> {
        self.is_set.store(false, Relaxed);
        self.error.take()
    }
}
