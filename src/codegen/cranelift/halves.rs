//! Converts between 16-bit floats and `f32`, in vectors of 32-bit words, since Cranelift has no instructions for that.
//! No step meets a subnormal `f32` that matters, so the results hold when those are flushed.

use std::ops::Range;

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};
use cranelift_frontend::FunctionBuilder;

use super::machine::{cast, vector_constant};
use crate::tensor::ElementType;

/// How many more bits the mantissa of an `f32` has.
const EXTRA_BITS: u32 = 13;

/// The difference of the exponents' biases, in the place of an `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;

/// The least normal `f16`, as the bits of an `f32`.
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);

/// 2¹⁶, whose exponent an `f16` keeps for infinities and NaNs.
const OVERFLOW: u32 = REBIAS + (31 << 23);

/// The least size that rounds to the infinity.
const LEAST_OVERFLOW: u32 = OVERFLOW - (1 << (EXTRA_BITS - 1));

const SIGN: u32 = 0x8000;
const INFINITY: u32 = 0x7c00;
const QUIET_NAN: u32 = 0x7e00;

pub(super) struct Halves<'b, 'a>(pub &'b mut FunctionBuilder<'a>);

impl Halves<'_, '_> {
    fn splat(&mut self, bits: u32) -> ir::Value {
        vector_constant(self.0, types::I32X4, |at| bits.to_le_bytes()[at % 4])
    }

    fn left(&mut self, value: ir::Value, count: u32) -> ir::Value {
        let count = self.0.ins().iconst(types::I32, i64::from(count));
        self.0.ins().ishl(value, count)
    }

    fn right(&mut self, value: ir::Value, count: u32) -> ir::Value {
        let count = self.0.ins().iconst(types::I32, i64::from(count));
        self.0.ins().ushr(value, count)
    }

    fn masked(&mut self, value: ir::Value, bits: u32) -> ir::Value {
        let bits = self.splat(bits);
        self.0.ins().band(value, bits)
    }

    fn plus(&mut self, value: ir::Value, bits: u32) -> ir::Value {
        let bits = self.splat(bits);
        self.0.ins().iadd(value, bits)
    }

    /// The bits of the sum of two floats, given theirs.
    fn float_sum(&mut self, terms: [ir::Value; 2]) -> ir::Value {
        let [a, b] = terms.map(|bits| cast(self.0, bits, types::F32X4));
        let sum = self.0.ins().fadd(a, b);
        cast(self.0, sum, types::I32X4)
    }

    fn float_plus(&mut self, bits: ir::Value, term: f32) -> ir::Value {
        let term = self.splat(term.to_bits());
        self.float_sum([bits, term])
    }

    /// Adding just under half of the last place that is kept, and that place's bit, rounds a tie to even.
    fn raise_to_round(&mut self, bits: ir::Value, dropped: u32) -> ir::Value {
        let kept = self.right(bits, dropped);
        let (odd, raised) = (self.masked(kept, 1), self.plus(bits, (1 << (dropped - 1)) - 1));
        self.0.ins().iadd(raised, odd)
    }

    /// The first choice where `value` is below `limit`, and else the second.
    fn by_limit(&mut self, value: ir::Value, limit: u32, [below, other]: [ir::Value; 2]) -> ir::Value {
        let limit = self.splat(limit);
        let is_below = self.0.ins().icmp(IntCC::SignedLessThan, value, limit);
        self.0.ins().bitselect(is_below, below, other)
    }

    pub(super) fn widen(&mut self, halves: ir::Value) -> ir::Value {
        let (size, sign) = (self.masked(halves, SIGN - 1), self.masked(halves, SIGN));
        let (moved, sign) = (self.left(size, EXTRA_BITS), self.left(sign, 16));
        let normal = self.plus(moved, REBIAS);
        // A subnormal number is given a leading one, which a subtraction takes away again.
        let with_one = self.plus(moved, LEAST_NORMAL);
        let (subnormal, special) =
            (self.float_plus(with_one, -f32::from_bits(LEAST_NORMAL)), self.plus(normal, REBIAS));
        let finite = self.by_limit(normal, LEAST_NORMAL, [subnormal, normal]);
        let size = self.by_limit(normal, OVERFLOW, [finite, special]);
        self.0.ins().bor(size, sign)
    }

    pub(super) fn narrow(&mut self, singles: ir::Value) -> ir::Value {
        let (size, high) = (self.masked(singles, u32::MAX >> 1), self.right(singles, 16));
        let rebiased = self.plus(size, REBIAS.wrapping_neg());
        let rounded = self.raise_to_round(rebiased, EXTRA_BITS);
        let normal = self.right(rounded, EXTRA_BITS);
        // The last place of a half is that of a subnormal `f16`, so the addition does the rounding.
        let sum = self.float_plus(size, 0.5);
        let subnormal = self.plus(sum, 0.5_f32.to_bits().wrapping_neg());
        let specials = [INFINITY, QUIET_NAN].map(|bits| self.splat(bits));
        let special = self.by_limit(size, f32::INFINITY.to_bits() + 1, specials);
        let finite = self.by_limit(size, LEAST_NORMAL, [subnormal, normal]);
        let (size, sign) = (self.by_limit(size, OVERFLOW, [finite, special]), self.masked(high, SIGN));
        self.0.ins().bor(size, sign)
    }

    /// The inverse of [`Self::widen`], for a NaN's payload too.
    pub(super) fn narrow_exact(&mut self, singles: ir::Value) -> ir::Value {
        let (size, high) = (self.masked(singles, u32::MAX >> 1), self.right(singles, 16));
        let [normal, special] = [REBIAS, 2 * REBIAS].map(|bias| self.plus(size, bias.wrapping_neg()));
        let with_one = self.float_plus(size, f32::from_bits(LEAST_NORMAL));
        let subnormal = self.plus(with_one, LEAST_NORMAL.wrapping_neg());
        let finite = self.by_limit(size, LEAST_NORMAL, [subnormal, normal]);
        let moved = self.by_limit(size, OVERFLOW, [finite, special]);
        let (size, sign) = (self.right(moved, EXTRA_BITS), self.masked(high, SIGN));
        self.0.ins().bor(size, sign)
    }

    /// What narrowing and then widening gives, in a third of their time. A NaN keeps its whole payload.
    pub(super) fn round_to_f16(&mut self, singles: ir::Value) -> ir::Value {
        let (size, sign) = (self.masked(singles, u32::MAX >> 1), self.masked(singles, 1 << 31));
        let [least, most, last_finite] = [LEAST_NORMAL, OVERFLOW, LEAST_OVERFLOW - 1].map(|bits| self.splat(bits));
        let power = self.masked(singles, f32::INFINITY.to_bits());
        let power = self.0.ins().smax(power, least);
        let power = self.0.ins().smin(power, most);
        // The last place of this greater power of two is that of the `f16`, so adding it does the rounding.
        let [rounder, negated] = [0, 1 << 31].map(|sign| self.plus(power, sign | EXTRA_BITS << 23));
        let sum = self.float_sum([size, rounder]);
        let (rounded, overflows) =
            (self.float_sum([sum, negated]), self.0.ins().icmp(IntCC::SignedGreaterThan, size, last_finite));
        // As integers, NaNs are above the infinity.
        let infinity = self.masked(overflows, f32::INFINITY.to_bits());
        let size = self.0.ins().smax(rounded, infinity);
        self.0.ins().bor(size, sign)
    }

    /// Rounds off the bits of the mantissa that a 16-bit float lacks. That is all there is to do for one that [`ordinary_sizes`] has.
    pub(super) fn round_mantissa(&mut self, singles: ir::Value, element: ElementType) -> ir::Value {
        let dropped = if element == ElementType::F16 { EXTRA_BITS } else { 16 };
        let raised = self.raise_to_round(singles, dropped);
        self.masked(raised, u32::MAX << dropped)
    }
}

/// The bits of the positive `f32` that have the same exponent, or the next, once they are rounded to a 16-bit float.
pub(super) fn ordinary_sizes(element: ElementType) -> Range<u32> {
    if element == ElementType::F16 { LEAST_NORMAL..LEAST_OVERFLOW } else { 0..f32::INFINITY.to_bits() + 1 }
}
