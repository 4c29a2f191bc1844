//! Computes attention over a long sequence a piece at a time, so that its scores take little memory.
//!
//! The pattern is a batched product with a huge result, operations on that, and a second product that makes it small
//! again. Each piece of the last result is computed from the matching pieces of what leads to it, and the arena gives
//! the scores of every piece the same memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::axes::operand_axes;
use crate::compiler::analysis::{combiner, count_uses, is_elementwise};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value, Values};
use crate::tensor::{Dims, Shape};
use crate::{Limit, Limits};

/// The most that the scores of a piece take. They fit the last cache, and are still work for many threads.
/// Pieces for the second cache are slower, since each packs the keys again.
const PIECE_BYTES: usize = 4 << 20;

/// Scores of up to this size stay in the last cache as they are.
const CACHED_BYTES: usize = 2 * PIECE_BYTES;

/// It bounds the length of the plan. Past it, the pieces grow.
const MOST_PIECES: usize = 128;

/// With fewer rows, a piece would spend too long on packing the other operand.
const FEWEST_ROWS: usize = 96;

/// A range of each axis of a tensor.
type Part = Vec<Range<usize>>;

/// Returns whether anything changed.
pub(in crate::compiler) fn tile_attention(function: &mut Function, limits: &Limits) -> Result<bool, Diagnostic> {
    let (uses, most) = (count_uses(function), limits.get(Limit::Operations) as usize);
    Emitter::rewrite(function, |out, body| rewrite_block(out, body, &uses, most))
}

fn rewrite_block(out: &mut Emitter, block: &mut Block, uses: &[usize], most: usize) -> Result<bool, Diagnostic> {
    let mut changed = false;
    for region in block.instructions.iter_mut().flat_map(|instruction| &mut instruction.regions) {
        changed |= rewrite_block(out, region, uses, most)?;
    }
    let scores = scores_and_their_users(out, &block.instructions);
    if scores.is_empty() {
        return Ok(changed);
    }
    let old = std::mem::take(&mut block.instructions);
    let definitions = old.iter().enumerate().filter(|(_, instruction)| instruction.results.len() == 1);
    let definitions = definitions.map(|(position, instruction)| (instruction.results[0], position)).collect();
    let (graph, start) = (Graph { instructions: &old, definitions, scores, uses }, out.open_block());
    for (position, instruction) in old.iter().enumerate() {
        let chain = graph.chain_to(out, position).filter(|chain| out.weight + MOST_PIECES * chain.len() <= most);
        match chain.map(|chain| in_pieces(out, &chain)).transpose()?.flatten() {
            Some(flat) => {
                out.keep(Instruction { op: Op::Reshape, operands: smallvec![flat], ..instruction.clone() });
                changed = true;
            }
            None => out.keep(instruction.clone()),
        }
    }
    block.instructions = out.close_block(start);
    Ok(changed)
}

fn is_batched_product(op: &Op) -> bool {
    matches!(op, Op::Dot(dimensions) if !dimensions.lhs_batch.is_empty())
}

/// The huge results of batched products, and what follows from them without another product.
fn scores_and_their_users(out: &Emitter, instructions: &[Instruction]) -> FxHashSet<Value> {
    let mut scores = FxHashSet::default();
    for Instruction { op, operands, results, .. } in instructions {
        let is_score = match op {
            Op::Dot(_) => is_batched_product(op) && out.shape(results[0]).byte_len() > CACHED_BYTES,
            _ => operands.iter().any(|operand| scores.contains(operand)),
        };
        scores.extend(results.iter().filter(|_| is_score));
    }
    scores
}

struct Graph<'a> {
    instructions: &'a [Instruction],
    definitions: FxHashMap<Value, usize>,
    scores: FxHashSet<Value>,
    uses: &'a [usize],
}

impl<'a> Graph<'a> {
    /// If this is the second product: it and the instructions that serve only it, back to the first, latest first.
    fn chain_to(&self, out: &Emitter, last: usize) -> Option<Vec<&'a Instruction>> {
        let Instruction { op, operands, results, .. } = &self.instructions[last];
        let weights = operands.iter().filter(|operand| is_batched_product(op) && self.scores.contains(operand));
        let len = weights.map(|&operand| out.shape(operand).len()).max()?;
        if self.scores.contains(&results[0]) || out.shape(results[0]).is_empty() {
            return None;
        }
        let (mut chain, mut pending, mut seen) = (Vec::new(), BTreeSet::from([last]), BTreeMap::new());
        while let Some(position) = pending.pop_last() {
            let instruction = &self.instructions[position];
            if operand_parts(out, instruction, &whole(out.shape(instruction.results[0]))).is_none() {
                continue;
            }
            chain.push(instruction);
            if position != last && matches!(instruction.op, Op::Dot(_)) {
                continue;
            }
            for operand in &instruction.operands {
                let count = seen.entry(operand.index()).or_insert(0);
                *count += 1;
                // A mask is as large as the scores, although it does not follow from them.
                let belongs = self.scores.contains(operand) || out.shape(*operand).len() >= len;
                pending
                    .extend(self.definitions.get(operand).filter(|_| belongs && *count == self.uses[operand.index()]));
            }
        }
        chain.iter().skip(1).any(|instruction| is_batched_product(&instruction.op)).then_some(chain)
    }
}

fn whole(shape: &Shape) -> Part {
    shape.dims().iter().map(|&len| 0..len).collect()
}

fn lengths(part: &Part) -> Dims {
    part.iter().map(Range::len).collect()
}

/// The part of each operand that a part of the result needs, if the instruction can be computed in parts.
fn operand_parts(out: &Emitter, instruction: &Instruction, part: &Part) -> Option<Vec<Part>> {
    let can_be_copied = match &instruction.op {
        Op::Reduce { .. } => combiner(&instruction.regions[0]).is_some(),
        Op::Dot(_) | Op::Transpose { .. } | Op::Broadcast { .. } | Op::Reshape => true,
        op => is_elementwise(op),
    };
    let operands = can_be_copied.then_some(&instruction.operands)?;
    let mut parts: Vec<Part> = operands.iter().map(|&operand| whole(out.shape(operand))).collect();
    let dims = out.shape(instruction.results[0]).dims();
    for (axis, range) in part.iter().enumerate().filter(|&(axis, range)| range.len() < dims[axis]) {
        for (own, axis) in parts.iter_mut().zip(operand_axes(out.function(), instruction, axis)?) {
            axis.into_iter().for_each(|axis| own[axis] = range.clone());
        }
    }
    Some(parts)
}

/// The part of each result in a chain that a part of the last one needs, unless two users want different ones.
fn chain_parts(out: &Emitter, chain: &[&Instruction], last: Part) -> Option<Vec<Part>> {
    let (mut wanted, mut parts) = (FxHashMap::from_iter([(chain[0].results[0], vec![last])]), Vec::new());
    for instruction in chain {
        let all = wanted.remove(&instruction.results[0])?;
        let part = all.first().filter(|&first| all.iter().all(|other| other == first))?;
        for (&operand, part) in instruction.operands.iter().zip(operand_parts(out, instruction, part)?) {
            wanted.entry(operand).or_default().push(part);
        }
        parts.push(part.clone());
    }
    Some(parts)
}

/// Cuts the last result into pieces that follow one another in memory, along axes that repeat no work.
fn pieces(out: &Emitter, chain: &[&Instruction]) -> Vec<Part> {
    let shapes = || chain.iter().map(|instruction| out.shape(instruction.results[0]));
    let (Op::Dot(dot), last) = (&chain[0].op, out.shape(chain[0].results[0])) else { return Vec::new() };
    let largest = shapes().map(Shape::byte_len).max().unwrap_or(0);
    let (mut pieces, mut wanted) = (vec![whole(last)], largest.div_ceil(PIECE_BYTES).min(MOST_PIECES));
    for (axis, &len) in last.dims().iter().enumerate().filter(|(_, len)| **len > 1) {
        let mut probe = whole(last);
        probe[axis] = 0..1;
        let shrinks = |(part, shape): (&Part, &Shape)| lengths(part).iter().product::<usize>() * len == shape.len();
        if wanted <= 1 || !chain_parts(out, chain, probe).is_some_and(|parts| parts.iter().zip(shapes()).all(shrinks)) {
            break;
        }
        let step = len.div_ceil(wanted).max(if axis < dot.lhs_batch.len() { 1 } else { FEWEST_ROWS.min(len) });
        let cut = |piece: Part| {
            (0..len).step_by(step).map(move |start| {
                let mut piece = piece.clone();
                piece[axis] = start..len.min(start + step);
                piece
            })
        };
        pieces = pieces.into_iter().flat_map(cut).collect();
        wanted = if step > 1 { 1 } else { wanted.div_ceil(len) };
    }
    pieces
}

/// Emits a chain for each piece, and returns the elements of its last result. It gives `None` if that cannot be cut.
fn in_pieces(out: &mut Emitter, chain: &[&Instruction]) -> Result<Option<Value>, Diagnostic> {
    let all: Option<Vec<_>> = pieces(out, chain).into_iter().map(|piece| chain_parts(out, chain, piece)).collect();
    let Some(all) = all.filter(|all| all.len() > 1) else { return Ok(None) };
    let mut results = Vec::new();
    for parts in all {
        let mut made = FxHashMap::default();
        for (instruction, part) in chain.iter().zip(&parts).rev() {
            out.place = instruction.place.clone();
            let (mut operands, result) = (Values::new(), instruction.results[0]);
            for (operand, part) in
                instruction.operands.iter().zip(operand_parts(out, instruction, part).unwrap_or_default())
            {
                let starts = part.iter().map(|range| range.start).collect();
                let slice = Op::Slice { starts, strides: smallvec![1; part.len()] };
                operands.push(
                    made.get(operand)
                        .map_or_else(|| out.resized(slice, &[*operand], &lengths(&part)), |&own| Ok(own))?,
                );
            }
            let element = out.element(result);
            let regions = instruction.regions.iter().filter_map(combiner).map(|op| out.combiner(op, element));
            let (regions, shape) = (regions.collect::<Result<_, _>>()?, Shape::new(element, &lengths(part))?);
            made.insert(result, out.push(instruction.op.clone(), &operands, [shape], regions)[0]);
        }
        let piece = made[&chain[0].results[0]];
        results.push(out.reshape(piece, &[out.shape(piece).len()])?);
    }
    out.concatenate(&results, 0).map(Some)
}
