//! The logarithm of the gamma function and its derivative, over lanes.
//!
//! A large argument takes Stirling's series. Any other is `n + t`, with `n` whole and `t` within ½ of zero, and
//! `Γ(x + 1) = x Γ(x)` leads from it to `2 + t`.

use super::functions::{least_normal, normal_log};
use super::lanes::{Derived, Lanes, fallback, formula};
use super::polynomials::{DIGAMMA, DIGAMMA_TAIL, LGAMMA, LGAMMA_TAIL};

const LARGE: f64 = 8.5;

/// `ln √(2π) - ½`.
const STIRLING_CONSTANT: f64 = 0.418_938_533_204_672_7;

/// A value and its derivative.
type Sloped<L> = [<L as Lanes>::Float; 2];

struct Reduced<L: Lanes> {
    t: L::Float,
    /// `Γ(x) / Γ(2 + t)`, or the reciprocal of that where `sign` is −1.
    ratio: Sloped<L>,
    sign: L::Float,
    is_large: L::Mask,
    /// Positive and normal.
    usual: L::Mask,
}

/// Multiplies by `k + t` where `k` is below `n`.
#[inline(always)]
fn with_factor<L: Lanes>(l: &mut L, [value, slope]: Sloped<L>, k: f64, n: L::Float, t: L::Float) -> Sloped<L> {
    let (counts, factor) = (formula!(l, less([k], n)), formula!(l, add(t, [k])));
    [
        formula!(l, select(counts, mul(value, factor), value)),
        formula!(l, select(counts, fma(slope, factor, value), slope)),
    ]
}

#[inline(always)]
fn reduce<L: Lanes>(l: &mut L, x: L::Float) -> Reduced<L> {
    let (small, rounder) = (formula!(l, min([LARGE], x)), l.rounder());
    let n = formula!(l, sub(add(small, [rounder]), [rounder]));
    let (t, is_first, is_below) = (l.sub(small, n), formula!(l, less(n, [1.0])), formula!(l, less(n, [2.0])));
    // There is no loop, so a kernel's lanes are always vectorised.
    let mut above = [l.constant(1.0), l.constant(0.0)];
    above = with_factor(l, above, 2.0, n, t);
    above = with_factor(l, above, 3.0, n, t);
    above = with_factor(l, above, 4.0, n, t);
    above = with_factor(l, above, 5.0, n, t);
    above = with_factor(l, above, 6.0, n, t);
    above = with_factor(l, above, 7.0, n, t);
    let value = formula!(l, select(is_below, select(is_first, fma(small, small, small), small), { above[0] }));
    let slope = formula!(l, select(is_below, select(is_first, fma(small, [2.0], [1.0]), [1.0]), { above[1] }));
    Reduced {
        t,
        ratio: [value, slope],
        sign: formula!(l, select(is_below, [-1.0], [1.0])),
        is_large: formula!(l, less([LARGE], x)),
        // The sum is NaN for an infinity.
        usual: formula!(l, less([least_normal(l)], fma(x, [0.0], x))),
    }
}

#[inline(always)]
pub(super) fn lgamma<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let Reduced { t, ratio: [ratio, _], sign, is_large, usual } = reduce(l, x);
    let argument = l.select(is_large, x, ratio);
    let (logarithm, inverse) = (normal_log(l, argument), formula!(l, div([1.0], max([LARGE], x))));
    let near = formula!(l, fma(long_polynomial({ &LGAMMA }, t), t, mul(sign, logarithm)));
    let tail = formula!(l, fma(polynomial({ &LGAMMA_TAIL }, mul(inverse, inverse)), inverse, [STIRLING_CONSTANT]));
    let value = formula!(l, select(is_large, fma(sub(x, [0.5]), sub(logarithm, [1.0]), tail), near));
    l.escape(usual, value, fallback!(|x, _| libm::lgamma(x)), [x, x])
}

#[inline(always)]
pub(super) fn digamma<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let Reduced { t, ratio: [ratio, slope], sign, is_large, usual } = reduce(l, x);
    let quotient = formula!(l, div(select(is_large, [1.0], slope), select(is_large, x, ratio)));
    let near = formula!(l, fma(sign, quotient, long_polynomial({ &DIGAMMA }, t)));
    let tail = formula!(l, fma(polynomial({ &DIGAMMA_TAIL }, mul(quotient, quotient)), quotient, [0.5]));
    let value = formula!(l, select(is_large, fnma(tail, quotient, { normal_log(l, x) }), near));
    l.escape(usual, value, fallback!(|x, _| super::special::digamma(x)), [x, x])
}
