//! Decompositions of real matrices that are too large for registers, with most of their work in matrix products.
//!
//! A factorisation copies its matrix into panels of columns, each of which is contiguous and belongs to one part of a
//! phase. In each phase one finished panel updates all the later ones, and the part that has the next panel goes on to
//! factorise it, so no phase is left to a single thread.

mod cholesky;
mod divide;
mod eigh;
mod lu;
mod qr;
mod reflectors;
mod solve;
mod svd;

use std::ops::Range;

use super::block::Block;
use super::field::Real;
use super::phases::{Part, Plan, Site};

/// The columns of a panel: whole tiles, whole cache lines and whole blocks of reflectors, on every instruction set.
const PANEL: usize = 48;

/// Rounds a length up to whole cache lines.
fn whole_lines<R: Real>(len: usize) -> usize {
    len.next_multiple_of(Block::<R>::LINE)
}

/// Rounds a position down to the start of its cache line.
fn line_start<R: Real>(at: usize) -> usize {
    at - at % Block::<R>::LINE
}

/// Piece number `index`, when `0..len` is cut every `width`.
fn nth_piece(index: usize, width: usize, len: usize) -> Range<usize> {
    len.min(index * width)..len.min((index + 1) * width)
}

/// A matrix as panels, one under another.
#[derive(Clone, Copy)]
struct Panels<R> {
    site: Site<R>,
    rows: usize,
    columns: usize,
}

impl<R: Real> Panels<R> {
    fn reserve(plan: &mut Plan<R>, rows: usize, columns: usize) -> Self {
        let site = plan.reserve(rows * columns.div_ceil(PANEL), whole_lines::<R>(columns.min(PANEL)));
        Self { site, rows, columns }
    }

    /// The same, for each part to have its own.
    fn reserve_private(plan: &mut Plan<R>, rows: usize, columns: usize) -> Self {
        let site = plan.reserve_private(rows * columns.div_ceil(PANEL), whole_lines::<R>(columns.min(PANEL)));
        Self { site, rows, columns }
    }

    fn count(self) -> usize {
        self.columns.div_ceil(PANEL)
    }

    /// The columns of the matrix that a panel holds.
    fn span(self, panel: usize) -> Range<usize> {
        nth_piece(panel, PANEL, self.columns)
    }

    /// A panel with its padding.
    ///
    /// # Safety
    ///
    /// As for [`Part::at`].
    unsafe fn padded(self, part: Part<'_>, panel: usize) -> Block<R> {
        // SAFETY: the conditions are the caller's.
        let all = unsafe { part.at(self.site) };
        all.part(panel * self.rows..(panel + 1) * self.rows, 0..whole_lines::<R>(self.span(panel).len()))
    }

    /// # Safety
    ///
    /// As for [`Part::at`].
    unsafe fn at(self, part: Part<'_>, panel: usize) -> Block<R> {
        // SAFETY: the conditions are the caller's.
        unsafe { self.padded(part, panel) }.with_columns(0..self.span(panel).len())
    }
}
