//! What the iterations on tridiagonal and bidiagonal matrices share: plane rotations, and a block seen from either end.

use std::marker::PhantomData;

use super::block::Block;
use super::field::{Field, Real, first_greatest};
use super::loops::{Loops, Turn};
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
pub(super) struct Basis<'a, R: Real>(Option<Lines<R>>, PhantomData<&'a ()>);

struct Lines<R: Real> {
    loops: &'static Loops<R>,
    lines: Block<R>,
    /// Room for turns that wait to be replayed, a row for each. With no room, each is made at once.
    log: Block<R>,
    logged: usize,
}

impl<'a, R: Real> Basis<'a, R> {
    /// With no lines, nothing is tracked.
    pub(super) fn new<T: Field<Real = R>>(vectors: Vectors, lines: &'a mut [T], len: usize) -> Self {
        if lines.is_empty() {
            return Self::none();
        }
        // SAFETY: the view is of the slice, which is borrowed for as long.
        let lines =
            unsafe { Block::new(lines.as_mut_ptr().cast(), lines.len() / len, len * size_of::<T>() / size_of::<R>()) };
        Self::with_log(R::loops(vectors), lines, lines.with_rows(0..0))
    }

    pub(super) fn none() -> Self {
        Self(None, PhantomData)
    }

    /// The lines will lack the first [`Self::logged`] turns of the log.
    pub(super) fn with_log(loops: &'static Loops<R>, lines: Block<R>, log: Block<R>) -> Self {
        Self(Some(Lines { loops, lines, log, logged: 0 }), PhantomData)
    }

    pub(super) fn logged(&self) -> usize {
        self.0.as_ref().map_or(0, |lines| lines.logged)
    }

    #[inline(always)]
    pub(super) fn rotate(&mut self, first: usize, second: usize, cos: R, sin: R) {
        let Some(Lines { loops, lines, log, logged }) = &mut self.0 else { return };
        let turn = Turn { first: first as u32, second: second as u32, cos, sin };
        if log.rows() == 0 {
            return loops.rotate(*lines, turn);
        }
        if *logged == log.rows() {
            loops.replay(*lines, *log);
            *logged = 0;
        }
        // SAFETY: the elements are in the view, and a turn is aligned as they are.
        unsafe { log.part(*logged..*logged + 1, 0..Turn::<R>::LEN).address(0, 0).cast::<Turn<R>>().write(turn) };
        *logged += 1;
    }

    pub(super) fn negate(&mut self, line: usize) {
        self.rotate(line, line, -R::one(), R::zero());
    }

    fn swap(&mut self, first: usize, second: usize) {
        match &self.0 {
            Some(Lines { lines, log, .. }) if log.rows() == 0 => lines.swap_rows(first, second),
            _ => {
                self.rotate(first, second, R::zero(), R::one());
                self.negate(second);
            }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_fills_up_loses_no_turn() {
        let (vectors, len) = (Vectors::new(crate::Isa::detect()), 32);
        let [eager, logged] = [0, 3].map(|capacity| {
            let mut values: Vec<f64> = (0..4 * len).map(|at| (at as f64).sin()).collect();
            let mut room = [0.0; 3 * Turn::<f64>::LEN];
            // SAFETY: the views are of these two, which are not used until the views are done with.
            let (lines, log) = unsafe {
                (Block::new(values.as_mut_ptr(), 4, len), Block::new(room.as_mut_ptr(), capacity, Turn::<f64>::LEN))
            };
            let mut basis = Basis::with_log(f64::loops(vectors), lines, log);
            for (first, second) in [(0, 1), (1, 2), (2, 3), (3, 2), (0, 1)] {
                basis.rotate(first, second, 0.6, 0.8);
            }
            basis.negate(1);
            basis.swap(0, 3);
            if capacity > 0 {
                f64::loops(vectors).replay(lines, log.with_rows(0..basis.logged()));
            }
            values
        });
        assert_eq!(eager, logged);
    }
}
