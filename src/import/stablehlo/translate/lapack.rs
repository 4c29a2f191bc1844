//! The LAPACK and BLAS routines that JAX calls on the CPU.

use smallvec::smallvec;

use super::config::CallConfig;
use super::layouts;
use super::node::{OpNode, natural};
use crate::import::Result;
use crate::ir::{Emitter, Values, ensure};
use crate::ops::{LibraryOp, LinalgOp, Transposition};
use crate::tensor::BinaryOp;

/// `routine` is the target without its library's prefix, such as `spotrf_ffi`. `None` if it is none that JAX calls.
pub(super) fn translate(
    emitter: &mut Emitter,
    node: &OpNode<'_>,
    routine: &str,
    config: &CallConfig<'_>,
) -> Result<Option<Values>> {
    let typed = routine.strip_suffix("_ffi");
    let name = typed.unwrap_or(routine).strip_prefix(['s', 'd', 'c', 'z']).unwrap_or_default();
    let Some(op) = operation(name, config).transpose() else { return Ok(None) };
    ensure!(typed.is_some(), "this is an obsolete LAPACK call: export again with JAX 0.6 or later");
    if let (&[a, b, alpha], "trsm") = (&node.operands[..], name) {
        // Older exports scale the right-hand side.
        let alpha = emitter.spread(alpha, &emitter.dims(b))?;
        let scaled = emitter.binary(BinaryOp::Multiply, b, alpha);
        return call(emitter, &node.with_operands(smallvec![a, scaled]), op?).map(Some);
    }
    call(emitter, node, op?).map(Some)
}

fn operation(name: &str, config: &CallConfig<'_>) -> Result<Option<LinalgOp>> {
    let lower = || config.letter("uplo", "LU").map(|letter| letter == 'L');
    let wanted = |name| config.letter(name, "VN").map(|letter| letter == 'V');
    Ok(Some(match name {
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
        "gees" => {
            // jaxlib's own routine cannot sort either.
            config.letter("sort", "N")?;
            LinalgOp::Schur { vectors: wanted("mode")? }
        }
        "gehrd" => LinalgOp::Hessenberg {
            start: natural(config.integer("low")?.saturating_sub(1), "low - 1")?,
            end: natural(config.integer("high")?, "high")?,
        },
        "sytrd" | "hetrd" => LinalgOp::Tridiagonal { lower: lower()? },
        _ => return Ok(None),
    }))
}

pub(super) fn call(emitter: &mut Emitter, node: &OpNode<'_>, op: LinalgOp) -> Result<Values> {
    layouts::call(emitter, node, LibraryOp::Linalg(op), true)
}
