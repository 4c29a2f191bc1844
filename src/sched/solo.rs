//! Finds out, by timing whole runs, whether a short program is faster on the calling thread alone.
//!
//! Costs cannot tell. Between cores that share no cache, moving a tensor can take longer than computing it, and the
//! system may move a thread to such a core at any time. All times are in nanoseconds.

use std::ops::Range;
use std::time::Instant;

use super::cost::nanoseconds;

/// A shorter run is not shared anyway. A longer one gains, and to try it alone would lose too much.
const DOUBTFUL: Range<u64> = 3_000..200_000;

/// A verdict rests on the median of this many runs.
const SAMPLES: usize = 5;
/// One run in this many is timed, or far fewer if it is very short.
const STRIDE: u32 = 4;
const SHORT_STRIDE: u32 = 1024;
/// The first runs are cold, and time their nodes.
const UNTIMED_RUNS: u32 = 8;

/// The verdicts between two tries of the slower way grow by this factor, up to a limit.
const PATIENCE_GROWTH: u32 = 8;
const MAX_PATIENCE: u32 = 512;
/// The limit where the other way is hardly slower, as when the worker has yet to be moved off the caller's core.
const SOME_PATIENCE: u32 = 16;

pub(crate) struct Solo {
    pub(super) is_alone: bool,
    /// The runs left before the next one that is timed.
    countdown: u32,
    stride: u32,
    samples: [u64; SAMPLES],
    taken: usize,
    /// What a run has taken each way, the second once it has been tried.
    shared: u64,
    alone: Option<u64>,
    latest_alone: u64,
    is_first_try: bool,
    /// The verdicts left before the other way may be tried, and how many it will be next time.
    wait: u32,
    patience: u32,
}

impl Solo {
    pub(super) fn new() -> Self {
        Self {
            is_alone: false,
            countdown: UNTIMED_RUNS,
            stride: STRIDE,
            samples: [0; SAMPLES],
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

    pub(super) fn record_since(&mut self, began: Instant) {
        self.record(nanoseconds(began.elapsed()));
    }

    fn record(&mut self, elapsed: u64) {
        self.samples[self.taken] = elapsed;
        self.taken = (self.taken + 1) % SAMPLES;
        if self.taken == 0 {
            let median = *self.samples.select_nth_unstable(SAMPLES / 2).1;
            self.wait = self.wait.saturating_sub(1);
            self.stride = if median < DOUBTFUL.start && !self.is_alone { SHORT_STRIDE } else { STRIDE };
            if self.is_alone { self.judge_alone(median) } else { self.judge_shared(median) }
        }
    }

    fn judge_shared(&mut self, time: u64) {
        self.shared = time;
        // After a while of clear gains, a slow spell is likely to be short.
        if self.alone.is_some_and(|alone| time < alone - alone / 16) {
            self.patience = self.patience.div_ceil(2);
        }
        // Sharing has become much slower since it won.
        if time > self.latest_alone + self.latest_alone / 4 {
            self.wait /= PATIENCE_GROWTH;
        }
        if self.wait == 0 && DOUBTFUL.contains(&time) && self.alone.is_none_or(|alone| time > alone + alone / 32) {
            // It may be slower, so it is judged as soon as it can be.
            (self.is_alone, self.wait, self.stride, self.countdown) = (true, self.patience, 1, 0);
        }
    }

    fn judge_alone(&mut self, time: u64) {
        // It rises slowly, so that a busy moment does not leave sharing looking better than it is.
        let alone = self.alone.map_or(time, |before| time.min(before + before / 8));
        let has_lost = alone > self.shared;
        (self.alone, self.latest_alone) = (Some(alone), time);
        if has_lost || self.wait == 0 {
            let is_close = alone.abs_diff(self.shared) < alone / 8;
            (self.is_alone, self.wait) = (false, if has_lost { self.patience } else { 0 });
            self.patience = (self.patience * PATIENCE_GROWTH).min(if is_close { SOME_PATIENCE } else { MAX_PATIENCE });
        }
        // One narrow loss may have been bad luck.
        if std::mem::take(&mut self.is_first_try) && has_lost && alone < self.shared * 3 / 2 {
            (self.alone, self.wait) = (None, SOME_PATIENCE);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Which of 40,000 runs are alone, given what each would take shared and alone.
    fn runs_alone(times: impl Fn(usize) -> [u64; 2]) -> Vec<usize> {
        let mut solo = Solo::new();
        let is_alone = |&run: &usize| {
            let was_alone = solo.is_alone;
            if solo.is_due() {
                solo.record(times(run)[usize::from(was_alone)]);
            }
            was_alone
        };
        (0..40_000).filter(is_alone).collect()
    }

    #[test]
    fn a_program_that_gains_is_tried_alone_once_and_a_long_or_tiny_one_never() {
        assert_eq!(runs_alone(|_| [30_000, 50_000]), [25, 26, 27, 28, 29]);
        assert!(runs_alone(|_| [300_000, 200_000]).is_empty());
        assert!(runs_alone(|_| [900, 800]).is_empty());
    }

    #[test]
    fn a_program_that_loses_is_seldom_shared_even_if_the_host_is_busy_at_times() {
        let alone = runs_alone(|run| if run % 1000 > 950 { [90_000, 55_000] } else { [46_000, 27_000] });
        assert!(alone.len() > 39_800, "{}", alone.len());
    }

    #[test]
    fn a_change_either_way_is_followed() {
        let alone = runs_alone(|run| [if (5_000..15_000).contains(&run) { 46_000 } else { 20_000 }, 27_000]);
        assert!((5_000..5_040).contains(&alone[2 * SAMPLES]), "{}", alone[2 * SAMPLES]);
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
        let mut solo = Solo { alone: Some(30_000), latest_alone: 30_000, wait: MAX_PATIENCE, ..Solo::new() };
        (0..4).for_each(|_| solo.judge_shared(33_000));
        assert!(!solo.is_alone);
        (0..4).for_each(|_| solo.judge_shared(46_000));
        assert!(solo.is_alone);
    }

    #[test]
    fn work_that_grows_goes_back_to_being_shared() {
        let alone = runs_alone(|run| if run < 1_000 { [20_000, 30_000] } else { [60_000, 90_000] });
        assert!(alone.len() < 200, "{}", alone.len());
    }
}
