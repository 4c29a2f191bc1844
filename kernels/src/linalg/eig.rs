//! `geev`: balancing, the Schur form, and eigenvectors by substitution in the complex Schur form.

use std::ops::Range;

use num_complex::Complex;
use num_traits::{Float, One};

use super::field::{Field, Real, bring_into_range, first_greatest};
use super::matrix::{set_identity, swap_lines};
use super::schur::Schur;
use super::vectors::Combination;
use super::{Job, Linalg, Planner};
use crate::batch::piece;

impl Planner {
    /// `a[n, n] -> values[n], left[n, n], right[n, n], info`. For a real matrix, `values` is two buffers: the real and
    /// the imaginary parts. The vectors are complex columns of norm 1 whose greatest element is real, and those that are
    /// not wanted are not touched. On failure the results are NaN, and `info` is −4 if `a` is not finite, else positive.
    pub fn eig(self, n: usize, with_left: bool, with_right: bool) -> Linalg {
        by_type!(self, T => self.any_eig::<T>(n, [with_left, with_right]))
    }

    fn any_eig<T: Field>(self, n: usize, wanted: [bool; 2]) -> Linalg {
        let tracked = if wanted.contains(&true) { n * n } else { 0 };
        let wide = piece::<Complex<T::Real>>;
        let private = piece::<T>(n * n) + piece::<T>(tracked) + piece::<T>(2 * n) + piece::<(usize, usize)>(n);
        let private = private + piece::<T::Real>(n) + 2 * wide(tracked) + 3 * wide(n);
        let kernel = move |job: Job<'_>| {
            let parts = usize::from(!T::COMPLEX);
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (a, values, imaginary, mut sides, info, mut scratch) = unsafe {
                let sides = [0, 1].map(|side| job.result(2 + parts + side, n * n * usize::from(wanted[side])));
                let (values, imaginary) = (job.result::<T>(1, n), job.result::<T::Real>(2, n * parts));
                (job.operand::<T>(0, n * n), values, imaginary, sides, job.info(4 + parts), job.scratch(private))
            };
            let mut schur = Schur { vectors: self.vectors, n, t: scratch.take(n * n), zh: scratch.take(tracked) };
            let (found, order, scales) = (scratch.take(n), scratch.take(n), scratch.take(n));
            schur.t.copy_from_slice(a);
            set_identity(schur.zh, n);
            let outcome = bring_into_range(schur.t).ok_or(-4).and_then(|undo| {
                balance(schur.t, order, scales);
                schur.reduce(found, scratch.take(2 * n)).map(|()| undo)
            });
            *info = outcome.err().unwrap_or(0);
            if outcome.is_err() {
                sides.iter_mut().chain([&mut &mut *found]).for_each(|results| results.fill(Field::not_a_number()));
            } else if tracked > 0 {
                let mut complex =
                    Schur { vectors: self.vectors, n, t: scratch.take(tracked), zh: scratch.take(tracked) };
                let widened = complex.t.iter_mut().chain(&mut *complex.zh);
                widened.zip(schur.t.iter().chain(&*schur.zh)).for_each(|(to, from)| *to = from.widen());
                let (x, vector) = (scratch.take(n), scratch.take(n));
                Eigenvectors { schur: &mut complex, values: found, real: !T::COMPLEX, order, scales }
                    .write(sides, x, vector);
            }
            let undo = outcome.unwrap_or(T::Real::one());
            values.iter_mut().zip(&*found).for_each(|(to, value)| *to = T::new(value.re, value.im).times(undo));
            imaginary.iter_mut().zip(&*found).for_each(|(to, value)| *to = value.im * undo);
        };
        self.routine((100 * n * n, n / 2), private, Box::new(kernel))
    }
}

/// Permutes eigenvalues that stand alone to the ends, and returns the rows between them. Row `i` of the result is row
/// `order[i]` of `a`.
pub(super) fn isolate<T: Field>(a: &mut [T], order: &mut [usize]) -> Range<usize> {
    let n = order.len();
    order.iter_mut().zip(0..).for_each(|(row, number)| *row = number);
    let mut rest = 0..n;
    while rest.len() > 1 {
        let alone =
            |i: usize, down: usize, across: usize| rest.clone().all(|j| j == i || a[i * down + j * across].is_zero());
        let (from, to) = match rest.clone().rfind(|&i| alone(i, n, 1)) {
            Some(row) => (Some(row), rest.end - 1),
            None => (rest.clone().find(|&i| alone(i, 1, n)), rest.start),
        };
        let Some(from) = from else { break };
        order.swap(from, to);
        swap_lines(a, n, from, to);
        a.chunks_exact_mut(n).for_each(|row| row.swap(from, to));
        rest = if to == rest.start { to + 1..rest.end } else { rest.start..to };
    }
    rest
}

/// Isolates eigenvalues, and evens out the norms of the other rows and columns by powers of two. Row `i` of the result
/// is row `order[i]` of `a`, divided by `scales[i]`.
fn balance<T: Field>(a: &mut [T], order: &mut [usize], scales: &mut [T::Real]) {
    let (n, rest) = (order.len(), isolate(a, order));
    scales.fill(T::Real::one());
    let (two, limit) = (T::Real::of(2.0), T::Real::max_value().sqrt().sqrt());
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for i in rest.clone() {
            let norm = |down: usize, across: usize| {
                rest.clone().map(|j| a[i * down + j * across].modulus()).reduce(Real::length).unwrap_or(limit)
            };
            let (row, column, mut factor) = (norm(n, 1), norm(1, n), T::Real::one());
            while column * factor * two < row / factor && scales[i] * factor < limit {
                factor *= two;
            }
            while column * factor >= row / factor * two && scales[i] * factor > limit.recip() {
                factor /= two;
            }
            if column * factor + row / factor < T::Real::of(0.95) * (column + row) {
                (scales[i], changed) = (scales[i] * factor, true);
                for j in (0..n).filter(|&j| j != i) {
                    (a[i * n + j], a[j * n + i]) = (a[i * n + j].times(factor.recip()), a[j * n + i].times(factor));
                }
            }
        }
    }
}

/// Turns a complex vector of a real eigenvalue of a real matrix into a real vector that is no shorter.
///
/// Its imaginary part is only rounding, unless the value is repeated: then it can be as large as the real part, or far
/// larger. Both parts are eigenvectors, so they are added with the sign that cancels least.
fn make_real<R: Real>(vector: &mut [Complex<R>]) {
    let overlap = vector.iter().fold(R::zero(), |sum, element| sum + element.re * element.im);
    let sign = R::one().copysign(overlap);
    vector.iter_mut().for_each(|element| *element = Field::real(element.re + sign * element.im));
}

struct Eigenvectors<'a, 'b, R> {
    schur: &'a mut Schur<'b, Complex<R>>,
    values: &'a [Complex<R>],
    /// Whether the matrix is real, so that its vectors are real or come in conjugate pairs.
    real: bool,
    order: &'a [usize],
    scales: &'a [R],
}

impl<R: Real> Eigenvectors<'_, '_, R> {
    /// Fills those of the left and the right vectors that are not empty.
    fn write(self, sides: [&mut [Complex<R>]; 2], x: &mut [Complex<R>], vector: &mut [Complex<R>]) {
        let n = self.schur.n;
        for (k, &value) in self.values.iter().enumerate().filter(|(_, value)| self.real && value.im > R::zero()) {
            self.schur.split_block(k, value);
        }
        for (side, left) in sides.into_iter().zip([true, false]).filter(|(side, _)| !side.is_empty()) {
            for (k, value) in self.values.iter().enumerate() {
                if self.real && value.im < R::zero() {
                    side.chunks_exact_mut(n).for_each(|row| row[k] = row[k - 1].conj());
                    continue;
                }
                self.find(k, left, x, vector);
                let keep_real = self.real && value.im.is_zero();
                if keep_real {
                    make_real(vector);
                }
                let peak = first_greatest(vector.iter().map(|element| element.modulus()));
                let phase =
                    if keep_real { Complex::one() } else { vector[peak].conj().unscale(vector[peak].modulus()) };
                let factor = phase.unscale(self.schur.vectors.norm(vector));
                for (i, (&element, &row)) in vector.iter().zip(self.order).enumerate() {
                    let element = element * factor;
                    side[row * n + k] = if keep_real || i == peak { Field::real(element.re) } else { element };
                }
            }
        }
    }

    /// Leaves in `vector` a multiple of an eigenvector, in the order of the balanced matrix.
    fn find(&self, k: usize, left: bool, x: &mut [Complex<R>], vector: &mut [Complex<R>]) {
        let (n, t, vectors) = (self.schur.n, &*self.schur.t, self.schur.vectors);
        let value = t[k * (n + 1)];
        let floor = (R::epsilon() * value.size()).max(R::min_positive_value().sqrt());
        // `x` is the conjugate of the triangle's eigenvector, and weighs the rows of `Zᴴ`.
        let support = if left { k..n } else { 0..k + 1 };
        x.fill(Field::real(R::zero()));
        x[k] = Complex::one();
        for i in (1..support.len()).map(|step| if left { k + step } else { k - step }) {
            let sum = if left {
                (k..i).map(|j| x[j] * t[j * n + i]).sum()
            } else {
                vectors.dot(&t[i * n..][i + 1..=k], &x[i + 1..])
            };
            // A repeated eigenvalue is perturbed downwards, as in LAPACK, and the vector is scaled down before it can overflow.
            let gap = (value - t[i * (n + 1)]).conjugate_if(!left);
            let gap = if gap.size() < floor { Field::real(-floor) } else { gap };
            if sum.size() > gap.size() {
                let shrink = gap.size() / sum.size();
                x.iter_mut().for_each(|element| *element = element.scale(shrink));
                x[i] = sum.scale(shrink).over(gap);
            } else {
                x[i] = sum.over(gap);
            }
        }
        let (weights, rows) = (&x[support.start..], &self.schur.zh[support.start * n..]);
        vector.fill(Field::real(R::zero()));
        vectors.subtract(vector, &Combination { count: support.len(), weights, weight_step: 1, rows, row_step: n });
        for (element, &scale) in vector.iter_mut().zip(self.scales) {
            *element = -element.conj().scale(if left { scale.recip() } else { scale });
        }
    }
}
