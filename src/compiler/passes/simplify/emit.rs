//! Shorthand for new instructions. Unlike those of [`crate::ir::Emitter`], each is simplified and shared as it comes.

use std::sync::Arc;

use smallvec::smallvec;

use super::Simplifier;
use crate::compiler::analysis::is_elementwise;
use crate::diagnostic::Diagnostic;
use crate::ir::{Op, Value};
use crate::tensor::{BinaryOp, Comparison, Dims, ElementType, Relation, Scalar, Shape, Tensor};

pub(super) type Emitted = Result<Value, Diagnostic>;

impl Simplifier<'_> {
    pub(super) fn shape(&self, value: Value) -> &Shape {
        self.new.shape(value)
    }

    /// Adds an instruction with one result and no region, or finds something simpler that gives its value.
    pub(super) fn emit(&mut self, op: Op, operands: &[Value], shape: Shape) -> Emitted {
        let simpler = match is_elementwise(&op) {
            true => self.simplify_arithmetic(&op, operands, &shape)?,
            false => self.simplify_movement(&op, operands, &shape)?,
        };
        Ok(simpler.unwrap_or_else(|| self.insert(op, operands.into(), Vec::new(), &[shape])[0]))
    }

    pub(super) fn splat(&mut self, scalar: Scalar, dims: &[usize]) -> Emitted {
        self.emit(Op::Constant(Arc::new(Tensor::from_scalar(scalar)?)), &[], Shape::new(scalar.element_type(), dims)?)
    }

    /// A constant with another value's dimensions.
    pub(super) fn like(&mut self, model: Value, scalar: Scalar) -> Emitted {
        let shape = self.shape(model).clone();
        self.splat(scalar, shape.dims())
    }

    pub(super) fn integer(&mut self, element: ElementType, value: i128) -> Emitted {
        self.splat(Scalar::from_integer(element, value), &[])
    }

    /// Adds an op whose result has the first operand's element type.
    pub(super) fn rearrange(&mut self, op: Op, operands: &[Value], dims: &[usize]) -> Emitted {
        self.emit(op, operands, Shape::new(self.shape(operands[0]).element_type(), dims)?)
    }

    pub(super) fn reshape(&mut self, value: Value, dims: &[usize]) -> Emitted {
        self.rearrange(Op::Reshape, &[value], dims)
    }

    pub(super) fn broadcast(&mut self, value: Value, dimensions: Dims, dims: &[usize]) -> Emitted {
        self.rearrange(Op::Broadcast { dimensions }, &[value], dims)
    }

    pub(super) fn slice(&mut self, value: Value, starts: Dims, dims: &[usize]) -> Emitted {
        self.rearrange(Op::Slice { starts, strides: smallvec![1; dims.len()] }, &[value], dims)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Emitted {
        self.emit(Op::Binary(op), &[left, right], self.shape(left).clone())
    }

    pub(super) fn binary_with(&mut self, op: BinaryOp, left: Value, number: i128) -> Emitted {
        let right = self.like(left, Scalar::from_integer(self.shape(left).element_type(), number))?;
        self.binary(op, left, right)
    }

    pub(super) fn compare(&mut self, relation: Relation, left: Value, right: Value) -> Emitted {
        let shape = self.shape(left).with_element(ElementType::Bool);
        self.emit(Op::Compare(Comparison { relation, total_order: false }), &[left, right], shape)
    }

    pub(super) fn select(&mut self, predicate: Value, on_true: Value, on_false: Value) -> Emitted {
        self.emit(Op::Select, &[predicate, on_true, on_false], self.shape(on_true).clone())
    }
}
