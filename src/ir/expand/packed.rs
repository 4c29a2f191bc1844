//! The product with weights of 4 bits, from plain matrices.

use smallvec::smallvec;

use super::Result;
use crate::ir::{Emitter, Op, Value};
use crate::ops::LibraryOp;
use crate::ops::packed_dot::{PANEL, WORD};
use crate::tensor::{ElementType, Scalar, Shape};

/// Weights that are `(code − zero) × scale`. Each matrix has a column for each of the product's.
pub(crate) struct PackedWeights {
    /// Of `u32`, with the codes of [`WORD`] rows in each, the first in the lowest bits.
    pub words: Value,
    /// Of `f32`, with a row for each block.
    pub scales: Value,
    /// Of `u8`: like the scales, or a scalar.
    pub zeros: Value,
}

impl PackedWeights {
    /// Multiplies a matrix of `f32`. Its rows may be shorter than the weights' columns, whose ends are then left out.
    pub(crate) fn multiply(&self, e: &mut Emitter, x: Value) -> Result<Value> {
        let (rows, depth, columns) = (e.dim(x, 0)?, e.dim(self.words, 0)? * WORD, e.dim(self.words, 1)?);
        let zeros =
            if e.shape(self.zeros).rank() == 0 { e.spread(self.zeros, &[PANEL]) } else { in_panels(e, self.zeros) };
        let operands = [padded(e, x, [rows, depth])?, in_panels(e, self.words)?, in_panels(e, self.scales)?, zeros?];
        Ok(e.one(Op::Library(LibraryOp::PackedDot), &operands, Shape::new(ElementType::F32, &[rows, columns])?))
    }
}

/// A matrix with zeros after its rows and columns.
pub(crate) fn padded(e: &mut Emitter, matrix: Value, dims: [usize; 2]) -> Result<Value> {
    if e.shape(matrix).dims() == dims {
        return Ok(matrix);
    }
    let zero = e.splat(Scalar::zero(e.element(matrix)), &[])?;
    e.resized(Op::Pad { low: smallvec![0; 2], interior: smallvec![0; 2] }, &[matrix, zero], &dims)
}

fn in_panels(e: &mut Emitter, matrix: Value) -> Result<Value> {
    let (rows, panels) = (e.dim(matrix, 0)?, e.dim(matrix, 1)?.div_ceil(PANEL));
    let matrix = padded(e, matrix, [rows, panels * PANEL])?;
    let cut = e.reshape(matrix, &[rows, panels, PANEL])?;
    e.transpose(cut, &[1, 0, 2])
}
