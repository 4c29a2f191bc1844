//! Lowers the vector IR to Cranelift's 128-bit vectors: NEON on aarch64, and on x86-64 when it is asked for, so that it
//! can be tested and timed there. A mask is a vector whose lanes are all ones or all zeros.

mod memory;
mod primitives;

use std::mem::offset_of;

use cranelift_codegen::ir::{self, BlockArg, InstBuilder, MemFlagsData, types};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext, Variable};

use super::machine::{self, Convention, Machine};
use super::{MAX_FRAME_BYTES, POINTER};
use crate::codegen::SCRATCH_ALIGNMENT;
use crate::codegen::native::{CallFrame, Code, FIRST_CALL_WORD, Import, RUN_CALL_WORD, VectorBytes, table_of_calls};
use crate::codegen::prepare::PARTIALS;
use crate::codegen::vector::ir::{VectorCode, Width};
use crate::codegen::vector::program::{Loop, Op, Shortcut, Value, Word};

const BYTES: ir::Type = types::I8X16;

/// Up to this many constants are made once, and left to the register allocator. More would only be spilled, so each is
/// then made where it is used.
const HELD_CONSTANTS: usize = 8;

/// Such a constant serves this many ops, which is enough for the vectors that are computed side by side.
const CONSTANT_LIFETIME: usize = 8;

/// `None` if it would take too much stack. A region may call it, and takes the rest of what a run may.
pub(in crate::codegen) fn compile_vectors(machine: &Machine, code: &VectorCode) -> Option<Code> {
    let mut function = machine.function(Convention::Vector, 6, &[]);
    let mut context = FunctionBuilderContext::new();
    let mut builder = FunctionBuilder::new(&mut function, &mut context);
    let [buffers, shared, private, first, chunks, imports] = machine::enter(&mut builder);
    let mut table = table_of_calls(&code.calls);
    let stub_word = if code.calls.is_empty() { 0 } else { table.add(Import::SavingStub) };
    let mut lowering = Lowering {
        code,
        builder,
        is_x86: machine.is_x86(),
        values: vec![None; code.ops.len()],
        made_at: vec![0; code.constants.len()],
        position: 0,
        pointers: Vec::new(),
        loops: Vec::new(),
        arguments: Arguments { private, chunks, imports, stub_word },
    };
    lowering.prologue(buffers, shared, first);
    code.order.iter().for_each(|&value| lowering.step(value));
    lowering.builder.ins().return_(&[]);
    machine.finish(lowering.builder);
    let scratch = if code.calls.is_empty() { 0 } else { size_of::<CallFrame>().next_multiple_of(SCRATCH_ALIGNMENT) };
    machine.code(function, MAX_FRAME_BYTES / 2, table, scratch)
}

struct Arguments {
    private: ir::Value,
    chunks: ir::Value,
    imports: ir::Value,
    stub_word: usize,
}

/// The sum of a base and a cursor, either of which may be absent. One register then serves many addresses.
struct Pointer {
    words: (Option<u32>, Option<u32>),
    variable: Variable,
}

struct Lowering<'a> {
    code: &'a VectorCode,
    builder: FunctionBuilder<'a>,
    is_x86: bool,
    /// What stands for each value, in whichever type it was made.
    values: Vec<Option<ir::Value>>,
    /// The position at which each constant was last made.
    made_at: Vec<usize>,
    position: usize,
    pointers: Vec<Pointer>,
    /// The first block of each open loop. Its parameters are the trips that are left, and then the carried values.
    loops: Vec<ir::Block>,
    arguments: Arguments,
}

fn integer(width: Width) -> ir::Type {
    [types::I8, types::I16, types::I32, types::I64][width as usize]
}

fn integers(width: Width) -> ir::Type {
    [types::I8X16, types::I16X8, types::I32X4, types::I64X2][width as usize]
}

impl Lowering<'_> {
    fn prologue(&mut self, buffers: ir::Value, shared: ir::Value, first: ir::Value) {
        let code = self.code;
        for &op in &code.ops {
            let words = match op {
                Op::Load(_, address) | Op::Store(_, _, address) => (Some(address.base), address.cursor),
                Op::Word(cursor) => (None, Some(cursor)),
                _ => continue,
            };
            if self.pointers.iter().any(|pointer| pointer.words == words) {
                continue;
            }
            let mut start = match words.0.map(|base| &code.words[base as usize]) {
                Some(Word::Base(PARTIALS)) => shared,
                Some(Word::Base(slot)) => {
                    self.builder.ins().load(POINTER, MemFlagsData::trusted(), buffers, 8 * *slot as i32)
                }
                _ => self.builder.ins().iconst(POINTER, 0),
            };
            let stride = self.stride(words.1, 0);
            if stride != 0 {
                let skipped = self.builder.ins().imul_imm_s(first, stride);
                start = self.builder.ins().iadd(start, skipped);
            }
            let variable = self.builder.declare_var(POINTER);
            self.builder.def_var(variable, start);
            self.pointers.push(Pointer { words, variable });
        }
        for (index, op) in code.ops.iter().enumerate().filter(|_| code.constants.len() <= HELD_CONSTANTS) {
            if let Op::Constant(constant) = *op {
                self.values[index] = Some(self.constant(BYTES, |at| code.constants[constant as usize][at]));
            }
        }
    }

    fn stride(&self, cursor: Option<u32>, axis: usize) -> i64 {
        match cursor.map(|cursor| &self.code.words[cursor as usize]) {
            Some(Word::Cursor(strides)) => strides[axis],
            _ => 0,
        }
    }

    fn pointer(&mut self, words: (Option<u32>, Option<u32>)) -> ir::Value {
        let pointer = self.pointers.iter().find(|pointer| pointer.words == words).expect("the prologue has made it");
        self.builder.use_var(pointer.variable)
    }

    fn constant(&mut self, of: ir::Type, byte: impl Fn(usize) -> u8) -> ir::Value {
        machine::vector_constant(&mut self.builder, of, byte)
    }

    fn splat(&mut self, width: Width, bits: u64) -> ir::Value {
        self.constant(integers(width), |at| bits.to_le_bytes()[at % width.bytes()])
    }

    fn cast(&mut self, value: ir::Value, to: ir::Type) -> ir::Value {
        machine::cast(&mut self.builder, value, to)
    }

    fn get(&mut self, value: Value, of: ir::Type) -> ir::Value {
        let code = self.code;
        if let Op::Constant(index) = code.op(value)
            && code.constants.len() > HELD_CONSTANTS
            && (self.values[value.index()].is_none()
                || self.made_at[index as usize] + CONSTANT_LIFETIME < self.position)
        {
            self.made_at[index as usize] = self.position;
            self.values[value.index()] = Some(self.constant(of, |at| code.constants[index as usize][at]));
        }
        self.cast(self.values[value.index()].expect("a value is made before it is used"), of)
    }

    fn step(&mut self, value: Value) {
        let (code, lane) = (self.code, Width::of(self.code.lane));
        self.position += 1;
        self.values[value.index()] = Some(match code.op(value) {
            Op::Compute((primitive, width), operands) => self.primitive(primitive, width, operands),
            Op::Load(load, address) => self.load(load, address),
            Op::Store(store, stored, address) => return self.store(store, stored, address),
            Op::Repeat(source) => {
                let vector = self.get(source.value, integers(lane));
                let number = self.builder.ins().extractlane(vector, source.byte / code.lane as u8);
                self.builder.ins().splat(integers(lane), number)
            }
            Op::Word(cursor) => {
                let word = self.pointer((None, Some(cursor)));
                let number = if lane == Width::W64 { word } else { self.builder.ins().ireduce(integer(lane), word) };
                self.builder.ins().splat(integers(lane), number)
            }
            Op::Call(index, operands, shortcut) => self.call(index as usize, operands, shortcut),
            Op::Begin(index) => return self.begin(&code.loops[index as usize]),
            Op::End(index) => return self.end(&code.loops[index as usize]),
            Op::Constant(_) | Op::Carried => return,
        });
    }

    fn begin(&mut self, each: &Loop) {
        let header = self.builder.create_block();
        let trips =
            if each.axis == 0 { self.arguments.chunks } else { self.builder.ins().iconst(POINTER, each.trips as i64) };
        let mut arguments = vec![BlockArg::from(trips)];
        self.builder.append_block_param(header, POINTER);
        for carried in &each.carried {
            arguments.push(self.get(carried.initial, BYTES).into());
            self.values[carried.current.index()] = Some(self.builder.append_block_param(header, BYTES));
        }
        self.builder.ins().jump(header, &arguments);
        self.builder.switch_to_block(header);
        self.loops.push(header);
    }

    fn end(&mut self, each: &Loop) {
        let (header, after) = (self.loops.pop().expect("the loop has begun"), self.builder.create_block());
        let mut arguments = Vec::new();
        for carried in &each.carried {
            let next = self.get(carried.next, BYTES);
            self.values[carried.result.index()] = Some(next);
            arguments.push(next.into());
        }
        self.move_pointers(each.axis, each.step as i64);
        let trips = self.builder.block_params(header)[0];
        let left = self.builder.ins().iadd_imm_s(trips, -1);
        arguments.insert(0, left.into());
        self.builder.ins().brif(left, header, &arguments, after, &[]);
        self.builder.switch_to_block(after);
        if each.axis != 0 {
            self.move_pointers(each.axis, -((each.step * each.trips) as i64));
        }
    }

    fn move_pointers(&mut self, axis: usize, steps: i64) {
        for index in 0..self.pointers.len() {
            let Pointer { words, variable } = self.pointers[index];
            let stride = self.stride(words.1, axis);
            if stride != 0 {
                let before = self.builder.use_var(variable);
                let after = self.builder.ins().iadd_imm_s(before, stride * steps);
                self.builder.def_var(variable, after);
            }
        }
    }

    fn call(&mut self, index: usize, operands: [Value; 3], shortcut: Option<Shortcut>) -> ir::Value {
        let operands = operands.map(|operand| self.get(operand, BYTES));
        let after = shortcut.map(|Shortcut { usual, value }| {
            let ([rare, after], usual) = ([(); 2].map(|()| self.builder.create_block()), self.get(usual, types::I32X4));
            let (value, is_usual) = (self.get(value, BYTES), self.builder.ins().vall_true(usual));
            self.builder.append_block_param(after, BYTES);
            self.builder.ins().brif(is_usual, after, &[value.into()], rare, &[]);
            self.builder.switch_to_block(rare);
            self.builder.set_cold_block(rare);
            after
        });
        let (Arguments { private, imports, stub_word, .. }, flags) = (&self.arguments, MemFlagsData::trusted());
        let [stub, run, call] = [*stub_word, RUN_CALL_WORD, FIRST_CALL_WORD + index]
            .map(|word| self.builder.ins().load(POINTER, flags, *imports, 8 * word as i32));
        let vector = |number: usize| (offset_of!(CallFrame, vectors) + number * size_of::<VectorBytes>()) as i32;
        for (number, &operand) in operands.iter().enumerate().take(self.code.calls[index].kind.arity()) {
            self.builder.ins().store(flags, operand, *private, vector(number));
        }
        self.builder.ins().store(flags, call, *private, offset_of!(CallFrame, call) as i32);
        let signature = self.builder.import_signature(Machine::saving_signature());
        self.builder.ins().call_indirect(signature, stub, &[*private, run]);
        let result = self.builder.ins().load(BYTES, flags, *private, vector(0));
        let Some(after) = after else { return result };
        self.builder.ins().jump(after, &[result.into()]);
        self.builder.switch_to_block(after);
        self.builder.block_params(after)[0]
    }
}
