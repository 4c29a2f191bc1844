//! StableHLO's own ops of linear algebra.

use super::node::OpNode;
use crate::import::Result;
use crate::ir::{Emitter, Value, expand};
use crate::ops::{LinalgOp, Transposition};

pub(super) fn cholesky(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    let [matrix] = node.operands()?;
    expand::linalg::cholesky(emitter, matrix, node.flag("lower")?)
}

pub(super) fn triangular_solve(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    let choices = [
        ("NO_TRANSPOSE", Transposition::None),
        ("TRANSPOSE", Transposition::Transpose),
        ("ADJOINT", Transposition::Adjoint),
    ];
    let op = LinalgOp::TriangularSolve {
        left: node.flag("left_side")?,
        lower: node.flag("lower")?,
        transposition: match node.operation.get("transpose_a") {
            Some(_) => node.choice("transpose_a", &choices)?,
            None => Transposition::None,
        },
        unit_diagonal: node.flag("unit_diagonal")?,
    };
    let [a, b] = node.operands()?;
    Ok(expand::linalg::solve(emitter, op, a, b))
}
