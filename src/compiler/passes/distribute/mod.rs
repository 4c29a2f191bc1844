//! Takes out of a counted loop the work that no later trip waits for, and does it for many trips at once in vectors.
//!
//! That is what a trip makes of its own inputs before it meets the state, such as a logarithm or a random number, and
//! what it makes of the state only to report it. The loop becomes one over chunks of trips, each with three parts: the
//! early work of all its trips, a loop of what remains, and the late work of all its trips.

mod batched;
mod pieces;
mod progression;
mod split;

use rustc_hash::FxHashMap;

use self::batched::Chunk;
pub(in crate::compiler) use self::pieces::cut_batched_loops;
use self::split::{Part, Split};
use crate::Limits;
use crate::compiler::analysis::{Definitions, for_each_instruction};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value, Values};
use crate::tensor::{BinaryOp, Dims, ElementType, Scalar, Shape};

type Result<T> = std::result::Result<T, Diagnostic>;

/// Only so many levels of loops are distributed, since each adds a level and may double the code inside it.
const INNERMOST_LEVELS: usize = 2;

/// By each loop's first result.
type Splits = FxHashMap<Value, Split>;

/// Returns whether anything changed. The function has been simplified, and then needs it again.
pub(in crate::compiler) fn distribute_loops(function: &mut Function, limits: &Limits) -> Result<bool> {
    if limits.admit_nesting(height(&function.body, &|_| true) + INNERMOST_LEVELS).is_err() {
        return Ok(false);
    }
    let (definitions, mut splits) = (Definitions::of(function), Splits::default());
    for_each_instruction(&function.body, &mut |instruction| {
        if let (Op::For { trips }, Some(&result)) = (&instruction.op, instruction.results.first())
            && height(&instruction.regions[0], &Op::is_loop) < INNERMOST_LEVELS
            && let Some(split) = Split::of(function, &definitions, &instruction.regions[0], *trips)
        {
            splits.insert(result, split);
        }
    });
    if !splits.is_empty() {
        Emitter::rewrite(function, |out, body| rewrite_block(out, body, &splits))?;
    }
    Ok(!splits.is_empty())
}

/// How deep the regions of some ops nest in a block.
fn height(block: &Block, counts: &impl Fn(&Op) -> bool) -> usize {
    let within = |Instruction { op, regions, .. }: &Instruction| {
        regions.iter().map(|region| usize::from(counts(op)) + height(region, counts)).max()
    };
    block.instructions.iter().filter_map(within).max().unwrap_or(0)
}

fn rewrite_block(out: &mut Emitter, block: &mut Block, splits: &Splits) -> Result<()> {
    let start = out.open_block();
    for mut instruction in std::mem::take(&mut block.instructions) {
        instruction.regions.iter_mut().try_for_each(|region| rewrite_block(out, region, splits))?;
        match instruction.results.first().and_then(|result| splits.get(result)) {
            Some(split) => rewrite_loop(out, &instruction, split).map_err(|error| error.or_at(&instruction.place))?,
            None => out.keep(instruction),
        }
    }
    block.instructions = out.close_block(start);
    Ok(())
}

fn rewrite_loop(out: &mut Emitter, repeat: &Instruction, split: &Split) -> Result<()> {
    let (body, whole_chunks) = (&repeat.regions[0], split.trips / split.chunk);
    out.place = repeat.place.clone();
    let mut state = counted_loop(out, whole_chunks, &repeat.operands, |out, number, state| {
        let first_trip = out.with_integer(BinaryOp::Multiply, number, split.chunk as i128)?;
        one_chunk(out, body, split, first_trip, state)
    })?;
    if let rest @ 1.. = split.trips % split.chunk {
        state = counted_loop(out, rest, &state, |out, number, state| {
            let trip = out.with_integer(BinaryOp::Add, number, (split.trips - rest) as i128)?;
            let mut names = Names::for_trip(out, body, state, trip);
            body.instructions.iter().for_each(|instruction| names.copy(out, instruction));
            Ok(names.all(&body.results).into_vec())
        })?;
    }
    for (&result, value) in repeat.results.iter().zip(state) {
        let (operands, results) = ([value][..].into(), [result][..].into());
        out.keep(Instruction { op: Op::Reshape, operands, results, regions: Vec::new(), place: repeat.place.clone() });
    }
    Ok(())
}

/// A loop whose body is given the trip's number, as an `i32`, and the state.
fn counted_loop(
    out: &mut Emitter,
    trips: usize,
    state: &[Value],
    body: impl FnOnce(&mut Emitter, Value, &[Value]) -> Result<Vec<Value>>,
) -> Result<Values> {
    let place = out.place.clone();
    let shapes: Vec<Shape> = state.iter().map(|&value| out.shape(value).clone()).collect();
    let parameters = shapes.iter().cloned().chain([Shape::scalar(ElementType::I32)]);
    let body =
        out.block(parameters, |out, parameters| body(out, parameters[state.len()], &parameters[..state.len()]))?;
    out.place = place;
    Ok(out.push(Op::For { trips: trips as u64 }, state, shapes, vec![body]))
}

fn one_chunk(out: &mut Emitter, body: &Block, split: &Split, first_trip: Value, state: &[Value]) -> Result<Vec<Value>> {
    let (mut chunk, place) = (Chunk::new(out, split, first_trip, trip_number(body))?, out.place.clone());
    let of_part = |part| body.instructions.iter().filter(move |instruction| split.part_of(instruction) == Some(part));
    of_part(Part::Early).try_for_each(|instruction| chunk.add(out, instruction))?;

    out.place = place;
    let mut carried = state.to_vec();
    for &value in &split.stacked {
        carried.push(out.splat(Scalar::zero(out.element(value)), &chunk.dims(out, value))?);
    }
    let mut carried = counted_loop(out, split.chunk, &carried, |out, row, carried| {
        let (state, stacks) = carried.split_at(state.len());
        let trip = out.binary(BinaryOp::Add, first_trip, row);
        let mut names = Names::for_trip(out, body, state, trip);
        for instruction in &body.instructions {
            match split.part_of(instruction) {
                Some(Part::Early) if split.fetched.contains(&instruction.results[0]) => {
                    let value = instruction.results[0];
                    let (all, dims) = (chunk.get(out, value)?, out.dims(value));
                    let starts = starts_of_row(out, row, dims.len())?;
                    let one = out.resized(Op::DynamicSlice, &[&[all], &starts[..]].concat(), &one_row(&dims))?;
                    names.0.insert(value, out.reshape(one, &dims)?);
                }
                Some(Part::Output) => {
                    names.0.insert(instruction.results[0], names.get(instruction.operands[0]));
                }
                Some(Part::Late) => {}
                Some(Part::Early) | None => names.copy(out, instruction),
            }
        }
        let mut results = names.all(&body.results).into_vec();
        for (&value, &stack) in split.stacked.iter().zip(stacks) {
            let dims = out.dims(value);
            let (one, starts) = (out.reshape(names.get(value), &one_row(&dims))?, starts_of_row(out, row, dims.len())?);
            results.push(out.retyped(Op::DynamicUpdateSlice, &[&[stack, one], &starts[..]].concat(), out.element(one)));
        }
        Ok(results)
    })?;

    split.stacked.iter().zip(carried.drain(state.len()..)).for_each(|(&value, stack)| chunk.set(value, stack));
    of_part(Part::Late).try_for_each(|instruction| chunk.add(out, instruction))?;
    let outputs: FxHashMap<Value, &Instruction> = of_part(Part::Output).map(|one| (one.results[0], one)).collect();
    let finish = |(result, value)| outputs.get(result).map_or(Ok(value), |update| chunk.write_rows(out, update, value));
    body.results.iter().zip(carried).map(finish).collect()
}

/// The parameter of a counted loop's body that numbers the trips.
fn trip_number(body: &Block) -> Value {
    body.parameters[body.results.len()]
}

fn one_row(dims: &[usize]) -> Dims {
    [&[1], dims].concat().into()
}

/// Where a row starts, whose own rank is given.
fn starts_of_row(out: &mut Emitter, row: Value, rank: usize) -> Result<Values> {
    let zero = out.integer_like(row, 0)?;
    Ok([row].into_iter().chain(std::iter::repeat_n(zero, rank)).collect())
}

/// What a copy of a block calls the original's values. Those from outside keep their names.
struct Names(FxHashMap<Value, Value>);

impl Names {
    /// The names in a copy of a counted loop's body, given its state and the trip's number as an `i32`.
    fn for_trip(out: &mut Emitter, body: &Block, state: &[Value], trip: Value) -> Self {
        let trip = out.convert(trip, out.element(trip_number(body)));
        Self(body.parameters.iter().copied().zip(state.iter().copied().chain([trip])).collect())
    }

    fn get(&self, old: Value) -> Value {
        self.0.get(&old).copied().unwrap_or(old)
    }

    fn all(&self, old: &[Value]) -> Values {
        old.iter().map(|&value| self.get(value)).collect()
    }

    fn fresh(&mut self, out: &mut Emitter, old: &[Value]) -> Values {
        for &value in old {
            self.0.insert(value, out.parameter(out.shape(value).clone()));
        }
        self.all(old)
    }

    fn copy(&mut self, out: &mut Emitter, old: &Instruction) {
        let region = |block: &Block| {
            let (parameters, start) = (self.fresh(out, &block.parameters).into_vec(), out.open_block());
            block.instructions.iter().for_each(|instruction| self.copy(out, instruction));
            Block { parameters, instructions: out.close_block(start), results: self.all(&block.results).into_vec() }
        };
        let regions = old.regions.iter().map(region).collect();
        let (operands, results) = (self.all(&old.operands), self.fresh(out, &old.results));
        out.keep(Instruction { op: old.op.clone(), operands, results, regions, place: old.place.clone() });
    }
}
