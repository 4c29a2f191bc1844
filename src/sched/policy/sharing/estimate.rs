//! What each node costs. All times are in nanoseconds.

use std::time::Duration;

use super::{LoopCost, scatter};
use crate::sched::policy::constants::{DECAY_PERIOD, FIRST_TIMINGS, NOISE_NS, UNKNOWN_COST_NS};
use crate::sched::run::Link;
use crate::sync::Hint;

/// What is known of one node's cost.
#[derive(Default)]
pub(crate) struct Estimate {
    /// The cost, and above it the flag and the count below.
    cost: Hint,
    /// The work that a helper gains by taking the node: its own, and some of what follows it.
    pub(crate) weight: Hint,
    /// The cost of the longest path that starts with it.
    pub(crate) path: Hint,
    /// Its cost and that of all the later nodes of its graph.
    pub(crate) remaining: Hint,
    /// The weight of the siblings before it, as the bits of an `f32`.
    prefix_weight: Hint,
    pub(crate) loops: LoopCost,
}

const _: () = assert!(FIRST_TIMINGS < 4, "the count of timings has two bits");

impl Estimate {
    /// Where the word counts the node's first timings.
    const TIMINGS_SHIFT: u32 = 30;
    /// The cost has been neither hinted nor timed.
    const GUESSED: u32 = 1 << 29;
    const MAX: u32 = Self::GUESSED - 1;

    pub(crate) fn new(hint: Option<u64>) -> Self {
        let estimate = Self::default();
        estimate.cost.set(hint.map_or(UNKNOWN_COST_NS | Self::GUESSED, Self::clamp));
        estimate
    }

    fn clamp(cost: u64) -> u32 {
        cost.min(Self::MAX.into()) as u32
    }

    #[inline(always)]
    pub(crate) fn cost(&self) -> u32 {
        self.cost.get() & Self::MAX
    }

    /// Whether the node has yet to have its first timings.
    pub(crate) fn is_new(&self) -> bool {
        self.cost.get() >> Self::TIMINGS_SHIFT < FIRST_TIMINGS
    }

    /// Notes that the node took `time`, and returns by how much that moves its cost. The node is timed about once in
    /// `period` runs, and its cost stays above `floor`.
    ///
    /// Of its first timings the least counts, since they are cold. After that the cost rises at once and falls slowly.
    /// Small changes are ignored, so that the line stays in every core's cache.
    #[inline]
    pub(crate) fn record(&self, time: u64, now: u64, period: u32, floor: impl FnOnce() -> u64) -> u32 {
        let word = self.cost.get();
        let (cost, timings, time) = (word & Self::MAX, word >> Self::TIMINGS_SHIFT, Self::clamp(time));
        let new = if timings == 0 || (timings == FIRST_TIMINGS && time > cost + cost / 4 + NOISE_NS) {
            time
        } else if timings < FIRST_TIMINGS {
            time.min(cost)
        } else if time < decay(cost) && scatter(now, DECAY_PERIOD) < period {
            (0..period.div_ceil(DECAY_PERIOD).min(u32::BITS)).fold(cost, |cost, _| decay(cost)).max(time)
        } else {
            return 0;
        };
        let new = new.max(Self::clamp(floor()));
        self.cost.update(new | (timings + 1).min(FIRST_TIMINGS) << Self::TIMINGS_SHIFT);
        new.abs_diff(cost)
    }

    pub(crate) fn known(&self) -> Option<Duration> {
        (self.cost.get() & Self::GUESSED == 0).then(|| Duration::from_nanos(self.cost().into()))
    }

    /// Takes over what is known of the node that this one replaces.
    pub(crate) fn inherit(&self, other: &Self, floor: u64) {
        if other.known().is_some() {
            self.cost.set(other.cost.get() & !Self::MAX | other.cost().max(Self::clamp(floor)));
        }
        self.loops.inherit(&other.loops);
    }
}

/// One step of a cost's fall.
fn decay(cost: u32) -> u32 {
    cost / 4 * 3
}

/// Prepares [`weight_of_siblings`] for every part of a whole set of siblings, from their weights.
pub(super) fn add_up_weights(siblings: &[Link], estimates: &[Estimate]) {
    let mut total = 0_u64;
    for link in siblings {
        let estimate = &estimates[link.target() as usize];
        estimate.prefix_weight.update((total as f32).to_bits());
        total += u64::from(estimate.weight.get());
    }
}

/// The sum of the weights of some neighbouring siblings, roughly, in constant time.
#[inline]
pub(crate) fn weight_of_siblings(siblings: &[Link], estimates: &[Estimate]) -> u64 {
    let (Some(first), Some(last)) = (siblings.first(), siblings.last()) else { return 0 };
    let (first, last) = (&estimates[first.target() as usize], &estimates[last.target() as usize]);
    let before_last = f32::from_bits(last.prefix_weight.get()) - f32::from_bits(first.prefix_weight.get());
    before_last as u64 + u64::from(last.weight.get())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The cost after each of these timings, one in every `period` runs of a 1 kHz loop.
    fn costs(hint: u64, period: u32, times: impl IntoIterator<Item = u64>) -> Vec<u32> {
        let estimate = Estimate::new((hint > 0).then_some(hint));
        let record = |(time, run): (u64, u64)| {
            estimate.record(time, run * 1_000_003, period, || hint);
            estimate.cost()
        };
        times.into_iter().zip(0..).map(record).collect()
    }

    #[test]
    fn cold_timings_are_forgotten_and_a_later_heavy_one_counts_at_once() {
        assert_eq!(costs(0, 1, [9_000, 400, 700, 450, 110_000]), [9_000, 400, 400, 400, 110_000]);
    }

    #[test]
    fn work_that_comes_every_eighth_run_is_never_forgotten() {
        let costs = costs(0, 1, (0..4_000).map(|run| if run % 8 == 7 { 110_000 } else { 20 }));
        assert!(costs[7..].iter().all(|&cost| cost > 30_000));
    }

    #[test]
    fn a_cost_falls_within_as_many_runs_however_seldom_it_is_timed_but_not_below_its_hint() {
        for period in [1, 8, 128] {
            let times = || [110_000; 4].into_iter().chain(std::iter::repeat_n(20, 2_000 / period as usize));
            assert!(costs(0, period, times()).pop().unwrap() < 30);
            assert!(costs(0, period, times())[4 + 16 / period as usize] > 30_000);
            assert_eq!(costs(5_000, period, times()).pop(), Some(5_000));
        }
    }
}
