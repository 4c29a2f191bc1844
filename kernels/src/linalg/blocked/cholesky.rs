//! `A = Uᵀ U`, a square block of `U` at a time, from the rows above it. The `L` of a lower triangle is `Uᵀ`.

use super::{PANEL, Panels, line_start};
use crate::dot::matrix::pieces;
use crate::linalg::field::Real;
use crate::linalg::loops::{Diagonal, STRIP};
use crate::linalg::phases::{Part, Plan, Site};
use crate::linalg::products::Products;
use crate::linalg::{Linalg, Planner};

#[derive(Clone, Copy)]
struct Cholesky<R: Real> {
    products: Products<R>,
    /// The operand and the result, seen so that the upper triangle counts.
    a: Site<R>,
    factor: Site<R>,
    panels: Panels<R>,
    lower: bool,
}

impl Planner {
    pub(in crate::linalg) fn blocked_cholesky<R: Real>(self, n: usize, lower: bool) -> Linalg {
        let mut plan = Plan::<R>::new(self);
        let [a, factor] = [0, 1].map(|buffer| Site::buffer(buffer, n, n).transposed_if(lower));
        let panels = Panels::reserve(&mut plan, n, n);
        let cholesky = Cholesky { products: plan.products, a, factor, panels, lower };
        let first = n.min(PANEL);
        plan.phase(1, plan.time([first; 3]) + 30 * first as u64, move |part| cholesky.diagonal_block(part, 0));
        for k in 0..panels.count() - 1 {
            let done = panels.span(k).end;
            plan.phase(panels.count() - k - 1, plan.time([PANEL, n - done + PANEL / 2, done + PANEL]), move |part| {
                cholesky.block(part, k, k + 1 + part.index);
                if part.index == 0 {
                    cholesky.diagonal_block(part, k + 1);
                }
            });
        }
        plan.finish()
    }
}

impl<R: Real> Cholesky<R> {
    /// Finishes the block of panel `j` that is level with the diagonal block of panel `k`.
    fn block(&self, part: Part<'_>, k: usize, j: usize) {
        let Self { products, panels, .. } = self;
        // SAFETY: panel `k` is finished. This part alone has panel `j`, and this block of the result and its mirror image.
        let (a, factor, left, panel) =
            unsafe { (part.at(self.a), part.at(self.factor), panels.at(part, k), panels.at(part, j)) };
        let (rows, columns) = (panels.span(k), panels.span(j));
        let (block, above) = (panel.with_rows(rows.clone()), 0..rows.start);
        products.copy(block, a.part(rows.clone(), columns.clone()));
        products.subtract(block, left.with_rows(above.clone()).transposed(), panel.with_rows(above));
        products.solve(left.with_rows(rows.clone()).transposed(), Diagonal::Divisors, block);
        products.copy(factor.part(rows.clone(), columns.clone()), block);
        products.copy(factor.part(columns.clone(), rows.clone()), a.part(columns, rows));
    }

    fn diagonal_block(&self, part: Part<'_>, k: usize) {
        let Self { products, panels, .. } = self;
        // SAFETY: this part alone has panel `k`, its diagonal block of the result, and `info`.
        let (a, factor, panel, info) =
            unsafe { (part.at(self.a), part.at(self.factor), panels.padded(part, k), part.job.info(2)) };
        let span = panels.span(k);
        let (top, order, width) = (span.start, span.len(), panel.columns());
        let [a, factor] = [a, factor].map(|matrix| matrix.part(span.clone(), span.clone()));
        let block = panel.part(span, 0..order);
        if order < width {
            panel.part(0..top, order..width).clear();
            panel.with_rows(top..top + order).clear();
        }
        products.copy(block, a);
        for rows in pieces(0..order, STRIP) {
            let (above, columns) = (0..top + rows.start, line_start::<R>(rows.start)..width);
            let strip = panel.part(top + rows.start..top + rows.end, columns.clone());
            let weights = panel.part(above.clone(), rows.clone()).transposed();
            products.subtract(strip, weights, panel.part(above, columns.clone()));
            products.loops.cholesky_strip(strip, rows.start - columns.start);
        }
        products.copy(factor, block);
        let [a, factor] = [a, factor].map(|matrix| matrix.transposed_if(self.lower));
        for i in 0..order {
            let other = if self.lower { i + 1..order } else { 0..i };
            // SAFETY: the elements are adjacent, and those of the operand and the result do not overlap.
            unsafe { factor.address(i, other.start).copy_from_nonoverlapping(a.address(i, other.start), other.len()) }
        }
        if k == 0 || *info == 0 {
            let good = (0..order).take_while(|&i| block.get(i, i) > R::zero()).count();
            *info = if good == order { 0 } else { (top + good + 1) as i32 };
        }
    }
}
