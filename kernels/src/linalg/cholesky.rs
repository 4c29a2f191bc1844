//! `potrf`

use num_traits::{Float, Zero};

use super::field::{Field, Real};
use super::matrix::padded;
use super::vectors::{Combination, Vectors};
use super::{Job, Linalg, Planner};
use crate::batch::piece;

impl Planner {
    /// `a[n, n] -> factor[n, n], info`. One triangle is read and replaced, and the other is copied. `info` is the order
    /// of the first leading minor that is not positive definite, or 0. Unless it is 0, the factor is of no use.
    pub fn cholesky(self, n: usize, lower: bool) -> Linalg {
        if self.suits_lanes(n) {
            return by_real!(self.cholesky_in_lanes(n, lower));
        }
        if self.suits_blocks(n, 12) {
            return by_real!(self.blocked_cholesky(n, lower));
        }
        by_small_order!(self.small_cholesky(lower), n).unwrap_or_else(|| {
            let private = by_type!(self, T => scratch_size::<T>(n));
            let kernel = by_type!(self, T => run::<T> as fn(Job<'_>, Vectors, usize, bool));
            self.routine((2 * n * n, n / 8), private, Box::new(move |job| kernel(job, self.vectors, n, lower)))
        })
    }

    fn small_cholesky<R: Real, const N: usize>(self, lower: bool) -> Linalg {
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers.
            let (a, factor, info) = unsafe { (job.operand(0, N), job.result(1, N), job.info(2)) };
            *info = 0;
            if !factor_small::<R, N>(a, factor, lower) {
                run::<R>(job, self.vectors, N, lower);
            }
        };
        self.routine((N * N, 0), scratch_size::<R>(N), Box::new(kernel))
    }
}

/// Eliminates as for `L D Lᵀ`, which keeps the square roots off the chain from one pivot to the next. Gives up on a
/// pivot that is not positive, or whose reciprocal is out of range.
#[inline(always)]
fn factor_small<R: Real, const N: usize>(a: &[[R; N]], factor: &mut [[R; N]], lower: bool) -> bool {
    factor.copy_from_slice(a);
    let (down, across) = if lower { (N, 1) } else { (1, N) };
    let (a, factor) = (a.as_flattened(), factor.as_flattened_mut());
    let mut columns = [[R::zero(); N]; N];
    let mut multipliers = columns;
    unrolled!(for j in 0..N {
        for i in j..N {
            columns[j][i] = (0..j).fold(a[i * down + j * across], |rest, k| rest - columns[k][i] * multipliers[k][j]);
        }
        let pivot = columns[j][j];
        if !(pivot >= R::min_positive_value() && pivot <= R::min_positive_value().recip()) {
            return false;
        }
        let (inverse, root) = (pivot.recip(), pivot.sqrt());
        let inverse_root = root.recip();
        factor[j * (N + 1)] = root;
        for i in j + 1..N {
            multipliers[j][i] = columns[j][i] * inverse;
            factor[i * down + j * across] = columns[j][i] * inverse_root;
        }
    });
    true
}

fn scratch_size<T>(n: usize) -> usize {
    piece::<T>(n * padded::<T>(n)) + piece::<T>(n)
}

/// Finds each column of `L` as a line of scratch space, from the columns before it. `Uᵀ` is the `L` of the transpose.
#[inline(never)]
fn run<T: Field>(job: Job<'_>, vectors: Vectors, n: usize, lower: bool) {
    // SAFETY: these are the documented buffers, and the planned scratch space.
    let (a, factor, info, mut scratch) =
        unsafe { (job.operand::<T>(0, n * n), job.result(1, n * n), job.info(2), job.scratch(scratch_size::<T>(n))) };
    let step = padded::<T>(n);
    let (columns, weights) = (scratch.take::<T>(n * step), scratch.take::<T>(n));
    let (down, across) = if lower { (n, 1) } else { (1, n) };
    factor.copy_from_slice(a);
    *info = 0;
    for j in 0..n {
        let (earlier, column) = columns[j..].split_at_mut(j * step);
        let column = &mut column[..n - j];
        column.iter_mut().zip(j..).for_each(|(value, i)| *value = factor[i * down + j * across]);
        (0..j).for_each(|k| weights[k] = earlier[k * step].conjugate());
        vectors.subtract(column, &Combination { count: j, weights, weight_step: 1, rows: earlier, row_step: step });
        let pivot = column[0].re();
        if pivot <= T::Real::zero() || pivot.is_nan() {
            (factor[j * (n + 1)], *info) = (T::real(pivot), j as i32 + 1);
            return;
        }
        let inverse_root = pivot.sqrt().recip();
        column.iter_mut().for_each(|value| *value = value.times(inverse_root));
        column[0] = T::real(pivot.sqrt());
        column.iter().zip(j..).for_each(|(&value, i)| factor[i * down + j * across] = value);
    }
}
