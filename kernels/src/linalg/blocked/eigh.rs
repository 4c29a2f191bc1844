//! The symmetric eigenproblem, with one pass over half the matrix for each reflector.

use super::divide::Bands;
use super::reflectors::{Operand, Reflectors, Store};
use super::{line_start, whole_lines};
use crate::dot::matrix::pieces;
use crate::linalg::block::Block;
use crate::linalg::field::{Real, bring_into_range};
use crate::linalg::matrix::padded;
use crate::linalg::phases::{Plan, Site};
use crate::linalg::products::Products;
use crate::linalg::{Linalg, Planner};

const INFO: usize = 3;

impl Planner {
    pub(in crate::linalg) fn blocked_eigh<R: Real>(self, n: usize, lower: bool, with_vectors: bool) -> Linalg {
        let mut plan = Plan::<R>::new(self);
        let (products, order) = (plan.products, whole_lines::<R>(n));
        let (a, result) = (Site::<R>::buffer(0, n, n).transposed_if(lower), Site::<R>::buffer(1, n, n));
        let bands = Bands::reserve(&mut plan, Site::buffer(2, 1, n), false, INFO);
        let (matrix, work) = (plan.reserve(order, padded::<R>(n)), plan.reserve(3, order));
        let store = Store::reserve(&mut plan, 1, n - 1, n, 1);
        plan.phase(1, plan.time([n, n, n]) + 200 * n as u64, move |part| {
            let sites = [a, result, matrix, work, bands.values, bands.links, bands.undo];
            // SAFETY: there is no other part.
            let ([a, result, matrix, work, values, links, undo], reflectors, info) =
                unsafe { (sites.map(|site| part.at(site)), store.at(part, 0), part.job.info(INFO)) };
            load(&products, matrix, a);
            // SAFETY: the slice is gone before any view is used again.
            let scale = bring_into_range(unsafe { matrix.elements() });
            *info = i32::from(scale.is_none());
            let Some(scale) = scale else { return };
            undo.set(0, 0, scale);
            tridiagonalise(&products, matrix.with_columns(0..order), (values, links), reflectors, work);
            if with_vectors {
                (0..store.blocks()).for_each(|block| reflectors.link(block));
            } else {
                result.clear();
            }
        });
        if with_vectors {
            let [_, vectors] = bands.plan_vectors(&mut plan);
            store.plan_product(&mut plan, Operand::Corner(vectors), result, Some(INFO));
        } else {
            bands.plan_values(&mut plan);
        }
        plan.spoil_on_failure(INFO, vec![result, bands.values]);
        plan.finish()
    }
}

/// Reads the upper triangle of `a`, and mirrors it as far as the cache line of the diagonal. The rest is zeros.
fn load<R: Real>(products: &Products<R>, matrix: Block<R>, a: Block<R>) {
    let n = a.rows();
    matrix.clear();
    for rows in pieces(0..n, Block::<R>::LINE) {
        products.copy(matrix.part(rows.clone(), rows.start..n), a.part(rows.clone(), rows.start..n));
        for i in rows.clone() {
            (rows.start..i).for_each(|j| matrix.set(i, j, matrix.get(j, i)));
        }
    }
}

/// `Hᵀ A H = A − vᵀ w − wᵀ v`, where `w = p − ½ τ (p vᵀ) v` and `p = τ v A`. Each update waits for the pass that finds the
/// next `p`, so that the matrix is read once for both.
fn tridiagonalise<R: Real>(
    products: &Products<R>,
    matrix: Block<R>,
    (diagonal, links): (Block<R>, Block<R>),
    reflectors: Reflectors<'_, R>,
    work: Block<R>,
) {
    let (n, order, loops) = (diagonal.columns(), matrix.rows(), products.loops);
    work.clear();
    let (mut v, mut w, mut p) = (work.row(0), work.row(1), work.row(2));
    for k in 0..n {
        let tail = |line: Block<R>| line.with_columns(line_start::<R>(k)..order);
        let row = tail(matrix.row(k));
        loops.subtract_outer(row, w.with_columns(k..k + 1), tail(v), R::one());
        loops.subtract_outer(row, v.with_columns(k..k + 1), tail(w), R::one());
        diagonal.set(0, k, matrix.get(k, k));
        if k + 1 == n {
            break;
        }
        let next = reflectors.vectors().row(k);
        products.copy(tail(next), row);
        links.set(0, k, reflectors.make(k));
        p.clear();
        loops.update_symmetric(matrix, k + 1, [v, w, next, p]);
        // The finished rows and columns that share a cache line with the rest are left out of the next update.
        p.with_columns(line_start::<R>(k)..k + 1).clear();
        let tau = reflectors.tau(k);
        // SAFETY: the slices are different lines, and are gone before any view is used again.
        let (product, along) = unsafe { (tail(p).elements(), tail(next).elements()) };
        products.vectors.scale(product, tau);
        let correction = R::of(0.5) * tau * products.vectors.dot(product, along);
        products.vectors.subtract_multiple(product, correction, along);
        (v, w, p) = (next, p, w);
    }
}
