//! Chooses the instructions for each op of the vector IR.

use rustc_hash::FxHashMap;

use super::instructions::*;
use crate::codegen::vector::ir::Width::{self, W32, W64};
use crate::codegen::vector::ir::{Conversion, Predicate, Primitive, Rounding, Shift, VectorCode};
use crate::codegen::vector::program::{Address, Lane, Op, ProgramBuilder, Shortcut, Value};
use crate::ops::Signs;

pub(super) fn select(source: &VectorCode) -> MachineCode {
    let mut out = ProgramBuilder::new(source.bytes, source.lane);
    source.words.iter().for_each(|word| _ = out.word(word.clone()));
    out.program.calls.clone_from(&source.calls);
    let mut selector = Selector {
        source,
        out,
        values: vec![None; source.ops.len()],
        unfilled: FxHashMap::default(),
        packed: FxHashMap::default(),
    };
    source.order.iter().for_each(|&value| selector.step(value));
    selector.out.finish()
}

pub(super) struct Selector<'a> {
    pub source: &'a VectorCode,
    pub out: ProgramBuilder<X86>,
    /// What stands for each value of the source.
    values: Vec<Option<Value>>,
    /// For a mask from comparing 32 bits of wider lanes: the comparison's own result, which can select 32 bits.
    unfilled: FxHashMap<Value, Value>,
    /// For a value, a width and a smaller size: the low bytes of each of its numbers side by side, if they are at hand.
    pub packed: FxHashMap<(Value, Width, usize), Value>,
}

impl Selector<'_> {
    pub(super) fn is_avx512(&self) -> bool {
        self.source.bytes == ZMM_BYTES
    }

    fn value(&mut self, value: Value) -> Value {
        *self.values[value.index()].get_or_insert_with(|| match self.source.op(value) {
            Op::Constant(index) => self.out.constant(|at| self.source.constants[index as usize][at]),
            op => unreachable!("{op:?} is used before it has run"),
        })
    }

    fn lane(&mut self, lane: Lane) -> Lane {
        Lane { value: self.value(lane.value), ..lane }
    }

    fn address(&mut self, address: Address) -> Address {
        Address { dynamic: address.dynamic.map(|(lane, size)| (self.lane(lane), size)), ..address }
    }

    fn step(&mut self, value: Value) {
        let (source, depth) = (self.source, self.out.depth());
        self.values[value.index()] = Some(match source.op(value) {
            Op::Compute((primitive, width), operands) => self.rotation(primitive, operands).unwrap_or_else(|| {
                let operands = operands.map(|operand| self.value(operand));
                self.primitive(primitive, width, operands)
            }),
            Op::Load(load, address) => {
                let address = self.address(address);
                self.load(load, address)
            }
            Op::Store(store, stored, address) => {
                let (stored, address) = (self.value(stored), self.address(address));
                return self.store(store, stored, address);
            }
            Op::Repeat(lane) => {
                let lane = self.lane(lane);
                self.out.pure(Op::Repeat(lane), depth)
            }
            Op::Word(word) => self.out.pure(Op::Word(word), depth),
            Op::Call(index, operands, shortcut) => {
                let operands = operands.map(|operand| self.value(operand));
                let shortcut =
                    shortcut.map(|one| Shortcut { usual: self.value(one.usual), value: self.value(one.value) });
                self.out.pure(Op::Call(index, operands, shortcut), depth)
            }
            Op::Begin(index) => {
                let each = &source.loops[index as usize];
                let mut carried: Vec<Value> = each.carried.iter().map(|one| self.value(one.initial)).collect();
                self.out.begin(each.axis, each.step, each.trips, carried.iter_mut());
                return each
                    .carried
                    .iter()
                    .zip(carried)
                    .for_each(|(one, new)| self.values[one.current.index()] = Some(new));
            }
            Op::End(index) => {
                let each = &source.loops[index as usize];
                let mut carried: Vec<Value> = each.carried.iter().map(|one| self.value(one.next)).collect();
                self.out.end(carried.iter_mut());
                return each
                    .carried
                    .iter()
                    .zip(carried)
                    .for_each(|(one, new)| self.values[one.result.index()] = Some(new));
            }
            Op::Constant(_) | Op::Carried => return,
        });
    }

    pub(super) fn instruction(&self, family: Family, width: Width) -> Instruction {
        family.get(self.source.bytes, width).expect("the instruction set has it")
    }

    pub(super) fn apply(&mut self, family: Family, width: Width, operands: &[Value]) -> Value {
        self.out.compute(self.instruction(family, width), operands)
    }

    pub(super) fn apply_with(&mut self, family: Family, width: Width, immediate: u8, operands: &[Value]) -> Value {
        self.out.compute(self.instruction(family, width).with(immediate), operands)
    }

    /// One instruction for two shifts of a value that an `or` joins, as counter-based random numbers have many of.
    fn rotation(&mut self, primitive: Primitive, [a, b, _]: [Value; 3]) -> Option<Value> {
        let shift = |value, wanted| match self.source.op(value) {
            Op::Compute((Primitive::Shift(shift, count), width), [operand, ..]) if shift == wanted => {
                Some((operand, width, count))
            }
            _ => None,
        };
        let (operand, width, count) = shift(a, Shift::Left).filter(|_| primitive == Primitive::Or)?;
        let rotates = width >= W32 && shift(b, Shift::Right) == Some((operand, width, width.bits() - count));
        (rotates && self.is_avx512()).then(|| {
            let operand = self.value(operand);
            self.apply_with(ROTATE, width, count, &[operand])
        })
    }

    fn primitive(&mut self, primitive: Primitive, width: Width, [a, b, c]: [Value; 3]) -> Value {
        let family = match primitive {
            Primitive::Add => ADD,
            Primitive::Subtract => SUB,
            Primitive::Multiply => MUL,
            Primitive::Divide => DIV,
            Primitive::Lesser => MIN,
            Primitive::Greater => MAX,
            Primitive::IntegerAdd => INTEGER_ADD,
            Primitive::IntegerSubtract => INTEGER_SUB,
            Primitive::IntegerMultiply => INTEGER_MUL,
            Primitive::IntegerMinimum { signed: true } => SIGNED_MIN,
            Primitive::IntegerMinimum { signed: false } => UNSIGNED_MIN,
            Primitive::IntegerMaximum { signed: true } => SIGNED_MAX,
            Primitive::IntegerMaximum { signed: false } => UNSIGNED_MAX,
            Primitive::ShiftEach(Shift::Left) => LEFT_BY,
            Primitive::ShiftEach(Shift::Right) => RIGHT_BY,
            Primitive::ShiftEach(Shift::SignedRight) => SIGNED_RIGHT_BY,
            Primitive::And | Primitive::MaskAnd => AND,
            Primitive::Or | Primitive::MaskOr => OR,
            Primitive::Xor | Primitive::MaskXor => XOR,
            Primitive::Interleave { high: false } => INTERLEAVE_LOW,
            Primitive::Interleave { high: true } => INTERLEAVE_HIGH,
            Primitive::Sqrt => return self.apply(SQRT, width, &[a]),
            Primitive::MultiplyAdd(signs) => return self.multiply_add(signs, width, [a, b, c]),
            Primitive::Round(rounding) => return self.apply_with(ROUND, width, rounding_code(rounding), &[a]),
            Primitive::Minimum | Primitive::Maximum => {
                return self.extreme(primitive == Primitive::Maximum, width, a, b);
            }
            Primitive::Compare(predicate) => {
                return self.mask(self.instruction(COMPARE, width).with(predicate_code(predicate)), width, a, b);
            }
            Primitive::IntegerEqual => return self.mask(self.instruction(INTEGER_EQUAL, width), width, a, b),
            Primitive::SignedGreater => return self.mask(self.instruction(INTEGER_GREATER, width), width, a, b),
            Primitive::Shift(shift, count) => return self.shift(shift, width, a, count),
            Primitive::Truth(truth) => return self.out.splat(u64::from(truth).wrapping_neg(), 1),
            Primitive::MaskBits => return a,
            Primitive::Select => {
                let mask = self.unfilled.get(&a).filter(|_| width == W32).copied().unwrap_or(a);
                return self.choose(width, mask, b, c);
            }
            Primitive::Convert(conversion) => return self.convert(conversion, a),
            Primitive::Blend(bits) => return self.blend(width, a, b, |number| bits >> number & 1 == 1),
            Primitive::MoveDown(32) => return self.out.compute(avx512::SHUFFLE_SEGMENTS.with(0b01_00_11_10), &[a, a]),
            Primitive::MoveDown(16) => return self.apply_with(EXTRACT_SEGMENT, width, 1, &[a]),
            Primitive::MoveDown(8) => return self.apply_with(SHUFFLE, width, 0b01_00_11_10, &[a]),
            Primitive::MoveDown(_) => return self.apply_with(SHUFFLE, width, 0b10_11_00_01, &[a]),
            Primitive::Zip { high } => return self.zip(high, width, a, b),
        };
        match family.get(self.source.bytes, width) {
            Some(instruction) => self.out.compute(instruction, &[a, b]),
            None => self.on_64_bits(primitive, a, b),
        }
    }

    /// The operations on 64-bit integers that AVX2 lacks.
    fn on_64_bits(&mut self, primitive: Primitive, a: Value, b: Value) -> Value {
        match primitive {
            Primitive::IntegerMinimum { signed } | Primitive::IntegerMaximum { signed } => {
                let sign = self.out.splat(W64.sign_bit(), 8);
                let keys = if signed { [a, b] } else { [a, b].map(|value| self.apply(XOR, W64, &[value, sign])) };
                let is_greater = self.apply(INTEGER_GREATER, W64, &keys);
                let [yes, no] = if primitive == (Primitive::IntegerMaximum { signed }) { [a, b] } else { [b, a] };
                self.choose(W64, is_greater, yes, no)
            }
            Primitive::IntegerMultiply => {
                let [a_high, b_high] = [a, b].map(|value| self.shift(Shift::Right, W64, value, 32));
                let [low, one, two] =
                    [[a, b], [a_high, b], [a, b_high]].map(|pair| self.out.compute(avx2::WIDENING_MUL, &pair));
                let cross = self.apply(INTEGER_ADD, W64, &[one, two]);
                let high = self.shift(Shift::Left, W64, cross, 32);
                self.apply(INTEGER_ADD, W64, &[low, high])
            }
            Primitive::ShiftEach(Shift::SignedRight) => {
                let zero = self.out.splat(0, 1);
                let negative = self.apply(INTEGER_GREATER, W64, &[zero, a]);
                let flipped = self.apply(XOR, W64, &[a, negative]);
                let shifted = self.apply(RIGHT_BY, W64, &[flipped, b]);
                self.apply(XOR, W64, &[shifted, negative])
            }
            _ => unreachable!("{primitive:?} has an instruction"),
        }
    }

    fn shift(&mut self, shift: Shift, width: Width, a: Value, count: u8) -> Value {
        let family = match shift {
            Shift::Left => LEFT,
            Shift::Right => RIGHT,
            Shift::SignedRight => SIGNED_RIGHT,
        };
        if let Some(instruction) = family.get(self.source.bytes, width) {
            return self.out.compute(instruction.with(count), &[a]);
        }
        let counts = self.out.splat(count.into(), width.bytes());
        self.on_64_bits(Primitive::ShiftEach(shift), a, counts)
    }

    fn multiply_add(&mut self, signs: Signs, width: Width, operands: [Value; 3]) -> Value {
        let families = match signs {
            Signs::Add => [FMA_132, FMA_213, FMA_231],
            Signs::Subtract => [FMS_132, FMS_213, FMS_231],
            Signs::SubtractFrom => [FNMA_132, FNMA_213, FNMA_231],
        };
        let [first, second, third] = families.map(|family| self.instruction(family, width));
        self.out.compute(Instruction { form: Form::Fused(second.code, third.code), ..first }, &operands)
    }

    /// All ones in each number for which a comparison holds.
    pub(super) fn compare(&mut self, mut instruction: Instruction, width: Width, a: Value, b: Value) -> Value {
        if self.is_avx512() {
            instruction.form = Form::Predicate(MASK_TO_VECTOR[width as usize]);
        }
        self.out.compute(instruction, &[a, b])
    }

    /// The same in each whole lane.
    fn mask(&mut self, instruction: Instruction, width: Width, a: Value, b: Value) -> Value {
        let result = self.compare(instruction, width, a, b);
        if width.bytes() == self.source.lane {
            return result;
        }
        let filled = self.apply_with(SHUFFLE, W32, 0b10_10_00_00, &[result]);
        self.unfilled.insert(filled, result);
        filled
    }

    pub(super) fn choose(&mut self, width: Width, mask: Value, yes: Value, no: Value) -> Value {
        let instruction = match width {
            _ if self.is_avx512() => avx512::SELECT,
            W32 | W64 => avx2::SELECT,
            _ => avx2::SELECT_BYTES,
        };
        self.out.compute(instruction, &[no, yes, mask])
    }

    /// `chosen` in the numbers that `numbers` holds for, and `other` in the rest.
    pub(super) fn blend(
        &mut self,
        width: Width,
        other: Value,
        chosen: Value,
        numbers: impl Fn(usize) -> bool,
    ) -> Value {
        if width >= W32 && !self.is_avx512() {
            let words = (0..8).fold(0, |bits, word| bits | u8::from(numbers(word * 4 / width.bytes())) << word);
            return self.out.compute(avx2::BLEND.with(words), &[other, chosen]);
        }
        let mask = self.out.constant(|at| u8::from(numbers(at / width.bytes())).wrapping_neg());
        self.choose(width, mask, chosen, other)
    }

    /// Moves into each number, of 32 or 64 bits, the one that `source` names.
    pub(super) fn permute(&mut self, width: Width, value: Value, source: impl Fn(usize) -> usize) -> Value {
        let words = width.bytes() / 4;
        let index = |word: usize| (source(word / words) * words + word % words) as u8;
        let indices = self.out.constant(|at| if at % 4 == 0 { index(at / 4) } else { 0 });
        self.apply(PERMUTE, width, &[indices, value])
    }

    fn zip(&mut self, high: bool, width: Width, a: Value, b: Value) -> Value {
        if self.is_avx512() {
            let first = usize::from(high) * ZMM_BYTES / 2 / width.bytes();
            let [a, b] = [a, b].map(|value| self.permute(width, value, |number| first + number / 2));
            return self.blend(width, a, b, |number| number % 2 == 1);
        }
        let mixed = [INTERLEAVE_LOW, INTERLEAVE_HIGH].map(|family| self.apply(family, width, &[a, b]));
        self.out.compute(avx2::PERMUTE_HALVES.with(if high { 0x31 } else { 0x20 }), &mixed)
    }

    /// The machine's minimum and maximum give their second operand for a NaN or for two zeros.
    fn extreme(&mut self, greatest: bool, width: Width, a: Value, b: Value) -> Value {
        let family = if greatest { MAX } else { MIN };
        for (constant, other) in [(a, b), (b, a)] {
            let Some(bits) = self.out.program.repeated_bits(constant) else { continue };
            let value = if width == W64 { f64::from_bits(bits) } else { f32::from_bits(bits as u32).into() };
            if !value.is_nan() && (value != 0.0 || value.is_sign_negative() == greatest) {
                return self.apply(family, width, &[constant, other]);
            }
            if value == 0.0 && greatest {
                // Adding +0 changes only −0.
                let result = self.apply(family, width, &[constant, other]);
                return self.apply(ADD, width, &[result, constant]);
            }
        }
        let both = [self.apply(family, width, &[a, b]), self.apply(family, width, &[b, a])];
        if !greatest {
            return self.apply(OR, width, &both);
        }
        let unordered = self.instruction(COMPARE, width).with(predicate_code(Predicate::Unordered));
        let operands = [self.apply(AND, width, &both), self.compare(unordered, width, a, b)];
        self.apply(OR, width, &operands)
    }

    fn convert(&mut self, conversion: Conversion, value: Value) -> Value {
        match conversion {
            Conversion::I32ToF32 => self.apply(I32_TO_F32, W32, &[value]),
            Conversion::F32ToI32 => self.apply(F32_TO_I32, W32, &[value]),
            Conversion::F32ToF64 => {
                let packed = self.pack(value, W64, 4);
                self.apply(F32_TO_F64, W64, &[packed])
            }
            Conversion::F16ToF32 => {
                let packed = self.pack(value, W32, 2);
                self.apply(F16_TO_F32, W32, &[packed])
            }
            Conversion::F64ToF32 => {
                let packed = self.apply(F64_TO_F32, W64, &[value]);
                self.spread(packed, W64, 4)
            }
            Conversion::F32ToF16 => {
                let packed = self.apply_with(F32_TO_F16, W32, 0, &[value]);
                self.spread(packed, W32, 2)
            }
        }
    }
}

/// The fourth bit keeps the instruction from raising the inexact exception.
fn rounding_code(rounding: Rounding) -> u8 {
    8 | match rounding {
        Rounding::NearestEven => 0,
        Rounding::Down => 1,
        Rounding::Up => 2,
        Rounding::ToZero => 3,
    }
}

fn predicate_code(predicate: Predicate) -> u8 {
    match predicate {
        Predicate::Equal => 0,
        Predicate::Less => 1,
        Predicate::LessOrEqual => 2,
        Predicate::Unordered => 3,
        Predicate::NotEqual => 4,
    }
}
