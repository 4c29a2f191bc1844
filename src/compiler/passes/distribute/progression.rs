//! The integers of a loop that are known for every trip: the trip's number, and the indices that are made from it.

use rustc_hash::FxHashMap;

use super::{Result, trip_number};
use crate::compiler::analysis::Definitions;
use crate::ir::{Block, Emitter, Function, Instruction, Op, Value};
use crate::tensor::{BinaryOp, ElementType, Relation, Scalar};

/// `first + step * trip`, which does not wrap round on any trip. A predicate is one if it never changes.
#[derive(Clone, Copy)]
pub(super) struct Progression {
    pub first: i128,
    pub step: i128,
}

impl Progression {
    /// Its values on the first trip and on the last.
    pub(super) fn ends(self, trips: usize) -> [i128; 2] {
        [self.first, self.first + self.step * (trips as i128 - 1)]
    }

    /// Its value on each trip that `trips` numbers.
    pub(super) fn at(self, out: &mut Emitter, trips: Value, element: ElementType) -> Result<Value> {
        let trips = out.convert(trips, element);
        let (op, size) = (if self.step < 0 { BinaryOp::Subtract } else { BinaryOp::Add }, self.step.abs());
        let (first, moved) = (out.integer_like(trips, self.first)?, out.with_integer(BinaryOp::Multiply, trips, size)?);
        Ok(out.binary(op, first, moved))
    }
}

pub(super) type Progressions = FxHashMap<Value, Progression>;

/// `trips` fits an `i32`, and each progression fits its type, so no sum here overflows.
pub(super) fn find(function: &Function, definitions: &Definitions, body: &Block, trips: usize) -> Progressions {
    let mut found = Progressions::from_iter([(trip_number(body), Progression { first: 0, step: 1 })]);
    let constant = |value: Value| definitions.splat(value)?.integer();
    let fits = |value: Value, progression: &Progression| {
        let shape = function.shape(value);
        let holds = |end| Scalar::from_integer(shape.element_type(), end).integer() == Some(end);
        shape.rank() == 0 && progression.ends(trips).into_iter().all(holds)
    };
    for Instruction { op, operands, results, .. } in &body.instructions {
        let operand = |at: usize| {
            let known = found.get(&operands[at]).copied();
            known.or_else(|| constant(operands[at]).map(|first| Progression { first, step: 0 }))
        };
        let derive = || match *op {
            Op::Convert => operand(0),
            Op::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract)) => {
                let (a, b, sign) = (operand(0)?, operand(1)?, if op == BinaryOp::Add { 1 } else { -1 });
                Some(Progression { first: a.first + sign * b.first, step: a.step + sign * b.step })
            }
            Op::Binary(BinaryOp::Multiply) => {
                let (a, b) = (operand(0)?, operand(1)?);
                let (moving, factor) = if a.step == 0 { (b, a) } else { (a, b) };
                let factor = i128::from(i32::try_from(factor.first).ok().filter(|_| factor.step == 0)?);
                Some(Progression { first: moving.first * factor, step: moving.step * factor })
            }
            // JAX asks whether each index counts from the end.
            Op::Compare(comparison) if comparison.relation == Relation::Less => {
                let (a, b) = (operand(0)?.ends(trips), operand(1)?.ends(trips));
                ((a[0] < b[0]) == (a[1] < b[1])).then_some(Progression { first: (a[0] < b[0]).into(), step: 0 })
            }
            Op::Select => operand(if operand(0).filter(|predicate| predicate.step == 0)?.first == 0 { 2 } else { 1 }),
            _ => None,
        };
        let derived = derive().filter(|derived| fits(results[0], derived));
        found.extend(derived.map(|derived| (results[0], derived)));
    }
    found
}
