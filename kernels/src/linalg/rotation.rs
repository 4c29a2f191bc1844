//! What the iterations on tridiagonal and bidiagonal matrices share: plane rotations, and a block seen from either end.

use std::marker::PhantomData;

use super::block::Block;
use super::field::{Field, Real, first_greatest};
use super::loops::Loops;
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
pub(super) struct Basis<'a, R: Real>(Option<(&'static Loops<R>, Block<R>)>, PhantomData<&'a ()>);

impl<'a, R: Real> Basis<'a, R> {
    /// With no lines, nothing is tracked.
    pub(super) fn new<T: Field<Real = R>>(vectors: Vectors, lines: &'a mut [T], len: usize) -> Self {
        if lines.is_empty() {
            return Self::none();
        }
        // SAFETY: the view is of the slice, which is borrowed for as long.
        let lines =
            unsafe { Block::new(lines.as_mut_ptr().cast(), lines.len() / len, len * size_of::<T>() / size_of::<R>()) };
        Self::of_lines(R::loops(vectors), lines)
    }

    pub(super) fn none() -> Self {
        Self(None, PhantomData)
    }

    pub(super) fn of_lines(loops: &'static Loops<R>, lines: Block<R>) -> Self {
        Self(Some((loops, lines)), PhantomData)
    }

    #[inline(always)]
    pub(super) fn rotate(&mut self, first: usize, second: usize, cos: R, sin: R) {
        if let Some((loops, lines)) = self.0 {
            loops.rotate(lines.row(first), lines.row(second), cos, sin);
        }
    }

    pub(super) fn negate(&mut self, line: usize) {
        if let Some((_, lines)) = self.0 {
            (0..lines.columns()).for_each(|at| lines.set(line, at, -lines.get(line, at)));
        }
    }

    fn swap(&mut self, first: usize, second: usize) {
        if let Some((_, lines)) = self.0 {
            lines.swap_rows(first, second);
        }
    }
}

/// Sorts values, and their vectors with them.
pub(super) fn sort<R: Real>(values: &mut [R], descending: bool, bases: &mut [&mut Basis<'_, R>]) {
    for k in 0..values.len() {
        let best = k + first_greatest(values[k..].iter().map(|&value| if descending { value } else { -value }));
        if best != k {
            values.swap(k, best);
            bases.iter_mut().for_each(|basis| basis.swap(k, best));
        }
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
