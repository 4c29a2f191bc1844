//! Fourier transforms of tensors whose last axis holds a real number, or the two parts of a complex one.

use super::Result;
use crate::ir::{Emitter, Op, Value, ensure};
use crate::ops::{FftKind, LibraryOp};
use crate::tensor::{BinaryOp, Dims, Shape, UnaryOp};

/// Transforms `len` elements along `axis`, which is cut or padded with zeros to fit. A one-sided spectrum is the first
/// half of the whole, and its inverse is real.
pub(crate) fn transform(
    emitter: &mut Emitter,
    x: Value,
    axis: usize,
    len: usize,
    inverse: bool,
    one_sided: bool,
) -> Result<Value> {
    ensure!(axis + 1 < emitter.rank(x) && len > 0, "it needs a signal of one element or more, before the last axis");
    let last = emitter.rank(x) - 1;
    let (parts, half) = (emitter.dim(x, last)?, len / 2 + 1);
    ensure!(parts == 1 || parts == 2, "the last axis must have 1 position for real numbers or 2 for complex ones");
    let (kind, given, made) = match (inverse, one_sided) {
        (true, true) => (FftKind::ComplexToReal, half, len),
        (true, false) => (FftKind::Inverse, len, len),
        (false, true) if parts == 1 => (FftKind::RealToComplex, len, half),
        (false, _) => (FftKind::Forward, len, len),
    };
    let x = emitter.fit(x, axis, given, 0.0)?;
    let x = emitter.move_dimension(x, axis, last - 1)?;
    let real = emitter.pick(x, last, 0)?;
    let imaginary = if parts == 2 { emitter.pick(x, last, 1)? } else { emitter.float_like(real, 0.0)? };
    let complex = emitter.binary(BinaryOp::Complex, real, imaginary);
    let (operand, element) = match kind {
        FftKind::RealToComplex => (real, emitter.element(complex)),
        FftKind::ComplexToReal => (complex, emitter.element(real)),
        _ => (complex, emitter.element(complex)),
    };
    let mut dims = emitter.dims(real);
    dims[last - 1] = made;
    let op = Op::Library(LibraryOp::Fft { kind, lengths: Dims::from_slice(&[len]) });
    let mut result = emitter.one(op, &[operand], Shape::new(element, &dims)?);
    if one_sided && !inverse {
        result = emitter.narrow(result, last - 1, 0, half)?;
    }
    let parts = [UnaryOp::Real, UnaryOp::Imag].map(|part| emitter.unary(part, result));
    let result = emitter.stack(&parts[..if element.is_complex() { 2 } else { 1 }], last)?;
    emitter.move_dimension(result, last - 1, axis)
}
