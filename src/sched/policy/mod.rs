//! The two timing policies: what is worth sharing, and how a thread idles.
//!
//! Every answer here is only a guess at what is fastest. Any answer gives a correct run, so the state is plain data or
//! [`Hint`](crate::sync::Hint)s, and orders nothing. Neither policy reads a clock: each is told the time, in
//! nanoseconds. Every number that is tuned is in [`constants`].

#![forbid(unsafe_code)]

pub(crate) mod constants;
mod idling;
mod sharing;

use std::time::Duration;

pub(crate) use idling::{Idling, Wait, WakeBudget};
pub(crate) use sharing::{
    Estimate, Forecast, Heartbeat, Lag, LoopCost, Pace, Payoff, Pulse, Sharing, loop_threads, weight_of_siblings,
};

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    u64::try_from(duration.as_nanos()).unwrap_or(u64::MAX)
}

/// A time that is kept in 32 bits. Anything over four seconds counts as that.
pub(crate) fn narrow(nanoseconds: u64) -> u32 {
    u32::try_from(nanoseconds).unwrap_or(u32::MAX)
}
