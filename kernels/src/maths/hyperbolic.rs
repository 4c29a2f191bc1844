//! The hyperbolic sine and cosine, and the inverse hyperbolic functions, over lanes.

use std::f64::consts::LN_2;

use super::functions::{limited_exp, log1p};
use super::lanes::{Derived, Lanes, formula};
use super::polynomials::SINH;

/// `exp(size) / 2` and `exp(-size) / 2`. The first is finite a little further than the exponential is.
#[inline(always)]
fn halves<L: Lanes>(l: &mut L, size: L::Float) -> (L::Float, L::Float) {
    let (limited, half) = (formula!(l, min([l.pick(90.0, 711.0)], size)), l.constant(0.5));
    let rising = limited_exp(l, limited, None, Some(half));
    (rising, formula!(l, div([0.25], rising)))
}

#[inline(always)]
pub(super) fn cosh<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let size = l.abs(x);
    let (rising, falling) = halves(l, size);
    l.add(rising, falling)
}

#[inline(always)]
pub(super) fn sinh<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let (size, square) = (l.abs(x), l.mul(x, x));
    let (rising, falling) = halves(l, size);
    let near = formula!(l, fma(polynomial({ &SINH }, square), mul(square, size), size));
    formula!(l, flip(select(less(size, [1.0]), near, sub(rising, falling)), bits(x)))
}

/// `log(1 + excess)`, where that is about `log(2 size)`. For a large size the excess may have overflowed.
#[inline(always)]
fn log_of_about_twice<L: Lanes>(l: &mut L, size: L::Float, excess: L::Float) -> L::Float {
    let is_large = formula!(l, less([l.rounder()], size));
    let argument = l.select(is_large, size, excess);
    formula!(l, add({ log1p(l, argument) }, select(is_large, [LN_2], [0.0])))
}

#[inline(always)]
pub(super) fn asinh<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let size = l.abs(x);
    let excess = formula!(l, fma(size, div(size, add(sqrt(fma(size, size, [1.0])), [1.0])), size));
    formula!(l, flip({ log_of_about_twice(l, size, excess) }, bits(x)))
}

#[inline(always)]
pub(super) fn acosh<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let above = formula!(l, sub(x, [1.0]));
    let excess = formula!(l, add(above, sqrt(fma(above, above, add(above, above)))));
    formula!(l, select(less(x, [1.0]), [f64::NAN], { log_of_about_twice(l, x, excess) }))
}

#[inline(always)]
pub(super) fn atanh<L: Lanes>(l: &mut L, x: L::Float) -> L::Float {
    let size = l.abs(x);
    let twice = l.add(size, size);
    // `2x / (1 - x)`, with its first term exact.
    let excess = formula!(l, fma(twice, div(size, sub([1.0], size)), twice));
    let value = formula!(l, select(less([1.0], size), [f64::NAN], mul({ log1p(l, excess) }, [0.5])));
    formula!(l, flip(value, bits(x)))
}
