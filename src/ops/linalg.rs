//! Factorisations and solvers, as LAPACK has them.

use super::shapes::{complex_of, list};
use crate::diagnostic::{Diagnostic, ensure};
use crate::tensor::{ElementType, Shape};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Transposition {
    None,
    Transpose,
    Adjoint,
}

/// A LAPACK routine, batched over leading dimensions. Its operands and results are those of the custom call that JAX
/// makes for it, in that order, as logical tensors: `[.., i, j]` is row `i`, column `j`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "compiler", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum LinalgOp {
    /// `potrf`
    Cholesky { lower: bool },
    /// `getrf`
    Lu,
    /// `trsm` with `alpha` 1: `(a, b) -> x`
    TriangularSolve { left: bool, lower: bool, transposition: Transposition, unit_diagonal: bool },
    /// `geqrf`
    Qr,
    /// `geqp3`
    PivotedQr,
    /// `orgqr`, `ungqr`
    FormQ,
    /// `ormqr`, `unmqr`
    ApplyQ { left: bool, adjoint: bool },
    /// `gtsv`
    TridiagonalSolve,
    /// `syevd`, `heevd`
    Eigh { lower: bool, vectors: bool },
    /// `geev`
    Eig { left_vectors: bool, right_vectors: bool },
    /// `gesdd`, `gesvd`
    Svd { vectors: bool, full: bool },
    /// `gees`, unsorted
    Schur { vectors: bool },
    /// `gehrd`, of the rows and columns `start..end`
    Hessenberg { start: usize, end: usize },
    /// `sytrd`, `hetrd`
    Tridiagonal { lower: bool },
    /// `lagtf` and `lagts`: the operands of `gtsv`, and only the solution
    PerturbedTridiagonalSolve,
}

/// An element type, and the dimensions that follow the batch.
type Unbatched = (ElementType, Vec<usize>);

impl LinalgOp {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Cholesky { .. } => "cholesky",
            Self::Lu => "lu",
            Self::TriangularSolve { .. } => "triangular-solve",
            Self::Qr => "qr",
            Self::PivotedQr => "pivoted-qr",
            Self::FormQ => "form-q",
            Self::ApplyQ { .. } => "apply-q",
            Self::TridiagonalSolve => "tridiagonal-solve",
            Self::Eigh { .. } => "eigh",
            Self::Eig { .. } => "eig",
            Self::Svd { .. } => "svd",
            Self::Schur { .. } => "schur",
            Self::Hessenberg { .. } => "hessenberg",
            Self::Tridiagonal { .. } => "tridiagonal",
            Self::PerturbedTridiagonalSolve => "perturbed-tridiagonal-solve",
        }
    }

    /// Whether its operands are three diagonals and a right-hand side, which is then its only matrix.
    pub(crate) fn takes_diagonals(self) -> bool {
        matches!(self, Self::TridiagonalSolve | Self::PerturbedTridiagonalSolve)
    }

    /// About how often it passes over its data: a factorisation once for each column, and a solve for a few right-hand
    /// sides little more than once for each of those.
    pub(super) fn passes(self, operands: &[&Shape]) -> u64 {
        let size = |operand: usize, from_end: usize| {
            operands.get(operand).and_then(|matrix| matrix.dims().iter().nth_back(from_end)).map_or(1, |&n| n as u64)
        };
        match self {
            Self::TriangularSolve { left, .. } => size(0, 0).min(size(1, usize::from(!left)).saturating_add(2)),
            _ if self.takes_diagonals() => 16,
            _ => size(0, 0),
        }
    }

    pub(super) fn check(self, operands: &[&Shape], results: &[&Shape]) -> Result<(), Diagnostic> {
        // One matrix gives the batch and the main sizes.
        let matrix = if self.takes_diagonals() { operands.last() } else { operands.first() };
        let Some((batch, &[m, n])) = matrix.and_then(|matrix| matrix.dims().split_last_chunk()) else {
            return Err(Diagnostic::new("it takes a matrix"));
        };
        let (expected_operands, expected_results) = self.signature(m, n, operands, results)?;
        let mut sizes = expected_operands.iter().flat_map(|(_, dims)| dims);
        ensure!(sizes.all(|&size| i32::try_from(size).is_ok()), "the matrix is too large");
        for (role, found, expected) in
            [("operands", operands, expected_operands), ("results", results, expected_results)]
        {
            let batched = |(element, dims): Unbatched| Shape::new(element, &[batch, &dims].concat());
            let expected: Vec<Shape> = expected.into_iter().map(batched).collect::<Result<_, _>>()?;
            ensure!(found.iter().copied().eq(&expected), "the {role} should be ({})", list(&expected));
        }
        Ok(())
    }

    /// What the operands and the results must be if the main matrix is `m` by `n`. A size that the routine leaves free
    /// is taken from the shapes that were given.
    fn signature(
        self,
        m: usize,
        n: usize,
        operands: &[&Shape],
        results: &[&Shape],
    ) -> Result<(Vec<Unbatched>, Vec<Unbatched>), Diagnostic> {
        let (element, k) = (operands[0].element_type(), m.min(n));
        let (real, complex) = (element.real(), complex_of(element)?);
        let size = |shapes: &[&Shape], position: usize, from_end: usize| {
            shapes.get(position).and_then(|shape| shape.dims().iter().rev().nth(from_end).copied()).unwrap_or(0)
        };
        let rows = |shapes, position| size(shapes, position, 1);
        let columns = |shapes, position| size(shapes, position, 0);

        let info = || (ElementType::I32, vec![]);
        let pivots = |len| (ElementType::I32, vec![len]);
        let vector = |element, len| (element, vec![len]);
        let matrix = |rows, columns| (element, vec![rows, columns]);
        let reflectors = || vector(element, columns(operands, 1).min(k));
        // The operand that an `m` by `m` matrix multiplies, from the left or from the right.
        let multiplied = |position, left| {
            if left { matrix(m, columns(operands, position)) } else { matrix(rows(operands, position), m) }
        };
        let system = || vec![vector(element, m), vector(element, m), vector(element, m), matrix(m, n)];
        // A real matrix's eigenvalues come as their real and their imaginary parts.
        let values = || vec![vector(element, m); if element == real { 2 } else { 1 }];
        let links = |element| vector(element, m.saturating_sub(1));
        Ok(match self {
            Self::Cholesky { .. } => (vec![matrix(m, m)], vec![matrix(m, m), info()]),
            Self::Lu => (vec![matrix(m, n)], vec![matrix(m, n), pivots(k), info()]),
            Self::TriangularSolve { left, .. } => (vec![matrix(m, m), multiplied(1, left)], vec![multiplied(1, left)]),
            Self::Qr => (vec![matrix(m, n)], vec![matrix(m, n), vector(element, k)]),
            Self::PivotedQr => (vec![matrix(m, n), pivots(n)], vec![matrix(m, n), pivots(n), vector(element, k)]),
            Self::FormQ => (vec![matrix(m, k), reflectors()], vec![matrix(m, k)]),
            Self::ApplyQ { left, .. } => {
                (vec![matrix(m, n), reflectors(), multiplied(2, left)], vec![multiplied(2, left)])
            }
            Self::TridiagonalSolve => (system(), [system(), vec![info()]].concat()),
            Self::PerturbedTridiagonalSolve => (system(), vec![matrix(m, n)]),
            Self::Eigh { .. } => (vec![matrix(m, m)], vec![matrix(m, m), vector(real, m), info()]),
            Self::Eig { .. } => (vec![matrix(m, m)], [values(), vec![(complex, vec![m, m]); 2], vec![info()]].concat()),
            Self::Schur { .. } => (vec![matrix(m, m)], [vec![matrix(m, m); 2], values(), vec![info(); 2]].concat()),
            Self::Hessenberg { start, end } => {
                ensure!(start <= end && end <= m, "the rows {start}..{end} are not among the matrix's {m}");
                (vec![matrix(m, m)], vec![matrix(m, m), links(element), info()])
            }
            Self::Tridiagonal { .. } => {
                (vec![matrix(m, m)], vec![matrix(m, m), vector(real, m), links(real), links(element), info()])
            }
            Self::Svd { vectors, full } => {
                // Vectors that are not computed may have either size.
                let full = if vectors { full } else { (columns(results, 2), rows(results, 3)) == (m, n) };
                let (u, vt) = if full { (matrix(m, m), matrix(n, n)) } else { (matrix(m, k), matrix(k, n)) };
                (vec![matrix(m, n)], vec![matrix(m, n), vector(real, k), u, vt, info()])
            }
        })
    }
}
