//! Real and complex numbers under one trait.

use std::ops::Neg;

use bytemuck::Pod;
use num_complex::Complex;
use num_traits::{Float, NumAssign, One, Zero};

use super::loops::{self, Loops};
use super::vectors::Vectors;
use crate::Element;

pub(super) trait Field: Pod + NumAssign + Neg<Output = Self> + Send + Sync {
    type Real: Real;
    const COMPLEX: bool;

    /// A real type drops `im`.
    fn new(re: Self::Real, im: Self::Real) -> Self;
    fn re(self) -> Self::Real;
    fn im(self) -> Self::Real;
    /// The product with a real number.
    fn times(self, factor: Self::Real) -> Self;
    /// The quotient, which overflows only if its value does.
    fn over(self, divisor: Self) -> Self;

    #[inline(always)]
    fn real(re: Self::Real) -> Self {
        Self::new(re, Self::Real::zero())
    }

    #[inline(always)]
    fn conjugate(self) -> Self {
        Self::new(self.re(), -self.im())
    }

    #[inline(always)]
    fn conjugate_if(self, conjugate: bool) -> Self {
        if conjugate { self.conjugate() } else { self }
    }

    /// `|re| + |im|`, by which LAPACK chooses pivots.
    #[inline(always)]
    fn size(self) -> Self::Real {
        if Self::COMPLEX { self.re().abs() + self.im().abs() } else { self.re().abs() }
    }

    fn modulus(self) -> Self::Real {
        if Self::COMPLEX { self.re().length(self.im()) } else { self.re().abs() }
    }

    fn widen(self) -> Complex<Self::Real> {
        Complex::new(self.re(), self.im())
    }

    fn not_a_number() -> Self {
        Self::new(Self::Real::nan(), Self::Real::nan())
    }
}

pub(super) trait Real: Field<Real = Self> + Float + Element {
    fn of(value: f64) -> Self;
    fn loops(vectors: Vectors) -> &'static Loops<Self>;
    /// An index of 32 bits in the bits of a number, so that it can be kept among numbers.
    fn from_index(index: usize) -> Self;
    fn to_index(self) -> usize;

    /// Whether a sum of squares has lost nothing to overflow or underflow.
    #[inline(always)]
    fn is_safe_square(self) -> bool {
        self >= Self::min_positive_value() / Self::epsilon() && self <= Self::max_value()
    }

    /// `hypot`, without its cost in the usual range.
    #[inline(always)]
    fn length(self, other: Self) -> Self {
        let square = self * self + other * other;
        if square.is_safe_square() { square.sqrt() } else { self.hypot(other) }
    }
}

macro_rules! reals {
    ($($real:ty: $loops:path),*) => {$(
        impl Field for $real {
            type Real = Self;
            const COMPLEX: bool = false;

            #[inline(always)]
            fn new(re: Self, _: Self) -> Self {
                re
            }

            #[inline(always)]
            fn re(self) -> Self {
                self
            }

            #[inline(always)]
            fn im(self) -> Self {
                0.0
            }

            #[inline(always)]
            fn times(self, factor: Self) -> Self {
                self * factor
            }

            #[inline(always)]
            fn over(self, divisor: Self) -> Self {
                self / divisor
            }
        }

        impl Real for $real {
            #[inline(always)]
            fn of(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn loops(vectors: Vectors) -> &'static Loops<Self> {
                $loops(vectors)
            }

            #[inline(always)]
            fn from_index(index: usize) -> Self {
                Self::from_bits(index as _)
            }

            #[inline(always)]
            fn to_index(self) -> usize {
                self.to_bits() as usize
            }
        }
    )*};
}

reals!(f32: loops::singles, f64: loops::doubles);

impl<R: Real> Field for Complex<R> {
    type Real = R;
    const COMPLEX: bool = true;

    #[inline(always)]
    fn new(re: R, im: R) -> Self {
        Self { re, im }
    }

    #[inline(always)]
    fn re(self) -> R {
        self.re
    }

    #[inline(always)]
    fn im(self) -> R {
        self.im
    }

    #[inline(always)]
    fn times(self, factor: R) -> Self {
        self.scale(factor)
    }

    fn over(self, divisor: Self) -> Self {
        let largest = divisor.re.abs().max(divisor.im.abs());
        let unit = divisor.unscale(largest);
        (self * unit.conj().unscale(unit.norm_sqr())).unscale(largest)
    }
}

/// The position of the first of the greatest values.
#[inline(always)]
pub(super) fn first_greatest<R: Real>(values: impl Iterator<Item = R>) -> usize {
    let greater = |best: (usize, R), next: (usize, R)| if next.1 > best.1 { next } else { best };
    values.enumerate().reduce(greater).map_or(0, |(position, _)| position)
}

/// The greatest part of any value, or `None` if one is not finite.
pub(super) fn greatest_part<T: Field>(values: &[T]) -> Option<T::Real> {
    let parts = bytemuck::cast_slice::<T, T::Real>(values);
    // Zero times a part is NaN unless the part is finite. With no early exit, the loop is one of vectors.
    let step = |(greatest, spoilt): (T::Real, T::Real), part: T::Real| {
        (if part.abs() > greatest { part.abs() } else { greatest }, spoilt + T::Real::zero() * part)
    };
    let (blocks, rest) = parts.as_chunks::<8>();
    let (mut greatest, mut spoilt) = ([T::Real::zero(); 8], [T::Real::zero(); 8]);
    for block in blocks {
        for lane in 0..8 {
            (greatest[lane], spoilt[lane]) = step((greatest[lane], spoilt[lane]), block[lane]);
        }
    }
    let lanes = greatest.iter().chain(&spoilt).take(16 * blocks.len());
    let (greatest, spoilt) = lanes.chain(rest).copied().fold((T::Real::zero(), T::Real::zero()), step);
    spoilt.is_zero().then_some(greatest)
}

/// Scales by a power of two until squares, and products with the precision, stay in range. Returns the factor that
/// undoes it, or `None` if a value is not finite.
pub(super) fn bring_into_range<T: Field>(values: &mut [T]) -> Option<T::Real> {
    let greatest = greatest_part(values)?;
    if greatest.is_zero() || (T::Real::of(1e-4)..T::Real::of(1e8)).contains(&greatest) {
        return Some(T::Real::one());
    }
    let tiny = T::Real::min_positive_value();
    let undo = greatest.max(tiny).min(tiny.recip()).log2().floor().exp2();
    let factor = undo.recip();
    values.iter_mut().for_each(|value| *value = value.times(factor));
    Some(undo)
}
