//! Exponentials, logarithms and error functions over lanes. Their only branches are on the type of float.

use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

use super::lanes::{Derived, Lanes, fallback, formula};
use super::polynomials::*;

/// `ln 2` as the nearest float and what that leaves.
#[inline(always)]
fn ln_2(l: &impl Lanes) -> (f64, f64) {
    (LN_2, l.pick(LN_2 - f64::from(LN_2 as f32), 2.319_046_813_846_299_6e-17))
}

#[inline(always)]
fn bias(l: &impl Lanes) -> f64 {
    l.pick(127.0, 1023.0)
}

#[inline(always)]
pub(super) fn least_normal(l: &impl Lanes) -> f64 {
    l.pick(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
}

/// Splits `x` into `n ln 2 + r`. Returns `r`, and `n + offset` in the low bits of an integer.
#[inline(always)]
fn reduce<L: Lanes>(l: &mut L, x: L::Float, offset: f64) -> (L::Float, L::Bits) {
    let (rounder, (high, low)) = (l.rounder() + offset, ln_2(l));
    let rounded = formula!(l, fma(x, [LOG2_E], [rounder]));
    let n = formula!(l, sub(rounded, [rounder]));
    (formula!(l, fnma(n, [low], fnma(n, [high], x))), l.bits(rounded))
}

/// `exp(r) - 1`, for a reduced argument.
#[inline(always)]
fn small_expm1<L: Lanes>(l: &mut L, r: L::Float) -> L::Float {
    formula!(l, fma(polynomial({ &EXP }, r), mul(r, r), r))
}

/// `2ⁿ`, from an integer whose low bits hold `n` plus the exponent's bias.
#[inline(always)]
fn power_of_two<L: Lanes>(l: &mut L, biased: L::Bits) -> L::Float {
    formula!(l, float(shift_left(biased, { l.mantissa_bits() })))
}

/// Limits an exponent to where its exponential has just underflowed or overflowed.
#[inline(always)]
fn limit<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    formula!(l, min([l.pick(89.0, 710.0)], max([l.pick(-105.0, -746.0)], x)))
}

/// `value`, or 0 where `exp(x)` rounds to 0. Some CPUs take a hundred cycles over a product or a quotient that
/// underflows, and every masked score of a softmax would be one.
#[inline(always)]
fn unless_underflowed<L: Lanes>(l: &mut L, x: L::Float, value: L::Float) -> L::Float {
    formula!(l, select(less(x, [l.pick(-104.0, -745.2)]), [0.0], value))
}

/// `factor * exp(x + excess)`, for a limited `x`.
#[inline(always)]
pub(super) fn limited_exp<L: Lanes>(
    l: &mut L,
    x: L::Float,
    excess: Option<L::Float>,
    factor: Option<L::Float>,
) -> L::Float {
    let (mut r, n) = reduce(l, x, 2.0 * bias(l));
    if let Some(excess) = excess {
        r = l.add(r, excess);
    }
    let small = small_expm1(l, r);
    // Two factors reach the subnormal and the largest results, which one could not.
    let half = l.shift_right(n, 1);
    let rest = l.sub_bits(n, half);
    let (mut first, second) = (power_of_two(l, half), power_of_two(l, rest));
    if let Some(factor) = factor {
        first = l.mul(first, factor);
    }
    formula!(l, mul(fma(small, first, first), { unless_underflowed(l, x, second) }))
}

#[inline(always)]
pub(super) fn exp<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let x = limit(l, x);
    limited_exp(l, x, None, None)
}

#[inline(always)]
pub(super) fn expm1<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let limited = formula!(l, min([l.pick(89.0, 710.0)], max([-45.0], x)));
    let (r, n) = reduce(l, limited, bias(l) - 1.0);
    let scale = power_of_two(l, n);
    let half = formula!(l, fma({ small_expm1(l, r) }, scale, sub(scale, [0.5])));
    formula!(l, select(less(abs(x), [1e-20]), x, add(half, half)))
}

/// `(e - 1) / (e + 1)` with `e = exp(2|x|)`.
#[inline(always)]
pub(super) fn tanh<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let size = formula!(l, min([20.0], abs(x)));
    let rounder = l.rounder() + bias(l);
    let rounded = formula!(l, fma(size, [2.0 * LOG2_E], [rounder]));
    // The result moves less than the error of a one-step reduction.
    let r = formula!(l, fnma(sub(rounded, [rounder]), [LN_2], add(size, size)));
    let n = l.bits(rounded);
    let (small, scale) = (small_expm1(l, r), power_of_two(l, n));
    let ratio = formula!(l, div(fma(small, scale, sub(scale, [1.0])), fma(small, scale, add(scale, [1.0]))));
    formula!(l, flip(ratio, bits(x)))
}

#[inline(always)]
pub(super) fn logistic<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    // Both sides of the ratio are scaled by 2⁶⁴, so that one factor reaches the subnormal results.
    const ONE: f64 = (1_u128 << 64) as f64;
    let negative = formula!(l, max([l.pick(-105.0, -746.0)], float(xor(bits(abs(x)), bits([-0.0])))));
    let (r, n) = reduce(l, negative, bias(l) + 64.0);
    let (small, scale) = (small_expm1(l, r), power_of_two(l, n));
    let factor = unless_underflowed(l, x, scale);
    let above = formula!(l, select(less(x, [0.0]), fma(small, factor, factor), [ONE]));
    formula!(l, div(above, fma(small, scale, add(scale, [ONE]))))
}

/// Splits a positive normal `x` into `2ᵉ m`, with `m` between `√½` and `√2`. Returns `e`, and the bits of `x / m`
/// less those of 1.
#[inline(always)]
fn exponent<L: Lanes>(l: &mut L, x: L::Float) -> (L::Float, L::Bits) {
    let (width, rounder) = (l.mantissa_bits(), l.rounder());
    let biased = formula!(l, shift_right(add_bits(bits(x), sub_bits(bits([1.0]), bits([FRAC_1_SQRT_2]))), width));
    let e = formula!(l, sub(float(xor(biased, bits([rounder]))), [rounder + bias(l)]));
    (e, formula!(l, sub_bits(shift_left(biased, width), bits([1.0]))))
}

/// Two factors whose product is `f - log(1 + f)`. With `s = f / (2 + f)`, `log(1 + f) = 2 atanh(s) = f - s f + …`.
#[inline(always)]
fn log_shortfall<L: Lanes>(l: &mut L, f: L::Float) -> (L::Float, L::Float) {
    let s = formula!(l, div(f, add(f, [2.0])));
    let z = l.mul(s, s);
    (s, formula!(l, fnma(z, polynomial({ &LOG }, z), f)))
}

/// `e ln 2 + log(1 + f)`.
#[inline(always)]
fn reduced_log<L: Lanes>(l: &mut L, e: L::Float, f: L::Float) -> L::Float {
    let ((high, low), (s, rest)) = (ln_2(l), log_shortfall(l, f));
    formula!(l, fma(e, [high], fnma(s, rest, fma(e, [low], f))))
}

/// `result`, unless `x` is zero, negative, infinite or NaN, which its logarithm cannot be reduced for.
#[inline(always)]
fn log_edges<L: Lanes>(l: &mut L, x: L::Float, result: L::Float) -> L::Float {
    let edge = formula!(l, select(less([0.0], x), x, select(equal(x, [0.0]), [f64::NEG_INFINITY], [f64::NAN])));
    formula!(l, select(less(abs(edge), [f64::INFINITY]), result, edge))
}

/// Splits a positive normal `x` into `2ᵉ (1 + f)`, and returns `e` and `f`.
#[inline(always)]
fn split_normal<L: Lanes>(l: &mut L, x: L::Float) -> (L::Float, L::Float) {
    let (e, scale) = exponent(l, x);
    (e, formula!(l, sub(float(sub_bits(bits(x), scale)), [1.0])))
}

/// Like [`split_normal`], for subnormals too.
#[inline(always)]
fn split_positive<L: Lanes>(l: &mut L, x: L::Float) -> (L::Float, L::Float) {
    let tiny = formula!(l, less(x, [least_normal(l)]));
    let normal = formula!(l, select(tiny, mul(x, [(1_u64 << 54) as f64]), x));
    let (e, f) = split_normal(l, normal);
    (formula!(l, sub(e, select(tiny, [54.0], [0.0]))), f)
}

#[inline(always)]
pub(super) fn normal_log<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let (e, f) = split_normal(l, x);
    reduced_log(l, e, f)
}

#[inline(always)]
pub(super) fn log<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let (e, f) = split_positive(l, x);
    let result = reduced_log(l, e, f);
    log_edges(l, x, result)
}

/// The exponent is added as it is, so a power of two, whose `f` is zero, has an exact result.
#[inline(always)]
pub(super) fn log2<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let (e, f) = split_positive(l, x);
    let (s, rest) = log_shortfall(l, f);
    let low = l.pick(LOG2_E - f64::from(LOG2_E as f32), 2.035_527_374_093_103_3e-17);
    let result = formula!(l, add(e, fma(f, [LOG2_E], fnma(mul(s, rest), [LOG2_E], mul(f, [low])))));
    log_edges(l, x, result)
}

#[inline(always)]
pub(super) fn log1p<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let sum = formula!(l, add(x, [1.0]));
    let (e, scale) = exponent(l, sum);
    // `2⁻ᵉ`, by way of four times that, whose exponent is always in range.
    let inverse = formula!(l, mul(float(sub_bits(bits([4.0]), scale)), [0.25]));
    let f = formula!(l, fma(x, inverse, sub(inverse, [1.0])));
    let result = reduced_log(l, e, f);
    formula!(l, select(equal(x, [0.0]), x, { log_edges(l, sum, result) }))
}

/// Whether the integer is even that a non-negative float became when [`Derived::rounder`] was added.
#[inline(always)]
pub(super) fn is_even<L: Lanes>(l: &mut L, rounded: L::Float) -> L::Mask {
    let rounder = l.rounder();
    formula!(l, equal(float(and(bits(rounded), bits([rounder + 1.0]))), [rounder]))
}

#[inline(always)]
pub(super) fn erf<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let size = formula!(l, min([l.pick(4.0, 6.0)], abs(x)));
    let near = formula!(l, fma(long_polynomial({ &ERF }, mul(size, size)), size, size));
    let logarithm = formula!(l, long_polynomial({ &ERF_TAIL }, sub(size, [1.0])));
    let (r, n) = reduce(l, logarithm, bias(l));
    let scale = power_of_two(l, n);
    let far = formula!(l, fnma({ small_expm1(l, r) }, scale, sub([1.0], scale)));
    formula!(l, flip(select(less(size, [1.0]), near, far), bits(x)))
}

/// After Shepherd and Laframboise, "Chebyshev approximation of (1 + 2x) exp(x²) erfc x in 0 ≤ x < ∞".
#[inline(always)]
pub(super) fn erfc<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let size = formula!(l, min([l.pick(10.25, 27.5)], abs(x)));
    // Each quotient is corrected by its remainder, which takes in the rounding of the divisor too.
    let inverse = formula!(l, div([1.0], add(size, [3.0])));
    let rough = formula!(l, fnma(inverse, [6.0], [1.0]));
    let t = formula!(l, fma(fnma(rough, size, fnma(add(rough, [1.0]), [3.0], size)), inverse, rough));
    let excess = l.long_polynomial(&ERFC, t);
    let inverse = formula!(l, div([1.0], fma(size, [2.0], [1.0])));
    let rough = l.fma(excess, inverse, inverse);
    let scaled = formula!(l, fma(add(fnma(rough, add(size, size), [1.0]), sub(excess, rough)), inverse, rough));
    let square = formula!(l, fnma(size, size, [0.0]));
    let lost = formula!(l, sub([0.0], fma(size, size, square)));
    let tail = limited_exp(l, square, Some(lost), Some(scaled));
    formula!(l, select(less(x, [0.0]), sub([2.0], tail), tail))
}

/// After Giles, "Approximating the erfinv function". No `f32` but ±1 needs the fallback.
#[inline(always)]
pub(super) fn erf_inv<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let gap = formula!(l, fnma(x, x, [1.0]));
    let w = formula!(l, sub([0.0], { normal_log(l, gap) }));
    let centre = formula!(l, long_polynomial({ &ERF_INV }, sub(w, [2.5])));
    let tail = formula!(l, long_polynomial({ &ERF_INV_TAIL }, sub(sqrt(w), [3.0])));
    let value = formula!(l, mul(select(less(w, [5.0]), centre, tail), x));
    let usual = formula!(l, less([1.15e-7], gap));
    l.escape(usual, value, fallback!(|x, _| super::special::erf_inv(x)), [x, x])
}

/// A product, and what rounding it lost.
#[inline(always)]
fn exact_product<L: Lanes>(l: &mut L, a: L::Float, b: L::Float) -> (L::Float, L::Float) {
    let product = l.mul(a, b);
    (product, formula!(l, sub([0.0], fnma(a, b, product))))
}

/// The sum of a number and one no larger, and what rounding it lost.
#[inline(always)]
fn exact_sum<L: Lanes>(l: &mut L, large: L::Float, small: L::Float) -> (L::Float, L::Float) {
    let sum = l.add(large, small);
    (sum, formula!(l, add(sub(large, sum), small)))
}

/// The logarithm of a positive normal number, as a float and a correction that adds about 14 bits.
#[inline(always)]
fn long_log<L: Lanes>(l: &mut L, x: L::Float) -> (L::Float, L::Float) {
    let (e, f) = split_normal(l, x);
    let inverse = formula!(l, div([1.0], add(f, [2.0])));
    let s = l.mul(f, inverse);
    let s_lost = formula!(l, mul(fnma(s, f, fnma(s, [2.0], f)), inverse));
    let (z, z_lost) = exact_product(l, s, s);
    let (cube, cube_lost) = exact_product(l, z, s);
    let two_thirds = l.constant(2.0 / 3.0);
    let (term, term_lost) = exact_product(l, cube, two_thirds);
    let two_thirds_lost = l.pick(2.0 / 3.0 - f64::from(2.0_f32 / 3.0), 3.700_743_415_417_188e-17);
    let tail = formula!(l, fma(cube, fma(z, polynomial({ &LOG_TAIL }, z), [two_thirds_lost]), term_lost));
    let slope = formula!(l, fma(z, fma(z, [2.0], [2.0]), [2.0]));
    let small = formula!(l, fma(s_lost, slope, fma(fma(z_lost, s, cube_lost), two_thirds, tail)));
    let twice = l.add(s, s);
    let (fraction, fraction_lost) = exact_sum(l, twice, term);
    let (high, low) = ln_2(l);
    let high = l.constant(high);
    let (whole, whole_lost) = exact_product(l, e, high);
    let (sum, sum_lost) = exact_sum(l, whole, fraction);
    (sum, formula!(l, add(add(fma(e, [low], whole_lost), sum_lost), add(fraction_lost, small))))
}

#[inline(always)]
pub(super) fn pow<L: Lanes>(l: &mut L, x: L::Float, y: L::Float) -> L::Float {
    let (size, power, rounder) = (l.abs(x), l.abs(y), l.rounder());
    let (rough, correction) = long_log(l, size);
    let (logarithm, lost) = exact_sum(l, rough, correction);
    let (product, product_lost) = exact_product(l, logarithm, y);
    let limited = limit(l, product);
    let excess = formula!(l, select(equal(limited, product), fma(lost, y, product_lost), [0.0]));
    let value = limited_exp(l, limited, Some(excess), None);
    let rounded = formula!(l, add(power, [rounder]));
    let sign = formula!(l, select({ is_even(l, rounded) }, [1.0], [-1.0]));
    let negative = formula!(l, select(equal(sub(rounded, [rounder]), power), sign, [f64::NAN]));
    let value = formula!(l, mul(value, select(less(x, [0.0]), negative, [1.0])));
    // This is NaN or infinite unless `x` is normal.
    let checked = formula!(l, fma(size, [0.0], select(less(size, [least_normal(l)]), [f64::INFINITY], power)));
    let usual = formula!(l, less(checked, [rounder / 4.0]));
    l.escape(usual, value, fallback!(|x, y| x.powf(y)), [x, y])
}
