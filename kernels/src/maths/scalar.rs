//! Every real function as a plain function of one element, with the bits of the vector kernels.

use std::marker::PhantomData;

use super::{Function, Lanes, OneLane, Visitor, has_fma, special, visit_binary, visit_unary};
use crate::Isa;
use crate::ops::{BinaryOp, UnaryOp};

/// A function of one real number.
pub type Unary<T> = extern "C" fn(T) -> T;

/// A function of two real numbers.
pub type Binary<T> = extern "C" fn(T, T) -> T;

/// `f32` or `f64`.
pub trait Real: bytemuck::Pod + PartialOrd + Into<f64> {
    /// Computes the maths functions on this type.
    type Lane: Lanes<Float = Self> + From<OneLane<Self>> + Into<OneLane<Self>>;

    /// Rounds to this type.
    fn narrow(value: f64) -> Self;

    /// IEEE 754's `maximum`: NaN wins, and +0 is above −0.
    fn greater(self, other: Self) -> Self;

    /// IEEE 754's `minimum`.
    fn lesser(self, other: Self) -> Self;

    /// The neighbour in the direction of `target`.
    fn towards(self, target: Self) -> Self;
}

macro_rules! real {
    ($float:ty, $next_after:path) => {
        impl Real for $float {
            type Lane = OneLane<$float>;

            #[inline(always)]
            fn narrow(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                let (one, two) = (if self > other { self } else { other }, if other > self { other } else { self });
                if self.is_nan() | other.is_nan() { Self::NAN } else { Self::from_bits(one.to_bits() & two.to_bits()) }
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                let (one, two) = (if self < other { self } else { other }, if other < self { other } else { self });
                // Setting more bits of a NaN leaves a NaN.
                Self::from_bits(one.to_bits() | two.to_bits())
            }

            fn towards(self, target: Self) -> Self {
                $next_after(self, target)
            }
        }
    };
}

real!(f32, libm::nextafterf);
real!(f64, libm::nextafter);

/// A function that computes in `f64`, which rounds nearly every `f32` result correctly.
macro_rules! widened {
    (|$($argument:ident),*| $body:expr) => {{
        extern "C" fn function<T: self::Real>($($argument: T),*) -> T {
            $(let $argument: f64 = $argument.into();)*
            T::narrow($body)
        }
        function::<T>
    }};
}

/// The scalar forms of a function over lanes, if the instruction set can run them.
struct Fused<T>(Isa, PhantomData<T>);

impl<T: Real> Visitor for Fused<T> {
    type Output = Option<(Unary<T>, Binary<T>)>;

    fn visit<F: Function>(self) -> Self::Output {
        #[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
        #[inline(never)]
        unsafe fn fused<T: Real, F: Function>(a: T, b: T) -> T {
            F::apply(&mut T::Lane::from(OneLane::new(false)), a, b)
        }
        extern "C" fn binary<T: Real, F: Function>(a: T, b: T) -> T {
            // SAFETY: this function is handed out only where the CPU has AVX2 and FMA, or is no x86.
            unsafe { fused::<T, F>(a, b) }
        }
        extern "C" fn unary<T: Real, F: Function>(a: T) -> T {
            binary::<T, F>(a, a)
        }
        (has_fma(self.0) && self.0.is_supported()).then_some((unary::<T, F>, binary::<T, F>))
    }
}

/// The function for `op`, or `None` unless it takes a real float to one of the same type.
pub fn unary<T: Real>(op: UnaryOp, isa: Isa) -> Option<Unary<T>> {
    use UnaryOp::*;
    if let Some(Some((function, _))) = visit_unary(op, Fused(isa, PhantomData)) {
        return Some(function);
    }
    Some(match op {
        Abs => widened!(|x| x.abs()),
        Acos => widened!(|x| libm::acos(x)),
        Acosh => widened!(|x| if x < 1.0 { f64::NAN } else { libm::acosh(x) }),
        Asin => widened!(|x| libm::asin(x)),
        Asinh => widened!(|x| libm::asinh(x)),
        Atan => widened!(|x| libm::atan(x)),
        Atanh => widened!(|x| libm::atanh(x)),
        BesselI1e => widened!(|x| special::bessel_i1e(x)),
        Cbrt => widened!(|x| libm::cbrt(x)),
        Ceil => widened!(|x| x.ceil()),
        Cos => widened!(|x| libm::cos(x)),
        Cosh => widened!(|x| libm::cosh(x)),
        Digamma => widened!(|x| special::digamma(x)),
        Erf => widened!(|x| libm::erf(x)),
        ErfInv => widened!(|x| special::erf_inv(x)),
        Erfc => widened!(|x| libm::erfc(x)),
        Exp => widened!(|x| libm::exp(x)),
        Expm1 => widened!(|x| libm::expm1(x)),
        Floor => widened!(|x| x.floor()),
        Imag => widened!(|_x| 0.0),
        Lgamma => widened!(|x| libm::lgamma(x)),
        Log => widened!(|x| libm::log(x)),
        Log1p => widened!(|x| libm::log1p(x)),
        Log2 => widened!(|x| libm::log2(x)),
        Logistic => widened!(|x| special::logistic(x)),
        Negate => widened!(|x| -x),
        Real => widened!(|x| x),
        RoundAway => widened!(|x| x.round()),
        RoundEven => widened!(|x| x.round_ties_even()),
        Rsqrt => widened!(|x| 1.0 / T::narrow(x.sqrt()).into()),
        Sign => widened!(|x| if x == 0.0 { x } else { x.signum() }),
        Sin => widened!(|x| libm::sin(x)),
        Sinh => widened!(|x| libm::sinh(x)),
        Sqrt => widened!(|x| x.sqrt()),
        Tan => widened!(|x| libm::tan(x)),
        Tanh => widened!(|x| libm::tanh(x)),
        CountLeadingZeros | IsFinite | Not | PopCount => return None,
    })
}

/// The function for `op`, or `None` unless it takes two real floats to one of the same type.
pub fn binary<T: Real>(op: BinaryOp, isa: Isa) -> Option<Binary<T>> {
    use BinaryOp::*;
    if let Some(Some((_, function))) = visit_binary(op, Fused(isa, PhantomData)) {
        return Some(function);
    }
    Some(match op {
        Add => widened!(|a, b| a + b),
        Atan2 => widened!(|a, b| libm::atan2(a, b)),
        Divide => widened!(|a, b| a / b),
        Maximum => widened!(|a, b| a.greater(b)),
        Minimum => widened!(|a, b| a.lesser(b)),
        Multiply => widened!(|a, b| a * b),
        NextAfter => widened!(|a, b| T::narrow(a).towards(T::narrow(b)).into()),
        Polygamma => widened!(|a, b| special::polygamma(a, b)),
        Power => widened!(|a, b| special::pow(a, b)),
        Remainder => widened!(|a, b| libm::fmod(a, b)),
        Subtract => widened!(|a, b| a - b),
        Zeta => widened!(|a, b| special::zeta(a, b)),
        And | Complex | MultiplyHigh | Or | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical | Xor => return None,
    })
}
