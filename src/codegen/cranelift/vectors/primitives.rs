//! The instructions for each primitive.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::{self, ConstantData, InstBuilder, types};

use super::{BYTES, Lowering, integers};
use crate::codegen::cranelift::halves::Halves;
use crate::codegen::vector::ir::Width::{self, W32, W64};
use crate::codegen::vector::ir::{Conversion, Predicate, Primitive, Rounding, SEGMENT, Shift};
use crate::codegen::vector::program::Value;
use crate::ops::Signs;

impl Lowering<'_> {
    pub(super) fn primitive(&mut self, primitive: Primitive, width: Width, operands: [Value; 3]) -> ir::Value {
        use Primitive::*;
        let of = match primitive {
            Truth(truth) => return self.splat(width, u64::from(truth).wrapping_neg()),
            Add | Subtract | Multiply | Divide | Sqrt | MultiplyAdd(_) | Round(_) | Lesser | Greater | Minimum
            | Maximum | Compare(_) => [types::F32X4, types::F64X2][usize::from(width == W64)],
            _ => integers(width),
        };
        let a = self.get(operands[0], of);
        let [b, c] = [1, 2].map(|at| if operands[at] == operands[0] { a } else { self.get(operands[at], of) });
        let ins = self.builder.ins();
        match primitive {
            Add => ins.fadd(a, b),
            Subtract => ins.fsub(a, b),
            Multiply => ins.fmul(a, b),
            Divide => ins.fdiv(a, b),
            Sqrt => ins.sqrt(a),
            MultiplyAdd(Signs::Add) => ins.fma(a, b, c),
            MultiplyAdd(Signs::Subtract) => {
                let c = ins.fneg(c);
                self.builder.ins().fma(a, b, c)
            }
            MultiplyAdd(Signs::SubtractFrom) => {
                let a = ins.fneg(a);
                self.builder.ins().fma(a, b, c)
            }
            Round(Rounding::NearestEven) => ins.nearest(a),
            Round(Rounding::Down) => ins.floor(a),
            Round(Rounding::Up) => ins.ceil(a),
            Round(Rounding::ToZero) => ins.trunc(a),
            Lesser | Greater => {
                // Cranelift makes one x86 instruction of this form.
                let (low, high) = if primitive == Lesser { (a, b) } else { (b, a) };
                let is_ordered = ins.fcmp(FloatCC::LessThan, low, high);
                let mask = self.cast(is_ordered, of);
                self.builder.ins().bitselect(mask, a, b)
            }
            Minimum => ins.fmin(a, b),
            Maximum => ins.fmax(a, b),
            Compare(predicate) => {
                let mask = ins.fcmp(condition(predicate), a, b);
                self.fill_lanes(mask, width)
            }
            IntegerAdd => ins.iadd(a, b),
            IntegerSubtract => ins.isub(a, b),
            IntegerMultiply => ins.imul(a, b),
            IntegerMinimum { signed: true } => ins.smin(a, b),
            IntegerMinimum { signed: false } => ins.umin(a, b),
            IntegerMaximum { signed: true } => ins.smax(a, b),
            IntegerMaximum { signed: false } => ins.umax(a, b),
            IntegerEqual | SignedGreater => {
                let mask =
                    ins.icmp(if primitive == IntegerEqual { IntCC::Equal } else { IntCC::SignedGreaterThan }, a, b);
                self.fill_lanes(mask, width)
            }
            Shift(shift, count) => self.shift(shift, a, count),
            ShiftEach(shift) => self.shift_each(shift, width, a, b),
            And | MaskAnd => ins.band(a, b),
            Or | MaskOr => ins.bor(a, b),
            Xor | MaskXor => ins.bxor(a, b),
            Truth(_) | MaskBits => a,
            Select => ins.bitselect(a, b, c),
            Convert(conversion) => self.convert(conversion, a),
            Blend(bits) if self.is_x86 => {
                let count = SEGMENT / width.bytes();
                self.shuffle(width, [a, b], |at| at + usize::from(bits >> at & 1) * count)
            }
            Blend(bits) => {
                let mask = self.constant(of, |at| u8::from(bits >> (at / width.bytes()) & 1 == 1).wrapping_neg());
                self.builder.ins().bitselect(mask, b, a)
            }
            MoveDown(8) => self.zip(W64, true, [a, a]),
            MoveDown(bytes) => {
                let pairs = self.cast(a, types::I64X2);
                self.shift(self::Shift::Right, pairs, 8 * bytes)
            }
            Interleave { high } | Zip { high } => self.zip(width, high, [a, b]),
        }
    }

    /// Makes the result of comparing 32 bits fill a wider lane.
    fn fill_lanes(&mut self, mask: ir::Value, width: Width) -> ir::Value {
        // These numbers make one instruction on either CPU.
        let second = if self.is_x86 { 0 } else { 4 };
        if width.bytes() == self.code.lane {
            mask
        } else {
            self.shuffle(W32, [mask; 2], |at| at / 2 * 2 + at % 2 * second)
        }
    }

    /// Each number of the result is the one that `source` names, counting through both operands.
    pub(super) fn shuffle(
        &mut self,
        width: Width,
        operands: [ir::Value; 2],
        source: impl Fn(usize) -> usize,
    ) -> ir::Value {
        let size = width.bytes();
        let bytes: [u8; SEGMENT] = std::array::from_fn(|at| (source(at / size) * size + at % size) as u8);
        let choice = self.builder.func.dfg.immediates.push(ConstantData::from(&bytes[..]));
        let a = self.cast(operands[0], BYTES);
        let b = if operands[0] == operands[1] { a } else { self.cast(operands[1], BYTES) };
        self.builder.ins().shuffle(a, b, choice)
    }

    pub(super) fn zip(&mut self, width: Width, high: bool, operands: [ir::Value; 2]) -> ir::Value {
        let count = SEGMENT / width.bytes();
        self.shuffle(width, operands, |at| usize::from(high) * count / 2 + at / 2 + at % 2 * count)
    }

    /// Moves the low `size` bytes of each `width` bytes side by side, to the start of the vector.
    pub(super) fn pack(&mut self, value: ir::Value, width: usize, size: usize) -> ir::Value {
        if self.is_x86 {
            return self.shuffle(Width::of(size), [value; 2], |at| at * width / size % (SEGMENT / size));
        }
        // NEON has an instruction for every other number, while any other choice takes a table.
        let steps = (size.ilog2()..width.ilog2()).rev();
        steps.fold(value, |value, level| self.shuffle(Width::of(1 << level), [value; 2], |at| 2 * at))
    }

    pub(super) fn shift(&mut self, shift: Shift, value: ir::Value, count: u8) -> ir::Value {
        let count = self.builder.ins().iconst(types::I32, i64::from(count));
        match shift {
            Shift::Left => self.builder.ins().ishl(value, count),
            Shift::Right => self.builder.ins().ushr(value, count),
            Shift::SignedRight => self.builder.ins().sshr(value, count),
        }
    }

    /// Cranelift shifts all lanes alike, so this takes a step for each bit of the counts.
    fn shift_each(&mut self, shift: Shift, width: Width, value: ir::Value, counts: ir::Value) -> ir::Value {
        let last = self.splat(width, u64::from(width.bits()) - 1);
        let limited = self.builder.ins().umin(counts, last);
        let shifted = (0..width.bits().ilog2()).fold(value, |value, level| {
            let (bit, moved) = (self.splat(width, 1 << level), self.shift(shift, value, 1 << level));
            let masked = self.builder.ins().band(limited, bit);
            let is_set = self.builder.ins().icmp(IntCC::Equal, masked, bit);
            self.builder.ins().bitselect(is_set, moved, value)
        });
        if shift == Shift::SignedRight {
            return shifted;
        }
        let is_short = self.builder.ins().icmp(IntCC::Equal, limited, counts);
        self.builder.ins().band(shifted, is_short)
    }

    fn convert(&mut self, conversion: Conversion, value: ir::Value) -> ir::Value {
        match conversion {
            Conversion::I32ToF32 => self.builder.ins().fcvt_from_sint(types::F32X4, value),
            Conversion::F32ToI32 => {
                let floats = self.cast(value, types::F32X4);
                self.builder.ins().fcvt_to_sint_sat(types::I32X4, floats)
            }
            Conversion::F32ToF64 => {
                let packed = self.pack(value, 8, 4);
                let floats = self.cast(packed, types::F32X4);
                self.builder.ins().fvpromote_low(floats)
            }
            Conversion::F64ToF32 => {
                let floats = self.cast(value, types::F64X2);
                let packed = self.builder.ins().fvdemote(floats);
                self.zip(W32, false, [packed; 2])
            }
            Conversion::F16ToF32 => Halves(&mut self.builder).widen(value),
            Conversion::F32ToF16 => Halves(&mut self.builder).narrow(value),
        }
    }
}

fn condition(predicate: Predicate) -> FloatCC {
    match predicate {
        Predicate::Equal => FloatCC::Equal,
        Predicate::NotEqual => FloatCC::NotEqual,
        Predicate::Less => FloatCC::LessThan,
        Predicate::LessOrEqual => FloatCC::LessThanOrEqual,
        Predicate::Unordered => FloatCC::Unordered,
    }
}
