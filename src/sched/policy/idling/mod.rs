//! The idling policy: how long a thread with nothing to do spins, how long it sleeps, and when it is worth waking.
//!
//! A thread *spins* until it finds work or [`Idling`] tells it to *park*. A worker that is called at a steady rate parks
//! with an alarm, which [`Cadence`] sets. Any other is woken, if [`WakeBudget`] says that this pays.

mod cadence;
mod wake_budget;

use std::time::Duration;

use cadence::Cadence;
pub(crate) use wake_budget::WakeBudget;

use super::constants::{LONE_RUNS, MAX_SPIN_PERIODS, MISS_PENALTY, OWN_RUN_PERIODS, YIELD_AFTER_NS};
use super::nanoseconds;
use crate::sched::Spin;

/// What an idle thread is to do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wait {
    Spin,
    /// Spin on, after letting any other thread have the core.
    Yield,
    Park,
}

/// The policy's state for one thread.
#[derive(Default)]
pub(crate) struct Idling {
    /// One period of spinning.
    period: u64,
    yields: bool,
    /// When this spin began, and how much longer than a period it may last.
    since: Option<u64>,
    extension: u64,
    cadence: Cadence,
    /// Whether the thread has parked since it was last called.
    has_parked: bool,
    /// Whether this spin has seen its run end, and whether work has come after such an end since the last call.
    saw_end: bool,
    saw_second_run: bool,
    /// The steady calls in a row that brought just one run.
    lone_runs: u32,
}

impl Idling {
    /// For a thread that holds no work.
    pub(crate) fn for_helper(spin: Spin) -> Self {
        let period = if let Spin::For(period) = spin { nanoseconds(period) } else { 0 };
        Self { period, yields: true, ..Self::default() }
    }

    /// For a thread that waits for its own run. It spins longer than a helper, and never gives its core away.
    pub(crate) fn for_own_run(spin: Spin) -> Self {
        let helper = Self::for_helper(spin);
        Self { period: helper.period.saturating_mul(OWN_RUN_PERIODS), yields: false, ..helper }
    }

    /// Ends this spin.
    #[inline]
    pub(crate) fn found_work(&mut self) {
        (self.since, self.extension) = (None, 0);
        self.saw_second_run |= std::mem::take(&mut self.saw_end);
    }

    /// How long this spin has lasted.
    pub(crate) fn elapsed(&mut self, now: u64) -> u64 {
        now.saturating_sub(*self.since.get_or_insert(now))
    }

    /// `run_goes_on` is nothing for a thread that has no helper's seat in a run.
    pub(crate) fn wait(&mut self, now: u64, run_goes_on: impl Fn() -> Option<bool>) -> Wait {
        if self.cadence.is_steady() && !self.saw_end {
            self.saw_end = run_goes_on() == Some(false);
        }
        if self.saw_end && self.lone_runs >= LONE_RUNS {
            return Wait::Park;
        }
        let elapsed = self.elapsed(now);
        // A short spin leaves the run's line alone, which its driver has to write.
        if elapsed >= self.period / 2 && run_goes_on() == Some(true) {
            self.extension = elapsed.min(self.period.saturating_mul(MAX_SPIN_PERIODS - 1));
        }
        if elapsed >= self.period.saturating_add(self.extension) {
            return Wait::Park;
        }
        if self.yields && elapsed >= YIELD_AFTER_NS { Wait::Yield } else { Wait::Spin }
    }

    /// Whether the next call is the first since the thread parked.
    pub(crate) fn has_parked(&self) -> bool {
        self.has_parked
    }

    /// Notes the first call after a sleep. The caller may know that it calls with this `period`.
    pub(crate) fn called(&mut self, at: u64, period: Option<u64>) {
        self.has_parked = false;
        if !self.cadence.called(at, period) {
            self.lone_runs = self.lone_runs.saturating_sub(MISS_PENALTY);
        }
    }

    /// Notes that the thread parks, and gives the time after which it is to wake by itself, if it expects a call.
    pub(crate) fn park(&mut self, now: u64) -> Option<Duration> {
        if !std::mem::replace(&mut self.has_parked, true) {
            let is_lone = !self.saw_second_run && self.cadence.is_steady();
            self.lone_runs = if is_lone { (self.lone_runs + 1).min(LONE_RUNS + MISS_PENALTY) } else { 0 };
        }
        (self.saw_end, self.saw_second_run, self.since) = (false, false, None);
        self.cadence.alarm(now, self.period).map(Duration::from_nanos)
    }

    /// Notes that the thread has woken, and begun a new spin. After an alarm that lasts until the call is as late as the
    /// alarm was early.
    pub(crate) fn woke(&mut self, now: u64) {
        self.extension = self.cadence.woke(now, self.period).saturating_sub(self.period);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const US: u64 = 1_000;

    /// Spins from `now`, in a run that goes on until `end`, and returns when the thread parks.
    fn spin(idling: &mut Idling, now: u64, end: Option<u64>) -> u64 {
        (now..).step_by(500).find(|&now| idling.wait(now, || end.map(|end| now < end)) == Wait::Park).unwrap()
    }

    #[test]
    fn a_spin_lasts_until_one_period_after_its_run_up_to_a_limit() {
        let helper = || Idling::for_helper(Spin::default());
        assert_eq!(spin(&mut helper(), 0, None), 25 * US);
        assert_eq!(spin(&mut helper(), 0, Some(110 * US + 1)), 135 * US);
        assert_eq!(spin(&mut helper(), 0, Some(u64::MAX)), 25 * US * MAX_SPIN_PERIODS);
        assert_eq!(spin(&mut Idling::for_own_run(Spin::default()), 0, None), 25 * US * OWN_RUN_PERIODS);
    }

    #[test]
    fn only_a_helper_yields() {
        let waits = |mut idling: Idling| [0, 20 * US].map(|now| idling.wait(now, || None));
        assert_eq!(waits(Idling::for_helper(Spin::default())), [Wait::Spin, Wait::Yield]);
        assert_eq!(waits(Idling::for_own_run(Spin::default())), [Wait::Spin; 2]);
    }

    #[test]
    fn a_worker_sleeps_straight_after_its_run_only_while_each_call_brings_one_run() {
        let mut idling = Idling::for_helper(Spin::default());
        // Gives how long the worker spun after the last tick's first run, if no second run ended that.
        let mut ticks = |ticks: std::ops::Range<u64>, has_second_run: bool| {
            let tick = |tick| {
                let end = tick * 1_000 * US + 50 * US;
                idling.called(end - 50 * US, None);
                idling.found_work();
                if has_second_run {
                    if idling.wait(end, || Some(false)) == Wait::Park {
                        idling.park(end);
                        idling.called(end + 150 * US, None);
                    }
                    idling.found_work();
                }
                let parked = spin(&mut idling, end, Some(end));
                idling.park(parked);
                parked - end
            };
            ticks.map(tick).fold(0, |_, spun| spun)
        };
        assert_eq!(ticks(1..3, false), 25 * US);
        assert_eq!(ticks(3..30, true), 25 * US);
        assert_eq!(ticks(30..50, false), 0);
        assert_eq!(ticks(50..70, true), 25 * US);
    }
}
