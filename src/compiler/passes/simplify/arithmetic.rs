//! Identities of element-wise operations. Each keeps the IEEE result, so `x + 0` and `x * 0` stay for floats.

use smallvec::SmallVec;

use super::Simplifier;
use super::emit::Emitted;
use crate::compiler::lower::elementwise_expr;
use crate::diagnostic::Diagnostic;
use crate::ir::{Op, Value, Values};
use crate::plan::NodeId;
use crate::tensor::{BinaryOp, ElementType, Relation, Scalar, Shape, UnaryOp};

pub(super) type Simpler = Result<Option<Value>, Diagnostic>;

impl Simplifier<'_> {
    pub(super) fn simplify_arithmetic(&mut self, op: &Op, operands: &[Value], shape: &Shape) -> Simpler {
        if *op == Op::Barrier {
            return Ok(None);
        }
        let splats: Option<SmallVec<[Scalar; 3]>> = operands.iter().map(|&operand| self.splat_of(operand)).collect();
        if let Some(splats) = splats
            && let Some(evaluator) = self.evaluator
            && let Some(expr) = elementwise_expr(op, &[0, 1, 2].map(NodeId))
            && let Some(result) =
                (evaluator.scalar)(&expr, shape.element_type(), &|node| splats.get(node.index()).copied())
        {
            return self.splat(result, shape.dims()).map(Some);
        }
        let simpler = match *op {
            Op::Convert => self.conversion(operands[0], shape),
            Op::Select => match self.splat_of(operands[0]) {
                Some(predicate) => Some(operands[if predicate.bits() != 0 { 1 } else { 2 }]),
                None if operands[1] == operands[2] => Some(operands[1]),
                None => self.mask_before_transpose([operands[0], operands[1], operands[2]])?,
            },
            Op::Unary(UnaryOp::Negate | UnaryOp::Not) => {
                self.definition(operands[0]).filter(|inner| inner.op == *op).map(|inner| inner.operands[0])
            }
            Op::Binary(op) => self.with_constant(op, operands[0], operands[1])?,
            _ => None,
        };
        if simpler.is_some() {
            return Ok(simpler);
        }
        if let Some(value) = self.simplify_idiom(op, operands)? {
            return Ok(Some(value));
        }
        if let Some(value) = self.simplify_updates(op, operands, shape)? {
            return Ok(Some(value));
        }
        self.before_broadcast(op, operands, shape)
    }

    /// A conversion does nothing if it keeps the type, or undoes one from a predicate.
    fn conversion(&self, operand: Value, shape: &Shape) -> Option<Value> {
        let undone = self.definition(operand).filter(|inner| inner.op == Op::Convert).map(|inner| inner.operands[0]);
        let undone = undone.filter(|_| shape.element_type() == ElementType::Bool);
        [Some(operand), undone].into_iter().flatten().find(|&value| self.shape(value) == shape)
    }

    fn with_constant(&mut self, op: BinaryOp, left: Value, right: Value) -> Simpler {
        use BinaryOp::*;
        let (value, other, constant) = match (self.splat_of(left), self.splat_of(right)) {
            (_, Some(constant)) => (left, right, constant),
            (Some(constant), _) if op.is_reduction() => (right, left, constant),
            _ => return Ok((left == right && matches!(op, And | Or | Maximum | Minimum)).then_some(left)),
        };
        let element = constant.element_type();
        if element.is_complex() {
            return Ok(None);
        }
        let equals = |number| constant == Scalar::from_integer(element, number);
        Ok(match op {
            _ if op.is_reduction() && constant == Scalar::identity(op, element) => Some(value),
            Subtract | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical if equals(0) => Some(value),
            Divide | Power if equals(1) => Some(value),
            And | Multiply if equals(0) && !element.is_float() => Some(other),
            Or if equals(-1) => Some(other),
            Power if equals(2) => Some(self.binary(Multiply, value, value)?),
            Power if element.is_float() && equals(-1) => {
                let one = self.like(value, Scalar::from_integer(element, 1))?;
                Some(self.binary(Divide, one, value)?)
            }
            Power if constant.float() == Some(0.5) => Some(self.power_of_a_half(value)?),
            Divide | Remainder if element.is_unsigned() && constant.bits().is_power_of_two() => Some(match op {
                Divide => self.binary_with(ShiftRightLogical, value, constant.bits().ilog2().into())?,
                _ => self.binary_with(And, value, constant.bits() as i128 - 1)?,
            }),
            Divide => match constant.exact_reciprocal() {
                Some(reciprocal) => {
                    let reciprocal = self.like(value, reciprocal)?;
                    Some(self.binary(Multiply, value, reciprocal)?)
                }
                None => None,
            },
            _ => None,
        })
    }

    /// The square root, but for −0 and −∞.
    fn power_of_a_half(&mut self, base: Value) -> Emitted {
        let shape = self.shape(base).clone();
        let root = self.emit(Op::Unary(UnaryOp::Sqrt), &[base], shape.clone())?;
        let size = self.emit(Op::Unary(UnaryOp::Abs), &[root], shape.clone())?;
        let lowest = self.like(base, Scalar::from_float(shape.element_type(), f64::NEG_INFINITY))?;
        let highest = self.like(base, Scalar::from_float(shape.element_type(), f64::INFINITY))?;
        let is_lowest = self.compare(Relation::Equal, base, lowest)?;
        self.select(is_lowest, highest, size)
    }

    /// Computes on the small tensors, where all the operands are broadcast alike.
    fn before_broadcast(&mut self, op: &Op, operands: &[Value], shape: &Shape) -> Simpler {
        let mut common = None;
        for &operand in operands.iter().filter(|&&operand| self.splat_of(operand).is_none()) {
            let Some(inner) = self.definition(operand) else { return Ok(None) };
            let Op::Broadcast { dimensions } = &inner.op else { return Ok(None) };
            let spread = (dimensions, self.shape(inner.operands[0]).dims());
            if *common.get_or_insert(spread) != spread {
                return Ok(None);
            }
        }
        let Some((dimensions, dims)) = common else { return Ok(None) };
        let (dimensions, small) = (dimensions.clone(), Shape::new(shape.element_type(), dims)?);
        let mut sources = Values::new();
        for &operand in operands {
            match self.splat_of(operand) {
                Some(scalar) => sources.push(self.splat(scalar, small.dims())?),
                None => sources.extend(self.definition(operand).map(|inner| inner.operands[0])),
            }
        }
        let result = self.emit(op.clone(), &sources, small)?;
        self.broadcast(result, dimensions, shape.dims()).map(Some)
    }
}
