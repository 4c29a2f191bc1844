//! Decides which instructions leave a loop, and how many trips make a chunk.

use rustc_hash::{FxHashMap, FxHashSet};

use super::progression::{self, Progression, Progressions};
use super::trip_number;
use crate::compiler::analysis::{Definitions, combiner, for_each_use, is_elementwise, is_view};
use crate::compiler::lower::elementwise_expr;
use crate::ir::{Block, Function, Instruction, Op, Value};
use crate::plan::NodeId;

/// A chunk's tensors stay in the nearest cache, and hardly show in the arena.
const CHUNK_BYTES: usize = 24 << 10;

/// Where a product leaves the loop they may take as much as its matrix, which each trip no longer reads, up to this.
const MOST_CHUNK_BYTES: usize = 512 << 10;

/// Fewer trips fill no vector, and more gain nothing.
const CHUNK_TRIPS: std::ops::RangeInclusive<usize> = 8..=256;

/// A chunk needs room for about this many values for each of its trips.
const VALUES_EACH_TRIP: usize = 3;

const MAX_RANK: usize = 4;

/// An operation on more elements than this fills its vectors within one trip.
const NARROW_ELEMENTS: usize = 16;

// These count the instructions that a trip is spared.
/// A shorter chain of early work costs about what fetching its result does.
const MIN_CHAIN: u64 = 8;
/// Late work begins with an operation as dear as a division.
const MIN_LATE_START: u64 = 4;
/// A trip hides this much behind the latency of its state.
const MIN_SAVING: u64 = 16;
/// What it costs to pass a value into the loop or out of it.
const PASSING_COST: u64 = 2;
/// What the whole loop has to save, to pay for the calls around it.
const MIN_TOTAL_SAVING: u64 = 1000;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// Depends on the trip's number and on invariants alone.
    Early,
    /// Leads to outputs alone.
    Late,
    /// Writes the trip's own row of a tensor that the loop never reads.
    Output,
}

#[derive(Default)]
pub(super) struct Split {
    pub trips: usize,
    pub chunk: usize,
    pub progressions: Progressions,
    /// The early values that the remaining loop reads from a chunk. It computes any others that it needs.
    pub fetched: FxHashSet<Value>,
    /// The values of the remaining loop that late work needs.
    pub stacked: Vec<Value>,
    /// The size of the largest value that may leave.
    most_bytes: usize,
    /// By an instruction's result, or the trip's number.
    parts: FxHashMap<Value, Part>,
    /// What the body itself defines.
    varying: FxHashSet<Value>,
}

impl Split {
    /// `None` if it would not pay.
    pub(super) fn of(function: &Function, definitions: &Definitions, body: &Block, trips: u64) -> Option<Self> {
        let trips = i32::try_from(trips).ok()? as usize;
        if trips < *CHUNK_TRIPS.start() {
            return None;
        }
        let has_products = body.instructions.iter().any(|instruction| matches!(instruction.op, Op::Dot(_)));
        let within = |room| Self::within(function, definitions, body, trips, room);
        has_products.then(|| within(MOST_CHUNK_BYTES)).flatten().or_else(|| within(CHUNK_BYTES))
    }

    /// A split whose chunks take at most `room` bytes.
    fn within(function: &Function, definitions: &Definitions, body: &Block, trips: usize, room: usize) -> Option<Self> {
        let results = body.instructions.iter().flat_map(|instruction| &instruction.results);
        let mut split = Self {
            trips,
            most_bytes: room / (VALUES_EACH_TRIP * CHUNK_TRIPS.start()),
            progressions: progression::find(function, definitions, body, trips),
            varying: body.parameters.iter().chain(results).copied().collect(),
            ..Self::default()
        };
        let chains = split.find_early(function, body);
        split.find_late(function, body, &chains);
        let (saving, bytes) = split.find_borders(function, body, &chains);
        let saving = saving.checked_sub(PASSING_COST * (split.fetched.len() + split.stacked.len()) as u64)?;
        let leaving = body.instructions.iter().filter(|instruction| split.part_of(instruction).is_some());
        let spared =
            leaving.map(|instruction| split.matrix_bytes(function, instruction)).fold(0, usize::saturating_add);
        let most = (spared.clamp(CHUNK_BYTES, room) / bytes.max(1)).min(*CHUNK_TRIPS.end());
        if saving < MIN_SAVING || saving * (trips as u64) < MIN_TOTAL_SAVING || most < *CHUNK_TRIPS.start() {
            return None;
        }
        // What is left over runs in a copy of the whole loop.
        let even = ((most / 8).max(*CHUNK_TRIPS.start())..=most).rev().find(|&chunk| trips.is_multiple_of(chunk));
        split.chunk = if trips <= most { trips } else { even.unwrap_or(most - most % CHUNK_TRIPS.start()) };
        Some(split)
    }

    /// `None` for one that stays in the loop.
    pub(super) fn part_of(&self, instruction: &Instruction) -> Option<Part> {
        self.parts.get(instruction.results.first()?).copied()
    }

    pub(super) fn varies(&self, value: Value) -> bool {
        self.varying.contains(&value)
    }

    /// The row, if each trip's window is the next row of a tensor or the one before, and is never clamped.
    pub(super) fn row(&self, whole: &[usize], window: &[usize], starts: &[Value]) -> Option<Progression> {
        let (row, others) = starts.split_first().filter(|_| window[0] == 1)?;
        let is_inside = |end: i128| (0..whole[0] as i128).contains(&end);
        let row = self.progressions.get(row).copied().filter(|row| row.ends(self.trips).into_iter().all(is_inside))?;
        (row.step.abs() == 1 && !others.iter().any(|&start| self.varies(start))).then_some(row)
    }

    /// Whether [`super::batched`] can compute an instruction for many trips.
    fn can_leave(&self, function: &Function, Instruction { op, operands, results, regions, .. }: &Instruction) -> bool {
        let has_rule = match op {
            Op::DynamicSlice | Op::Gather(_) => !self.varies(operands[0]) && operands.len() > 1,
            Op::Pad { .. } => !self.varies(operands[1]),
            Op::Reduce { .. } => combiner(&regions[0]).is_some() && !self.varies(operands[1]),
            Op::Bitcast | Op::Concatenate { .. } | Op::Dot(_) => true,
            op => is_elementwise(op) || is_view(op),
        };
        let is_small = |&value: &Value| {
            let shape = function.shape(value);
            (1..=self.most_bytes).contains(&shape.byte_len()) && shape.rank() <= MAX_RANK
        };
        has_rule && operands.iter().filter(|&&operand| self.varies(operand)).chain(results).all(is_small)
    }

    /// The size of the matrix, if this is a product with one that no trip changes.
    fn matrix_bytes(&self, function: &Function, Instruction { op, operands, .. }: &Instruction) -> usize {
        let matrix = operands.iter().find(|&&operand| matches!(op, Op::Dot(_)) && !self.varies(operand));
        matrix.map_or(0, |&matrix| function.shape(matrix).byte_len())
    }

    /// About how many instructions a trip is spared if one leaves.
    fn saving(&self, function: &Function, instruction @ Instruction { op, results, .. }: &Instruction) -> u64 {
        if self.progressions.contains_key(&results[0]) {
            return 0;
        }
        if let Op::Dot(_) = op {
            // The matrix is read once for many vectors.
            return self.matrix_bytes(function, instruction) as u64 / 64;
        }
        let expr =
            elementwise_expr(op, &[NodeId(0); 3]).filter(|_| function.shape(results[0]).len() <= NARROW_ELEMENTS);
        expr.map_or(0, |expr| expr.instructions())
    }

    /// Returns what the longest chain that leads to each early value saves.
    fn find_early(&mut self, function: &Function, body: &Block) -> FxHashMap<Value, u64> {
        let mut chains = FxHashMap::from_iter([(trip_number(body), 0)]);
        for instruction in body.instructions.iter().filter(|instruction| self.can_leave(function, instruction)) {
            let mut varying = instruction.operands.iter().filter(|&&operand| self.varies(operand));
            if let Some(longest) = varying.try_fold(0, |longest: u64, operand| Some(longest.max(*chains.get(operand)?)))
            {
                chains.insert(instruction.results[0], longest + self.saving(function, instruction));
            }
        }
        self.parts.extend(chains.keys().map(|&value| (value, Part::Early)));
        chains
    }

    fn find_late(&mut self, function: &Function, body: &Block, chains: &FxHashMap<Value, u64>) {
        let mut uses = FxHashMap::<Value, usize>::default();
        let mut count = |value| *uses.entry(value).or_default() += 1;
        body.instructions.iter().for_each(|instruction| for_each_use(instruction, &mut count));
        body.results.iter().copied().for_each(count);
        let is_private = |&(parameter, result): &(&Value, &Value)| uses.get(parameter) == Some(&1) && uses[result] == 1;
        let unread: FxHashSet<_> = body.parameters.iter().zip(&body.results).filter(is_private).collect();
        let is_output = |Instruction { op, operands, results, .. }: &Instruction| {
            let dims = |at: usize| function.shape(operands[at]).dims();
            *op == Op::DynamicUpdateSlice
                && unread.contains(&(&operands[0], &results[0]))
                && self.row(dims(0), dims(1), &operands[2..]).is_some()
        };

        let (mut needed, mut candidates): (FxHashSet<Value>, _) = (body.results.iter().copied().collect(), Vec::new());
        for instruction in body.instructions.iter().rev().filter(|instruction| self.part_of(instruction).is_none()) {
            if is_output(instruction) {
                candidates.push((instruction, Part::Output));
            } else if self.can_leave(function, instruction) && !needed.contains(&instruction.results[0]) {
                candidates.push((instruction, Part::Late));
            } else {
                for_each_use(instruction, &mut |value| {
                    needed.insert(value);
                });
            }
        }
        for (instruction, part) in candidates.into_iter().rev() {
            let begins = match part {
                Part::Output => chains.get(&instruction.operands[1]).is_some_and(|&chain| chain >= MIN_CHAIN),
                _ => self.saving(function, instruction) >= MIN_LATE_START,
            };
            if begins || instruction.operands.iter().any(|operand| self.parts.get(operand) == Some(&Part::Late)) {
                self.parts.insert(instruction.results[0], part);
            }
        }
    }

    /// Chooses what is fetched and what is stacked. Returns what a trip saves, and about how many bytes it takes.
    fn find_borders(&mut self, function: &Function, body: &Block, chains: &FxHashMap<Value, u64>) -> (u64, usize) {
        let mut in_loop: FxHashSet<Value> = body.results.iter().copied().collect();
        let (mut in_chunk, mut saving) = (FxHashSet::default(), 0);
        for instruction in body.instructions.iter().rev() {
            let (part, operands) = (self.part_of(instruction), &instruction.operands[..]);
            if part.is_none() {
                for_each_use(instruction, &mut |value| {
                    in_loop.insert(value);
                });
                continue;
            }
            let (result, own) = (instruction.results[0], self.saving(function, instruction));
            let mut stays = part == Some(Part::Early) && in_loop.contains(&result);
            if stays && own > 0 && chains[&result] >= MIN_CHAIN {
                self.fetched.insert(result);
                in_chunk.insert(result);
                stays = false;
            }
            match part {
                Some(Part::Output) => in_chunk.extend(&operands[1..2]),
                Some(Part::Early) if !in_chunk.contains(&result) => {}
                _ => in_chunk.extend(operands),
            }
            in_loop.extend(operands.iter().filter(|_| stays));
            saving += if stays { 0 } else { own };
        }
        in_chunk.retain(|&value| self.varies(value));
        self.stacked = in_chunk.iter().copied().filter(|value| !self.parts.contains_key(value)).collect();
        self.stacked.sort_unstable();
        let bytes = |value: &Value| function.shape(*value).byte_len();
        let passed: usize = self.fetched.iter().chain(&self.stacked).map(bytes).sum();
        (saving, passed + 2 * in_chunk.iter().map(bytes).max().unwrap_or(0))
    }
}
