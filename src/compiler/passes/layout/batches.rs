//! Stores a batch of small problems with the batch last, so that each lane of a vector holds one problem.
//!
//! `vmap` puts the batch first, which leaves rows of three or four elements to the vectors. Once it is last, slices,
//! joins and gathers within a problem move whole vectors, and a small product needs no sum across lanes.

use rustc_hash::FxHashMap;

use super::gains::{can_move, choose, reorders};
use super::permute::{emit_moved, move_back, move_last, moved_shape};
use crate::compiler::passes::axes::{is_control, operand_axes};
use crate::compiler::passes::dead_code::remove_dead_code;
use crate::compiler::passes::legalize::product_as_reduction;
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value};

type Result<T> = std::result::Result<T, Diagnostic>;

/// Returns whether anything changed.
pub(in crate::compiler) fn put_batches_last(function: &mut Function) -> Result<bool> {
    let axes = choose(function);
    if axes.is_empty() {
        return Ok(false);
    }
    let mut pass = Pass { axes, moved: FxHashMap::default() };
    Emitter::rewrite(function, |out, body| {
        let start = out.open_block();
        body.parameters.iter().try_for_each(|&parameter| pass.copy_in(out, parameter))?;
        pass.instructions(out, body)?;
        body.instructions = out.close_block(start);
        Result::Ok(())
    })?;
    remove_dead_code(function);
    Ok(true)
}

/// Each value of a batch is defined in both orders, and the one that nothing uses is dead code.
struct Pass {
    /// The axis that goes last.
    axes: FxHashMap<Value, usize>,
    /// The value that has it so.
    moved: FxHashMap<Value, Value>,
}

impl Pass {
    fn get(&self, out: &mut Emitter, value: Value, axis: usize) -> Result<Value> {
        match self.moved.get(&value) {
            Some(&moved) if self.axes[&value] == axis => Ok(moved),
            _ => move_last(out, value, axis),
        }
    }

    /// Transposes a value that enters a batch. The barrier has that done once, and not by each of its readers.
    fn copy_in(&mut self, out: &mut Emitter, value: Value) -> Result<()> {
        if let Some(&axis) = self.axes.get(&value).filter(|&&axis| reorders(out.shape(value), axis)) {
            let moved = move_last(out, value, axis)?;
            self.moved.insert(value, out.retyped(Op::Barrier, &[moved], out.element(moved)));
        }
        Ok(())
    }

    fn instructions(&mut self, out: &mut Emitter, block: &mut Block) -> Result<()> {
        for instruction in std::mem::take(&mut block.instructions) {
            out.place = instruction.place.clone();
            if is_control(&instruction.op) {
                self.control(out, instruction)?;
            } else {
                self.instruction(out, instruction)?;
            }
        }
        Ok(())
    }

    fn instruction(&mut self, out: &mut Emitter, mut instruction: Instruction) -> Result<()> {
        let results = instruction.results.clone();
        let through = results.first().and_then(|first| self.axes.get(first)).and_then(|&axis| {
            let axes = operand_axes(out.function(), &instruction, axis)?;
            can_move(out.function(), &instruction, &axes).then_some((axis, axes))
        });
        let Some((axis, axes)) = through else {
            out.keep(instruction);
            return results.iter().try_for_each(|&result| self.copy_in(out, result));
        };
        if let Op::Dot(roles) = &instruction.op {
            let (start, operands) = (out.open_block(), [0, 1].map(|side| instruction.operands[side]));
            product_as_reduction(out, operands, out.shape(results[0]).clone(), roles)?;
            let mut steps = out.close_block(start);
            steps.last_mut().expect("a product ends with its sum").results = results;
            // The terms have the result's axes first, so the batch has the same number in all of them.
            let tensors = steps.iter().map(|step| step.results[0]).filter(|&value| out.shape(value).rank() > 0);
            self.axes.extend(tensors.map(|value| (value, axis)));
            return steps.into_iter().try_for_each(|step| self.instruction(out, step));
        }
        for (operand, &axis) in instruction.operands.iter_mut().zip(&axes) {
            *operand = axis.map_or(Ok(*operand), |axis| self.get(out, *operand, axis))?;
        }
        self.moved.extend(results.into_iter().zip(emit_moved(out, instruction, axis, &axes)?));
        Ok(())
    }

    /// Has a loop carry its state, or a branch give its results, in the new order.
    fn control(&mut self, out: &mut Emitter, mut control: Instruction) -> Result<()> {
        let axes: Vec<Option<usize>> = control.results.iter().map(|result| self.axes.get(result).copied()).collect();
        if control.op.is_loop() {
            self.give(out, &mut control.operands, &axes)?;
        }
        for (position, region) in control.regions.iter_mut().enumerate() {
            let start = out.open_block();
            for (value, axis) in self.receive(out, &mut region.parameters, &axes)? {
                move_back(out, self.moved[&value], axis, value);
            }
            self.instructions(out, region)?;
            if control.op != Op::While || position > 0 {
                self.give(out, &mut region.results, &axes)?;
            }
            region.instructions = out.close_block(start);
        }
        let replaced = self.receive(out, &mut control.results, &axes)?;
        out.place = control.place.clone();
        out.keep(control);
        replaced.into_iter().for_each(|(value, axis)| move_back(out, self.moved[&value], axis, value));
        Ok(())
    }

    fn give(&self, out: &mut Emitter, values: &mut [Value], axes: &[Option<usize>]) -> Result<()> {
        for (value, axis) in values.iter_mut().zip(axes) {
            *value = axis.map_or(Ok(*value), |axis| self.get(out, *value, axis))?;
        }
        Ok(())
    }

    /// Replaces parameters or results by new ones, and returns the old ones with their axes.
    fn receive(
        &mut self,
        out: &mut Emitter,
        values: &mut [Value],
        axes: &[Option<usize>],
    ) -> Result<Vec<(Value, usize)>> {
        let mut replaced = Vec::new();
        for (value, axis) in values.iter_mut().zip(axes).filter_map(|(value, axis)| Some((value, (*axis)?))) {
            let moved = out.parameter(moved_shape(out.shape(*value), axis)?);
            self.moved.insert(*value, moved);
            replaced.push((std::mem::replace(value, moved), axis));
        }
        Ok(replaced)
    }
}
