//! Whether a compiled program's small pieces are worth sharing.
//!
//! Costs cannot tell. Between cores that share no cache, moving a piece's data can take longer than computing it, and that
//! time shows in other pieces. So small pieces are *held back* until the runner's runs are warm, and then shared. From there
//! on the runner changes its way only while its runs are slower than they were the other way, and never to find something out.

use crate::sched::policy::constants::{
    BASELINE_NS, BASELINE_RUNS, CLEAR_GAIN_DIVISOR, HOLD_BACK_NS, LOSS_DIVISOR, MAX_STRIKES, MIN_STRIKES, VERDICT_RUNS,
};

pub(crate) struct Payoff {
    holds_back: bool,
    /// The runs and the time that are left before small pieces are first shared.
    baseline: Option<(u32, u64)>,
    /// The times of the latest runs. Their median is a *verdict*.
    times: [u64; VERDICT_RUNS],
    taken: usize,
    latest: u64,
    /// The best verdict since the way last changed, and that of the other way before.
    best: u64,
    other_best: u64,
    /// The verdicts in a row that were worse than the other way's, and how many it takes to leave a way that has won.
    strikes: u32,
    patience: u32,
}

impl Payoff {
    pub(crate) fn new() -> Self {
        Self {
            holds_back: true,
            baseline: Some((BASELINE_RUNS, BASELINE_NS)),
            times: [0; VERDICT_RUNS],
            taken: 0,
            latest: 0,
            best: u64::MAX,
            other_best: 0,
            strikes: 0,
            patience: MIN_STRIKES,
        }
    }

    /// Until when a run that begins `now` keeps its small pieces. One that takes far longer than usual shares them after all.
    #[inline]
    pub(crate) fn holds_back_until(&self, now: u64) -> u64 {
        if self.holds_back { now + HOLD_BACK_NS.max(2 * self.other_best) } else { 0 }
    }

    /// Whether the next run is expected to be over before it would share a small piece.
    #[inline]
    pub(crate) fn holds_back_throughout(&self) -> bool {
        self.holds_back && self.latest < HOLD_BACK_NS.max(2 * self.other_best)
    }

    /// Notes how long a run took that had small pieces.
    pub(crate) fn record(&mut self, time: u64) {
        if let Some((runs, left)) = &mut self.baseline {
            (*runs, *left) = (runs.saturating_sub(1), left.saturating_sub(time));
        }
        (self.times[self.taken], self.latest) = (time, time);
        self.taken = (self.taken + 1) % VERDICT_RUNS;
        if self.taken == 0 {
            let verdict = *self.times.select_nth_unstable(VERDICT_RUNS / 2).1;
            self.judge(verdict);
        }
    }

    fn judge(&mut self, verdict: u64) {
        self.best = self.best.min(verdict);
        if let Some(left) = self.baseline {
            if left == (0, 0) {
                self.baseline = None;
                self.change();
            }
            return;
        }
        // A tie goes to the way that leaves the other cores free.
        let margin = self.other_best / if self.holds_back { CLEAR_GAIN_DIVISOR } else { LOSS_DIVISOR };
        self.strikes = if verdict > self.other_best + margin { self.strikes + 1 } else { 0 };
        // A slow spell of a way that has won is probably the machine's, and the other way would be slow in it too.
        let has_won =
            self.best + if self.holds_back { 0 } else { self.best / CLEAR_GAIN_DIVISOR } < self.other_best + margin;
        if self.strikes >= if has_won { self.patience } else { MIN_STRIKES } {
            self.patience = (2 * self.patience).min(MAX_STRIKES);
            self.change();
        }
    }

    fn change(&mut self) {
        (self.holds_back, self.other_best, self.best, self.strikes) = (!self.holds_back, self.best, u64::MAX, 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of 20,000 runs share their small pieces, given what each would take shared and held back.
    fn shared_runs(times: impl Fn(usize) -> [u64; 2]) -> Vec<usize> {
        let mut payoff = Payoff::new();
        let is_shared = |&run: &usize| {
            let holds_back = payoff.holds_back_until(1) > 0;
            payoff.record(times(run)[usize::from(holds_back)]);
            !holds_back
        };
        (0..20_000).filter(is_shared).collect()
    }

    #[test]
    fn a_program_that_gains_is_never_held_back_again() {
        assert!(shared_runs(|_| [30_000, 50_000]).into_iter().eq(20..20_000));
    }

    #[test]
    fn a_program_that_loses_is_never_shared_again() {
        assert!(shared_runs(|_| [60_000, 50_000]).into_iter().eq(20..35));
    }

    #[test]
    fn slow_spells_of_the_machine_do_not_settle_it_on_the_slower_way() {
        for period in [300, 1_000, 7_000] {
            let busy = |run: usize, times: [u64; 2]| {
                times.map(|time| if run % period > period - 100 { 2 * time } else { time })
            };
            assert!(shared_runs(|run| busy(run, [35_000, 50_000])).len() > 19_800, "{period}");
            assert!(shared_runs(|run| busy(run, [65_000, 50_000])).len() < 200, "{period}");
        }
    }

    #[test]
    fn it_stops_sharing_when_the_cores_move_apart() {
        let shared = shared_runs(|run| [if run < 5_000 { 30_000 } else { 80_000 }, 50_000]);
        assert!((5_000..5_100).contains(&shared[shared.len() - 1]), "{:?}", shared.last());
    }

    #[test]
    fn a_run_that_is_held_back_for_long_shares_after_all() {
        let mut payoff = Payoff::new();
        assert_eq!(payoff.holds_back_until(7), 7 + HOLD_BACK_NS);
        let throughout = [50_000, 2 * HOLD_BACK_NS].map(|time| {
            payoff.record(time);
            payoff.holds_back_throughout()
        });
        assert_eq!(throughout, [true, false]);
    }
}
