//! Keeps the time that verifying takes in proportion to the size of the plan.
//!
//! Most checks look at each part of a plan once. The two that do not are comparing pairs of accesses and searching for
//! a byte that they share, and those draw on this budget.

use std::cell::Cell;

use super::Checked;

/// What any plan may spend, which takes about a tenth of a second.
pub(super) const BASE_STEPS: u64 = 1 << 22;

/// What each access adds. The compiler's plans store to a buffer once in a nest, and spend a few steps for each axis.
pub(super) const STEPS_PER_ACCESS: u64 = 256;

/// A count of steps, each of which takes about constant time.
#[derive(Default)]
pub(super) struct Budget {
    accesses: Cell<u64>,
    spent: Cell<u64>,
}

impl Budget {
    pub(super) fn count_access(&self) {
        self.accesses.set(self.accesses.get() + 1);
    }

    /// Fails once more has been spent than the accesses so far allow.
    pub(super) fn spend(&self, steps: usize) -> Checked {
        self.spent.set(self.spent.get() + steps as u64);
        if self.spent.get() > BASE_STEPS + STEPS_PER_ACCESS * self.accesses.get() {
            return Err("its accesses interleave too intricately to prove that they never meet".to_owned());
        }
        Ok(())
    }

    #[cfg(test)]
    pub(super) fn spent(&self) -> u64 {
        self.spent.get()
    }
}
