//! The order in which workers take up runs.

use crate::sched::Priority;

/// A run's priority, and within that whether a thread blocks on it. A higher one goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Urgency(u8);

impl Urgency {
    pub(crate) const LEVELS: usize = 6;
    pub(crate) const LEAST: Self = Self(0);

    pub(crate) fn new(priority: Priority, is_blocked_on: bool) -> Self {
        Self(2 * priority as u8 + u8::from(is_blocked_on))
    }

    #[inline]
    pub(crate) fn from_index(index: usize) -> Self {
        Self(index as u8)
    }

    #[inline]
    pub(crate) fn index(self) -> usize {
        self.0.into()
    }

    /// The next level up. There may be no run that has it.
    #[inline]
    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// This level and all above it, from the top.
    #[inline]
    pub(super) fn and_above(self) -> impl Iterator<Item = Self> {
        (self.0..Self::LEVELS as u8).rev().map(Self)
    }

    pub(super) fn is_blocked_on(self) -> bool {
        self.0 % 2 == 1
    }

    /// Whether the run's workers take its caller's scheduling class. Background work must not run in real time just
    /// because a real-time thread started it.
    #[inline]
    pub(crate) fn lends_class(self) -> bool {
        self >= Self::new(Priority::Normal, true)
    }
}
