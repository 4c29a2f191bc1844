//! Fourier transforms.

use super::shapes::{complex_of, expect_shape};
use crate::diagnostic::Diagnostic;
use crate::tensor::{Dims, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum FftKind {
    Forward,
    Inverse,
    RealToComplex,
    ComplexToReal,
}

pub(super) fn check(
    kind: FftKind,
    lengths: &[usize],
    operands: &[&Shape],
    results: &[&Shape],
) -> Result<(), Diagnostic> {
    let (&[input], &[output]) = (operands, results) else {
        return Err(Diagnostic::new("it takes one operand and gives one result"));
    };
    let complex = complex_of(input.element_type())?;
    let (Some(leading), Some(&last)) = (input.rank().checked_sub(lengths.len()), lengths.last()) else {
        return Err(Diagnostic::new(format!("a transform of {input} cannot have the lengths {lengths:?}")));
    };
    let whole: Dims = input.dims()[..leading].iter().chain(lengths).copied().collect();
    // The spectrum of a real signal is symmetric, so only the first half of its last dimension is kept.
    let mut half = whole.clone();
    half[input.rank() - 1] = if last == 0 { 0 } else { last / 2 + 1 };
    let (from, to) = match kind {
        FftKind::Forward | FftKind::Inverse => ((complex, &whole), (complex, &whole)),
        FftKind::RealToComplex => ((complex.real(), &whole), (complex, &half)),
        FftKind::ComplexToReal => ((complex, &half), (complex.real(), &whole)),
    };
    expect_shape("the operand", input, from.0, from.1)?;
    expect_shape("the result", output, to.0, to.1)
}
