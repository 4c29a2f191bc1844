//! Each routine is judged by its residuals, in units of the type's precision.

mod factors;
mod spectra;

use std::ops::{Index, Mul};

use num_complex::Complex64;
use thunkrt_kernels::ElementType::{self, *};
use thunkrt_kernels::Isa;
use thunkrt_kernels::linalg::{Linalg, Planner};

use crate::harness::{Random, decode, encode, run};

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
        let element = |i, j| (0..self.columns).map(|k| self[(i, k)] * other[(k, j)]).sum::<Complex64>();
        Matrix::from_fn(self.rows, other.columns, element)
    }
}

/// Runs a batch of two equal problems on both instruction sets, which must all agree to the bit.
fn solve<const N: usize>(
    element: ElementType,
    plan: impl Fn(Planner) -> Linalg,
    operands: &[(ElementType, &Matrix)],
    results: [(ElementType, usize, usize); N],
) -> [Matrix; N] {
    let inputs = operands.iter().map(|(element, matrix)| encode(*element, &matrix.values).repeat(2));
    let outputs = results.iter().map(|(element, rows, columns)| vec![0x55; 2 * rows * columns * element.size()]);
    let buffers: Vec<_> = inputs.chain(outputs).collect();
    let [after, portable] =
        [Isa::detect(), Isa::Portable].map(|isa| run(&plan(Planner::new(element, 2, isa).unwrap()), &buffers));
    assert!(after[..operands.len()] == buffers[..operands.len()], "an operand changed");
    std::array::from_fn(|result| {
        let ((element, rows, columns), bytes) = (results[result], &after[operands.len() + result]);
        let (first, second) = bytes.split_at(bytes.len() / 2);
        let values = decode(element, first);
        assert!(first == second, "the two problems of a batch differ");
        assert!(*bytes == portable[operands.len() + result] || values.iter().any(|value| value.is_nan()));
        Matrix { rows, columns, values }
    })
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
