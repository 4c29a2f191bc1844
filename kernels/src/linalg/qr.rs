//! `geqrf`, `geqp3`, `orgqr` and `ormqr`. They work on transposes, so that each column is a line.

use super::field::{Field, first_greatest};
use super::matrix::{swap_lines, transpose};
use super::vectors::Vectors;
use super::{Job, Linalg, Planner, reflector};
use crate::batch::piece;

impl Planner {
    /// `a[m, n] -> packed[m, n], taus[min(m, n)]`, with `R` above the reflectors.
    pub fn qr(self, m: usize, n: usize) -> Linalg {
        if self.suits_blocks(m.min(n), 12) {
            return by_real!(self.blocked_qr(m, n));
        }
        by_type!(self, T => self.any_qr::<T>(m, n, false))
    }

    /// `a[m, n], fixed[n] -> packed[m, n], order[n], taus[min(m, n)]`. The columns whose `fixed` is not zero come first.
    pub fn pivoted_qr(self, m: usize, n: usize) -> Linalg {
        by_type!(self, T => self.any_qr::<T>(m, n, true))
    }

    /// `packed[m, n], taus[k] -> q[m, n]`, where `k ≤ n ≤ m`.
    pub fn form_q(self, m: usize, n: usize, k: usize) -> Linalg {
        if self.suits_blocks(k, 12) {
            return by_real!(self.blocked_form_q(m, n, k));
        }
        by_type!(self, T => self.any_form_q::<T>(m, n, k))
    }

    /// `packed[order, columns], taus[k], c[m, n] -> product[m, n]`, where `order` is `m` on the left and `n` on the
    /// right, and `k` exceeds neither it nor `columns`.
    pub fn apply_q(self, (m, n): (usize, usize), (columns, k): (usize, usize), left: bool, adjoint: bool) -> Linalg {
        if self.suits_blocks(k.min(m).min(n), 12) {
            return by_real!(self.blocked_apply_q((m, n), (columns, k), left, adjoint));
        }
        by_type!(self, T => self.any_apply_q::<T>((m, n), (columns, k), left, adjoint))
    }

    fn any_qr<T: Field>(self, m: usize, n: usize, pivoted: bool) -> Linalg {
        let (steps, private, extra) = (m.min(n), piece::<T>(m * n), usize::from(pivoted));
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (a, fixed, packed, order, taus, mut scratch) = unsafe {
                let (fixed, order) = (job.operand::<i32>(1, n * extra), job.result::<i32>(3, n * extra));
                let (packed, taus) = (job.result(1 + extra, m * n), job.result(2 + 2 * extra, steps));
                (job.operand(0, m * n), fixed, packed, order, taus, job.scratch(private))
            };
            let columns = scratch.take::<T>(m * n);
            transpose(a, n, false, columns);
            order.iter_mut().zip(1..).for_each(|(column, number)| *column = number);
            let mut settled = if pivoted { 0 } else { n };
            for column in (0..fixed.len()).filter(|&column| fixed[column] != 0) {
                swap_lines(columns, m, settled, column);
                order.swap(settled, column);
                settled += 1;
            }
            for (k, tau) in taus.iter_mut().enumerate() {
                if k >= settled {
                    let best = k + first_greatest((k..n).map(|j| self.vectors.norm(&columns[j * m..][k..m])));
                    swap_lines(columns, m, k, best);
                    order.swap(k, best);
                }
                *tau = eliminate_column(self.vectors, columns, m, k);
            }
            transpose(columns, m, false, packed);
        };
        self.routine((6 * m * n, steps / 2), private, Box::new(kernel))
    }

    fn any_form_q<T: Field>(self, m: usize, n: usize, k: usize) -> Linalg {
        let private = piece::<T>(m * n);
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (packed, taus, q, mut scratch) =
                unsafe { (job.operand(0, m * n), job.operand(1, k), job.result(2, m * n), job.scratch(private)) };
            let columns = scratch.take::<T>(m * n);
            transpose(packed, n, false, q);
            reflector::multiply_out(self.vectors, (q, taus), (m, 0), columns);
            transpose(columns, m, false, q);
        };
        self.routine((4 * m * n, k / 2), private, Box::new(kernel))
    }

    fn any_apply_q<T: Field>(
        self,
        (m, n): (usize, usize),
        (columns, k): (usize, usize),
        left: bool,
        adjoint: bool,
    ) -> Linalg {
        let order = if left { m } else { n };
        let private = piece::<T>(order * columns) + piece::<T>(m * n);
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (packed, taus, c, product, mut scratch) = unsafe {
                let (packed, taus) = (job.operand(0, order * columns), job.operand::<T>(1, k));
                (packed, taus, job.operand::<T>(2, m * n), job.result(3, m * n), job.scratch(private))
            };
            let (reflectors, lines) = (scratch.take::<T>(order * columns), scratch.take::<T>(m * n));
            transpose(packed, columns, false, reflectors);
            // The conjugated rows of `C Q` are `Qᴴ` times those of `C`.
            let conjugate =
                |from: &[T], to: &mut [T]| to.iter_mut().zip(from).for_each(|(to, from)| *to = from.conjugate());
            if left {
                transpose(c, n, false, lines)
            } else {
                conjugate(c, lines)
            }
            let inverse = adjoint == left;
            for step in (0..k).map(|step| if inverse { step } else { k - 1 - step }) {
                let stored = &reflectors[step * order..][step + 1..order];
                reflector::apply(self.vectors, taus[step].conjugate_if(inverse), stored, lines, step);
            }
            if left { transpose(lines, m, false, product) } else { conjugate(lines, product) }
        };
        self.routine((3 * m * n + 2 * order * columns, k), private, Box::new(kernel))
    }
}

/// Zeroes column `k` below the diagonal, leaving its reflector there, and returns `τ`. Each column is a line of `m`.
pub(super) fn eliminate_column<T: Field>(vectors: Vectors, columns: &mut [T], m: usize, k: usize) -> T {
    let (column, later) = columns[k * m..].split_at_mut(m);
    let tau = reflector::make(vectors, &mut column[k..]);
    reflector::apply(vectors, tau.conjugate(), &column[k + 1..], later, k);
    tau
}
