//! Stores the tensors between convolutions with their channels last, where that is faster.
//!
//! A convolution takes and gives any order of axes, so each group of tensors that element-wise operations, pools and
//! joins connect can have an order of its own.

use rustc_hash::FxHashMap;

use super::permute::{emit_moved, move_last, with_last};
use crate::compiler::analysis::{for_each_use, inverse, is_elementwise};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value};
use crate::ops::ConvolutionDimensions;
use crate::tensor::Shape;

/// With fewer channels, a product's vectors are better filled with pixels.
const MANY_CHANNELS: usize = 16;

// What channels last gains for each element of a tensor, in quarters of the time of a transposing copy.
/// A depthwise kernel needs them so, and would otherwise make that copy itself.
const DEPTHWISE: i64 = 4;
/// Other kernels then read windows in place, and write whole vectors.
const DENSE: i64 = 2;
const FEW_CHANNELS: i64 = -2;
/// The tensor has to be transposed for another instruction, or was transposed by one and no longer need be.
const TRANSPOSED: i64 = -4;
const CANCELLED: i64 = 4;
/// Lowering computes most of what follows a reshape through any order of axes.
const RESHAPED: i64 = -1;

/// Returns whether anything changed.
pub(in crate::compiler) fn put_channels_last(function: &mut Function) -> Result<bool, Diagnostic> {
    Emitter::rewrite(function, rewrite_block)
}

fn rewrite_block(out: &mut Emitter, block: &mut Block) -> Result<bool, Diagnostic> {
    let moved = Groups::of(out, block).map(|groups| groups.moved_axes(out, block)).unwrap_or_default();
    let (start, mut changed) = (out.open_block(), !moved.is_empty());
    for (position, mut instruction) in std::mem::take(&mut block.instructions).into_iter().enumerate() {
        for region in &mut instruction.regions {
            changed |= rewrite_block(out, region)?;
        }
        match moved.get(&position) {
            Some(&axis) => move_axis_last(out, instruction, axis)?,
            None => out.keep(instruction),
        }
    }
    block.instructions = out.close_block(start);
    Ok(changed)
}

/// The operands that have the result's order of axes, if the instruction could have any order.
fn ordered_alike(instruction: &Instruction) -> Option<&[Value]> {
    match instruction.op {
        _ if instruction.results.len() != 1 => None,
        Op::Convolution(_) => Some(&[]),
        Op::Slice { .. } | Op::Pad { .. } | Op::ReduceWindow(_) => Some(&instruction.operands[..1]),
        Op::Concatenate { .. } => Some(&instruction.operands),
        ref op => is_elementwise(op).then_some(&instruction.operands[..]),
    }
}

/// Sets of the instructions of one block, by their positions.
struct Groups {
    definitions: FxHashMap<Value, usize>,
    /// Each leads to an earlier instruction of its group, or to itself. Instructions of a fixed order have none.
    parents: Vec<Option<usize>>,
}

impl Groups {
    /// Returns `None` if there is nothing to choose.
    fn of(out: &Emitter, block: &Block) -> Option<Self> {
        block.instructions.iter().find(|instruction| match &instruction.op {
            Op::Convolution(dimensions) => dimensions.output[1] + 1 < out.shape(instruction.results[0]).rank(),
            _ => false,
        })?;
        let mut groups = Self { definitions: FxHashMap::default(), parents: Vec::new() };
        for (position, instruction) in block.instructions.iter().enumerate() {
            groups.definitions.extend(instruction.results.iter().map(|&result| (result, position)));
            groups.parents.push(ordered_alike(instruction).map(|_| position));
            for &operand in ordered_alike(instruction).unwrap_or_default() {
                if let (Some(theirs), Some(ours)) = (groups.of_value(operand), groups.find(position)) {
                    groups.parents[ours.max(theirs)] = Some(ours.min(theirs));
                }
            }
        }
        Some(groups)
    }

    /// The first instruction of a group.
    fn find(&mut self, mut position: usize) -> Option<usize> {
        while let Some(parent) = self.parents[position].filter(|&parent| parent != position) {
            self.parents[position] = self.parents[parent];
            position = parent;
        }
        self.parents[position]
    }

    fn of_value(&mut self, value: Value) -> Option<usize> {
        self.find(*self.definitions.get(&value)?)
    }

    /// For each instruction whose order should change, the axis of its channels.
    fn moved_axes(mut self, out: &Emitter, block: &Block) -> FxHashMap<usize, usize> {
        // The first convolution that touches a group says which axis has the channels.
        let (mut axes, mut gains) = (FxHashMap::default(), vec![0i64; block.instructions.len()]);
        let mut add = |group: usize, value: Value, each: i64| {
            gains[group] = gains[group].saturating_add(each.saturating_mul(out.shape(value).len() as i64));
        };
        for Instruction { op, operands, results, .. } in &block.instructions {
            let Op::Convolution(dimensions) = op else { continue };
            for (value, roles) in [(operands[0], &dimensions.input), (results[0], &dimensions.output)] {
                let Some(group) = self.of_value(value) else { continue };
                let agrees = *axes.entry(group).or_insert(roles[1]) == roles[1];
                add(group, value, if agrees { gain(dimensions, out.shape(value), roles) } else { TRANSPOSED });
            }
        }
        for (position, instruction) in block.instructions.iter().enumerate() {
            let Some(group) = self.find(position) else {
                for_each_use(instruction, &mut |value| {
                    if let Some((group, &axis)) = self.of_value(value).and_then(|at| Some((at, axes.get(&at)?))) {
                        add(group, value, edge(&instruction.op, &with_last(axis, out.shape(value).rank())));
                    }
                });
                continue;
            };
            let Some(&axis) = axes.get(&group) else { continue };
            for &operand in ordered_alike(instruction).unwrap_or_default() {
                // A slice reads only its own part of a tensor from outside.
                let read = std::cmp::min_by_key(operand, instruction.results[0], |&value| out.shape(value).len());
                let order = inverse(&with_last(axis, out.shape(operand).rank()));
                match self.definitions.get(&operand) {
                    Some(&source) if self.parents[source].is_some() => {}
                    Some(&source) => add(group, read, edge(&block.instructions[source].op, &order)),
                    None => add(group, read, TRANSPOSED),
                }
            }
        }
        for &result in &block.results {
            self.of_value(result).into_iter().for_each(|group| add(group, result, TRANSPOSED));
        }
        let moved = |position: usize| {
            let group = self.find(position).filter(|&group| gains[group] > 0)?;
            Some((position, *axes.get(&group)?))
        };
        (0..block.instructions.len()).filter_map(moved).collect()
    }
}

/// What a convolution gains for each element of its input or its result, which has this shape and these roles.
fn gain(dimensions: &ConvolutionDimensions, shape: &Shape, roles: &[usize]) -> i64 {
    let (channels, groups) = (shape.dims()[roles[1]], dimensions.feature_groups);
    let pixels: usize = shape.dims()[roles[1] + 1..].iter().product();
    match channels / groups {
        _ if pixels <= 1 || channels <= 1 => 0,
        1 => DEPTHWISE,
        each if each >= MANY_CHANNELS.min(pixels) => DENSE,
        _ => FEW_CHANNELS,
    }
}

/// What is gained where a group meets an instruction of a fixed order. A transposition by `cancelled` would vanish.
fn edge(op: &Op, cancelled: &[usize]) -> i64 {
    match op {
        Op::Transpose { permutation } if permutation[..] == *cancelled => CANCELLED,
        Op::Constant(_) | Op::Iota { .. } | Op::Broadcast { .. } | Op::Transpose { .. } | Op::Reduce { .. } => 0,
        // It takes a view with any strides.
        Op::Dot(_) => 0,
        Op::Reshape => RESHAPED,
        _ => TRANSPOSED,
    }
}

fn move_axis_last(out: &mut Emitter, mut instruction: Instruction, axis: usize) -> Result<(), Diagnostic> {
    let axes = vec![Some(axis); ordered_alike(&instruction).map_or(0, <[_]>::len)];
    out.place = instruction.place.clone();
    for operand in &mut instruction.operands[..axes.len()] {
        *operand = move_last(out, *operand, axis)?;
    }
    emit_moved(out, instruction, axis, &axes).map(drop)
}
