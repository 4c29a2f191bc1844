//! Decides whether accesses can meet in memory.
//!
//! A sweep finds the pairs whose ranges of bytes overlap. Whether the strided elements of such a pair share a byte is a
//! linear equation in bounded integers. That problem is hard in general, but with the greatest strides tried first, real
//! layouts leave one or two values for each unknown.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::Checked;
use super::budget::Budget;
use crate::tensor::Slice;

/// The search recurses once for each term. An equation with more is taken to have a solution.
const MAX_TERMS: usize = 256;

/// The range of bytes that an access can touch.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub bytes: Slice,
    pub writes: bool,
}

/// Calls `visit(written, other)` with the positions of each two spans that overlap while at least one is written. If
/// both are, the earlier position comes first. Spans that are apart, or are only read, are never compared.
pub(super) fn for_each_conflict(
    spans: &[Span],
    budget: &Budget,
    mut visit: impl FnMut(usize, usize) -> Checked,
) -> Checked {
    type Positions = SmallVec<[usize; 16]>;
    let mut by_address: Positions = (0..spans.len()).filter(|&span| spans[span].bytes.size() > 0).collect();
    by_address.sort_unstable_by_key(|&span| (spans[span].bytes.allocation(), spans[span].bytes.offset()));
    // Spans that start before the current one. Once one misses it, that one misses all later spans too, and is dropped.
    let (mut open_reads, mut open_writes) = (Positions::new(), Positions::new());
    for current in by_address {
        let Span { bytes, writes } = spans[current];
        budget.spend(1 + open_writes.len())?;
        open_writes.retain(|&mut written| spans[written].bytes.overlaps(bytes));
        if writes {
            for &written in &open_writes {
                visit(written.min(current), written.max(current))?;
            }
            budget.spend(open_reads.len())?;
            open_reads.retain(|&mut read| spans[read].bytes.overlaps(bytes));
            for &read in &open_reads {
                visit(current, read)?;
            }
            open_writes.push(current);
        } else {
            for &written in &open_writes {
                visit(written, current)?;
            }
            open_reads.push(current);
        }
    }
    Ok(())
}

/// `Σ coefficient * unknown = target`
#[derive(Default)]
pub(super) struct Equation {
    terms: SmallVec<[Term; 6]>,
    target: i128,
}

#[derive(Clone, Copy)]
struct Term {
    /// Never negative.
    coefficient: i128,
    least: i128,
    greatest: i128,
    /// Whether the unknown is the difference between two points' positions on an axis.
    is_difference: bool,
}

/// What the terms from some position on can add up to.
#[derive(Clone, Copy, Default)]
struct Reach {
    least: i128,
    greatest: i128,
    has_difference: bool,
}

impl Equation {
    /// For two elements of these sizes that start from these addresses. The second's terms are to be negated.
    pub(super) fn sharing_a_byte(starts: [i128; 2], sizes: [usize; 2]) -> Self {
        let mut equation = Self { terms: SmallVec::new(), target: starts[1] - starts[0] };
        equation.add_index(1, sizes[0]);
        equation.add_index(-1, sizes[1]);
        equation
    }

    /// Adds an unknown in `0..extent`.
    pub(super) fn add_index(&mut self, coefficient: i128, extent: usize) {
        let last = extent as i128 - 1;
        if coefficient != 0 && last != 0 {
            let (least, greatest) = if coefficient < 0 { (-last, 0) } else { (0, last) };
            self.terms.push(Term { coefficient: coefficient.abs(), least, greatest, is_difference: false });
        }
    }

    /// Adds the difference of two unknowns in `0..extent`.
    pub(super) fn add_difference(&mut self, coefficient: i128, extent: usize) {
        let last = extent as i128 - 1;
        if last != 0 {
            self.terms.push(Term { coefficient: coefficient.abs(), least: -last, greatest: last, is_difference: true });
        }
    }

    pub(super) fn has_solution(self, budget: &Budget) -> Checked<bool> {
        self.solve(true, budget)
    }

    /// Counts only solutions in which some difference is not zero, so that the two points are not the same one.
    pub(super) fn has_solution_between_points(self, budget: &Budget) -> Checked<bool> {
        self.solve(false, budget)
    }

    /// `is_distinct` says that any solution counts.
    fn solve(self, mut is_distinct: bool, budget: &Budget) -> Checked<bool> {
        let Self { mut terms, target } = self;
        budget.spend(terms.len())?;
        // Two points can differ along an axis whose stride is zero without changing the sum.
        is_distinct |= terms.iter().any(|term| term.coefficient == 0);
        terms.retain(|term| term.coefficient != 0);
        terms.sort_unstable_by_key(|term| (Reverse(term.coefficient), term.is_difference));
        // Indices with one coefficient act as a single unknown, their sum.
        terms.dedup_by(|term, kept| {
            let merges = term.coefficient == kept.coefficient && !term.is_difference && !kept.is_difference;
            if merges {
                kept.least += term.least;
                kept.greatest += term.greatest;
            }
            merges
        });
        if terms.len() > MAX_TERMS {
            return Ok(true);
        }
        let mut reaches = SmallVec::<[Reach; 7]>::from_elem(Reach::default(), terms.len() + 1);
        for (position, term) in terms.iter().enumerate().rev() {
            let rest = reaches[position + 1];
            reaches[position] = Reach {
                least: rest.least + term.coefficient * term.least,
                greatest: rest.greatest + term.coefficient * term.greatest,
                has_difference: rest.has_difference || term.is_difference,
            };
        }
        search(&terms, &reaches, target, is_distinct, budget)
    }
}

/// Tries each value of the first unknown that leaves the target within the reach of the other terms.
fn search(terms: &[Term], reaches: &[Reach], target: i128, is_distinct: bool, budget: &Budget) -> Checked<bool> {
    let Some((term, rest)) = terms.split_first() else { return Ok(target == 0 && is_distinct) };
    if !is_distinct && !reaches[0].has_difference {
        return Ok(false);
    }
    let first = term.least.max(-(reaches[1].greatest - target).div_euclid(term.coefficient));
    let last = term.greatest.min((target - reaches[1].least).div_euclid(term.coefficient));
    for value in first..=last {
        budget.spend(1)?;
        let is_distinct = is_distinct || (term.is_difference && value != 0);
        if search(rest, &reaches[1..], target - term.coefficient * value, is_distinct, budget)? {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_agrees_with_trying_every_value(
            target in -30..30_i128,
            terms in prop::collection::vec((-12..12_i128, 1..5_usize, any::<bool>()), 0..4),
        ) {
            let mut sums = vec![(0, false)];
            let mut equations = [(); 2].map(|()| Equation { terms: SmallVec::new(), target });
            for &(coefficient, extent, difference) in &terms {
                let values = if difference { 1 - extent as i128 } else { 0 }..extent as i128;
                let extend = |(sum, apart)| values.clone().map(move |x| (sum + coefficient * x, apart || difference && x != 0));
                sums = sums.into_iter().flat_map(extend).collect();
                let add = if difference { Equation::add_difference } else { Equation::add_index };
                equations.iter_mut().for_each(|equation| add(equation, coefficient, extent));
            }
            let [any, between] = equations;
            prop_assert_eq!(any.has_solution(&Budget::default()).unwrap(), sums.iter().any(|&(sum, _)| sum == target));
            let found = between.has_solution_between_points(&Budget::default()).unwrap();
            prop_assert_eq!(found, sums.contains(&(target, true)));
        }

        #[test]
        fn the_sweep_agrees_with_comparing_every_pair(
            spans in prop::collection::vec((0..2_usize, 0..20_usize, 0..8_usize, any::<bool>()), 0..12),
        ) {
            let span = |(allocation, offset, size, writes)| Span { bytes: Slice::new(allocation, offset, size), writes };
            let spans: Vec<_> = spans.into_iter().map(span).collect();
            let mut expected = Vec::new();
            for (a, written) in spans.iter().enumerate().filter(|(_, span)| span.writes) {
                for (b, other) in spans.iter().enumerate() {
                    if written.bytes.overlaps(other.bytes) && (a < b || !other.writes) {
                        expected.push((a, b));
                    }
                }
            }
            let mut found = Vec::new();
            let record = |a, b| {
                found.push((a, b));
                Ok(())
            };
            for_each_conflict(&spans, &Budget::default(), record).unwrap();
            found.sort_unstable();
            prop_assert_eq!(found, expected);
        }
    }
}
