//! Why a run stops early: a failure, a cancel, a deadline, or the stop of the run around it.

use std::fmt;

use crate::sched::roles::{InRun, StopWord};
use crate::sched::{RunError, RunErrorKind};
use crate::sync::Instant;

impl<'a> InRun<'a> {
    #[inline(always)]
    pub(crate) fn stop_signal(self) -> StopSignal<'a> {
        StopSignal { run: self, word: self.stop_word() }
    }

    /// Records a node's failure.
    #[cold]
    pub(crate) fn fail(self, error: RunError) {
        self.settings().error.record(error);
        if !self.settings().options.keep_going {
            self.halt(false);
        }
    }

    /// Stops the run for a cancel or a deadline. No canceller can withdraw this.
    pub(super) fn stop_for(self, reason: RunErrorKind) {
        self.settings().error.record(stop_error(reason));
        self.halt(reason == RunErrorKind::DeadlineMissed);
    }

    fn halt(self, is_late: bool) {
        self.stop_word().halt(is_late);
        self.slot.unpark_drivers();
    }

    /// Why the run is to stop, if it is. The first thread to find a reason halts the run for all the others.
    #[cold]
    fn stop_reason(self) -> Option<RunErrorKind> {
        let is_late = || self.settings().deadline.is_some_and(|deadline| Instant::now() >= deadline);
        if self.stop_word().is_halted() {
            return self.flagged_reason();
        }
        // A run's deadline is no later than those around it, so the clock is read once.
        let reason = self
            .flagged_reason()
            .or_else(|| self.outer_reason())
            .or_else(|| is_late().then_some(RunErrorKind::DeadlineMissed))?;
        self.stop_for(reason);
        Some(reason)
    }

    fn flagged_reason(self) -> Option<RunErrorKind> {
        let word = self.stop_word();
        if word.is_late() {
            return Some(RunErrorKind::DeadlineMissed);
        }
        (word.is_halted() || word.is_cancel_requested()).then_some(RunErrorKind::Cancelled)
    }

    /// Why a run around this one is to stop. It halts that run too, so that a canceller cannot withdraw what has been seen.
    fn outer_reason(self) -> Option<RunErrorKind> {
        let (outer, mut found) = (self.outer()?, None);
        self.stop_word().is_calm_around(|| {
            found = outer.flagged_reason().or_else(|| outer.outer_reason());
            found.is_none()
        });
        if let Some(reason) = found.filter(|_| !outer.stop_word().is_halted()) {
            outer.stop_for(reason);
        }
        found
    }
}

fn stop_error(reason: RunErrorKind) -> RunError {
    let is_late = reason == RunErrorKind::DeadlineMissed;
    RunError::new(if is_late { "the run missed its deadline" } else { "the run was cancelled" }).with_kind(reason)
}

/// Tells a long computation when to give up.
#[derive(Clone, Copy)]
pub struct StopSignal<'a> {
    run: InRun<'a>,
    /// The run's, at hand so that a hot loop needs only one load.
    word: &'a StopWord,
}

impl StopSignal<'_> {
    /// Whether the run was cancelled, is past its deadline or has failed. It costs one load, and a reading of the
    /// clock if there is a deadline. Once it is true the task may return anything: the run reports the real cause.
    #[inline]
    pub fn should_stop(self) -> bool {
        !self.is_calm() && self.run.stop_reason().is_some()
    }

    /// Lets a task stop with `?`.
    ///
    /// # Errors
    ///
    /// If [`should_stop`](Self::should_stop) is true.
    #[inline]
    pub fn check(self) -> Result<(), RunError> {
        if !self.is_calm()
            && let Some(reason) = self.run.stop_reason()
        {
            return Err(stop_error(reason));
        }
        Ok(())
    }

    /// Whether there is certainly no reason to stop.
    #[inline(always)]
    pub(in crate::sched) fn is_calm(self) -> bool {
        self.word.is_calm()
    }
}

impl fmt::Debug for StopSignal<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("StopSignal").finish_non_exhaustive()
    }
}
