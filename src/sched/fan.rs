//! Sibling nodes that became ready together, held as a slice of the schedule.
//!
//! A graph's sources, and the successors that wait for one node alone, are the same in every run. So they need no
//! linking into a queue, and any part of them is offered or taken in constant time.

use super::cost::Estimate;
use super::schedule::Link;

/// Nodes that one thread holds (P2). None of them has started.
#[derive(Clone, Copy, Default)]
pub(super) struct Fan<'a>(&'a [Link]);

impl<'a> Fan<'a> {
    /// A node with fewer such successors than this releases them one by one.
    pub(super) const MIN: usize = if cfg!(thunkrt_loom) { 3 } else { 4 };

    /// `links` is a part of one of the schedule's fans.
    #[inline(always)]
    pub(super) fn new(links: &'a [Link]) -> Self {
        Self(links)
    }

    #[inline(always)]
    pub(super) fn len(self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<u32> {
        self.0.split_off_first().map(|link| link.target())
    }

    /// Gives up the last `count` nodes.
    pub(super) fn split_off(&mut self, count: usize) -> &'a [Link] {
        let (kept, given) = self.0.split_at(self.0.len() - count);
        self.0 = kept;
        given
    }

    /// Roughly how many nanoseconds of work another thread would get from these nodes.
    #[inline]
    pub(super) fn weight(self, estimates: &[Estimate]) -> u64 {
        let estimate = |link: &Link| &estimates[link.target() as usize];
        self.0.first().map(estimate).zip(self.0.last().map(estimate)).map_or(0, |(first, last)| {
            let between = f32::from_bits(last.elder_weight.get()) - f32::from_bits(first.elder_weight.get());
            between as u64 + u64::from(last.weight.get())
        })
    }

    /// Prepares [`weight`](Self::weight) for every part of a whole fan, from its nodes' weights.
    pub(super) fn add_up_weights(self, estimates: &[Estimate]) {
        let mut total = 0_u64;
        for estimate in self.0.iter().map(|link| &estimates[link.target() as usize]) {
            estimate.elder_weight.set((total as f32).to_bits());
            total += u64::from(estimate.weight.get());
        }
    }
}
