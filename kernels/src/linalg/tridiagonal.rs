//! `gtsv`: elimination with partial pivoting.

use super::field::Field;
use super::matrix::two_lines;
use super::{Job, Linalg, Planner};

impl Planner {
    /// `below[n], diagonal[n], above[n], b[n, sides] ->` the same four, `info`. The first of `below` and the last of
    /// `above` are ignored. The results are the second superdiagonal of `U` (from position 1 on), its diagonal, its
    /// superdiagonal, and `x`. `info` is the first pivot that is exactly zero, or 0.
    pub fn tridiagonal_solve(self, n: usize, sides: usize) -> Linalg {
        let kernel = by_type!(self, T => run::<T> as fn(Job<'_>, usize, usize));
        self.routine((n * (12 + 2 * sides), 0), 0, Box::new(move |job| kernel(job, n, sides)))
    }
}

fn run<T: Field>(job: Job<'_>, n: usize, sides: usize) {
    let [below, diagonal, above, x] = [(0, n), (1, n), (2, n), (3, n * sides)].map(|(buffer, len)| {
        // SAFETY: these are the documented buffers.
        let (operand, result) = unsafe { (job.operand::<T>(buffer, len), job.result(4 + buffer, len)) };
        result.copy_from_slice(operand);
        result
    });
    // SAFETY: likewise.
    let info = unsafe { job.info(8) };
    *info = 0;
    for i in 0..n {
        let under = if i + 1 < n { std::mem::replace(&mut below[i + 1], T::zero()) } else { T::zero() };
        if diagonal[i].is_zero() && under.is_zero() {
            *info = i as i32 + 1;
            return;
        }
        if i + 1 == n {
            break;
        }
        let (row, next) = two_lines(x, sides, i, i + 1);
        let multiplier;
        if diagonal[i].size() >= under.size() {
            multiplier = under.over(diagonal[i]);
        } else {
            multiplier = std::mem::replace(&mut diagonal[i], under).over(under);
            std::mem::swap(&mut above[i], &mut diagonal[i + 1]);
            if i + 2 < n {
                (below[i + 1], above[i + 1]) = (above[i + 1], -multiplier * above[i + 1]);
            }
            row.swap_with_slice(next);
        }
        diagonal[i + 1] -= multiplier * above[i];
        next.iter_mut().zip(row).for_each(|(next, value)| *next -= multiplier * *value);
    }
    for i in (0..n).rev() {
        for at in i * sides..(i + 1) * sides {
            let far = if i + 2 < n { below[i + 1] * x[at + 2 * sides] } else { T::zero() };
            let near = if i + 1 < n { above[i] * x[at + sides] } else { T::zero() };
            x[at] = (x[at] - far - near).over(diagonal[i]);
        }
    }
}
