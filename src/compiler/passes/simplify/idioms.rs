//! Shortens the ways in which JAX spells `%`, `//` and the comparisons of `searchsorted`.

use super::arithmetic::Simpler;
use super::{ScopeKind, Simplifier};
use crate::compiler::analysis::is_view;
use crate::ir::{Op, Value};
use crate::tensor::{BinaryOp, Comparison, ElementType, Relation, Scalar, UnaryOp};

impl Simplifier<'_> {
    pub(super) fn simplify_idiom(&mut self, op: &Op, operands: &[Value]) -> Simpler {
        match (op, operands) {
            (&Op::Compare(Comparison { relation, total_order }), &[a, b]) => match self.shape(a).element_type() {
                ElementType::Bool => Ok((relation == Relation::NotEqual && self.is(b, 0)).then_some(a)),
                element if element.is_unsigned() && relation == Relation::Less && self.is(b, 0) => {
                    self.like(a, Scalar::zero(ElementType::Bool)).map(Some)
                }
                element if element.is_float() && total_order => self.order_with_nan_last(relation, a, b),
                _ => Ok(None),
            },
            (Op::Binary(BinaryOp::And), &[a, b]) => self.negative_remainder(a, b),
            (Op::Select, &[predicate, corrected, plain]) => match self.floored(predicate, corrected, plain) {
                Some((op, dividend, number)) => self.binary_with(op, dividend, number).map(Some),
                None => Ok(None),
            },
            _ => Ok(None),
        }
    }

    fn is(&self, value: Value, number: i128) -> bool {
        self.splat_of(value).is_some_and(|splat| splat == Scalar::from_integer(splat.element_type(), number))
    }

    fn operands_of<const N: usize>(&self, value: Value, op: Op) -> Option<[Value; N]> {
        self.definition(value).filter(|definition| definition.op == op)?.operands[..].try_into().ok()
    }

    fn compared(&self, value: Value, relation: Relation) -> Option<[Value; 2]> {
        self.operands_of(value, Op::Compare(Comparison { relation, total_order: false }))
    }

    /// The dividend and the divisor of a remainder of signed integers, if the divisor is a positive constant.
    fn remainder_of(&self, value: Value) -> Option<(Value, i128)> {
        let [dividend, divisor] = self.operands_of(value, Op::Binary(BinaryOp::Remainder))?;
        let divisor = self.splat_of(divisor).filter(|divisor| divisor.element_type().is_signed())?.integer()?;
        (divisor > 0).then_some((dividend, divisor))
    }

    /// `r < 0`, for `r < 0 && r != 0` and, where `r` is a remainder of `x`, for `sign(x) != 1 && r != 0`.
    fn negative_remainder(&mut self, first: Value, second: Value) -> Simpler {
        let Some(pair @ [remainder, zero]) = self.compared(second, Relation::NotEqual) else { return Ok(None) };
        if self.compared(first, Relation::Less) == Some(pair) {
            return Ok(Some(first));
        }
        if let Some([sign, one]) = self.compared(first, Relation::NotEqual)
            && let Some((dividend, _)) = self.remainder_of(remainder)
            && self.operands_of(sign, Op::Unary(UnaryOp::Sign)) == Some([dividend])
            && self.is(one, 1)
            && self.is(zero, 0)
        {
            return self.compare(Relation::Less, remainder, zero).map(Some);
        }
        Ok(None)
    }

    /// The mask or the shift that a selection amounts to, if it rounds a division by a power of two down.
    fn floored(&self, predicate: Value, corrected: Value, plain: Value) -> Option<(BinaryOp, Value, i128)> {
        let [remainder, _] = self.compared(predicate, Relation::Less).filter(|&[_, zero]| self.is(zero, 0))?;
        let (dividend, divisor) = self.remainder_of(remainder).filter(|(_, divisor)| divisor.count_ones() == 1)?;
        let is = |value: Value, op: BinaryOp, left: Value, right: i128| {
            self.operands_of(value, Op::Binary(op)).is_some_and(|[a, b]| a == left && self.is(b, right))
        };
        if plain == remainder && is(corrected, BinaryOp::Add, plain, divisor) {
            return Some((BinaryOp::And, dividend, divisor - 1));
        }
        (is(plain, BinaryOp::Divide, dividend, divisor) && is(corrected, BinaryOp::Subtract, plain, 1))
            .then(|| (BinaryOp::ShiftRightArithmetic, dividend, divisor.ilog2().into()))
    }

    /// Compares as floats what has been left with one zero and one NaN for a total order.
    fn order_with_nan_last(&mut self, relation: Relation, a: Value, b: Value) -> Simpler {
        // A sort recognises its comparator by the long form.
        if !matches!(relation, Relation::Less | Relation::LessOrEqual)
            || self.scopes.iter().any(|scope| scope.kind == ScopeKind::Element)
        {
            return Ok(None);
        }
        let (Some(a), Some(b)) = (self.behind_canonical(a), self.behind_canonical(b)) else { return Ok(None) };
        let (low, high) = if relation == Relation::Less { (b, a) } else { (a, b) };
        let is_ordered = self.compare(Relation::LessOrEqual, low, high)?;
        let is_nan = self.compare(Relation::NotEqual, high, high)?;
        let at_most = self.binary(BinaryOp::Or, is_ordered, is_nan)?;
        if relation == Relation::LessOrEqual {
            return Ok(Some(at_most));
        }
        self.emit(Op::Unary(UnaryOp::Not), &[at_most], self.shape(at_most).clone()).map(Some)
    }

    /// If a value holds no −0 and only the usual NaN: the earliest one that compares like it as a float.
    fn behind_canonical(&self, value: Value) -> Option<Value> {
        if let Some(number) = self.splat_of(value).and_then(Scalar::float) {
            return (!number.is_nan() && number.to_bits() != (-0.0_f64).to_bits()).then_some(value);
        }
        let mut source = value;
        while let Some(view) = self.definition(source).filter(|definition| is_view(&definition.op)) {
            source = view.operands[0];
        }
        let [is_nan, nan, number] = self.operands_of(source, Op::Select)?;
        let [is_zero, zero, original] = self.operands_of(number, Op::Select)?;
        let matches = self.compared(is_nan, Relation::NotEqual) == Some([original; 2])
            && self.compared(is_zero, Relation::Equal) == Some([original, zero])
            && self.is(zero, 0)
            && self.splat_of(nan) == Some(Scalar::from_float(self.shape(nan).element_type(), f64::NAN));
        matches.then_some(if source == value { original } else { value })
    }
}
