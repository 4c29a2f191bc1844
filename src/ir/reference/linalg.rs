//! Textbook linear algebra on double-precision complex matrices, with LAPACK's conventions.
//!
//! Eigenvectors of a Hermitian matrix are right up to a phase. General eigenproblems, Schur forms and singular vectors
//! are refused, since no one answer could be compared with.

use std::cmp::Ordering;
use std::ops::{Index, IndexMut};

use num_complex::Complex64 as C;

use super::Result;
use super::array::Array;
use super::scalar::{complex, convert, from_complex};
use crate::diagnostic::{Diagnostic, ensure};
use crate::ops::{LinalgOp, Transposition};
use crate::tensor::{ElementType, Shape};

#[derive(Clone)]
struct Matrix {
    rows: usize,
    columns: usize,
    values: Vec<C>,
}

impl Index<(usize, usize)> for Matrix {
    type Output = C;

    fn index(&self, (row, column): (usize, usize)) -> &C {
        &self.values[row * self.columns + column]
    }
}

impl IndexMut<(usize, usize)> for Matrix {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut C {
        &mut self.values[row * self.columns + column]
    }
}

impl Matrix {
    fn new(rows: usize, columns: usize, value: impl Fn(usize, usize) -> C) -> Self {
        Self { rows, columns, values: (0..rows * columns).map(|at| value(at / columns, at % columns)).collect() }
    }

    fn identity(n: usize) -> Self {
        Self::new(n, n, |i, j| f64::from(i == j).into())
    }

    fn adjoint(&self) -> Self {
        Self::new(self.columns, self.rows, |i, j| self[(j, i)].conj())
    }

    fn times(&self, other: &Self) -> Self {
        Self::new(self.rows, other.columns, |i, j| (0..self.columns).map(|k| self[(i, k)] * other[(k, j)]).sum())
    }

    fn swap_rows(&mut self, a: usize, b: usize) {
        for j in 0..self.columns {
            self.values.swap(a * self.columns + j, b * self.columns + j);
        }
    }

    fn swap_columns(&mut self, a: usize, b: usize) {
        for i in 0..self.rows {
            self.values.swap(i * self.columns + a, i * self.columns + b);
        }
    }
}

fn numbers(values: impl IntoIterator<Item = usize>) -> Vec<C> {
    values.into_iter().map(|value| (value as f64).into()).collect()
}

pub(super) fn evaluate(op: LinalgOp, operands: &[Array], shapes: &[&Shape]) -> Result<Vec<Array>> {
    let batch_rank = operands[0].shape.rank() - if op.takes_diagonals() { 1 } else { 2 };
    let mut results = vec![Vec::new(); shapes.len()];
    for item in 0..operands[0].dims()[..batch_rank].iter().product() {
        let matrix = |operand: &Array| {
            let (rows, columns) =
                (operand.dims()[batch_rank], operand.dims().get(batch_rank + 1).copied().unwrap_or(1));
            Matrix::new(rows, columns, |i, j| {
                complex(convert(operand.elements[(item * rows + i) * columns + j], ElementType::C128))
            })
        };
        let computed = one(op, operands.iter().map(matrix).collect())?;
        for ((all, mut values), shape) in results.iter_mut().zip(computed).zip(shapes) {
            // A result that is not computed is left empty.
            values.resize(shape.dims()[batch_rank..].iter().product(), C::ZERO);
            all.extend(values);
        }
    }
    let array = |(shape, values): (&&Shape, Vec<C>)| {
        Array::by_position(shape, |position| {
            convert(from_complex(ElementType::C128, values[position]), shape.element_type())
        })
    };
    Ok(shapes.iter().zip(results).map(array).collect())
}

fn one(op: LinalgOp, operands: Vec<Matrix>) -> Result<Vec<Vec<C>>> {
    let a = operands[0].clone();
    Ok(match op {
        LinalgOp::Cholesky { lower } => {
            let (factor, info) = cholesky(if lower { a } else { a.adjoint() });
            vec![if lower { factor.values } else { factor.adjoint().values }, numbers([info])]
        }
        LinalgOp::Lu => {
            let (factors, pivots, info) = lu(a);
            vec![factors.values, numbers(pivots.iter().map(|pivot| pivot + 1)), numbers([info])]
        }
        LinalgOp::TriangularSolve { left, lower, transposition, unit_diagonal } => {
            let triangle = Matrix::new(a.rows, a.rows, |i, j| match transposition {
                _ if i == j && unit_diagonal => C::ONE,
                Transposition::None => a[(i, j)],
                Transposition::Transpose => a[(j, i)],
                Transposition::Adjoint => a[(j, i)].conj(),
            });
            let (lower, b) = (lower == (transposition == Transposition::None), &operands[1]);
            let x = if left {
                substitute(&triangle, lower, b.clone())
            } else {
                substitute(&triangle.adjoint(), !lower, b.adjoint()).adjoint()
            };
            vec![x.values]
        }
        LinalgOp::Qr => {
            let (factors, _, scales) = qr(a, None);
            vec![factors.values, scales]
        }
        LinalgOp::PivotedQr => {
            let (factors, order, scales) = qr(a, Some(&operands[1].values));
            vec![factors.values, numbers(order.iter().map(|column| column + 1)), scales]
        }
        LinalgOp::FormQ => {
            let q = product_of_reflectors(&a, &operands[1].values);
            vec![Matrix::new(a.rows, a.columns, |i, j| q[(i, j)]).values]
        }
        LinalgOp::ApplyQ { left, adjoint } => {
            let q = product_of_reflectors(&a, &operands[1].values);
            let q = if adjoint { q.adjoint() } else { q };
            vec![if left { q.times(&operands[2]).values } else { operands[2].times(&q).values }]
        }
        LinalgOp::TridiagonalSolve => tridiagonal_solve(&operands),
        LinalgOp::Eigh { lower, .. } => {
            let (values, vectors) = eigh(if lower { a } else { a.adjoint() });
            vec![vectors.values, values, Vec::new()]
        }
        LinalgOp::Svd { vectors: false, .. } => {
            // The singular values of A are the largest eigenvalues of the Hermitian matrix [0 Aᴴ; A 0].
            let (n, size) = (a.columns, a.rows + a.columns);
            let (values, _) =
                eigh(Matrix::new(size, size, |i, j| if i >= n && j < n { a[(i - n, j)] } else { C::ZERO }));
            vec![
                Vec::new(),
                values.iter().rev().map(|value| value.norm().into()).collect(),
                Vec::new(),
                Vec::new(),
                Vec::new(),
            ]
        }
        LinalgOp::PerturbedTridiagonalSolve => {
            let mut results = tridiagonal_solve(&operands);
            ensure!(results[4] == [C::ZERO], "the solution of a singular system is not unique");
            vec![results.swap_remove(3)]
        }
        LinalgOp::Hessenberg { start, end } => {
            let (packed, scales) = hessenberg(a, start..end);
            vec![packed.values, scales, Vec::new()]
        }
        LinalgOp::Tridiagonal { lower } => tridiagonal(&a, lower),
        LinalgOp::Svd { .. } | LinalgOp::Eig { .. } | LinalgOp::Schur { .. } => {
            return Err(Diagnostic::new("the results are not unique"));
        }
    })
}

fn cholesky(mut a: Matrix) -> (Matrix, usize) {
    for j in 0..a.rows {
        for i in j..a.rows {
            let rest = a[(i, j)] - (0..j).map(|k| a[(i, k)] * a[(j, k)].conj()).sum::<C>();
            if i == j && (rest.re <= 0.0 || rest.re.is_nan()) {
                return (a, j + 1);
            }
            a[(i, j)] = if i == j { rest.re.sqrt().into() } else { rest / a[(j, j)] };
        }
    }
    (a, 0)
}

/// Finds the largest, and of equals the first.
fn best(candidates: std::ops::Range<usize>, size: impl Fn(usize) -> f64) -> usize {
    candidates.clone().fold(candidates.start, |best, next| if size(next) > size(best) { next } else { best })
}

fn lu(mut a: Matrix) -> (Matrix, Vec<usize>, usize) {
    let (mut pivots, mut info) = (Vec::new(), None);
    for k in 0..a.rows.min(a.columns) {
        pivots.push(best(k..a.rows, |i| a[(i, k)].l1_norm()));
        a.swap_rows(k, pivots[k]);
        if a[(k, k)] == C::ZERO {
            info = info.or(Some(k + 1));
            continue;
        }
        for i in k + 1..a.rows {
            a[(i, k)] = a[(i, k)] / a[(k, k)];
            for j in k + 1..a.columns {
                a[(i, j)] = a[(i, j)] - a[(i, k)] * a[(k, j)];
            }
        }
    }
    (a, pivots, info.unwrap_or(0))
}

fn substitute(triangle: &Matrix, lower: bool, mut x: Matrix) -> Matrix {
    for step in 0..x.rows {
        let (i, solved) = if lower { (step, 0..step) } else { (x.rows - 1 - step, x.rows - step..x.rows) };
        for j in 0..x.columns {
            x[(i, j)] =
                (x[(i, j)] - solved.clone().map(|k| triangle[(i, k)] * x[(k, j)]).sum::<C>()) / triangle[(i, i)];
        }
    }
    x
}

/// The reflector `I − scale · v vᴴ`, whose `v` is stored below the diagonal of column `k`.
fn reflector(a: &Matrix, k: usize, scale: C) -> Matrix {
    let v = |i: usize| if i > k { a[(i, k)] } else { f64::from(i == k).into() };
    Matrix::new(a.rows, a.rows, |i, j| f64::from(i == j) - scale * v(i) * v(j).conj())
}

fn product_of_reflectors(a: &Matrix, scales: &[C]) -> Matrix {
    scales.iter().enumerate().fold(Matrix::identity(a.rows), |q, (k, &scale)| q.times(&reflector(a, k, scale)))
}

/// With `fixed`, columns are pivoted, and those whose entry is not zero go first.
fn qr(mut a: Matrix, fixed: Option<&[C]>) -> (Matrix, Vec<usize>, Vec<C>) {
    let (mut order, mut scales, mut leading) = ((0..a.columns).collect::<Vec<_>>(), Vec::new(), 0);
    for column in (0..a.columns).filter(|&column| fixed.is_none_or(|fixed| fixed[column] != C::ZERO)) {
        a.swap_columns(leading, column);
        order.swap(leading, column);
        leading += 1;
    }
    let norm = |a: &Matrix, from: usize, j: usize| (from..a.rows).map(|i| a[(i, j)].norm_sqr()).sum::<f64>().sqrt();
    for k in 0..a.rows.min(a.columns) {
        let pivot = if k < leading { k } else { best(k..a.columns, |j| norm(&a, k, j)) };
        a.swap_columns(k, pivot);
        order.swap(k, pivot);
        let top = a[(k, k)];
        if norm(&a, k + 1, k) == 0.0 && top.im == 0.0 {
            scales.push(C::ZERO);
            continue;
        }
        let diagonal = -norm(&a, k, k).copysign(top.re);
        scales.push((diagonal - top) / diagonal);
        for i in k + 1..a.rows {
            a[(i, k)] /= top - diagonal;
        }
        a[(k, k)] = diagonal.into();
        let reflected = reflector(&a, k, scales[k].conj()).times(&a);
        a = Matrix::new(a.rows, a.columns, |i, j| if j > k { reflected[(i, j)] } else { a[(i, j)] });
    }
    (a, order, scales)
}

/// The Hessenberg form above its reflectors, and their scales.
fn hessenberg(mut a: Matrix, active: std::ops::Range<usize>) -> (Matrix, Vec<C>) {
    let (n, mut scales) = (a.rows, vec![C::ZERO; active.start]);
    for k in active.start..active.end.saturating_sub(1) {
        let below = k + 1..active.end;
        let (column, _, scale) = qr(Matrix::new(below.len(), 1, |i, _| a[(k + 1 + i, k)]), None);
        let block = reflector(&column, 0, scale[0]);
        let within = |i, j| below.contains(&i) && below.contains(&j);
        let h = Matrix::new(
            n,
            n,
            |i, j| if within(i, j) { block[(i - k - 1, j - k - 1)] } else { f64::from(i == j).into() },
        );
        let reflected = h.adjoint().times(&a).times(&h);
        a = Matrix::new(n, n, |i, j| if j > k { reflected[(i, j)] } else { a[(i, j)] });
        below.zip(column.values).for_each(|(i, value)| a[(i, k)] = value);
        scales.extend(scale);
    }
    (a, scales)
}

fn hermitian(lower: &Matrix) -> Matrix {
    Matrix::new(lower.rows, lower.rows, |i, j| match i.cmp(&j) {
        Ordering::Equal => lower[(i, i)].re.into(),
        Ordering::Greater => lower[(i, j)],
        Ordering::Less => lower[(j, i)].conj(),
    })
}

/// The Hessenberg form of a Hermitian matrix. An upper triangle is reduced from its far end, so all is reversed.
fn tridiagonal(a: &Matrix, lower: bool) -> Vec<Vec<C>> {
    let oriented = |values: Vec<C>| if lower { values } else { values.into_iter().rev().collect() };
    let (n, a) = (a.rows, Matrix { values: oriented(a.values.clone()), ..*a });
    let (form, scales) = hessenberg(hermitian(&a), 0..n);
    let packed = Matrix::new(n, n, |i, j| if i >= j { form[(i, j)] } else { a[(i, j)] });
    let band = |offset: usize| (offset..n).map(|i| form[(i, i - offset)]).collect();
    [packed.values, band(0), band(1), scales, Vec::new()].map(oriented).into()
}

/// Gives the solution and `info`. JAX does not use the three diagonals that the routine overwrites.
fn tridiagonal_solve(operands: &[Matrix]) -> Vec<Vec<C>> {
    let mut b = operands[3].clone();
    let diagonal = |i: usize, j: usize| (j + 1).checked_sub(i).filter(|&which| which < 3);
    let (factors, pivots, info) =
        lu(Matrix::new(b.rows, b.rows, |i, j| diagonal(i, j).map_or(C::ZERO, |which| operands[which].values[i])));
    for (row, pivot) in pivots.into_iter().enumerate() {
        b.swap_rows(row, pivot);
    }
    let unit = Matrix::new(b.rows, b.rows, |i, j| if i == j { C::ONE } else { factors[(i, j)] });
    let x = substitute(&factors, false, substitute(&unit, true, b));
    vec![Vec::new(), Vec::new(), Vec::new(), x.values, numbers([info])]
}

/// Jacobi's method, on the Hermitian matrix with this lower triangle. The values ascend.
fn eigh(lower: Matrix) -> (Vec<C>, Matrix) {
    const SWEEPS: usize = 16;
    let n = lower.rows;
    let mut a = hermitian(&lower);
    let mut vectors = Matrix::identity(n);
    for (p, q) in (0..SWEEPS).flat_map(|_| (0..n).flat_map(|q| (0..q).map(move |p| (p, q)))) {
        let (size, phase) = a[(p, q)].to_polar();
        if size > 0.0 {
            let angle = (2.0 * size / (a[(q, q)].re - a[(p, p)].re)).atan() / 2.0;
            let (c, s) = (angle.cos(), C::from_polar(angle.sin(), phase));
            let rotate = |m: &mut Matrix| {
                for i in 0..n {
                    (m[(i, p)], m[(i, q)]) = (m[(i, p)] * c - m[(i, q)] * s.conj(), m[(i, p)] * s + m[(i, q)] * c);
                }
            };
            rotate(&mut vectors);
            rotate(&mut a);
            a = a.adjoint();
            rotate(&mut a);
            (a[(p, q)], a[(q, p)]) = (C::ZERO, C::ZERO);
        }
    }
    let mut order: Vec<usize> = (0..n).collect();
    order.sort_by(|&i, &j| a[(i, i)].re.total_cmp(&a[(j, j)].re));
    (order.iter().map(|&i| a[(i, i)].re.into()).collect(), Matrix::new(n, n, |i, j| vectors[(i, order[j])]))
}
