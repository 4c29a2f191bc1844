//! Triangular solves with many right-hand sides, a panel of them at a time.

use super::{nth_piece, whole_lines};
use crate::dot::strategy::even_blocks;
use crate::linalg::block::Block;
use crate::linalg::field::Real;
use crate::linalg::loops::Diagonal;
use crate::linalg::phases::{Plan, Site};
use crate::linalg::triangular::System;
use crate::linalg::{Linalg, Planner};

/// A panel is as wide as the widest tile, or wider while it takes no more than this share of the first cache.
const PANEL_BYTES: usize = 16 << 10;

impl Planner {
    pub(in crate::linalg) fn blocked_solve<R: Real>(self, system: System, left: bool) -> Linalg {
        let System { order, sides, .. } = system;
        let mut plan = Plan::<R>::new(self);
        let (products, line) = (plan.products, Block::<R>::LINE);
        let width = even_blocks(sides, (PANEL_BYTES / size_of::<R>() / order).max(3 * line), line);
        let a = Site::buffer(0, order, order).transposed_if(system.down == 1);
        let (m, n) = if left { (order, sides) } else { (sides, order) };
        let [b, x] = [1, 2].map(|buffer| Site::buffer(buffer, m, n).transposed_if(!left));
        let panel = plan.reserve_private(order, width);
        let diagonal = if system.unit_diagonal { Diagonal::Unit } else { Diagonal::Divisors };
        plan.phase(sides.div_ceil(width), plan.time([order, order / 2 + 16, sides]), move |part| {
            // SAFETY: these are the documented buffers, and each part writes its own sides.
            let (a, b, x, panel) = unsafe { (part.at(a), part.at(b), part.at(x), part.at(panel)) };
            let columns = nth_piece(part.index, width, sides);
            let (padded, panel) = (panel.with_columns(0..whole_lines::<R>(columns.len())), panel);
            if padded.columns() > columns.len() {
                panel.clear();
            }
            let panel = panel.with_columns(0..columns.len());
            products.copy(panel, b.with_columns(columns.clone()));
            if system.forward {
                products.solve(a, diagonal, padded);
            } else {
                products.solve(a.reversed(), diagonal, padded.upside_down());
            }
            products.copy(x.with_columns(columns), panel);
        });
        plan.finish()
    }
}
