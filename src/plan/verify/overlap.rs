//! Decides whether two strided accesses can meet, as a linear equation in bounded integers.
//!
//! The problem is hard in general, but with the greatest strides tried first, real layouts leave one or two values for
//! each unknown. A search that runs out of its budget answers that they can meet.

use std::cmp::Reverse;

const BUDGET: u32 = 100_000;

/// `Σ coefficient * unknown = target`
#[derive(Default)]
pub(super) struct Equation {
    terms: Vec<Term>,
    target: i128,
}

#[derive(Clone, Copy)]
struct Term {
    /// Never negative.
    coefficient: i128,
    least: i128,
    greatest: i128,
    /// Whether the unknown is the difference between two points' positions on an axis.
    difference: bool,
}

impl Equation {
    /// For two elements of these sizes that start from these addresses. The second's terms are to be negated.
    pub(super) fn sharing_a_byte(starts: [i128; 2], sizes: [usize; 2]) -> Self {
        let mut equation = Self { terms: Vec::new(), target: starts[1] - starts[0] };
        equation.add_index(1, sizes[0]);
        equation.add_index(-1, sizes[1]);
        equation
    }

    /// Adds an unknown in `0..extent`.
    pub(super) fn add_index(&mut self, coefficient: i128, extent: usize) {
        let last = extent as i128 - 1;
        let (least, greatest, coefficient) =
            if coefficient < 0 { (-last, 0, -coefficient) } else { (0, last, coefficient) };
        match self.terms.iter_mut().find(|term| term.coefficient == coefficient && !term.difference) {
            Some(term) => (term.least, term.greatest) = (term.least + least, term.greatest + greatest),
            None if coefficient != 0 && last != 0 => {
                self.terms.push(Term { coefficient, least, greatest, difference: false })
            }
            None => {}
        }
    }

    /// Adds the difference of two unknowns in `0..extent`.
    pub(super) fn add_difference(&mut self, coefficient: i128, extent: usize) {
        let last = extent as i128 - 1;
        if last != 0 {
            self.terms.push(Term { coefficient: coefficient.abs(), least: -last, greatest: last, difference: true });
        }
    }

    pub(super) fn has_solution(self) -> bool {
        self.solve(true)
    }

    /// Counts only solutions in which some difference is not zero.
    pub(super) fn has_solution_between_points(self) -> bool {
        self.solve(false)
    }

    fn solve(mut self, mut apart: bool) -> bool {
        apart |= self.terms.iter().any(|term| term.coefficient == 0);
        self.terms.retain(|term| term.coefficient != 0);
        self.terms.sort_by_key(|term| Reverse(term.coefficient));
        self.terms.len() > 256 || search(&self.terms, self.target, apart, &mut { BUDGET })
    }
}

fn search(terms: &[Term], target: i128, apart: bool, budget: &mut u32) -> bool {
    let Some((term, rest)) = terms.split_first() else { return target == 0 && apart };
    if !apart && !terms.iter().any(|term| term.difference) {
        return false;
    }
    let reach = |end: fn(&Term) -> i128| rest.iter().map(|term| term.coefficient * end(term)).sum::<i128>();
    let first = term.least.max(-(reach(|term| term.greatest) - target).div_euclid(term.coefficient));
    let last = term.greatest.min((target - reach(|term| term.least)).div_euclid(term.coefficient));
    (first..=last).any(|value| {
        *budget = budget.saturating_sub(1);
        *budget == 0
            || search(rest, target - term.coefficient * value, apart || (term.difference && value != 0), budget)
    })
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
            let mut equations = [(); 2].map(|()| Equation { terms: Vec::new(), target });
            for &(coefficient, extent, difference) in &terms {
                let values = if difference { 1 - extent as i128 } else { 0 }..extent as i128;
                let extend = |(sum, apart)| values.clone().map(move |x| (sum + coefficient * x, apart || difference && x != 0));
                sums = sums.into_iter().flat_map(extend).collect();
                let add = if difference { Equation::add_difference } else { Equation::add_index };
                equations.iter_mut().for_each(|equation| add(equation, coefficient, extent));
            }
            let [any, between] = equations;
            prop_assert_eq!(any.has_solution(), sums.iter().any(|&(sum, _)| sum == target));
            prop_assert_eq!(between.has_solution_between_points(), sums.contains(&(target, true)));
        }
    }
}
