//! Links a Fourier transform.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::fft::{self, Transform};

use crate::codegen::Routine;
use crate::diagnostic::Diagnostic;
use crate::ops::FftKind;
use crate::tensor::{ElementType, Shape, TensorError};

/// How many complex numbers planning may allocate for each point of a transform. Bluestein's algorithm takes most.
const TABLE_ENTRIES_PER_POINT: usize = 12;

pub(crate) fn link(kind: FftKind, lengths: &[usize], input: &Shape) -> Result<Arc<dyn Routine>, Diagnostic> {
    let real = input.element_type().real();
    if !input.is_empty() {
        let points = lengths.iter().copied().fold(0, usize::saturating_add);
        let bytes = points.saturating_mul(TABLE_ENTRIES_PER_POINT * 2 * real.size());
        // `rustfft` aborts if it cannot have its tables, so ask for as much first.
        let mut room = Vec::<u8>::new();
        room.try_reserve_exact(bytes).map_err(|_| TensorError::OutOfMemory { bytes })?;
        std::hint::black_box(&room);
    }
    let transform = match kind {
        FftKind::Forward => Transform::Forward,
        FftKind::Inverse => Transform::Inverse,
        FftKind::RealToComplex => Transform::RealToComplex,
        FftKind::ComplexToReal => Transform::ComplexToReal,
    };
    let batch = input.dims()[..input.rank() - lengths.len()].iter().product();
    Ok(fft::plan(transform, real == ElementType::F64, batch, lengths))
}
