//! The vectors of a tridiagonal or a bidiagonal matrix, by divide and conquer: Cuppen's method, in the stable form that
//! Gu and Eisenstat gave it for both.
//!
//! The matrix is halved until the pieces are small enough to iterate on. In the vectors of two halves, their whole is a
//! diagonal matrix and a term of rank one, whose own vectors are known from the roots of a `secular` equation. So a
//! `merge` is mostly one matrix product.
//!
//! A tridiagonal matrix is cut at a link, which is taken out of the two diagonal elements beside it. A bidiagonal one is
//! cut at a row, which leaves each piece but the last with one more column than it has rows.

mod merge;
mod secular;

use std::ops::Range;

use self::merge::Merges;
use super::Panels;
use crate::linalg::block::Block;
use crate::linalg::field::Real;
use crate::linalg::matrix::padded;
use crate::linalg::phases::{Part, Plan, Site};
use crate::linalg::products::Products;
use crate::linalg::rotation::{Basis, rotation, sort};
use crate::linalg::{eigh, svd};

/// The largest piece that is left to the iteration.
const LEAF: usize = 20;

/// A matrix that an earlier phase leaves, unless it sets `info`.
#[derive(Clone, Copy)]
pub(super) struct Bands<R: Real> {
    /// The diagonal, which the values replace.
    pub values: Site<R>,
    pub links: Site<R>,
    /// What the values are multiplied by in the end.
    pub undo: Site<R>,
    pub bidiagonal: bool,
    /// The number of the buffer.
    pub info: usize,
}

/// A piece of the matrix.
struct Node {
    rows: Range<usize>,
    columns: Range<usize>,
}

/// The vectors on one side, each a line, and a copy of those that a merge combines.
#[derive(Clone, Copy)]
struct Side<R> {
    lines: Site<R>,
    gathered: Panels<R>,
}

#[derive(Clone, Copy)]
struct Problem<R: Real> {
    products: Products<R>,
    bands: Bands<R>,
    n: usize,
    right: Side<R>,
    /// Only a bidiagonal matrix has other vectors on the left.
    left: Option<Side<R>>,
}

impl<R: Real> Bands<R> {
    pub fn reserve(plan: &mut Plan<R>, values: Site<R>, bidiagonal: bool, info: usize) -> Self {
        Self { values, links: plan.reserve(1, values.shape().1), undo: plan.reserve(1, 1), bidiagonal, info }
    }

    /// Adds a phase that finds the values alone.
    pub fn plan_values(self, plan: &mut Plan<R>) {
        let n = self.values.shape().1 as u64;
        plan.phase_unless_failed(self.info, 1, 30 * n * n, move |part| {
            // SAFETY: there is no other part, and no view of these is used while the slices live.
            let ([values, links, undo], info) = unsafe {
                ([self.values, self.links, self.undo].map(|site| part.at(site).elements()), part.job.info(self.info))
            };
            let [left, right] = &mut [Basis::none(), Basis::none()];
            *info = i32::from(self.iterate(values, links, left, right).is_none());
            self.finish(values, undo[0], left, right);
        });
    }

    /// Adds the phases that find the values and the vectors. Returns the left and the right vectors, as columns.
    pub fn plan_vectors(self, plan: &mut Plan<R>) -> [Site<R>; 2] {
        let n = self.values.shape().1;
        let mut side = || Side { lines: plan.reserve(n, padded::<R>(n)), gathered: Panels::reserve(plan, n, n) };
        let (right, left) = (side(), self.bidiagonal.then(side));
        let problem = Problem { products: plan.products, bands: self, n, right, left };
        let depth = n.div_ceil(LEAF).next_power_of_two().ilog2();
        plan.phase_unless_failed(self.info, 1 << depth, 60 * (n * (n >> depth)) as u64, move |part| {
            problem.solve_leaf(part, &problem.node(depth, part.index));
        });
        plan.phase_unless_failed(self.info, 1, 0, move |part| {
            // SAFETY: there is no other part.
            let (values, info) = unsafe { (part.at(self.values), part.job.info(self.info)) };
            *info = i32::from((0..n).any(|at| values.get(0, at).is_nan()));
        });
        let merges = Merges::reserve(plan, problem);
        (0..depth).rev().for_each(|level| merges.plan_level(plan, level));
        plan.phase_unless_failed(self.info, 1, (n * n) as u64, move |part| {
            // SAFETY: there is no other part, and no view of these is used while the slices live.
            let ([values, undo], [left, right]) = unsafe {
                (
                    [self.values, self.undo].map(|site| part.at(site).elements()),
                    &mut problem.bases(part, &problem.node(0, 0)),
                )
            };
            self.finish(values, undo[0], left, right);
        });
        [left.unwrap_or(right), right].map(|side| side.lines.first_columns(n).transposed_if(true))
    }

    fn iterate<'a>(
        &self,
        values: &mut [R],
        links: &mut [R],
        left: &mut Basis<'a, R>,
        right: &mut Basis<'a, R>,
    ) -> Option<()> {
        if self.bidiagonal {
            svd::diagonalise(values, links, left, right)
        } else {
            eigh::diagonalise(values, links, right)
        }
    }

    fn finish<'a>(&self, values: &mut [R], undo: R, left: &mut Basis<'a, R>, right: &mut Basis<'a, R>) {
        sort(values, self.bidiagonal, &mut [left, right]);
        values.iter_mut().for_each(|value| *value *= undo);
    }
}

impl<R: Real> Problem<R> {
    /// A piece of the `2^level` that the matrix is cut into.
    fn node(&self, level: u32, index: usize) -> Node {
        let gap = usize::from(self.bands.bidiagonal);
        let [start, end] = [index, index + 1].map(|edge| (edge * (self.n + gap)) >> level);
        Node { rows: start..end - gap, columns: start..end.min(self.n) }
    }

    /// A piece's left and right vectors.
    ///
    /// # Safety
    ///
    /// The part alone has the piece.
    unsafe fn bases(&self, part: Part<'_>, node: &Node) -> [Basis<'static, R>; 2] {
        [(self.left, &node.rows), (Some(self.right), &node.columns)].map(|(side, span)| {
            // SAFETY: the caller has these lines.
            let lines = side.map(|side| unsafe { part.at(side.lines) }.part(span.clone(), span.clone()));
            lines.map_or(Basis::none(), |lines| Basis::of_lines(self.products.loops, lines))
        })
    }

    /// Leaves NaN among the values if the iteration fails.
    fn solve_leaf(&self, part: Part<'_>, node: &Node) {
        let Node { rows, columns } = node;
        for side in self.left.iter().chain([&self.right]) {
            // SAFETY: the columns of the pieces are apart, and each part writes the lines with those numbers.
            let lines: Block<R> = unsafe { part.at(side.lines) };
            lines.with_rows(columns.clone()).clear();
            columns.clone().for_each(|at| lines.set(at, at, R::one()));
        }
        // SAFETY: the slices are this piece's own. The links at its ends are only read, and through the view.
        let (all_links, values, links, [left, right]) = unsafe {
            let (values, links) = (part.at(self.bands.values), part.at(self.bands.links));
            let own = links.with_columns(rows.start..rows.end - 1).elements();
            (links, values.with_columns(rows.clone()).elements(), own, &mut self.bases(part, node))
        };
        let (len, mut after) = (rows.len(), if rows.end < self.n { all_links.get(0, rows.end - 1) } else { R::zero() });
        if !self.bands.bidiagonal {
            values[0] -= rows.start.checked_sub(1).map_or(R::zero(), |before| all_links.get(0, before).abs());
            values[len - 1] -= after.abs();
        }
        // Rotations chase the one element of a further column up and out of the piece.
        for at in (0..len).rev().filter(|_| columns.len() > len) {
            let (cos, sin);
            (cos, sin, values[at]) = rotation(values[at], after);
            right.rotate(at, len, cos, sin);
            if at > 0 {
                (after, links[at - 1]) = (-sin * links[at - 1], cos * links[at - 1]);
            }
        }
        if self.bands.iterate(values, links, left, right).is_none() {
            values[0] = R::nan();
        }
    }
}
