//! The busy wait of a thread with nothing to do. [`Idling`] says how long it lasts.

use std::time::Duration;

use crate::sched::Spin;
use crate::sched::policy::constants::{LOYAL_PAUSES, PAUSES_PER_READING};
use crate::sched::policy::{Idling, Wait};
use crate::sync::{clock, pause, thread};

/// A thread's spin lasts from when it runs out of work until it finds more or parks.
pub(crate) struct Spinner {
    spin: Spin,
    pub(crate) idling: Idling,
    /// The pauses of this spin, and those since the clock was last read.
    pauses: u32,
    unread: u32,
}

impl Spinner {
    pub(crate) fn for_own_run(spin: Spin) -> Self {
        Self { spin, idling: Idling::for_own_run(spin), pauses: 0, unread: 0 }
    }

    pub(crate) fn for_helper(spin: Spin) -> Self {
        Self { spin, idling: Idling::for_helper(spin), pauses: 0, unread: 0 }
    }

    /// Begins a new spin.
    #[inline]
    pub(crate) fn reset(&mut self) {
        (self.pauses, self.unread) = (0, 0);
        self.idling.found_work();
    }

    /// Whether this spin has only just begun.
    pub(super) fn is_young(&self) -> bool {
        self.pauses < LOYAL_PAUSES && self.spin != Spin::None
    }

    /// How long this spin has lasted.
    pub(crate) fn elapsed(&mut self) -> Duration {
        Duration::from_nanos(self.idling.elapsed(clock::now()))
    }

    /// Waits a moment, or returns false if it is time to park.
    #[inline]
    pub(crate) fn turn(&mut self) -> bool {
        self.turn_of(1, || None)
    }

    /// Like `turn`, for this many pauses. `run_goes_on` is as for [`Idling::wait`].
    #[inline]
    pub(crate) fn turn_of(&mut self, pauses: u32, run_goes_on: impl Fn() -> Option<bool>) -> bool {
        match self.spin {
            Spin::None => return false,
            Spin::Always => {}
            Spin::For(_) if self.unread < PAUSES_PER_READING => self.unread += pauses,
            Spin::For(_) => {
                match self.idling.wait(clock::now(), run_goes_on) {
                    Wait::Park => return false,
                    Wait::Yield => thread::yield_now(),
                    Wait::Spin => {}
                }
                self.unread = pauses;
            }
        }
        self.pauses = self.pauses.saturating_add(pauses);
        (0..pauses).for_each(|_| pause());
        true
    }
}
