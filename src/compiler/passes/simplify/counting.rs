//! Recognises counted loops. Every later stage sees an [`Op::For`] with a trip number, and looks for no counter itself.

use crate::compiler::analysis::{Definitions, has_effects};
use crate::ir::{Block, Function, Instruction, Op};
use crate::tensor::{BinaryOp, Relation, Scalar};

/// How often a loop runs, if that is known: its condition compares a counter that starts at a constant with another.
pub(super) fn trip_count(function: &Function, definitions: &Definitions, repeat: &Instruction) -> Option<u64> {
    let (condition, body) = match (&repeat.op, &repeat.regions[..]) {
        (Op::For { trips }, _) => return Some(*trips),
        (Op::While, [condition, body]) if !condition.instructions.iter().any(has_effects) => (condition, body),
        _ => return None,
    };
    let test = definitions.get(condition.results[0])?;
    let (Op::Compare(comparison), &[left, right]) = (&test.op, &test.operands[..]) else { return None };
    // `side` is 1 if the counter is on the left of the comparison, and -1 if it is on the right.
    let (counter, limit, side) = if definitions.splat(right).is_some() { (left, right, 1) } else { (right, left, -1) };
    let position = condition.parameters.iter().position(|&parameter| parameter == counter)?;
    let step = step_of(function, definitions, body, position).filter(|&step| step != 0)?;
    let first = definitions.splat(repeat.operands[position])?;

    // How far the limit lies ahead, in the direction that the counter moves.
    let ahead = (definitions.splat(limit)?.integer()? - first.integer()?) * step.signum();
    let rises_towards_limit = step.signum() == side;
    let distance = match (comparison.relation, rises_towards_limit) {
        (Relation::Less, true) | (Relation::Greater, false) => ahead,
        (Relation::LessOrEqual, true) | (Relation::GreaterOrEqual, false) => ahead + 1,
        (Relation::NotEqual, _) if ahead >= 0 && ahead % step == 0 => ahead,
        _ => return None,
    };
    let trips = (distance.max(0) + step.abs() - 1) / step.abs();
    let last = first.integer()? + trips * step;
    let wraps = Scalar::from_integer(first.element_type(), last).integer() != Some(last);
    (!wraps && i64::try_from(trips).is_ok()).then_some(trips as u64)
}

/// The constant that each trip adds to a part of a loop's state, if that part is one integer.
pub(super) fn step_of(function: &Function, definitions: &Definitions, body: &Block, position: usize) -> Option<i128> {
    let (parameter, next) = (body.parameters[position], definitions.get(body.results[position])?);
    let shape = function.shape(parameter);
    if shape.rank() > 0 || !shape.element_type().is_integer() {
        return None;
    }
    match (&next.op, &next.operands[..]) {
        (Op::Binary(BinaryOp::Add), &[a, b] | &[b, a]) if a == parameter => definitions.splat(b)?.integer(),
        (Op::Binary(BinaryOp::Subtract), &[a, b]) if a == parameter => Some(-definitions.splat(b)?.integer()?),
        _ => None,
    }
}
