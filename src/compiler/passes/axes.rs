//! Follows axes through instructions, for the passes that move a batch or cut it into pieces.

use smallvec::{SmallVec, smallvec};

use crate::compiler::analysis::{Definitions, for_each_instruction, is_elementwise};
use crate::ir::{Function, Indexing, Instruction, Op, Value};
use crate::ops::{LibraryOp, WindowDimension};
use crate::plan::ASSUMED_TRIPS;
use crate::tensor::Dims;

/// A shorter axis fills no vector of the widest kind.
pub(super) const LEAST_BATCH: usize = 16;

/// An axis of each operand, or `None` for one that is the same all along the result's.
pub(super) type OperandAxes = SmallVec<[Option<usize>; 4]>;

/// The axes of a tensor that are in none of the lists.
fn others<const N: usize>(rank: usize, lists: [&[usize]; N]) -> Dims {
    (0..rank).filter(|axis| !lists.iter().any(|list| list.contains(axis))).collect()
}

fn position(list: &[usize], axis: usize) -> Option<usize> {
    list.iter().position(|&listed| listed == axis)
}

/// The operands' axes that run beside an axis of the results, if each position along it is computed by the same rule
/// from that position of the operands alone. Loops and branches have none: [`passed_on`] describes them.
pub(super) fn operand_axes(function: &Function, instruction: &Instruction, axis: usize) -> Option<OperandAxes> {
    let Instruction { op, operands, results, .. } = instruction;
    let (result, dims) = (function.shape(*results.first()?).dims(), |at: usize| function.shape(operands[at]).dims());
    let leading = |count: usize, axis: usize| (0..operands.len()).map(|at| (at < count).then_some(axis)).collect();
    let is_whole = |at: usize| dims(at)[axis] == result[axis];
    let all = || leading(operands.len(), axis);
    match op {
        Op::Broadcast { dimensions } => {
            Some(smallvec![position(dimensions, axis).filter(|&from| dims(0)[from] == result[axis])])
        }
        Op::Reshape => {
            let before = |dims: &[usize], axis: usize| dims[..axis].iter().fold(1, |a: usize, &b| a.saturating_mul(b));
            let matches =
                |&from: &usize| dims(0)[from] == result[axis] && before(dims(0), from) == before(result, axis);
            Some(leading(1, (0..dims(0).len()).find(matches)?))
        }
        Op::Transpose { permutation } => Some(leading(1, permutation[axis])),
        Op::Reverse { dimensions } => (!dimensions.contains(&axis)).then(all),
        Op::Bitcast => (dims(0) == result).then(all),
        Op::Slice { .. } | Op::DynamicSlice => is_whole(0).then(|| leading(1, axis)),
        Op::DynamicUpdateSlice => is_whole(1).then(|| leading(2, axis)),
        Op::Pad { low, interior } => (is_whole(0) && low[axis] == 0 && interior[axis] == 0).then(|| leading(1, axis)),
        Op::Concatenate { dimension } | Op::Sort { dimension, .. } => (*dimension != axis).then(all),
        Op::Reduce { dimensions } => Some(leading(results.len(), others(dims(0).len(), [dimensions])[axis])),
        Op::ReduceWindow(window) => {
            let is_plain =
                matches!(window[axis], WindowDimension { size: 1, stride: 1, padding: (0, 0), input_dilation: 1, .. });
            is_plain.then(|| leading(results.len(), axis))
        }
        Op::Dot(dot) => Some(match axis.checked_sub(dot.lhs_batch.len()) {
            None => smallvec![Some(dot.lhs_batch[axis]), Some(dot.rhs_batch[axis])],
            Some(free) => {
                let left = others(dims(0).len(), [&dot.lhs_batch, &dot.lhs_contracting]);
                let right = others(dims(1).len(), [&dot.rhs_batch, &dot.rhs_contracting]);
                smallvec![left.get(free).copied(), free.checked_sub(left.len()).map(|free| right[free])]
            }
        }),
        Op::Gather(gather) => {
            let indexing = &gather.indexing;
            if let Some(window) = position(&indexing.window_dims, axis) {
                let from = windowed(indexing, dims(0).len())[window];
                let is_whole = dims(0)[from] == result[axis] && !indexing.index_map.contains(&from);
                return is_whole.then(|| leading(1, from));
            }
            let place = position(&others(result.len(), [&indexing.window_dims]), axis)?;
            let of_indices = place + usize::from(place >= indexing.index_vector_dim);
            let pair = position(&indexing.indices_batching_dims, of_indices);
            Some(smallvec![pair.map(|pair| indexing.operand_batching_dims[pair]), Some(of_indices)])
        }
        Op::Scatter(indexing) => {
            let updates = dims(results.len() + 1);
            let (of_indices, of_updates) = match position(&indexing.operand_batching_dims, axis) {
                Some(pair) => {
                    let of_indices = indexing.indices_batching_dims[pair];
                    let place = of_indices - usize::from(of_indices > indexing.index_vector_dim);
                    (Some(of_indices), others(updates.len(), [&indexing.window_dims])[place])
                }
                None => (None, indexing.window_dims[position(&windowed(indexing, result.len()), axis)?]),
            };
            let mut axes: OperandAxes = leading(results.len(), axis);
            axes[results.len()] = of_indices;
            axes[results.len() + 1..].fill(Some(of_updates));
            (updates[of_updates] == result[axis] && !indexing.index_map.contains(&axis)).then_some(axes)
        }
        Op::Library(op) => {
            let own = match op {
                LibraryOp::TopK => 1,
                LibraryOp::Fft { lengths, .. } => lengths.len(),
                LibraryOp::Linalg(_) | LibraryOp::SparseProduct => 2,
                LibraryOp::PackedDot => return None,
            };
            (0..operands.len()).any(|at| axis + own < dims(at).len()).then(all)
        }
        op => is_elementwise(op).then(all),
    }
}

/// The axes of a gather's or a scatter's operand that its windows run along.
fn windowed(indexing: &Indexing, rank: usize) -> Dims {
    others(rank, [&indexing.collapsed_dims, &indexing.operand_batching_dims])
}

pub(super) fn is_control(op: &Op) -> bool {
    op.is_loop() || *op == Op::Case
}

/// About how often an instruction runs one of its regions.
pub(super) fn trips_of(op: &Op) -> f64 {
    match *op {
        Op::For { trips } => trips as f64,
        Op::While => ASSUMED_TRIPS as f64,
        _ => 1.0,
    }
}

/// For one result of a loop or a branch: the values that are given for it, and those that then stand for it.
pub(super) fn passed_on(control: &Instruction, at: usize) -> [SmallVec<[Value; 4]>; 2] {
    let Instruction { op, operands, results, regions, .. } = control;
    match &regions[..] {
        [.., body] if op.is_loop() => [
            smallvec![operands[at], body.results[at]],
            regions.iter().map(|region| region.parameters[at]).chain([results[at]]).collect(),
        ],
        branches => [branches.iter().map(|branch| branch.results[at]).collect(), smallvec![results[at]]],
    }
}

/// Names a set of axes that run beside one another, such as all those that one `vmap` added.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Batch(usize);

/// The batch that each axis of each value belongs to. One that runs beside no other is a batch by itself.
pub(super) struct Batches {
    /// By value, and one more: the number of its first axis.
    firsts: Vec<usize>,
    /// By axis: an earlier one of its batch, or itself.
    parents: Vec<usize>,
}

impl Batches {
    /// Follows axes through loops and branches, and through another instruction where `follows` says so.
    pub(super) fn of(function: &Function, follows: impl Fn(&Instruction, &OperandAxes) -> bool) -> Self {
        let mut firsts = vec![0];
        function.values.iter().for_each(|shape| firsts.push(firsts[firsts.len() - 1] + shape.rank()));
        let mut batches = Self { parents: (0..firsts[function.values.len()]).collect(), firsts };
        let definitions = Definitions::of(function);
        // Equal constants and broadcasts are shared between batches that have nothing else in common.
        let mut join = |one: (Value, usize), other: (Value, usize)| {
            if ![one, other].into_iter().any(|(value, axis)| is_made_anyhow(function, &definitions, value, axis)) {
                batches.join(one, other);
            }
        };
        for_each_instruction(&function.body, &mut |instruction| {
            let Instruction { op, operands, results, .. } = instruction;
            if is_control(op) {
                for (at, &result) in results.iter().enumerate() {
                    for axis in long_axes(function, result) {
                        let values = passed_on(instruction, at).into_iter().flatten();
                        values.for_each(|value| join((result, axis), (value, axis)));
                    }
                }
                return;
            }
            for axis in results.first().into_iter().flat_map(|&first| long_axes(function, first)) {
                let Some(axes) = operand_axes(function, instruction, axis).filter(|axes| follows(instruction, axes))
                else {
                    continue;
                };
                let given = operands.iter().zip(axes).filter_map(|(&operand, axis)| Some((operand, axis?)));
                let made = results[1..].iter().map(|&result| (result, axis));
                given.chain(made).for_each(|other| join((results[0], axis), other));
            }
        });
        // Each parent is earlier, so it leads to the first of its batch by the time that it is read.
        (0..batches.parents.len()).for_each(|axis| batches.parents[axis] = batches.parents[batches.parents[axis]]);
        batches
    }

    fn join(&mut self, one: (Value, usize), other: (Value, usize)) {
        let [one, other] = [one, other].map(|(value, axis)| {
            let mut at = self.firsts[value.index()] + axis;
            while self.parents[at] != at {
                self.parents[at] = self.parents[self.parents[at]];
                at = self.parents[at];
            }
            at
        });
        self.parents[one.max(other)] = one.min(other);
    }

    pub(super) fn at(&self, value: Value, axis: usize) -> Batch {
        Batch(self.parents[self.firsts[value.index()] + axis])
    }

    /// The axes of a value that belong to a batch.
    pub(super) fn axes_in(&self, value: Value, batch: Batch) -> impl Iterator<Item = usize> {
        let rank = self.firsts[value.index() + 1] - self.firsts[value.index()];
        (0..rank).filter(move |&axis| self.at(value, axis) == batch)
    }
}

/// The axes of a value that are long enough to be a batch.
pub(super) fn long_axes(function: &Function, value: Value) -> impl Iterator<Item = usize> {
    let shape = function.shape(value);
    (0..shape.rank()).filter(|&axis| shape.dims()[axis] >= LEAST_BATCH && !shape.is_empty())
}

/// Whether a value costs the same wherever this axis of it stands, as it is made from nothing that has the axis.
fn is_made_anyhow(function: &Function, definitions: &Definitions, value: Value, axis: usize) -> bool {
    definitions.get(value).is_some_and(|definition| match definition.op {
        Op::Constant(_) | Op::Iota { .. } => true,
        Op::Broadcast { .. } => operand_axes(function, definition, axis).is_some_and(|axes| axes[0].is_none()),
        _ => false,
    })
}
