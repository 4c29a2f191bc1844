//! Simplifies loops and branches.

use smallvec::smallvec;

use super::{ScopeKind, Simplifier};
use crate::compiler::analysis::{for_each_instruction, is_pure};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Instruction, Op, Value, Values};
use crate::tensor::{Dims, ElementType, Relation, Shape};

/// A loop is unrolled if it has at most this many trips, such as the five of a threefry hash.
const UNROLLED_TRIPS: u64 = 8;

/// And if it then has at most this many instructions.
const UNROLLED_INSTRUCTIONS: u64 = 400;

impl<'f> Simplifier<'f> {
    pub(super) fn repeat(&mut self, old: &'f Instruction, mut state: Values) -> Result<Values, Diagnostic> {
        let (condition, body) = (&old.regions[0], &old.regions[1]);
        if let Some(trips) = self.old_definitions.trip_count(old).filter(|&trips| is_worth_unrolling(body, trips)) {
            self.restructured = true;
            for _ in 0..trips {
                state = self.splice(body, &state)?;
            }
            return Ok(state);
        }
        let never_changes =
            |position: usize| [body.parameters[position], old.operands[position]].contains(&body.results[position]);
        let fixed: Vec<_> = (0..state.len()).map(|position| never_changes(position).then(|| state[position])).collect();
        let carried = |values: &[Value]| -> Values {
            values.iter().zip(&fixed).filter(|(_, fixed)| fixed.is_none()).map(|(&value, _)| value).collect()
        };
        let condition = self.region(condition, ScopeKind::Loop, &fixed)?;
        let mut body = self.region(body, ScopeKind::Loop, &fixed)?;
        body.results = carried(&body.results).into_vec();
        let operands = carried(&state);
        self.restructured |=
            operands.len() < state.len() || body.results.iter().zip(&body.parameters).any(|(a, b)| a == b);
        let shapes: Vec<Shape> = operands.iter().map(|&operand| self.shape(operand).clone()).collect();
        self.place = old.place.clone();
        let results = self.insert(Op::While, operands, vec![condition, body], &shapes);
        Ok(fill_gaps(&fixed, results))
    }

    pub(super) fn case(&mut self, old: &'f Instruction, mut selector: Value) -> Result<Values, Diagnostic> {
        let mut branches: Vec<&'f Block> = old.regions.iter().collect();
        if let Some(Instruction { op: Op::Convert, operands, .. }) = self.definition(selector)
            && branches.len() == 2
            && [operands[0], selector].map(|value| self.shape(value).element_type())
                == [ElementType::Bool, ElementType::I32]
        {
            selector = operands[0];
            branches.reverse();
        }
        let (last, is_predicate) = (branches.len() - 1, self.shape(selector).element_type() == ElementType::Bool);
        let taken = self.splat_of(selector).and_then(|constant| constant.integer()).map(|index| match is_predicate {
            true => usize::from(index == 0),
            false => usize::try_from(index).unwrap_or(last),
        });
        if taken.is_some() || last == 0 {
            self.restructured = true;
            return self.splice(branches[taken.unwrap_or(0).min(last)], &[]);
        }
        if self.scopes.iter().any(|scope| scope.kind == ScopeKind::Element) && is_pure(old) {
            return self.select_among(&branches, selector, is_predicate);
        }

        let regions = branches.iter().map(|branch| self.region(branch, ScopeKind::Branch, &[]));
        let mut regions = regions.collect::<Result<Vec<Block>, _>>()?;
        let agreed = |(position, &first): (usize, &Value)| {
            regions.iter().all(|branch| branch.results[position] == first).then_some(first)
        };
        let agreed: Vec<Option<Value>> = regions[0].results.iter().enumerate().map(agreed).collect();
        for branch in &mut regions {
            let mut agreed = agreed.iter();
            branch.results.retain(|_| agreed.next() == Some(&None));
        }
        let shapes: Vec<Shape> = regions[0].results.iter().map(|&result| self.shape(result).clone()).collect();
        self.place = old.place.clone();
        let results = self.insert(Op::Case, smallvec![selector], regions, &shapes);
        Ok(fill_gaps(&agreed, results))
    }

    /// Computes every branch and picks one's results, since a scalar body has no branches.
    fn select_among(
        &mut self,
        branches: &[&'f Block],
        selector: Value,
        is_predicate: bool,
    ) -> Result<Values, Diagnostic> {
        let mut results = self.splice(branches[branches.len() - 1], &[])?;
        for (number, branch) in branches[..branches.len() - 1].iter().enumerate() {
            let number = self.integer(ElementType::I32, number as i128)?;
            let taken = if is_predicate { selector } else { self.compare(Relation::Equal, selector, number)? };
            for (result, value) in results.iter_mut().zip(self.splice(branch, &[])?) {
                let shape = self.shape(value).clone();
                let taken = self.broadcast(taken, Dims::new(), shape.dims())?;
                *result = self.select(taken, value, *result)?;
            }
        }
        Ok(results)
    }
}

fn is_worth_unrolling(body: &Block, trips: u64) -> bool {
    let (mut size, mut has_loops) = (0, false);
    for_each_instruction(body, &mut |instruction| {
        size += u64::from(!matches!(instruction.op, Op::Constant(_) | Op::Reshape | Op::Broadcast { .. }));
        has_loops |= instruction.op == Op::While;
    });
    trips <= 1 || (trips <= UNROLLED_TRIPS && !has_loops && trips * size <= UNROLLED_INSTRUCTIONS)
}

/// The known values, with the others taken in order from `rest`.
fn fill_gaps(known: &[Option<Value>], rest: Values) -> Values {
    let mut rest = rest.into_iter();
    known.iter().filter_map(|known| known.or_else(|| rest.next())).collect()
}
