//! Elementary and special functions.
//!
//! The common ones are written once over [`Lanes`], for kernels, scalar calls and code generators alike. They need a
//! fused multiply-add, so an instruction set without one uses `libm` for them, as every set does for the rest.

pub(crate) mod complex;
mod functions;
mod gamma;
mod hyperbolic;
mod lanes;
mod one_lane;
mod periodic;
mod polynomials;
mod scalar;
mod special;

pub use lanes::{Fallback, Lanes};
pub(crate) use one_lane::OneLane;
pub use scalar::{Binary, Real, Unary, binary, unary};

use crate::Isa;
use crate::ops::{BinaryOp, UnaryOp};

/// Whether the instruction set fuses a multiplication and an addition.
pub fn has_fma(isa: Isa) -> bool {
    !matches!(isa, Isa::Portable | Isa::Portable512)
}

/// A function that is written over [`Lanes`]. One of one argument ignores its second.
pub(crate) trait Function {
    fn apply<L: Lanes>(lanes: &mut L, a: L::Float, b: L::Float) -> L::Float;
}

/// Does something with the type of a [`Function`].
pub(crate) trait Visitor {
    type Output;

    fn visit<F: Function>(self) -> Self::Output;
}

macro_rules! visit {
    ($name:ident($ops:ident, |$a:ident, $b:pat_param| $arguments:tt): $($op:ident => $function:path),*) => {
        pub(crate) fn $name<V: Visitor>(op: $ops, visitor: V) -> Option<V::Output> {
            match op {
                $($ops::$op => {
                    struct $op;
                    impl Function for $op {
                        #[inline(always)]
                        fn apply<L: Lanes>(lanes: &mut L, $a: L::Float, $b: L::Float) -> L::Float {
                            visit!(@call $function, lanes, $arguments)
                        }
                    }
                    Some(visitor.visit::<$op>())
                })*
                _ => None,
            }
        }
    };
    (@call $function:path, $lanes:ident, ($($argument:ident),*)) => { $function($lanes, $($argument),*) };
}

visit! {
    visit_unary(UnaryOp, |x, _| (x)):
    Erf => functions::erf, ErfInv => functions::erf_inv, Erfc => functions::erfc, Exp => functions::exp,
    Expm1 => functions::expm1, Log => functions::log, Log1p => functions::log1p, Logistic => functions::logistic,
    Tanh => functions::tanh, Acos => periodic::acos, Asin => periodic::asin, Atan => periodic::atan,
    Cos => periodic::cos, Sin => periodic::sin, Tan => periodic::tan, Acosh => hyperbolic::acosh,
    Asinh => hyperbolic::asinh, Atanh => hyperbolic::atanh, Cosh => hyperbolic::cosh, Sinh => hyperbolic::sinh,
    Digamma => gamma::digamma, Lgamma => gamma::lgamma, Log2 => functions::log2
}

visit! {
    visit_binary(BinaryOp, |a, b| (a, b)):
    Atan2 => periodic::atan2, Power => functions::pow, Remainder => periodic::remainder
}

struct Inline<'a, L: Lanes>(&'a mut L, L::Float, L::Float);

impl<L: Lanes> Visitor for Inline<'_, L> {
    type Output = L::Float;

    fn visit<F: Function>(self) -> L::Float {
        F::apply(self.0, self.1, self.2)
    }
}

/// `op` of `x`, with the bits of [`unary`] on an instruction set that [`has_fma`]. `None`, with nothing computed, if
/// the function is not written over [`Lanes`].
pub fn inline_unary<L: Lanes>(lanes: &mut L, op: UnaryOp, x: L::Float) -> Option<L::Float> {
    visit_unary(op, Inline(lanes, x, x))
}

/// Like [`inline_unary`], with the bits of [`binary`].
pub fn inline_binary<L: Lanes>(lanes: &mut L, op: BinaryOp, a: L::Float, b: L::Float) -> Option<L::Float> {
    visit_binary(op, Inline(lanes, a, b))
}

/// The size of a `complex64`. Its square cannot leave the range of an `f64`.
#[inline(always)]
pub(crate) fn modulus(z: num_complex::Complex32) -> f32 {
    let (re, im) = (f64::from(z.re), f64::from(z.im));
    if z.re.is_infinite() | z.im.is_infinite() { f32::INFINITY } else { (re * re + im * im).sqrt() as f32 }
}
