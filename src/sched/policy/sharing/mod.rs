//! The sharing policy. Costs are a forecast, and the clock is the truth.
//!
//! | Question | Answered by |
//! | --- | --- |
//! | What does a node cost, and its loops? | [`Estimate`] and [`LoopCost`], which are slowly decaying maxima |
//! | Is a graph worth sharing? | [`Forecast`], which [`Sharing`] renews when the costs have moved |
//! | When does a thread look at the clock? | [`Pace`] in a plain loop, and [`Heartbeat`] with counters |
//! | Have its nodes proved heavier than forecast? | [`Lag`] |
//! | Do a compiled program's small pieces gain from sharing? | [`Payoff`] |

mod estimate;
mod forecast;
mod heartbeat;
mod loops;
mod payoff;

pub(crate) use estimate::{Estimate, weight_of_siblings};
pub(crate) use forecast::Forecast;
pub(crate) use heartbeat::{Heartbeat, Lag, Pulse};
pub(crate) use loops::{LoopCost, loop_threads};
pub(crate) use payoff::Payoff;

use super::constants::{
    BUSY_SAMPLE_PERIOD, DRIFT_DIVISOR, FIRST_TIMINGS, LOOK_PERIOD_NS, MAX_STRIDE, MIN_LOOKS, PACED_LOOKS,
    PACED_PROGRAM_LOOKS,
};

/// How closely one entry into a plain loop is watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pace {
    /// When the entry began.
    pub(crate) began: u64,
    /// The most nodes between two looks at the clock.
    pub(crate) stride: u32,
    /// The position of the first node to be timed by itself, if any is. Every `stride`th after it is timed too.
    pub(crate) first_sample: Option<u32>,
    /// About how many entries pass between two timings of one node.
    pub(crate) sample_period: u32,
}

/// The policy's state for one graph. It belongs to the thread that enters the graph.
#[derive(Default)]
pub(crate) struct Sharing {
    forecast: Forecast,
    /// Whether the nodes are compiled code, whose time seldom varies.
    is_program: bool,
    /// The entries left in which the nodes are still new, and the forecast is made afresh.
    learning: u32,
    /// The run's [`Pulse::drift`] when the forecast was made.
    drift: u32,
    /// When the graph was last entered as a watched plain loop, and how many such entries there have been.
    entered: u64,
    entries: u32,
    /// The entries that are to pass unwatched, as most do for a short program in a tight loop, and whether the last did.
    resting: u32,
    has_rested: bool,
    /// How many entries in a row were a little slower than forecast.
    slow_entries: u32,
}

impl Sharing {
    pub(crate) fn new(forecast: Forecast, learns: bool, is_program: bool) -> Self {
        Self { forecast, is_program, learning: if learns { FIRST_TIMINGS + 1 } else { 0 }, ..Self::default() }
    }

    /// Notes an entry, and gives the forecast for it. That is made anew if the costs have drifted far enough.
    #[inline(always)]
    pub(crate) fn enter(&mut self, drift: u32, renew: impl FnOnce() -> Forecast) -> &Forecast {
        if self.learning > 0 || drift != self.drift {
            self.renew_if_stale(drift, renew);
        }
        &self.forecast
    }

    #[inline(never)]
    fn renew_if_stale(&mut self, drift: u32, renew: impl FnOnce() -> Forecast) {
        // A forecast takes about as long as tracking the graph does, so it must not be made for less.
        let tolerated = self.forecast.work / DRIFT_DIVISOR + self.forecast.tracking;
        if self.learning > 0 || u64::from(drift.wrapping_sub(self.drift)) > tolerated {
            self.learning = self.learning.saturating_sub(1);
            (self.forecast, self.drift) = (renew(), drift);
        }
    }

    /// The most nodes between two looks at the clock, if this entry uses counters.
    #[inline]
    pub(crate) fn tracked_stride(&self, nodes: u32) -> u32 {
        if self.learning > 0 { 1 } else { stride(nodes, self.forecast.work / LOOK_PERIOD_NS) }
    }

    /// How to watch this entry, if it is a plain loop. The time between two entries pays for the looks: a graph that is
    /// run back to back gets few, and one that is called by a timer gets many.
    #[inline(always)]
    pub(crate) fn pace(&mut self, nodes: u32, now: impl FnOnce() -> u64) -> Option<Pace> {
        if self.resting > 0 {
            self.resting -= 1;
            return None;
        }
        Some(self.watch(nodes, now()))
    }

    #[inline]
    fn watch(&mut self, nodes: u32, now: u64) -> Pace {
        let affordable = now.saturating_sub(std::mem::replace(&mut self.entered, now)) / LOOK_PERIOD_NS;
        self.entries = self.entries.wrapping_add(1);
        if self.learning > 0 || self.slow_entries >= 2 {
            self.slow_entries = 0;
            return Pace { began: now, stride: 1, first_sample: Some(0), sample_period: 1 };
        }
        let most = if self.is_program { PACED_PROGRAM_LOOKS } else { PACED_LOOKS };
        let stride = stride(nodes, affordable.min(most).max(self.forecast.work / LOOK_PERIOD_NS));
        let is_busy = affordable < if std::mem::take(&mut self.has_rested) { BUSY_SAMPLE_PERIOD.into() } else { 1 };
        if is_busy && self.is_program {
            (self.resting, self.has_rested) = (BUSY_SAMPLE_PERIOD - 1, true);
        }
        let is_sampled = !is_busy || self.is_program || self.entries.is_multiple_of(BUSY_SAMPLE_PERIOD);
        let sample_period = if is_busy { stride * BUSY_SAMPLE_PERIOD } else { stride };
        Pace { began: now, stride, first_sample: is_sampled.then(|| scatter(now, stride)), sample_period }
    }

    /// Notes whether a plain loop was a little slower than forecast. After two such entries every node is timed.
    #[inline]
    pub(crate) fn finish(&mut self, was_slow: bool) {
        self.slow_entries = if was_slow { self.slow_entries + 1 } else { 0 };
    }
}

#[inline]
fn stride(nodes: u32, looks: u64) -> u32 {
    let stride =
        if looks <= MIN_LOOKS { nodes.div_ceil(MIN_LOOKS as u32) } else { nodes.div_ceil(super::narrow(looks)) };
    stride.clamp(1, MAX_STRIDE)
}

/// A number below `bound` that the time decides. It stands in for a random one, so that timings fall on every node in
/// turn and in step with no pattern of the work.
#[inline]
fn scatter(now: u64, bound: u32) -> u32 {
    (((now.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32) * u64::from(bound)) >> 32) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn learnt(work: u64, is_program: bool) -> Sharing {
        let forecast = Forecast { work, tracking: 1_000, ..Forecast::default() };
        let mut sharing = Sharing::new(forecast, true, is_program);
        for entry in 0..=FIRST_TIMINGS {
            sharing.enter(0, || forecast);
            assert_eq!(sharing.pace(1000, || 0).unwrap().stride == 1, entry < FIRST_TIMINGS);
        }
        sharing
    }

    /// The paces of 320 entries into a graph of 64 nodes, this far apart.
    fn paces(sharing: &mut Sharing, from: u64, apart: u64) -> Vec<Option<Pace>> {
        (1..=320).map(|entry| sharing.pace(64, || from + entry * apart)).collect()
    }

    #[test]
    fn a_paced_graph_is_watched_closely_and_a_busy_one_cheaply() {
        let mut sharing = learnt(0, false);
        let busy: Vec<_> = paces(&mut sharing, 0, 150).into_iter().map(Option::unwrap).collect();
        assert!(busy.iter().all(|pace| pace.stride == 32));
        assert_eq!(busy.iter().filter(|pace| pace.first_sample.is_some()).count(), 20);
        let paced: Vec<_> = paces(&mut sharing, 1 << 20, 1_333_333).into_iter().map(Option::unwrap).collect();
        assert!(paced.iter().all(|pace| pace.stride == 4));
        assert!((0..4).all(|position| paced.iter().any(|pace| pace.first_sample == Some(position))));
    }

    #[test]
    fn a_short_program_is_seldom_watched_in_a_tight_loop_and_always_when_paced() {
        let mut sharing = learnt(900, true);
        assert_eq!(paces(&mut sharing, 0, 1_000).iter().flatten().count(), 20);
        assert!(paces(&mut sharing, 1 << 20, 1_000_000)[BUSY_SAMPLE_PERIOD as usize..].iter().all(Option::is_some));
    }

    #[test]
    fn the_forecast_is_renewed_when_the_costs_have_drifted_and_not_before() {
        let mut sharing = learnt(40_000, false);
        let renewed = Forecast { work: 80_000, tracking: 1_000, saving: 7, split_weight: 0 };
        assert_eq!(sharing.enter(11_000, || renewed).saving, 0);
        assert_eq!(sharing.enter(11_001, || renewed).saving, 7);
        assert_eq!(sharing.enter(30_000, Forecast::default).saving, 7);
    }

    #[test]
    fn two_slow_entries_in_a_row_have_every_node_timed_once() {
        let mut sharing = learnt(0, false);
        let strides = [true, false, true, true, false].map(|was_slow| {
            sharing.finish(was_slow);
            sharing.pace(64, || 0).unwrap().stride
        });
        assert_eq!(strides, [32, 32, 32, 1, 32]);
    }
}
