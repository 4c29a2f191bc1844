//! Converts between `f16` and `f32`, for which Cranelift has no vector instructions. No step meets a subnormal `f32`
//! that matters, so the results hold when those are flushed.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, types};

use super::Lowering;
use crate::codegen::vector::ir::Shift;
use crate::codegen::vector::ir::Width::W32;

/// How many more bits the mantissa of an `f32` has.
const EXTRA_BITS: u8 = 13;

/// The difference of the exponents' biases, in the place of an `f32`'s exponent.
const REBIAS: u32 = (127 - 15) << 23;

/// The least normal `f16`, as the bits of an `f32`.
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);

/// 2¹⁶, whose exponent an `f16` keeps for infinities and NaNs.
const OVERFLOW: u32 = REBIAS + (31 << 23);

const SIGN: u32 = 0x8000;
const INFINITY: u32 = 0x7c00;
const QUIET_NAN: u32 = 0x7e00;

impl Lowering<'_> {
    fn masked(&mut self, value: ir::Value, bits: u32) -> ir::Value {
        let bits = self.splat(W32, bits.into());
        self.builder.ins().band(value, bits)
    }

    fn plus(&mut self, value: ir::Value, bits: u32) -> ir::Value {
        let bits = self.splat(W32, bits.into());
        self.builder.ins().iadd(value, bits)
    }

    fn float_plus(&mut self, bits: ir::Value, term: f32) -> ir::Value {
        let [value, term] = [bits, self.splat(W32, term.to_bits().into())].map(|bits| self.cast(bits, types::F32X4));
        let sum = self.builder.ins().fadd(value, term);
        self.cast(sum, types::I32X4)
    }

    /// The first choice where `value` is below `limit`, and else the second.
    fn by_limit(&mut self, value: ir::Value, limit: u32, [below, other]: [ir::Value; 2]) -> ir::Value {
        let limit = self.splat(W32, limit.into());
        let is_below = self.builder.ins().icmp(IntCC::SignedLessThan, value, limit);
        self.builder.ins().bitselect(is_below, below, other)
    }

    pub(super) fn widen_halves(&mut self, halves: ir::Value) -> ir::Value {
        let (size, sign) = (self.masked(halves, SIGN - 1), self.masked(halves, SIGN));
        let (moved, sign) = (self.shift(Shift::Left, size, EXTRA_BITS), self.shift(Shift::Left, sign, 16));
        let normal = self.plus(moved, REBIAS);
        // A subnormal number is given a leading one, which a subtraction takes away again.
        let with_one = self.plus(moved, LEAST_NORMAL);
        let (subnormal, special) =
            (self.float_plus(with_one, -f32::from_bits(LEAST_NORMAL)), self.plus(normal, REBIAS));
        let finite = self.by_limit(normal, LEAST_NORMAL, [subnormal, normal]);
        let size = self.by_limit(normal, OVERFLOW, [finite, special]);
        self.builder.ins().bor(size, sign)
    }

    pub(super) fn round_to_halves(&mut self, singles: ir::Value) -> ir::Value {
        let (size, high) = (self.masked(singles, u32::MAX >> 1), self.shift(Shift::Right, singles, 16));
        // Adding just under half of the last place, and that place's bit, rounds a tie to even.
        let kept = self.shift(Shift::Right, size, EXTRA_BITS);
        let (odd, raised) =
            (self.masked(kept, 1), self.plus(size, ((1_u32 << (EXTRA_BITS - 1)) - 1).wrapping_sub(REBIAS)));
        let rounded = self.builder.ins().iadd(raised, odd);
        let normal = self.shift(Shift::Right, rounded, EXTRA_BITS);
        // The last place of a half is that of a subnormal `f16`, so the addition does the rounding.
        let sum = self.float_plus(size, 0.5);
        let subnormal = self.plus(sum, 0.5_f32.to_bits().wrapping_neg());
        let specials = [INFINITY, QUIET_NAN].map(|bits| self.splat(W32, bits.into()));
        let special = self.by_limit(size, f32::INFINITY.to_bits() + 1, specials);
        let finite = self.by_limit(size, LEAST_NORMAL, [subnormal, normal]);
        let (size, sign) = (self.by_limit(size, OVERFLOW, [finite, special]), self.masked(high, SIGN));
        self.builder.ins().bor(size, sign)
    }
}
