//! The singular value decomposition. QR first makes the matrix square, so that a long side takes only products.

use std::ops::Range;

use super::divide::Bands;
use super::qr::Qr;
use super::reflectors::{Operand, Reflectors, Store};
use super::{Panels, line_start, nth_piece, whole_lines};
use crate::dot::matrix::pieces;
use crate::linalg::block::Block;
use crate::linalg::field::{Real, bring_into_range};
use crate::linalg::matrix::padded;
use crate::linalg::phases::{Part, Plan, Site};
use crate::linalg::products::Products;
use crate::linalg::{Linalg, Planner};

const VALUES: usize = 2;
const INFO: usize = 5;

/// A band of a very tall matrix takes about this much, which leaves room for its reflectors in a small second cache.
const BAND_BYTES: usize = 192 << 10;
/// A band is at least so many times as tall as it is wide, so that the bands' triangles add little work.
const BAND_ASPECT: usize = 8;

/// The lines that a pass of the reduction works on at once take about this much of the first cache.
const GROUP_BYTES: usize = 16 << 10;

/// Where the left and the right singular vectors go, as columns.
type Sides<R> = Option<(Site<R>, Site<R>)>;

impl Planner {
    pub(in crate::linalg) fn blocked_svd<R: Real>(self, m: usize, n: usize, with_vectors: bool, full: bool) -> Linalg {
        let mut plan = Plan::<R>::new(self);
        let (p, q) = if full { (m, n) } else { (m.min(n), m.min(n)) };
        let (u, vh) = (Site::<R>::buffer(3, m, p), Site::<R>::buffer(4, q, n));
        // A wide matrix is decomposed through its transpose.
        let sides = if m >= n { (u, vh.transposed_if(true)) } else { (vh.transposed_if(true), u) };
        plan_tall(&mut plan, Site::buffer(0, m, n).transposed_if(m < n), with_vectors.then_some(sides));
        let results = [Some(Site::buffer(VALUES, 1, m.min(n))), with_vectors.then_some(u), with_vectors.then_some(vh)];
        plan.spoil_on_failure(INFO, results.into_iter().flatten().collect());
        plan.finish()
    }
}

/// Adds the phases for a matrix that is not wide. A value that is not finite always reaches `R`.
fn plan_tall<R: Real>(plan: &mut Plan<R>, a: Site<R>, sides: Sides<R>) {
    let (m, n) = a.shape();
    let bands = m / (BAND_BYTES / size_of::<R>() / n).max(BAND_ASPECT * n);
    if m == n {
        return plan_square(plan, a, sides);
    }
    if bands >= 2 && sides.is_none_or(|(left, _)| left.shape().1 == n) {
        return plan_bands(plan, a, sides, m.div_ceil(bands));
    }
    let (qr, r) = (Qr::plan(plan, a), plan.reserve(n, n));
    plan.phase(1, plan.time([n, n, 8]), move |part| {
        // SAFETY: there is no other part.
        unsafe { write_r(&qr, part, part.at(r)) }
    });
    plan_square(plan, r, sides.map(|(_, right)| (r, right)));
    if let Some((left, _)) = sides {
        qr.store.plan_product(plan, Operand::Corner(r), left, Some(INFO));
    }
}

/// Factorises bands of rows apart, each in one core's cache, and then decomposes the stack of their triangles.
fn plan_bands<R: Real>(plan: &mut Plan<R>, a: Site<R>, sides: Sides<R>, height: usize) {
    let (m, n) = a.shape();
    let bands = m.div_ceil(height);
    let (panels, store) = (Panels::reserve_private(plan, height, n), Store::reserve(plan, bands, n, height, 0));
    let (qr, stack) = (Qr { products: plan.products, panels, store }, plan.reserve(bands * n, n));
    plan.phase(bands, plan.time([m, n, 2 * n]), move |part| {
        // SAFETY: each part has its own panels, its own set of reflectors and its own rows of the stack.
        unsafe {
            qr.run(part, part.index, part.at(a).with_rows(nth_piece(part.index, height, m)));
            write_r(&qr, part, part.at(stack).with_rows(nth_piece(part.index, n, bands * n)));
        }
    });
    plan_tall(plan, stack, sides.map(|(_, right)| (stack, right)));
    let Some((left, _)) = sides else { return };
    let panel = store.reserve_panel(plan, n);
    plan.phase(bands, plan.time([m, n, 2 * n]), move |part| {
        // SAFETY: the stack and the reflectors are finished, and each part writes its own rows.
        let (reflectors, stack, left, panel) =
            unsafe { (store.at(part, part.index), part.at(stack), part.at(left), part.at(panel)) };
        let corner = Operand::Corner(stack.with_rows(nth_piece(part.index, n, bands * n)));
        for piece in 0..n.div_ceil(panel.columns()) {
            reflectors.multiply(corner, left.with_rows(nth_piece(part.index, height, m)), piece, panel);
        }
    });
}

/// # Safety
///
/// No other part writes the panels.
unsafe fn write_r<R: Real>(qr: &Qr<R>, part: Part<'_>, r: Block<R>) {
    r.clear();
    // SAFETY: the condition is the caller's.
    (0..qr.panels.count()).for_each(|panel| unsafe { qr.write_triangle(part, panel, r) });
}

/// The left vectors may replace `a`.
fn plan_square<R: Real>(plan: &mut Plan<R>, a: Site<R>, sides: Sides<R>) {
    let (products, n) = (plan.products, a.shape().0);
    let bands = Bands::reserve(plan, Site::buffer(VALUES, 1, n), true, INFO);
    let (lines, work) = (plan.reserve(n, padded::<R>(n)), plan.reserve(2, whole_lines::<R>(n)));
    let stores = [Store::reserve(plan, 1, n, n, 0), Store::reserve(plan, 1, n - 1, n, 1)];
    plan.phase(1, plan.time([n, n, 4 * n]) + 300 * n as u64, move |part| {
        // SAFETY: there is no other part.
        let ([a, lines, work, values, links, undo], reflectors, info) = unsafe {
            let views = [a, lines, work, bands.values, bands.links, bands.undo].map(|site| part.at(site));
            (views, stores.each_ref().map(|store| store.at(part, 0)), part.job.info(INFO))
        };
        lines.clear();
        products.copy(lines.with_columns(0..n), a.transposed());
        // SAFETY: the slice is gone before any view is used again.
        let scale = bring_into_range(unsafe { lines.elements() });
        *info = if scale.is_some() { 0 } else { -4 };
        let Some(scale) = scale else { return };
        undo.set(0, 0, scale);
        bidiagonalise(&products, lines.with_columns(0..work.columns()), (values, links), reflectors, work);
        for (store, reflectors) in stores.iter().zip(reflectors).filter(|_| sides.is_some()) {
            (0..store.blocks()).for_each(|block| reflectors.link(block));
        }
    });
    let Some((u, v)) = sides else { return bands.plan_values(plan) };
    for ((store, vectors), result) in stores.into_iter().zip(bands.plan_vectors(plan)).zip([u, v]) {
        store.plan_product(plan, Operand::Corner(vectors), result, Some(INFO));
    }
}

/// Golub and Kahan's reduction of a square matrix whose columns are padded lines, in one pass over it for each step.
///
/// The reflector on the right is a multiple of the row that it clears, but for its first element. So its product with
/// the matrix is summed from that row while the pass is still finding it, and its update waits for the next pass.
fn bidiagonalise<R: Real>(
    products: &Products<R>,
    lines: Block<R>,
    (diagonal, links): (Block<R>, Block<R>),
    [left, right]: [Reflectors<'_, R>; 2],
    work: Block<R>,
) {
    let (n, loops) = (lines.rows(), products.loops);
    let group = (GROUP_BYTES / size_of::<R>() / n).max(1).next_multiple_of(4);
    for k in 0..n {
        let tail = |rows: Range<usize>| lines.part(rows, line_start::<R>(k)..lines.columns());
        let [update, total] = [0, 1].map(|row| work.part(row..row + 1, line_start::<R>(k)..lines.columns()));
        let catch_up = |rows: Range<usize>| {
            if let Some(last) = k.checked_sub(1) {
                loops.subtract_outer(tail(rows.clone()), right.vectors().part(last..k, rows), update, right.tau(last));
            }
        };
        let row = |rows: Range<usize>| lines.part(rows, k..k + 1).transposed();
        let u = left.tails(k..k + 1, k);
        catch_up(k..k + 1);
        products.copy(u, tail(k..k + 1));
        diagonal.set(0, k, left.make(k));
        if k + 1 == n {
            break;
        }
        total.clear();
        for rows in pieces(k + 1..n, group) {
            catch_up(rows.clone());
            loops.reflect(tail(rows.clone()), u, left.tau(k));
            let rest = rows.start.max(k + 2)..rows.end;
            loops.add_combination(tail(rest.clone()), row(rest), total);
        }
        let v = right.vectors().part(k..k + 1, k + 1..n);
        products.copy(v, row(k + 1..n));
        let (first, link) = (v.get(0, 0), right.make(k));
        links.set(0, k, link);
        products.copy(update, tail(k + 1..k + 2));
        if (link - first).powi(2).is_safe_square() {
            loops.subtract_outer(update, v.with_columns(0..1), total, (link - first).recip());
        } else {
            // The row is so small that its products may have lost digits.
            loops.add_combination(tail(k + 2..n), v.with_columns(1..v.columns()), update);
        }
    }
}
