//! Has a loop whose new state cannot overwrite the old alternate between two buffers, instead of copying back.

use rustc_hash::FxHashMap;

use super::Buffer;
use super::merges::Merges;
use crate::plan::{LoopTest, Step, Target, View, While, Work};
use crate::tensor::AllocationKind;

/// A longer body is not worth having twice.
const MAX_STEPS: usize = 64;

/// The work that replaces a loop in a block at `depth`.
pub(super) fn alternate(repeat: While, buffers: &[Buffer], depth: usize, machine: Target) -> Vec<Work> {
    let is_whole = |view: &View, is_inner: bool| {
        let buffer = &buffers[view.buffer.index()];
        matches!(buffer.kind, AllocationKind::Temporary)
            && (buffer.depth > depth) == is_inner
            && buffer.shape.element_type() == view.shape.element_type()
            && buffer.shape.len() == view.shape.len()
    };
    let is_short = repeat.body.len() <= MAX_STEPS && repeat.body.iter().all(|step| step.work.sequences().is_empty());
    let (LoopTest::Trips(trips @ 4..), true) = (&repeat.test, is_short) else {
        return vec![Work::While(Box::new(repeat))];
    };
    let (mut swaps, mut used_later) = (FxHashMap::default(), Vec::new());
    let mut half: Vec<Step> = Vec::new();
    for step in repeat.body.iter().rev() {
        match &step.work {
            Work::Copy { source, target }
                if is_whole(source, true)
                    && is_whole(target, false)
                    // A smaller state is copied between registers, which costs next to nothing.
                    && source.shape.len() > machine.register_elements
                    && !used_later.contains(&source.buffer)
                    && !used_later.contains(&target.buffer) =>
            {
                swaps.extend([(source.buffer, target.buffer), (target.buffer, source.buffer)]);
            }
            _ => half.push(step.clone()),
        }
        step.work.for_each_use(&mut |used| used_later.push(used.buffer));
    }
    if swaps.is_empty() {
        return vec![Work::While(Box::new(repeat))];
    }
    half.reverse();
    let mut swapped = half.clone();
    Merges(swaps).apply(&mut swapped);
    let pairs = While { test: LoopTest::Trips(trips / 2), body: [half, swapped].concat() };
    let odd_trip = repeat.body.iter().filter(|_| trips % 2 == 1).map(|step| step.work.clone());
    [Work::While(Box::new(pairs))].into_iter().chain(odd_trip).collect()
}
