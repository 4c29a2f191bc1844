//! `trsm`. Every case is restated as `M x = b` for a set of right-hand sides, by swapping strides.

use std::array::from_fn;

use super::field::{Field, Real};
use super::vectors::{Combination, Vectors};
use super::{Job, Linalg, Planner};
use crate::batch::piece;

/// With fewer right-hand sides, each is solved alone, with vectors along the matrix.
const NARROWEST_PANEL: usize = 4;

/// How the matrix of a triangular solve is read.
#[derive(Clone, Copy, Debug)]
pub struct Triangle {
    /// Solves `op(a) x = b`, and otherwise `x op(a) = b`.
    pub left: bool,
    /// Which triangle of `a` holds the matrix.
    pub lower: bool,
    /// Whether `op` transposes.
    pub transposed: bool,
    /// Whether `op` conjugates.
    pub conjugated: bool,
    /// Takes the diagonal to be ones, without reading it.
    pub unit_diagonal: bool,
}

#[derive(Clone, Copy)]
pub(super) struct System {
    pub order: usize,
    /// How many right-hand sides there are.
    pub sides: usize,
    /// The strides of `M`.
    pub down: usize,
    pub across: usize,
    /// The strides within a right-hand side, and from one to the next.
    pub along: usize,
    pub between: usize,
    /// Whether `M` is lower triangular.
    pub forward: bool,
    pub conjugated: bool,
    pub unit_diagonal: bool,
}

impl Planner {
    /// `a, b[m, n] -> x[m, n]`, where `a` is square. Like optimised BLAS, it multiplies by the diagonal's reciprocals.
    pub fn triangular_solve(self, m: usize, n: usize, triangle: Triangle) -> Linalg {
        let Triangle { left, lower, transposed, conjugated, unit_diagonal } = triangle;
        let (order, sides, along, between) = if left { (m, n, n, 1) } else { (n, m, 1, n) };
        let swapped = transposed == left;
        let (down, across) = if swapped { (1, order) } else { (order, 1) };
        let system =
            System { order, sides, down, across, along, between, forward: lower != swapped, conjugated, unit_diagonal };
        // The unrolled kernels read only half the matrix and transpose nothing, so lanes would gain nothing on them.
        if order > 8 && self.suits_lanes(order) && (1..NARROWEST_PANEL * 2).contains(&sides) {
            return by_real!(self.solve_in_lanes(system));
        }
        if self.suits_blocks(order, 9) && sides >= NARROWEST_PANEL {
            return by_real!(self.blocked_solve(system, left));
        }
        by_small_order!(self.small_solve(system), order)
            .unwrap_or_else(|| by_type!(self, T => self.any_solve::<T>(system)))
    }

    fn small_solve<R: Real, const N: usize>(self, system: System) -> Linalg {
        let System { sides, between, .. } = system;
        // Walking backwards from the last element makes an upper triangle a lower one.
        let (sign, last) = if system.forward { (1, 0) } else { (-1, N - 1) };
        let [down, across, along] = [system.down, system.across, system.along].map(|stride| sign * stride as isize);
        let kernel = move |job: Job<'_>| {
            // SAFETY: these are the documented buffers.
            let (a, b, x) =
                unsafe { (job.operand::<R>(0, N * N), job.operand::<R>(1, N * sides), job.result::<R>(2, N * sides)) };
            let a = a.as_ptr().wrapping_add(last * (N + 1));
            // SAFETY: it is only given rows and columns below `N`.
            let matrix = |i: usize, j: usize| unsafe { a.offset(i as isize * down + j as isize * across).read() };
            let inverses: [R; N] = if system.unit_diagonal { [R::one(); N] } else { from_fn(|i| matrix(i, i).recip()) };
            let (b, x) =
                (b.as_ptr().wrapping_add(last * system.along), x.as_mut_ptr().wrapping_add(last * system.along));
            if between == 1 && sides >= 4 {
                for side in (0..sides.div_ceil(4)).map(|group| (4 * group).min(sides - 4)) {
                    // SAFETY: four neighbouring sides start here. A side that is solved twice gets the same value.
                    unsafe { substitute::<R, N, 4>(matrix, &inverses, b.add(side), x.add(side), along) }
                }
            } else {
                for start in (0..sides).map(|side| side * between) {
                    // SAFETY: a side starts here.
                    unsafe { substitute::<R, N, 1>(matrix, &inverses, b.add(start), x.add(start), along) }
                }
            }
        };
        self.routine((N * (sides + 1), N), 0, Box::new(kernel))
    }

    /// A job is a panel of one matrix's right-hand sides, which is solved in scratch space.
    fn any_solve<T: Field>(self, system: System) -> Linalg {
        let System { order, sides, along, between, conjugated, .. } = system;
        let widest = if sides < NARROWEST_PANEL { 1 } else { sides.next_power_of_two().min(256 / size_of::<T>()) };
        let (panels, private) = (if order == 0 { 0 } else { sides.div_ceil(widest) }, piece::<T>(order * widest));
        let kernel = move |job: Job<'_>| {
            let (first, job) = (job.index % panels * widest, Job { index: job.index / panels, ..job });
            let count = widest.min(sides - first);
            let width = count.next_power_of_two();
            // SAFETY: these are the documented buffers, and the planned scratch space. Other panels share the result.
            let (a, b, x, mut scratch) = unsafe {
                let x = job.buffer::<T>(2).add(job.index * order * sides);
                (job.operand(0, order * order), job.operand::<T>(1, order * sides), x, job.scratch(private))
            };
            let panel = scratch.take::<T>(order * width);
            // `conj(M) x = b` is `M conj(x) = conj(b)`.
            for (i, row) in panel.chunks_exact_mut(width).enumerate() {
                (0..count)
                    .for_each(|side| row[side] = b[i * along + (first + side) * between].conjugate_if(conjugated));
                row[count..].fill(T::zero());
            }
            system.solve(self.vectors, a, panel, width);
            for (i, row) in panel.chunks_exact(width).enumerate() {
                for (side, value) in (first..).zip(&row[..count]) {
                    // SAFETY: the element is in this panel's sides.
                    unsafe { x.add(i * along + side * between).write(value.conjugate_if(conjugated)) }
                }
            }
        };
        Self { batch: self.batch * panels, ..self }.routine(
            (order * (widest + 8), order / 2),
            private,
            Box::new(kernel),
        )
    }
}

/// Forward substitution for `W` neighbouring right-hand sides.
///
/// # Safety
///
/// Both pointers reach `N` groups of `W` elements, `along` apart.
#[inline(always)]
unsafe fn substitute<R: Real, const N: usize, const W: usize>(
    matrix: impl Fn(usize, usize) -> R,
    inverses: &[R; N],
    b: *const R,
    x: *mut R,
    along: isize,
) {
    let mut solved = [[R::zero(); W]; N];
    unrolled!(for i in 0..N {
        // SAFETY: `i` is below `N`.
        let mut rest = unsafe { b.offset(i as isize * along).cast::<[R; W]>().read() };
        for (j, known) in solved.iter().enumerate().take(i) {
            let weight = matrix(i, j);
            (0..W).for_each(|side| rest[side] -= weight * known[side]);
        }
        (0..W).for_each(|side| solved[i][side] = rest[side] * inverses[i]);
        // SAFETY: likewise.
        unsafe { x.offset(i as isize * along).cast::<[R; W]>().write(solved[i]) }
    });
}

impl System {
    /// Solves in place for a panel whose rows hold `width` right-hand sides.
    fn solve<T: Field>(self, vectors: Vectors, a: &[T], panel: &mut [T], width: usize) {
        let Self { order, down, across, .. } = self;
        for step in 0..order {
            let i = if self.forward { step } else { order - 1 - step };
            let (before, rest) = panel.split_at_mut(i * width);
            let (row, after) = rest.split_at_mut(width);
            let ((solved, solved_from), (open, open_from)) =
                if self.forward { ((before, 0), (after, i + 1)) } else { ((after, i + 1), (before, 0)) };
            let by_columns = width == 1 && down == 1;
            if step > 0 && !by_columns {
                let weights = &a[i * down + solved_from * across..];
                if width == 1 && !T::COMPLEX {
                    row[0] -= vectors.dot(solved, weights);
                } else {
                    vectors.subtract(
                        row,
                        &Combination { count: step, weights, weight_step: across, rows: solved, row_step: width },
                    );
                }
            }
            if !self.unit_diagonal {
                let inverse = T::one().over(a[i * (order + 1)]);
                row.iter_mut().for_each(|value| *value *= inverse);
            }
            if by_columns {
                vectors.subtract_multiple(open, row[0], &a[open_from + i * across..]);
            }
        }
    }
}
