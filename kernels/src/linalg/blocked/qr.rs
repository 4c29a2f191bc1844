//! Householder's QR by panels, and the products with its `Q`.

use std::ops::Range;

use super::reflectors::{BLOCK, Operand, Reflectors, Store};
use super::{PANEL, Panels, nth_piece};
use crate::linalg::block::Block;
use crate::linalg::field::Real;
use crate::linalg::phases::{Part, Plan, Site};
use crate::linalg::products::Products;
use crate::linalg::{Linalg, Planner};

impl Planner {
    pub(in crate::linalg) fn blocked_qr<R: Real>(self, m: usize, n: usize) -> Linalg {
        let mut plan = Plan::<R>::new(self);
        let (steps, qr) = (m.min(n), Qr::plan(&mut plan, Site::buffer(0, m, n)));
        let (packed, taus) = (Site::<R>::buffer(1, m, n), Site::<R>::buffer(2, 1, steps));
        plan.phase(qr.panels.count(), plan.time([m, n, 8]), move |part| {
            // SAFETY: the factors are finished, and each part writes its own columns of the results.
            let (packed, taus, reflectors) = unsafe { (part.at(packed), part.at(taus), qr.store.at(part, 0)) };
            let own = nth_piece(part.index, PANEL, steps);
            let vectors = reflectors.vectors().part(own.clone(), own.start..m);
            qr.products.copy(packed.part(own.start..m, own.clone()), vectors.transposed());
            own.for_each(|k| taus.set(0, k, reflectors.tau(k)));
            // SAFETY: likewise.
            unsafe { qr.write_triangle(part, part.index, packed) };
        });
        plan.finish()
    }

    pub(in crate::linalg) fn blocked_form_q<R: Real>(self, m: usize, n: usize, k: usize) -> Linalg {
        let mut plan = Plan::<R>::new(self);
        unpack(&mut plan, m, n, k).plan_product(&mut plan, Operand::Identity, Site::buffer(2, m, n), None);
        plan.finish()
    }

    pub(in crate::linalg) fn blocked_apply_q<R: Real>(
        self,
        (m, n): (usize, usize),
        (columns, k): (usize, usize),
        left: bool,
        adjoint: bool,
    ) -> Linalg {
        let mut plan = Plan::<R>::new(self);
        // `C Q` is the transpose of `Qᵀ Cᵀ`.
        let [c, product] = [2, 3].map(|buffer| Site::buffer(buffer, m, n).transposed_if(!left));
        let operand = if adjoint == left { Operand::CornerByTranspose(c) } else { Operand::Corner(c) };
        unpack(&mut plan, c.shape().0, columns, k).plan_product(&mut plan, operand, product, None);
        plan.finish()
    }
}

/// Adds a phase that reads `count` reflectors from the first two operands.
fn unpack<R: Real>(plan: &mut Plan<R>, len: usize, columns: usize, count: usize) -> Store<R> {
    let (products, store) = (plan.products, Store::reserve(plan, 1, count, len, 0));
    let (packed, taus) = (Site::<R>::buffer(0, len, columns), Site::<R>::buffer(1, 1, count));
    plan.phase(store.blocks(), plan.time([len, count, 2 * BLOCK]), move |part| {
        // SAFETY: these are the documented buffers, and each part writes its own block.
        let (packed, taus, reflectors) = unsafe { (part.at(packed), part.at(taus), store.at(part, 0)) };
        let span = reflectors.span(part.index);
        let rows = span.start..len;
        products
            .copy(reflectors.vectors().part(span.clone(), rows.clone()), packed.part(rows, span.clone()).transposed());
        span.for_each(|k| reflectors.complete(k, taus.get(0, k)));
        reflectors.link(part.index);
    });
    store
}

/// A factorisation, which leaves `R` in its panels and `Q` in its store.
#[derive(Clone, Copy)]
pub(super) struct Qr<R: Real> {
    pub products: Products<R>,
    pub panels: Panels<R>,
    pub store: Store<R>,
}

impl<R: Real> Qr<R> {
    /// Adds the phases that factorise `a`.
    pub fn plan(plan: &mut Plan<R>, a: Site<R>) -> Self {
        let (m, n) = a.shape();
        let (panels, store) = (Panels::reserve(plan, m, n), Store::reserve(plan, 1, m.min(n), m, 0));
        let qr = Self { products: plan.products, panels, store };
        plan.phase(panels.count(), plan.time([m, n + 16 * n.min(PANEL), 8]), move |part| {
            // SAFETY: each part writes its own panel, and only the first writes reflectors.
            let (a, panel, reflectors) = unsafe { (part.at(a), panels.padded(part, part.index), store.at(part, 0)) };
            qr.load(panel, a.with_columns(panels.span(part.index)));
            if part.index == 0 {
                qr.factorise(reflectors, 0, panel);
            }
        });
        for k in 0..m.min(n).div_ceil(PANEL) {
            plan.phase(panels.count() - k - 1, plan.time([m - k * PANEL, n - k * PANEL, 2 * PANEL]), move |part| {
                // SAFETY: each part writes its own panel, and only the first writes reflectors, which no other reads.
                let (panel, reflectors) = unsafe { (panels.padded(part, k + 1 + part.index), store.at(part, 0)) };
                qr.blocks_of(k..k + 1).for_each(|block| reflectors.apply(block, true, panel));
                if part.index == 0 {
                    qr.factorise(reflectors, k + 1, panel);
                }
            });
        }
        qr
    }

    /// Factorises `a`, with zeros for any rows that it lacks, within one part.
    ///
    /// # Safety
    ///
    /// The part alone has the panels and this set of reflectors.
    pub unsafe fn run(&self, part: Part<'_>, set: usize, a: Block<R>) {
        for k in 0..self.panels.count() {
            // SAFETY: the caller has both.
            let (panel, reflectors) = unsafe { (self.panels.padded(part, k), self.store.at(part, set)) };
            self.load(panel, a.with_columns(self.panels.span(k)));
            self.blocks_of(0..k).for_each(|block| reflectors.apply(block, true, panel));
            self.factorise(reflectors, k, panel);
        }
    }

    /// Writes a panel's columns of `R`, and nothing below the diagonal.
    ///
    /// # Safety
    ///
    /// No other part writes the panel.
    pub unsafe fn write_triangle(&self, part: Part<'_>, k: usize, r: Block<R>) {
        // SAFETY: the panel is only read.
        let (panel, span) = (unsafe { self.panels.at(part, k) }, self.panels.span(k));
        let (r, above) = (r.with_columns(span.clone()), 0..span.start.min(panel.rows()));
        self.products.copy(r.with_rows(above.clone()), panel.with_rows(above));
        for row in span.start..span.end.min(panel.rows()) {
            let [to, from] = [r, panel].map(|matrix| matrix.part(row..row + 1, row - span.start..span.len()));
            self.products.copy(to, from);
        }
    }

    /// The blocks of reflectors that come from some panels.
    fn blocks_of(&self, panels: Range<usize>) -> Range<usize> {
        panels.start * (PANEL / BLOCK)..self.store.blocks().min(panels.end * (PANEL / BLOCK))
    }

    fn load(&self, panel: Block<R>, columns: Block<R>) {
        if panel.columns() > columns.columns() || panel.rows() > columns.rows() {
            panel.clear();
        }
        self.products.copy(panel.part(0..columns.rows(), 0..columns.columns()), columns);
    }

    /// Finds the reflectors of panel `k`, to which all the earlier ones have been applied.
    fn factorise(&self, reflectors: Reflectors<'_, R>, k: usize, panel: Block<R>) {
        for block in self.blocks_of(k..k + 1) {
            let span = reflectors.span(block);
            let (rows, columns) = (span.start..panel.rows(), span.start - k * PANEL..span.end - k * PANEL);
            let lines = reflectors.vectors();
            self.products.copy(lines.part(span.clone(), rows.clone()), panel.part(rows, columns.clone()).transposed());
            reflectors.pad(span.clone());
            for (step, column) in span.clone().zip(columns.clone()) {
                (span.start..step).for_each(|row| panel.set(row, column, lines.get(step, row)));
                panel.set(step, column, reflectors.make(step));
                let (later, v) = (reflectors.tails(step + 1..span.end, step), reflectors.tails(step..step + 1, step));
                self.products.loops.reflect(later, v, reflectors.tau(step));
            }
            reflectors.link(block);
            if columns.end < self.panels.span(k).len() {
                reflectors.apply(block, true, panel.with_columns(columns.end..panel.columns()));
            }
        }
    }
}
