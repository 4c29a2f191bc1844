//! Elimination with partial pivoting, by panels, and by strips of columns within a panel.

use std::ops::Range;

use super::{PANEL, Panels, whole_lines};
use crate::dot::matrix::pieces;
use crate::linalg::block::Block;
use crate::linalg::field::Real;
use crate::linalg::loops::{Diagonal, STRIP};
use crate::linalg::matrix::padded;
use crate::linalg::phases::{Part, Plan, Site};
use crate::linalg::products::Products;
use crate::linalg::{Linalg, Planner};

#[derive(Clone, Copy)]
struct Lu<R: Real> {
    products: Products<R>,
    panels: Panels<R>,
    /// The columns of a strip, and then its pivots.
    lines: Site<R>,
    steps: usize,
}

impl Planner {
    pub(in crate::linalg) fn blocked_lu<R: Real>(self, m: usize, n: usize) -> Linalg {
        let mut plan = Plan::<R>::new(self);
        let (products, panels, steps) = (plan.products, Panels::reserve(&mut plan, m, n), m.min(n));
        let lu = Lu { products, panels, lines: plan.reserve_private(STRIP + 1, padded::<R>(m)), steps };
        let [a, result] = [0, 1].map(|buffer| Site::<R>::buffer(buffer, m, n));
        plan.phase(panels.count(), plan.time([m, n + 4 * n.min(PANEL), 16]), move |part| {
            // SAFETY: each part writes its own panel.
            let (a, panel) = unsafe { (part.at(a), panels.at(part, part.index)) };
            products.copy(panel, a.with_columns(panels.span(part.index)));
            if part.index == 0 {
                lu.factorise(part, 0);
            }
        });
        for k in 0..steps.div_ceil(PANEL) {
            let span = lu.steps_of(k);
            plan.phase(panels.count() - k - 1, plan.time([m - span.start, n - span.start, PANEL]), move |part| {
                // SAFETY: panel `k` and its pivots are finished, and each part writes its own later panel.
                let (left, panel, pivots) =
                    unsafe { (panels.at(part, k), panels.at(part, k + 1 + part.index), lu.pivots(part, span.clone())) };
                exchange(panel, span.start, pivots);
                let rows = span.start..m;
                lu.eliminate(left.part(rows.clone(), 0..span.len()), panel.with_rows(rows));
                if part.index == 0 {
                    lu.factorise(part, k + 1);
                }
            });
        }
        plan.phase(panels.count(), plan.time([m, n, 16]), move |part| {
            let later = lu.steps_of(part.index).end..steps;
            // SAFETY: the pivots are finished, and each part writes its own panel and those columns of the result.
            let (result, panel, pivots) =
                unsafe { (part.at(result), panels.at(part, part.index), lu.pivots(part, later.clone())) };
            exchange(panel, later.start, pivots);
            products.copy(result.with_columns(panels.span(part.index)), panel);
        });
        plan.finish()
    }
}

impl<R: Real> Lu<R> {
    fn steps_of(&self, panel: usize) -> Range<usize> {
        super::nth_piece(panel, PANEL, self.steps)
    }

    /// # Safety
    ///
    /// No other part writes these pivots.
    unsafe fn pivots<'a>(&self, part: Part<'a>, steps: Range<usize>) -> &'a [i32] {
        // SAFETY: they are within the documented buffer.
        unsafe { std::slice::from_raw_parts(self.first_pivot(part).add(steps.start), steps.len()) }
    }

    fn first_pivot(&self, part: Part<'_>) -> *mut i32 {
        // SAFETY: it is a documented buffer.
        unsafe { part.job.buffer::<i32>(2) }.wrapping_add(part.job.index * self.steps)
    }

    /// Applies finished columns, which start at the diagonal, to the same rows of later columns.
    fn eliminate(&self, finished: Block<R>, later: Block<R>) {
        let (top, below) = (0..finished.columns(), finished.columns()..finished.rows());
        self.products.solve(finished.with_rows(top.clone()), Diagonal::Unit, later.with_rows(top.clone()));
        self.products.subtract(later.with_rows(below.clone()), finished.with_rows(below), later.with_rows(top));
    }

    fn factorise(&self, part: Part<'_>, k: usize) {
        let Self { products, panels, .. } = self;
        // SAFETY: this part alone has panel `k` and `info`.
        let (panel, space, info) = unsafe { (panels.at(part, k), part.at(self.lines), part.job.info(3)) };
        if k == 0 {
            *info = 0;
        }
        for steps in pieces(self.steps_of(k), STRIP) {
            let (rows, columns) = (steps.start..panel.rows(), steps.start - k * PANEL..steps.end - k * PANEL);
            let strip = panel.part(rows.clone(), columns.clone());
            let lines = space.part(0..steps.len(), 0..whole_lines::<R>(rows.len()));
            let (filled, chosen) = (lines.with_columns(0..rows.len()), space.part(STRIP..STRIP + 1, 0..steps.len()));
            lines.with_columns(rows.len()..lines.columns()).clear();
            products.copy(filled, strip.transposed());
            products.loops.lu_strip(lines, chosen);
            for (index, step) in steps.clone().enumerate() {
                let row = steps.start + chosen.get(0, index).to_index();
                panel.swap_rows(step, row);
                // SAFETY: it is one of this panel's pivots, which no other part of the phase reads.
                unsafe { self.first_pivot(part).add(step).write(row as i32 + 1) };
                if *info == 0 && lines.get(index, index).is_zero() {
                    *info = step as i32 + 1;
                }
            }
            products.copy(strip, filled.transposed());
            if columns.end < panel.columns() {
                self.eliminate(strip, panel.part(rows, columns.end..panel.columns()));
            }
        }
    }
}

/// Exchanges each row from `first` on with its pivot.
fn exchange<R: Real>(panel: Block<R>, first: usize, pivots: &[i32]) {
    for (row, &pivot) in (first..).zip(pivots) {
        panel.swap_rows(row, pivot as usize - 1);
    }
}
