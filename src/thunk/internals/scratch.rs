//! The scratch space that all the compiled thunks of a runner share.

use crate::codegen::Scratch;
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

/// A private block for each thread of a run, and a few shared blocks, called lanes, for whole thunks.
///
/// A thread runs one compiled thunk at a time and never suspends in one. So no more lanes are needed than there are
/// threads, nor than there are thunks that can run at once.
pub(crate) struct ScratchSpace {
    private: *mut u8,
    shared: *mut u8,
    sizes: Scratch,
    lanes: usize,
    participants: usize,
    /// A bit for each lane in use. Only needed with several lanes, but fewer than threads.
    taken: AtomicU64,
}

// SAFETY: the pointers are into the runner's arena, which belongs to no thread.
unsafe impl Send for ScratchSpace {}
// SAFETY: the pointers are only handed out, and each block goes to one thread or one thunk at a time.
unsafe impl Sync for ScratchSpace {}

impl ScratchSpace {
    /// `private` has a block of `sizes.private` bytes for each participant, and `shared` one of `sizes.shared` bytes
    /// for each lane. There are at most 64 participants, and no more lanes.
    pub(crate) fn new(private: *mut u8, shared: *mut u8, sizes: Scratch, lanes: usize, participants: usize) -> Self {
        Self { private, shared, sizes, lanes, participants, taken: AtomicU64::new(0) }
    }

    #[inline]
    pub(crate) fn private(&self, participant: usize) -> *mut u8 {
        self.private.wrapping_add(participant * self.sizes.private)
    }

    /// A shared block that no other thunk has until the result is dropped.
    #[inline]
    pub(super) fn lane(&self, participant: usize) -> Lane<'_> {
        let (index, bit) = match self.lanes {
            1 => (0, 0),
            lanes if lanes == self.participants => (participant, 0),
            _ => {
                let lowest_free = |taken: u64| 1 << taken.trailing_ones();
                // Pairs with the release in `drop`, so that the last holder has finished with the block.
                let (Ok(before) | Err(before)) =
                    self.taken.fetch_update(Acquire, Relaxed, |taken| Some(taken | lowest_free(taken)));
                (before.trailing_ones() as usize, lowest_free(before))
            }
        };
        assert!(index < self.lanes, "more thunks are running at once than their graph allows");
        Lane { space: self, index, bit }
    }
}

pub(super) struct Lane<'a> {
    space: &'a ScratchSpace,
    index: usize,
    /// The lane's bit in `taken`, or zero if it needed none.
    bit: u64,
}

impl Lane<'_> {
    pub(in crate::thunk) fn address(&self) -> *mut u8 {
        self.space.shared.wrapping_add(self.index * self.space.sizes.shared)
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        if self.bit != 0 {
            // Pairs with the acquire in `ScratchSpace::lane`.
            self.space.taken.fetch_and(!self.bit, Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lanes_are_exclusive_and_the_lowest_is_reused() {
        let space =
            ScratchSpace::new(std::ptr::null_mut(), std::ptr::null_mut(), Scratch { shared: 64, private: 0 }, 3, 8);
        let (first, second, third) = (space.lane(7), space.lane(6), space.lane(5));
        assert_eq!([&first, &second, &third].map(|lane| lane.address().addr()), [0, 64, 128]);
        drop(second);
        assert_eq!(space.lane(4).address().addr(), 64);
    }
}
