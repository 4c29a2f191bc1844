//! Conversions between types, and between an element in a lane and its bits in memory.

use thunkrt_kernels::map::Operation;

use super::builder::{CodeBuilder, Group, MEMBERS};
use super::ir::Conversion::{self, *};
use super::ir::Primitive::{self, *};
use super::ir::Width::{self, W32, W64};
use super::ir::{Predicate, Rounding, Shift};
use super::program::{Op, Value};
use crate::codegen::prepare::widened;
use crate::ops::Signs;
use crate::tensor::ElementType::{self, BF16, Bool, C64, C128, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use crate::tensor::{Comparison, Relation, Scalar};

/// An integer below this, placed in its mantissa, is added to it.
const TWO_TO_52: f64 = (1_u64 << 52) as f64;

/// Adding this to a whole number of less than 2⁵¹ in size leaves that in the low bits, as an integer.
const ROUNDER: f64 = 1.5 * TWO_TO_52;

impl CodeBuilder {
    pub(super) fn scalar(&mut self, value: Scalar) -> Group {
        let element = value.element_type();
        let bits = match (element, value.integer(), value.float()) {
            (Bool, Some(truth), _) => return self.truth(truth != 0),
            (_, Some(integer), _) => integer as u64,
            (F16, ..) => half::f16::from_bits(value.bits() as u16).to_f32().to_bits().into(),
            (BF16, ..) => (value.bits() as u64) << 16,
            (F32 | F64, ..) => value.bits() as u64,
            _ => unreachable!("{element} has no form in a lane"),
        };
        self.splat(bits, self.width(element))
    }

    fn change(&mut self, conversion: Conversion, value: Group) -> Group {
        self.apply(Convert(conversion), if matches!(conversion, F32ToF64 | F64ToF32) { W64 } else { W32 }, [value])
    }

    /// An element, from a lane whose low bytes hold it as it is stored.
    pub(super) fn decode(&mut self, stored: Group, element: ElementType) -> Group {
        let width = self.width(element);
        let spare = u64::from(width.bits()) - 8 * element.size() as u64;
        match element {
            Bool if self.lane == 1 => {
                let is_zero = self.apply_bits(IntegerEqual, width, stored, 0);
                self.invert(is_zero)
            }
            Bool => {
                let byte = self.apply_bits(And, self.lane_width(), stored, 0xff);
                self.apply_bits(SignedGreater, self.lane_width(), byte, 0)
            }
            U8 | U16 if spare > 0 => self.apply_bits(And, width, stored, (1 << (8 * element.size())) - 1),
            I8 | I16 if spare > 0 => {
                let high = self.shift(Shift::Left, width, stored, spare);
                self.shift(Shift::SignedRight, width, high, spare)
            }
            BF16 => self.shift(Shift::Left, W32, stored, 16),
            F16 => {
                let decoded = self.change(F16ToF32, stored);
                self.remember_stored(decoded, stored);
                decoded
            }
            I8 | U8 | I16 | U16 | I32 | U32 | I64 | U64 | F32 | F64 | C64 | C128 => stored,
            _ => unreachable!("{element} has no form in a lane"),
        }
    }

    /// The inverse of [`Self::decode`]. The other bytes of a lane are arbitrary.
    pub(super) fn encode(&mut self, value: Group, element: ElementType) -> Group {
        match element {
            Bool => {
                let bits = self.mask_bits(value);
                self.apply_bits(And, self.width(Bool), bits, 1)
            }
            BF16 => self.shift(Shift::Right, W32, value, 16),
            F16 => self.each(|builder, member| {
                let stored = builder.stored_halves.get(&value[member]).copied();
                stored.unwrap_or_else(|| builder.one(Convert(F32ToF16), W32, &[value[member]]))
            }),
            I8 | U8 | I16 | U16 | I32 | U32 | I64 | U64 | F32 | F64 | C64 | C128 => value,
            _ => unreachable!("{element} has no form in a lane"),
        }
    }

    /// Converting an `f16` quietens a signalling NaN. So one that is only moved is stored from the bits that it came in.
    fn remember_stored(&mut self, decoded: Group, stored: Group) {
        let members = self.counts.len().max(1);
        self.stored_halves.extend(decoded.into_iter().zip(stored).take(members));
    }

    pub(super) fn select(&mut self, element: ElementType, [mask, yes, no]: [Group; 3]) -> Group {
        let width = if element == Bool { self.lane_width() } else { self.width(element) };
        let chosen = self.choose(width, mask, yes, no);
        let was_loaded = |group: Group| self.stored_halves.contains_key(&group[0]);
        if element == F16 && (was_loaded(yes) || was_loaded(no)) {
            let [yes, no] = [yes, no].map(|group| self.encode(group, F16));
            let stored = self.choose(width, mask, yes, no);
            self.remember_stored(chosen, stored);
        }
        chosen
    }

    /// Wraps an integer, or rounds an `f32`, into an element that is held in the same width.
    pub(super) fn narrow(&mut self, value: Group, element: ElementType) -> Group {
        match element {
            I8 | I16 | U8 | U16 => self.decode(value, element),
            F16 => {
                let stored = self.change(F32ToF16, value);
                self.decode(stored, F16)
            }
            BF16 => {
                let mut rounded = self.round_to_bf16(value);
                if !value.iter().all(|&value| self.is_bf16_arithmetic(value)) {
                    let is_nan = self.apply(Compare(Predicate::Unordered), W32, [value, value]);
                    let nan = self.mask_bits(is_nan);
                    rounded = self.apply(Or, W32, [rounded, nan]);
                }
                self.apply_bits(And, W32, rounded, 0xffff_0000)
            }
            Bool | I32 | U32 | I64 | U64 | F32 | F64 | C64 | C128 => value,
            _ => unreachable!("{element} has no form in a lane"),
        }
    }

    /// Whether a value is a sum, a product or the like of two `bf16`. A NaN from these has an operand's payload or none.
    /// Its low half is then zero, so rounding cannot carry into its sign, and it needs no test.
    fn is_bf16_arithmetic(&self, value: Value) -> bool {
        let is_low_half_zero = |value| self.known_bits([value; MEMBERS], W32).is_some_and(|bits| bits & 0xffff == 0);
        let is_bf16 = |value: Value| match self.code.program.op(value) {
            Op::Compute((Primitive::Shift(Shift::Left, 16), W32), _) => true,
            Op::Compute((And, _), [_, mask, _]) => is_low_half_zero(mask),
            _ => is_low_half_zero(value),
        };
        matches!(self.code.program.op(value), Op::Compute((Add | Subtract | Multiply | Divide, W32), [a, b, _])
            if is_bf16(a) && is_bf16(b))
    }

    /// Rounds the upper 16 bits of a float that is no NaN to the nearest, or on a tie to even.
    fn round_to_bf16(&mut self, value: Group) -> Group {
        let kept = self.shift(Shift::Right, W32, value, 16);
        let operands = [self.apply_bits(And, W32, kept, 1), self.apply_bits(IntegerAdd, W32, value, 0x7fff)];
        self.apply(IntegerAdd, W32, operands)
    }

    /// The low half of each 64 bits as an unsigned number, less `excess`.
    fn u32_to_f64(&mut self, value: Group, excess: f64) -> Group {
        let high = self.splat_float(TWO_TO_52, W64);
        let operands = [self.join_halves(value, high), self.splat_float(TWO_TO_52 + excess, W64)];
        self.apply(Subtract, W64, operands)
    }

    /// The low half of each 64 bits.
    pub(super) fn i32_to_f64(&mut self, value: Group) -> Group {
        let raised = self.apply_bits(Xor, W32, value, W32.sign_bit());
        self.u32_to_f64(raised, W32.sign_bit() as f64)
    }

    /// Rounds towards zero, and gives the bits of [`ROUNDER`] plus that integer. Their low half is the integer's.
    pub(super) fn f64_to_integer(&mut self, value: Group) -> Group {
        let operands = [self.apply(Round(Rounding::ToZero), W64, [value]), self.splat_float(ROUNDER, W64)];
        self.apply(Add, W64, operands)
    }

    /// Replaces NaN with 0, and limits a float to the range of an integer type.
    fn saturate(&mut self, value: Group, width: Width, integer: ElementType) -> Group {
        let count = (1_u64 << (8 * integer.size())) as f64;
        let lowest = if integer.is_signed() { -count / 2.0 } else { 0.0 };
        let is_number = self.apply(Compare(Predicate::Equal), width, [value, value]);
        let kept = self.mask_bits(is_number);
        let operands = [self.apply(And, width, [value, kept]), self.splat_float(lowest, width)];
        let operands = [self.apply(Greater, width, operands), self.splat_float(lowest + count - 1.0, width)];
        self.apply(Lesser, width, operands)
    }

    pub(super) fn convert(&mut self, operation: Operation, a: Group) -> Option<Group> {
        let (from, to) = (operation.operand, operation.result);
        let through = |builder: &mut Self, middle| {
            let value = builder.convert(Operation { result: middle, ..operation }, a)?;
            builder.convert(Operation { operand: middle, ..operation }, value)
        };
        Some(match (from, to) {
            _ if from == to => a,
            (Bool, _) => {
                let operands = [self.mask_bits(a), self.scalar(Scalar::from_integer(to, 1))];
                self.apply(And, self.width(to), operands)
            }
            (_, Bool) => {
                let zero = self.splat(0, W64);
                self.compare(Comparison { relation: Relation::NotEqual, total_order: false }, from, a, zero)
            }
            (I8 | I16 | I32, I64 | U64) => {
                let sign = self.shift(Shift::SignedRight, W32, a, 31);
                let high = self.shift(Shift::Left, W64, sign, 32);
                self.join_halves(a, high)
            }
            (U8 | U16 | U32, I64 | U64) => self.apply_bits(And, W64, a, u32::MAX.into()),
            _ if from.is_integer() && to.is_integer() => self.narrow(a, to),
            (F32, F16 | BF16) => self.narrow(a, to),
            (F32, F64) => self.change(F32ToF64, a),
            (F64, F32) => self.change(F64ToF32, a),
            (I32, F32) => self.change(I32ToF32, a),
            (I32, F64) => self.i32_to_f64(a),
            (U32, F64) => self.u32_to_f64(a, 0.0),
            (U32, F32) => {
                let halves = [self.shift(Shift::Right, W32, a, 16), self.apply_bits(And, W32, a, 0xffff)];
                let ([high, low], scale) =
                    (halves.map(|half| self.change(I32ToF32, half)), self.splat_float(65536.0, W32));
                self.apply(MultiplyAdd(Signs::Add), W32, [high, scale, low])
            }
            (I64 | U64, F64) => {
                let high = self.shift(Shift::Right, W64, a, 32);
                let high = if from == I64 { self.i32_to_f64(high) } else { self.u32_to_f64(high, 0.0) };
                let operands = [high, self.splat_float((1_u64 << 32) as f64, W64), self.u32_to_f64(a, 0.0)];
                self.apply(MultiplyAdd(Signs::Add), W64, operands)
            }
            (I64, F32) => {
                let centred = self.apply_bits(IntegerAdd, W64, a, 1 << 52);
                let excess = self.shift(Shift::Right, W64, centred, 53);
                let exact = self.apply_bits(IntegerEqual, W64, excess, 0);
                let value = through(self, F64)?;
                self.call(operation, &[a], Some((exact, value)))
            }
            (F32, I8 | U8 | I16 | U16 | I32) => {
                let limited = self.saturate(a, W32, to);
                let value = self.change(F32ToI32, limited);
                if to != I32 {
                    return Some(value);
                }
                // The upper limit was rounded up to 2³¹, which does not fit.
                let overflows = self.compare_floats(Predicate::Equal, W32, limited, W32.sign_bit() as f64);
                let greatest = self.splat(W32.sign_bit() - 1, W32);
                self.choose(W32, overflows, greatest, value)
            }
            (F64, I8 | U8 | I16 | U16 | I32 | U32) => {
                let limited = self.saturate(a, W64, to);
                self.f64_to_integer(limited)
            }
            (F32, I64) => through(self, F64)?,
            (F64, I64) => {
                let sum = self.f64_to_integer(a);
                let (value, size) =
                    (self.apply_bits(IntegerSubtract, W64, sum, ROUNDER.to_bits()), self.magnitude(W64, a));
                let is_small = self.compare_floats(Predicate::Less, W64, size, 0.25 * TWO_TO_52);
                self.call(operation, &[a], Some((is_small, value)))
            }
            (F16 | BF16, F32) => a,
            _ => {
                let value = self.convert(widened(&operation)?, a)?;
                self.narrow(value, to)
            }
        })
    }
}
