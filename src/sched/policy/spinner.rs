//! How long a thread with nothing to do spins before it parks.

use std::time::Duration;

use super::constants::{MAX_SPIN_PERIODS, OWN_RUN_PERIODS, TURNS_PER_READING, YIELD_AFTER};
use super::periodic::AfterRun;
use crate::sched::Spin;
use crate::sync::{Instant, pause, thread};

/// Times a thread's spin, which lasts from when it runs out of work until it finds more or parks.
pub(crate) struct Spinner {
    spin: Spin,
    yields: bool,
    /// The turns since the clock was last read.
    turns: u32,
    since: Option<Instant>,
    /// How many periods the spin may last, so far.
    periods: u32,
    pub(crate) after_run: AfterRun,
    /// Whether this spin has seen its run end.
    saw_end: bool,
    /// Whether work has come after such an end, since the thread last parked.
    saw_second_run: bool,
}

impl Spinner {
    /// For a thread that waits for its own run. It spins longer than a helper, and never gives its core away.
    pub(crate) fn for_own_run(spin: Spin) -> Self {
        let spin = match spin {
            Spin::For(period) => Spin::For(period.saturating_mul(OWN_RUN_PERIODS)),
            other => other,
        };
        Self { yields: false, ..Self::for_helper(spin) }
    }

    /// For a thread that holds no work.
    pub(crate) fn for_helper(spin: Spin) -> Self {
        Self {
            spin,
            yields: true,
            turns: 0,
            since: None,
            periods: 1,
            after_run: AfterRun::Spin,
            saw_end: false,
            saw_second_run: false,
        }
    }

    /// Begins a new spin, since the thread has found work.
    pub(crate) fn reset(&mut self) {
        (self.turns, self.since, self.periods) = (0, None, 1);
        self.saw_second_run |= std::mem::take(&mut self.saw_end);
    }

    /// Begins a new spin, since the thread is about to park. Returns whether it has seen one run follow another since
    /// it last parked.
    pub(crate) fn reset_before_parking(&mut self) -> bool {
        self.saw_end = false;
        self.reset();
        std::mem::take(&mut self.saw_second_run)
    }

    /// Adds a period to this spin.
    pub(crate) fn lengthen(&mut self) {
        self.periods += 1;
    }

    /// How long this spin has lasted.
    pub(crate) fn elapsed(&mut self) -> Duration {
        self.since.get_or_insert_with(Instant::now).elapsed()
    }

    /// Waits a moment, or returns false if it is time to park.
    #[inline]
    pub(crate) fn turn(&mut self) -> bool {
        self.turn_longer_if(|| false)
    }

    /// Like `turn`, for a worker in a run's seat. It spins longer while the run goes on.
    #[inline]
    pub(crate) fn turn_in_run(&mut self, goes_on: impl Fn() -> bool) -> bool {
        if self.after_run != AfterRun::Spin && self.turns == TURNS_PER_READING && !goes_on() {
            self.saw_end = true;
        }
        self.turn_longer_if(goes_on)
    }

    /// Like `turn`, but each time the spin runs out it goes on for another period if `work_expected` holds.
    #[inline]
    fn turn_longer_if(&mut self, work_expected: impl FnOnce() -> bool) -> bool {
        match self.spin {
            Spin::None => return false,
            Spin::Always => {}
            Spin::For(_) if self.turns < TURNS_PER_READING => self.turns += 1,
            Spin::For(_) if self.saw_end && self.after_run == AfterRun::Sleep => return false,
            Spin::For(period) => {
                let elapsed = self.elapsed();
                if elapsed >= period.saturating_mul(self.periods) {
                    if self.periods == MAX_SPIN_PERIODS || !work_expected() {
                        return false;
                    }
                    self.periods += 1;
                }
                if self.yields && elapsed >= YIELD_AFTER {
                    thread::yield_now();
                }
                self.turns = 0;
            }
        }
        pause();
        true
    }
}
