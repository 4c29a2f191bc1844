//! What each node costs. All times are in nanoseconds.

use std::sync::OnceLock;
use std::time::Duration;

use super::constants::{LONG_NODE_NS, UNKNOWN_COST_NS};
use crate::sched::run::Link;
use crate::sync::{Hint, Instant};

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// What is known of one node's cost.
#[derive(Default)]
pub(crate) struct Estimate {
    /// The cost, and the flags below.
    cost: Hint,
    /// The work that a helper gains by taking the node: its own, and some of what follows it.
    pub(crate) weight: Hint,
    /// The cost of the longest path that starts with it.
    pub(crate) path: Hint,
    /// The weight of the siblings before it, as the bits of an `f32`.
    prefix_weight: Hint,
}

impl Estimate {
    /// The node's next run is to be timed.
    const SAMPLE: u32 = 1 << 31;
    /// That time counts only if it is lower: interruptions and cold caches only ever add.
    const REFINE: u32 = 1 << 30;
    /// The cost has been neither hinted nor timed.
    const GUESSED: u32 = 1 << 29;
    const MAX: u32 = Self::GUESSED - 1;

    pub(crate) fn new(hint: Option<u64>) -> Self {
        let estimate = Self::default();
        estimate.cost.set(hint.map_or(UNKNOWN_COST_NS | Self::GUESSED, |cost| cost.min(Self::MAX.into()) as u32));
        estimate
    }

    #[inline]
    pub(crate) fn cost(&self) -> u32 {
        self.cost.get() & Self::MAX
    }

    #[inline]
    pub(crate) fn wants_sample(&self) -> bool {
        self.cost.get() & Self::SAMPLE != 0
    }

    /// Whether the node is known to be short, and is not to be timed.
    #[inline(always)]
    pub(crate) fn is_short(&self) -> bool {
        self.cost.get() < LONG_NODE_NS
    }

    /// Has the node's next run timed. With `refine`, that time counts only if it is lower than the last.
    pub(super) fn request_sample(&self, refine: bool) {
        // If the last request is still open, a failed run never reached the node, and there is no sample to refine.
        let refine = if refine && !self.wants_sample() { Self::REFINE } else { 0 };
        self.cost.set(self.cost.get() & !Self::REFINE | Self::SAMPLE | refine);
    }

    /// Records a time taken between two readings of the clock.
    pub(crate) fn record(&self, elapsed: u64) {
        let ceiling = if self.cost.get() & Self::REFINE != 0 { self.cost() } else { Self::MAX };
        self.cost.set(elapsed.saturating_sub(clock_overhead()).min(ceiling.into()) as u32);
    }

    pub(crate) fn known(&self) -> Option<Duration> {
        (self.cost.get() & Self::GUESSED == 0).then(|| Duration::from_nanos(self.cost().into()))
    }

    pub(crate) fn inherit(&self, other: &Self) {
        if other.known().is_some() {
            self.cost.set(other.cost());
        }
    }
}

/// The time between two readings of the clock with nothing between them. A runner's creation measures it first.
pub(crate) fn clock_overhead() -> u64 {
    static OVERHEAD: OnceLock<u64> = OnceLock::new();
    *OVERHEAD.get_or_init(|| {
        let mut samples = [(); 31].map(|()| nanoseconds(Instant::now().elapsed()));
        *samples.select_nth_unstable(15).1
    })
}

/// Prepares [`weight_of_siblings`] for every part of a whole set of siblings, from their weights.
pub(super) fn add_up_weights(siblings: &[Link], estimates: &[Estimate]) {
    let mut total = 0_u64;
    for link in siblings {
        let estimate = &estimates[link.target() as usize];
        estimate.prefix_weight.set((total as f32).to_bits());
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
