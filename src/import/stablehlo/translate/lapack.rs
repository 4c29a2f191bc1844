//! The LAPACK and BLAS routines that JAX calls on the CPU.

use smallvec::smallvec;

use super::config::CallConfig;
use super::node::OpNode;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::Attribute;
use crate::ir::{Emitter, Op, Values, ensure};
use crate::ops::{LibraryOp, LinalgOp, Transposition};
use crate::tensor::BinaryOp;

/// `routine` is the target without its library's prefix, such as `spotrf_ffi`.
pub(super) fn translate(
    emitter: &mut Emitter,
    node: &OpNode<'_>,
    routine: &str,
    config: &CallConfig<'_>,
) -> Result<Values> {
    let name = routine.strip_suffix("_ffi").and_then(|typed| typed.get(1..));
    let name =
        name.ok_or_else(|| Diagnostic::new("this is an obsolete LAPACK call: export again with JAX 0.6 or later"))?;
    let lower = || config.letter("uplo", "LU").map(|letter| letter == 'L');
    let wanted = |name| config.letter(name, "VN").map(|letter| letter == 'V');
    let op = match name {
        "potrf" => LinalgOp::Cholesky { lower: lower()? },
        "getrf" => LinalgOp::Lu,
        "geqrf" => LinalgOp::Qr,
        "geqp3" => LinalgOp::PivotedQr,
        "orgqr" | "ungqr" => LinalgOp::FormQ,
        "ormqr" | "unmqr" => {
            LinalgOp::ApplyQ { left: config.integer("left")? != 0, adjoint: config.integer("transpose")? != 0 }
        }
        "gtsv" => LinalgOp::TridiagonalSolve,
        "syevd" | "heevd" => LinalgOp::Eigh { lower: lower()?, vectors: wanted("mode")? },
        "geev" => LinalgOp::Eig { left_vectors: wanted("compute_left")?, right_vectors: wanted("compute_right")? },
        "gesdd" | "gesvd" => {
            config.letter("mode", "ASN").map(|mode| LinalgOp::Svd { vectors: mode != 'N', full: mode == 'A' })?
        }
        "trsm" => LinalgOp::TriangularSolve {
            left: config.letter("side", "LR")? == 'L',
            lower: lower()?,
            transposition: match config.letter("trans_x", "NTC")? {
                'N' => Transposition::None,
                'T' => Transposition::Transpose,
                _ => Transposition::Adjoint,
            },
            unit_diagonal: config.letter("diag", "UN")? == 'U',
        },
        _ => {
            let what = match name {
                "gees" => "the Schur decomposition (`schur`, `sqrtm`, `funm`)",
                "gehrd" => "the Hessenberg form (`hessenberg`)",
                "sytrd" | "hetrd" => "the tridiagonal form (`tridiagonal`)",
                _ => "this LAPACK routine",
            };
            return Err(Diagnostic::new(format!(
                "{what} is not supported: use `eig` or `eigh`, or compute it outside the program"
            )));
        }
    };
    check_layouts(emitter, node)?;
    if let (&[a, b, alpha], "trsm") = (&node.operands[..], name) {
        // Older exports scale the right-hand side.
        let alpha = emitter.spread(alpha, &emitter.dims(b))?;
        let scaled = emitter.binary(BinaryOp::Multiply, b, alpha);
        return Ok(smallvec![emitter.one(Op::Library(LibraryOp::Linalg(op)), &[a, scaled], node.shape()?.clone())]);
    }
    Ok(node.emit(emitter, Op::Library(LibraryOp::Linalg(op))))
}

/// LAPACK reads a matrix by columns, so one that is laid out in any other way stands for another matrix.
fn check_layouts(emitter: &Emitter, node: &OpNode<'_>) -> Result<()> {
    let matrix_rank = node.operands.iter().map(|&operand| emitter.shape(operand).rank()).max().unwrap_or(0);
    for name in ["operand_layouts", "result_layouts"] {
        for layout in node.optional(name, Attribute::list)?.unwrap_or_default() {
            let mut order = layout.integers().ok_or_else(|| Diagnostic::new(format!("`{name}` must hold layouts")))?;
            if order.len() == matrix_rank && matrix_rank >= 2 {
                order.swap(0, 1);
            }
            ensure!(order.is_sorted_by(|a, b| a > b), "`{name}` is supported only with column-major matrices");
        }
    }
    Ok(())
}
