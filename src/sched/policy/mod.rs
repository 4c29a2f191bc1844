//! The timing policies: what is worth sharing, and how long a thread idles.
//!
//! Every answer here is only a guess at what is fastest. Any answer gives a correct run, so the state is plain data or
//! [`Hint`](crate::sync::Hint)s, and orders nothing. Every number that is tuned is in [`constants`].
//!
//! | Question | Answered by |
//! | --- | --- |
//! | What does a node cost? | [`Estimate`], which [`Tuner`] keeps up to date |
//! | Is a graph worth sharing? | [`Forecast`] from its costs, and [`SharingTrial`] from timing whole runs |
//! | Is a worker worth waking? | [`WakeBudget`] |
//! | How long does a thread spin, and sleep? | [`Spinner`] and [`PeriodicWake`] |

#![forbid(unsafe_code)]

pub(crate) mod constants;
mod estimate;
mod forecast;
mod periodic;
mod spinner;
mod trial;
mod tuner;
mod wake_budget;

pub(crate) use estimate::{Estimate, clock_overhead, nanoseconds, weight_of_siblings};
pub(crate) use forecast::Forecast;
pub(crate) use periodic::PeriodicWake;
pub(crate) use spinner::Spinner;
pub(crate) use trial::SharingTrial;
pub(crate) use tuner::Tuner;
pub(crate) use wake_budget::WakeBudget;
