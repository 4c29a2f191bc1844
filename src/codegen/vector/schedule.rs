//! Chooses the sizes of vectors and lanes, the vector axis, which vectors are computed side by side, and which loops are unrolled.

use std::cmp::Reverse;

use smallvec::SmallVec;
use thunkrt_kernels::map::Kind;

use super::builder::MEMBERS;
use super::ir::SEGMENT;
use super::operations::narrowest_lane;
use super::reciprocal;
use crate::codegen::prepare::{Body, Computed, Role};
use crate::plan::{Access, NodeId, StoreMode};
use crate::tensor::{BinaryOp, ElementType, UnaryOp};

/// A loop whose copies come to no more instructions than this is unrolled.
const UNROLLED_INSTRUCTIONS: usize = 100;

/// An axis this short is unrolled within a larger limit, since its copies tend to share work.
const SHORT_AXIS: usize = 4;

/// This many running totals keep two FMA units with a latency of four cycles busy.
const BUSY_MEMBERS: usize = 8;

/// A body of no more chains than this waits on their latency however long it is, unless vectors go side by side.
const MAX_CHAINS: usize = 2;

/// Wider vectors or narrower lanes must save this fraction of the instructions, since fewer ports run them.
const WIDER_GAIN_DIVISOR: usize = 4;

/// A division or a root of `f64` holds the divider for as long as this many other instructions take. The vendors' tables give
/// from 18, for AMD's cores, to 32, for Intel's with AVX-512.
const DIVIDER_INSTRUCTIONS: usize = 24;

/// A reciprocal pays for itself once it serves this many vectors.
const RECIPROCAL_USES: usize = 4;

/// Whether vectors are computed side by side, which takes registers, and stack where those run out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::codegen) enum Overlap {
    Full,
    None,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Axis {
    /// How many vectors along the axis are computed side by side.
    pub members: usize,
    /// The points that one of them covers.
    pub unit: usize,
    /// Whether the axis is stepped by a loop, and not by copies of the code.
    pub looped: bool,
}

/// The loops keep the order of the axes.
pub(super) struct Schedule {
    /// The sizes of a vector and of a lane, in bytes.
    pub bytes: usize,
    pub lane: usize,
    pub vector: usize,
    pub axes: SmallVec<[Axis; 8]>,
    /// The divisions that are done with a [`reciprocal`].
    pub by_reciprocal: Vec<usize>,
}

/// `sizes` are those that the target's vectors can have, from the smallest.
pub(super) fn choose(body: &Body, sizes: &[usize], overlap: Overlap) -> Schedule {
    let extents = &body.nest.extents;
    let free = if body.scatters { extents.len() - 1 } else { body.nest.ordered }..extents.len();
    let least = least_lane(body);
    let lanes = [least.max(4)].into_iter().chain((least < 4).then_some(least));
    let best_axes = lanes.flat_map(|lane| sizes.iter().map(move |&bytes| (bytes, lane))).filter_map(|(bytes, lane)| {
        let costs = free.clone().rev().map(|vector| Costs { body, vector, lane, lanes: bytes / lane });
        costs.filter(|costs| lane >= 4 || costs.is_dense()).map(|costs| (costs.total(), costs)).min_by_key(|one| one.0)
    });
    let best =
        best_axes.reduce(|best, wider| if wider.0 < best.0 - best.0 / WIDER_GAIN_DIVISOR { wider } else { best });
    let (_, costs) = best.expect("a piece has a free axis");
    let mut axes: SmallVec<[Axis; 8]> = SmallVec::from_elem(Axis { members: 1, unit: 1, looped: false }, extents.len());
    axes[costs.vector].unit = costs.lanes;

    let size = costs.instructions(|varies| varies >> costs.vector & 1 == 1);
    let mut members = if overlap == Overlap::Full { member_limit(body, size) } else { 1 };
    let unshared = |axis: usize| costs.instructions(|varies| varies >> axis & 1 == 1);
    let others = free.rev().filter(|&axis| axis != costs.vector);
    let other = others.min_by_key(|&axis| (body.roles[axis], Reverse(extents[axis].min(members)), unshared(axis)));
    let transposed = body.accesses().find_map(|(access, ..)| costs.transposed_axis(access));
    // A few vectors that are left over would be summed in a loop of their own, which waits on latency as long as a full
    // one. So a matrix of up to `MEMBERS` vectors' width is summed in one loop.
    let fits_whole = body.roles[costs.vector] == Role::Parallel && costs.steps(costs.vector) <= MEMBERS;
    if members == BUSY_MEMBERS && transposed.is_none() && fits_whole {
        members = members.max(costs.steps(costs.vector));
    }
    let short_row = body.roles[costs.vector] == Role::Reduced && costs.steps(costs.vector) <= 64;
    // Members go to the vector axis, and then to the axis along which they share most. A short row that is reduced
    // takes the other first, so that it has a single total to fold.
    let order = match other {
        _ if transposed.is_some() => [transposed, None],
        Some(axis) if short_row && body.roles[axis] == Role::Parallel => [other, Some(costs.vector)],
        _ => [Some(costs.vector), other],
    };
    let mut size = size * members;
    for axis in order.into_iter().flatten() {
        axes[axis].members = members.min(costs.steps(axis));
        members /= axes[axis].members;
    }

    size /= members;
    let mut innermost = true;
    for (index, axis) in axes.iter_mut().enumerate().rev() {
        let copies = costs.steps(index).div_ceil(axis.members);
        let limit = UNROLLED_INSTRUCTIONS * if extents[index] <= SHORT_AXIS { 3 } else { 1 };
        let unrolls = innermost && body.roles[index] != Role::Ordered && size.saturating_mul(copies) <= limit;
        axis.looped = !unrolls && extents[index] / (axis.members * axis.unit) > 1;
        innermost &= !axis.looped;
        size = size.saturating_mul(copies);
    }
    let by_reciprocal = costs.divisions_by_reciprocal();
    Schedule { bytes: costs.lanes * costs.lane, lane: costs.lane, vector: costs.vector, axes, by_reciprocal }
}

/// The fewest bytes that a lane can have.
fn least_lane(body: &Body) -> usize {
    let is_constant = |node: &NodeId| matches!(body.nodes[node.index()], Computed::Constant(_));
    let nodes = body.nest.nodes.iter().zip(&body.nodes).map(|(node, computed)| match computed {
        Computed::Unused => 1,
        _ if node.element.is_float() => node.element.size().max(4),
        Computed::Operation(operation, operands) => {
            node.element.size().max(narrowest_lane(operation, operands.last().is_some_and(is_constant)))
        }
        _ => node.element.size(),
    });
    let only_assigns = body.nest.stores.iter().all(|store| store.mode == StoreMode::Assign);
    nodes.fold(if only_assigns { 1 } else { 4 }, usize::max)
}

/// How many vectors to compute side by side, for a body of `size` instructions. Overlapping their latencies gains
/// more than spilling loses, so only the size of the code and the registers for running totals limit them.
fn member_limit(body: &Body, size: usize) -> usize {
    let totals = body.nest.stores.iter().filter(|store| matches!(store.mode, StoreMode::Reduce { .. })).count();
    match (size, totals) {
        (..=4, 1) => BUSY_MEMBERS,
        (..=140, ..=2) => 4,
        (_, ..=2) if size <= MAX_CHAINS * longest_chain(body) => 4,
        (..=400, ..=5) => 2,
        _ => 1,
    }
}

/// The most instructions that wait for one another in turn.
fn longest_chain(body: &Body) -> usize {
    let mut chains: Vec<usize> = Vec::with_capacity(body.nodes.len());
    for node in &body.nodes {
        chains.push(match node {
            Computed::Operation(operation, operands) => {
                operation.kind.cost().vector_instructions
                    + operands.iter().map(|operand| chains[operand.index()]).max().unwrap_or(0)
            }
            _ => 0,
        });
    }
    chains.into_iter().max().unwrap_or(0)
}

/// Estimates in instructions, for one choice of the vector axis.
struct Costs<'a> {
    body: &'a Body<'a>,
    vector: usize,
    lane: usize,
    lanes: usize,
}

impl Costs<'_> {
    /// Whether the lanes of every access are adjacent or the same.
    fn is_dense(&self) -> bool {
        self.body.accesses().all(|(access, ..)| matches!(access.position.strides[self.vector], 0 | 1))
    }

    fn steps(&self, axis: usize) -> usize {
        self.body.nest.extents[axis].div_ceil(if axis == self.vector { self.lanes } else { 1 })
    }

    /// An axis along which an access is dense, when its lanes are far apart. Members along it load or store together.
    fn transposed_axis(&self, access: &Access) -> Option<usize> {
        let (nest, strides) = (self.body.nest, &access.position.strides);
        let dense =
            (nest.ordered..strides.len()).find(|&axis| strides[axis] == 1 && nest.extents[axis] >= SEGMENT / self.lane);
        dense.filter(|_| strides[self.vector].abs() > 2 && access.indirect.is_empty() && !self.body.scatters)
    }

    fn access(&self, access: &Access, store: bool) -> usize {
        let extent = self.body.nest.extents[self.vector];
        let scattered = self.body.indirect_axes(access) >> self.vector & 1 == 1;
        match access.position.strides[self.vector] {
            _ if scattered => 3 * extent.min(self.lanes),
            0 => 1,
            1 if store && extent < self.lanes => 3,
            1 => 1 + usize::from(store),
            -1 => 3,
            2 => 4,
            _ if self.transposed_axis(access).is_some() => {
                1 + 3 * (extent.min(self.lanes) * self.lane).div_ceil(SEGMENT)
            }
            stride @ 3..=4 if !store => (3 * stride as usize - 1).min(2 * extent.min(self.lanes)),
            _ => (2 + usize::from(store)) * extent.min(self.lanes),
        }
    }

    /// Each node and each store, with the axes along which it changes.
    fn parts(&self) -> impl Iterator<Item = (u64, usize)> {
        let nodes = self.body.nodes.iter().zip(&self.body.varies).map(|(node, &varies)| match node {
            Computed::Unused | Computed::Constant(_) => (0, 0),
            Computed::Index(_) => (varies, 2),
            Computed::Load(access) => (varies, self.access(access, false)),
            Computed::Operation(operation, _) => (varies, operation.kind.cost().vector_instructions),
        });
        let stores = self.body.nest.stores.iter().map(|store| match store.mode {
            StoreMode::Reduce { op, .. } => (u64::MAX, op.cost().vector_instructions),
            _ => (u64::MAX, self.access(&store.target, true)),
        });
        nodes.chain(stores)
    }

    fn instructions(&self, counts: impl Fn(u64) -> bool) -> usize {
        self.parts().filter(|&(varies, _)| counts(varies)).map(|(_, size)| size).sum()
    }

    /// How often something runs that changes along some axes. It is hoisted out of the loops inside them.
    fn runs(&self, varies: u64) -> usize {
        let extents = &self.body.nest.extents;
        let repeats = |&axis: &usize| varies >> axis & 1 == 1 || (varies >> axis != 0 && extents[axis] > SHORT_AXIS);
        (0..extents.len()).filter(repeats).fold(1, |runs: usize, axis| runs.saturating_mul(self.steps(axis)))
    }

    /// The divider works beside the other units, so it is relieved only until it is no busier than they are.
    fn divisions_by_reciprocal(&self) -> Vec<usize> {
        let (mut divider, mut others, mut candidates) = (0_usize, self.total(), Vec::new());
        for (index, node) in self.body.nodes.iter().enumerate() {
            let Computed::Operation(operation, operands) = node else { continue };
            let divides = operation.kind == Kind::Binary(BinaryOp::Divide);
            let takes_root = matches!(operation.kind, Kind::Unary(UnaryOp::Sqrt | UnaryOp::Rsqrt));
            if operation.operand == ElementType::F64 && (divides || takes_root) {
                let runs = self.runs(self.body.varies[index]);
                divider = divider.saturating_add(runs.saturating_mul(DIVIDER_INSTRUCTIONS));
                others = others.saturating_sub(runs.saturating_mul(operation.kind.cost().vector_instructions - 1));
                if divides && runs / RECIPROCAL_USES >= self.runs(self.body.varies[operands[1].index()]) {
                    candidates.push((index, runs));
                }
            }
        }
        let relieves = |&(_, runs): &(usize, usize)| {
            others = others.saturating_add(runs.saturating_mul(reciprocal::INSTRUCTIONS));
            let gains = divider > others;
            divider = divider.saturating_sub(runs.saturating_mul(DIVIDER_INSTRUCTIONS));
            gains
        };
        candidates.into_iter().take_while(relieves).map(|(index, _)| index).collect()
    }

    fn total(&self) -> usize {
        let totals = self.body.nest.stores.iter().filter_map(|store| {
            let StoreMode::Reduce { op, .. } = store.mode else { return None };
            let levels = if self.body.roles[self.vector] == Role::Reduced { self.lanes.ilog2() as usize } else { 0 };
            let folds = levels * (1 + op.cost().vector_instructions) + levels.min(1);
            Some((self.body.access_axes(&store.target), folds + self.access(&store.target, true)))
        });
        self.parts()
            .chain(totals)
            .fold(0, |sum, (varies, size)| self.runs(varies).saturating_mul(size).saturating_add(sum))
    }
}
