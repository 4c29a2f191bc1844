//! Householder reflectors `H = I − τ v vᴴ`, where `v` starts with a 1 that is not stored.

use num_traits::{Float, Zero};

use super::field::{Field, Real};
use super::vectors::Vectors;

/// Finds the reflector for which `Hᴴ x` is real in its first element and zero in the rest. Leaves that element in `x`,
/// followed by the stored part of `v`, and returns `τ`.
pub(super) fn make<T: Field>(vectors: Vectors, x: &mut [T]) -> T {
    let (head, tail) = x.split_at_mut(1);
    let (alpha, rest) = (head[0], vectors.norm(tail));
    if rest.is_zero() && alpha.im().is_zero() {
        return T::zero();
    }
    let beta = -alpha.modulus().length(rest).copysign(alpha.re());
    let tiny = T::Real::min_positive_value() / T::Real::epsilon();
    if beta.abs() < tiny {
        // So near the subnormals, `β` has too few digits for `H` to be unitary.
        x.iter_mut().for_each(|value| *value = value.times(tiny.recip()));
        let tau = make(vectors, x);
        x[0] = x[0].times(tiny);
        return tau;
    }
    let inverse = T::one().over(alpha - T::real(beta));
    vectors.scale(tail, inverse);
    head[0] = T::real(beta);
    T::new((beta - alpha.re()) / beta, -alpha.im() / beta)
}

/// Multiplies by `H` the elements from `start` on of each line, which end with the line.
pub(super) fn apply<T: Field>(vectors: Vectors, tau: T, stored: &[T], lines: &mut [T], start: usize) {
    if tau.is_zero() {
        return;
    }
    for line in lines.chunks_exact_mut(start + 1 + stored.len()) {
        let (head, tail) = line[start..].split_at_mut(1);
        if stored.len() < 8 {
            let factor = tau * stored.iter().zip(&*tail).fold(head[0], |sum, (&v, &x)| sum + v.conjugate() * x);
            head[0] -= factor;
            tail.iter_mut().zip(stored).for_each(|(x, &v)| *x -= factor * v);
        } else {
            let factor = tau * (head[0] + vectors.dot(stored, tail));
            head[0] -= factor;
            vectors.subtract_multiple(tail, factor, stored);
        }
    }
}

/// Multiplies by `H` the vectors that run across the lines, each `len` long, from element `start` on.
pub(super) fn apply_across<T: Field>(
    vectors: Vectors,
    tau: T,
    stored: &[T],
    (lines, len): (&mut [T], usize),
    start: usize,
    work: &mut [T],
) {
    if tau.is_zero() || start >= len {
        return;
    }
    let sums = &mut work[start..len];
    let (head, tail) = lines.split_at_mut(len);
    sums.copy_from_slice(&head[start..]);
    for (line, &v) in tail.chunks_exact(len).zip(stored) {
        vectors.subtract_multiple(sums, -v.conjugate(), &line[start..]);
    }
    vectors.subtract_multiple(&mut head[start..], tau, sums);
    for (line, &v) in tail.chunks_exact_mut(len).zip(stored) {
        vectors.subtract_multiple(&mut line[start..], tau * v, sums);
    }
}

/// Writes the first columns of `H₀ H₁ …` as the lines of `product`. Reflector `k` starts at element `k + shift` of
/// line `k` of `reflectors`, and all the lines are `len` long.
pub(super) fn multiply_out<T: Field>(
    vectors: Vectors,
    (reflectors, taus): (&[T], &[T]),
    (len, shift): (usize, usize),
    product: &mut [T],
) {
    super::matrix::set_identity(product, len);
    for (k, &tau) in taus.iter().enumerate().rev() {
        let start = k + shift;
        apply(vectors, tau, &reflectors[k * len..][start + 1..len], &mut product[start * len..], start);
    }
}
