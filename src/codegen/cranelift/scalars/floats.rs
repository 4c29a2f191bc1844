//! Operations on floats that Cranelift lacks, or for which it would branch on the data.

use cranelift_codegen::ir::condcodes::FloatCC;
use cranelift_codegen::ir::{InstBuilder, MemFlagsData};
use thunkrt_kernels::maths::Lanes;

use super::Scalars;
use super::arithmetic::machine_type;
use super::maths::Lane;
use super::values::Val;
use crate::codegen::native::Maths;
use crate::ops::Signs;
use crate::plan::Expr;
use crate::tensor::{BinaryOp, ElementType, Scalar, UnaryOp};

impl Scalars<'_> {
    /// `if a < b { a } else { b }`, or with `>`, in the form that Cranelift makes one instruction of.
    pub(super) fn pick_by_order(&mut self, a: Val, b: Val, greater: bool) -> Val {
        let (element, a, b) = (self.values.element(a), self.operand(a), self.operand(b));
        let (low, high) = if greater { (b, a) } else { (a, b) };
        let is_ordered = self.builder.ins().fcmp(FloatCC::LessThan, low, high);
        let picked = self.builder.ins().select(is_ordered, a, b);
        self.values.computed(picked, element)
    }

    /// Selects between the bits of two floats, since on x86 Cranelift branches to select between floats.
    pub(in crate::codegen::cranelift) fn select_without_branch(&mut self, [predicate, a, b]: [Val; 3]) -> Val {
        if self.values.truth(predicate).is_some() || !self.is_x86() {
            return self.select(predicate, a, b);
        }
        let (element, predicate) = (self.values.element(a), self.operand(predicate));
        let (float, flags) = (machine_type(element), MemFlagsData::new());
        let [a, b] = [a, b].map(|val| {
            let value = self.operand(val);
            self.builder.ins().bitcast(float.as_int(), flags, value)
        });
        let bits = self.builder.ins().select(predicate, a, b);
        let selected = self.builder.ins().bitcast(float, flags, bits);
        self.values.computed(selected, element)
    }

    /// `And` or `Or` of two floats' bits, which stay in the floats' registers.
    pub(in crate::codegen::cranelift) fn mix_bits(&mut self, op: BinaryOp, a: Val, b: Val) -> Val {
        let (element, a, b) = (self.values.element(a), self.operand(a), self.operand(b));
        let mixed = if op == BinaryOp::And { self.builder.ins().band(a, b) } else { self.builder.ins().bor(a, b) };
        self.values.computed(mixed, element)
    }

    pub(super) fn mask_bits(&mut self, op: BinaryOp, a: Val, mask: u128) -> Val {
        let mask = self.values.constant(Scalar::from_bits(self.values.element(a), mask));
        self.mix_bits(op, a, mask)
    }

    /// A product and a sum, rounded once. Constants that unrolling has brought to light make it simpler.
    pub(in crate::codegen::cranelift) fn multiply_add(&mut self, signs: Signs, a: Val, b: Val, mut c: Val) -> Val {
        let element = self.values.element(a);
        // Negating a constant is free, and Cranelift folds any other negation into the instruction.
        let (a, mut b) = if self.values.as_constant(a).is_some() { (b, a) } else { (a, b) };
        match signs {
            Signs::Add => {}
            Signs::Subtract => c = self.unary(UnaryOp::Negate, c),
            Signs::SubtractFrom => b = self.unary(UnaryOp::Negate, b),
        }
        let is_identity = |val, op| self.values.as_constant(val) == Some(Scalar::identity(op, element));
        if is_identity(b, BinaryOp::Multiply) {
            self.binary(BinaryOp::Add, a, c)
        } else if is_identity(c, BinaryOp::Add) {
            self.binary(BinaryOp::Multiply, a, b)
        } else {
            self.compute(element, Expr::Fma(a, b, c))
        }
    }

    fn sign_bit(&self, val: Val) -> u128 {
        1 << (self.values.element(val).size() * 8 - 1)
    }

    /// A minimum or a maximum from x86's, which give their second operand for a NaN or for two zeros.
    pub(super) fn float_extreme(&mut self, greatest: bool, a: Val, b: Val) -> Val {
        for (constant, other) in [(a, b), (b, a)] {
            let Some(value) = self.values.as_constant(constant).and_then(Scalar::float) else { continue };
            if !value.is_nan() && (value != 0.0 || value.is_sign_negative() == greatest) {
                return self.pick_by_order(constant, other, greatest);
            }
            if value == 0.0 && greatest {
                let picked = self.pick_by_order(constant, other, true);
                return self.mask_bits(BinaryOp::And, picked, !self.sign_bit(a));
            }
        }
        // The two orders differ only for those cases. With more bits set, a NaN is still one.
        let (one, other) = (self.pick_by_order(a, b, greatest), self.pick_by_order(b, a, greatest));
        let either = self.mix_bits(BinaryOp::Or, one, other);
        if !greatest {
            return either;
        }
        let both = self.mix_bits(BinaryOp::And, a, b);
        let sign_of_both = self.mask_bits(BinaryOp::Or, both, !self.sign_bit(a));
        self.mix_bits(BinaryOp::And, either, sign_of_both)
    }

    /// Adds just under a half to the size, so that the number below a half is not rounded up by the sum.
    pub(super) fn round_away(&mut self, a: Val) -> Val {
        let element = self.values.element(a);
        let nearly_half = if element == ElementType::F32 { 0.5_f32.next_down().into() } else { 0.5_f64.next_down() };
        let (size, nudge) =
            (self.unary(UnaryOp::Abs, a), self.values.constant(Scalar::from_float(element, nearly_half)));
        let (sum, sign) = (self.binary(BinaryOp::Add, size, nudge), self.mask_bits(BinaryOp::And, a, self.sign_bit(a)));
        let whole = self.unary(UnaryOp::Floor, sum);
        self.mix_bits(BinaryOp::Or, whole, sign)
    }

    /// Exact, given a fused multiply-add. The quotient is rounded down, so it is seldom one too large.
    pub(super) fn float_remainder(&mut self, a: Val, b: Val) -> Val {
        let element = self.values.element(a);
        let (size, divisor) = (self.unary(UnaryOp::Abs, a), self.unary(UnaryOp::Abs, b));
        let ratio = match self.values.as_constant(divisor).and_then(Scalar::exact_reciprocal) {
            Some(reciprocal) => {
                let reciprocal = self.values.constant(reciprocal);
                self.binary(BinaryOp::Multiply, size, reciprocal)
            }
            None => self.binary(BinaryOp::Divide, size, divisor),
        };
        let (quotient, sign) = (self.unary(UnaryOp::Floor, ratio), self.mask_bits(BinaryOp::And, a, self.sign_bit(a)));

        let lane = &mut Lane::new(self, element);
        let (rest, zero) = (lane.fnma(quotient, divisor, size), lane.constant(0.0));
        let (is_overshot, corrected) = (lane.less(rest, zero), lane.add(rest, divisor));
        let rest = lane.select(is_overshot, corrected, rest);
        // This is NaN for an infinite divisor.
        let checked = lane.fma(divisor, zero, ratio);
        let whole_numbers = lane.constant(2_f64.powi(if element == ElementType::F32 { 23 } else { 52 }));
        let usual = lane.less(checked, whole_numbers);
        let signed = self.mix_bits(BinaryOp::Or, rest, sign);
        self.escape(usual, signed, Maths::Binary(BinaryOp::Remainder), [a, b])
    }
}
