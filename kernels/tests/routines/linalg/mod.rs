//! Each routine is judged by its residuals, in units of the type's precision.

mod blocked;
mod factors;
mod forms;
mod lanes;
mod spectra;

use std::ops::{Index, Mul};

use num_complex::Complex64;
use thunkrt_kernels::ElementType::{self, *};
use thunkrt_kernels::Isa;
use thunkrt_kernels::linalg::{Linalg, Planner, Triangle};

use crate::harness::{Random, decode, encode, run};

const INFO: (ElementType, usize, usize) = (I32, 1, 1);

const TYPES: [ElementType; 4] = [F32, F64, C64, C128];

#[derive(Clone, Debug, PartialEq)]
struct Matrix {
    rows: usize,
    columns: usize,
    values: Vec<Complex64>,
}

impl Matrix {
    fn from_fn<T: Into<Complex64>>(rows: usize, columns: usize, value: impl Fn(usize, usize) -> T) -> Self {
        Self { rows, columns, values: (0..rows * columns).map(|at| value(at / columns, at % columns).into()).collect() }
    }

    fn from_rows<const N: usize>(rows: &[[f64; N]]) -> Self {
        Self::from_fn(rows.len(), N, |i, j| rows[i][j])
    }

    fn random(element: ElementType, rows: usize, columns: usize) -> Self {
        Self { rows, columns, values: Random((rows * 1000 + columns) as u64).values(element, rows * columns) }
    }

    /// Real, symmetric and positive definite, and different for each seed.
    fn positive(n: usize, seed: usize) -> Self {
        let random = Self::random(F32, n + seed, n);
        Self::from_fn(n, n, |i, j| {
            random[(i, j)] + random[(j, i)] + f64::from(i == j) * (4.0 * (n as f64).sqrt()).ceil()
        })
    }

    fn identity(n: usize) -> Self {
        Self::from_fn(n, n, |i, j| f64::from(i == j))
    }

    /// With the elements of a vector on its diagonal.
    fn diagonal(rows: usize, columns: usize, vector: &Self) -> Self {
        Self::from_fn(rows, columns, |i, j| if i == j { vector.values[i] } else { 0.0.into() })
    }

    fn map<T: Into<Complex64>>(&self, value: impl Fn(usize, usize, Complex64) -> T) -> Self {
        Self::from_fn(self.rows, self.columns, |i, j| value(i, j, self[(i, j)]))
    }

    fn triangle(&self, lower: bool) -> Self {
        self.map(|i, j, value| if i == j || (i > j) == lower { value } else { 0.0.into() })
    }

    fn corner(&self, rows: usize, columns: usize) -> Self {
        Self::from_fn(rows, columns, |i, j| self[(i, j)])
    }

    fn adjoint(&self) -> Self {
        Self::from_fn(self.columns, self.rows, |i, j| self[(j, i)].conj())
    }

    fn greatest(&self) -> f64 {
        self.values.iter().map(|value| value.norm()).fold(0.0, f64::max)
    }

    fn integers(&self) -> Vec<i32> {
        self.values.iter().map(|value| value.re as i32).collect()
    }
}

impl Index<(usize, usize)> for Matrix {
    type Output = Complex64;

    fn index(&self, (row, column): (usize, usize)) -> &Complex64 {
        &self.values[row * self.columns + column]
    }
}

impl Mul for &Matrix {
    type Output = Matrix;

    fn mul(self, other: Self) -> Matrix {
        assert_eq!(self.columns, other.rows);
        // Plain loops over parts, since a debug build makes a call of every operator and iterator.
        let (left, right, depth, step) = (&self.values[..], &other.values[..], self.columns, other.columns);
        Matrix::from_fn(self.rows, other.columns, |i, j| {
            let (mut re, mut im, mut k) = (0.0, 0.0, 0);
            while k < depth {
                let (a, b) = (&left[i * depth + k], &right[k * step + j]);
                (re, im, k) = (re + a.re * b.re - a.im * b.im, im + a.re * b.im + a.im * b.re, k + 1);
            }
            Complex64::new(re, im)
        })
    }
}

/// The instruction sets that have loops of their own on this CPU.
fn instruction_sets() -> impl Iterator<Item = Isa> {
    Isa::ALL.iter().copied().filter(|&isa| isa.is_supported() && isa != Isa::Portable512)
}

/// Runs a batch of two equal problems, which must agree to the bit.
fn solve<const N: usize>(
    element: ElementType,
    plan: impl Fn(Planner) -> Linalg,
    operands: &[(ElementType, &Matrix)],
    results: [(ElementType, usize, usize); N],
) -> [Matrix; N] {
    let operands: Vec<_> = operands.iter().map(|&(element, matrix)| (element, vec![matrix; 2])).collect();
    let routine = plan(Planner::new(element, 2, Isa::detect()).unwrap());
    let [first, second] = solve_batch(&routine, &operands, results).try_into().unwrap();
    for ((first, second), (element, ..)) in first.iter().zip(second).zip(results) {
        assert!(
            encode(element, &first.values) == encode(element, &second.values),
            "the two problems of a batch differ"
        );
    }
    first
}

/// The results of each problem of a batch.
fn solve_batch<const N: usize>(
    routine: &Linalg,
    operands: &[(ElementType, Vec<&Matrix>)],
    results: [(ElementType, usize, usize); N],
) -> Vec<[Matrix; N]> {
    let batch = operands[0].1.len();
    let inputs =
        operands.iter().map(|(element, all)| all.iter().flat_map(|one| encode(*element, &one.values)).collect());
    let outputs = results.iter().map(|(element, rows, columns)| vec![0x55; batch * rows * columns * element.size()]);
    let buffers: Vec<_> = inputs.chain(outputs).collect();
    let after = run(routine, &buffers);
    assert!(after[..operands.len()] == buffers[..operands.len()], "an operand changed");
    let result = |problem: usize, result: usize| {
        let ((element, rows, columns), bytes) = (results[result], &after[operands.len() + result]);
        let len = bytes.len() / batch;
        Matrix { rows, columns, values: decode(element, &bytes[problem * len..][..len]) }
    };
    (0..batch).map(|problem| std::array::from_fn(|index| result(problem, index))).collect()
}

/// Checks that two matrices differ by a few roundings of `scale` for each row and column.
#[track_caller]
fn assert_close(element: ElementType, found: &Matrix, expected: &Matrix, scale: f64) {
    assert_eq!((found.rows, found.columns), (expected.rows, expected.columns));
    let precision = if element.real() == F32 { f32::EPSILON.into() } else { f64::EPSILON };
    let bound = 4.0 * (2 + found.rows + found.columns) as f64 * precision * scale;
    for (a, b) in found.values.iter().zip(&expected.values) {
        assert!(
            (a - b).norm() <= bound,
            "{element} {}x{}: {a} is not within {bound:e} of {b}",
            found.rows,
            found.columns
        );
    }
}

#[track_caller]
fn assert_orthonormal(element: ElementType, columns: &Matrix) {
    assert_close(element, &(&columns.adjoint() * columns), &Matrix::identity(columns.columns), 1.0);
}

/// Checks that the factors of `a` multiply back to its exchanged rows.
#[track_caller]
fn assert_lu(element: ElementType, a: &Matrix, packed: &Matrix, pivots: &Matrix) {
    let (m, n) = (a.rows, a.columns);
    let l = packed.corner(m, m.min(n)).triangle(true).map(|i, j, value| if i == j { 1.0.into() } else { value });
    let mut order: Vec<_> = (0..m).collect();
    pivots.integers().into_iter().enumerate().for_each(|(row, pivot)| order.swap(row, pivot as usize - 1));
    assert_close(element, &(&l * &packed.corner(m.min(n), n).triangle(false)), &a.map(|i, j, _| a[(order[i], j)]), 2.0);
    assert!(l.greatest() <= if element.is_complex() { 1.42 } else { 1.0 });
}

/// The case that five bits describe.
fn triangle(flags: usize) -> Triangle {
    let [left, lower, transposed, conjugated, unit_diagonal] = [1, 2, 4, 8, 16].map(|bit| flags & bit != 0);
    Triangle { left, lower, transposed, conjugated, unit_diagonal }
}

#[track_caller]
fn assert_solves(element: ElementType, triangle: Triangle, a: &Matrix, b: &Matrix, x: &Matrix) {
    let Triangle { left, lower, transposed, conjugated, unit_diagonal } = triangle;
    let a = a.triangle(lower).map(|i, j, value| if unit_diagonal && i == j { 1.0.into() } else { value });
    let a = if transposed { a.adjoint() } else { a };
    let a = a.map(|_, _, value| if transposed == conjugated { value } else { value.conj() });
    assert_close(element, &if left { &a * x } else { x * &a }, b, x.greatest());
}

/// Overwrites the triangle that a Cholesky factorisation must neither read nor change.
fn mark_other_triangle(matrix: &Matrix, lower: bool) -> Matrix {
    matrix.map(|i, j, value| if i == j || (i > j) == lower { value } else { ((i + 2 * j) as f64).into() })
}

#[track_caller]
fn assert_cholesky(element: ElementType, a: &Matrix, lower: bool, [factor, info]: &[Matrix; 2]) {
    let l = if lower { factor.triangle(true) } else { factor.triangle(false).adjoint() };
    assert_close(element, &(&l * &l.adjoint()), a, a.greatest());
    assert_eq!((info.integers(), &mark_other_triangle(factor, lower)), (vec![0], factor));
}
