//! A product of reflectors, `Q = H₀ H₁ …`, which is applied a block of them at a time.
//!
//! A block takes `C` to `C − V W`, where row `k` of `W` is `τₖ (vₖᵀ C − Σ (vₖᵀ vₗ) Wₗ)` over the reflectors `l` that act
//! before it. That is two products with a triangular solve between them, whose matrix is the *links* `vₖᵀ vₗ`.

use std::ops::Range;

use super::{PANEL, line_start, nth_piece, whole_lines};
use crate::dot::strategy::even_blocks;
use crate::linalg::block::Block;
use crate::linalg::field::Real;
use crate::linalg::loops::Diagonal;
use crate::linalg::matrix::padded;
use crate::linalg::phases::{Part, Plan, Site};
use crate::linalg::products::Products;
use crate::linalg::reflector;

/// The reflectors in a block.
pub(super) const BLOCK: usize = 16;

/// Room for one or more sets of reflectors.
#[derive(Clone, Copy)]
pub(super) struct Store<R: Real> {
    products: Products<R>,
    /// For each reflector, its links with `τ` on their diagonal, and then `v` with its zeros and its one.
    lines: Site<R>,
    work: Site<R>,
    count: usize,
    len: usize,
    /// Reflector `k` starts at element `k + shift`.
    shift: usize,
}

/// One set, in a running part.
#[derive(Clone, Copy)]
pub(super) struct Reflectors<'a, R: Real> {
    store: &'a Store<R>,
    links: Block<R>,
    vectors: Block<R>,
    work: Block<R>,
}

/// What `Q` multiplies.
#[derive(Clone, Copy)]
pub(super) enum Operand<M> {
    Identity,
    /// A matrix in the top left corner of the identity.
    Corner(M),
    /// Likewise, but it is `Qᵀ` that multiplies.
    CornerByTranspose(M),
}

impl<R: Real> Store<R> {
    pub fn reserve(plan: &mut Plan<R>, sets: usize, count: usize, len: usize, shift: usize) -> Self {
        let (lines, work) = (plan.reserve(sets * count, padded::<R>(BLOCK + len)), plan.reserve_private(BLOCK, PANEL));
        Self { products: plan.products, lines, work, count, len, shift }
    }

    pub fn blocks(&self) -> usize {
        self.count.div_ceil(BLOCK)
    }

    /// # Safety
    ///
    /// As for [`Part::at`].
    pub unsafe fn at(&self, part: Part<'_>, set: usize) -> Reflectors<'_, R> {
        // SAFETY: the conditions are the caller's.
        let (lines, work) = unsafe { (part.at(self.lines), part.at(self.work)) };
        let lines = lines.with_rows(set * self.count..(set + 1) * self.count);
        let vectors = lines.with_columns(BLOCK..BLOCK + whole_lines::<R>(self.len));
        Reflectors { store: self, links: lines.with_columns(0..BLOCK), vectors, work }
    }

    /// Room for the columns that [`Reflectors::multiply`] takes at once, of so many in all.
    pub fn reserve_panel(&self, plan: &mut Plan<R>, columns: usize) -> Site<R> {
        plan.reserve_private(self.len, even_blocks(columns, PANEL, Block::<R>::LINE))
    }

    /// Adds a phase that writes a product with the first set. It does nothing if there is an `info` that is set.
    pub fn plan_product(self, plan: &mut Plan<R>, operand: Operand<Site<R>>, product: Site<R>, info: Option<usize>) {
        let columns = product.shape().1;
        let panel = self.reserve_panel(plan, columns);
        let parts = columns.div_ceil(panel.shape().1);
        plan.phase(parts, plan.time([2 * self.len - self.count, self.count + 8, columns]), move |part| {
            // SAFETY: the reflectors and the operand are finished, and each part writes its own columns of the product.
            let (reflectors, product, panel, operand) = unsafe {
                let operand = match operand {
                    Operand::Identity => Operand::Identity,
                    Operand::Corner(site) => Operand::Corner(part.at(site)),
                    Operand::CornerByTranspose(site) => Operand::CornerByTranspose(part.at(site)),
                };
                (self.at(part, 0), part.at(product), part.at(panel), operand)
            };
            if info.is_none_or(|info| !part.has_failed(info)) {
                // The later columns of the identity meet more reflectors, so they start first.
                reflectors.multiply(operand, product, parts - 1 - part.index, panel);
            }
        });
    }
}

impl<R: Real> Reflectors<'_, R> {
    pub fn span(self, block: usize) -> Range<usize> {
        nth_piece(block, BLOCK, self.store.count)
    }

    /// The vectors as lines, with their padding.
    pub fn vectors(self) -> Block<R> {
        self.vectors
    }

    /// Some vectors, from the cache line in which reflector `first` starts.
    pub fn tails(self, vectors: Range<usize>, first: usize) -> Block<R> {
        self.vectors.part(vectors, line_start::<R>(first + self.store.shift)..self.vectors.columns())
    }

    pub fn tau(self, k: usize) -> R {
        self.links.get(k, k % BLOCK)
    }

    /// Makes reflector `k` from the elements that its line holds from its start on, and returns what it leaves of them.
    pub fn make(self, k: usize) -> R {
        let start = k + self.store.shift;
        // SAFETY: the slice is gone before any view is used again.
        let x = unsafe { self.vectors.part(k..k + 1, start..self.store.len).elements() };
        let tau = reflector::make(self.store.products.vectors, x);
        let left = x[0];
        self.complete(k, tau);
        left
    }

    /// Completes a reflector whose line holds its stored part.
    pub fn complete(self, k: usize, tau: R) {
        let (line, start) = (self.vectors.row(k), k + self.store.shift);
        line.with_columns(k - k % BLOCK..start).clear();
        line.set(0, start, R::one());
        self.pad(k..k + 1);
        self.links.set(k, k % BLOCK, tau);
    }

    pub fn pad(self, vectors: Range<usize>) {
        self.vectors.part(vectors, self.store.len..self.vectors.columns()).clear();
    }

    /// Finds the links of a block whose reflectors are complete.
    pub fn link(self, block: usize) {
        let span = self.span(block);
        for k in span.start + 1..span.end {
            let (earlier, v) = (self.tails(span.start..k, k), self.tails(k..k + 1, k));
            self.store.products.loops.inner_products(earlier, v, self.links.row(k));
        }
    }

    /// Multiplies at most a panel of adjacent columns by one block, or by its transpose.
    pub fn apply(self, block: usize, transposed: bool, c: Block<R>) {
        let (products, span) = (&self.store.products, self.span(block));
        let rows = span.start + self.store.shift..self.store.len;
        let (v, c) = (self.vectors.part(span.clone(), rows.clone()), c.with_rows(rows));
        let (links, w) = (self.links.part(span.clone(), 0..span.len()), self.work.part(0..span.len(), 0..c.columns()));
        products.multiply(w, v, c);
        if transposed {
            products.solve(links, Diagonal::Reciprocals, w);
        } else {
            products.solve(links.transposed().reversed(), Diagonal::Reciprocals, w.upside_down());
        }
        products.subtract(c, v.transposed(), w);
    }

    /// Writes piece number `index` of the columns of a product, which may lack its last rows. `panel` is as wide as a piece.
    pub fn multiply(self, operand: Operand<Block<R>>, product: Block<R>, index: usize, panel: Block<R>) {
        let (products, blocks) = (&self.store.products, 0..self.store.blocks());
        let columns = nth_piece(index, panel.columns(), product.columns());
        panel.clear();
        let panel = panel.with_columns(0..whole_lines::<R>(columns.len()));
        for column in columns.start..columns.end.min(panel.rows()) {
            panel.set(column, column - columns.start, R::one());
        }
        if let Operand::Corner(corner) | Operand::CornerByTranspose(corner) = operand {
            let given = corner.with_columns(columns.start.min(corner.columns())..columns.end.min(corner.columns()));
            products.copy(panel.part(0..given.rows(), 0..given.columns()), given);
        }
        match operand {
            Operand::CornerByTranspose(_) => blocks.for_each(|block| self.apply(block, true, panel)),
            Operand::Corner(_) => blocks.rev().for_each(|block| self.apply(block, false, panel)),
            // A block leaves alone the columns of the identity that come before it.
            Operand::Identity => {
                for block in blocks.rev().filter(|block| block * BLOCK < columns.end) {
                    let skipped = (block * BLOCK).saturating_sub(columns.start);
                    self.apply(block, false, panel.with_columns(skipped..panel.columns()));
                }
            }
        }
        products.copy(product.with_columns(columns.clone()), panel.part(0..product.rows(), 0..columns.len()));
    }
}
