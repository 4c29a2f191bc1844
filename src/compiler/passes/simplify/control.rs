//! Simplifies loops and branches.

use smallvec::smallvec;

use super::counting::{step_of, trip_count};
use super::emit::Emitted;
use super::{ScopeKind, Simplifier};
use crate::compiler::analysis::{for_each_instruction, is_pure};
use crate::diagnostic::Diagnostic;
use crate::ir::{Block, Instruction, Op, Value, Values};
use crate::tensor::{BinaryOp, Dims, ElementType, Relation, Shape};

/// A loop is unrolled if it has at most this many trips, such as the five of a threefry hash.
const UNROLLED_TRIPS: u64 = 8;

/// And if it then has at most this many instructions.
const UNROLLED_INSTRUCTIONS: u64 = 400;

impl<'f> Simplifier<'f> {
    pub(super) fn repeat(&mut self, old: &'f Instruction, state: Values) -> Result<Values, Diagnostic> {
        let body = &old.regions[old.regions.len() - 1];
        let never_changes =
            |position: usize| [body.parameters[position], old.operands[position]].contains(&body.results[position]);
        let fixed: Vec<_> = (0..state.len()).map(|position| never_changes(position).then(|| state[position])).collect();
        match trip_count(self.old, &self.old_definitions, old) {
            Some(trips) if is_worth_unrolling(body, trips) => self.unroll(body, trips, state),
            Some(trips) => self.counted_loop(old, trips, &state, fixed),
            None => {
                let condition = self.region(&old.regions[0], ScopeKind::Loop, &fixed)?;
                let body = self.region(body, ScopeKind::Loop, &fixed)?;
                Ok(self.insert_loop(old, Op::While, &state, &fixed, vec![condition, body]))
            }
        }
    }

    fn unroll(&mut self, body: &'f Block, trips: u64, mut state: Values) -> Result<Values, Diagnostic> {
        self.restructured = true;
        let counter = body.parameters.get(state.len()).map(|&counter| self.old.shape(counter).element_type());
        for trip in 0..trips {
            if let Some(element) = counter {
                state.push(self.integer(element, trip.into())?);
            }
            state = self.splice(body, &state)?;
        }
        Ok(state)
    }

    /// Makes an [`Op::For`]. Each counter leaves the state, and is worked out from the trip's number instead.
    fn counted_loop(
        &mut self,
        old: &'f Instruction,
        trips: u64,
        state: &[Value],
        fixed: Vec<Option<Value>>,
    ) -> Result<Values, Diagnostic> {
        let body = &old.regions[old.regions.len() - 1];
        let steps: Vec<_> = (0..state.len()).map(|at| step_of(self.old, &self.old_definitions, body, at)).collect();
        let old_counter = body.parameters.get(state.len()).copied();
        // The trip's number is as wide as the widest counter, which spares a conversion.
        let counters = (0..state.len()).filter(|&at| steps[at].is_some()).map(|at| body.parameters[at]);
        let is_wide = counters.chain(old_counter).any(|counter| self.old.shape(counter).element_type().size() == 8);
        let element = if is_wide || i32::try_from(trips).is_err() { ElementType::I64 } else { ElementType::I32 };

        let site = self.open_scope(ScopeKind::Loop);
        let trip = self.new_value(Shape::scalar(element), site);
        let (mut parameters, mut arguments) = (Vec::new(), Vec::new());
        for (position, &start) in state.iter().enumerate() {
            arguments.push(match (fixed[position], steps[position]) {
                (Some(value), _) => value,
                (None, Some(step)) => self.counter_after(start, step, trip)?,
                (None, None) => {
                    parameters.push(self.new_value(self.shape(start).clone(), site));
                    parameters[parameters.len() - 1]
                }
            });
        }
        parameters.push(trip);
        if let Some(counter) = old_counter {
            arguments.push(self.emit(Op::Convert, &[trip], self.old.shape(counter).clone())?);
        }
        let results = self.splice(body, &arguments)?.into_vec();
        let body = Block { parameters, instructions: self.close_scope(), results };

        let mut known = fixed;
        for (position, step) in steps.into_iter().enumerate() {
            if let Some(step) = step {
                let trips = self.integer(element, trips.into())?;
                known[position] = Some(self.counter_after(state[position], step, trips)?);
            }
        }
        Ok(self.insert_loop(old, Op::For { trips }, state, &known, vec![body]))
    }

    /// `start + step * trips`, which wraps round just as the repeated additions would.
    fn counter_after(&mut self, start: Value, step: i128, trips: Value) -> Emitted {
        let trips = self.emit(Op::Convert, &[trips], self.shape(start).clone())?;
        let moved = self.binary_with(BinaryOp::Multiply, trips, step.abs())?;
        self.binary(if step < 0 { BinaryOp::Subtract } else { BinaryOp::Add }, start, moved)
    }

    /// Adds a loop that carries only the parts of the state whose final value is not `known`, and returns all of them.
    fn insert_loop(
        &mut self,
        old: &Instruction,
        op: Op,
        state: &[Value],
        known: &[Option<Value>],
        mut regions: Vec<Block>,
    ) -> Values {
        let carried = |values: &[Value]| -> Values {
            values.iter().zip(known).filter(|(_, known)| known.is_none()).map(|(&value, _)| value).collect()
        };
        let (operands, body) = (carried(state), regions.last_mut().expect("a loop has a body"));
        body.results = carried(&body.results).into_vec();
        self.restructured |=
            operands.len() < state.len() || body.results.iter().zip(&body.parameters).any(|(a, b)| a == b);
        let shapes: Vec<Shape> = operands.iter().map(|&operand| self.shape(operand).clone()).collect();
        self.place = old.place.clone();
        let results = self.insert(op, operands, regions, &shapes);
        fill_gaps(known, results)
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
        has_loops |= instruction.op.is_loop();
    });
    trips <= 1 || (trips <= UNROLLED_TRIPS && !has_loops && trips * size <= UNROLLED_INSTRUCTIONS)
}

/// The known values, with the others taken in order from `rest`.
fn fill_gaps(known: &[Option<Value>], rest: Values) -> Values {
    let mut rest = rest.into_iter();
    known.iter().filter_map(|known| known.or_else(|| rest.next())).collect()
}
