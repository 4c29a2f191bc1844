//! What the iterations on tridiagonal and bidiagonal matrices share: plane rotations, and a block seen from either end.

use super::field::{Field, Real, first_greatest};
use super::matrix::{swap_lines, two_lines};
use super::vectors::Vectors;

/// The cosine, which is never negative, the sine and the length of the rotation that takes `(f, g)` to `(length, 0)`.
#[inline(always)]
pub(super) fn rotation<R: Real>(f: R, g: R) -> (R, R, R) {
    if g.is_zero() {
        return (R::one(), R::zero(), f);
    }
    let length = f.length(g).copysign(f);
    if length.abs() >= R::min_positive_value() {
        return (f / length, g / length, length);
    }
    // A subnormal length has too few digits to divide by.
    let (f, g) = (f / R::epsilon(), g / R::epsilon());
    let scaled = f.hypot(g).copysign(f);
    (f / scaled, g / scaled, length)
}

/// Vectors that follow the rotations, each a line. A complex line is twice as many real numbers.
pub(super) struct Basis<'a, R> {
    vectors: Vectors,
    lines: &'a mut [R],
    len: usize,
}

impl<'a, R: Real> Basis<'a, R> {
    /// With no lines, nothing is tracked.
    pub(super) fn new<T: Field<Real = R>>(vectors: Vectors, lines: &'a mut [T], len: usize) -> Self {
        let len = if lines.is_empty() { 0 } else { len * size_of::<T>() / size_of::<R>() };
        Self { vectors, lines: bytemuck::cast_slice_mut(lines), len }
    }

    #[inline]
    pub(super) fn rotate(&mut self, first: usize, second: usize, cos: R, sin: R) {
        if self.len > 0 {
            let (first, second) = two_lines(self.lines, self.len, first, second);
            self.vectors.rotate(first, second, cos, sin);
        }
    }

    pub(super) fn negate(&mut self, line: usize) {
        self.lines[line * self.len..][..self.len].iter_mut().for_each(|value| *value = -*value);
    }
}

/// Sorts values, and their vectors with them.
pub(super) fn sort<R: Real>(values: &mut [R], descending: bool, bases: &mut [&mut Basis<'_, R>]) {
    for k in 0..values.len() {
        let best = k + first_greatest(values[k..].iter().map(|&value| if descending { value } else { -value }));
        values.swap(k, best);
        bases.iter_mut().for_each(|basis| swap_lines(basis.lines, basis.len, k, best));
    }
}

/// Counts the rows of a block from its first or from its last, so that one sweep serves both directions.
#[derive(Clone, Copy)]
pub(super) struct Direction {
    pub origin: usize,
    pub backwards: bool,
}

impl Direction {
    #[inline(always)]
    pub(super) fn row(self, step: usize) -> usize {
        if self.backwards { self.origin - step } else { self.origin + step }
    }

    /// The off-diagonal element between this step's row and the next one's.
    #[inline(always)]
    pub(super) fn link(self, step: usize) -> usize {
        self.row(step) - usize::from(self.backwards)
    }
}
