//! `gesdd` and `gesvd`: Golub and Kahan's reduction to a real bidiagonal matrix, then implicit QR, with Demmel and
//! Kahan's zero shift where a shift would be lost.

use super::field::{Field, Real, bring_into_range};
use super::matrix::transpose;
use super::qr::eliminate_column;
use super::rotation::{Basis, Direction, rotation, sort};
use super::vectors::Vectors;
use super::{Job, Linalg, Planner, reflector};
use crate::batch::{Pieces, piece};

const SWEEPS_PER_VALUE: usize = 60;

impl Planner {
    /// `a[m, n] -> work[m, n], values[k], u[m, k], vh[k, n], info`, where `k = min(m, n)`. With `full`, `u` and `vh`
    /// are square, and without `with_vectors` they are not touched. The values are real and descend. On failure the
    /// results are NaN, and `info` is −4 if `a` is not finite, else 1. `work` is scratch space.
    pub fn svd(self, m: usize, n: usize, with_vectors: bool, full: bool) -> Linalg {
        // A long matrix gains from being made square, however narrow it is.
        if self.suits_blocks(m.min(n), if m.max(n) < 256 { 16 } else { 4 }) {
            return by_real!(self.blocked_svd(m, n, with_vectors, full));
        }
        by_type!(self, T => self.any_svd::<T>(m, n, with_vectors, full))
    }

    fn any_svd<T: Field>(self, m: usize, n: usize, with_vectors: bool, full: bool) -> Linalg {
        let (long, short) = (m.max(n), m.min(n));
        let kept = if full { long } else { short };
        let (left_len, right_len) = if with_vectors { (long * kept, short * short) } else { (0, 0) };
        let private = piece::<T>(left_len) + piece::<T>(right_len) + work_size::<T>(long, short);
        let kernel = move |job: Job<'_>| {
            let (u_len, vh_len) = if m >= n { (left_len, right_len) } else { (right_len, left_len) };
            // SAFETY: these are the documented buffers, and the planned scratch space.
            let (a, columns, values, u, vh, info, mut scratch) = unsafe {
                let (a, columns, values) = (job.operand::<T>(0, m * n), job.result(1, m * n), job.result(2, short));
                (
                    a,
                    columns,
                    values,
                    job.result(3, u_len),
                    job.result::<T>(4, vh_len),
                    job.info(5),
                    job.scratch(private),
                )
            };
            // A wide matrix is decomposed through its adjoint, whose columns are its conjugated rows.
            if m >= n {
                transpose(a, n, false, columns);
            } else {
                columns.iter_mut().zip(a).for_each(|(to, from)| *to = from.conjugate());
            }
            let (left, right) = (scratch.take(left_len), scratch.take(right_len));
            *info = decompose(self.vectors, (columns, long), values, (left, right), scratch).err().unwrap_or(0);
            let (u_columns, v_columns) = if m >= n { (left, right) } else { (right, left) };
            if *info == 0 {
                transpose(u_columns, m, false, u);
                vh.iter_mut().zip(v_columns).for_each(|(to, from)| *to = from.conjugate());
            } else {
                values.fill(Field::not_a_number());
                u.iter_mut().chain(vh).for_each(|value| *value = T::not_a_number());
            }
        };
        self.routine((60 * short * short + 8 * long * kept, short / 4), private, Box::new(kernel))
    }
}

fn work_size<T: Field>(m: usize, n: usize) -> usize {
    piece::<T>(n * n) + 2 * piece::<T>(n) + piece::<T>(m) + piece::<T::Real>(n)
}

/// Decomposes a matrix that is not wide, whose columns are lines of `m`. So are the singular vectors, if there is room.
fn decompose<T: Field>(
    vectors: Vectors,
    (columns, m): (&mut [T], usize),
    values: &mut [T::Real],
    (left, right): (&mut [T], &mut [T]),
    mut scratch: Pieces<'_>,
) -> Result<(), i32> {
    let n = values.len();
    let undo = bring_into_range(columns).ok_or(-4)?;
    let (rows, left_taus, right_taus) = (scratch.take::<T>(n * n), scratch.take::<T>(n), scratch.take::<T>(n));
    let (work, links) = (scratch.take(m), scratch.take(n));
    for k in 0..n {
        left_taus[k] = eliminate_column(vectors, columns, m, k);
        values[k] = columns[k * (m + 1)].re();
        if k + 1 < n {
            // If `Hᴴ` clears the conjugated row, then `conj(H)ᴴ` clears the row itself, and `A H` is what results.
            let row = &mut rows[k * n..][k + 1..n];
            row.iter_mut().zip(k + 1..).for_each(|(value, j)| *value = columns[j * m + k]);
            let tau = reflector::make(vectors, row).conjugate();
            reflector::apply_across(vectors, tau, &row[1..], (&mut columns[(k + 1) * m..], m), k + 1, work);
            row.iter_mut().for_each(|value| *value = value.conjugate());
            (right_taus[k], links[k]) = (tau, row[0].re());
        }
    }
    if !left.is_empty() {
        reflector::multiply_out(vectors, (columns, left_taus), (m, 0), left);
        reflector::multiply_out(vectors, (rows, &right_taus[..n.saturating_sub(1)]), (n, 1), right);
    }
    let (mut left, mut right) = (Basis::new(vectors, left, m), Basis::new(vectors, right, n));
    diagonalise(values, links, &mut left, &mut right).ok_or(1)?;
    sort(values, true, &mut [&mut left, &mut right]);
    values.iter_mut().for_each(|value| *value *= undo);
    Ok(())
}

/// Leaves the singular values of a bidiagonal matrix in `values`.
pub(super) fn diagonalise<R: Real>(
    values: &mut [R],
    links: &mut [R],
    left: &mut Basis<'_, R>,
    right: &mut Basis<'_, R>,
) -> Option<()> {
    iterate(values, links, left, right)?;
    for (k, value) in values.iter_mut().enumerate() {
        if num_traits::Float::is_sign_negative(*value) {
            right.negate(k);
        }
        *value = value.size();
    }
    Some(())
}

/// Works on the last unreduced block, chasing from its greater end.
fn iterate<R: Real>(d: &mut [R], e: &mut [R], left: &mut Basis<'_, R>, right: &mut Basis<'_, R>) -> Option<()> {
    let tolerance = R::epsilon() * R::of(2.0);
    let floor = R::min_positive_value() / R::epsilon();
    let (mut last, mut sweeps) = (d.len().saturating_sub(1), SWEEPS_PER_VALUE * d.len());
    let (mut previous_first, mut backwards) = (usize::MAX, false);
    while last > 0 {
        let negligible = |at: usize| e[at].abs() <= floor + tolerance * d[at].abs().max(d[at + 1].abs());
        let first = (0..last).rfind(|&at| negligible(at)).map_or(0, |at| at + 1);
        if first > 0 {
            e[first - 1] = R::zero();
        }
        if first == last {
            last -= 1;
            continue;
        }
        if last < previous_first {
            backwards = d[first].abs() < d[last].abs();
        }
        previous_first = first;
        sweeps = sweeps.checked_sub(1)?;
        // Seen from its end, the block is the transpose, so the two sides change places.
        if backwards {
            sweep(d, e, Direction { origin: last, backwards }, last - first, right, left);
        } else {
            sweep(d, e, Direction { origin: first, backwards }, last - first, left, right);
        }
    }
    Some(())
}

/// Chases a bulge `steps` rows from the origin, with the shift of the last two.
fn sweep<R: Real>(
    d: &mut [R],
    e: &mut [R],
    way: Direction,
    steps: usize,
    left: &mut Basis<'_, R>,
    right: &mut Basis<'_, R>,
) {
    let (start, end, last_link) = (d[way.row(0)], way.row(steps), way.link(steps - 1));
    let shift = lesser_singular_value(d[way.row(steps - 1)].abs(), e[last_link], d[end].abs());
    let (least, greatest) = (0..=steps)
        .map(|step| d[way.row(step)].abs())
        .fold((start.abs(), R::zero()), |range, size| (range.0.min(size), range.1.max(size)));
    if least <= R::epsilon() * greatest || (shift / start).powi(2) < R::epsilon() {
        let (mut cos, mut left_cos, mut left_sin) = (R::one(), R::one(), R::zero());
        for step in 0..steps {
            let (row, next) = (way.row(step), way.row(step + 1));
            let (sin, length);
            (cos, sin, length) = rotation(d[row] * cos, e[way.link(step)]);
            if step > 0 {
                e[way.link(step - 1)] = left_sin * length;
            }
            (left_cos, left_sin, d[row]) = rotation(left_cos * length, d[next] * sin);
            right.rotate(row, next, cos, sin);
            left.rotate(row, next, left_cos, left_sin);
        }
        let corner = d[end] * cos;
        (d[end], e[last_link]) = (corner * left_cos, corner * left_sin);
        return;
    }
    let (mut lead, mut bulge) = ((start.abs() - shift) * (start.signum() + shift / start), e[way.link(0)]);
    for step in 0..steps {
        let (row, next, link) = (way.row(step), way.row(step + 1), way.link(step));
        let (cos, sin, length) = rotation(lead, bulge);
        if step > 0 {
            e[way.link(step - 1)] = length;
        }
        right.rotate(row, next, cos, sin);
        let (above, corner) = (cos * e[link] - sin * d[row], cos * d[next]);
        let (cos, sin, length) = rotation(cos * d[row] + sin * e[link], sin * d[next]);
        left.rotate(row, next, cos, sin);
        (d[row], lead, d[next]) = (length, cos * above + sin * corner, cos * corner - sin * above);
        if step + 1 < steps {
            let after = way.link(step + 1);
            (bulge, e[after]) = (sin * e[after], cos * e[after]);
        }
    }
    e[last_link] = lead;
}

/// Of `[[f, g], [0, h]]`, where `f` and `h` are not negative and `g` is not zero.
fn lesser_singular_value<R: Real>(f: R, g: R, h: R) -> R {
    let greater = R::of(0.5) * ((f + h).length(g) + (f - h).length(g));
    f.max(h) / greater * f.min(h)
}
