//! Products, and the linear algebra that is more than one library op. The library ops take no 16-bit floats.

use super::Result;
use super::precision::widen_half;
use crate::diagnostic::Diagnostic;
use crate::ir::{Emitter, Op, Value, ensure};
use crate::ops::{DotDimensions, LibraryOp, LinalgOp};
use crate::tensor::{Dims, ElementType, Relation, Shape};

/// Sums products over the last dimension of `lhs` and the first of `rhs`.
pub(crate) fn matmul(emitter: &mut Emitter, lhs: Value, rhs: Value) -> Result<Value> {
    let (mut dims, columns) = (emitter.dims(lhs), emitter.dims(rhs));
    ensure!(dims.pop().is_some() && !columns.is_empty(), "`matmul` cannot take a scalar");
    let (lhs_contracting, rhs_contracting) = (Dims::from_slice(&[dims.len()]), Dims::from_slice(&[0]));
    dims.extend_from_slice(&columns[1..]);
    let dimensions = DotDimensions { lhs_contracting, rhs_contracting, ..DotDimensions::default() };
    emitter.resized(Op::Dot(Box::new(dimensions)), &[lhs, rhs], &dims)
}

/// The Cholesky factor, with zeros in its other triangle. That of a matrix that is not positive definite is NaN.
pub(crate) fn cholesky(emitter: &mut Emitter, given: Value, lower: bool) -> Result<Value> {
    let matrix = widen_half(emitter, given);
    let dims = emitter.dims(matrix);
    let batch = dims.len().checked_sub(2).ok_or_else(|| Diagnostic::new("it takes a matrix"))?;
    let shapes = [emitter.shape(matrix).clone(), Shape::new(ElementType::I32, &dims[..batch])?];
    let results =
        emitter.push(Op::Library(LibraryOp::Linalg(LinalgOp::Cholesky { lower })), &[matrix], shapes, Vec::new());
    let zero = emitter.integer_like(results[1], 0)?;
    let succeeded = emitter.compare(Relation::Equal, results[1], zero);
    let succeeded = emitter.broadcast(succeeded, &dims, &(0..batch).collect::<Dims>())?;
    let (nan, zero) = (emitter.float_like(matrix, f64::NAN)?, emitter.float_like(matrix, 0.0)?);
    let factor = emitter.select(succeeded, results[0], nan);
    let (row, column) =
        (emitter.iota(ElementType::I32, &dims, batch)?, emitter.iota(ElementType::I32, &dims, batch + 1)?);
    let kept = emitter.compare(if lower { Relation::GreaterOrEqual } else { Relation::LessOrEqual }, row, column);
    let factor = emitter.select(kept, factor, zero);
    Ok(emitter.convert(factor, emitter.element(given)))
}

/// Applies `solver`, a library op whose one result has the shape of the right-hand side `b`.
pub(crate) fn solve(emitter: &mut Emitter, solver: LinalgOp, a: Value, b: Value) -> Value {
    let element = emitter.element(b);
    let [a, b] = [a, b].map(|operand| widen_half(emitter, operand));
    let solution = emitter.one(Op::Library(LibraryOp::Linalg(solver)), &[a, b], emitter.shape(b).clone());
    emitter.convert(solution, element)
}
