//! Batches of small real matrices, with one problem in each lane of a vector. A job is a group of problems, which is
//! transposed into scratch space and back.

use std::ops::Range;

use super::block::Block;
use super::field::Real;
use super::products::Products;
use super::triangular::System;
use super::{Job, Linalg, Planner};
use crate::batch::{Pieces, piece};

/// With fewer problems, too many lanes would idle.
const SMALLEST_BATCH: usize = 8;

impl Planner {
    /// Whether the batch is best worked on in lanes. A tiny matrix is as quick in registers. A large one fills vectors
    /// alone, which it does the sooner the fewer lanes they have.
    pub(super) fn suits_lanes(self, order: usize) -> bool {
        let lanes = self.vectors.isa().vector_bytes() / self.element.size();
        !self.element.is_complex() && self.batch >= SMALLEST_BATCH && (4..=16 + 2 * lanes).contains(&order)
    }

    pub(super) fn cholesky_in_lanes<R: Real>(self, n: usize, lower: bool) -> Linalg {
        self.in_groups::<R>(&[n * n], n * n * n / 6, move |mut group| {
            // SAFETY: these are the documented buffers.
            let (a, factor, infos) = unsafe { (group.buffer(0, n * n), group.buffer(1, n * n), group.integers(2, 1)) };
            let matrix = group.gather(a);
            group.products.loops.cholesky_lanes(matrix, n, lower);
            group.scatter(factor, matrix);
            for (lane, info) in infos.iter_mut().enumerate() {
                // NaN spreads from a failed pivot to all the later ones, so the last tells whether to look.
                let is_good = |j: usize| matrix.get(j * (n + 1), lane) > R::zero();
                *info = if is_good(n - 1) { 0 } else { (0..n).take_while(|&j| is_good(j)).count() as i32 + 1 };
            }
        })
    }

    pub(super) fn lu_in_lanes<R: Real>(self, n: usize) -> Linalg {
        self.in_groups::<R>(&[n * n, n], n * n * (n / 3 + 16), move |mut group| {
            // SAFETY: these are the documented buffers.
            let (a, lu, pivots, infos) =
                unsafe { (group.buffer(0, n * n), group.buffer(1, n * n), group.integers(2, n), group.integers(3, 1)) };
            let (matrix, chosen) = (group.gather(a), group.vectors(n));
            group.products.loops.lu_lanes(matrix, n, chosen);
            group.scatter(lu, matrix);
            for (lane, (pivots, info)) in pivots.chunks_exact_mut(n).zip(infos).enumerate() {
                for (k, pivot) in pivots.iter_mut().enumerate() {
                    *pivot = chosen.get(k, lane).to_i32().unwrap_or(0) + 1;
                }
                *info = (0..n).position(|k| matrix.get(k * (n + 1), lane).is_zero()).map_or(0, |k| k as i32 + 1);
            }
        })
    }

    pub(super) fn solve_in_lanes<R: Real>(self, system: System) -> Linalg {
        let (square, len) = (system.order * system.order, system.order * system.sides);
        self.in_groups::<R>(&[square, len], square * system.sides / 2, move |mut group| {
            // SAFETY: these are the documented buffers.
            let (a, b, x) = unsafe { (group.buffer(0, square), group.buffer(1, len), group.buffer(2, len)) };
            let (matrix, sides) = (group.gather(a), group.gather(b));
            group.products.loops.solve_lanes(matrix, system, sides);
            group.scatter(x, sides);
        })
    }

    /// A group takes scratch space for so many vectors at a time, and about `operations` operations on vectors.
    fn in_groups<R: Real>(
        self,
        vectors: &[usize],
        operations: usize,
        kernel: impl Fn(Group<'_, R>) + Send + Sync + 'static,
    ) -> Linalg {
        let products = Products::<R>::new(self.vectors);
        let lanes = products.loops.lanes;
        let private = vectors.iter().map(|len| piece::<R>(len * lanes)).sum();
        let run = move |job: Job<'_>| {
            let problems = job.index * lanes..self.batch.min((job.index + 1) * lanes);
            // SAFETY: this is the planned scratch space.
            kernel(Group { job, problems, products, scratch: unsafe { job.scratch(private) } });
        };
        let nanoseconds = operations / 2 + 2 * vectors.iter().sum::<usize>();
        Linalg::of_jobs(self.batch.div_ceil(lanes), nanoseconds as u64, private, Box::new(run))
    }
}

struct Group<'a, R: Real> {
    job: Job<'a>,
    problems: Range<usize>,
    products: Products<R>,
    scratch: Pieces<'a>,
}

impl<'a, R: Real> Group<'a, R> {
    /// The group's problems, each a row.
    ///
    /// # Safety
    ///
    /// The routine documents `buffer` as having `len` elements for each matrix, and only a result is written.
    unsafe fn buffer(&self, buffer: usize, len: usize) -> Block<R> {
        // SAFETY: no other job has these problems.
        unsafe { Block::new(self.job.buffer::<R>(buffer).add(self.problems.start * len), self.problems.len(), len) }
    }

    /// # Safety
    ///
    /// Likewise for a result of `i32`, which the kernel takes once.
    unsafe fn integers(&self, buffer: usize, len: usize) -> &'a mut [i32] {
        // SAFETY: no other job has these problems.
        unsafe {
            let start = self.job.buffer::<i32>(buffer).add(self.problems.start * len);
            std::slice::from_raw_parts_mut(start, self.problems.len() * len)
        }
    }

    fn vectors(&mut self, len: usize) -> Block<R> {
        let lanes = self.products.loops.lanes;
        // SAFETY: the piece is this thread's until the job ends, and only the view reaches it.
        unsafe { Block::new(self.scratch.take(len * lanes).as_mut_ptr(), len, lanes) }
    }

    fn gather(&mut self, problems: Block<R>) -> Block<R> {
        let vectors = self.vectors(problems.columns());
        if problems.rows() < vectors.columns() {
            // Whatever the idle lanes held might be subnormal, and slow.
            vectors.clear();
        }
        self.products.copy(vectors.with_columns(0..problems.rows()), problems.transposed());
        vectors
    }

    fn scatter(&self, problems: Block<R>, vectors: Block<R>) {
        self.products.copy(problems, vectors.with_columns(0..problems.rows()).transposed());
    }
}
