//! Whether a call for help is worth waking a worker.

use super::constants::{BURST_GAP, BURST_WAKE_NS, WAKE_COST_NS};
use crate::sync::{Hint, Instant};

/// The recent calls of one run slot. Times are in microseconds since the pool's `epoch`, and wrap around.
#[derive(Default)]
pub(crate) struct WakeBudget {
    /// The nanoseconds that help would have saved in the latest burst of calls.
    forgone: Hint,
    last_call: Hint,
}

impl WakeBudget {
    /// When help was last asked for.
    pub(crate) fn called_at(&self, epoch: Instant) -> f64 {
        let last_call = self.last_call.get();
        let now = epoch.elapsed().as_micros();
        now as f64 - f64::from((now as u32).wrapping_sub(last_call))
    }

    /// Notes a call, and says whether to wake a worker: for one large saving, or for a burst of small ones.
    pub(crate) fn is_worth_waking(&self, saving: u32, epoch: Instant) -> bool {
        let now = epoch.elapsed().as_micros() as u32;
        let is_in_burst = u128::from(now.wrapping_sub(self.last_call.get())) <= BURST_GAP.as_micros();
        let forgone = saving.saturating_add(if is_in_burst { self.forgone.get() } else { 0 });
        // loom's models must not depend on the clock.
        let is_worth_it = saving >= WAKE_COST_NS || forgone >= BURST_WAKE_NS || cfg!(thunkrt_loom);
        self.last_call.set(now);
        self.forgone.set(if is_worth_it { 0 } else { forgone });
        is_worth_it
    }
}
