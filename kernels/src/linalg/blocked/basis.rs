//! The eigenvectors or singular vectors of a routine in phases, from their reflectors to the result.

use super::reflectors::{Operand, Store};
use super::{nth_piece, whole_lines};
use crate::linalg::block::Block;
use crate::linalg::field::Real;
use crate::linalg::loops::Turn;
use crate::linalg::matrix::padded;
use crate::linalg::phases::{Part, Plan, Site};
use crate::linalg::products::Products;
use crate::linalg::rotation::Basis;

/// A line of up to so many vectors is turned in the time that the next rotation takes to find. Longer ones wait.
const LONGEST_EAGER_LINE: usize = 24;

/// Room for `n` vectors of `n` elements, and for the rotations that they have yet to follow.
#[derive(Clone, Copy)]
pub(super) struct Tracked<R: Real> {
    products: Products<R>,
    n: usize,
    /// The lines are padded to this length.
    len: usize,
    lines: Site<R>,
    log: Site<R>,
    /// How many turns the log holds.
    logged: Site<R>,
}

impl<R: Real> Tracked<R> {
    /// Adds the phases that start the vectors as the columns of `Q`.
    pub fn plan(plan: &mut Plan<R>, q: Store<R>, n: usize, wanted: fn(Part<'_>) -> bool) -> Self {
        let products = plan.products;
        let is_eager = n <= LONGEST_EAGER_LINE * products.loops.lanes;
        let len = if is_eager { whole_lines::<R>(n) } else { n.next_multiple_of(Self::strip()) };
        // An iteration takes a little over `n²` turns. If the log fills up, it is replayed there and then.
        let capacity = if is_eager { 0 } else { (n * n / 2 * 3).min(u32::MAX as usize) };
        let (lines, log) = (plan.reserve(n, padded::<R>(len)), plan.reserve(capacity, Turn::<R>::LEN));
        q.plan_product(plan, Operand::Identity, lines.first_columns(n).transposed_if(true), wanted);
        Self { products, n, len, lines, log, logged: plan.reserve(1, 1) }
    }

    /// The elements of each line that one part replays the log on.
    fn strip() -> usize {
        Turn::<R>::VECTORS * Block::<R>::LINE
    }

    /// Lends the vectors to an iteration.
    ///
    /// # Safety
    ///
    /// The phase has one part.
    pub unsafe fn follow<T>(
        tracked: Option<&Self>,
        part: Part<'_>,
        iterate: impl FnOnce(&mut Basis<'static, R>) -> T,
    ) -> T {
        let Some(tracked) = tracked else { return iterate(&mut Basis::none()) };
        // SAFETY: there is no other part.
        let (lines, log, logged) = unsafe { (part.at(tracked.lines), part.at(tracked.log), part.at(tracked.logged)) };
        lines.with_columns(tracked.n..tracked.len).clear();
        let mut basis = Basis::with_log(tracked.products.loops, lines.with_columns(0..tracked.len), log);
        let outcome = iterate(&mut basis);
        logged.set(0, 0, R::from_index(basis.logged()));
        outcome
    }

    /// Adds a phase that brings the vectors up to date, and writes them as the columns of `result`.
    pub fn plan_result(self, plan: &mut Plan<R>, result: Site<R>, wanted: fn(Part<'_>) -> bool) {
        let Self { products, n, .. } = self;
        let is_eager = self.log.shape().0 == 0;
        let width = if is_eager { n } else { Self::strip() };
        let strip = plan.reserve_private(if is_eager { 0 } else { n }, width);
        plan.phase(n.div_ceil(width), plan.time([n, n, if is_eager { 8 } else { 5 * n }]), move |part| {
            // SAFETY: the lines and the log are finished, and each part writes its own rows of the result.
            let [lines, log, logged, strip, result] =
                [self.lines, self.log, self.logged, strip, result].map(|site| unsafe { part.at(site) });
            if !wanted(part) {
                return;
            }
            let elements = nth_piece(part.index, width, n);
            let mut lines = lines.with_columns(elements.start..elements.start + width);
            if !is_eager {
                products.copy(strip, lines);
                products.loops.replay(strip, log.with_rows(0..logged.get(0, 0).to_index()));
                lines = strip;
            }
            products.copy(result.with_rows(elements.clone()), lines.with_columns(0..elements.len()).transposed());
        });
    }
}
