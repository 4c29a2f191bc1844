//! Whether a call for help is worth waking a worker.

use crate::sched::policy::constants::{
    BURST_GAP_US, JITTER_GAIN_DIVISOR, MAX_WAKE_COST_NS, MIN_STEADY_SAVING_NS, MIN_WAKE_COST_NS, ON_TIME_DIVISOR,
    STEADY_BURSTS,
};
use crate::sched::policy::narrow;
use crate::sync::Hint;

/// The recent calls that found a pool's workers asleep. Calls that come close together are a *burst*.
///
/// Its times of day are in microseconds, and wrap around.
#[derive(Default)]
pub(crate) struct WakeBudget {
    /// How long a woken worker takes to come, in nanoseconds.
    latency: Hint,
    /// The nanoseconds that help would have saved in the latest burst.
    forgone: Hint,
    last_call: Hint,
    /// When that burst began, how long after the one before, and how many in a row have come at that rate.
    burst: Hint,
    period: Hint,
    steady_bursts: Hint,
}

fn microseconds(now: u64) -> u32 {
    (now / 1_000) as u32
}

impl WakeBudget {
    /// What help must save for a worker to be woken: about the time until it comes.
    #[inline]
    pub(crate) fn wake_cost(&self) -> u32 {
        self.latency.get().max(MIN_WAKE_COST_NS)
    }

    /// Notes how long a worker took to come.
    pub(crate) fn woke_after(&self, latency: u64) {
        let (mean, latency) = (f64::from(self.latency.get()), f64::from(narrow(latency).min(MAX_WAKE_COST_NS)));
        self.latency.set((mean + (latency - mean) / JITTER_GAIN_DIVISOR) as u32);
    }

    /// Notes a call, and says whether to wake a worker: for one large saving, for a burst of small ones, or to tell it
    /// that small ones come at a steady rate, so that it wakes by itself from then on.
    pub(crate) fn is_worth_waking(&self, saving: u32, now: u64) -> bool {
        let now = microseconds(now);
        let is_first = now.wrapping_sub(self.last_call.get()) > BURST_GAP_US;
        let tells_period = is_first && self.begin_burst(now);
        let forgone = saving.saturating_add(self.forgone.get());
        let is_worth_it = saving >= self.wake_cost() || forgone >= 2 * self.wake_cost() || tells_period;
        self.last_call.set(now);
        self.forgone.set(if is_worth_it { 0 } else { forgone });
        is_worth_it
    }

    /// Returns whether enough bursts have gone without help, at a steady rate, to wake a worker for the rate's sake.
    fn begin_burst(&self, now: u32) -> bool {
        let period = now.wrapping_sub(self.burst.get());
        let is_steady = f64::from(period.abs_diff(self.period.get())) < f64::from(period) / ON_TIME_DIVISOR
            && self.forgone.get() >= MIN_STEADY_SAVING_NS;
        let bursts = if is_steady { self.steady_bursts.get() % STEADY_BURSTS + 1 } else { 0 };
        self.burst.set(now);
        self.period.set(period);
        self.steady_bursts.set(bursts);
        self.forgone.set(0);
        bursts == STEADY_BURSTS
    }

    /// When the latest burst began, if that was after `since`, and the period if a worker was woken to be told it.
    pub(crate) fn burst_since(&self, since: u64, now: u64) -> Option<(u64, Option<u64>)> {
        let age = u64::from(microseconds(now).wrapping_sub(self.burst.get())) * 1_000;
        let period = (self.steady_bursts.get() == STEADY_BURSTS).then(|| u64::from(self.period.get()) * 1_000);
        now.checked_sub(age).filter(|&began| began > since).map(|began| (began, period))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of 40 calls, `apart` microseconds apart, wake a worker.
    fn wakes(budget: &WakeBudget, saving: u32, apart: u64) -> Vec<u64> {
        (1..=40).filter(|call| budget.is_worth_waking(saving, call * apart * 1_000)).collect()
    }

    #[test]
    fn a_worker_is_woken_for_a_large_saving_or_a_burst_of_small_ones() {
        assert_eq!(wakes(&WakeBudget::default(), 20_000, 5_000).len(), 40);
        assert_eq!(wakes(&WakeBudget::default(), 4_000, 50), [10, 20, 30, 40]);
        assert_eq!(wakes(&WakeBudget::default(), 1_000, 5_000), []);
    }

    #[test]
    fn a_steady_caller_of_small_runs_seldom_wakes_a_worker_and_tells_it_the_period() {
        let budget = WakeBudget::default();
        assert_eq!(wakes(&budget, 10_000, 20_000), [9, 18, 27, 36]);
        let budget = WakeBudget::default();
        let woken = (1..).map(|call| call * 20_000_000).find(|&now| budget.is_worth_waking(10_000, now)).unwrap();
        assert_eq!(budget.burst_since(0, woken + 60_000), Some((woken, Some(20_000_000))));
        assert_eq!(budget.burst_since(woken + 10_000, woken + 60_000), None);
    }

    #[test]
    fn where_workers_are_slow_to_come_it_takes_more_to_wake_one() {
        let budget = WakeBudget::default();
        (0..50).for_each(|_| budget.woke_after(5_000_000));
        assert!(!budget.is_worth_waking(40_000, 0));
        assert!(budget.is_worth_waking(MAX_WAKE_COST_NS, 1_000_000));
    }
}
