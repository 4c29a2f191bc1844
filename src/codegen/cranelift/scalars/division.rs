//! Quotients and remainders. A constant divisor becomes a shift or a multiplication.

use cranelift_codegen::ir::InstBuilder;

use super::Scalars;
use super::bounds::Bounds;
use super::values::Val;
use crate::plan::Expr;
use crate::tensor::ElementType::{Bool, I64, U64};
use crate::tensor::{BinaryOp, Relation, UnaryOp};

impl Scalars<'_> {
    /// Dividing by zero gives all ones and leaves the dividend; the least number over −1 is itself.
    pub(super) fn integer_division(&mut self, op: BinaryOp, dividend: Val, divisor: Val) -> Val {
        let constant = self.values.bounds(divisor).single_value().filter(|divisor| divisor.abs() > 1);
        if let Some(result) = constant.and_then(|divisor| self.by_constant(op, dividend, divisor)) {
            return result;
        }
        let is_signed = self.values.element(dividend).is_signed();
        let (by_zero, one) = (self.compare_with(Relation::Equal, divisor, 0), self.like(divisor, 1));
        let by_minus_one =
            if is_signed { self.compare_with(Relation::Equal, divisor, -1) } else { self.values.integer(Bool, 0) };
        let would_trap = self.binary(BinaryOp::Or, by_zero, by_minus_one);
        let safe = self.select(would_trap, one, divisor);
        let (a, b) = (self.operand(dividend), self.operand(safe));
        let plain = match (op, is_signed) {
            (BinaryOp::Divide, true) => self.builder.ins().sdiv(a, b),
            (BinaryOp::Divide, false) => self.builder.ins().udiv(a, b),
            (_, true) => self.builder.ins().srem(a, b),
            (_, false) => self.builder.ins().urem(a, b),
        };
        let (mut result, mut undefined) = (self.values.computed(plain, self.values.element(dividend)), dividend);
        if op == BinaryOp::Divide {
            let negated = self.unary(UnaryOp::Negate, dividend);
            (result, undefined) = (self.select(by_minus_one, negated, result), self.like(dividend, -1));
        }
        self.select(by_zero, undefined, result)
    }

    fn by_constant(&mut self, op: BinaryOp, dividend: Val, divisor: i128) -> Option<Val> {
        let (Bounds { low, high }, size) = (self.values.bounds(dividend), divisor.unsigned_abs());
        if op == BinaryOp::Remainder && high.max(-low) < divisor.abs() {
            return Some(dividend);
        }
        if op == BinaryOp::Remainder && low >= 0 && size.is_power_of_two() {
            return Some(self.binary_with(BinaryOp::And, dividend, divisor.abs() - 1));
        }
        let quotient = match size.is_power_of_two() {
            true => self.shift_towards_zero(dividend, size.ilog2()),
            false => self.multiply_by_reciprocal(dividend, size)?,
        };
        Some(match op {
            BinaryOp::Divide if divisor < 0 => self.unary(UnaryOp::Negate, quotient),
            BinaryOp::Divide => quotient,
            _ => {
                let whole = self.binary_with(BinaryOp::Multiply, quotient, divisor.abs());
                self.binary(BinaryOp::Subtract, dividend, whole)
            }
        })
    }

    fn shift_towards_zero(&mut self, dividend: Val, count: u32) -> Val {
        if self.values.bounds(dividend).low >= 0 {
            return self.binary_with(BinaryOp::ShiftRightLogical, dividend, count.into());
        }
        let is_negative = self.compare_with(Relation::Less, dividend, 0);
        let raised = self.binary_with(BinaryOp::Add, dividend, (1 << count) - 1);
        let biased = self.select(is_negative, raised, dividend);
        self.binary_with(BinaryOp::ShiftRightArithmetic, biased, count.into())
    }

    /// After Granlund and Montgomery, "Division by invariant integers using multiplication". The reciprocal is rounded
    /// up, by so little that no dividend reaches the next quotient. `None` if that takes more than 64 bits.
    fn multiply_by_reciprocal(&mut self, dividend: Val, divisor: u128) -> Option<Val> {
        let (element, Bounds { low, high }) = (self.values.element(dividend), self.values.bounds(dividend));
        let (factor, shift) = (0..=divisor.ilog2()).find_map(|shift| {
            let one = 1_u128 << (64 + shift);
            let (factor, excess) = (one / divisor + 1, divisor - one % divisor);
            (excess * high.max(-low).unsigned_abs() < one).then_some((factor as i128, i128::from(shift)))
        })?;
        let wide = self.compute(if low < 0 { I64 } else { U64 }, Expr::Convert(dividend));
        let mut quotient = self.binary_with(BinaryOp::MultiplyHigh, wide, factor);
        if low >= 0 {
            quotient = self.binary_with(BinaryOp::ShiftRightLogical, quotient, shift);
        } else {
            // As a signed number, such a factor is 2⁶⁴ too small.
            if factor > i64::MAX.into() {
                quotient = self.binary(BinaryOp::Add, quotient, wide);
            }
            let floor = self.binary_with(BinaryOp::ShiftRightArithmetic, quotient, shift);
            let is_negative = self.binary_with(BinaryOp::ShiftRightLogical, wide, 63);
            quotient = self.binary(BinaryOp::Add, floor, is_negative);
        }
        Some(self.compute(element, Expr::Convert(quotient)))
    }
}
