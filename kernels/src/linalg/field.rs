//! Real and complex numbers under one trait.

use std::ops::Neg;

use bytemuck::Pod;
use num_complex::Complex;
use num_traits::{Float, NumAssign, One, Zero};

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

pub(super) trait Real: Field<Real = Self> + Float {
    fn of(value: f64) -> Self;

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
    ($($real:ty),*) => {$(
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
        }
    )*};
}

reals!(f32, f64);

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
    parts.iter().try_fold(T::Real::zero(), |greatest, part| part.is_finite().then(|| greatest.max(part.abs())))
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
