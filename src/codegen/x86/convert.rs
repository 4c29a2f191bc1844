//! Conversions between types, and between an element in a lane and its bits in memory.

#![forbid(unsafe_code)]

use thunkrt_kernels::map::Operation;

use super::instructions::*;
use super::ir::{CodeBuilder, Group, Op, Value};
use crate::codegen::prepare::widened;
use crate::tensor::ElementType::{self, BF16, Bool, C64, C128, F16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64};
use crate::tensor::{Comparison, Relation, Scalar};

/// An integer below this, placed in its mantissa, is added to it.
const TWO_TO_52: f64 = (1_u64 << 52) as f64;

impl CodeBuilder {
    pub(super) fn scalar(&mut self, value: Scalar) -> Group {
        let element = value.element_type();
        let bits = match (element, value.integer(), value.float()) {
            (Bool, Some(truth), _) => u64::from(truth != 0).wrapping_neg(),
            (_, Some(integer), _) => integer as u64,
            (F16, ..) => half::f16::from_bits(value.bits() as u16).to_f32().to_bits().into(),
            (BF16, ..) => (value.bits() as u64) << 16,
            (F32 | F64 | C64 | C128, ..) => value.bits() as u64,
            _ => unreachable!("{element} has no form in a lane"),
        };
        self.splat(bits, element.size() == 8)
    }

    /// An element, from a lane whose low bytes hold it as it is stored.
    #[deny(clippy::wildcard_enum_match_arm, reason = "it points out a new element type")]
    pub(super) fn decode(&mut self, stored: Group, element: ElementType) -> Group {
        let spare = 32_u8.saturating_sub(8 * element.size() as u8);
        match element {
            Bool => {
                let wide = self.lane == 8;
                let byte = self.apply_bits(AND, stored, 0xff, wide);
                self.apply_bits(of(INTEGER_GREATER, wide), byte, 0, wide)
            }
            U8 | U16 => self.apply_bits(AND, stored, u64::from(u32::MAX >> spare), false),
            I8 | I16 => {
                let high = self.apply(LEFT[0].with(spare), [stored]);
                self.apply(SIGNED_RIGHT.with(spare), [high])
            }
            BF16 => self.apply(LEFT[0].with(16), [stored]),
            F16 => {
                let packed = self.each(|builder, member| builder.pack(stored[member], 4, 2));
                let decoded = self.apply(F16_TO_F32, [packed]);
                self.remember_stored(decoded, stored);
                decoded
            }
            I32 | U32 | I64 | U64 | F32 | F64 | C64 | C128 => stored,
            _ => unreachable!("{element} has no form in a lane"),
        }
    }

    /// The inverse of [`Self::decode`]. The other bytes of a lane are arbitrary.
    #[deny(clippy::wildcard_enum_match_arm, reason = "it points out a new element type")]
    pub(super) fn encode(&mut self, value: Group, element: ElementType) -> Group {
        match element {
            Bool => self.apply_bits(AND, value, 1, false),
            BF16 => self.apply(RIGHT[0].with(16), [value]),
            F16 => self.each(|builder, member| {
                builder.stored_halves.get(&value[member]).copied().unwrap_or_else(|| {
                    let packed = builder.one(F32_TO_F16.with(0), &[value[member]]);
                    builder.one(SPREAD_16, &[packed])
                })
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
        let chosen = self.choose(mask, yes, no);
        let was_loaded = |group: Group| self.stored_halves.contains_key(&group[0]);
        if element == F16 && (was_loaded(yes) || was_loaded(no)) {
            let [yes, no] = [yes, no].map(|group| self.encode(group, F16));
            let stored = self.choose(mask, yes, no);
            self.remember_stored(chosen, stored);
        }
        chosen
    }

    /// Wraps or rounds 32 bits into an element, which is held as 32 bits again.
    #[deny(clippy::wildcard_enum_match_arm, reason = "it points out a new element type")]
    pub(super) fn narrow(&mut self, value: Group, element: ElementType) -> Group {
        match element {
            I8 | I16 | U8 | U16 => self.decode(value, element),
            F16 => {
                let packed = self.apply(F32_TO_F16.with(0), [value]);
                self.apply(F16_TO_F32, [packed])
            }
            BF16 => {
                let mut rounded = self.round_to_bf16(value);
                if !value.iter().all(|&value| self.is_bf16_arithmetic(value)) {
                    let nan = self.apply(COMPARE[0].with(predicate::UNORDERED), [value, value]);
                    rounded = self.apply(OR, [rounded, nan]);
                }
                self.apply_bits(AND, rounded, 0xffff_0000, false)
            }
            Bool | I32 | U32 | I64 | U64 | F32 | F64 | C64 | C128 => value,
            _ => unreachable!("{element} has no form in a lane"),
        }
    }

    /// Whether a value is a sum, a product or the like of two `bf16`. A NaN from these has an operand's payload or none.
    /// Its low half is then zero, so rounding cannot carry into its sign, and it needs no test.
    fn is_bf16_arithmetic(&self, value: Value) -> bool {
        let is_low_half_zero = |value: Value| self.known_bits(value).is_some_and(|bits| bits & 0xffff == 0);
        let is_bf16 = |value: Value| match self.program.ops[value.index()] {
            Op::Compute(instruction, [_, mask, _]) => {
                instruction == LEFT[0].with(16) || (instruction == AND && is_low_half_zero(mask))
            }
            _ => is_low_half_zero(value),
        };
        matches!(self.program.ops[value.index()], Op::Compute(instruction, [a, b, _])
            if [ADD[0], SUB[0], MUL[0], DIV[0]].contains(&instruction) && is_bf16(a) && is_bf16(b))
    }

    /// Rounds the upper 16 bits of a float that is no NaN to the nearest, or on a tie to even.
    fn round_to_bf16(&mut self, value: Group) -> Group {
        let kept = self.apply(RIGHT[0].with(16), [value]);
        let operands = [self.apply_bits(AND, kept, 1, false), self.apply_bits(INTEGER_ADD[0], value, 0x7fff, false)];
        self.apply(INTEGER_ADD[0], operands)
    }

    /// Moves the low halves of 64-bit lanes side by side.
    pub(super) fn pack_32(&mut self, value: Group) -> Group {
        self.each(|builder, member| builder.pack(value[member], 8, 4))
    }

    fn u32_to_f64(&mut self, value: Group) -> Group {
        let offset = self.splat_float(TWO_TO_52, true);
        let sum = self.apply(BLEND.with(0xaa), [value, offset]);
        self.apply(SUB[1], [sum, offset])
    }

    /// Applies an instruction that widens the 32 bits of each lane to 64.
    fn widen(&mut self, instruction: Instruction, value: Group) -> Group {
        let packed = self.pack_32(value);
        self.apply(instruction, [packed])
    }

    /// Applies an instruction that narrows 64-bit lanes, and leaves each result in its lane.
    fn shorten(&mut self, instruction: Instruction, value: Group) -> Group {
        let packed = self.apply(instruction, [value]);
        self.apply(SPREAD_32, [packed])
    }

    /// Replaces NaN with 0, and limits a float to the range of an integer type.
    fn saturate(&mut self, value: Group, wide: bool, integer: ElementType) -> Group {
        let count = (1_u64 << (8 * integer.size())) as f64;
        let lowest = if integer.is_signed() { -count / 2.0 } else { 0.0 };
        let ordered = self.apply(of(COMPARE, wide).with(predicate::EQUAL), [value, value]);
        let operands = [self.apply(AND, [value, ordered]), self.splat_float(lowest, wide)];
        let operands = [self.apply(of(MAX, wide), operands), self.splat_float(lowest + count - 1.0, wide)];
        self.apply(of(MIN, wide), operands)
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
                let one = self.scalar(Scalar::from_integer(to, 1));
                self.apply(AND, [a, one])
            }
            (_, Bool) => {
                let zero = self.splat(0, true);
                self.compare(Comparison { relation: Relation::NotEqual, total_order: false }, from, a, zero)
            }
            (I32, I64 | U64) => {
                let sign = self.apply(SIGNED_RIGHT.with(31), [a]);
                let high = self.apply(LEFT[1].with(32), [sign]);
                self.apply(BLEND.with(0xaa), [a, high])
            }
            (U32, I64 | U64) => self.apply_bits(AND, a, 0xffff_ffff, true),
            (I32 | U32 | I64 | U64, _) if to.is_integer() => self.narrow(a, to),
            (F32, F16 | BF16) => self.narrow(a, to),
            (F32, F64) => self.widen(F32_TO_F64, a),
            (F64, F32) => self.shorten(F64_TO_F32, a),
            (I32, F32) => self.apply(I32_TO_F32, [a]),
            (I32, F64) => self.widen(I32_TO_F64, a),
            (U32, F64) => self.u32_to_f64(a),
            (U32, F32) => {
                let halves = [self.apply(RIGHT[0].with(16), [a]), self.apply_bits(AND, a, 0xffff, false)];
                let ([high, low], scale) =
                    (halves.map(|half| self.apply(I32_TO_F32, [half])), self.splat_float(65536.0, false));
                self.apply(FMA[0], [high, scale, low])
            }
            (I64 | U64, F64) => {
                let high = self.apply(RIGHT[1].with(32), [a]);
                let high = if from == I64 { self.widen(I32_TO_F64, high) } else { self.u32_to_f64(high) };
                let operands = [high, self.splat_float((1_u64 << 32) as f64, true), self.u32_to_f64(a)];
                self.apply(FMA[1], operands)
            }
            (I64, F32) => {
                let centred = self.apply_bits(INTEGER_ADD[1], a, 1 << 52, true);
                let excess = self.apply(RIGHT[1].with(53), [centred]);
                let exact = self.apply_bits(INTEGER_EQUAL[1], excess, 0, true);
                let value = through(self, F64)?;
                self.call(operation, &[a], Some((exact, value)))
            }
            (F32, I8 | U8 | I16 | U16 | I32) => {
                let limited = self.saturate(a, false, to);
                let value = self.apply(F32_TO_I32, [limited]);
                if to != I32 {
                    return Some(value);
                }
                // The limit was rounded up to 2³¹, which converts to the least integer.
                let limit = self.splat_float((1_u64 << 31) as f64, false);
                let overflow = self.apply(COMPARE[0].with(predicate::EQUAL), [limited, limit]);
                self.apply(XOR, [value, overflow])
            }
            (F64, I8 | U8 | I16 | U16 | I32) => {
                let limited = self.saturate(a, true, to);
                self.shorten(F64_TO_I32, limited)
            }
            (F32, I64) => through(self, F64)?,
            (F64, I64) => {
                let (whole, rounder) =
                    (self.apply(ROUND[1].with(rounding::TO_ZERO), [a]), self.splat_float(1.5 * TWO_TO_52, true));
                let sum = self.apply(ADD[1], [whole, rounder]);
                let value = self.apply(INTEGER_SUB[1], [sum, rounder]);
                let operands = [self.magnitude(a, true), self.splat_float(0.25 * TWO_TO_52, true)];
                let small = self.apply(COMPARE[1].with(predicate::LESS), operands);
                self.call(operation, &[a], Some((small, value)))
            }
            (F16 | BF16, F32) => a,
            _ => {
                let value = self.convert(widened(&operation)?, a)?;
                self.narrow(value, to)
            }
        })
    }
}
