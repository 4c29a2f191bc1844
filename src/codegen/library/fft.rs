//! Links a Fourier transform.

use std::sync::Arc;

use thunkrt_kernels::fft::{self, Transform};

use super::expect_shape;
use crate::codegen::Routine;
use crate::plan::{Diagnostic, Fft, FftKind};
use crate::tensor::{Dims, ElementType, TensorError};

/// How many complex numbers planning may allocate for each point of a transform. Bluestein's algorithm takes most.
const TABLES: usize = 12;

pub(crate) fn link(fft: &Fft) -> Result<Arc<dyn Routine>, Diagnostic> {
    let (shape, lengths) = (&fft.input.shape, &fft.lengths[..]);
    let (real, complex) = match shape.element_type().real() {
        ElementType::F32 => (ElementType::F32, ElementType::C64),
        ElementType::F64 => (ElementType::F64, ElementType::C128),
        other => return Err(Diagnostic::new(format!("an FFT takes single or double precision, not {other}"))),
    };
    let (Some(leading), Some(&last)) = (shape.rank().checked_sub(lengths.len()), lengths.last()) else {
        return Err(Diagnostic::new(format!("an FFT of {shape} cannot have the lengths {lengths:?}")));
    };
    let batch = &shape.dims()[..leading];
    let whole: Dims = batch.iter().chain(lengths).copied().collect();
    let mut half = whole.clone();
    half[shape.rank() - 1] = if last == 0 { 0 } else { last / 2 + 1 };
    let (transform, input, output) = match fft.kind {
        FftKind::Forward => (Transform::Forward, (complex, &whole), (complex, &whole)),
        FftKind::Inverse => (Transform::Inverse, (complex, &whole), (complex, &whole)),
        FftKind::RealToComplex => (Transform::RealToComplex, (real, &whole), (complex, &half)),
        FftKind::ComplexToReal => (Transform::ComplexToReal, (complex, &half), (real, &whole)),
    };
    expect_shape("the operand of this FFT", &fft.input, input.0, input.1)?;
    expect_shape("the result of this FFT", &fft.output, output.0, output.1)?;
    if !fft.input.shape.is_empty() {
        let bytes = lengths
            .iter()
            .fold(0, |sum: usize, length| sum.saturating_add(length.saturating_mul(TABLES * complex.size())));
        // `rustfft` aborts if it cannot have its tables, so ask for as much first.
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(bytes).map_err(|_| TensorError::OutOfMemory { bytes })?;
        std::hint::black_box(&room);
    }
    Ok(fft::plan(transform, real == ElementType::F64, batch.iter().product(), lengths))
}
