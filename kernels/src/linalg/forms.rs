//! `gees`, `gehrd` and `sytrd`: the forms that the eigenvalue routines pass through, as results of their own.

use std::ops::Range;

use num_complex::Complex;
use num_traits::Zero;

use super::eig::isolate;
use super::eigh::{fill_hermitian, tridiagonalise};
use super::field::{Field, bring_into_range};
use super::matrix::set_identity;
use super::schur::Schur;
use super::{Job, Linalg, Planner};
use crate::batch::piece;

impl Planner {
    /// `a[n, n] -> t[n, n], z[n, n], values[n], selected, info`, where `A = Z T Zᴴ`. For a real matrix, `values` is two
    /// buffers, the real and the imaginary parts, and each complex pair is a 2×2 block in LAPACK's standard form. `z` is
    /// zeros if it is not wanted, and `selected` is 0, since nothing is sorted. Failure is as for [`Self::eig`].
    pub fn schur(self, n: usize, with_vectors: bool) -> Linalg {
        by_type!(self, T => self.any_schur::<T>(n, with_vectors))
    }

    /// `a[n, n] -> packed[n, n], taus[n − 1], info`, with the Hessenberg form above the reflectors. Outside the rows and
    /// columns `active`, which lie within the matrix, it is taken to be triangular already. `info` is 0.
    pub fn hessenberg(self, n: usize, active: Range<usize>) -> Linalg {
        by_type!(self, T => self.any_hessenberg::<T>(n, active))
    }

    /// `a[n, n] -> packed[n, n], diagonal[n], links[n − 1], taus[n − 1], info`. One triangle is read, and replaced by the
    /// real tridiagonal form and the reflectors. The other is copied. `info` is 0.
    pub fn tridiagonal(self, n: usize, lower: bool) -> Linalg {
        by_type!(self, T => self.any_tridiagonal::<T>(n, lower))
    }

    fn any_schur<T: Field>(self, n: usize, with_vectors: bool) -> Linalg {
        let (tracked, parts) = (n * n * usize::from(with_vectors), usize::from(!T::COMPLEX));
        let private = piece::<T>(tracked) + piece::<usize>(n) + piece::<Complex<T::Real>>(n) + piece::<T>(2 * n);
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (a, [t, z, values], imaginary, [selected, info], mut scratch) = unsafe {
                let results = [job.result::<T>(1, n * n), job.result(2, n * n), job.result(3, n)];
                let counts = [job.info(4 + parts), job.info(5 + parts)];
                (job.operand(0, n * n), results, job.result::<T::Real>(4, n * parts), counts, job.scratch(private))
            };
            let mut schur = Schur { vectors: self.vectors, n, t, zh: scratch.take(tracked) };
            let order = scratch.take(n);
            schur.t.copy_from_slice(a);
            set_identity(schur.zh, n);
            let outcome = bring_into_range(schur.t).ok_or(-4).and_then(|undo| {
                isolate(schur.t, order);
                schur.reduce(scratch.take(n), scratch.take(2 * n)).map(|()| undo)
            });
            (*selected, *info) = (0, outcome.err().unwrap_or(0));
            let Ok(undo) = outcome else {
                imaginary.fill(Field::not_a_number());
                return [schur.t, z, values].into_iter().for_each(|results| results.fill(T::not_a_number()));
            };
            imaginary.fill(T::Real::zero());
            for k in 1..imaginary.len() {
                if !schur.t[k * n + k - 1].is_zero() {
                    let part = schur.standardise_block(k - 1) * undo;
                    (imaginary[k - 1], imaginary[k]) = (part, T::Real::zero() - part);
                }
            }
            schur.t.iter_mut().for_each(|element| *element = element.times(undo));
            values.iter_mut().zip(schur.t.iter().step_by(n + 1)).for_each(|(to, from)| *to = *from);
            z.fill(T::zero());
            for (k, column) in schur.zh.chunks_exact(n.max(1)).enumerate() {
                column.iter().zip(&*order).for_each(|(element, &row)| z[row * n + k] = element.conjugate());
            }
        };
        self.routine((80 * n * n, n / 2), private, Box::new(kernel))
    }

    fn any_hessenberg<T: Field>(self, n: usize, active: Range<usize>) -> Linalg {
        let private = 2 * piece::<T>(n);
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (a, t, taus, info, mut scratch) = unsafe {
                let (t, taus) = (job.result::<T>(1, n * n), job.result(2, n.saturating_sub(1)));
                (job.operand(0, n * n), t, taus, job.info(3), job.scratch(private))
            };
            let mut schur = Schur { vectors: self.vectors, n, t, zh: &mut [] };
            let (column, work) = (scratch.take(n), scratch.take(n));
            schur.t.copy_from_slice(a);
            taus.fill(T::zero());
            *info = 0;
            for k in active.start..active.end.saturating_sub(1) {
                taus[k] = schur.clear_below(k, &mut column[k + 1..active.end], active.end, work);
                (k + 2..active.end).for_each(|row| schur.t[row * n + k] = column[row]);
            }
        };
        self.routine((10 * n * n, n / 2), private, Box::new(kernel))
    }

    fn any_tridiagonal<T: Field>(self, n: usize, lower: bool) -> Linalg {
        let (private, steps) = (piece::<T>(n * n) + piece::<T>(n), n.saturating_sub(1));
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (a, packed, form, taus, info, mut scratch) = unsafe {
                let (packed, form) = (job.result::<T>(1, n * n), [job.result(2, n), job.result(3, steps)]);
                (job.operand::<T>(0, n * n), packed, form, job.result(4, steps), job.info(5), job.scratch(private))
            };
            let ([diagonal, links], columns) = (form, scratch.take(n * n));
            // LAPACK reduces an upper triangle from its last column, which is the lower triangle of the matrix reversed.
            let position = |i: usize, j: usize| if lower { i * n + j } else { n * n - 1 - (i * n + j) };
            fill_hermitian(columns, n, |i, j| a[position(i, j)]);
            tridiagonalise(self.vectors, columns, (diagonal, links), taus, scratch.take(n));
            packed.copy_from_slice(a);
            for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
                packed[position(i, j)] = match i - j {
                    0 => T::real(diagonal[j]),
                    1 => T::real(links[j]),
                    _ => columns[j * n + i],
                };
            }
            if !lower {
                diagonal.reverse();
                links.reverse();
                taus.reverse();
            }
            *info = 0;
        };
        self.routine((10 * n * n, n / 6), private, Box::new(kernel))
    }
}
