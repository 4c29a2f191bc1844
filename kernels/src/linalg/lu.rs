//! `getrf`

use super::field::{Field, Real, first_greatest};
use super::matrix::{padded, swap_lines};
use super::vectors::{Combination, Vectors};
use super::{Job, Linalg, Planner};
use crate::batch::piece;

impl Planner {
    /// `a[m, n] -> lu[m, n], pivots[min(m, n)], info`. `info` is the first pivot that is exactly zero, or 0.
    pub fn lu(self, m: usize, n: usize) -> Linalg {
        if m == n && self.suits_lanes(n) {
            return by_real!(self.lu_in_lanes(n));
        }
        if self.suits_blocks(m.min(n), 16) {
            return by_real!(self.blocked_lu(m, n));
        }
        by_small_order!(self.small_lu(), if m == n { n } else { 0 })
            .unwrap_or_else(|| by_type!(self, T => self.any_lu::<T>(m, n)))
    }

    fn small_lu<R: Real, const N: usize>(self) -> Linalg {
        let kernel = |job: Job<'_>| {
            // SAFETY: these are the documented buffers.
            let (a, lu, pivots, info) = unsafe { (job.operand(0, 1), job.result(1, 1), job.result(2, N), job.info(3)) };
            (lu[0], *info) = factor_small::<R, N>(a[0], pivots);
        };
        self.routine((2 * N * N, 0), 0, Box::new(kernel))
    }

    fn any_lu<T: Field>(self, m: usize, n: usize) -> Linalg {
        let steps = m.min(n);
        let private = piece::<T>(m * padded::<T>(n)) + piece::<T>(steps * padded::<T>(m));
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (a, lu, pivots, info, mut scratch) = unsafe {
                (
                    job.operand::<T>(0, m * n),
                    job.result::<T>(1, m * n),
                    job.result(2, steps),
                    job.info(3),
                    job.scratch(private),
                )
            };
            let (across, rows) = (padded::<T>(n), scratch.take::<T>(m * padded::<T>(n)));
            rows.chunks_exact_mut(across).zip(0..).for_each(|(row, i)| row[..n].copy_from_slice(&a[i * n..][..n]));
            *info = factor(self.vectors, (m, n), rows, pivots, scratch.take(steps * padded::<T>(m)));
            rows.chunks_exact(across).zip(0..).for_each(|(row, i)| lu[i * n..][..n].copy_from_slice(&row[..n]));
        };
        self.routine((3 * m * n, steps / 6), private, Box::new(kernel))
    }
}

#[inline(always)]
fn factor_small<R: Real, const N: usize>(mut a: [[R; N]; N], pivots: &mut [i32]) -> ([[R; N]; N], i32) {
    let mut info = 0;
    unrolled!(for k in 0..N {
        let best = k + first_greatest((k..N).map(|i| a[i][k].abs()));
        pivots[k] = best as i32 + 1;
        if N <= 4 {
            // Constant indices keep the matrix in registers.
            (k + 1..N).for_each(|i| {
                if i == best {
                    (a[k], a[i]) = (a[i], a[k])
                }
            });
        } else if best != k {
            a.swap(k, best);
        }
        let top = a[k];
        let singular = top[k].is_zero();
        if singular && info == 0 {
            info = k as i32 + 1;
        }
        let divisor = if singular { R::one() } else { top[k] };
        for row in a.iter_mut().skip(k + 1) {
            let multiplier = row[k] / divisor;
            row[k] = multiplier;
            (k + 1..N).for_each(|j| row[j] -= multiplier * top[j]);
        }
    });
    (a, info)
}

/// Finds the greatest size first, which vectorises, and then its position.
fn pivot_of<T: Field>(column: &[T]) -> usize {
    let greater = |best: T::Real, value: &T| if value.size() > best { value.size() } else { best };
    let (blocks, rest) = column.as_chunks::<8>();
    let mut lanes = [column[0].size(); 8];
    for block in blocks {
        lanes = std::array::from_fn(|lane| greater(lanes[lane], &block[lane]));
    }
    let greatest = lanes.map(T::real).iter().chain(rest).fold(lanes[0], greater);
    column.iter().position(|value| value.size() == greatest).unwrap_or(0)
}

/// Crout's order: each step finishes a column of `L`, which `columns` holds as a line, and a row of `U`. The lines
/// of both are padded.
fn factor<T: Field>(
    vectors: Vectors,
    (m, n): (usize, usize),
    lu: &mut [T],
    pivots: &mut [i32],
    columns: &mut [T],
) -> i32 {
    let (step, across, mut info) = (padded::<T>(m), padded::<T>(n), 0);
    for (k, pivot) in pivots.iter_mut().enumerate() {
        let (earlier, column) = columns[k..].split_at_mut(k * step);
        let column = &mut column[..m - k];
        column.iter_mut().zip(k..).for_each(|(value, i)| *value = lu[i * across + k]);
        vectors.subtract(
            column,
            &Combination { count: k, weights: &lu[k..], weight_step: across, rows: earlier, row_step: step },
        );

        let below = pivot_of(column);
        *pivot = (k + below) as i32 + 1;
        if below != 0 {
            column.swap(0, below);
            (0..k).for_each(|j| earlier.swap(j * step, j * step + below));
            swap_lines(lu, across, k, k + below);
        }
        let divisor = column[0];
        if !divisor.is_zero() {
            column[1..].iter_mut().for_each(|value| *value = value.over(divisor));
        } else if info == 0 {
            info = k as i32 + 1;
        }
        column.iter().zip(k..).for_each(|(&value, i)| lu[i * across + k] = value);

        let (above, row) = lu[k + 1..].split_at_mut(k * across);
        let sum = Combination { count: k, weights: earlier, weight_step: step, rows: above, row_step: across };
        vectors.subtract(&mut row[..n - k - 1], &sum);
    }
    info
}
