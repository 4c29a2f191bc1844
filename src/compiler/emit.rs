//! Shorthand for the passes that write new instructions.

use std::sync::Arc;

use smallvec::smallvec;

use crate::ir::{Block, Function, Instruction, Op, Value, Values};
use crate::plan::{Diagnostic, Place};
use crate::tensor::{BinaryOp, Comparison, Dims, ElementType, Relation, Scalar, Shape, Tensor};

pub(super) type Emitted = Result<Value, Diagnostic>;

/// Somewhere to put instructions.
pub(super) trait Emit {
    fn shape(&self, value: Value) -> &Shape;

    /// Adds an instruction with one result and no region.
    fn emit(&mut self, op: Op, operands: &[Value], shape: Shape) -> Emitted;

    fn splat(&mut self, scalar: Scalar, dims: &[usize]) -> Emitted {
        self.emit(Op::Constant(Arc::new(Tensor::from_scalar(scalar)?)), &[], Shape::new(scalar.element_type(), dims)?)
    }

    fn integer(&mut self, element: ElementType, value: i128) -> Emitted {
        self.splat(Scalar::from_integer(element, value), &[])
    }

    /// Adds an op whose result has the first operand's element type.
    fn rearrange(&mut self, op: Op, operands: &[Value], dims: &[usize]) -> Emitted {
        self.emit(op, operands, Shape::new(self.shape(operands[0]).element_type(), dims)?)
    }

    fn reshape(&mut self, value: Value, dims: &[usize]) -> Emitted {
        self.rearrange(Op::Reshape, &[value], dims)
    }

    fn broadcast(&mut self, value: Value, dimensions: Dims, dims: &[usize]) -> Emitted {
        self.rearrange(Op::Broadcast { dimensions }, &[value], dims)
    }

    fn slice(&mut self, value: Value, starts: Dims, dims: &[usize]) -> Emitted {
        self.rearrange(Op::Slice { starts, strides: smallvec![1; dims.len()] }, &[value], dims)
    }

    fn convert(&mut self, value: Value, element: ElementType) -> Emitted {
        match self.shape(value) {
            shape if shape.element_type() == element => Ok(value),
            shape => self.emit(Op::Convert, &[value], shape.with_element(element)),
        }
    }

    fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Emitted {
        self.emit(Op::Binary(op), &[left, right], self.shape(left).clone())
    }

    fn compare(&mut self, relation: Relation, left: Value, right: Value) -> Emitted {
        let shape = self.shape(left).with_element(ElementType::Bool);
        self.emit(Op::Compare(Comparison { relation, total_order: false }), &[left, right], shape)
    }

    fn select(&mut self, predicate: Value, on_true: Value, on_false: Value) -> Emitted {
        self.emit(Op::Select, &[predicate, on_true, on_false], self.shape(on_true).clone())
    }
}

/// Appends instructions to a list, as they come.
pub(super) struct Appender<'a> {
    pub function: &'a mut Function,
    pub instructions: &'a mut Vec<Instruction>,
    pub place: Place,
}

impl Appender<'_> {
    pub(super) fn with_regions(
        &mut self,
        op: Op,
        operands: &[Value],
        regions: Vec<Block>,
        shapes: impl IntoIterator<Item = Shape>,
    ) -> Values {
        let results: Values = shapes.into_iter().map(|shape| self.function.new_value(shape)).collect();
        let place = self.place.clone();
        self.instructions.push(Instruction { op, operands: operands.into(), results: results.clone(), regions, place });
        results
    }

    /// A region that applies `op` to two scalars.
    pub(super) fn combining_region(&mut self, op: BinaryOp, element: ElementType) -> Result<Block, Diagnostic> {
        let parameters = [(); 2].map(|()| self.function.new_value(Shape::scalar(element)));
        let mut instructions = Vec::new();
        let result = self.within(&mut instructions).binary(op, parameters[0], parameters[1])?;
        Ok(Block { parameters: parameters.into(), instructions, results: vec![result] })
    }

    /// An appender to another list of the same function.
    pub(super) fn within<'b>(&'b mut self, instructions: &'b mut Vec<Instruction>) -> Appender<'b> {
        Appender { function: self.function, instructions, place: self.place.clone() }
    }
}

impl Emit for Appender<'_> {
    fn shape(&self, value: Value) -> &Shape {
        self.function.shape(value)
    }

    fn emit(&mut self, op: Op, operands: &[Value], shape: Shape) -> Emitted {
        Ok(self.with_regions(op, operands, Vec::new(), [shape])[0])
    }
}
