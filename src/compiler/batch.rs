//! Gathers independent calls of one maths function on scalars into a single call on a vector.
//!
//! A model of many separate bodies, cells or joints applies `tanh` or `sin` to each by itself. Such a function takes
//! dozens of instructions, so it pays to move the arguments side by side and the results back.

use rustc_hash::FxHashMap;

use super::analysis::{for_each_use, is_pure};
use super::emit::{Appender, Emit};
use super::lower::elementwise_expr;
use crate::ir::{Block, Function, Instruction, Op, Value};
use crate::plan::{Diagnostic, NodeId};
use crate::tensor::ElementType;

/// Fewer calls than this are as fast one by one.
const MIN_CALLS: usize = 8;

/// A longer operand fills a vector by itself.
const MAX_OPERAND_ELEMENTS: usize = 3;

/// Nothing moves across an update of a tensor larger than this, which might then have to be copied.
const MAX_COPIED_ELEMENTS: usize = 64;

pub(super) fn batch_maths(function: &mut Function) -> Result<(), Diagnostic> {
    let mut body = std::mem::take(&mut function.body);
    batch_block(function, &mut body)?;
    function.body = body;
    Ok(())
}

fn batch_block(function: &mut Function, block: &mut Block) -> Result<(), Diagnostic> {
    let mut stretch = Vec::new();
    for mut instruction in std::mem::take(&mut block.instructions) {
        let is_control = matches!(instruction.op, Op::While | Op::Case);
        let is_large_update = matches!(instruction.op, Op::DynamicUpdateSlice | Op::Scatter(_))
            && function.shape(instruction.operands[0]).len() > MAX_COPIED_ELEMENTS;
        if !is_control && !is_large_update && is_pure(&instruction) {
            stretch.push(instruction);
            continue;
        }
        if is_control {
            instruction.regions.iter_mut().try_for_each(|region| batch_block(function, region))?;
        }
        batch_stretch(function, std::mem::take(&mut stretch), &mut block.instructions)?;
        block.instructions.push(instruction);
    }
    batch_stretch(function, stretch, &mut block.instructions)
}

fn is_small_call(function: &Function, instruction: &Instruction) -> bool {
    let is_small = |&result: &Value| {
        let shape = function.shape(result);
        matches!(shape.element_type(), ElementType::F32 | ElementType::F64)
            && function.shape(instruction.operands[0]) == shape
            && (1..=MAX_OPERAND_ELEMENTS).contains(&shape.len())
    };
    elementwise_expr(&instruction.op, &[NodeId(0); 3]).is_some_and(|expr| expr.is_maths_function())
        && instruction.results.iter().all(is_small)
}

/// Appends instructions that may run in any order that their data allows, moving only what a batch needs.
fn batch_stretch(
    function: &mut Function,
    stretch: Vec<Instruction>,
    output: &mut Vec<Instruction>,
) -> Result<(), Diagnostic> {
    if stretch.iter().filter(|instruction| is_small_call(function, instruction)).count() < MIN_CALLS {
        output.extend(stretch);
        return Ok(());
    }
    let Batches { needs, mut members, batch_of } = Batches::find(function, &stretch);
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
            let place = calls[0].place.clone();
            append_batch(&mut Appender { function, instructions: output, place }, &calls)?;
        } else {
            output.extend(waiting[position].take());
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
    fn find(function: &Function, stretch: &[Instruction]) -> Self {
        let mut batches = Self { needs: Vec::new(), members: Vec::new(), batch_of: Vec::new() };
        let (mut definer, mut numbers) = (FxHashMap::default(), FxHashMap::default());
        let mut levels: Vec<usize> = Vec::new();
        for (position, instruction) in stretch.iter().enumerate() {
            let mut needs = Vec::new();
            for_each_use(instruction, &mut |value| needs.extend(definer.get(&value)));
            let level = needs.iter().map(|&needed: &usize| levels[needed]).max().unwrap_or(0);
            let batch = is_small_call(function, instruction).then(|| {
                let key = (level, &instruction.op, function.shape(instruction.results[0]).element_type());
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
fn append_batch(appender: &mut Appender, calls: &[Instruction]) -> Result<(), Diagnostic> {
    let lengths: Vec<_> = calls.iter().map(|call| appender.shape(call.results[0]).len()).collect();
    let total = [lengths.iter().sum()];
    let mut operands = Vec::new();
    for side in 0..calls[0].operands.len() {
        let flat = calls.iter().zip(&lengths).map(|(call, &len)| appender.reshape(call.operands[side], &[len]));
        let flat = flat.collect::<Result<Vec<_>, _>>()?;
        operands.push(appender.rearrange(Op::Concatenate { dimension: 0 }, &flat, &total)?);
    }
    let (whole, mut start) = (appender.rearrange(calls[0].op.clone(), &operands, &total)?, 0);
    for (call, len) in calls.iter().zip(lengths) {
        let part = appender.slice(whole, [start][..].into(), &[len])?;
        appender.instructions.push(Instruction { op: Op::Reshape, operands: [part][..].into(), ..call.clone() });
        start += len;
    }
    Ok(())
}
