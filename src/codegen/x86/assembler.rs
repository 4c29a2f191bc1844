//! Encodes instructions, and keeps the general registers: the function's entry and exit, addresses and loops.
//!
//! The code starts with its constants. `rdx` points to the frame, which is the private scratch space, and `rax` and
//! `r11` are free between instructions.

#![forbid(unsafe_code)]

use std::cmp::Reverse;

use iced_x86::Code::{self, *};
use iced_x86::Register::{
    self, R8, R9, R10, R11, R12, R13, R14, R15, RAX, RBP, RBX, RCX, RDI, RDX, RIP, RSI, RSP, YMM0,
};
use iced_x86::{Encoder, IcedError, Instruction, MemoryOperand};

use super::call::{Call, Vectors};
use super::ir::{Address, Loop, VectorCode, Word};
use super::memory::{LOAD_VECTOR, STORE_VECTOR};
use crate::codegen::SCRATCH_ALIGNMENT;
use crate::codegen::prepare::PARTIALS;

/// Those that a function may clobber come first.
const GENERAL: [Register; 12] = [RCX, RSI, RDI, R8, R9, R10, RBX, RBP, R12, R13, R14, R15];
const VOLATILE: usize = 6;
const FRAME: Register = RDX;

pub(super) struct Assembled {
    pub bytes: Vec<u8>,
    pub entry: usize,
    pub scratch: usize,
}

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
    program: &'a VectorCode,
    encoder: Encoder,
    length: usize,
    error: Option<IcedError>,
    /// Where each word is kept, if it is used.
    words: Vec<Option<Operand>>,
    saved: &'static [Register],
    frame: usize,
    entry: usize,
}

pub(super) fn frame(offset: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ_size(FRAME, offset as i64, u32::from(offset != 0))
}

pub(super) fn constant(index: u32) -> MemoryOperand {
    MemoryOperand::with_base_displ(RIP, 32 * i64::from(index))
}

impl<'a> Assembler<'a> {
    /// Writes everything up to the function's body. `weights` says how much each word is used.
    pub(super) fn new(program: &'a VectorCode, weights: &[u64]) -> Self {
        let mut bytes = Vec::with_capacity(32 * program.constants.len() + 8 * program.order.len() + 128);
        bytes.extend_from_slice(program.constants.as_flattened());
        let (mut encoder, length) = (Encoder::new(64), bytes.len());
        encoder.set_buffer(bytes);
        let words = vec![None; weights.len()];
        let mut assembler = Self { program, encoder, length, error: None, words, saved: &[], frame: 0, entry: 0 };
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

    /// The offset of new space in the frame.
    pub(super) fn reserve(&mut self, bytes: usize) -> usize {
        self.frame = self.frame.next_multiple_of(bytes.min(32)) + bytes;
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

    fn copy(&mut self, target: Operand, source: Operand) {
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

    /// The arguments are the buffers in `rdi`, the shared scratch space in `rsi`, the frame, the first chunk in `rcx`
    /// and the number of chunks in `r8`.
    fn prologue(&mut self) {
        self.saved.iter().for_each(|&register| self.emit(Push_r64, &[register.into()]));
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

    /// Runs the [`Call`] in `rax` on the start of the frame, and keeps every register but `rax` and `r11`.
    fn call_stub(&mut self) {
        self.reserve(size_of::<Vectors>());
        let area = self.reserve(16 * 32);
        let vectors =
            || (0..16_u32).map(|index| (Operand::from(YMM0 + index), frame(area + 32 * index as usize).into()));
        let kept = || GENERAL[..VOLATILE].iter().chain(&[FRAME, RBX]).map(|&register| [register.into()]);
        vectors().for_each(|(register, home)| self.emit(STORE_VECTOR, &[home, register]));
        self.emit(VEX_Vzeroupper, &[]);
        kept().for_each(|register| self.emit(Push_r64, &register));
        [(RBX, RSP), (RDI, RAX), (RSI, FRAME)]
            .into_iter()
            .for_each(|(target, source)| self.copy(target.into(), source.into()));
        self.emit(And_rm64_imm8, &[RSP.into(), Operand::Immediate(-16)]);
        self.encode(Instruction::with2(Mov_r64_imm64, RAX, Call::run as *const () as u64));
        self.emit(Call_rm64, &[RAX.into()]);
        self.copy(RSP.into(), RBX.into());
        kept().rev().for_each(|register| self.emit(Pop_r64, &register));
        vectors().for_each(|(register, home)| self.emit(LOAD_VECTOR, &[register, home]));
        self.emit(Retnq, &[]);
    }

    /// Runs a call on some registers, unless `skips` and the carry flag is set.
    pub(super) fn call(&mut self, call: &Call, result: Register, operands: &[Register], skips: bool) {
        if skips {
            self.encode(Instruction::with_branch(Jb_rel8_64, self.length as u64));
        }
        let start = self.length;
        for (index, &operand) in operands.iter().enumerate() {
            self.emit(STORE_VECTOR, &[frame(32 * index).into(), operand.into()]);
        }
        self.encode(Instruction::with2(Mov_r64_imm64, RAX, std::ptr::from_ref(call).expose_provenance() as u64));
        self.encode(Instruction::with_branch(Call_rel32_64, 32 * self.program.constants.len() as u64));
        self.emit(LOAD_VECTOR, &[result.into(), frame(0).into()]);
        if skips && self.error.is_none() {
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

    /// An operand for the next instruction. `dynamic` is where the address's dynamic part lies.
    pub(super) fn address(&mut self, address: Address, dynamic: Option<MemoryOperand>) -> MemoryOperand {
        let (mut index, mut scale) = (Register::None, 1);
        if let (Some(offset), Some((_, size))) = (dynamic, address.dynamic) {
            self.emit(Movsxd_r64_rm32, &[R11.into(), offset.into()]);
            (index, scale) = (R11, size.into());
        }
        if let Some(cursor) = address.cursor {
            let cursor = self.word_in_register(cursor, if dynamic.is_some() { RAX } else { R11 });
            if dynamic.is_some() {
                self.emit(Lea_r64_m, &[R11.into(), MemoryOperand::with_base_index_scale(cursor, R11, scale).into()]);
            }
            (index, scale) = (if dynamic.is_some() { R11 } else { cursor }, 1);
        }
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
        if each.axis != 0 {
            self.encode(Instruction::with2(Mov_r64_imm64, RAX, each.trips as u64));
            self.copy(self.word(each.counter), RAX.into());
        }
        self.length
    }

    pub(super) fn end(&mut self, each: &Loop, start: usize) {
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

    pub(super) fn finish(mut self) -> Result<Assembled, IcedError> {
        self.saved.iter().rev().for_each(|&register| self.emit(Pop_r64, &[register.into()]));
        self.emit(VEX_Vzeroupper, &[]);
        self.emit(Retnq, &[]);
        let scratch = self.frame.next_multiple_of(SCRATCH_ALIGNMENT);
        self.error.map_or(Ok(Assembled { bytes: self.encoder.take_buffer(), entry: self.entry, scratch }), Err)
    }
}
