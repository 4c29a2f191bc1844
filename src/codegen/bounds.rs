//! The least and the greatest value of an integer.
//!
//! Memory safety rests on these: a bound holds for every input, and an operation that may wrap has its type's.

#![forbid(unsafe_code)]

use crate::tensor::{BinaryOp, ElementType, Relation, UnaryOp};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Bounds {
    pub low: i128,
    pub high: i128,
}

impl Bounds {
    pub(super) fn exactly(value: i128) -> Self {
        Self { low: value, high: value }
    }

    /// Of an integer type or of a predicate.
    pub(super) fn of_type(element: ElementType) -> Self {
        let width = if element == ElementType::Bool { 1 } else { element.size() * 8 };
        let low = if element.is_signed() { -1 << (width - 1) } else { 0 };
        Self { low, high: low + (1 << width) - 1 }
    }

    pub(super) fn single_value(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    pub(super) fn within(self, element: ElementType) -> Option<Self> {
        (self.meet(Self::of_type(element)) == self).then_some(self)
    }

    pub(super) fn meet(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    pub(super) fn join(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Of a function that is monotonic in each operand.
    fn at_corners(self, other: Self, function: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let corner = |a, b| function(a, b).map(Self::exactly);
        let edge = |a| Some(corner(a, other.low)?.join(corner(a, other.high)?));
        Some(edge(self.low)?.join(edge(self.high)?))
    }

    pub(super) fn of_unary(op: UnaryOp, element: ElementType, a: Self) -> Option<Self> {
        match op {
            UnaryOp::Negate => Self { low: -a.high, high: -a.low }.within(element),
            UnaryOp::Abs => Self { low: 0, high: a.high.max(-a.low) }.within(element),
            _ => None,
        }
    }

    pub(super) fn of_binary(op: BinaryOp, element: ElementType, a: Self, b: Self) -> Option<Self> {
        use BinaryOp::*;
        let count = b.single_value().filter(|count| (0..element.size() as i128 * 8).contains(count));
        let ones_up_to = |high: i128| (high as u128 + 1).next_power_of_two() as i128 - 1;
        let bounds = match op {
            Add => a.at_corners(b, i128::checked_add)?,
            Subtract => a.at_corners(b, i128::checked_sub)?,
            Multiply => a.at_corners(b, i128::checked_mul)?,
            Minimum => a.at_corners(b, |a, b| Some(a.min(b)))?,
            Maximum => a.at_corners(b, |a, b| Some(a.max(b)))?,
            Divide if b.low > 0 => a.at_corners(b, i128::checked_div)?,
            Remainder if b.low > 0 => a.join(Self::exactly(0)).meet(Self { low: 1 - b.high, high: b.high - 1 }),
            And => Self { low: 0, high: [a, b].iter().filter(|side| side.low >= 0).map(|side| side.high).min()? },
            Or | Xor if a.low >= 0 && b.low >= 0 => {
                Self { low: if op == Or { a.low.max(b.low) } else { 0 }, high: ones_up_to(a.high.max(b.high)) }
            }
            ShiftLeft => a.at_corners(Self::exactly(1 << count?), i128::checked_mul)?,
            ShiftRightLogical if a.low < 0 => Self { low: 0, high: ((1 << (element.size() * 8)) - 1) >> count? },
            ShiftRightArithmetic if !element.is_signed() => return None,
            ShiftRightLogical | ShiftRightArithmetic => Self { low: a.low >> count?, high: a.high >> count? },
            _ => return None,
        };
        bounds.within(element)
    }

    /// What is left of these bounds where the number is in `relation` to one within `other`. They may cross.
    pub(super) fn given(self, relation: Relation, other: Self) -> Self {
        match relation {
            Relation::Less => Self { high: self.high.min(other.high - 1), ..self },
            Relation::LessOrEqual => Self { high: self.high.min(other.high), ..self },
            Relation::Greater => Self { low: self.low.max(other.low + 1), ..self },
            Relation::GreaterOrEqual => Self { low: self.low.max(other.low), ..self },
            Relation::Equal => self.meet(other),
            Relation::NotEqual if other.single_value() == Some(self.low) => Self { low: self.low + 1, ..self },
            Relation::NotEqual => self,
        }
    }

    pub(super) fn is_possible(self) -> bool {
        self.low <= self.high
    }
}
