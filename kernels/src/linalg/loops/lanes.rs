//! Small problems, one in each lane. A row of a view is one vector, which holds the same element of every problem.

use super::{Block, Real, Vector, divide, minus_product};
use crate::linalg::triangular::System;

/// A matrix of vectors.
#[derive(Clone, Copy)]
struct Grid<V> {
    start: *mut V,
    down: isize,
    across: isize,
}

impl<R: Real, V: Vector<Scalar = R>> Grid<V> {
    /// Checks that the view is `len` adjacent vectors.
    #[inline(always)]
    fn new(view: Block<R>, len: usize, down: usize, across: usize) -> Self {
        assert!((view.rows(), view.columns(), view.strides()) == (len, V::LANES, (V::LANES as isize, 1)));
        let start = view.address(0, 0).cast::<V>();
        assert!(start.is_aligned());
        Self { start, down: down as isize, across: across as isize }
    }

    #[inline(always)]
    fn at(self, row: usize, column: usize) -> *mut V {
        self.start.wrapping_offset(row as isize * self.down + column as isize * self.across)
    }

    #[inline(always)]
    fn transposed(self) -> Self {
        Self { down: self.across, across: self.down, ..self }
    }

    /// For each of the rows, `self[row, column] -= Σ left[row, k] right[k, column]`, over `k` below `depth`.
    #[inline(always)]
    unsafe fn subtract(self, rows: std::ops::Range<usize>, column: usize, left: Self, right: Self, depth: usize) {
        let mut row = rows.start;
        macro_rules! at_once {
            ($count:literal) => {
                for _ in 0..(rows.end - row) / $count {
                    let mut rests = [V::zeroed(); $count];
                    for index in 0..$count {
                        rests[index] = *self.at(row + index, column);
                    }
                    for k in 0..depth {
                        let factor = *right.at(k, column);
                        for index in 0..$count {
                            rests[index] = minus_product(rests[index], factor, *left.at(row + index, k));
                        }
                    }
                    for index in 0..$count {
                        *self.at(row + index, column) = rests[index];
                    }
                    row += $count;
                }
            };
        }
        at_once!(4);
        at_once!(1);
    }
}

/// Replaces one triangle with Cholesky's factor. A pivot that is not positive leaves zero or NaN on the diagonal.
#[inline(always)]
pub(super) unsafe fn cholesky_lanes<R: Real, V: Vector<Scalar = R>>(matrix: Block<R>, n: usize, lower: bool) {
    let l = if lower { Grid::<V>::new(matrix, n * n, n, 1) } else { Grid::new(matrix, n * n, 1, n) };
    for j in 0..n {
        l.subtract(j..n, j, l, l.transposed(), j);
        let mut root = *l.at(j, j);
        for lane in 0..V::LANES {
            root.lanes_mut()[lane] = root.lanes_mut()[lane].sqrt();
        }
        *l.at(j, j) = root;
        let inverse = divide(V::splat(R::one()), root);
        for i in j + 1..n {
            *l.at(i, j) = (*l.at(i, j)).mul(inverse);
        }
    }
}

/// Eliminates in Crout's order. `pivots` gets the row that each step chose, as a number.
#[inline(always)]
pub(super) unsafe fn lu_lanes<R: Real, V: Vector<Scalar = R>>(matrix: Block<R>, n: usize, pivots: Block<R>) {
    let (a, pivots) = (Grid::<V>::new(matrix, n * n, n, 1), Grid::<V>::new(pivots, n, 1, 0));
    for k in 0..n {
        a.subtract(k..n, k, a, a, k);
        let (mut best, mut chosen) = (*a.at(k, k), V::splat(R::of(k as f64)));
        for i in k + 1..n {
            let (mut next, row) = (*a.at(i, k), R::of(i as f64));
            for lane in 0..V::LANES {
                let (value, held) = (next.lanes_mut()[lane], best.lanes_mut()[lane]);
                let greater = value.abs() > held.abs();
                best.lanes_mut()[lane] = if greater { value } else { held };
                chosen.lanes_mut()[lane] = if greater { row } else { chosen.lanes_mut()[lane] };
            }
        }
        *pivots.at(k, 0) = chosen;
        for lane in 0..V::LANES {
            let row = (*pivots.at(k, 0).cast::<R>().add(lane)).to_usize().unwrap_or(k);
            for j in 0..if row == k { 0 } else { n } {
                std::ptr::swap(a.at(k, j).cast::<R>().add(lane), a.at(row, j).cast::<R>().add(lane));
            }
        }
        for lane in 0..V::LANES {
            let pivot = best.lanes_mut()[lane];
            best.lanes_mut()[lane] = if pivot.is_zero() { R::one() } else { pivot };
        }
        for i in k + 1..n {
            *a.at(i, k) = divide(*a.at(i, k), best);
        }
        let t = a.transposed();
        t.subtract(k + 1..n, k, t, t, k);
    }
}

/// Replaces the right-hand sides in `x` with the solutions.
#[inline(always)]
pub(super) unsafe fn solve_lanes<R: Real, V: Vector<Scalar = R>>(matrix: Block<R>, system: System, x: Block<R>) {
    let System { order, sides, .. } = system;
    let mut l = Grid::<V>::new(matrix, order * order, system.down, system.across);
    let mut x = Grid::<V>::new(x, order * sides, system.between, system.along);
    if !system.forward {
        l = Grid { start: l.at(order - 1, order - 1), down: -l.down, across: -l.across };
        x = Grid { start: x.at(0, order - 1), across: -x.across, ..x };
    }
    for i in 0..order {
        x.subtract(0..sides, i, x, l.transposed(), i);
        if !system.unit_diagonal {
            let inverse = divide(V::splat(R::one()), *l.at(i, i));
            for side in 0..sides {
                *x.at(side, i) = (*x.at(side, i)).mul(inverse);
            }
        }
    }
}
