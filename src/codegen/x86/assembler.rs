//! Encodes instructions, and keeps the general registers: the function's entry and exit, addresses and loops.
//!
//! The code starts with its constants. `rdx` points to the frame, which is the private scratch space, and `rax`,
//! `r11` and `k1` are free between instructions.

use std::cmp::Reverse;
use std::mem::offset_of;

use iced_x86::Code::{self, *};
use iced_x86::Register::{self, K1, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RIP, RSI, RSP};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand};

use super::instructions::{MachineCode, Write, ZMM_BYTES, repeating, storing};
use crate::codegen::SCRATCH_ALIGNMENT;
use crate::codegen::native::{self, CallFrame, FIRST_CALL_WORD, RUN_CALL_WORD, VectorBytes};
use crate::codegen::prepare::PARTIALS;
use crate::codegen::vector::program::{Address, Loop, Word};

/// Those that a function may clobber come first.
const GENERAL: [Register; 12] = [RCX, RSI, RDI, R8, R9, R10, RBX, RBP, R12, R13, R14, R15];
const VOLATILE: usize = 6;
const FRAME: Register = RDX;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operand {
    Register(Register),
    Memory(MemoryOperand),
    Immediate(i32),
}

impl From<Register> for Operand {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl From<MemoryOperand> for Operand {
    fn from(memory: MemoryOperand) -> Self {
        Self::Memory(memory)
    }
}

pub(super) struct Assembler<'a> {
    program: &'a MachineCode,
    encoder: Encoder,
    length: usize,
    error: Option<IcedError>,
    /// Where each word is kept, if it is used.
    words: Vec<Option<Operand>>,
    saved: &'static [Register],
    frame: usize,
    entry: usize,
    /// Where the frame holds the address of the table of imports, if the code makes calls.
    table: usize,
    /// The dynamic part of an address and the cursor that `r11` is known to hold. The next address often has the same.
    index: Option<(MemoryOperand, u32, Option<u32>)>,
}

pub(super) fn frame(offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ_size(FRAME, offset as i64, u32::from(offset != 0))
}

/// The smallest register that has the first `bytes` bytes of the vector register of this number.
pub(super) fn part_of_vector(register: u8, bytes: usize) -> Register {
    let first = match bytes {
        ..=16 => Register::XMM0,
        17..=32 => Register::YMM0,
        _ => Register::ZMM0,
    };
    first + u32::from(register)
}

impl<'a> Assembler<'a> {
    /// Writes everything up to the function's body. `weights` says how much each word is used.
    pub(super) fn new(program: &'a MachineCode, weights: &[u64]) -> Self {
        let mut bytes = Vec::with_capacity(program.bytes * program.constants.len() + 8 * program.order.len() + 128);
        program.constants.iter().for_each(|constant| bytes.extend_from_slice(&constant[..program.bytes]));
        let (mut encoder, length) = (Encoder::new(64), bytes.len());
        encoder.set_buffer(bytes);
        let words = vec![None; weights.len()];
        let mut assembler = Self {
            program,
            encoder,
            length,
            error: None,
            words,
            saved: &[],
            frame: 0,
            entry: 0,
            table: 0,
            index: None,
        };
        if !program.calls.is_empty() {
            assembler.call_stub();
        }
        assembler.entry = assembler.length;
        let mut used: Vec<usize> = (0..weights.len()).filter(|&word| weights[word] > 0).collect();
        used.sort_by_key(|&word| Reverse(weights[word]));
        for (rank, &word) in used.iter().enumerate() {
            let register = GENERAL.get(rank).map(|&register| register.into());
            assembler.words[word] = Some(register.unwrap_or_else(|| frame(assembler.reserve(8)).into()));
        }
        assembler.saved = &GENERAL[VOLATILE..used.len().clamp(VOLATILE, GENERAL.len())];
        assembler.prologue();
        assembler
    }

    /// How many vector registers there are.
    pub(super) fn registers(&self) -> u8 {
        if self.program.bytes == ZMM_BYTES { 32 } else { 16 }
    }

    pub(super) fn constant(&self, index: u32) -> MemoryOperand {
        MemoryOperand::with_base_displ(RIP, self.program.bytes as i64 * i64::from(index))
    }

    /// The offset of new space in the frame.
    pub(super) fn reserve(&mut self, bytes: usize) -> usize {
        self.frame = self.frame.next_multiple_of(bytes.min(self.program.bytes)) + bytes;
        self.frame - bytes
    }

    fn encode(&mut self, instruction: Result<Instruction, IcedError>) {
        match instruction.and_then(|instruction| self.encoder.encode(&instruction, self.length as u64)) {
            Ok(length) => self.length += length,
            Err(error) => self.error = Some(error),
        }
    }

    pub(super) fn emit(&mut self, code: Code, operands: &[Operand]) {
        use Operand::{Immediate as I, Memory as M, Register as R};
        self.encode(match *operands {
            [] => Ok(Instruction::with(code)),
            [R(a)] => Instruction::with1(code, a),
            [R(a), R(b)] => Instruction::with2(code, a, b),
            [R(a), M(b)] => Instruction::with2(code, a, b),
            [R(a), I(b)] => Instruction::with2(code, a, b),
            [M(a), R(b)] => Instruction::with2(code, a, b),
            [M(a), I(b)] => Instruction::with2(code, a, b),
            [R(a), R(b), R(c)] => Instruction::with3(code, a, b, c),
            [R(a), R(b), M(c)] => Instruction::with3(code, a, b, c),
            [R(a), R(b), I(c)] => Instruction::with3(code, a, b, c),
            [R(a), M(b), I(c)] => Instruction::with3(code, a, b, c),
            [M(a), R(b), I(c)] => Instruction::with3(code, a, b, c),
            [R(a), R(b), R(c), R(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), M(c), R(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), R(c), I(d)] => Instruction::with4(code, a, b, c, d),
            [R(a), R(b), M(c), I(d)] => Instruction::with4(code, a, b, c, d),
            _ => unreachable!("no instruction takes {operands:?}"),
        });
    }

    pub(super) fn load_vector(&mut self, register: u8, source: Operand) {
        let bytes = self.program.bytes;
        self.emit(repeating(bytes, bytes), &[part_of_vector(register, bytes).into(), source]);
    }

    /// Stores a whole register in the frame.
    pub(super) fn store_vector(&mut self, offset: usize, register: u8) {
        let bytes = self.program.bytes;
        let (code, _) = storing(bytes, Write { bytes: bytes as u8, piece: 0 });
        self.emit(code, &[frame(offset).into(), part_of_vector(register, bytes).into()]);
    }

    /// Loads the bytes whose bits are set in a constant, and clears the others.
    pub(super) fn load_predicated(&mut self, target: Register, constant: u32, source: MemoryOperand) {
        self.emit(VEX_Kmovq_kr_km64, &[K1.into(), self.constant(constant).into()]);
        self.encode(Instruction::with2(EVEX_Vmovdqu8_zmm_k1z_zmmm512, target, source).map(|mut load| {
            load.set_op_mask(K1);
            load.set_zeroing_masking(true);
            load
        }));
    }

    fn copy(&mut self, target: Operand, source: Operand) {
        if target == R11.into() {
            self.index = None;
        }
        match (target, source) {
            (Operand::Register(_), Operand::Memory(_)) => self.emit(Mov_r64_rm64, &[target, source]),
            (_, Operand::Memory(_)) => {
                self.copy(R11.into(), source);
                self.copy(target, R11.into());
            }
            (_, Operand::Immediate(_)) => self.emit(Mov_rm64_imm32, &[target, source]),
            _ => self.emit(Mov_rm64_r64, &[target, source]),
        }
    }

    /// The arguments are the buffers in `rdi`, the shared scratch space in `rsi`, the frame, the first chunk in `rcx`,
    /// the number of chunks in `r8` and the table of imports in `r9`.
    fn prologue(&mut self) {
        self.saved.iter().for_each(|&register| self.emit(Push_r64, &[register.into()]));
        if !self.program.calls.is_empty() {
            self.copy(frame(self.table).into(), R9.into());
        }
        let words = &self.program.words;
        let chunked = words.contains(&Word::Counter(0));
        let [shared, first, chunks] = [(RSI, words.contains(&Word::Base(PARTIALS))), (RCX, chunked), (R8, chunked)]
            .map(|(register, needed)| {
                if !needed {
                    return register.into();
                }
                let home = frame(self.reserve(8)).into();
                self.copy(home, register.into());
                home
            });
        self.copy(RAX.into(), RDI.into());
        for (word, place) in words.iter().zip(self.words.clone()) {
            let Some(place) = place else { continue };
            match word {
                Word::Base(PARTIALS) => self.copy(place, shared),
                Word::Base(slot) => self.copy(place, MemoryOperand::with_base_displ(RAX, 8 * *slot as i64).into()),
                Word::Cursor(strides) if strides[0] == 0 => self.copy(place, Operand::Immediate(0)),
                Word::Cursor(strides) => {
                    self.emit(Imul_r64_rm64_imm32, &[R11.into(), first, Operand::Immediate(strides[0] as i32)]);
                    self.copy(place, R11.into());
                }
                Word::Counter(0) => self.copy(place, chunks),
                Word::Counter(_) => {}
            }
        }
    }

    /// Makes the call that the start of the frame describes, and keeps every register but `rax`, `r11` and `k1`.
    fn call_stub(&mut self) {
        self.reserve(size_of::<CallFrame>());
        self.table = self.reserve(8);
        let homes: Vec<(u8, usize)> =
            (0..self.registers()).map(|one| (one, self.reserve(self.program.bytes))).collect();
        let kept = || GENERAL[..VOLATILE].iter().chain(&[FRAME, RBX]).map(|&register| [register.into()]);
        homes.iter().for_each(|&(register, home)| self.store_vector(home, register));
        self.emit(VEX_Vzeroupper, &[]);
        kept().for_each(|register| self.emit(Push_r64, &register));
        self.copy(RBX.into(), RSP.into());
        self.copy(RDI.into(), FRAME.into());
        self.emit(And_rm64_imm8, &[RSP.into(), Operand::Immediate(-16)]);
        self.load_import(RUN_CALL_WORD);
        self.emit(Call_rm64, &[RAX.into()]);
        self.copy(RSP.into(), RBX.into());
        kept().rev().for_each(|register| self.emit(Pop_r64, &register));
        homes.iter().for_each(|&(register, home)| self.load_vector(register, frame(home).into()));
        self.emit(Retnq, &[]);
    }

    /// Loads a word of the table into `rax`.
    fn load_import(&mut self, word: usize) {
        self.copy(RAX.into(), frame(self.table).into());
        self.copy(RAX.into(), MemoryOperand::with_base_displ(RAX, 8 * word as i64).into());
    }

    /// Runs one of the program's calls on some registers, unless the mask `usual` is true in every lane.
    pub(super) fn call(&mut self, call: usize, result: u8, operands: &[u8], usual: Option<u8>) {
        if let Some(usual) = usual.map(|register| part_of_vector(register, self.program.bytes).into()) {
            if self.program.bytes == ZMM_BYTES {
                self.emit(EVEX_Vptestnmd_kr_k1_zmm_zmmm512b32, &[K1.into(), usual, usual]);
                self.emit(VEX_Kortestw_kr_kr, &[K1.into(), K1.into()]);
            } else {
                self.emit(VEX_Vmovmskps_r32_ymm, &[Register::EAX.into(), usual]);
                self.emit(Cmp_AL_imm8, &[Register::AL.into(), Operand::Immediate(-1)]);
            }
            self.encode(Instruction::with_branch(Je_rel8_64, self.length as u64));
        }
        self.index = None;
        let start = self.length;
        for (index, &operand) in operands.iter().enumerate() {
            self.store_vector(offset_of!(CallFrame, vectors) + index * size_of::<VectorBytes>(), operand);
        }
        self.load_import(FIRST_CALL_WORD + call);
        self.copy(frame(offset_of!(CallFrame, call)).into(), RAX.into());
        let stub = self.program.bytes * self.program.constants.len();
        self.encode(Instruction::with_branch(Call_rel32_64, stub as u64));
        self.load_vector(result, frame(offset_of!(CallFrame, vectors)).into());
        if usual.is_some() && self.error.is_none() {
            let mut bytes = self.encoder.take_buffer();
            bytes[start - 1] = (self.length - start) as u8;
            self.encoder.set_buffer(bytes);
        }
    }

    pub(super) fn word(&self, word: u32) -> Operand {
        self.words[word as usize].expect("a word that is used has a place")
    }

    fn word_in_register(&mut self, word: u32, spare: Register) -> Register {
        match self.word(word) {
            Operand::Register(register) => register,
            home => {
                self.copy(spare.into(), home);
                spare
            }
        }
    }

    /// An operand for the next instruction. `dynamic` is where the address's dynamic part lies, in the frame or among
    /// the constants. Such a place holds one value throughout a trip.
    pub(super) fn address(&mut self, address: Address, dynamic: Option<MemoryOperand>) -> MemoryOperand {
        let (index, scale) = match (dynamic.zip(address.dynamic), address.cursor) {
            (None, None) => (Register::None, 1),
            (None, Some(cursor)) => (self.word_in_register(cursor, R11), 1),
            (Some((offset, (_, size))), cursor) => {
                let wanted = (offset, size.into(), cursor);
                if self.index != Some(wanted) {
                    self.emit(Movsxd_r64_rm32, &[R11.into(), offset.into()]);
                    if let Some(cursor) = cursor {
                        let sum =
                            MemoryOperand::with_base_index_scale(self.word_in_register(cursor, RAX), R11, size.into());
                        self.emit(Lea_r64_m, &[R11.into(), sum.into()]);
                    }
                    self.index = Some(wanted);
                }
                (R11, if cursor.is_some() { 1 } else { size.into() })
            }
        };
        let (base, displacement) = (self.word_in_register(address.base, RAX), address.displacement);
        MemoryOperand::with_base_index_scale_displ_size(
            base,
            index,
            scale,
            displacement.into(),
            u32::from(displacement != 0),
        )
    }

    /// Returns the position that the loop jumps back to.
    pub(super) fn begin(&mut self, each: &Loop) -> usize {
        self.index = None;
        if each.axis != 0 {
            self.encode(Instruction::with2(Mov_r64_imm64, RAX, each.trips as u64));
            self.copy(self.word(each.counter), RAX.into());
        }
        self.length
    }

    pub(super) fn end(&mut self, each: &Loop, start: usize) {
        self.index = None;
        self.move_cursors(each.axis, each.step as i64);
        self.emit(Sub_rm64_imm8, &[self.word(each.counter), Operand::Immediate(1)]);
        let code = if self.length - start <= 120 { Jne_rel8_64 } else { Jne_rel32_64 };
        self.encode(Instruction::with_branch(code, start as u64));
        if each.axis != 0 {
            self.move_cursors(each.axis, -((each.step * each.trips) as i64));
        }
    }

    fn move_cursors(&mut self, axis: usize, steps: i64) {
        for (index, word) in self.program.words.iter().enumerate() {
            if let (Word::Cursor(strides), Some(place)) = (word, self.words[index])
                && strides[axis] != 0
            {
                self.emit(Add_rm64_imm32, &[place, Operand::Immediate((strides[axis] * steps) as i32)]);
            }
        }
    }

    pub(super) fn finish(mut self) -> Result<native::Code, IcedError> {
        self.saved.iter().rev().for_each(|&register| self.emit(Pop_r64, &[register.into()]));
        self.emit(VEX_Vzeroupper, &[]);
        self.emit(Retnq, &[]);
        let scratch = self.frame.next_multiple_of(SCRATCH_ALIGNMENT);
        let linkage = native::Linkage {
            len: self.length,
            entry: self.entry,
            scratch,
            table: native::table_of_calls(&self.program.calls),
        };
        self.error.map_or(Ok(native::Code { bytes: self.encoder.take_buffer(), linkage }), Err)
    }
}
