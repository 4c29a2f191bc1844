//! Divides `f64` by way of the divisor's reciprocal, with the bits that a division gives.
//!
//! A product with the rounded reciprocal, corrected once by its remainder, is the correctly rounded quotient. See Brisebarre,
//! Muller and Raina, "Accelerating correctly rounded floating-point division when the divisor is known in advance".

use thunkrt_kernels::map::Operation;

use super::builder::{CodeBuilder, Group};
use super::ir::Predicate::{Less, LessOrEqual, NotEqual};
use super::ir::Primitive::{Compare, Divide, MaskAnd, MaskOr, MaskXor, Multiply, MultiplyAdd};
use super::ir::Width::W64;
use crate::ops::Signs::{Add, SubtractFrom};

/// How many instructions such a division takes, beyond those that depend on the divisor alone.
pub(super) const INSTRUCTIONS: usize = 12;

/// Where the exponents of the operands are within these, no step overflows or has a subnormal result.
const DIVIDEND_EXPONENT: i32 = 800;
const DIVISOR_EXPONENT: i32 = 100;

impl CodeBuilder {
    /// A vector with an operand beyond those exponents goes to the kernel, unless that is a dividend of 0, ∞ or NaN.
    pub(super) fn divide_by_reciprocal(&mut self, operation: Operation, dividend: Group, divisor: Group) -> Group {
        let (one, size) = (self.splat_float(1.0, W64), self.magnitude(W64, divisor));
        let [least, most] = [-1, 1].map(|sign| self.splat_float(2_f64.powi(sign * DIVISOR_EXPONENT), W64));
        let bounds = [[least, size], [size, most]].map(|pair| self.apply(Compare(LessOrEqual), W64, pair));
        let (is_moderate, reciprocal) = (self.join_masks(MaskAnd, bounds), self.apply(Divide, W64, [one, divisor]));
        // With any other divisor, these make every dividend count as extreme and none as special.
        let [least, most, two] =
            [(2_f64.powi(-DIVIDEND_EXPONENT), f64::INFINITY), (2_f64.powi(DIVIDEND_EXPONENT), 0.0), (2.0, f64::NAN)]
                .map(|(usual, otherwise)| {
                    let [usual, otherwise] = [usual, otherwise].map(|number| self.splat_float(number, W64));
                    self.choose(W64, is_moderate, usual, otherwise)
                });

        let rough = self.apply(Multiply, W64, [dividend, reciprocal]);
        let remainder = self.apply(MultiplyAdd(SubtractFrom), W64, [rough, divisor, dividend]);
        let corrected = self.apply(MultiplyAdd(Add), W64, [remainder, reciprocal, rough]);

        let size = self.magnitude(W64, dividend);
        let bounds = [[size, least], [most, size]].map(|pair| self.apply(Compare(Less), W64, pair));
        let (is_extreme, twice) = (self.join_masks(MaskOr, bounds), self.apply(Multiply, W64, [dividend, two]));
        // Only zeros and infinities equal their doubles, and for them the product alone is right.
        let is_not_special = self.apply(Compare(NotEqual), W64, [twice, dividend]);
        let usual = self.join_masks(MaskXor, [is_extreme, is_not_special]);
        let quotient = self.choose(W64, is_extreme, rough, corrected);
        self.call(operation, &[dividend, divisor], Some((usual, quotient)))
    }
}
