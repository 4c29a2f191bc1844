//! Decides which batches are better stored last.
//!
//! Gains and costs are for each element, in quarters of the time of a transposing copy.

use rustc_hash::FxHashMap;

use crate::compiler::analysis::{count_uses, is_elementwise};
use crate::compiler::passes::axes::{
    Batch, Batches, OperandAxes, is_control, long_axes, operand_axes, passed_on, trips_of,
};
use crate::ir::{Block, Function, Instruction, Op, Value};
use crate::tensor::{ElementType, Shape};

const TRANSPOSITION: f64 = 4.0;

/// Each lane has an address of its own.
const SCATTERED: f64 = 6.0;

/// What a product's kernel spends on each matrix of a batch before it multiplies anything.
const PER_MATRIX: f64 = 64.0;

/// A product with more multiplications for each element that it reads or writes needs the kernel's tiles of registers.
const MOST_REUSE: usize = 12;

/// What is lost where vectors run along rows of this length.
fn waste(row: usize) -> f64 {
    match row {
        0..4 => SCATTERED,
        4..8 => 4.0,
        8..16 => 2.0,
        16..32 => 1.0,
        _ => 0.0,
    }
}

/// The last axis that is longer than 1.
fn inner_axis(shape: &Shape) -> Option<usize> {
    shape.dims().iter().rposition(|&len| len > 1)
}

fn waste_in(shape: &Shape) -> f64 {
    inner_axis(shape).map_or(0.0, |axis| waste(shape.dims()[axis]))
}

/// Whether moving an axis to the end changes the order of the elements.
pub(super) fn reorders(shape: &Shape, axis: usize) -> bool {
    inner_axis(shape) != Some(axis)
}

fn multiplications(function: &Function, dot: &Instruction) -> usize {
    let depth = if let Op::Dot(roles) = &dot.op { roles.depth(function.shape(dot.operands[0])) } else { 0 };
    function.shape(dot.results[0]).len().saturating_mul(depth)
}

/// Whether an instruction becomes a nest, which can have its axes in any order. The other kernels want whole rows.
pub(super) fn can_move(function: &Function, instruction: &Instruction, axes: &OperandAxes) -> bool {
    match instruction.op {
        Op::Sort { .. } | Op::Library(_) => false,
        Op::Dot(_) => {
            let result = function.shape(instruction.results[0]);
            let (element, operands) =
                (result.element_type(), instruction.operands.iter().map(|&it| function.shape(it)));
            let batched = operands.clone().zip(axes).filter(|(_, axis)| axis.is_some()).map(|(shape, _)| shape.len());
            (element.is_integer() || matches!(element, ElementType::F32 | ElementType::F64))
                && operands.clone().all(|shape| shape.element_type() == element)
                && multiplications(function, instruction) / MOST_REUSE
                    <= batched.fold(result.len(), usize::saturating_add)
        }
        _ => true,
    }
}

/// What one instruction gains if this axis of its results is last.
fn gain(function: &Function, instruction: &Instruction, axis: usize, axes: &OperandAxes) -> f64 {
    let Instruction { op, operands, results, .. } = instruction;
    let (result, operand) = (function.shape(results[0]), |at: usize| function.shape(operands[at]));
    let in_lanes = waste(result.dims()[axis]);
    let indexed = |at: usize| if axes[at].is_some() { SCATTERED } else { in_lanes };
    let (elements, before, after) = match op {
        // By themselves these run along all of a tensor as if it were one row.
        _ if is_elementwise(op) => return 0.0,
        Op::Reshape | Op::Bitcast => return 0.0,
        Op::Dot(roles) => {
            let larger = std::cmp::max_by_key(operand(0), operand(1), |shape| shape.len());
            let matrices: f64 = result.dims()[..roles.lhs_batch.len()].iter().map(|&len| len as f64).product();
            let count = multiplications(function, instruction);
            // A kernel that uses each element several times packs its operands, and runs along the rows of the result.
            let in_kernel = if count > larger.len() { waste_in(result) } else { waste_in(larger) };
            // A nest loads both factors of each multiplication, which the kernel does not.
            let each = (in_kernel - in_lanes - 1.0) / 2.0;
            return matrices * PER_MATRIX + count as f64 * each;
        }
        Op::Transpose { permutation } if inner_axis(result).map(|at| permutation[at]) != inner_axis(operand(0)) => {
            (result, TRANSPOSITION, in_lanes)
        }
        Op::Slice { .. } | Op::DynamicSlice => (result, waste_in(operand(0)), in_lanes),
        Op::Reduce { .. } | Op::ReduceWindow(_) => (operand(0), waste_in(operand(0)), in_lanes),
        Op::DynamicUpdateSlice => (operand(1), waste_in(result), in_lanes),
        Op::Gather(_) if axes[1].is_some() && !reorders(result, axis) => return 0.0,
        Op::Gather(_) => (result, waste_in(result), indexed(1)),
        Op::Scatter(_) => (operand(results.len() + 1), waste_in(operand(results.len() + 1)), indexed(results.len())),
        _ => (result, waste_in(result), in_lanes),
    };
    elements.len() as f64 * (before - after)
}

/// What is known of one axis of a value.
#[derive(Clone, Copy, Default)]
struct Role {
    /// Whether the value's definition can give it with this axis last.
    is_made_last: bool,
    /// How many of its uses can take it so.
    uses: usize,
}

struct Survey<'f> {
    function: &'f Function,
    batches: Batches,
    gains: FxHashMap<Batch, f64>,
    roles: FxHashMap<(Value, usize), Role>,
    /// By value: about how often a run defines it.
    repeats: Vec<f64>,
}

impl Survey<'_> {
    fn block(&mut self, block: &Block, repeats: f64) {
        let function = self.function;
        block.parameters.iter().for_each(|parameter| self.repeats[parameter.index()] = repeats);
        for instruction @ Instruction { op, operands, results, regions, .. } in &block.instructions {
            results.iter().for_each(|result| self.repeats[result.index()] = repeats);
            if is_control(op) {
                regions.iter().for_each(|region| self.block(region, repeats * trips_of(op)));
                for (at, &result) in results.iter().enumerate() {
                    for axis in long_axes(function, result) {
                        let [given, made] = passed_on(instruction, at);
                        self.note(given.into_iter().map(|value| (value, axis)), &made, axis);
                    }
                }
                continue;
            }
            for axis in results.first().into_iter().flat_map(|&first| long_axes(function, first)) {
                if let Some(axes) = operand_axes(function, instruction, axis)
                    && can_move(function, instruction, &axes)
                {
                    *self.gains.entry(self.batches.at(results[0], axis)).or_default() +=
                        repeats * gain(function, instruction, axis, &axes);
                    let given = operands.iter().zip(axes).filter_map(|(&operand, axis)| Some((operand, axis?)));
                    self.note(given, results, axis);
                }
            }
        }
    }

    fn note(&mut self, given: impl Iterator<Item = (Value, usize)>, made: &[Value], axis: usize) {
        given.for_each(|used| self.roles.entry(used).or_default().uses += 1);
        made.iter().for_each(|&value| self.roles.entry((value, axis)).or_default().is_made_last = true);
    }
}

/// The values of a batch, each with its axis.
#[derive(Default)]
struct Members {
    axes: Vec<(Value, usize)>,
    /// What the transpositions at its edges cost.
    cost: f64,
}

/// For each value that belongs to a batch that is better last: its axis.
pub(super) fn choose(function: &Function) -> FxHashMap<Value, usize> {
    let batches = Batches::of(function, |instruction, axes| can_move(function, instruction, axes));
    let repeats = vec![1.0; function.values.len()];
    let mut survey = Survey { function, batches, gains: FxHashMap::default(), roles: FxHashMap::default(), repeats };
    survey.block(&function.body, 1.0);
    let Survey { batches, gains, roles, repeats, .. } = survey;

    let (uses, mut members) = (count_uses(function), FxHashMap::<Batch, Members>::default());
    for ((value, axis), role) in roles {
        let (batch, shape) = (batches.at(value, axis), function.shape(value));
        let members = members.entry(batch).or_default();
        members.axes.push((value, axis));
        if batches.axes_in(value, batch).count() > 1 {
            // Its problems meet in pairs, so they are not independent.
            members.cost = f64::INFINITY;
        } else if reorders(shape, axis) && (!role.is_made_last || role.uses < uses[value.index()]) {
            members.cost += TRANSPOSITION * shape.len() as f64 * repeats[value.index()];
        }
    }
    let net = |(batch, members): (Batch, Members)| Some((gains.get(&batch)? - members.cost, batch, members.axes));
    let mut best: Vec<_> =
        members.into_iter().filter_map(net).filter(|(net, _, axes)| *net > 0.0 && axes.len() > 1).collect();
    best.sort_by(|one, other| other.0.total_cmp(&one.0).then(other.1.cmp(&one.1)));

    let mut chosen = FxHashMap::default();
    for (_, _, axes) in best {
        if !axes.iter().any(|(value, _)| chosen.contains_key(value)) {
            chosen.extend(axes);
        }
    }
    chosen
}
