//! Has a loop whose new state cannot overwrite the old alternate between two buffers, instead of copying back.

use rustc_hash::FxHashMap;

use super::merges::Merges;
use crate::compiler::lower::builder::PlannedBuffer;
use crate::compiler::lower::draft::{Draft, Index};
use crate::plan::{Expr, LoopTest, Step, StoreMode, Target, View, While, Work};
use crate::tensor::{AllocationKind, BinaryOp, Scalar};

/// A longer body is not worth having twice.
const MAX_STEPS: usize = 64;

/// The work that replaces a loop in a block at `depth`.
pub(super) fn alternate(repeat: While, buffers: &[PlannedBuffer], depth: usize, machine: Target) -> Vec<Work> {
    let is_whole = |view: &View, is_inner: bool| {
        let buffer = &buffers[view.buffer.index()];
        matches!(buffer.kind, AllocationKind::Temporary)
            && (buffer.depth > depth) == is_inner
            && buffer.shape.element_type() == view.shape.element_type()
            && buffer.shape.len() == view.shape.len()
    };
    let is_short = repeat.body.len() <= MAX_STEPS && repeat.body.iter().all(|step| step.work.sequences().is_empty());
    let (LoopTest::Counted { trips: trips @ 4.., counter }, true) = (&repeat.test, is_short) else {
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

    // The new loop counts pairs of trips, so each half first turns the counter into the number of its own trip.
    let origin = repeat.body[0].origin.clone();
    let set_counter = |scale: u64, shift: u64| {
        counter.as_ref().map(|counter| Step { work: rescaled(counter, scale, shift), origin: origin.clone() })
    };
    let body = set_counter(2, 0).into_iter().chain(half).chain(set_counter(1, 1)).chain(swapped).collect();
    let pairs = While { test: LoopTest::Counted { trips: trips / 2, counter: counter.clone() }, body };
    let mut works = vec![Work::While(Box::new(pairs))];
    if trips % 2 == 1 {
        works.extend(set_counter(0, trips - 1).iter().chain(&repeat.body).map(|step| step.work.clone()));
    }
    works
}

/// The work `counter = counter * scale + shift`. With a scale of zero, it does not read the counter.
fn rescaled(counter: &View, scale: u64, shift: u64) -> Work {
    let (element, mut draft) = (counter.shape.element_type(), Draft::new(&[], 0));
    let constant = |number: u64| Expr::Constant(Scalar::from_integer(element, number.into()));
    let mut value = draft.push(element, constant(shift));
    if scale > 0 {
        let old = draft.push(element, Expr::Load(Index::default().within(counter.buffer)));
        let scale = draft.push(element, constant(scale));
        let scaled = draft.push(element, Expr::Binary(BinaryOp::Multiply, old, scale));
        value = draft.push(element, Expr::Binary(BinaryOp::Add, scaled, value));
    }
    draft.store(counter.buffer, Index::default(), value, StoreMode::Assign);
    draft.finish()
}
