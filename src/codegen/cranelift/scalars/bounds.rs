//! The least and the greatest value that each integer can have, which spare an index its tests and its clamp.
//!
//! Memory safety rests on these: a bound holds for every input, and an operation that may wrap has its type's.

use rustc_hash::FxHashMap;

use super::values::{Val, Values};
use crate::plan::{Expr, Node};
use crate::tensor::{BinaryOp, ElementType, Relation, UnaryOp};

/// Both ends are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::codegen::cranelift) struct Bounds {
    pub low: i128,
    pub high: i128,
}

impl Bounds {
    fn exactly(value: i128) -> Self {
        Self { low: value, high: value }
    }

    /// Of an integer type or of a predicate.
    fn of_type(element: ElementType) -> Self {
        let width = if element == ElementType::Bool { 1 } else { element.size() * 8 };
        let low = if element.is_signed() { -1 << (width - 1) } else { 0 };
        Self { low, high: low + (1 << width) - 1 }
    }

    pub(super) fn single_value(self) -> Option<i128> {
        (self.low == self.high).then_some(self.low)
    }

    fn within(self, element: ElementType) -> Option<Self> {
        (self.meet(Self::of_type(element)) == self).then_some(self)
    }

    fn meet(self, other: Self) -> Self {
        Self { low: self.low.max(other.low), high: self.high.min(other.high) }
    }

    fn join(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// Of a function that is monotonic in each operand.
    fn at_corners(self, other: Self, function: impl Fn(i128, i128) -> Option<i128>) -> Option<Self> {
        let corner = |a, b| function(a, b).map(Self::exactly);
        let edge = |a| Some(corner(a, other.low)?.join(corner(a, other.high)?));
        Some(edge(self.low)?.join(edge(self.high)?))
    }

    fn of_unary(op: UnaryOp, element: ElementType, a: Self) -> Option<Self> {
        match op {
            UnaryOp::Negate => Self { low: -a.high, high: -a.low }.within(element),
            UnaryOp::Abs => Self { low: 0, high: a.high.max(-a.low) }.within(element),
            _ => None,
        }
    }

    fn of_binary(op: BinaryOp, element: ElementType, a: Self, b: Self) -> Option<Self> {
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
    fn given(self, relation: Relation, other: Self) -> Self {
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

    fn is_possible(self) -> bool {
        self.low <= self.high
    }
}

fn opposite(relation: Relation) -> Relation {
    match relation {
        Relation::Less => Relation::GreaterOrEqual,
        Relation::LessOrEqual => Relation::Greater,
        Relation::Greater => Relation::LessOrEqual,
        Relation::GreaterOrEqual => Relation::Less,
        Relation::Equal => Relation::NotEqual,
        Relation::NotEqual => Relation::Equal,
    }
}

/// What is known of the integers and predicates that are not constants.
#[derive(Default)]
pub(in crate::codegen::cranelift) struct Integers {
    bounds: FxHashMap<Val, Bounds>,
    /// The comparisons of integers, and the sums: what a selection can learn from.
    definitions: FxHashMap<Val, Expr>,
}

impl Values {
    /// Of an integer or a predicate.
    pub(in crate::codegen::cranelift) fn bounds(&self, val: Val) -> Bounds {
        let constant = self.as_constant(val).and_then(|scalar| scalar.integer()).map(Bounds::exactly);
        let known = constant.or_else(|| self.integers.bounds.get(&val).copied());
        known.unwrap_or_else(|| Bounds::of_type(self.element(val)))
    }

    /// The bounds must hold wherever the value can be used.
    pub(in crate::codegen::cranelift) fn narrow(&mut self, val: Val, bounds: Bounds) {
        self.integers.bounds.insert(val, self.bounds(val).meet(bounds));
    }

    pub(super) fn define(&mut self, val: Val, expr: &Expr) {
        if let Expr::Compare(_, a, _) | Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, a, _) = *expr
            && self.element(a).is_integer()
        {
            self.integers.definitions.insert(val, expr.clone());
        }
    }

    /// `None` if no more is known than the type, or the result is a float.
    pub(super) fn bounds_of(&self, &Node { element, ref expr }: &Node) -> Option<Bounds> {
        let of = |val: Val| (!element.is_float() && !self.element(val).is_float()).then(|| self.bounds(val));
        match *expr {
            Expr::Unary(op, a) => Bounds::of_unary(op, element, of(a)?),
            Expr::Binary(op, a, b) => Bounds::of_binary(op, element, of(a)?, of(b)?),
            Expr::Convert(a) | Expr::Bitcast(a) => of(a)?.within(element),
            Expr::Compare(comparison, a, b) => {
                let (a, b) = (of(a)?, of(b)?);
                let [may_fail, may_hold] = [opposite(comparison.relation), comparison.relation]
                    .map(|relation| a.given(relation, b).is_possible());
                Some(Bounds { low: (!may_fail).into(), high: may_hold.into() })
            }
            Expr::Select(predicate, a, b) if !element.is_float() => {
                Some(self.bounds_if(a, predicate, true).join(self.bounds_if(b, predicate, false)))
            }
            _ => None,
        }
    }

    /// Of `val` where a predicate has some value. This sees that `if i < 0 { i + n } else { i }` is not negative.
    fn bounds_if(&self, val: Val, predicate: Val, holds: bool) -> Bounds {
        let Some(&Expr::Compare(comparison, tested, limit)) = self.integers.definitions.get(&predicate) else {
            return self.bounds(val);
        };
        let relation = if holds { comparison.relation } else { opposite(comparison.relation) };
        let rest = Some(self.bounds(tested).given(relation, self.bounds(limit))).filter(|rest| rest.is_possible());
        let narrowed = match self.integers.definitions.get(&val) {
            _ if val == tested => rest,
            Some(&Expr::Binary(op, a, b)) if a == tested => {
                rest.and_then(|rest| Bounds::of_binary(op, self.element(val), rest, self.bounds(b)))
            }
            _ => None,
        };
        narrowed.unwrap_or_else(|| self.bounds(val))
    }

    /// The operand that a minimum or a maximum of integers always picks.
    pub(super) fn certain_extreme(&self, op: BinaryOp, a: Val, b: Val) -> Option<Val> {
        let mut orders = [(a, b), (b, a)].into_iter();
        let (lower, higher) = orders.find(|&(a, b)| self.bounds(a).high <= self.bounds(b).low)?;
        Some(if op == BinaryOp::Minimum { lower } else { higher })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::prepare::evaluate;
    use crate::plan::NodeId;
    use crate::tensor::{Comparison, Scalar};

    /// Every range between some telling numbers of a type, with the telling numbers that are in it.
    fn ranges(element: ElementType) -> Vec<(Bounds, Vec<i128>)> {
        let Bounds { low, high } = Bounds::of_type(element);
        let mut ends = vec![low, low + 1, -5, -1, 0, 1, 3, 7, 8, high / 2 + 1, high];
        ends.retain(|end| (low..=high).contains(end));
        ends.sort_unstable();
        ends.dedup();
        let spans = (0..ends.len()).flat_map(|first| (first..ends.len()).map(move |last| (first, last)));
        spans
            .map(|(first, last)| (Bounds { low: ends[first], high: ends[last] }, ends[first..=last].to_vec()))
            .collect()
    }

    /// Checks the last of some nodes, which follow two operands, against what the kernels compute.
    fn assert_encloses(operands: ElementType, nodes: &[Node]) {
        let ranges = ranges(operands);
        for ((a, in_a), (b, in_b)) in ranges.iter().flat_map(|a| ranges.iter().map(move |b| (a, b))) {
            let mut values = Values::default();
            let mut add = |element, bounds: &dyn Fn(&Values) -> Option<Bounds>, expr: Option<&Expr>| {
                let val = values.computed(cranelift_codegen::ir::Value::from_u32(0), element);
                bounds(&values).into_iter().for_each(|bounds| values.narrow(val, bounds));
                expr.into_iter().for_each(|expr| values.define(val, expr));
                values.bounds(val)
            };
            [a, b].into_iter().for_each(|&bounds| _ = add(operands, &|_| Some(bounds), None));
            let found = nodes.iter().map(|node| add(node.element, &|values| values.bounds_of(node), Some(&node.expr)));
            let Bounds { low, high } = found.collect::<Vec<_>>()[nodes.len() - 1];
            for pair in in_a.iter().flat_map(|&x| in_b.iter().map(move |&y| [x, y])) {
                let mut scalars = pair.map(|number| Scalar::from_integer(operands, number)).to_vec();
                for node in nodes {
                    scalars.push(evaluate(&node.expr, node.element, |id| Some(scalars[id.index()])).unwrap());
                }
                let result = scalars[scalars.len() - 1].integer().unwrap();
                assert!((low..=high).contains(&result), "{nodes:?} of {pair:?} in {a:?} and {b:?}: {low}..={high}");
            }
        }
    }

    const TYPES: [ElementType; 4] = [ElementType::I8, ElementType::U8, ElementType::I64, ElementType::U64];
    const IDS: [NodeId; 4] = [NodeId(0), NodeId(1), NodeId(2), NodeId(3)];

    #[test]
    fn bounds_enclose_every_result_of_arithmetic() {
        use BinaryOp::*;
        let [a, b, ..] = IDS;
        let shifts = [ShiftLeft, ShiftRightLogical, ShiftRightArithmetic];
        let on_predicates = [Add, Multiply, Minimum, Maximum, And, Or, Xor];
        for op in on_predicates {
            assert_encloses(ElementType::Bool, &[Node { element: ElementType::Bool, expr: Expr::Binary(op, a, b) }]);
        }
        for element in TYPES {
            let binary = [&on_predicates[..], &shifts, &[Subtract, Divide, Remainder]].concat();
            let unary = [UnaryOp::Negate, UnaryOp::Abs].map(|op| Expr::Unary(op, a));
            for expr in binary.into_iter().map(|op| Expr::Binary(op, a, b)).chain(unary) {
                assert_encloses(element, &[Node { element, expr }]);
            }
            for to in TYPES.into_iter().chain([ElementType::Bool]) {
                assert_encloses(element, &[Node { element: to, expr: Expr::Convert(a) }]);
            }
        }
    }

    #[test]
    fn bounds_enclose_every_comparison_and_what_it_selects() {
        use Relation::*;
        let [a, b, test, sum] = IDS;
        for relation in [Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual] {
            let expr = Expr::Compare(Comparison { relation, total_order: false }, a, b);
            let compare = Node { element: ElementType::Bool, expr };
            for element in [ElementType::I8, ElementType::U64] {
                assert_encloses(element, std::slice::from_ref(&compare));
                for (op, yes, no) in [(BinaryOp::Add, sum, a), (BinaryOp::Subtract, a, sum)] {
                    let rest = [Expr::Binary(op, a, b), Expr::Select(test, yes, no)].map(|expr| Node { element, expr });
                    assert_encloses(element, &[std::slice::from_ref(&compare), &rest].concat());
                }
            }
        }
    }
}
