//! The circular functions, their inverses and the remainder, over lanes.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, PI};

use super::functions::is_even;
use super::lanes::{Derived, Lanes, fallback, formula};
use super::polynomials::{ASIN, ATAN, COS, SIN, TAN};

/// What the nearest float leaves of `π / 2`, in two parts.
#[inline(always)]
fn half_pi_rest(l: &impl Lanes) -> [f64; 2] {
    l.pick(
        [-4.371_138_828_673_793e-8, -1.715_124_499_442_883e-15],
        [6.123_233_995_736_766e-17, -1.497_384_904_859_169_8e-33],
    )
}

/// Splits `|x|` into `n π / 2 + r`. Returns `r`, `n` plus [`Derived::rounder`], and the lanes where they are right.
#[inline(always)]
fn quarter_turns<L: Lanes>(l: &mut L, x: L::Float) -> (L::Float, L::Float, L::Mask) {
    let (size, rounder, rest) = (l.abs(x), l.rounder(), half_pi_rest(l));
    let rounded = formula!(l, fma(size, [FRAC_2_PI], [rounder]));
    let n = formula!(l, sub(rounded, [rounder]));
    let r = formula!(l, fnma(n, [rest[1]], fnma(n, [rest[0]], fnma(n, [FRAC_PI_2], size))));
    (r, rounded, formula!(l, less(size, [l.pick(1e5, 1e9)])))
}

/// The sine or cosine of `|x|`, given how many quarter turns it is ahead of the sine, and the lanes where it holds.
#[inline(always)]
fn turned_sine<L: Lanes>(l: &mut L, x: L::Float, quarters: u64) -> (L::Float, L::Mask) {
    let (r, rounded, usual) = quarter_turns(l, x);
    let z = l.mul(r, r);
    let sine = formula!(l, fma(polynomial({ &SIN }, z), mul(z, r), r));
    let cosine = formula!(l, fma(polynomial({ &COS }, z), z, [1.0]));
    let even = is_even(l, rounded);
    let value = if quarters == 0 { l.select(even, sine, cosine) } else { l.select(even, cosine, sine) };
    let sign = formula!(l, shift_left(add_bits(bits(rounded), integer(quarters)), { l.pick(30, 62) }));
    (l.flip(value, sign), usual)
}

#[inline(always)]
pub(super) fn sin<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let (value, usual) = turned_sine(l, x, 0);
    let value = formula!(l, flip(value, bits(x)));
    l.escape(usual, value, fallback!(|x, _| libm::sin(x)), [x, x])
}

#[inline(always)]
pub(super) fn cos<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let (value, usual) = turned_sine(l, x, 1);
    l.escape(usual, value, fallback!(|x, _| libm::cos(x)), [x, x])
}

#[inline(always)]
pub(super) fn tan<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let (r, rounded, usual) = quarter_turns(l, x);
    let z = l.mul(r, r);
    let near = formula!(l, fma(long_polynomial({ &TAN }, z), mul(z, r), r));
    let value = formula!(l, flip(select({ is_even(l, rounded) }, near, div([-1.0], near)), bits(x)));
    l.escape(usual, value, fallback!(|x, _| libm::tan(x)), [x, x])
}

/// `asin(|x|)` where the mask is true, which is below ½, and half of `acos(|x|)` elsewhere.
#[inline(always)]
fn reduced_asin<L: Lanes>(l: &mut L, x: L::Float) -> (L::Float, L::Mask) {
    let size = l.abs(x);
    let near = formula!(l, less(size, [0.5]));
    let z = formula!(l, select(near, mul(x, x), fnma(size, [0.5], [0.5])));
    let s = formula!(l, select(near, size, sqrt(z)));
    (formula!(l, fma(polynomial({ &ASIN }, z), mul(z, s), s)), near)
}

#[inline(always)]
pub(super) fn asin<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let ((angle, near), rest) = (reduced_asin(l, x), half_pi_rest(l)[0]);
    formula!(l, flip(select(near, angle, add(fnma(angle, [2.0], [FRAC_PI_2]), [rest])), bits(x)))
}

#[inline(always)]
pub(super) fn acos<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let ((angle, near), rest) = (reduced_asin(l, x), half_pi_rest(l)[0]);
    let middle = formula!(l, add(sub([rest], flip(angle, bits(x))), [FRAC_PI_2]));
    let outer = formula!(l, select(less(x, [0.0]), add(fnma(angle, [2.0], [2.0 * rest]), [PI]), add(angle, angle)));
    l.select(near, middle, outer)
}

/// The angle of a point in the first quadrant. A NaN in `rise` is kept.
#[inline(always)]
fn acute_angle<L: Lanes>(l: &mut L, rise: L::Float, run: L::Float) -> L::Float {
    let t = formula!(l, div(min(run, rise), max(run, rise)));
    let (z, rest) = (l.mul(t, t), half_pi_rest(l)[0]);
    let angle = formula!(l, fma(long_polynomial({ &ATAN }, z), mul(z, t), t));
    formula!(l, select(less(run, rise), add(sub([rest], angle), [FRAC_PI_2]), angle))
}

#[inline(always)]
pub(super) fn atan<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let (rise, run) = (l.abs(x), l.constant(1.0));
    formula!(l, flip({ acute_angle(l, rise, run) }, bits(x)))
}

#[inline(always)]
pub(super) fn atan2<L: Lanes>(l: &mut L, y: L::Float, x: L::Float) -> L::Float {
    let (rise, run, rest) = (l.abs(y), l.abs(x), half_pi_rest(l)[0]);
    let acute = acute_angle(l, rise, run);
    let value = formula!(l, flip(select(less(x, [0.0]), add(sub([2.0 * rest], acute), [PI]), acute), bits(y)));
    // The angle is NaN for two zeros and for two infinities, and the product for any other `x` that is not finite.
    let usual = formula!(l, less(fma(x, [0.0], acute), [PI]));
    l.escape(usual, value, fallback!(|y, x| libm::atan2(y, x)), [y, x])
}

/// Exact, as C's `fmod` is.
#[inline(always)]
pub(super) fn remainder<L: Lanes>(l: &mut L, a: L::Float, b: L::Float) -> L::Float {
    let (size, divisor, rounder) = (l.abs(a), l.abs(b), l.rounder());
    let ratio = l.div(size, divisor);
    let nearest = formula!(l, fnma(sub(add(ratio, [rounder]), [rounder]), divisor, size));
    let value = formula!(l, flip(select(less(nearest, [0.0]), add(nearest, divisor), nearest), bits(a)));
    let usual = formula!(l, less(fma(divisor, [0.0], ratio), [rounder / 4.0]));
    l.escape(usual, value, fallback!(|a, b| libm::fmod(a, b)), [a, b])
}
