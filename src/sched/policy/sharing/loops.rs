//! How many threads a parallel loop is worth, and what is remembered of a node's loops.

use crate::sched::policy::constants::{JOIN_LOOP_NS, LATE_NS, LOOP_DECAY_DIVISOR, MIN_LOOP_SHARE_NS, SUSPECT_LOOPS};
use crate::sched::policy::narrow;
use crate::sync::Hint;

/// The threads for a loop of this cost. Helpers join one at a time, so beyond some number another costs more than it saves.
#[inline]
pub(crate) fn loop_threads(cost: u64) -> usize {
    let threads = cost / MIN_LOOP_SHARE_NS;
    narrow(if threads <= MIN_LOOP_SHARE_NS / JOIN_LOOP_NS { threads } else { (cost / JOIN_LOOP_NS).isqrt() }) as usize
}

/// A slowly decaying maximum of the node's loops that took much longer than they were said to.
///
/// It is zero until one has, and never falls below one after that. The first such loop may only have been interrupted,
/// so it sets a cost too small to matter, and its time counts if another comes before that has decayed.
#[derive(Default)]
pub(crate) struct LoopCost(Hint);

impl LoopCost {
    #[inline]
    pub(crate) fn get(&self) -> u64 {
        self.0.get().into()
    }

    /// Whether a loop that would take `time` on one thread is much heavier than a forecast of `cost`.
    #[inline]
    pub(crate) fn is_late(time: u64, cost: u64) -> bool {
        time >= cost.saturating_mul(2).saturating_add(LATE_NS)
    }

    /// Notes that a loop that was said to cost `stated` had `time` of work.
    #[inline]
    pub(crate) fn record(&self, time: u64, stated: u64) {
        let (known, time) = (self.0.get(), narrow(time));
        if !Self::is_late(time.into(), stated) || time < known / 2 {
            if known > 1 {
                self.0.set(known - known.div_ceil(LOOP_DECAY_DIVISOR));
            }
        } else if known <= 1 {
            self.0.set(SUSPECT_LOOPS);
        } else if time / 5 > known / 4 {
            self.0.set(time);
        }
    }

    pub(super) fn inherit(&self, other: &Self) {
        self.0.set(other.0.get());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_longer_loop_never_gets_fewer_threads() {
        assert!((0..1_000_000).step_by(250).map(loop_threads).is_sorted());
        assert_eq!([2_999, 3_000].map(loop_threads), [1, 2]);
        assert!(loop_threads(u64::MAX) >= 64);
    }

    #[test]
    fn one_slow_loop_only_raises_suspicion_and_two_are_remembered_for_a_while() {
        let cost = LoopCost::default();
        let after = |time, loops| {
            (0..loops).for_each(|_| cost.record(time, 1_000));
            cost.get()
        };
        assert_eq!(after(2_500, 100), 0);
        assert_eq!(loop_threads(after(500_000, 1)), 0);
        assert_eq!(after(900, 3).min(2), 2);
        assert_eq!(after(500_000, 1), 500_000);
        assert!(after(900, 16) > 250_000);
        assert_eq!(after(900, 1_000), 1);
    }
}
