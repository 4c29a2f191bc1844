//! Elementary and special functions.

pub(crate) mod complex;
mod scalar;
mod special;

pub use scalar::{Binary, Real, Unary, binary, unary};

/// Whether the instruction set fuses a multiplication and an addition.
pub fn has_fma(isa: crate::Isa) -> bool {
    !matches!(isa, crate::Isa::Portable | crate::Isa::Portable512)
}

/// The size of a `complex64`. Its square cannot leave the range of an `f64`.
#[inline(always)]
pub(crate) fn modulus(z: num_complex::Complex32) -> f32 {
    let (re, im) = (f64::from(z.re), f64::from(z.im));
    if z.re.is_infinite() | z.im.is_infinite() { f32::INFINITY } else { (re * re + im * im).sqrt() as f32 }
}
