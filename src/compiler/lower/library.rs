//! Lowers the operations that precompiled kernels or the host perform, on views of their operands.

use super::Lowering;
use super::draft::Draft;
use super::fuse::viewed_index;
use crate::compiler::analysis::{is_elementwise, is_view};
use crate::diagnostic::Diagnostic;
use crate::ir::{Instruction, Op, Value};
use crate::ops::Activation;
use crate::plan::{Convolution, Dot, Epilogue, View, Work};
use crate::tensor::{BinaryOp, ElementType, Scalar, Shape, Strides};

impl<'f> Lowering<'f> {
    /// A value in a buffer of its own.
    pub(super) fn whole_view(&mut self, value: Value) -> View {
        View::dense(self.storage(value), self.shape(value).clone())
    }

    /// The value that this one is a strided view of, with the offset and the strides.
    fn trace_view(&self, value: Value) -> (Value, usize, Strides) {
        let mut draft = Draft::new(self.shape(value).dims(), 0);
        let (mut base, mut index) = (value, draft.identity());
        while let Some(view) =
            self.facts.definitions.get(base).filter(|view| is_view(&view.op) && !self.shape(base).is_empty())
            && let Some(mut next) =
                viewed_index(&mut draft, &view.op, &index, self.shape(view.operands[0]), self.shape(base))
            && !draft.is_split()
            && next.position.strides.iter().all(|&stride| stride >= 0)
        {
            draft.update(&mut next.position);
            (base, index) = (view.operands[0], next);
        }
        (base, index.position.offset as usize, index.position.strides)
    }

    /// A value where it lies, if transposes, slices and broadcasts are all that separate it from a stored one.
    fn view_if(&mut self, value: Value, suits: impl Fn(&View) -> bool) -> View {
        let (base, offset, strides) = self.trace_view(value);
        let view = View { buffer: crate::plan::BufferId(0), shape: self.shape(value).clone(), offset, strides };
        match self.facts.root(base) != self.facts.root(value) && suits(&view) {
            true => View { buffer: self.storage(base), ..view },
            false => self.whole_view(value),
        }
    }

    fn strided_view(&mut self, value: Value) -> View {
        self.view_if(value, |_| true)
    }

    fn dense_views(&mut self, values: &[Value]) -> Vec<View> {
        values.iter().map(|&value| self.view_if(value, View::is_dense)).collect()
    }

    pub(super) fn library_call(&mut self, instruction: &Instruction) -> Result<Work, Diagnostic> {
        if let Some(product) = self.product(instruction, instruction.results.first().copied(), Epilogue::default()) {
            return Ok(product);
        }
        let (operands, results) = (self.dense_views(&instruction.operands), self.dense_views(&instruction.results));
        Ok(match instruction.op.clone() {
            Op::Library(op) => Work::library(op, operands, results),
            Op::Bitcast => Work::Copy { source: as_bytes(&operands[0])?, target: as_bytes(&results[0])? },
            Op::External { op, ordered } => Work::External { op: *op, operands, results, ordered },
            Op::Fail { message } => Work::Fail { message },
            op => {
                return Err(Diagnostic::new(format!(
                    "`{}` cannot be lowered before the phase `inline` has run",
                    op.name()
                )));
            }
        })
    }

    /// The work of a dot or a convolution, if the instruction is one.
    fn product(&mut self, instruction: &Instruction, result: Option<Value>, epilogue: Epilogue) -> Option<Work> {
        let result = result.filter(|_| matches!(instruction.op, Op::Dot(_) | Op::Convolution(_)))?;
        let [lhs, rhs] = [0, 1].map(|side| self.strided_view(instruction.operands[side]));
        let output = self.whole_view(result);
        match instruction.op.clone() {
            Op::Dot(dimensions) => {
                Some(Work::Dot(Box::new(Dot { lhs, rhs, output, dimensions: *dimensions, epilogue })))
            }
            Op::Convolution(dimensions) => Some(Work::Convolution(Box::new(Convolution {
                input: lhs,
                kernel: rhs,
                output,
                dimensions: *dimensions,
                epilogue,
            }))),
            _ => None,
        }
    }

    /// One kernel for `max(product * scale + bias, 0)` or any part of that, if the instruction is its last step.
    pub(super) fn product_with_epilogue(&mut self, last: &'f Instruction) -> Option<Work> {
        let element = self.shape(last.results[0]).element_type();
        if !matches!(element, ElementType::F32 | ElementType::F64) {
            return None;
        }
        let is_zero = |value| self.facts.definitions.splat(value) == Some(Scalar::zero(element));
        let rectified = self.sides(last, BinaryOp::Maximum).find(|&(_, other)| is_zero(other));
        let sum = rectified.map_or(last, |(inner, _)| inner);
        let biased = self.sides(sum, BinaryOp::Add).filter(|&(_, bias)| self.is_stored_anyway(bias));
        let candidates = biased.map(|(inner, bias)| (inner, Some(bias))).chain([(sum, None)]);
        let (product, scale, bias) = candidates.into_iter().find_map(|(inner, bias)| {
            let scaled = self
                .sides(inner, BinaryOp::Multiply)
                .find_map(|(inner, scale)| Some((inner, self.facts.definitions.splat(scale)?)));
            let product = scaled.map_or(inner, |(product, _)| product);
            matches!(product.op, Op::Dot(_) | Op::Convolution(_)).then_some((
                product,
                scaled.map(|(_, scale)| scale),
                bias,
            ))
        })?;
        self.name_origin(product);
        let (bias, activation) = (bias.map(|bias| self.strided_view(bias)), rectified.map(|_| Activation::Relu));
        self.product(product, Some(last.results[0]), Epilogue { scale, bias, activation })
    }

    /// If the instruction applies `op`: each operand's definition that nothing else uses, with the other operand.
    fn sides(&self, instruction: &'f Instruction, op: BinaryOp) -> impl Iterator<Item = (&'f Instruction, Value)> {
        let orders = [(0, 1), (1, 0)].into_iter().filter(move |_| instruction.op == Op::Binary(op));
        orders.filter_map(move |(side, other)| {
            let (value, fact) = (instruction.operands[side], self.facts.get(instruction.operands[side]));
            let definition =
                self.facts.definitions.get(value).filter(|_| fact.uses == 1 && fact.depth == self.depth)?;
            Some((definition, instruction.operands[other]))
        })
    }

    fn is_stored_anyway(&self, value: Value) -> bool {
        let (base, ..) = self.trace_view(value);
        let is_fusible = self.facts.definitions.get(base).is_some_and(|definition| is_elementwise(&definition.op));
        !is_fusible || self.facts.get(base).uses > 1 || self.shape(base).len() < self.shape(value).len()
    }
}

fn as_bytes(view: &View) -> Result<View, Diagnostic> {
    let bytes = Shape::new(ElementType::U8, &[view.shape.byte_len()])?;
    Ok(View { offset: view.span().start, ..View::dense(view.buffer, bytes) })
}
