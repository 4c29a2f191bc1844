//! Links linear algebra.

use std::sync::Arc;

use thunkrt_kernels::linalg::{Planner, Triangle};

use super::expect_shape;
use crate::codegen::{Linker, Routine};
use crate::plan::{Diagnostic, Linalg, LinalgOp, Transposition};
use crate::tensor::{Dims, ElementType};

/// The type and the dimensions, after the batch, that a buffer must have. `None` if the routine does not touch it.
type Expected = Option<(ElementType, Dims)>;

pub(crate) fn link(linker: &Linker<'_>, linalg: &Linalg) -> Result<Arc<dyn Routine>, Diagnostic> {
    let op = linalg.op;
    let refuse = |reason: String| Diagnostic::new(format!("{} {reason}", name(op)));
    let dims_of = |operand: usize| linalg.operands.get(operand).map_or(&[][..], |view| view.shape.dims());
    let last_of = |operand: usize| dims_of(operand).last().copied().unwrap_or(0);

    // One operand gives the type, the batch and the main sizes, and everything is checked against those.
    let main = match op {
        LinalgOp::TriangularSolve { .. } => 1,
        LinalgOp::ApplyQ { .. } => 2,
        LinalgOp::TridiagonalSolve => 3,
        _ => 0,
    };
    let &[ref batch @ .., m, n] = dims_of(main) else {
        return Err(refuse(format!("needs a matrix as operand {main}")));
    };
    let shape = &linalg.operands[main].shape;
    let element = shape.element_type();
    let planner = Planner::new(element, batch.iter().product(), linker.isa)
        .ok_or_else(|| refuse(format!("takes f32, f64 or complex numbers, not {element}")))?;
    if i32::try_from(m.max(n)).is_err() {
        return Err(refuse(format!("cannot number the rows and columns of {shape} with i32")));
    }

    let typed = |element, dims: &[usize]| -> Expected { Some((element, Dims::from_slice(dims))) };
    let like = |dims: &[usize]| typed(element, dims);
    let integers = |dims: &[usize]| typed(ElementType::I32, dims);
    let (matrix, square, info, least) = (|| like(&[m, n]), || like(&[n, n]), || integers(&[]), m.min(n));
    let order_on = |left: bool| if left { m } else { n };
    let (columns, reflectors) = (last_of(0), last_of(1));
    let (operands, results) = match op {
        LinalgOp::Cholesky { .. } => (vec![square()], vec![square(), info()]),
        LinalgOp::Lu => (vec![matrix()], vec![matrix(), integers(&[least]), info()]),
        LinalgOp::TriangularSolve { left, .. } => (vec![like(&[order_on(left); 2]), matrix()], vec![matrix()]),
        LinalgOp::Qr => (vec![matrix()], vec![matrix(), like(&[least])]),
        LinalgOp::PivotedQr => (vec![matrix(), integers(&[n])], vec![matrix(), integers(&[n]), like(&[least])]),
        LinalgOp::FormQ if n > m => return Err(refuse(format!("needs at least as many rows as columns, not {shape}"))),
        LinalgOp::FormQ => (vec![matrix(), like(&[reflectors.min(n)])], vec![matrix()]),
        LinalgOp::ApplyQ { left, .. } => {
            let taus = like(&[reflectors.min(columns).min(order_on(left))]);
            (vec![like(&[order_on(left), columns]), taus, matrix()], vec![matrix()])
        }
        LinalgOp::TridiagonalSolve => {
            let system = vec![like(&[m]), like(&[m]), like(&[m]), matrix()];
            (system.clone(), [system, vec![info()]].concat())
        }
        LinalgOp::Eigh { .. } => (vec![square()], vec![square(), typed(element.real(), &[n]), info()]),
        LinalgOp::Eig { left_vectors, right_vectors } => {
            let complex = if element.real() == ElementType::F32 { ElementType::C64 } else { ElementType::C128 };
            let mut results = vec![like(&[n]); if element.is_complex() { 1 } else { 2 }];
            results.extend([left_vectors, right_vectors].map(|wanted| typed(complex, &[n, n]).filter(|_| wanted)));
            (vec![square()], [results, vec![info()]].concat())
        }
        LinalgOp::Svd { vectors, full } => {
            let sides = if full { [[m, m], [n, n]] } else { [[m, least], [least, n]] };
            let [u, vh] = sides.map(|dims| like(&dims).filter(|_| vectors));
            (vec![matrix()], vec![matrix(), typed(element.real(), &[least]), u, vh, info()])
        }
    };
    for (role, views, expected) in [("operand", &linalg.operands, operands), ("result", &linalg.results, results)] {
        if views.len() != expected.len() {
            return Err(refuse(format!("has {} {role}s, not {}", expected.len(), views.len())));
        }
        for (number, (view, expected)) in views.iter().zip(expected).enumerate() {
            let Some((element, dims)) = expected else { continue };
            expect_shape(format_args!("{role} {number} of {}", name(op)), view, element, &[batch, &dims].concat())?;
        }
    }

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
        LinalgOp::FormQ => planner.form_q(m, n, reflectors),
        LinalgOp::ApplyQ { left, adjoint } => planner.apply_q((m, n), (columns, reflectors), left, adjoint),
        LinalgOp::TridiagonalSolve => planner.tridiagonal_solve(m, n),
        LinalgOp::Eigh { lower, vectors } => planner.eigh(n, lower, vectors),
        LinalgOp::Eig { left_vectors, right_vectors } => planner.eig(n, left_vectors, right_vectors),
        LinalgOp::Svd { vectors, full } => planner.svd(m, n, vectors, full),
    }))
}

fn name(op: LinalgOp) -> &'static str {
    match op {
        LinalgOp::Cholesky { .. } => "a Cholesky factorisation",
        LinalgOp::Lu => "an LU factorisation",
        LinalgOp::TriangularSolve { .. } => "a triangular solve",
        LinalgOp::Qr | LinalgOp::PivotedQr => "a QR factorisation",
        LinalgOp::FormQ | LinalgOp::ApplyQ { .. } => "a product of reflectors",
        LinalgOp::TridiagonalSolve => "a tridiagonal solve",
        LinalgOp::Eigh { .. } | LinalgOp::Eig { .. } => "an eigendecomposition",
        LinalgOp::Svd { .. } => "a singular value decomposition",
    }
}
