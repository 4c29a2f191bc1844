//! Has a factorisation or a solve use the other triangle of a matrix, in place of transposing it.

use smallvec::smallvec;

use super::Simplifier;
use super::arithmetic::Simpler;
use super::emit::Emitted;
use crate::diagnostic::Diagnostic;
use crate::ir::{Instruction, Op, Value, Values};
use crate::ops::{LibraryOp, LinalgOp, Transposition};
use crate::tensor::{Dims, Shape};

/// The permutation that transposes each matrix of a batch.
fn swap_last_two(rank: usize) -> Option<Dims> {
    Some((0..rank.checked_sub(2)?).chain([rank - 1, rank - 2]).collect())
}

impl Simplifier<'_> {
    /// The real square matrices that a value is the transpose of.
    fn behind_transpose(&self, value: Value) -> Option<Value> {
        let Instruction { op: Op::Transpose { permutation }, operands, .. } = self.definition(value)? else {
            return None;
        };
        let shape = self.shape(value);
        let is_square = *permutation == swap_last_two(shape.rank())? && self.shape(operands[0]) == shape;
        (is_square && !shape.element_type().is_complex()).then_some(operands[0])
    }

    fn transposed(&mut self, matrix: Value) -> Emitted {
        let shape = self.shape(matrix).clone();
        self.emit(Op::Transpose { permutation: swap_last_two(shape.rank()).unwrap_or_default() }, &[matrix], shape)
    }

    pub(super) fn with_other_triangle(
        &mut self,
        op: LinalgOp,
        operands: &[Value],
        shapes: &[Shape],
    ) -> Result<Option<Values>, Diagnostic> {
        let Some(matrix) = self.behind_transpose(operands[0]) else { return Ok(None) };
        let call = |op: LinalgOp| Op::Library(LibraryOp::Linalg(op));
        Ok(match op {
            LinalgOp::Cholesky { lower } => {
                let other = call(LinalgOp::Cholesky { lower: !lower });
                let mut results = self.insert(other, smallvec![matrix], Vec::new(), shapes);
                results[0] = self.transposed(results[0])?;
                Some(results)
            }
            LinalgOp::TriangularSolve { left, lower, transposition, unit_diagonal } => {
                let transposition =
                    if transposition == Transposition::None { Transposition::Transpose } else { Transposition::None };
                let other = call(LinalgOp::TriangularSolve { left, lower: !lower, transposition, unit_diagonal });
                Some(self.insert(other, smallvec![matrix, operands[1]], Vec::new(), shapes))
            }
            _ => None,
        })
    }

    /// Masks a matrix before it is transposed, so that the transposition reaches the call that can do without it.
    pub(super) fn mask_before_transpose(&mut self, [mask, matrix, filler]: [Value; 3]) -> Simpler {
        let is_free = |op: &Op| matches!(op, Op::Constant(_) | Op::Broadcast { .. });
        let is_plain = self.splat_of(filler).is_some() && self.definition(mask).is_some_and(|mask| is_free(&mask.op));
        let Some(matrix) = self.behind_transpose(matrix).filter(|_| is_plain) else { return Ok(None) };
        let mask = self.transposed(mask)?;
        let masked = self.select(mask, matrix, filler)?;
        self.transposed(masked).map(Some)
    }
}
