//! Finds out, by timing whole runs, whether a short graph is faster on the calling thread alone.
//!
//! Costs cannot tell. Between cores that share no cache, moving a node's data can take longer than computing it, and
//! the system may move a thread to such a core at any time. All times are in nanoseconds.
//!
//! Every few timed runs give a *verdict*, their median. After a verdict the runs go on as they are, or try the other way.

use super::constants::{
    ALONE_RISE_DIVISOR, CLEAR_GAIN_DIVISOR, CLOSE_DIVISOR, CLOSE_PATIENCE, HEAVY_LOSS_DIVISOR, MAX_PATIENCE,
    NARROW_LOSS_DIVISOR, PATIENCE_GROWTH, RETRY_LOSS_DIVISOR, TRIAL_RANGE_NS, TRIAL_SAMPLES, TRIAL_SHORT_STRIDE,
    TRIAL_STRIDE, TRIAL_UNTIMED_RUNS,
};

pub(crate) struct SharingTrial {
    is_alone: bool,
    /// The runs left before the next one that is timed.
    countdown: u32,
    stride: u32,
    samples: [u64; TRIAL_SAMPLES],
    taken: usize,
    /// What a run has taken each way, the second once it has been tried.
    shared: u64,
    alone: Option<u64>,
    /// The latest verdict alone, without the smoothing of `alone`.
    latest_alone: u64,
    is_first_try: bool,
    /// The verdicts left before the other way may be tried, and how many it will be next time.
    wait: u32,
    patience: u32,
}

impl SharingTrial {
    pub(crate) fn new() -> Self {
        Self {
            is_alone: false,
            countdown: TRIAL_UNTIMED_RUNS,
            stride: TRIAL_STRIDE,
            samples: [0; TRIAL_SAMPLES],
            taken: 0,
            shared: 0,
            alone: None,
            latest_alone: 0,
            is_first_try: true,
            wait: 0,
            patience: 1,
        }
    }

    /// Notes a run, and returns whether it is to be timed.
    #[inline(always)]
    pub(crate) fn is_due(&mut self) -> bool {
        let is_due = self.countdown == 0;
        self.countdown = if is_due { self.stride } else { self.countdown } - 1;
        is_due
    }

    /// Whether runs are to keep to the calling thread for now.
    pub(crate) fn is_alone(&self) -> bool {
        self.is_alone
    }

    /// Notes how long a run took that was due to be timed.
    pub(crate) fn record(&mut self, elapsed: u64) {
        self.samples[self.taken] = elapsed;
        self.taken = (self.taken + 1) % TRIAL_SAMPLES;
        if self.taken == 0 {
            let median = *self.samples.select_nth_unstable(TRIAL_SAMPLES / 2).1;
            self.wait = self.wait.saturating_sub(1);
            self.stride =
                if median < TRIAL_RANGE_NS.start && !self.is_alone { TRIAL_SHORT_STRIDE } else { TRIAL_STRIDE };
            if self.is_alone { self.judge_alone(median) } else { self.judge_shared(median) }
        }
    }

    fn judge_shared(&mut self, time: u64) {
        self.shared = time;
        if self.alone.is_some_and(|alone| time < alone - alone / CLEAR_GAIN_DIVISOR) {
            self.patience = self.patience.div_ceil(2);
        }
        if time > self.latest_alone + self.latest_alone / HEAVY_LOSS_DIVISOR {
            self.wait /= PATIENCE_GROWTH;
        }
        let may_be_losing = self.alone.is_none_or(|alone| time > alone + alone / RETRY_LOSS_DIVISOR);
        if self.wait == 0 && TRIAL_RANGE_NS.contains(&time) && may_be_losing {
            self.is_alone = true;
            self.wait = self.patience;
            // One thread may well be slower, so each of the next runs is timed to reach a verdict soon.
            (self.stride, self.countdown) = (1, 0);
        }
    }

    fn judge_alone(&mut self, time: u64) {
        let alone = self.alone.map_or(time, |before| time.min(before + before / ALONE_RISE_DIVISOR));
        let has_lost = alone > self.shared;
        (self.alone, self.latest_alone) = (Some(alone), time);
        if has_lost || self.wait == 0 {
            self.is_alone = false;
            // If one thread has not lost, sharing is only being tried, and must prove itself in one verdict.
            self.wait = if has_lost { self.patience } else { 0 };
            let is_close = alone.abs_diff(self.shared) < alone / CLOSE_DIVISOR;
            self.patience = (self.patience * PATIENCE_GROWTH).min(if is_close { CLOSE_PATIENCE } else { MAX_PATIENCE });
        }
        let is_narrow_loss = has_lost && alone < self.shared + self.shared / NARROW_LOSS_DIVISOR;
        if self.is_first_try && is_narrow_loss {
            (self.alone, self.wait) = (None, CLOSE_PATIENCE);
        }
        self.is_first_try = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of 40,000 runs are alone, given what each would take shared and alone.
    fn runs_alone(times: impl Fn(usize) -> [u64; 2]) -> Vec<usize> {
        let mut trial = SharingTrial::new();
        let is_alone = |&run: &usize| {
            let was_alone = trial.is_alone;
            if trial.is_due() {
                trial.record(times(run)[usize::from(was_alone)]);
            }
            was_alone
        };
        (0..40_000).filter(is_alone).collect()
    }

    #[test]
    fn a_graph_that_gains_is_tried_alone_once_and_a_long_or_tiny_one_never() {
        // One verdict's worth of runs, in a row, once the cold runs are over and soon after.
        let tried = runs_alone(|_| [30_000, 50_000]);
        assert!(tried.iter().copied().eq(tried[0]..tried[0] + TRIAL_SAMPLES), "{tried:?}");
        assert!((TRIAL_UNTIMED_RUNS as usize..100).contains(&tried[0]), "{tried:?}");
        assert!(runs_alone(|_| [300_000, 200_000]).is_empty());
        assert!(runs_alone(|_| [900, 800]).is_empty());
    }

    #[test]
    fn a_graph_that_loses_is_seldom_shared_even_if_the_host_is_busy_at_times() {
        let alone = runs_alone(|run| if run % 1000 > 950 { [90_000, 55_000] } else { [46_000, 27_000] });
        assert!(alone.len() > 39_800, "{}", alone.len());
    }

    #[test]
    fn a_change_either_way_is_followed() {
        let alone = runs_alone(|run| [if (5_000..15_000).contains(&run) { 46_000 } else { 20_000 }, 27_000]);
        assert!((5_000..5_040).contains(&alone[2 * TRIAL_SAMPLES]), "{}", alone[2 * TRIAL_SAMPLES]);
        assert!((15_000..25_300).contains(&alone[alone.len() - 1]), "{}", alone[alone.len() - 1]);
    }

    #[test]
    fn short_spells_of_slow_sharing_do_not_end_it_for_long() {
        let alone = runs_alone(|run| [if run % 500 < 30 { 113_000 } else { 76_000 }, 100_000]);
        assert!(alone.len() < 4_000, "{}", alone.len());
    }

    #[test]
    fn a_misleading_start_is_soon_made_good() {
        let unlucky = runs_alone(|run| [46_000, if run < 40 { 50_000 } else { 27_000 }]);
        assert!(unlucky.len() > 39_400, "{}", unlucky.len());
        let late_helper = runs_alone(|run| [if run < 3_000 { 25_000 } else { 15_000 }, 24_000]);
        assert!(late_helper[late_helper.len() - 1] < 3_400, "{}", late_helper[late_helper.len() - 1]);
    }

    #[test]
    fn a_long_wait_ends_when_sharing_becomes_much_slower_than_the_last_try() {
        let mut trial =
            SharingTrial { alone: Some(30_000), latest_alone: 30_000, wait: MAX_PATIENCE, ..SharingTrial::new() };
        (0..4).for_each(|_| trial.judge_shared(33_000));
        assert!(!trial.is_alone);
        (0..4).for_each(|_| trial.judge_shared(46_000));
        assert!(trial.is_alone);
    }

    #[test]
    fn work_that_grows_goes_back_to_being_shared() {
        let alone = runs_alone(|run| if run < 1_000 { [20_000, 30_000] } else { [60_000, 90_000] });
        assert!(alone.len() < 200, "{}", alone.len());
    }
}
