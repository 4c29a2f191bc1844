//! Fourier transforms.

#![forbid(unsafe_code)]

use crate::Error;
use crate::ops::{self, LibraryOp};
use crate::plan::Work;
use crate::thunk::internals::one_step::OneStep;
use crate::thunk::{Buffer, Thunk};

/// Which way a Fourier transform goes. The inverse ones divide by the product of the lengths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FftKind {
    /// Complex to complex.
    Forward,
    /// Complex to complex, backwards.
    Inverse,
    /// Forward, keeping `n / 2 + 1` entries of the last dimension.
    RealToComplex,
    /// Backwards, from `n / 2 + 1` entries of the last dimension.
    ComplexToReal,
}

/// Transforms as many trailing dimensions as there are `lengths`, in single or double precision.
///
/// # Errors
///
/// If a buffer is not row-major or does not have the shape that the lengths give, or the two overlap.
pub fn fft(kind: FftKind, lengths: &[usize], input: &Buffer, output: &Buffer) -> Result<impl Thunk + use<>, Error> {
    let kind = match kind {
        FftKind::Forward => ops::FftKind::Forward,
        FftKind::Inverse => ops::FftKind::Inverse,
        FftKind::RealToComplex => ops::FftKind::RealToComplex,
        FftKind::ComplexToReal => ops::FftKind::ComplexToReal,
    };
    let mut step = OneStep::default();
    let [input, output] = [input, output].map(|buffer| step.view(buffer));
    step.link(Work::library(LibraryOp::Fft { kind, lengths: lengths.into() }, vec![input], vec![output]))
}
