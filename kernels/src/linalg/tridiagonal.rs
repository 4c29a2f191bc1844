//! Tridiagonal systems, by elimination with partial pivoting: `gtsv`, and a solver for singular ones.

use num_traits::{Float, One, Zero};

use super::field::Field;
use super::matrix::two_lines;
use super::{Job, Linalg, Planner};
use crate::batch::piece;

impl Planner {
    /// `below[n], diagonal[n], above[n], b[n, sides] ->` the same four, `info`. The first of `below` and the last of
    /// `above` are ignored. The results are the second superdiagonal of `U` (from position 1 on), its diagonal, its
    /// superdiagonal, and `x`. `info` is the first pivot that is exactly zero, or 0.
    pub fn tridiagonal_solve(self, n: usize, sides: usize) -> Linalg {
        let kernel = by_type!(self, T => run::<T> as fn(Job<'_>, usize, usize));
        self.routine((n * (12 + 2 * sides), 0), 0, Box::new(move |job| kernel(job, n, sides)))
    }

    /// `below[n], diagonal[n], above[n], b[n, sides] -> x[n, sides]`, for inverse iteration. As in LAPACK's `lagtf` and
    /// `lagts`, pivots are chosen relative to their rows, and one that would overflow `x` is moved away from zero.
    pub fn perturbed_tridiagonal_solve(self, n: usize, sides: usize) -> Linalg {
        let kernel = by_type!(self, T => run_perturbed::<T> as fn(Job<'_>, usize, usize));
        let private = by_type!(self, T => 3 * piece::<T>(n));
        self.routine((n * (20 + 3 * sides), 0), private, Box::new(move |job| kernel(job, n, sides)))
    }
}

/// A system that is solved in place. Elimination leaves the second superdiagonal of `U` in `below`, from position 1 on.
struct System<'a, T> {
    below: &'a mut [T],
    diagonal: &'a mut [T],
    above: &'a mut [T],
    x: &'a mut [T],
    sides: usize,
}

impl<T: Field> System<'_, T> {
    /// Clears the element under diagonal element `i`, with the next row as the pivot's if `exchange`.
    #[inline(always)]
    fn eliminate(&mut self, i: usize, exchange: bool) {
        let Self { below, diagonal, above, x, sides } = self;
        let under = std::mem::replace(&mut below[i + 1], T::zero());
        let (row, next) = two_lines(x, *sides, i, i + 1);
        let multiplier;
        if exchange {
            multiplier = std::mem::replace(&mut diagonal[i], under).over(under);
            std::mem::swap(&mut above[i], &mut diagonal[i + 1]);
            if i + 2 < diagonal.len() {
                (below[i + 1], above[i + 1]) = (above[i + 1], -multiplier * above[i + 1]);
            }
            row.swap_with_slice(next);
        } else {
            multiplier = under.over(diagonal[i]);
        }
        diagonal[i + 1] -= multiplier * above[i];
        next.iter_mut().zip(row).for_each(|(next, value)| *next -= multiplier * *value);
    }

    /// Solves with `U`. `divisor` is given each pivot, with the row that it is about to divide.
    #[inline(always)]
    fn substitute(self, divisor: impl Fn(T, &[T]) -> T) {
        let Self { below, diagonal, above, x, sides } = self;
        let n = diagonal.len();
        for i in (0..n).rev() {
            let (row, solved) = x[i * sides..].split_at_mut(sides);
            for (at, value) in row.iter_mut().enumerate() {
                let far = if i + 2 < n { below[i + 1] * solved[at + sides] } else { T::zero() };
                let near = if i + 1 < n { above[i] * solved[at] } else { T::zero() };
                *value = *value - far - near;
            }
            let pivot = divisor(diagonal[i], row);
            row.iter_mut().for_each(|value| *value = value.over(pivot));
        }
    }
}

fn run<T: Field>(job: Job<'_>, n: usize, sides: usize) {
    let [below, diagonal, above, x] = [(0, n), (1, n), (2, n), (3, n * sides)].map(|(buffer, len)| {
        // SAFETY: these are the documented buffers.
        let (operand, result) = unsafe { (job.operand::<T>(buffer, len), job.result(4 + buffer, len)) };
        result.copy_from_slice(operand);
        result
    });
    let mut system = System { below, diagonal, above, x, sides };
    // SAFETY: likewise.
    let info = unsafe { job.info(8) };
    *info = 0;
    for i in 0..n {
        let (pivot, under) = (system.diagonal[i], if i + 1 < n { system.below[i + 1] } else { T::zero() });
        if pivot.is_zero() && under.is_zero() {
            *info = i as i32 + 1;
            return;
        }
        if i + 1 < n {
            let stays = pivot.size() >= under.size();
            system.eliminate(i, !stays);
        }
    }
    system.substitute(|pivot, _| pivot);
}

fn run_perturbed<T: Field>(job: Job<'_>, n: usize, sides: usize) {
    // SAFETY: these are the documented buffer, and the planned scratch space.
    let (x, mut scratch) = unsafe { (job.result(4, n * sides), job.scratch(3 * piece::<T>(n))) };
    let mut copies = [scratch.take(n), scratch.take(n), scratch.take(n), x];
    for (buffer, copy) in copies.iter_mut().enumerate() {
        // SAFETY: each operand is as long as its copy.
        copy.copy_from_slice(unsafe { job.operand::<T>(buffer, copy.len()) });
    }
    let [below, diagonal, above, x] = copies;
    // These two lie outside the matrix, and must not count towards any size.
    below.iter_mut().take(1).chain(above.last_mut()).for_each(|outside| *outside = T::zero());
    let mut system = System { below, diagonal, above, x, sides };
    // The size of what was left of the pivot's row when the step before took it up.
    let mut row_size = system.diagonal.iter().zip(&*system.above).next().map_or(T::Real::zero(), size_of_pair);
    for i in 0..n.saturating_sub(1) {
        let (pivot, under) = (system.diagonal[i].modulus(), system.below[i + 1].modulus());
        let next_size = under + size_of_pair((&system.diagonal[i + 1], &system.above[i + 1]));
        let exchange = !under.is_zero() && (pivot.is_zero() || under / next_size > pivot / row_size);
        if !under.is_zero() {
            system.eliminate(i, exchange);
        }
        row_size = if exchange { size_of_pair((&system.diagonal[i + 1], &system.above[i + 1])) } else { next_size };
    }

    let greatest = |values: &[T]| values.iter().fold(T::Real::zero(), |most, value| most.max(value.modulus()));
    let tiny = T::Real::min_positive_value();
    let scale = greatest(system.below).max(greatest(system.diagonal)).max(greatest(system.above));
    let first_nudge = (T::Real::epsilon() * scale).max(tiny);
    system.substitute(|mut pivot, row| {
        let (least, mut nudge) = ((greatest(row) * tiny).min(T::Real::one()), first_nudge.copysign(pivot.re()));
        while pivot.is_zero() || pivot.modulus() < least {
            pivot += T::real(nudge);
            nudge = nudge + nudge;
        }
        pivot
    });
}

fn size_of_pair<T: Field>((first, second): (&T, &T)) -> T::Real {
    first.modulus() + second.modulus()
}
