//! Joins the vectors of two halves, in two phases: one finds the new values, and the other combines the lines.

use std::ops::Range;

use super::secular::{Equation, Poles};
use super::{Node, Problem, Side};
use crate::linalg::block::Block;
use crate::linalg::blocked::{PANEL, nth_piece, whole_lines};
use crate::linalg::field::Real;
use crate::linalg::matrix::padded;
use crate::linalg::phases::{Part, Plan, Site};
use crate::linalg::rotation::rotation;

/// Which halves a line has elements in. The lines that a merge combines are grouped in this order.
const FIRST_HALF: usize = 0;
const BOTH_HALVES: usize = 1;
const SECOND_HALF: usize = 2;

/// The room for every merge of a problem.
#[derive(Clone, Copy)]
pub(super) struct Merges<R: Real> {
    problem: Problem<R>,
    /// The rows of [`Found`], in which each piece has its own columns.
    found: Site<R>,
    /// For a part's own lists, and for its coefficients and its new lines.
    lists: Site<R>,
    coefficients: Site<R>,
    combined: Site<R>,
}

/// What the first phase leaves for the second. The first two are by group, and the next three by root.
struct Found<R> {
    poles: Block<R>,
    /// The term of rank one for which the roots are exact, which makes their vectors orthogonal.
    z: Block<R>,
    origins: Block<R>,
    offsets: Block<R>,
    /// The line that each root's vector replaces, as an index.
    slots: Block<R>,
    /// Where each group ends, as an index.
    ends: Block<R>,
}

/// One merge, with positions counted from its first row.
struct Merge {
    node: Node,
    /// Where the second half starts.
    cut: usize,
}

impl<R: Real> Merges<R> {
    pub fn reserve(plan: &mut Plan<R>, problem: Problem<R>) -> Self {
        let (n, len) = (problem.n, padded::<R>(problem.n));
        let (coefficients, combined) = (plan.reserve_private(2 * PANEL, len), plan.reserve_private(PANEL, len));
        Self { problem, found: plan.reserve(6, n), lists: plan.reserve_private(7, len), coefficients, combined }
    }

    /// Adds the phases that make the pieces of one level from those of the next.
    pub fn plan_level(self, plan: &mut Plan<R>, level: u32) {
        let Problem { n, bands, .. } = self.problem;
        let (len, sides) = (n.div_ceil(1 << level), 1 + usize::from(bands.bidiagonal));
        let merge = move |index: usize| {
            let node = self.problem.node(level, index);
            Merge { cut: self.problem.node(level + 1, 2 * index + 1).rows.start - node.rows.start, node }
        };
        plan.phase_unless_failed(bands.info, 1 << level, (n * (5 * len + 300)) as u64, move |part| {
            self.find_values(part, &merge(part.index));
        });
        let pieces = len.div_ceil(PANEL);
        plan.phase_unless_failed(bands.info, pieces << level, plan.time([n * sides, len, len / 2 + 32]), move |part| {
            self.combine(part, &merge(part.index / pieces), part.index % pieces);
        });
    }

    fn kind(&self) -> Poles {
        Poles { squared: self.problem.bands.bidiagonal }
    }

    /// # Safety
    ///
    /// As for [`Part::at`].
    unsafe fn found(&self, part: Part<'_>, merge: &Merge) -> Found<R> {
        // SAFETY: the conditions are the caller's.
        let all = unsafe { part.at(self.found) }.with_columns(merge.node.rows.clone());
        let [poles, z, origins, offsets, slots, ends] = std::array::from_fn(|row| all.row(row));
        Found { poles, z, origins, offsets, slots, ends }
    }

    fn find_values(&self, part: Part<'_>, merge: &Merge) {
        let (Problem { products, bands, right, .. }, Merge { node, cut }, kind) = (self.problem, merge, self.kind());
        let (len, cut) = (node.rows.len(), *cut);
        // SAFETY: this part alone has the piece, and no view of the values or of the first lists is used beside its slice.
        let (found, lists, lines, link, values, [z, order, halves, poles], [left_basis, right_basis]) = unsafe {
            let lists = part.at(self.lists);
            (
                self.found(part, merge),
                lists,
                part.at(right.lines).part(node.columns.clone(), node.columns.clone()),
                part.at(bands.links).get(0, node.rows.start + cut - 1),
                part.at(bands.values).with_columns(node.rows.clone()).elements(),
                std::array::from_fn(|row| lists.part(row..row + 1, 0..len).elements()),
                &mut self.problem.bases(part, node),
            )
        };

        // The row that joins the halves, in their vectors. For a tridiagonal matrix the term is `z zᵀ / |link|`.
        let joint = bands.bidiagonal.then_some(cut - 1);
        let corner = joint.map_or(link.abs(), |joint| std::mem::replace(&mut values[joint], R::zero()));
        let scale = values.iter().fold(corner.abs().max(link.abs()), |scale, value| scale.max(value.abs()));
        if scale < R::min_positive_value() {
            return found.ends.clear();
        }
        let term = |line: usize| corner / scale * lines.get(line, cut - 1) + link / scale * lines.get(line, cut);
        for at in 0..len {
            (z[at], order[at]) = (term(at), R::from_index(at));
            halves[at] = R::from_index(if at < cut { FIRST_HALF } else { SECOND_HALF });
        }
        let tolerance = R::of(4.0) * R::epsilon();
        if let Some(joint) = joint {
            if node.columns.len() > len {
                let (cos, sin);
                (cos, sin, z[joint]) = rotation(z[joint], term(len));
                right_basis.rotate(joint, len, cos, sin);
            }
            (z[joint], halves[joint]) = (z[joint].abs().max(tolerance).copysign(z[joint]), R::from_index(BOTH_HALVES));
        }

        // A line is finished if the term all but misses it, and of two with nearly one value, a rotation finishes one.
        let key = |at: &R| (values[at.to_index()], Some(at.to_index()) != joint, at.to_index());
        order.sort_unstable_by(|a, b| key(a).partial_cmp(&key(b)).unwrap_or(std::cmp::Ordering::Equal));
        let mut count = usize::from(joint.is_some());
        for position in usize::from(joint.is_some())..len {
            let at = order[position].to_index();
            if z[at].abs() <= tolerance {
                continue;
            }
            let last = count.checked_sub(1).map(|last| order[last].to_index()).filter(|&last| Some(last) != joint);
            if let Some(last) = last.filter(|&last| (values[at] - values[last]) / scale <= tolerance) {
                let (cos, sin);
                (cos, sin, z[at]) = rotation(z[at], z[last]);
                left_basis.rotate(at, last, cos, sin);
                right_basis.rotate(at, last, cos, sin);
                if halves[at].to_index() != halves[last].to_index() {
                    halves[at] = R::from_index(BOTH_HALVES);
                }
                count -= 1;
            }
            order[count] = R::from_index(at);
            count += 1;
        }
        let order = &order[..count];
        // Only the joint's pole may be zero.
        let floor =
            |at: usize| if joint.is_some_and(|joint| joint != at) { R::of(0.5) * tolerance } else { R::neg_infinity() };
        let pole = |values: &[R], at: usize| (values[at] / scale).max(floor(at));

        let [weights, gaps, sums] = [4, 5, 6].map(|row| lists.part(row..row + 1, 0..whole_lines::<R>(count.max(1))));
        let divisor = if bands.bidiagonal { R::one() } else { corner / scale };
        weights.clear();
        let mut grouped = 0;
        for group in [FIRST_HALF, BOTH_HALVES, SECOND_HALF] {
            for at in order.iter().map(|at| at.to_index()).filter(|&at| halves[at].to_index() == group) {
                poles[grouped] = pole(values, at);
                found.poles.set(0, grouped, poles[grouped]);
                found.z.set(0, grouped, z[at]);
                weights.set(0, grouped, z[at] * z[at] / divisor);
                self.gather(part, node, at, grouped);
                grouped += 1;
            }
            found.ends.set(0, group, R::from_index(grouped));
        }

        // Löwner's formula gives the weights for which the roots that were found are exact.
        let (poles, exact) = (&poles[..count], &mut z[..count]);
        let equation = Equation { loops: products.loops, kind, poles, weights, gaps, sums };
        exact.fill(R::one());
        for (root, at) in order.iter().map(|at| at.to_index()).enumerate() {
            let below = pole(values, at);
            let (origin, offset) = equation.solve(below, order.get(root + 1).map(|next| pole(values, next.to_index())));
            for (product, &pole) in exact.iter_mut().zip(poles) {
                let gap = kind.gap(pole, below);
                *product *= (kind.gap(pole, origin) - offset) / if gap.is_zero() { R::one() } else { gap };
            }
            values[at] = kind.root(origin, offset) * scale;
            found.origins.set(0, root, origin);
            found.offsets.set(0, root, offset);
            found.slots.set(0, root, R::from_index(at));
        }
        for (at, weight) in exact.iter().enumerate() {
            found.z.set(0, at, weight.abs().sqrt().copysign(found.z.get(0, at)));
        }
    }

    /// Each side that there is, with the piece's columns in it, and whether it is the left.
    fn sides<'a>(&self, node: &'a Node) -> impl Iterator<Item = (Side<R>, &'a Range<usize>, bool)> {
        self.problem.left.map(|left| (left, &node.rows, true)).into_iter().chain([(
            self.problem.right,
            &node.columns,
            false,
        )])
    }

    /// Copies a piece's line to its place among those that are combined.
    fn gather(&self, part: Part<'_>, node: &Node, from: usize, to: usize) {
        for (side, span, _) in self.sides(node) {
            for (panel, columns, within) in cover(span.clone()) {
                // SAFETY: this part alone has the piece's rows of both.
                let (lines, gathered) = unsafe { (part.at(side.lines), side.gathered.at(part, panel)) };
                let (to, from) = (gathered.row(span.start + to), lines.row(span.start + from));
                self.problem.products.copy(to.with_columns(within), from.with_columns(columns));
            }
        }
    }

    /// Finds the vectors of some of the roots.
    fn combine(&self, part: Part<'_>, merge: &Merge, piece: usize) {
        let (products, kind) = (&self.problem.products, self.kind());
        // SAFETY: what was found is only read.
        let (found, coefficients, combined) =
            unsafe { (self.found(part, merge), part.at(self.coefficients), part.at(self.combined)) };
        let [first_end, both_end, count] = std::array::from_fn(|group| found.ends.get(0, group).to_index());
        let roots = nth_piece(piece, PANEL, count);
        let [on_right, on_left] = [0, PANEL].map(|top| coefficients.part(top..top + roots.len(), 0..count));
        for (row, root) in roots.clone().enumerate() {
            let (origin, offset) = (found.origins.get(0, root), found.offsets.get(0, root));
            // SAFETY: no view of these rows is used while the slices live.
            let (v, u) = unsafe { (on_right.row(row).elements(), on_left.row(row).elements()) };
            let (poles, z) = (found.poles.with_columns(0..count), found.z.with_columns(0..count));
            // SAFETY: no part of this phase writes them.
            let (poles, z) = unsafe { (poles.read(), z.read()) };
            for ((v, &z), &pole) in v.iter_mut().zip(z).zip(poles) {
                *v = z / (kind.gap(pole, origin) - offset);
            }
            if kind.squared {
                for ((u, &v), &pole) in u.iter_mut().zip(&*v).zip(poles) {
                    *u = if pole.is_zero() { -R::one() } else { pole * v };
                }
                products.vectors.normalise(u);
            }
            products.vectors.normalise(v);
        }
        let combined = combined.with_rows(0..roots.len());
        for (side, span, is_left) in self.sides(&merge.node).filter(|_| !roots.is_empty()) {
            let (top, middle) = (span.start, span.start + merge.cut);
            for (half, terms) in [(top..middle, 0..both_end), (middle..span.end, first_end..count)] {
                let coefficients = if is_left { on_left } else { on_right }.with_columns(terms.clone());
                for (panel, columns, within) in cover(half) {
                    // SAFETY: the gathered lines are only read.
                    let gathered =
                        unsafe { side.gathered.at(part, panel) }.part(top + terms.start..top + terms.end, within);
                    products.multiply(combined.with_columns(columns), coefficients, gathered);
                }
            }
            // SAFETY: each root has a line of its own.
            let lines = unsafe { part.at(side.lines) }.part(span.clone(), span.clone());
            for (row, root) in roots.clone().enumerate() {
                products
                    .copy(lines.row(found.slots.get(0, root).to_index()), combined.row(row).with_columns(span.clone()));
            }
        }
    }
}

/// Each panel that holds some of the columns, with those columns as the matrix and as the panel count them.
fn cover(columns: Range<usize>) -> impl Iterator<Item = (usize, Range<usize>, Range<usize>)> {
    (columns.start / PANEL..columns.end.div_ceil(PANEL)).map(move |panel| {
        let (first, own) = (panel * PANEL, columns.start.max(panel * PANEL)..columns.end.min((panel + 1) * PANEL));
        (panel, own.clone(), own.start - first..own.end - first)
    })
}
