//! The virtual clock.

#![forbid(unsafe_code)]

use std::ops::{Add, AddAssign, Sub};
use std::time::Duration;

use super::{machine, picoseconds};

/// A reading of a simulated thread's clock. It has the methods of the standard library's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Instant(Duration);

#[allow(missing_docs, reason = "they are the standard library's")]
impl Instant {
    pub fn now() -> Self {
        machine::with(|machine| machine.spend(picoseconds(machine.prices.clock)));
        Self::now_for_free()
    }

    /// A reading that takes no time, for observing a simulation without changing it.
    pub fn now_for_free() -> Self {
        Self(Duration::from_nanos(machine::with(|machine| machine.now()) / 1000))
    }

    pub(crate) fn nanoseconds(self) -> u64 {
        self.0.as_nanos() as u64
    }

    pub fn elapsed(&self) -> Duration {
        Self::now() - *self
    }

    pub fn duration_since(&self, earlier: Self) -> Duration {
        *self - earlier
    }

    pub fn saturating_duration_since(&self, earlier: Self) -> Duration {
        *self - earlier
    }

    pub fn checked_duration_since(&self, earlier: Self) -> Option<Duration> {
        self.0.checked_sub(earlier.0)
    }

    pub fn checked_add(&self, duration: Duration) -> Option<Self> {
        self.0.checked_add(duration).map(Self)
    }
}

impl Sub for Instant {
    type Output = Duration;

    fn sub(self, earlier: Self) -> Duration {
        self.0.saturating_sub(earlier.0)
    }
}

impl Add<Duration> for Instant {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self(self.0 + duration)
    }
}

impl AddAssign<Duration> for Instant {
    fn add_assign(&mut self, duration: Duration) {
        self.0 += duration;
    }
}
