//! Cuts a loop over a batch of independent problems into a few loops over parts of the batch.
//!
//! The steps of such a loop are each too short to share, so it would run on one thread. The pieces meet only at the end.

use rustc_hash::FxHashMap;

use super::Result;
use crate::compiler::analysis::{Definitions, for_each_instruction, is_pure, is_view};
use crate::compiler::lower::elementwise_expr;
use crate::compiler::passes::axes::{Batch, Batches, LEAST_BATCH, is_control, long_axes, operand_axes, trips_of};
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value, Values};
use crate::plan::NodeId;
use crate::tensor::{BinaryOp, Dims, Shape};
use crate::{Limit, Limits};

/// Each piece is a copy of the loop's code. A plan is the same for any number of threads.
const MOST_PIECES: usize = 8;

/// All the pieces of a loop together have no more instructions, which bounds the time to compile them.
const MOST_INSTRUCTIONS: usize = 16_000;

/// Work is counted in scalar instructions. This much takes some tens of microseconds in vectors, which pays for a thread.
const LEAST_WORK: f64 = 1e6;

/// The average instruction of a piece does this much each time, or starting its nest would take longer than running it.
const LEAST_WORK_EACH: f64 = 64.0;

/// Every piece repeats the work that is outside the batch, so that must be no more than this part of a piece's.
const MOST_REPEATED: f64 = 0.1;

/// The steps that use a larger tensor keep every thread busy by themselves.
const MOST_BYTES: usize = 256 << 10;

/// Returns whether anything changed.
pub(in crate::compiler) fn cut_batched_loops(function: &mut Function, limits: &Limits) -> Result<bool> {
    let is_candidate = |repeat: &Instruction| {
        repeat.op.is_loop() && repeat.results.iter().any(|&result| long_axes(function, result).next().is_some())
    };
    let mut has_candidates = false;
    for_each_instruction(&function.body, &mut |instruction| has_candidates |= is_candidate(instruction));
    if !has_candidates {
        return Ok(false);
    }
    let (batches, mut room) = (Batches::of(function, |_, _| true), limits.get(Limit::Operations) as usize);
    for_each_instruction(&function.body, &mut |instruction| room = room.saturating_sub(instruction.weight()));
    let (definitions, cuts) = (Definitions::of(function), FxHashMap::default());
    let mut search = Search { function, definitions, batches: &batches, room, cuts };
    search.block(&function.body);
    let cuts = search.cuts;
    if !cuts.is_empty() {
        Emitter::rewrite(function, |out, body| rewrite_block(out, body, &batches, &cuts))?;
    }
    Ok(!cuts.is_empty())
}

#[derive(Clone, Copy)]
struct Cut {
    batch: Batch,
    len: usize,
    /// How many problems a piece has, but for the last.
    step: usize,
}

struct Search<'a> {
    function: &'a Function,
    definitions: Definitions<'a>,
    batches: &'a Batches,
    /// What the limit on operations still allows.
    room: usize,
    /// By each loop's first result.
    cuts: FxHashMap<Value, Cut>,
}

impl Search<'_> {
    /// Finds the outermost loops that are worth cutting.
    fn block(&mut self, block: &Block) {
        for control in block.instructions.iter().filter(|instruction| is_control(&instruction.op)) {
            match self.cut_of(control) {
                Some(cut) => drop(self.cuts.insert(control.results[0], cut)),
                None => control.regions.iter().for_each(|region| self.block(region)),
            }
        }
    }

    /// Tries the axes of the largest part of a loop's state.
    fn cut_of(&mut self, repeat: &Instruction) -> Option<Cut> {
        let (function, definitions, batches) = (self.function, &self.definitions, self.batches);
        let len = |value: &&Value| function.shape(**value).len();
        let &state = repeat.results.iter().max_by_key(len).filter(|_| repeat.op.is_loop())?;
        // The state is copied apart and together again, even if the loop updates only a few slices of it.
        let outside: f64 = repeat.results.iter().map(|result| 2.0 * len(&result) as f64).sum();
        long_axes(function, state).find_map(|axis| {
            let batch = batches.at(state, axis);
            let mut tally = Tally { function, definitions, batches, batch, inside: 0.0, outside, runs: 0.0, weight: 0 };
            tally.add(repeat, 1.0)?;
            tally.cut(function.shape(state).dims()[axis], &mut self.room)
        })
    }
}

/// What a loop does inside a batch and outside it.
struct Tally<'a> {
    function: &'a Function,
    definitions: &'a Definitions<'a>,
    batches: &'a Batches,
    batch: Batch,
    inside: f64,
    outside: f64,
    /// How many instructions with work to do are run, and how much all of them count against the limit.
    runs: f64,
    weight: usize,
}

impl Tally<'_> {
    /// The value's axis in the batch, if it has one. It fails if there are several.
    fn axis_of(&self, value: Value) -> Option<Option<usize>> {
        let mut axes = self.batches.axes_in(value, self.batch);
        Some(axes.next()).filter(|_| axes.next().is_none())
    }

    /// Fails if the instruction lets one problem see another, or is large enough for threads as it is.
    fn add(&mut self, instruction: &Instruction, repeats: f64) -> Option<()> {
        let (function, Instruction { op, operands, results, regions, .. }) = (self.function, instruction);
        self.weight += instruction.weight();
        if is_control(op) {
            results.iter().try_for_each(|&result| self.axis_of(result).map(drop))?;
            let mut nested = regions.iter().flat_map(|region| &region.instructions);
            return nested.try_for_each(|nested| self.add(nested, repeats * trips_of(op)));
        }
        let axis = self.axis_of(*results.first().filter(|_| is_pure(instruction))?)?;
        let axes = axis.map_or(Some(Default::default()), |axis| operand_axes(function, instruction, axis))?;
        for (at, &operand) in operands.iter().enumerate() {
            self.axis_of(operand).filter(|&own| own.is_none() || own == axes.get(at).copied().flatten())?;
        }
        for &result in results {
            self.axis_of(result).filter(|&own| own == axis)?;
        }
        if is_view(op) || operands.is_empty() {
            return Some(());
        }
        let touched = match op {
            Op::DynamicUpdateSlice => &operands[1..2],
            Op::Scatter(_) => &operands[results.len()..],
            Op::DynamicSlice | Op::Gather(_) => &results[..],
            _ => &operands[..],
        };
        let largest = touched.iter().map(|&value| function.shape(value)).max_by_key(|shape| shape.len())?;
        let each = elementwise_expr(op, &[NodeId(0); 3]).map_or(1, |expr| expr.instructions());
        let work = repeats * largest.len() as f64 * each as f64;
        *(if axis.is_some() { &mut self.inside } else { &mut self.outside }) += work;
        self.runs += repeats;
        // A product's terms are never stored.
        let is_spread = |&operand: &Value| {
            matches!(self.definitions.get(operand), Some(Instruction { op: Op::Broadcast { .. }, .. }))
        };
        let stored = match op {
            Op::Binary(BinaryOp::Multiply) if operands.iter().any(is_spread) => 0,
            Op::Reduce { .. } => function.shape(results[0]).byte_len(),
            _ => largest.byte_len(),
        };
        (stored <= MOST_BYTES).then_some(())
    }

    fn cut(&self, len: usize, room: &mut usize) -> Option<Cut> {
        let least = LEAST_WORK.max(self.runs * LEAST_WORK_EACH).max(self.outside / MOST_REPEATED);
        let most =
            ((self.inside / least) as usize).min(len / LEAST_BATCH).min(MOST_INSTRUCTIONS.min(*room) / self.weight);
        // A power of two is shared evenly by the usual numbers of threads.
        let pieces = 1 << most.min(MOST_PIECES).checked_ilog2().filter(|&power| power > 0)?;
        *room -= pieces * self.weight;
        Some(Cut { batch: self.batch, len, step: len.div_ceil(pieces).next_multiple_of(LEAST_BATCH) })
    }
}

fn rewrite_block(out: &mut Emitter, block: &mut Block, batches: &Batches, cuts: &FxHashMap<Value, Cut>) -> Result<()> {
    let start = out.open_block();
    for mut instruction in std::mem::take(&mut block.instructions) {
        if let Some(&cut) = instruction.results.first().and_then(|first| cuts.get(first)) {
            in_pieces(out, &instruction, batches, cut)?;
        } else {
            instruction.regions.iter_mut().try_for_each(|region| rewrite_block(out, region, batches, cuts))?;
            out.keep(instruction);
        }
    }
    block.instructions = out.close_block(start);
    Ok(())
}

fn in_pieces(out: &mut Emitter, repeat: &Instruction, batches: &Batches, Cut { batch, len, step }: Cut) -> Result<()> {
    let mut pieces = Vec::new();
    for start in (0..len).step_by(step) {
        let mut piece = Piece { batches, batch, start, len: step.min(len - start), names: FxHashMap::default() };
        pieces.push(piece.copy(out, repeat)?);
    }
    for (at, &result) in repeat.results.iter().enumerate() {
        let (op, operands) = match batches.axes_in(result, batch).next() {
            Some(dimension) => (Op::Concatenate { dimension }, pieces.iter().map(|piece| piece[at]).collect()),
            None => (Op::Reshape, pieces[0][at..=at].into()),
        };
        let (results, place) = ([result][..].into(), repeat.place.clone());
        out.keep(Instruction { op, operands, results, regions: Vec::new(), place });
    }
    Ok(())
}

/// A copy of a loop for some of its problems.
struct Piece<'a> {
    batches: &'a Batches,
    batch: Batch,
    start: usize,
    len: usize,
    /// The copy's names for the loop's own values.
    names: FxHashMap<Value, Value>,
}

impl Piece<'_> {
    fn axis_of(&self, value: Value) -> Option<usize> {
        self.batches.axes_in(value, self.batch).next()
    }

    /// Each value as the copy uses it, given the axis on which its user has the batch.
    fn uses(&self, out: &mut Emitter, values: &[Value], axes: &[Option<usize>]) -> Result<Values> {
        let used = |(at, &value): (usize, &Value)| match (self.names.get(&value), axes.get(at).copied().flatten()) {
            (Some(&own), _) if self.axis_of(value).is_some() => Ok(own),
            (own, Some(axis)) => out.narrow(*own.unwrap_or(&value), axis, self.start, self.len),
            (own, None) => Ok(*own.unwrap_or(&value)),
        };
        values.iter().enumerate().map(used).collect()
    }

    fn fresh(&mut self, out: &mut Emitter, values: &[Value]) -> Result<Values> {
        let fresh = |&value: &Value| {
            let mut dims: Dims = out.dims(value);
            self.axis_of(value).into_iter().for_each(|axis| dims[axis] = self.len);
            let own = out.parameter(Shape::new(out.element(value), &dims)?);
            self.names.insert(value, own);
            Ok(own)
        };
        values.iter().map(fresh).collect()
    }

    /// Returns the copy's results.
    fn copy(&mut self, out: &mut Emitter, old: &Instruction) -> Result<Values> {
        let passed: Vec<Option<usize>> = old.results.iter().map(|&result| self.axis_of(result)).collect();
        let axes = match passed.first() {
            _ if old.op.is_loop() => passed[..].into(),
            Some(&Some(axis)) => operand_axes(out.function(), old, axis).unwrap_or_default(),
            _ => Default::default(),
        };
        out.place = old.place.clone();
        let (mut op, operands, mut regions) = (old.op.clone(), self.uses(out, &old.operands, &axes)?, Vec::new());
        if let (Op::Gather(gather), Some(&Some(axis))) = (&mut op, axes.first()) {
            gather.slice_sizes[axis] = gather.slice_sizes[axis].min(self.len);
        }
        for (position, region) in old.regions.iter().enumerate() {
            let (parameters, start) = (self.fresh(out, &region.parameters)?.into_vec(), out.open_block());
            region.instructions.iter().try_for_each(|nested| self.copy(out, nested).map(drop))?;
            let gives_results = is_control(&op) && (op != Op::While || position > 0);
            let results = self.uses(out, &region.results, if gives_results { &passed } else { &[] })?.into_vec();
            regions.push(Block { parameters, instructions: out.close_block(start), results });
        }
        let results = self.fresh(out, &old.results)?;
        out.keep(Instruction { op, operands, results: results.clone(), regions, place: old.place.clone() });
        Ok(results)
    }
}
