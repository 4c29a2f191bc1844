//! Walks a block from its last instruction to its first, and hands each to fusion or to the lowering of its op.

use super::builder::PlanBuilder;
use super::fuse::{can_fuse, fuse_or_store};
use super::ops::{control, indexing, library, placement, reduce, sort};
use super::task::{Job, TaskBlock, Transfer};
use crate::compiler::analysis::has_effects;
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Instruction, Op};
use crate::plan::BufferId;

/// Lowers a block whose results go to `destinations`. Its parameters must have their buffers.
pub(super) fn lower_block(
    builder: &mut PlanBuilder,
    block: &Block,
    destinations: &[BufferId],
) -> Result<TaskBlock, Diagnostic> {
    lower_block_ending(builder, block, |builder| {
        block.results.iter().zip(destinations).map(|(&result, &to)| builder.transfer(result, to)).collect()
    })
}

/// Lowers a block. `end` asks for the block's results, and returns the copies that put them in their places.
pub(super) fn lower_block_ending(
    builder: &mut PlanBuilder,
    block: &Block,
    end: impl FnOnce(&mut PlanBuilder) -> Vec<Transfer>,
) -> Result<TaskBlock, Diagnostic> {
    let (tasks, moves) = builder.collect_tasks(|builder| {
        let moves = end(builder);
        for instruction in block.instructions.iter().rev() {
            builder.step_back();
            lower_instruction(builder, instruction).map_err(|error| error.or_at(&instruction.place))?;
        }
        for &parameter in &block.parameters {
            builder.serve_by_loading(parameter);
        }
        Ok(moves)
    })?;
    Ok(TaskBlock { tasks, moves })
}

fn lower_instruction(builder: &mut PlanBuilder, instruction: &Instruction) -> Result<(), Diagnostic> {
    let has_effects = has_effects(instruction);
    if !instruction.results.iter().any(|&result| builder.is_wanted(result)) && !has_effects {
        return Ok(());
    }
    if can_fuse(builder, instruction) {
        fuse_or_store(builder, instruction);
        return Ok(());
    }
    builder.name_origin(instruction);
    let results: Vec<BufferId> = instruction.results.iter().map(|&result| builder.storage(result)).collect();
    let (job, transfers) = lower_stored(builder, instruction, &results)?;
    builder.add_task(job, transfers, has_effects);
    for &result in &instruction.results {
        builder.serve_by_loading(result);
    }
    Ok(())
}

/// Lowers an instruction whose results are always stored.
fn lower_stored(
    builder: &mut PlanBuilder,
    instruction: &Instruction,
    results: &[BufferId],
) -> Result<(Job, Vec<Transfer>), Diagnostic> {
    let nests = match &instruction.op {
        Op::While | Op::For { .. } => return control::lower_loop(builder, instruction, results),
        Op::Case => return control::lower_case(builder, instruction, results),
        Op::Sort { dimension, stable } => return sort::lower_sort(builder, instruction, *dimension, *stable, results),
        Op::DynamicUpdateSlice => indexing::lower_update_slice(builder, instruction, results[0]),
        Op::Scatter(indexing) => indexing::lower_scatter(builder, instruction, indexing, results)?,
        Op::Pad { low, interior } => placement::lower_pad(builder, instruction, low, interior, results[0]),
        Op::Reduce { dimensions } => reduce::lower_reduce(builder, instruction, dimensions, results)?,
        Op::ReduceWindow(window) => reduce::lower_reduce_window(builder, instruction, window, results)?,
        _ => return Ok((Job::Works(vec![library::library_call(builder, instruction)?]), Vec::new())),
    };
    let updates = matches!(instruction.op, Op::DynamicUpdateSlice | Op::Scatter(_));
    let updated = instruction.operands.iter().zip(results).filter(|_| updates);
    // A reader of the old contents has to run first, so it must not need anything that the update stores on the way.
    if updated.clone().any(|(&operand, _)| builder.facts().get(builder.facts().root(operand)).is_read_late) {
        nests.iter().for_each(|&nest| builder.draft(nest).is_closed = true);
    }
    Ok((Job::Nests(nests), updated.map(|(&operand, &result)| builder.transfer(operand, result)).collect()))
}
