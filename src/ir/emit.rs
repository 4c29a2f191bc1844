//! Writes instructions into a function, and works out the shapes of the common ones.
//!
//! It leaves the checking to the verifier, so it takes operands that do not fit their op, and must not panic on them.

use std::sync::Arc;

use super::{Block, Function, Instruction, Op, Value, Values, ensure};
use crate::diagnostic::{Diagnostic, Place};
use crate::tensor::{BinaryOp, Comparison, Dims, ElementType, Relation, Scalar, Shape, Tensor, UnaryOp};

type Result<T> = std::result::Result<T, Diagnostic>;

#[derive(Default)]
pub(crate) struct Emitter {
    function: Function,
    /// The instructions of every open block, the outermost block's first.
    open: Vec<Instruction>,
    /// Given to each new instruction.
    pub place: Place,
    /// The sum of [`Instruction::weight`] over everything emitted.
    pub weight: usize,
}

impl Emitter {
    /// Lets `change` add values to a finished function, and rebuild its body.
    pub(crate) fn rewrite<T>(function: &mut Function, change: impl FnOnce(&mut Self, &mut Block) -> T) -> T {
        let mut body = std::mem::take(&mut function.body);
        let mut emitter = Self { function: std::mem::take(function), ..Self::default() };
        let outcome = change(&mut emitter, &mut body);
        *function = Function { body, ..emitter.function };
        outcome
    }

    /// The shapes of the values so far. The body is not part of it yet.
    pub(crate) fn function(&self) -> &Function {
        &self.function
    }

    pub(crate) fn shape(&self, value: Value) -> &Shape {
        self.function.shape(value)
    }

    pub(crate) fn dims(&self, value: Value) -> Dims {
        Dims::from_slice(self.shape(value).dims())
    }

    pub(crate) fn element(&self, value: Value) -> ElementType {
        self.shape(value).element_type()
    }

    /// A value that no instruction defines, to be a block's parameter.
    pub(crate) fn parameter(&mut self, shape: Shape) -> Value {
        self.function.new_value(shape)
    }

    /// The instruction of an open block that defines `value`. The search goes backwards from the last one emitted.
    pub(crate) fn definition(&self, value: Value) -> Option<&Instruction> {
        self.open.iter().rev().find(|instruction| instruction.results.contains(&value))
    }

    /// The function so far, and the instructions of its open blocks.
    #[cfg(feature = "onnx")]
    pub(super) fn emitted(&self) -> (&Function, &[Instruction]) {
        (&self.function, &self.open)
    }

    /// Makes a block of the instructions that `fill` emits and the results that it returns.
    pub(crate) fn block(
        &mut self,
        parameters: impl IntoIterator<Item = Shape>,
        fill: impl FnOnce(&mut Self, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Block> {
        let parameters: Vec<Value> = parameters.into_iter().map(|shape| self.parameter(shape)).collect();
        let start = self.open_block();
        let results = fill(self, &parameters);
        let instructions = self.close_block(start);
        Ok(Block { parameters, instructions, results: results? })
    }

    /// Returns the mark that [`Self::close_block`] takes.
    pub(crate) fn open_block(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn close_block(&mut self, start: usize) -> Vec<Instruction> {
        if start == 0 { std::mem::take(&mut self.open) } else { self.open.split_off(start) }
    }

    pub(crate) fn finish(self, name: &str, body: Block) -> Function {
        Function { name: name.to_owned(), body, ..self.function }
    }

    pub(crate) fn push(
        &mut self,
        op: Op,
        operands: &[Value],
        shapes: impl IntoIterator<Item = Shape>,
        regions: Vec<Block>,
    ) -> Values {
        let results: Values = shapes.into_iter().map(|shape| self.function.new_value(shape)).collect();
        let (operands, place) = (Values::from_slice(operands), self.place.clone());
        self.keep(Instruction { op, operands, results: results.clone(), regions, place });
        results
    }

    /// Adds an instruction whose results are values of this function already.
    pub(crate) fn keep(&mut self, instruction: Instruction) {
        self.weight += instruction.weight();
        self.open.push(instruction);
    }

    /// An instruction with one result and no regions.
    pub(crate) fn one(&mut self, op: Op, operands: &[Value], shape: Shape) -> Value {
        self.push(op, operands, [shape], Vec::new())[0]
    }

    /// An instruction whose result has its first operand's element type.
    pub(crate) fn resized(&mut self, op: Op, operands: &[Value], dims: &[usize]) -> Result<Value> {
        let shape = Shape::new(self.element(operands[0]), dims)?;
        Ok(self.one(op, operands, shape))
    }

    /// An instruction whose result has its first operand's dimensions.
    pub(crate) fn retyped(&mut self, op: Op, operands: &[Value], element: ElementType) -> Value {
        self.one(op, operands, self.shape(operands[0]).with_element(element))
    }

    pub(crate) fn splat(&mut self, scalar: Scalar, dims: &[usize]) -> Result<Value> {
        let shape = Shape::new(scalar.element_type(), dims)?;
        Ok(self.one(Op::Constant(Arc::new(Tensor::from_scalar(scalar)?)), &[], shape))
    }

    /// A constant with the shape of `like`.
    pub(crate) fn integer_like(&mut self, like: Value, integer: i128) -> Result<Value> {
        self.splat(Scalar::from_integer(self.element(like), integer), &self.dims(like))
    }

    /// A constant with the shape of `like`.
    pub(crate) fn float_like(&mut self, like: Value, float: f64) -> Result<Value> {
        self.splat(Scalar::from_float(self.element(like), float), &self.dims(like))
    }

    pub(crate) fn iota(&mut self, element: ElementType, dims: &[usize], dimension: usize) -> Result<Value> {
        Ok(self.one(Op::Iota { dimension }, &[], Shape::new(element, dims)?))
    }

    pub(crate) fn unary(&mut self, op: UnaryOp, operand: Value) -> Value {
        let element = self.element(operand);
        self.retyped(Op::Unary(op), &[operand], op.result_type(element).unwrap_or(element))
    }

    pub(crate) fn binary(&mut self, op: BinaryOp, lhs: Value, rhs: Value) -> Value {
        let element = self.element(lhs);
        self.retyped(Op::Binary(op), &[lhs, rhs], op.result_type(element).unwrap_or(element))
    }

    /// Applies `op` to a value and a constant.
    pub(crate) fn with_integer(&mut self, op: BinaryOp, lhs: Value, rhs: i128) -> Result<Value> {
        let rhs = self.integer_like(lhs, rhs)?;
        Ok(self.binary(op, lhs, rhs))
    }

    pub(crate) fn compare(&mut self, relation: Relation, lhs: Value, rhs: Value) -> Value {
        self.retyped(Op::Compare(Comparison { relation, total_order: false }), &[lhs, rhs], ElementType::Bool)
    }

    pub(crate) fn select(&mut self, predicate: Value, on_true: Value, on_false: Value) -> Value {
        self.one(Op::Select, &[predicate, on_true, on_false], self.shape(on_true).clone())
    }

    pub(crate) fn convert(&mut self, operand: Value, element: ElementType) -> Value {
        if self.element(operand) == element { operand } else { self.retyped(Op::Convert, &[operand], element) }
    }

    pub(crate) fn reshape(&mut self, operand: Value, dims: &[usize]) -> Result<Value> {
        if self.shape(operand).dims() == dims { Ok(operand) } else { self.resized(Op::Reshape, &[operand], dims) }
    }

    pub(crate) fn broadcast(&mut self, operand: Value, dims: &[usize], dimensions: &[usize]) -> Result<Value> {
        self.resized(Op::Broadcast { dimensions: dimensions.into() }, &[operand], dims)
    }

    /// Broadcasts a scalar to `dims`, and leaves anything else as it is.
    pub(crate) fn spread(&mut self, operand: Value, dims: &[usize]) -> Result<Value> {
        if self.shape(operand).rank() == 0 && !dims.is_empty() {
            self.broadcast(operand, dims, &[])
        } else {
            Ok(operand)
        }
    }

    pub(crate) fn dim(&self, value: Value, dimension: usize) -> Result<usize> {
        let shape = self.shape(value);
        ensure!(dimension < shape.rank(), "{shape} has no dimension {dimension}");
        Ok(shape.dims()[dimension])
    }

    pub(crate) fn transpose(&mut self, operand: Value, permutation: &[usize]) -> Result<Value> {
        let dims = permutation.iter().map(|&dimension| self.dim(operand, dimension)).collect::<Result<Dims>>()?;
        self.resized(Op::Transpose { permutation: permutation.into() }, &[operand], &dims)
    }

    pub(crate) fn move_dimension(&mut self, operand: Value, from: usize, to: usize) -> Result<Value> {
        self.dim(operand, from.max(to))?;
        if from == to {
            return Ok(operand);
        }
        let mut permutation: Dims = (0..self.shape(operand).rank()).filter(|&dimension| dimension != from).collect();
        permutation.insert(to, from);
        self.transpose(operand, &permutation)
    }

    /// Keeps `len` positions of one dimension, from `start` on.
    pub(crate) fn narrow(&mut self, operand: Value, dimension: usize, start: usize, len: usize) -> Result<Value> {
        if self.dim(operand, dimension)? == len && start == 0 {
            return Ok(operand);
        }
        let mut dims = self.dims(operand);
        let (mut starts, strides) = (Dims::from_elem(0, dims.len()), Dims::from_elem(1, dims.len()));
        (starts[dimension], dims[dimension]) = (start, len);
        self.resized(Op::Slice { starts, strides }, &[operand], &dims)
    }

    pub(crate) fn concatenate(&mut self, operands: &[Value], dimension: usize) -> Result<Value> {
        ensure!(!operands.is_empty(), "there is nothing to concatenate");
        let add = |sum: usize, &operand: &Value| self.dim(operand, dimension).map(|len| sum.saturating_add(len));
        let (total, mut dims) = (operands.iter().try_fold(0, add)?, self.dims(operands[0]));
        dims[dimension] = total;
        self.resized(Op::Concatenate { dimension }, operands, &dims)
    }

    /// A region that applies `op` to two scalars.
    pub(crate) fn combiner(&mut self, op: BinaryOp, element: ElementType) -> Result<Block> {
        self.block([element; 2].map(Shape::scalar), |emitter, pair| Ok(vec![emitter.binary(op, pair[0], pair[1])]))
    }

    pub(crate) fn reduce(&mut self, op: BinaryOp, operand: Value, dimensions: &[usize]) -> Result<Value> {
        let element = self.element(operand);
        let kept = self.dims(operand).into_iter().enumerate().filter(|(dimension, _)| !dimensions.contains(dimension));
        let shape = Shape::new(element, &kept.map(|(_, len)| len).collect::<Dims>())?;
        // The sum of nothing is +0, although −0 is the identity.
        let initial = if op == BinaryOp::Add { Scalar::zero(element) } else { Scalar::identity(op, element) };
        let (initial, region) = (self.splat(initial, &[])?, self.combiner(op, element)?);
        Ok(self.push(Op::Reduce { dimensions: dimensions.into() }, &[operand, initial], [shape], vec![region])[0])
    }
}
