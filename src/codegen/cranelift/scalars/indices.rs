//! Clamps the indices that come from data.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{InstBuilder, types};

use super::Scalars;
use super::bounds::Bounds;
use super::values::{Known, Val};
use crate::plan::Expr;
use crate::tensor::ElementType::{I32, I64, U32, U64};
use crate::tensor::{BinaryOp, Relation, Scalar, UnaryOp};

impl Scalars<'_> {
    /// An index as an `i64` in `0..=max`. It uses the same comparison as a scatter's guard, so inside the branch that
    /// the guard takes, the comparison is known to hold and the clamp folds away.
    ///
    /// Where a loop `waits` on the index, a branch skips the clamp, and the selection that counts a negative index from the end.
    pub(in crate::codegen::cranelift) fn clamp(&mut self, index: Val, max: usize, waits: bool) -> Val {
        let signed = self.values.element(index);
        let highest = Scalar::identity(BinaryOp::Minimum, signed).integer().unwrap_or(0).min(max as i128);
        let (size, bound, is_inside) = self.test_index(index, highest);
        if waits && self.loop_depth > 0 && self.values.truth(is_inside).is_none() {
            return self.remembered(Known::Clamp(index, max), |scalars| scalars.clamp_by_branch(index, highest));
        }
        let mut nearest = bound;
        if self.values.bounds(index).low < 0 {
            let (inverted, sign_bit) = (self.unary(UnaryOp::Not, size), signed.size() as i128 * 8 - 1);
            let unless_negative = self.binary_with(BinaryOp::ShiftRightArithmetic, inverted, sign_bit);
            nearest = self.binary(BinaryOp::And, unless_negative, bound);
        }
        let clamped = self.select(is_inside, size, nearest);
        self.compute(I64, Expr::Convert(clamped))
    }

    /// The index and the bound as unsigned numbers, and whether the one is at most the other.
    fn test_index(&mut self, index: Val, highest: i128) -> (Val, Val, Val) {
        let unsigned = if self.values.element(index) == I32 { U32 } else { U64 };
        let (size, bound) = (self.compute(unsigned, Expr::Bitcast(index)), self.values.integer(unsigned, highest));
        (size, bound, self.compare(Relation::LessOrEqual, size, bound))
    }

    fn clamp_by_branch(&mut self, index: Val, highest: i128) -> Val {
        let (given, length) = self.values.before_wrapping(index).unwrap_or((index, 0));
        let (size, _, is_inside) = self.test_index(given, highest);
        let usual = self.compute(I64, Expr::Convert(size));
        let usual = self.operand(usual);
        let clamped = self.unless_rarely(is_inside, usual, |scalars| {
            let (mut given, is_narrow) = (scalars.operand(given), scalars.values.element(given) == I32);
            let builder = &mut scalars.builder;
            if is_narrow {
                given = builder.ins().sextend(types::I64, given);
            }
            let [zero, last] = [0, highest as i64].map(|number| builder.ins().iconst(types::I64, number));
            let is_negative = builder.ins().icmp(IntCC::SignedLessThan, given, zero);
            let from_end = builder.ins().iadd_imm_s(given, length);
            let from_end = builder.ins().smax(from_end, zero);
            let wrapped = builder.ins().select(is_negative, from_end, given);
            builder.ins().smin(wrapped, last)
        });
        let clamped = self.values.computed(clamped, I64);
        self.values.narrow(clamped, Bounds { low: 0, high: highest });
        clamped
    }
}
