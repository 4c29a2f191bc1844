//! Machine instructions on values that are assigned once, in nested counted loops.

#![forbid(unsafe_code)]

use iced_x86::Code;
use rustc_hash::FxHashMap;
use thunkrt_kernels::map::Operation;

use super::call::Call;
use super::instructions::{Instruction, SELECT};
use crate::tensor::Strides;

/// The most vectors that are computed side by side.
pub(super) const MEMBERS: usize = 12;

/// An index into [`VectorCode::ops`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Value(pub u32);

impl Value {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The same quantity for each of the vectors that are computed side by side. Their instructions alternate, so that
/// their latencies overlap.
pub(super) type Group = [Value; MEMBERS];

/// The part of a value that starts at a byte, as it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Lane {
    pub value: Value,
    pub byte: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Address {
    /// An index into [`VectorCode::words`], as is `cursor`.
    pub base: u32,
    pub cursor: Option<u32>,
    pub displacement: i32,
    /// An `i32`, and the number of bytes that it counts.
    pub dynamic: Option<(Lane, u8)>,
}

/// What a general register holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Word {
    /// The start of the buffer in a slot.
    Base(usize),
    /// The sum, over the open loops, of the steps taken along an axis times its stride.
    Cursor(Strides),
    /// The trips that are left in the loop at a depth. Number 0 is kept for the loop along axis 0.
    Counter(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// An index into [`VectorCode::constants`].
    Constant(u32),
    /// Operands beyond those of the instruction repeat the first.
    Compute(Instruction, [Value; 3]),
    Load(Code, Address),
    MaskedLoad(Value, Address),
    Broadcast(Code, Lane),
    /// A word in every lane.
    Word(u32),
    /// With the immediate that chooses a part of the value.
    Store(Code, Option<u8>, Value, Address),
    /// Runs an entry of [`VectorCode::calls`].
    Call(u32, [Value; 3], Option<Shortcut>),
    /// Defined by a loop: see [`Carried`].
    Carried,
    /// Holds an index into [`VectorCode::loops`].
    Begin(u32),
    End(u32),
}

/// Spares a call: its result is `value` if `usual` is true in every `active` lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Shortcut {
    pub usual: Value,
    pub active: Value,
    pub value: Value,
}

/// A value that passes from one trip to the next.
#[derive(Clone, Copy, Debug)]
pub(super) struct Carried {
    pub initial: Value,
    pub current: Value,
    pub next: Value,
    pub result: Value,
}

#[derive(Debug)]
pub(super) struct Loop {
    /// Along axis 0, the caller says where the loop starts and how many trips it makes.
    pub axis: usize,
    pub step: usize,
    pub trips: usize,
    pub counter: u32,
    pub carried: Vec<Carried>,
}

#[derive(Default)]
pub(super) struct VectorCode {
    /// The size of a lane in bytes.
    pub lane: usize,
    pub ops: Vec<Op>,
    /// The number of loops round each op.
    pub depths: Vec<u8>,
    /// The ops to run, some of which may be unused. Constants and carried values are not among them.
    pub order: Vec<Value>,
    pub constants: Vec<[u8; 32]>,
    pub words: Vec<Word>,
    pub loops: Vec<Loop>,
    pub calls: Box<[Call]>,
}

/// The function's body, or that of an open loop.
struct Block {
    /// One more than the index of the loop.
    id: u32,
    order: Vec<Value>,
}

pub(super) struct CodeBuilder {
    pub program: VectorCode,
    /// The size of a lane in bytes.
    pub lane: usize,
    /// For each vector of the current group, the number of lanes in use.
    pub counts: smallvec::SmallVec<[usize; MEMBERS]>,
    /// For each `f32` that is an `f16` from memory: the bits that it was stored as.
    pub stored_halves: FxHashMap<Value, Value>,
    calls: Vec<Call>,
    blocks: Vec<Block>,
    known: FxHashMap<(Op, u32), Value>,
    constants: FxHashMap<[u8; 32], Value>,
    words: FxHashMap<Word, u32>,
}

impl CodeBuilder {
    pub(super) fn new(lane: usize) -> Self {
        Self {
            program: VectorCode::default(),
            lane,
            counts: Default::default(),
            stored_halves: FxHashMap::default(),
            calls: Vec::new(),
            blocks: vec![Block { id: 0, order: Vec::new() }],
            known: FxHashMap::with_capacity_and_hasher(100, Default::default()),
            constants: FxHashMap::default(),
            words: FxHashMap::default(),
        }
    }

    pub(super) fn finish(mut self) -> VectorCode {
        VectorCode {
            order: self.blocks.swap_remove(0).order,
            calls: self.calls.into(),
            lane: self.lane,
            ..self.program
        }
    }

    pub(super) fn lanes(&self) -> usize {
        32 / self.lane
    }

    /// The number of open loops.
    pub(super) fn depth(&self) -> usize {
        self.blocks.len() - 1
    }

    pub(super) fn depth_of(&self, value: Value) -> usize {
        self.program.depths[value.index()].into()
    }

    /// The depth of the innermost open loop along one of `axes`.
    pub(super) fn depth_along(&self, axes: u64) -> usize {
        let along = |block: &Block| block.id != 0 && axes >> self.program.loops[block.id as usize - 1].axis & 1 == 1;
        self.blocks.iter().rposition(along).unwrap_or(0)
    }

    fn define(&mut self, op: Op, depth: usize) -> Value {
        self.program.ops.push(op);
        self.program.depths.push(depth as u8);
        Value(self.program.ops.len() as u32 - 1)
    }

    /// Runs `op` here, even if an equal one has run before.
    pub(super) fn effect(&mut self, op: Op) -> Value {
        let depth = self.depth();
        let value = self.define(op, depth);
        self.blocks[depth].order.push(value);
        value
    }

    /// The value of an op that changes only with the outermost `depth` open loops.
    pub(super) fn pure(&mut self, op: Op, depth: usize) -> Value {
        let fresh = Value(self.program.ops.len() as u32);
        let value = *self.known.entry((op, self.blocks[depth].id)).or_insert(fresh);
        if value == fresh {
            self.define(op, depth);
            self.blocks[depth].order.push(value);
        }
        value
    }

    pub(super) fn word(&mut self, word: Word) -> u32 {
        *self.words.entry(word).or_insert_with_key(|word| {
            self.program.words.push(word.clone());
            self.program.words.len() as u32 - 1
        })
    }

    pub(super) fn bytes(&mut self, bytes: [u8; 32]) -> Value {
        let fresh = Value(self.program.ops.len() as u32);
        let value = *self.constants.entry(bytes).or_insert(fresh);
        if value == fresh {
            self.define(Op::Constant(self.program.constants.len() as u32), 0);
            self.program.constants.push(bytes);
        }
        value
    }

    /// The first 64 bits of a constant that has the same in all its lanes.
    pub(super) fn known_bits(&self, value: Value) -> Option<u64> {
        let Op::Constant(index) = self.program.ops[value.index()] else { return None };
        let words: [u64; 4] = bytemuck::cast(self.program.constants[index as usize]);
        let repeats = self.lane == 8 || words[0] >> 32 == words[0] & 0xffff_ffff;
        (words == [words[0]; 4] && repeats).then_some(words[0])
    }

    /// `bits` in every 64 bits if `wide`, or else in every 32.
    pub(super) fn splat(&mut self, bits: u64, wide: bool) -> Group {
        let bits = if wide { bits } else { (bits & 0xffff_ffff) * 0x1_0000_0001 };
        [self.bytes(bytemuck::cast([bits; 4])); MEMBERS]
    }

    pub(super) fn splat_float(&mut self, value: f64, wide: bool) -> Group {
        self.splat(if wide { value.to_bits() } else { (value as f32).to_bits().into() }, wide)
    }

    pub(super) fn one(&mut self, instruction: Instruction, operands: &[Value]) -> Value {
        let operands: [Value; 3] = std::array::from_fn(|at| *operands.get(at).unwrap_or(&operands[0]));
        let depth = operands.iter().fold(0, |depth, &value| depth.max(self.depth_of(value)));
        self.pure(Op::Compute(instruction, operands), depth)
    }

    /// Builds a value for each vector of the group.
    pub(super) fn each(&mut self, mut build: impl FnMut(&mut Self, usize) -> Value) -> Group {
        let mut group = [build(self, 0); MEMBERS];
        for (member, value) in group.iter_mut().enumerate().take(self.counts.len()).skip(1) {
            *value = build(self, member);
        }
        group
    }

    pub(super) fn apply<const N: usize>(&mut self, instruction: Instruction, operands: [Group; N]) -> Group {
        let mut last = None;
        self.each(|builder, member| {
            let operands = operands.map(|group| group[member]);
            let shared = last.filter(|&(before, _)| before == operands).map(|(_, value)| value);
            let value = shared.unwrap_or_else(|| builder.one(instruction, &operands));
            last = Some((operands, value));
            value
        })
    }

    /// Applies an instruction to a group and to [`Self::splat`] of `bits`.
    pub(super) fn apply_bits(&mut self, instruction: Instruction, group: Group, bits: u64, wide: bool) -> Group {
        let constant = self.splat(bits, wide);
        self.apply(instruction, [group, constant])
    }

    pub(super) fn choose(&mut self, mask: Group, yes: Group, no: Group) -> Group {
        self.apply(SELECT, [no, yes, mask])
    }

    /// Runs the precompiled kernel of `operation` on elements as they are stored. With a mask and a value, it runs
    /// only if the mask is false in some lane.
    pub(super) fn call(&mut self, operation: Operation, operands: &[Group], usual: Option<(Group, Group)>) -> Group {
        self.each(|builder, member| {
            let (count, lane) = (builder.counts[member], builder.lane);
            let call = builder.calls.iter().position(|call| call.is(&operation, count)).unwrap_or_else(|| {
                builder.calls.push(Call::new(operation, lane, count));
                builder.calls.len() - 1
            });
            let shortcut = usual.map(|(usual, value)| {
                let active =
                    builder.bytes(std::array::from_fn(|at| if at < count * lane && at % lane == 3 { 0x80 } else { 0 }));
                Shortcut { usual: usual[member], active, value: value[member] }
            });
            let operands: [Value; 3] = std::array::from_fn(|at| operands.get(at).unwrap_or(&operands[0])[member]);
            let inputs =
                operands.into_iter().chain(shortcut.iter().flat_map(|shortcut| [shortcut.usual, shortcut.value]));
            let depth = inputs.fold(0, |depth, value| depth.max(builder.depth_of(value)));
            builder.pure(Op::Call(call as u32, operands, shortcut), depth)
        })
    }

    /// Opens a loop, and replaces each of `carried` with its value at the start of a trip.
    pub(super) fn begin<'a>(
        &mut self,
        axis: usize,
        step: usize,
        trips: usize,
        carried: impl Iterator<Item = &'a mut Value>,
    ) {
        let carried = carried.map(|value| {
            let (current, result) =
                (self.define(Op::Carried, self.depth() + 1), self.define(Op::Carried, self.depth()));
            Carried { initial: std::mem::replace(value, current), current, next: current, result }
        });
        let carried = carried.collect();
        let counter = self.word(Word::Counter(if axis == 0 { 0 } else { self.depth() + 1 }));
        self.program.loops.push(Loop { axis, step, trips, counter, carried });
        self.blocks.push(Block { id: self.program.loops.len() as u32, order: Vec::new() });
        self.effect(Op::Begin(self.program.loops.len() as u32 - 1));
    }

    /// Closes a loop, and replaces each of `carried`, its value at the end of a trip, with that after the last.
    pub(super) fn end<'a>(&mut self, carried: impl Iterator<Item = &'a mut Value>) {
        let depth = self.depth();
        let index = self.blocks[depth].id - 1;
        for (carried, value) in self.program.loops[index as usize].carried.iter_mut().zip(carried) {
            carried.next = std::mem::replace(value, carried.result);
        }
        self.effect(Op::End(index));
        let body = self.blocks.remove(depth);
        self.blocks[depth - 1].order.extend(body.order);
    }
}
