//! Links linear algebra.

#![forbid(unsafe_code)]

use std::sync::Arc;

use thunkrt_kernels::Isa;
use thunkrt_kernels::linalg::{Planner, Triangle};

use crate::codegen::Routine;
use crate::diagnostic::Diagnostic;
use crate::ops::{LinalgOp, Transposition};
use crate::plan::View;

pub(crate) fn link(op: LinalgOp, operands: &[View], isa: Isa) -> Result<Arc<dyn Routine>, Diagnostic> {
    // The kernels are sized by their last matrix operand, which for a solve is the right-hand side.
    let highest_rank = operands.iter().map(|operand| &operand.shape).max_by_key(|shape| shape.rank());
    let shape = highest_rank.expect("the shape rule asks for a matrix");
    let (batch, &[m, n]) = shape.dims().split_last_chunk().expect("the shape rule asks for a matrix");
    let element = shape.element_type();
    let planner = Planner::new(element, batch.iter().product(), isa)
        .ok_or_else(|| Diagnostic::new(format!("there are no kernels for linear algebra on {element}")))?;
    let last_dim = |operand: usize| operands[operand].shape.dims().last().copied().unwrap_or(0);

    Ok(Arc::new(match op {
        LinalgOp::Cholesky { lower } => planner.cholesky(n, lower),
        LinalgOp::Lu => planner.lu(m, n),
        LinalgOp::TriangularSolve { left, lower, transposition, unit_diagonal } => {
            let (transposed, conjugated) =
                (transposition != Transposition::None, transposition == Transposition::Adjoint);
            planner.triangular_solve(m, n, Triangle { left, lower, transposed, conjugated, unit_diagonal })
        }
        LinalgOp::Qr => planner.qr(m, n),
        LinalgOp::PivotedQr => planner.pivoted_qr(m, n),
        LinalgOp::FormQ => planner.form_q(m, n, last_dim(1)),
        LinalgOp::ApplyQ { left, adjoint } => planner.apply_q((m, n), (last_dim(0), last_dim(1)), left, adjoint),
        LinalgOp::TridiagonalSolve => planner.tridiagonal_solve(m, n),
        LinalgOp::Eigh { lower, vectors } => planner.eigh(n, lower, vectors),
        LinalgOp::Eig { left_vectors, right_vectors } => planner.eig(n, left_vectors, right_vectors),
        LinalgOp::Svd { vectors, full } => planner.svd(m, n, vectors, full),
        LinalgOp::Schur { vectors } => planner.schur(n, vectors),
        LinalgOp::Hessenberg { start, end } => planner.hessenberg(n, start..end),
        LinalgOp::Tridiagonal { lower } => planner.tridiagonal(n, lower),
        LinalgOp::PerturbedTridiagonalSolve => planner.perturbed_tridiagonal_solve(m, n),
    }))
}
