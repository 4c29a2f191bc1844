//! The Schur form `A = Z T Zᴴ` of a general matrix: Householder reduction to Hessenberg form, then implicit QR, with
//! Francis's double shift if the matrix is real.

use num_complex::Complex;
use num_traits::{Float, Zero};

use super::field::{Field, Real};
use super::matrix::two_lines;
use super::reflector;
use super::rotation::rotation;
use super::vectors::Vectors;

const SWEEPS_PER_VALUE: usize = 300;

/// A square matrix under unitary similarities.
pub(super) struct Schur<'a, T> {
    pub vectors: Vectors,
    pub n: usize,
    /// Row by row.
    pub t: &'a mut [T],
    /// The conjugated columns of `Z`, which are the rows of `Zᴴ`. It is empty if only eigenvalues are wanted.
    pub zh: &'a mut [T],
}

impl<T: Field> Schur<'_, T> {
    fn at(&self, row: usize, column: usize) -> T {
        self.t[row * self.n + column]
    }

    /// Makes `t` triangular, but for a 2×2 block for each complex pair of a real matrix, and lists the eigenvalues with
    /// the upper one of a pair first. `work` holds `2 n` elements. Fails with the number of values not found.
    pub(super) fn reduce(&mut self, values: &mut [Complex<T::Real>], work: &mut [T]) -> Result<(), i32> {
        let (column, work) = work.split_at_mut(self.n);
        for k in 0..self.n.saturating_sub(2) {
            self.clear_below(k, &mut column[k + 1..], self.n, work);
        }
        let (mut end, mut sweeps) = (self.n, 0);
        while end > 0 {
            let first = (1..end).rfind(|&row| self.splits_above(row, end)).unwrap_or(0);
            if first > 0 {
                self.t[first * self.n + first - 1] = T::zero();
            }
            if end - first > 2 || (end - first == 2 && T::COMPLEX) {
                sweeps += 1;
                if sweeps > SWEEPS_PER_VALUE {
                    return Err(end as i32);
                }
                self.sweep(first, end, sweeps, work);
                continue;
            }
            if end - first == 2 {
                let [nearer, other] = self.block_values(first);
                if !nearer.im.is_zero() {
                    let upper = Complex::new(nearer.re, nearer.im.abs());
                    values[first..end].copy_from_slice(&[upper, upper.conj()]);
                    (end, sweeps) = (first, 0);
                    continue;
                }
                self.split_block(first, T::real(other.re));
            }
            (first..end).for_each(|k| values[k] = self.at(k, k).widen());
            (end, sweeps) = (first, 0);
        }
        Ok(())
    }

    /// Whether the element left of this row's diagonal is negligible, by the test of Ahues and Tisseur.
    fn splits_above(&self, row: usize, end: usize) -> bool {
        let precision = T::Real::epsilon();
        let floor = T::Real::min_positive_value() / precision;
        let (below, above) = (self.at(row, row - 1).size(), self.at(row - 1, row).size());
        let (upper, lower) = (self.at(row - 1, row - 1), self.at(row, row));
        let mut scale = upper.size() + lower.size();
        if scale.is_zero() {
            let neighbours = [row - 1, row + 1].into_iter().filter(|row| (1..end).contains(row));
            scale = neighbours.fold(scale, |scale, row| scale + self.at(row, row - 1).size());
        }
        if below <= floor || below > precision * scale {
            return below <= floor;
        }
        let gap = (upper - lower).size();
        let sum = below.max(above) + gap.max(lower.size());
        below * (above / sum) <= floor.max(precision * lower.size() * (gap / sum))
    }

    /// The eigenvalues of the 2×2 block at `k`, with the one nearer its last element first.
    fn block_values(&self, k: usize) -> [Complex<T::Real>; 2] {
        let block = [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(row, column)| self.at(k + row, k + column).widen());
        let scale = block.iter().fold(T::Real::zero(), |sum, value| sum + value.size());
        let [a, b, c, d] = block.map(|value| value.unscale(scale));
        let gap = (a - d).scale(Real::of(0.5));
        let root = (gap * gap + b * c).sqrt();
        let step = if (gap.conj() * root).re < T::Real::zero() { gap - root } else { gap + root };
        let back = if step.is_zero() { step } else { (b * c).over(step) };
        [d - back, d + step].map(|value| value.scale(scale))
    }

    /// Makes the 2×2 block at `k` triangular, with this eigenvalue of it first.
    pub(super) fn split_block(&mut self, k: usize, value: T) {
        let by_lower = (value - self.at(k + 1, k + 1), self.at(k + 1, k));
        let by_upper = (self.at(k, k + 1), value - self.at(k, k));
        let weight = |(x, y): (T, T)| x.modulus().length(y.modulus());
        let (x, y) = if weight(by_upper) > weight(by_lower) { by_upper } else { by_lower };
        let length = T::real(weight((x, y)));
        self.rotate(k, x.over(length), y.over(length));
        self.t[(k + 1) * self.n + k] = T::zero();
    }

    /// Gives the real 2×2 block at `k` LAPACK's standard form, in which the diagonal is even and the other two elements
    /// have opposite signs. Returns the imaginary part of its upper eigenvalue. Rounding can show that the values are
    /// real after all, and the block is then made triangular.
    pub(super) fn standardise_block(&mut self, k: usize) -> T::Real {
        let (zero, half) = (T::Real::zero(), T::Real::of(0.5));
        let (gap, sum) = ((self.at(k, k) - self.at(k + 1, k + 1)).re(), (self.at(k, k + 1) + self.at(k + 1, k)).re());
        if !gap.is_zero() {
            // Twice the angle has the tangent `−gap / sum`.
            let (double_cos, double_sin, _) = rotation(sum, -gap);
            let cos = (half + half * double_cos).sqrt();
            self.rotate(k, T::real(cos), T::real(half * double_sin / cos));
        }
        let mean = (self.at(k, k) + self.at(k + 1, k + 1)).times(half);
        (self.t[k * (self.n + 1)], self.t[(k + 1) * (self.n + 1)]) = (mean, mean);
        let (above, below) = (self.at(k, k + 1).re(), self.at(k + 1, k).re());
        let root = above.abs().sqrt() * below.abs().sqrt();
        if root > zero && (above < zero) != (below < zero) {
            return root;
        }
        if !below.is_zero() {
            self.rotate_to_eigenvector(k, above.abs().sqrt(), below.abs().sqrt().copysign(below));
        }
        zero
    }

    /// Makes the real 2×2 block at `k` triangular, given an eigenvector of it. Adding a tiny root to the diagonal, as
    /// [`Self::split_block`] would need, could lose it.
    fn rotate_to_eigenvector(&mut self, k: usize, x: T::Real, y: T::Real) {
        let (cos, sin, _) = rotation(x, y);
        self.rotate(k, T::real(cos), T::real(sin));
        self.t[(k + 1) * self.n + k] = T::zero();
    }

    /// `T = Gᴴ T G`, for the rotation of rows `k` and `k + 1` whose first column is `(x, y)`.
    fn rotate(&mut self, k: usize, x: T, y: T) {
        let n = self.n;
        for matrix in [&mut *self.t, &mut *self.zh].into_iter().filter(|matrix| !matrix.is_empty()) {
            let (upper, lower) = two_lines(matrix, n, k, k + 1);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                (*upper, *lower) = (x.conjugate() * *upper + y.conjugate() * *lower, x * *lower - y * *upper);
            }
        }
        for row in self.t.chunks_exact_mut(n).take(k + 2) {
            (row[k], row[k + 1]) = (row[k] * x + row[k + 1] * y, row[k + 1] * x.conjugate() - row[k] * y.conjugate());
        }
    }

    /// Chases a bulge down the rows `first..end`.
    fn sweep(&mut self, first: usize, end: usize, count: usize, work: &mut [T]) {
        let mut shift = self.block_values(end - 2)[0];
        if count.is_multiple_of(10) {
            // An arbitrary shift breaks the symmetry that stalls matrices such as permutations.
            let (corner, row) = if count.is_multiple_of(20) { (end - 1, end - 1) } else { (first, first + 1) };
            let push = Complex::new(Real::of(0.75), Real::of(0.66)).scale(self.at(row, row - 1).size());
            shift = self.at(corner, corner).widen() + push;
        }
        // The first column of `T − shift`, or of its product with `T − conj(shift)`.
        let (top, below) = (self.at(first, first) - T::new(shift.re, shift.im), self.at(first + 1, first));
        let mut bulge = [top, below, T::zero()];
        let size = if T::COMPLEX { 2 } else { 3 };
        if !T::COMPLEX {
            let (real, imaginary) = (T::real(shift.re), T::real(shift.im));
            let scale = T::real(top.size() + imaginary.size() + below.size());
            let below = below / scale;
            bulge = [
                below * self.at(first, first + 1) + top * (top / scale) + imaginary * (imaginary / scale),
                below * (top + self.at(first + 1, first + 1) - real),
                below * self.at(first + 2, first + 1),
            ];
        }
        let tau = reflector::make(self.vectors, &mut bulge[..size]);
        self.reflect(tau, &bulge[1..size], first, end, work);
        for k in first..end - 2 {
            self.clear_below(k, &mut bulge[..size.min(end - k - 1)], end, work);
        }
    }

    /// Gathers `v.len()` elements of column `k`, from below its diagonal, into the first of them. Leaves the
    /// reflector in `v`, and returns its `τ`.
    pub(super) fn clear_below(&mut self, k: usize, v: &mut [T], end: usize, work: &mut [T]) -> T {
        let n = self.n;
        v.iter_mut().zip(k + 1..).for_each(|(v, row)| *v = std::mem::replace(&mut self.t[row * n + k], T::zero()));
        let tau = reflector::make(self.vectors, v);
        self.t[(k + 1) * n + k] = v[0];
        self.reflect(tau, &v[1..], k + 1, end, work);
        tau
    }

    /// `T = Hᴴ T H` for a reflector that starts at `k`, leaving out the columns before `k` and the rows from `end` on.
    fn reflect(&mut self, tau: T, stored: &[T], k: usize, end: usize, work: &mut [T]) {
        let n = self.n;
        reflector::apply_across(self.vectors, tau.conjugate(), stored, (&mut self.t[k * n..], n), k, work);
        if !self.zh.is_empty() {
            reflector::apply_across(self.vectors, tau.conjugate(), stored, (&mut self.zh[k * n..], n), 0, work);
        }
        let rows = self.t.chunks_exact_mut(n).take(end.min(k + stored.len() + 2));
        let reflect_row = |row: &mut [T], stored: &[T]| {
            let (head, tail) = row[k..=k + stored.len()].split_at_mut(1);
            let factor = tau * tail.iter().zip(stored).fold(head[0], |sum, (&x, &v)| sum + x * v);
            head[0] -= factor;
            tail.iter_mut().zip(stored).for_each(|(x, v)| *x -= factor * v.conjugate());
        };
        match *stored {
            [v, w] => rows.for_each(|row| reflect_row(row, &[v, w])),
            _ if stored.len() >= 8 => {
                let conjugates = &mut work[..=stored.len()];
                conjugates[0] = T::one();
                conjugates[1..].iter_mut().zip(stored).for_each(|(to, v)| *to = v.conjugate());
                for row in rows {
                    let factor = tau * self.vectors.dot(conjugates, &row[k..]);
                    self.vectors.subtract_multiple(&mut row[k..], factor, conjugates);
                }
            }
            _ => rows.for_each(|row| reflect_row(row, stored)),
        }
    }
}
