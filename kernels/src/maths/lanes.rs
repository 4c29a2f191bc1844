//! The primitive operations that the maths functions are written in.

use super::Binary;

/// Computes on, or generates code for, any number of `f32` or `f64` lanes. Every implementation gives the same bits.
#[allow(missing_docs, reason = "the plain operations are those of IEEE 754, or wrap round")]
pub trait Lanes {
    type Float: Copy;
    /// Unsigned integers as wide as the floats.
    type Bits: Copy;
    type Mask: Copy;

    /// Whether the floats are `f64`.
    fn is_double(&self) -> bool;

    /// `value`, rounded to the type of the floats.
    fn constant(&mut self, value: f64) -> Self::Float;
    fn add(&mut self, a: Self::Float, b: Self::Float) -> Self::Float;
    fn sub(&mut self, a: Self::Float, b: Self::Float) -> Self::Float;
    fn mul(&mut self, a: Self::Float, b: Self::Float) -> Self::Float;
    fn div(&mut self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `a * b + c`, rounded once.
    fn fma(&mut self, a: Self::Float, b: Self::Float, c: Self::Float) -> Self::Float;
    /// `c - a * b`, rounded once.
    fn fnma(&mut self, a: Self::Float, b: Self::Float, c: Self::Float) -> Self::Float;
    fn sqrt(&mut self, a: Self::Float) -> Self::Float;
    fn abs(&mut self, a: Self::Float) -> Self::Float;
    /// `if a < b { a } else { b }`, so that a NaN in `b` is kept.
    fn min(&mut self, a: Self::Float, b: Self::Float) -> Self::Float;
    /// `if a > b { a } else { b }`.
    fn max(&mut self, a: Self::Float, b: Self::Float) -> Self::Float;

    /// False if either is NaN, as is [`Self::equal`].
    fn less(&mut self, a: Self::Float, b: Self::Float) -> Self::Mask;
    fn equal(&mut self, a: Self::Float, b: Self::Float) -> Self::Mask;
    fn select(&mut self, mask: Self::Mask, yes: Self::Float, no: Self::Float) -> Self::Float;

    /// Reinterprets a float.
    fn bits(&mut self, a: Self::Float) -> Self::Bits;
    /// Reinterprets an integer.
    fn float(&mut self, a: Self::Bits) -> Self::Float;
    /// A value that fits the integers.
    fn integer(&mut self, value: u64) -> Self::Bits;
    fn and(&mut self, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn xor(&mut self, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn add_bits(&mut self, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn sub_bits(&mut self, a: Self::Bits, b: Self::Bits) -> Self::Bits;
    fn shift_left(&mut self, a: Self::Bits, count: u32) -> Self::Bits;
    /// Shifts zeros in.
    fn shift_right(&mut self, a: Self::Bits, count: u32) -> Self::Bits;

    /// `value` where `usual` is true, and `fallback(arguments)` in the rare lanes where it is not.
    fn escape(
        &mut self,
        usual: Self::Mask,
        value: Self::Float,
        fallback: Fallback,
        arguments: [Self::Float; 2],
    ) -> Self::Float;
}

/// A scalar function for each type of float. One of one argument ignores its second.
#[derive(Clone, Copy, Debug)]
pub struct Fallback {
    /// For `f32`.
    pub single: Binary<f32>,
    /// For `f64`.
    pub double: Binary<f64>,
}

/// A [`Fallback`] that computes in `f64`.
macro_rules! fallback {
    (|$a:pat_param, $b:pat_param| $body:expr) => {{
        extern "C" fn function<T: $crate::maths::Real>(a: T, b: T) -> T {
            let ($a, $b): (f64, f64) = (a.into(), b.into());
            T::narrow($body)
        }
        $crate::maths::Fallback { single: function::<f32>, double: function::<f64> }
    }};
}
pub(super) use fallback;

/// Nested calls of a [`Lanes`]. An expression in square brackets is a constant float, and one in braces is passed
/// as it is.
macro_rules! formula {
    ($lanes:ident, $function:ident($($a:tt $(($($a_inner:tt)*))?),+)) => {
        formula!(@call $lanes, $function, $(formula!($lanes, $a $(($($a_inner)*))?)),+)
    };
    ($lanes:ident, [$value:expr]) => { $lanes.constant($value) };
    ($lanes:ident, {$value:expr}) => { $value };
    ($lanes:ident, $value:ident) => { $value };
    (@call $lanes:ident, $function:ident, $a:expr) => {{ let a = $a; $lanes.$function(a) }};
    (@call $lanes:ident, $function:ident, $a:expr, $b:expr) => {{ let (a, b) = ($a, $b); $lanes.$function(a, b) }};
    (@call $lanes:ident, $function:ident, $a:expr, $b:expr, $c:expr) => {{
        let (a, b, c) = ($a, $b, $c);
        $lanes.$function(a, b, c)
    }};
}
pub(super) use formula;

/// Up to 32 coefficients for each type of float, from the constant term up.
pub(super) struct Polynomial {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// Defines a level of Estrin's scheme. There is no loop, so a kernel's lanes are always vectorised.
macro_rules! estrin {
    ($name:ident, $half:ident, $level:literal) => {
        #[inline(always)]
        fn $name<L: Lanes>(lanes: &mut L, terms: &[f64], powers: &[L::Float; 5]) -> L::Float {
            let (low, high) = terms.split_at(terms.len().min(1 << $level));
            let low = $half(lanes, low, powers);
            if high.is_empty() {
                return low;
            }
            let high = $half(lanes, high, powers);
            lanes.fma(high, powers[$level], low)
        }
    };
}

#[inline(always)]
fn one_term<L: Lanes>(lanes: &mut L, terms: &[f64], _: &[L::Float; 5]) -> L::Float {
    lanes.constant(terms[0])
}

estrin!(two_terms, one_term, 0);
estrin!(four_terms, two_terms, 1);
estrin!(eight_terms, four_terms, 2);
estrin!(sixteen_terms, eight_terms, 3);
estrin!(all_terms, sixteen_terms, 4);

/// What the functions build from the primitives. Code generators drop the values that nothing uses.
pub(super) trait Derived: Lanes + Sized {
    #[inline(always)]
    fn pick<T>(&self, single: T, double: T) -> T {
        if self.is_double() { double } else { single }
    }

    #[inline(always)]
    fn mantissa_bits(&self) -> u32 {
        self.pick(23, 52)
    }

    /// Adding this to a small float rounds it to an integer, which is left in the low bits.
    #[inline(always)]
    fn rounder(&self) -> f64 {
        (3_u64 << (self.mantissa_bits() - 1)) as f64
    }

    #[inline(always)]
    fn powers(&mut self, x: Self::Float) -> [Self::Float; 5] {
        let x2 = self.mul(x, x);
        let x4 = self.mul(x2, x2);
        let x8 = self.mul(x4, x4);
        [x, x2, x4, x8, self.mul(x8, x8)]
    }

    /// A polynomial of up to 16 terms, with the shortest chain of dependencies.
    #[inline(always)]
    fn polynomial(&mut self, terms: &Polynomial, x: Self::Float) -> Self::Float {
        let (terms, powers) = (self.pick(terms.single, terms.double), self.powers(x));
        if terms.len() == 5 {
            // As short a chain, with no fourth power.
            let high = four_terms(self, &terms[2..], &powers);
            return formula!(self, fma(high, { powers[1] }, { two_terms(self, &terms[..2], &powers) }));
        }
        sixteen_terms(self, terms, &powers)
    }

    /// Any polynomial, with its two leading terms added last so that they are rounded least.
    #[inline(always)]
    fn long_polynomial(&mut self, terms: &Polynomial, x: Self::Float) -> Self::Float {
        let (terms, powers) = (self.pick(terms.single, terms.double), self.powers(x));
        let rest = all_terms(self, &terms[2..], &powers);
        formula!(self, fma(fma(rest, x, [terms[1]]), x, [terms[0]]))
    }

    /// Negates `value` where the top bit of `sign` is set.
    #[inline(always)]
    fn flip(&mut self, value: Self::Float, sign: Self::Bits) -> Self::Float {
        formula!(self, float(xor(bits(value), and(sign, bits([-0.0])))))
    }
}

impl<L: Lanes> Derived for L {}
