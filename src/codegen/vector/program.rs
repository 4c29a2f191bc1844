//! Ops on values that are assigned once, in nested counted loops. The vector IR and the x86 emitter's instructions both
//! have this form.

use std::fmt::Debug;
use std::hash::Hash;

use rustc_hash::FxHashMap;

use crate::codegen::native::{CallSignature, VectorBytes};
use crate::tensor::Strides;

/// What a kind of program can do beyond its loops and calls.
pub(in crate::codegen) trait Instructions: Copy + Debug + Eq + Hash {
    type Compute: Copy + Debug + Eq + Hash;
    type Load: Copy + Debug + Eq + Hash;
    type Store: Copy + Debug + Eq + Hash;
}

/// An index into [`Program::ops`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(in crate::codegen) struct Value(u32);

impl Value {
    pub(in crate::codegen) fn index(self) -> usize {
        self.0 as usize
    }
}

/// The part of a value that starts at a byte, as it lies in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) struct Lane {
    pub value: Value,
    pub byte: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) struct Address {
    /// An index into [`Program::words`], as is `cursor`.
    pub base: u32,
    pub cursor: Option<u32>,
    pub displacement: i32,
    /// An `i32`, and the number of bytes that it counts.
    pub dynamic: Option<(Lane, u8)>,
}

impl Address {
    pub(in crate::codegen) fn plus(self, bytes: i32) -> Self {
        Self { displacement: self.displacement + bytes, ..self }
    }
}

/// What a general register holds.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Word {
    /// The start of the buffer in a slot.
    Base(usize),
    /// The sum, over the open loops, of the steps taken along an axis times its stride.
    Cursor(Strides),
    /// The trips that are left in the loop at a depth. Number 0 is kept for the loop along axis 0.
    Counter(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) enum Op<I: Instructions> {
    /// An index into [`Program::constants`].
    Constant(u32),
    /// Operands beyond those of the instruction repeat the first.
    Compute(I::Compute, [Value; 3]),
    Load(I::Load, Address),
    Store(I::Store, Value, Address),
    /// One lane in all of them.
    Repeat(Lane),
    /// A word in every lane.
    Word(u32),
    /// Runs an entry of [`Program::calls`].
    Call(u32, [Value; 3], Option<Shortcut>),
    /// Defined by a loop: see [`Carried`].
    Carried,
    /// Holds an index into [`Program::loops`].
    Begin(u32),
    End(u32),
}

/// Spares a call: its result is `value` if the mask `usual` is true in every lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::codegen) struct Shortcut {
    pub usual: Value,
    pub value: Value,
}

/// A value that passes from one trip to the next.
#[derive(Clone, Copy, Debug)]
pub(in crate::codegen) struct Carried {
    pub initial: Value,
    pub current: Value,
    pub next: Value,
    pub result: Value,
}

#[derive(Debug)]
pub(in crate::codegen) struct Loop {
    /// Along axis 0, the caller says where the loop starts and how many trips it makes.
    pub axis: usize,
    pub step: usize,
    pub trips: usize,
    #[cfg_attr(not(any(target_arch = "x86_64", feature = "object")), allow(dead_code, reason = "only x86 reads it"))]
    pub counter: u32,
    pub carried: Vec<Carried>,
}

pub(in crate::codegen) struct Program<I: Instructions> {
    /// The sizes of a vector and of a lane, in bytes.
    pub bytes: usize,
    pub lane: usize,
    pub ops: Vec<Op<I>>,
    /// The number of loops round each op.
    pub depths: Vec<u8>,
    /// The ops to run, some of which may be unused. Constants and carried values are not among them.
    pub order: Vec<Value>,
    pub constants: Vec<VectorBytes>,
    pub words: Vec<Word>,
    pub loops: Vec<Loop>,
    pub calls: Vec<CallSignature>,
}

impl<I: Instructions> Program<I> {
    pub(in crate::codegen) fn lanes(&self) -> usize {
        self.bytes / self.lane
    }

    pub(in crate::codegen) fn op(&self, value: Value) -> Op<I> {
        self.ops[value.index()]
    }

    pub(in crate::codegen) fn depth_of(&self, value: Value) -> usize {
        self.depths[value.index()].into()
    }

    /// The first 64 bits of a constant that has the same in every 64.
    pub(in crate::codegen) fn repeated_bits(&self, value: Value) -> Option<u64> {
        let Op::Constant(index) = self.op(value) else { return None };
        let (words, _) = self.constants[index as usize][..self.bytes].as_chunks();
        words.iter().all(|word| *word == words[0]).then(|| u64::from_le_bytes(words[0]))
    }
}

/// The function's body, or that of an open loop.
struct Block {
    /// One more than the index of the loop.
    id: u32,
    order: Vec<Value>,
}

pub(in crate::codegen) struct ProgramBuilder<I: Instructions> {
    pub program: Program<I>,
    blocks: Vec<Block>,
    known: FxHashMap<(Op<I>, u32), Value>,
    constants: FxHashMap<VectorBytes, Value>,
    words: FxHashMap<Word, u32>,
}

impl<I: Instructions> ProgramBuilder<I> {
    pub(in crate::codegen) fn new(bytes: usize, lane: usize) -> Self {
        let program = Program {
            bytes,
            lane,
            ops: Vec::new(),
            depths: Vec::new(),
            order: Vec::new(),
            constants: Vec::new(),
            words: Vec::new(),
            loops: Vec::new(),
            calls: Vec::new(),
        };
        Self {
            program,
            blocks: vec![Block { id: 0, order: Vec::new() }],
            known: FxHashMap::with_capacity_and_hasher(100, Default::default()),
            constants: FxHashMap::default(),
            words: FxHashMap::default(),
        }
    }

    pub(in crate::codegen) fn finish(mut self) -> Program<I> {
        Program { order: self.blocks.swap_remove(0).order, ..self.program }
    }

    /// The number of open loops.
    pub(in crate::codegen) fn depth(&self) -> usize {
        self.blocks.len() - 1
    }

    /// The depth of the innermost open loop along one of `axes`.
    pub(super) fn depth_along(&self, axes: u64) -> usize {
        let along = |block: &Block| block.id != 0 && axes >> self.program.loops[block.id as usize - 1].axis & 1 == 1;
        self.blocks.iter().rposition(along).unwrap_or(0)
    }

    fn define(&mut self, op: Op<I>, depth: usize) -> Value {
        self.program.ops.push(op);
        self.program.depths.push(depth as u8);
        Value(self.program.ops.len() as u32 - 1)
    }

    /// Runs `op` here, even if an equal one has run before.
    pub(in crate::codegen) fn effect(&mut self, op: Op<I>) -> Value {
        let depth = self.depth();
        let value = self.define(op, depth);
        self.blocks[depth].order.push(value);
        value
    }

    /// The value of an op that changes only with the outermost `depth` open loops.
    pub(in crate::codegen) fn pure(&mut self, op: Op<I>, depth: usize) -> Value {
        let fresh = Value(self.program.ops.len() as u32);
        let value = *self.known.entry((op, self.blocks[depth].id)).or_insert(fresh);
        if value == fresh {
            self.define(op, depth);
            self.blocks[depth].order.push(value);
        }
        value
    }

    pub(in crate::codegen) fn compute(&mut self, instruction: I::Compute, operands: &[Value]) -> Value {
        let operands: [Value; 3] = std::array::from_fn(|at| *operands.get(at).unwrap_or(&operands[0]));
        let depth = operands.iter().fold(0, |depth, &value| depth.max(self.program.depth_of(value)));
        self.pure(Op::Compute(instruction, operands), depth)
    }

    pub(in crate::codegen) fn word(&mut self, word: Word) -> u32 {
        *self.words.entry(word).or_insert_with_key(|word| {
            self.program.words.push(word.clone());
            self.program.words.len() as u32 - 1
        })
    }

    /// A constant, given the value of each of its bytes.
    pub(in crate::codegen) fn constant(&mut self, byte: impl Fn(usize) -> u8) -> Value {
        let bytes = std::array::from_fn(|at| if at < self.program.bytes { byte(at) } else { 0 });
        let fresh = Value(self.program.ops.len() as u32);
        let value = *self.constants.entry(bytes).or_insert(fresh);
        if value == fresh {
            self.define(Op::Constant(self.program.constants.len() as u32), 0);
            self.program.constants.push(bytes);
        }
        value
    }

    /// A constant that repeats the low `size` bytes of `bits`.
    pub(in crate::codegen) fn splat(&mut self, bits: u64, size: usize) -> Value {
        self.constant(|at| bits.to_le_bytes()[at & (size - 1)])
    }

    /// Opens a loop, and replaces each of `carried` with its value at the start of a trip.
    pub(in crate::codegen) fn begin<'a>(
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
    pub(in crate::codegen) fn end<'a>(&mut self, carried: impl Iterator<Item = &'a mut Value>) {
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
