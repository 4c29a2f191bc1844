//! Follows the bounds of each integer, which spare an index its tests and its clamp.

use rustc_hash::FxHashMap;

use super::values::{Val, Values};
pub(in crate::codegen::cranelift) use crate::codegen::bounds::Bounds;
use crate::plan::{Expr, Node};
use crate::tensor::{BinaryOp, Relation};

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
    /// The comparisons, sums and selections of integers: what a selection or a clamp can learn from.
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
        if let Expr::Compare(_, a, _) | Expr::Binary(BinaryOp::Add | BinaryOp::Subtract, a, _) | Expr::Select(_, a, _) =
            *expr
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

    /// `i` and `n`, if a value is `if i < 0 { i + n } else { i }` for a positive constant `n`.
    pub(super) fn before_wrapping(&self, val: Val) -> Option<(Val, i64)> {
        let (definition, number) = (|val| self.integers.definitions.get(&val), |val| self.as_constant(val)?.integer());
        let &Expr::Select(test, sum, given) = definition(val)? else { return None };
        match (definition(test)?, definition(sum)?) {
            (&Expr::Compare(comparison, tested, zero), &Expr::Binary(BinaryOp::Add, term, length))
                if comparison.relation == Relation::Less && [tested, term] == [given; 2] && number(zero)? == 0 =>
            {
                Some((given, number(length)?.try_into().ok().filter(|&length| length > 0)?))
            }
            _ => None,
        }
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
    use crate::tensor::{ElementType, UnaryOp};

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
