//! Gathers independent calls of one maths function on scalars into a single call on a vector.
//!
//! A model of many separate bodies, cells or joints applies `tanh` or `sin` to each by itself. Such a function takes
//! dozens of instructions, so it pays to move the arguments side by side and the results back.

use rustc_hash::FxHashMap;

use crate::compiler::analysis::{for_each_use, is_pure};
use crate::compiler::lower::elementwise_expr;
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value};
use crate::plan::NodeId;
use crate::tensor::ElementType;

/// Fewer calls than this are as fast one by one.
const MIN_CALLS: usize = 8;

/// A longer operand fills a vector by itself.
const MAX_OPERAND_ELEMENTS: usize = 3;

/// Nothing moves across an update of a tensor larger than this, which might then have to be copied.
const MAX_COPIED_ELEMENTS: usize = 64;

pub(in crate::compiler) fn batch_maths(function: &mut Function) -> Result<(), Diagnostic> {
    Emitter::rewrite(function, batch_block)
}

fn batch_block(out: &mut Emitter, block: &mut Block) -> Result<(), Diagnostic> {
    let (mut stretch, start) = (Vec::new(), out.open_block());
    for mut instruction in std::mem::take(&mut block.instructions) {
        let is_control = instruction.op.is_loop() || instruction.op == Op::Case;
        let is_large_update = matches!(instruction.op, Op::DynamicUpdateSlice | Op::Scatter(_))
            && out.shape(instruction.operands[0]).len() > MAX_COPIED_ELEMENTS;
        if !is_control && !is_large_update && is_pure(&instruction) {
            stretch.push(instruction);
            continue;
        }
        if is_control {
            instruction.regions.iter_mut().try_for_each(|region| batch_block(out, region))?;
        }
        batch_stretch(out, std::mem::take(&mut stretch))?;
        out.keep(instruction);
    }
    batch_stretch(out, stretch)?;
    block.instructions = out.close_block(start);
    Ok(())
}

fn is_small_call(out: &Emitter, instruction: &Instruction) -> bool {
    let is_small = |&result: &Value| {
        let shape = out.shape(result);
        matches!(shape.element_type(), ElementType::F32 | ElementType::F64)
            && out.shape(instruction.operands[0]) == shape
            && (1..=MAX_OPERAND_ELEMENTS).contains(&shape.len())
    };
    elementwise_expr(&instruction.op, &[NodeId(0); 3]).is_some_and(|expr| expr.is_maths_function())
        && instruction.results.iter().all(is_small)
}

/// Appends instructions that may run in any order that their data allows, moving only what a batch needs.
fn batch_stretch(out: &mut Emitter, stretch: Vec<Instruction>) -> Result<(), Diagnostic> {
    if stretch.iter().filter(|instruction| is_small_call(out, instruction)).count() < MIN_CALLS {
        stretch.into_iter().for_each(|instruction| out.keep(instruction));
        return Ok(());
    }
    let Batches { needs, mut members, batch_of } = Batches::find(out, &stretch);
    let mut waiting: Vec<_> = stretch.into_iter().map(Some).collect();
    // Each entry is an instruction, and whether what it needs has been appended.
    let mut stack: Vec<_> = (0..waiting.len()).rev().map(|position| (position, false)).collect();
    while let Some((position, is_ready)) = stack.pop() {
        if waiting[position].is_none() {
            continue;
        }
        let batch = batch_of[position].map(|batch| &mut members[batch]).filter(|members| members.len() >= MIN_CALLS);
        if !is_ready {
            stack.push((position, true));
            let together = batch.map_or(std::slice::from_ref(&position), |members| members);
            stack.extend(together.iter().flat_map(|&member| &needs[member]).rev().map(|&needed| (needed, false)));
        } else if let Some(members) = batch {
            let calls: Vec<_> = members.drain(..).filter_map(|member| waiting[member].take()).collect();
            append_batch(out, &calls)?;
        } else if let Some(instruction) = waiting[position].take() {
            out.keep(instruction);
        }
    }
    Ok(())
}

/// Which instructions of a stretch can be batched, by their positions in it.
struct Batches {
    /// The instructions whose results each one uses.
    needs: Vec<Vec<usize>>,
    members: Vec<Vec<usize>>,
    batch_of: Vec<Option<usize>>,
}

impl Batches {
    /// Calls go together if as many calls lie on the longest path to each. So none depends on another of its batch,
    /// and no batches depend on each other in a circle.
    fn find(out: &Emitter, stretch: &[Instruction]) -> Self {
        let mut batches = Self { needs: Vec::new(), members: Vec::new(), batch_of: Vec::new() };
        let (mut definer, mut numbers) = (FxHashMap::default(), FxHashMap::default());
        let mut levels: Vec<usize> = Vec::new();
        for (position, instruction) in stretch.iter().enumerate() {
            let mut needs = Vec::new();
            for_each_use(instruction, &mut |value| needs.extend(definer.get(&value)));
            let level = needs.iter().map(|&needed: &usize| levels[needed]).max().unwrap_or(0);
            let batch = is_small_call(out, instruction).then(|| {
                let key = (level, &instruction.op, out.shape(instruction.results[0]).element_type());
                let batch = *numbers.entry(key).or_insert(batches.members.len());
                batches.members.resize_with(batches.members.len().max(batch + 1), Vec::new);
                batches.members[batch].push(position);
                batch
            });
            levels.push(level + usize::from(batch.is_some()));
            definer.extend(instruction.results.iter().map(|&result| (result, position)));
            batches.needs.push(needs);
            batches.batch_of.push(batch);
        }
        batches
    }
}

/// Appends one call that does the work of `calls`, and defines their results from its own.
fn append_batch(out: &mut Emitter, calls: &[Instruction]) -> Result<(), Diagnostic> {
    out.place = calls[0].place.clone();
    let lengths: Vec<_> = calls.iter().map(|call| out.shape(call.results[0]).len()).collect();
    let total = [lengths.iter().sum()];
    let mut operands = Vec::new();
    for side in 0..calls[0].operands.len() {
        let flat = calls.iter().zip(&lengths).map(|(call, &len)| out.reshape(call.operands[side], &[len]));
        let flat = flat.collect::<Result<Vec<_>, _>>()?;
        operands.push(out.resized(Op::Concatenate { dimension: 0 }, &flat, &total)?);
    }
    let (whole, mut start) = (out.resized(calls[0].op.clone(), &operands, &total)?, 0);
    for (call, len) in calls.iter().zip(lengths) {
        let part = out.narrow(whole, 0, start, len)?;
        out.keep(Instruction { op: Op::Reshape, operands: [part][..].into(), ..call.clone() });
        start += len;
    }
    Ok(())
}
