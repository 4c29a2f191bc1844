//! Cuts a long scatter that combines its updates, such as a segment sum or a histogram. Their order is ours to choose.
//!
//! If the target is small beside the updates, each chunk combines into a copy of its own, and a second stage merges the
//! copies. Within a chunk, distant *stripes* of the updates take turns. With sorted indices, each update would otherwise
//! wait for the store of the one before.

use super::builder::NestBuilder;
use super::split::{MERGED_NANOSECONDS, PARTIALS, Piece, Split};
use crate::codegen::Stage;
use crate::plan::{Access, Affine, Expr, Nest, NodeId, Store, StoreMode};
use crate::tensor::{BinaryOp, ElementType, Scalar};

/// Together, the stripes' turns fit the window in which a core reorders instructions.
const STRIPES: usize = 4;
const TURN: usize = 16;

/// A shorter scatter would not repay a second copy of its code for the updates that are left over.
const MIN_UPDATES: usize = 16 * STRIPES * TURN;

/// A chunk has at least this many updates for each element of its copy, which has to be filled and merged.
const UPDATES_PER_ELEMENT: usize = 3;

/// Each copy takes scratch space.
const MAX_COPIES: usize = 8;

/// `nest` has its axes sorted, and is estimated to take `nanoseconds`. `None` if it is no such scatter.
pub(super) fn split(nest: &Nest, nanoseconds: u64, native: bool) -> Option<Split> {
    let [Store { target, value, mode: StoreMode::Scatter { combine: Some(op), .. } }] = &nest.stores[..] else {
        return None;
    };
    let (element, updates) = (nest.element_of(*value), nest.extents[1]);
    if !op.is_reduction()
        || nest.ordered > 1
        || updates < MIN_UPDATES
        || target.position.strides[1] != 0
        || element.is_complex()
    {
        return None;
    }
    let bytes = target.span(&nest.extents, element);
    let (first, len) = (bytes.start / element.size(), bytes.len() / element.size());
    let affordable = (nest.points() / len / UPDATES_PER_ELEMENT).min((nanoseconds / MERGED_NANOSECONDS / 2) as usize);
    let chunks = 1 << affordable.clamp(1, MAX_COPIES).ilog2();
    let length = updates / chunks / (STRIPES * TURN) * (STRIPES * TURN);

    let (mut split, mut whole) = (Split::default(), nest.clone());
    (whole.extents[0], whole.extents[1]) = (chunks, length);
    whole.affines_mut().for_each(|affine| affine.strides[0] = affine.strides[1] * length as i64);
    if chunks > 1 {
        let Access { slot, position, .. } = &mut whole.stores[0].target;
        (*slot, position.offset, position.strides[0]) = (PARTIALS, position.offset - first as i64, len as i64);
        split.shared = chunks * len * element.size();
        split.pieces.push(Piece { stage: 0, first: 0, nest: fill(Scalar::identity(*op, element), chunks, len) });
    }
    if let left @ 1.. = updates - chunks * length {
        let mut rest = whole.clone();
        (rest.extents[0], rest.extents[1]) = (1, left);
        rest.affines_mut().for_each(|affine| {
            affine.offset += affine.strides[0] * (chunks as i64 - 1) + affine.strides[1] * length as i64;
        });
        split.pieces.push(Piece { stage: 0, first: chunks - 1, nest: rest });
    }
    // An update that is a row of elements has independent work of its own.
    split.pieces.push(Piece {
        stage: 0,
        first: 0,
        nest: if whole.extents.len() == 2 { striped(whole) } else { whole },
    });
    split.stages.push(Stage { chunks, nanoseconds });
    if chunks > 1 {
        split.add_whole(merge(*op, element, along(target.slot, first, 0), chunks, len), native);
    }
    Some(split)
}

fn striped(mut nest: Nest) -> Nest {
    let stripe = nest.extents[1] / STRIPES;
    nest.extents = [nest.extents[0], stripe / TURN, STRIPES, TURN][..].into();
    for affine in nest.affines_mut() {
        let step = affine.strides[1];
        affine.strides = [affine.strides[0], step * TURN as i64, step * stripe as i64, step][..].into();
    }
    nest
}

/// Consecutive elements, of which each chunk has its own `pitch` further on.
fn along(slot: usize, offset: usize, pitch: usize) -> Access {
    Access {
        slot,
        position: Affine { offset: offset as i64, strides: [pitch as i64, 1][..].into() },
        indirect: Vec::new(),
    }
}

fn assigning(extents: [usize; 2], target: Access, value: impl FnOnce(&mut NestBuilder) -> NodeId) -> Nest {
    let mut out = NestBuilder::like(&Nest { extents: extents[..].into(), ordered: 1, ..Nest::default() });
    let value = value(&mut out);
    out.store(Store { target, value, mode: StoreMode::Assign });
    out.finish()
}

fn fill(identity: Scalar, copies: usize, len: usize) -> Nest {
    assigning([copies, len], along(PARTIALS, 0, len), |out| out.push(identity.element_type(), Expr::Constant(identity)))
}

fn merge(op: BinaryOp, element: ElementType, target: Access, copies: usize, len: usize) -> Nest {
    assigning([1, len], target.clone(), |out| {
        (0..copies).fold(out.push(element, Expr::Load(target)), |total, copy| {
            let part = out.push(element, Expr::Load(along(PARTIALS, copy * len, 0)));
            out.binary(op, total, part)
        })
    })
}
