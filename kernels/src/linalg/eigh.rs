//! `syevd` and `heevd`: Householder reduction to a real tridiagonal matrix, then implicit QL with Wilkinson's shift.

use super::field::{Field, Real, bring_into_range};
use super::matrix::transpose;
use super::rotation::{Basis, Direction, rotation, sort};
use super::vectors::{Combination, Vectors};
use super::{Job, Linalg, Planner, reflector};
use crate::batch::piece;

const SWEEPS_PER_VALUE: usize = 30;

impl Planner {
    /// `a[n, n] -> vectors[n, n], values[n], info`, reading one triangle. The values are real and ascend, and the
    /// vectors are columns, or zeros if they are not wanted. On failure `info` is 1 and the results are NaN.
    pub fn eigh(self, n: usize, lower: bool, with_vectors: bool) -> Linalg {
        if self.suits_blocks(n, 16) {
            return by_real!(self.blocked_eigh(n, lower, with_vectors));
        }
        by_type!(self, T => self.any_eigh::<T>(n, lower, with_vectors))
    }

    fn any_eigh<T: Field>(self, n: usize, lower: bool, with_vectors: bool) -> Linalg {
        let private = piece::<T>(n * n) + 2 * piece::<T>(n) + piece::<T::Real>(n);
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (a, matrix, values, info, mut scratch) = unsafe {
                (
                    job.operand::<T>(0, n * n),
                    job.result::<T>(1, n * n),
                    job.result(2, n),
                    job.info(3),
                    job.scratch(private),
                )
            };
            let (columns, taus, work, links) = (scratch.take(n * n), scratch.take(n), scratch.take(n), scratch.take(n));
            fill_hermitian(matrix, n, |i, j| if lower { a[i * n + j] } else { a[j * n + i].conjugate() });
            let solved = bring_into_range(matrix).and_then(|undo| {
                let taus = &mut taus[..n.saturating_sub(1)];
                tridiagonalise(self.vectors, matrix, (values, links), taus, work);
                if with_vectors {
                    reflector::multiply_out(self.vectors, (matrix, taus), (n, 1), columns);
                }
                let mut basis = Basis::new(self.vectors, &mut columns[..n * n * usize::from(with_vectors)], n);
                diagonalise(values, links, &mut basis)?;
                sort(values, false, &mut [&mut basis]);
                values.iter_mut().for_each(|value| *value *= undo);
                Some(())
            });
            *info = i32::from(solved.is_none());
            match solved {
                Some(()) if with_vectors => transpose(columns, n, false, matrix),
                Some(()) => matrix.fill(T::zero()),
                None => {
                    matrix.fill(T::not_a_number());
                    values.fill(Field::not_a_number());
                }
            }
        };
        self.routine((50 * n * n, n / 6), private, Box::new(kernel))
    }
}

/// Writes the columns of the Hermitian matrix with this lower triangle as lines.
pub(super) fn fill_hermitian<T: Field>(matrix: &mut [T], n: usize, lower: impl Fn(usize, usize) -> T) {
    for (i, j) in (0..n).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let value = if i == j { T::real(lower(i, j).re()) } else { lower(i, j) };
        (matrix[i * n + j], matrix[j * n + i]) = (value.conjugate(), value);
    }
}

/// `matrix` holds whole columns as lines, and is left with the reflectors.
pub(super) fn tridiagonalise<T: Field>(
    vectors: Vectors,
    matrix: &mut [T],
    (diagonal, links): (&mut [T::Real], &mut [T::Real]),
    taus: &mut [T],
    work: &mut [T],
) {
    let n = diagonal.len();
    for (k, tau) in taus.iter_mut().enumerate() {
        let (column, later) = matrix[k * n..].split_at_mut(n);
        let v = &mut column[k + 1..];
        *tau = reflector::make(vectors, v);
        links[k] = std::mem::replace(&mut v[0], T::one()).re();
        if tau.is_zero() {
            continue;
        }
        // `Hᴴ A H = A − v wᴴ − w vᴴ`, where `w = p − ½ τ (pᴴ v) v` and `p = τ A v`.
        let w = &mut work[k + 1..];
        w.fill(T::zero());
        vectors.subtract(
            w,
            &Combination { count: v.len(), weights: v, weight_step: 1, rows: &later[k + 1..], row_step: n },
        );
        w.iter_mut().for_each(|value| *value *= -*tau);
        let correction = (*tau * vectors.dot(w, v)).times(Real::of(0.5));
        vectors.subtract_multiple(w, correction, v);
        for (j, line) in later.chunks_exact_mut(n).enumerate() {
            vectors.subtract_multiple(&mut line[k + 1..], w[j].conjugate(), v);
            vectors.subtract_multiple(&mut line[k + 1..], v[j].conjugate(), w);
        }
    }
    diagonal.iter_mut().enumerate().for_each(|(k, value)| *value = matrix[k * (n + 1)].re());
}

/// Leaves the eigenvalues in `d`. Each unreduced block converges at its smaller end, which suits graded matrices.
pub(super) fn diagonalise<R: Real>(d: &mut [R], e: &mut [R], basis: &mut Basis<'_, R>) -> Option<()> {
    let (n, unit) = (d.len(), R::epsilon() * R::of(0.5));
    let negligible = |d: &[R], e: &[R], at: usize| {
        e[at] * e[at] <= (unit * d[at].abs()) * (unit * d[at + 1].abs()) + R::min_positive_value()
    };
    let (mut sweeps, mut first) = (SWEEPS_PER_VALUE * n, 0);
    while first < n {
        let last = (first..n - 1).find(|&at| negligible(d, e, at)).unwrap_or(n - 1);
        let backwards = d[last].abs() < d[first].abs();
        let way = Direction { origin: if backwards { last } else { first }, backwards };
        let (mut near, steps) = (0, last - first);
        while near < steps {
            let far = (near..steps).find(|&step| negligible(d, e, way.link(step))).unwrap_or(steps);
            if far < steps {
                e[way.link(far)] = R::zero();
            }
            if far > near + 1 {
                sweeps = sweeps.checked_sub(1)?;
                sweep(d, e, Direction { origin: way.row(near), backwards }, far - near, basis);
                continue;
            }
            if far == near + 1 {
                split_pair(d, e[way.link(near)], way.link(near), basis);
            }
            near = far + 1;
        }
        first = last + 1;
    }
    Some(())
}

/// Chases a bulge from `steps` rows away to the origin, with the shift of the two rows there.
fn sweep<R: Real>(d: &mut [R], e: &mut [R], way: Direction, steps: usize, basis: &mut Basis<'_, R>) {
    let (corner, link, two) = (d[way.row(0)], e[way.link(0)], R::of(2.0));
    let slope = (d[way.row(1)] - corner) / (two * link);
    let mut lead = d[way.row(steps)] - corner + link / (slope + slope.length(R::one()).copysign(slope));
    let (mut cos, mut sin, mut moved) = (R::one(), R::one(), R::zero());
    for step in (0..steps).rev() {
        let (row, next) = (way.row(step), way.row(step + 1));
        let (bulge, link, length);
        (bulge, link) = (sin * e[way.link(step)], cos * e[way.link(step)]);
        (cos, sin, length) = rotation(lead, bulge);
        if step + 1 < steps {
            e[way.link(step + 1)] = length;
        }
        let settled = d[next] - moved;
        let mixed = (d[row] - settled) * sin + two * cos * link;
        moved = sin * mixed;
        (d[next], lead) = (settled + moved, cos * mixed - link);
        basis.rotate(next, row, cos, sin);
    }
    d[way.row(0)] -= moved;
    e[way.link(0)] = lead;
}

/// Diagonalises rows `at` and `at + 1` by one rotation, with the eigenvalue of greater magnitude first.
fn split_pair<R: Real>(d: &mut [R], link: R, at: usize, basis: &mut Basis<'_, R>) {
    let half = R::of(0.5);
    let (a, c) = (d[at], d[at + 1]);
    let (mean, gap) = (half * (a + c), half * (a - c));
    let radius = gap.length(link);
    let offset = if mean < R::zero() { -radius } else { radius };
    let greater = mean + offset;
    let (big, small) = if a.abs() > c.abs() { (a, c) } else { (c, a) };
    (d[at], d[at + 1]) = (greater, big / greater * small - link / greater * link);
    // Of the two forms of the first eigenvector, this takes the one that cancels nothing, with LAPACK's sign.
    let (x, y) = if (gap < R::zero()) == (offset < R::zero()) {
        (-(gap + offset).abs(), -link * offset.signum())
    } else {
        (link * offset.signum(), (offset - gap).abs())
    };
    let length = x.length(y);
    basis.rotate(at, at + 1, x / length, y / length);
}
