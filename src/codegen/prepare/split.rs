//! Sorts a nest's axes and cuts it into chunks.
//!
//! Each piece is a nest again. Its first axis counts chunks and is ordered, and at least one axis is not ordered.

use std::cmp::Reverse;

use super::body::{Role, role, scatters};
use crate::codegen::{SCRATCH_ALIGNMENT, Stage};
use crate::plan::{Access, Affine, Expr, Nest, Node, NodeId, Store, StoreMode};
use crate::tensor::{Dims, Scalar, Strides};

/// The slot that stands for the shared scratch space, which holds each chunk's part of a reduction.
pub(in crate::codegen) const PARTIALS: usize = usize::MAX;

/// Even this little work is worth sharing with a spinning thread that has its part of the data in its cache.
const SHARED_NANOSECONDS: u64 = 1_500;

/// Cutting a reduced axis adds a stage, which this much work pays for.
pub(super) const MERGED_NANOSECONDS: u64 = 8_000;

const CHUNK_NANOSECONDS: u64 = 2_000;

const MAX_CHUNKS: usize = 64;

/// With this many chunks, an outer axis is cut in preference to an inner one that gives more.
const ENOUGH_CHUNKS: usize = 4;

pub(in crate::codegen) struct Piece {
    pub stage: usize,
    /// The number of its first chunk within the stage.
    pub first: usize,
    pub nest: Nest,
}

#[derive(Default)]
pub(in crate::codegen) struct Split {
    pub stages: Vec<Stage>,
    pub pieces: Vec<Piece>,
    /// The bytes of [`PARTIALS`].
    pub shared: usize,
}

pub(in crate::codegen) fn split(nest: &Nest, native: bool) -> Split {
    let mut split = Split::default();
    let mut nest = sort_axes(nest);
    let nanoseconds = nanoseconds(&nest, native);
    if let Some(split) = super::scatter::split(&nest, nanoseconds, native) {
        return split;
    }
    let Some((axis, length)) = choose_cut(&nest, nanoseconds) else {
        split.add_whole(nest, native);
        return split;
    };
    let extent = nest.extents[axis];
    let (chunks, whole) = (extent.div_ceil(length), extent / length);
    let reduces = role(&nest, axis) == Role::Reduced;
    nest.extents[0] = whole;
    nest.extents[axis] = length;
    nest.affines_mut().for_each(|affine| affine.strides[0] = affine.strides[axis] * length as i64);
    let merge = reduces.then(|| split.divert_reductions(&mut nest, chunks));
    if whole < chunks {
        let mut rest = nest.clone();
        rest.extents[0] = 1;
        rest.extents[axis] = extent % length;
        rest.affines_mut().for_each(|affine| affine.offset += affine.strides[0] * whole as i64);
        split.pieces.push(Piece { stage: 0, first: whole, nest: rest });
    }
    split.pieces.insert(0, Piece { stage: 0, first: 0, nest });
    split.stages.push(Stage { chunks, nanoseconds });
    if let Some(merge) = merge {
        split.add_whole(sort_axes(&merge), native);
    }
    split
}

impl Split {
    pub(super) fn add_whole(&mut self, nest: Nest, native: bool) {
        let nanoseconds = nanoseconds(&nest, native);
        self.pieces.push(Piece { stage: self.stages.len(), first: 0, nest });
        self.stages.push(Stage { chunks: 1, nanoseconds });
    }

    /// Makes each chunk reduce into [`PARTIALS`], and returns the nest that merges the chunks' results.
    fn divert_reductions(&mut self, nest: &mut Nest, chunks: usize) -> Nest {
        let mut merge = Nest { extents: nest.extents.clone(), ..Nest::default() };
        let mut strides = Strides::from_elem(0, nest.extents.len());
        let mut kept = 1;
        for axis in (1..strides.len()).rev() {
            if role(nest, axis) == Role::Reduced {
                merge.extents[axis] = 1;
            } else {
                strides[axis] = kept as i64;
                kept *= nest.extents[axis];
            }
        }
        merge.extents[0] = chunks;
        strides[0] = kept as i64;
        for store in &mut nest.stores {
            let StoreMode::Reduce { op, initial } = store.mode else { continue };
            let element = initial.element_type();
            let position = Affine { offset: (self.shared / element.size()) as i64, strides: strides.clone() };
            let partial = Access { slot: PARTIALS, position, indirect: Vec::new() };
            self.shared += (chunks * kept * element.size()).next_multiple_of(SCRATCH_ALIGNMENT);
            let value = NodeId(merge.nodes.len() as u32);
            merge.nodes.push(Node { element, expr: Expr::Load(partial.clone()) });
            merge.stores.push(Store { value, ..store.clone() });
            store.target = partial;
            store.mode = StoreMode::Reduce { op, initial: Scalar::identity(op, element) };
        }
        merge
    }
}

/// How far the accesses move in memory, in all, with a step along an axis.
fn reach(nest: &Nest, axis: usize) -> u64 {
    let accesses = nest.loads().map(|(access, _)| access).chain(nest.stores.iter().map(|store| &store.target));
    accesses.fold(0, |sum, access| access.position.strides[axis].unsigned_abs().saturating_add(sum))
}

/// Drops axes of extent 1, sorts the rest by role and then as they lie in memory, and adds an axis for chunks.
fn sort_axes(nest: &Nest) -> Nest {
    let mut order: Dims = (0..nest.extents.len()).filter(|&axis| nest.extents[axis] > 1).collect();
    let ordered = order.iter().filter(|&&axis| axis < nest.ordered).count();
    if !scatters(nest) {
        order[ordered..].sort_by_key(|&axis| (role(nest, axis), Reverse(reach(nest, axis))));
    }
    let filler = (order.len() == ordered).then_some(None);
    let axes = || [None].into_iter().chain(order.iter().copied().map(Some)).chain(filler);
    let mut sorted = nest.clone();
    sorted.ordered = ordered + 1;
    sorted.extents = axes().map(|axis| axis.map_or(1, |axis| nest.extents[axis])).collect();
    for affine in sorted.affines_mut() {
        affine.strides = axes().map(|axis| axis.map_or(0, |axis| affine.strides[axis])).collect();
    }
    sorted
}

/// The axis to cut, and the length of a chunk along it.
fn choose_cut(nest: &Nest, nanoseconds: u64) -> Option<(usize, usize)> {
    if nanoseconds < SHARED_NANOSECONDS || nest.ordered > 1 || scatters(nest) {
        return None;
    }
    let wanted = (nanoseconds / CHUNK_NANOSECONDS).clamp(2, MAX_CHUNKS as u64) as usize;
    // An even number suits the commonest pools.
    let wanted = wanted.next_multiple_of(2);
    let enough = wanted.min(ENOUGH_CHUNKS);
    let mut axes: Dims = (1..nest.extents.len()).collect();
    axes.sort_by_key(|&axis| Reverse(reach(nest, axis)));
    let reduced: usize =
        axes.iter().filter(|&&axis| role(nest, axis) == Role::Reduced).map(|&axis| nest.extents[axis]).product();
    let cuts = axes.iter().map(|&axis| {
        let extent = nest.extents[axis];
        // Merging the chunks' results must stay a small part of the work.
        let chunks = match role(nest, axis) {
            Role::Reduced if nanoseconds < MERGED_NANOSECONDS => 1,
            Role::Reduced => wanted.min(reduced / 64).max(1),
            _ => wanted,
        };
        // Whole vectors, and along the innermost axis whole cache lines.
        let granule = match extent {
            _ if Some(&axis) == axes.last() => 64,
            128.. => 16,
            32.. => 8,
            _ => 1,
        };
        let least = extent.div_ceil(chunks).next_multiple_of(granule);
        let even = (least..least * 3 / 2 + 1).step_by(granule).take(64).find(|&length| extent.is_multiple_of(length));
        (axis, even.filter(|&length| length * enough <= extent).unwrap_or(least))
    });
    let cuts = cuts.filter(|&(axis, length)| length < nest.extents[axis]);
    cuts.min_by_key(|&(axis, length)| Reverse(nest.extents[axis].div_ceil(length).min(enough)))
}

/// A rough estimate of the time that a nest takes on one thread.
fn nanoseconds(nest: &Nest, native: bool) -> u64 {
    let innermost =
        (0..nest.extents.len()).filter(|&axis| nest.extents[axis] > 1).min_by_key(|&axis| reach(nest, axis));
    let moving = |access: &Access| {
        let stride = innermost.map_or(0, |axis| access.position.strides[axis]);
        if stride.unsigned_abs() > 1 || (stride == 0 && !access.indirect.is_empty()) { 200 } else { 40 }
    };
    // The interpreter passes each result through memory.
    let overhead = if native { 0 } else { 30 };
    let nodes = nest.nodes.iter().map(|node| match &node.expr {
        Expr::Load(access) => moving(access) * node.element.size().div_ceil(4) as u64,
        expr => expr.cost().map_or(0, |cost| cost.picoseconds(node.element, overhead)),
    });
    let stores = nest.stores.iter().map(|store| match store.mode {
        StoreMode::Reduce { .. } => 30,
        _ => 2 * moving(&store.target) * nest.element_of(store.value).size().div_ceil(4) as u64,
    });
    let point: u64 = nodes.chain(stores).sum();
    let steps: usize = nest.extents[..nest.ordered].iter().product();
    let step = (nest.nodes.len() + nest.stores.len()) as u64 * if native { 1 } else { 5 };
    ((nest.points() as u64).saturating_mul(point) / 1000).saturating_add(step.saturating_mul(steps as u64))
}
