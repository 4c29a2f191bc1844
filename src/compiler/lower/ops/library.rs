//! Lowers the operations that precompiled kernels or the host perform, on views of their operands.

use crate::compiler::analysis::{is_elementwise, is_view};
use crate::compiler::lower::builder::PlanBuilder;
use crate::compiler::lower::draft::Draft;
use crate::compiler::lower::fuse::viewed_index;
use crate::diagnostic::Diagnostic;
use crate::ir::{Instruction, Op, Value};
use crate::ops::Activation;
use crate::plan::{Convolution, Dot, Epilogue, View, Work};
use crate::tensor::{BinaryOp, ElementType, Scalar, Shape, Strides};

/// The value that this one is a strided view of, with the offset and the strides.
fn trace_view(builder: &PlanBuilder, value: Value) -> (Value, usize, Strides) {
    let mut draft = Draft::new(builder.shape(value).dims(), 0);
    let (mut base, mut index) = (value, draft.identity());
    while let Some(view) =
        builder.facts().definitions.get(base).filter(|view| is_view(&view.op) && !builder.shape(base).is_empty())
        && let Some(mut next) =
            viewed_index(&mut draft, &view.op, &index, builder.shape(view.operands[0]), builder.shape(base))
        && !draft.is_split()
        && next.position.strides.iter().all(|&stride| stride >= 0)
    {
        draft.update(&mut next.position);
        (base, index) = (view.operands[0], next);
    }
    (base, index.position.offset as usize, index.position.strides)
}

/// A value where it lies, if transposes, slices and broadcasts are all that separate it from a stored one.
fn view_if(builder: &mut PlanBuilder, value: Value, suits: impl Fn(&View) -> bool) -> View {
    let (base, offset, strides) = trace_view(builder, value);
    let view = View { buffer: crate::plan::BufferId(0), shape: builder.shape(value).clone(), offset, strides };
    match builder.facts().root(base) != builder.facts().root(value) && suits(&view) {
        true => View { buffer: builder.storage(base), ..view },
        false => builder.whole_view(value),
    }
}

fn strided_view(builder: &mut PlanBuilder, value: Value) -> View {
    view_if(builder, value, |_| true)
}

fn dense_views(builder: &mut PlanBuilder, values: &[Value]) -> Vec<View> {
    values.iter().map(|&value| view_if(builder, value, View::is_dense)).collect()
}

pub(in crate::compiler::lower) fn library_call(
    builder: &mut PlanBuilder,
    instruction: &Instruction,
) -> Result<Work, Diagnostic> {
    if let Some(product) = product_work(builder, instruction, instruction.results.first().copied(), Epilogue::default())
    {
        return Ok(product);
    }
    let (operands, results) = (dense_views(builder, &instruction.operands), dense_views(builder, &instruction.results));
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
fn product_work(
    builder: &mut PlanBuilder,
    instruction: &Instruction,
    result: Option<Value>,
    epilogue: Epilogue,
) -> Option<Work> {
    let result = result.filter(|_| matches!(instruction.op, Op::Dot(_) | Op::Convolution(_)))?;
    let [lhs, rhs] = [0, 1].map(|side| strided_view(builder, instruction.operands[side]));
    let output = builder.whole_view(result);
    match instruction.op.clone() {
        Op::Dot(dimensions) => Some(Work::Dot(Box::new(Dot { lhs, rhs, output, dimensions: *dimensions, epilogue }))),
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
pub(in crate::compiler::lower) fn product_with_epilogue(builder: &mut PlanBuilder, last: &Instruction) -> Option<Work> {
    let element = builder.shape(last.results[0]).element_type();
    if !matches!(element, ElementType::F32 | ElementType::F64) {
        return None;
    }
    let is_zero = |value| builder.facts().definitions.splat(value) == Some(Scalar::zero(element));
    let rectified = sides(builder, last, BinaryOp::Maximum).find(|&(_, other)| is_zero(other));
    let sum = rectified.map_or(last, |(inner, _)| inner);
    let biased = sides(builder, sum, BinaryOp::Add).filter(|&(_, bias)| is_stored_anyway(builder, bias));
    let candidates = biased.map(|(inner, bias)| (inner, Some(bias))).chain([(sum, None)]);
    let (product, scale, bias) = candidates.into_iter().find_map(|(inner, bias)| {
        let scaled = sides(builder, inner, BinaryOp::Multiply)
            .find_map(|(inner, scale)| Some((inner, builder.facts().definitions.splat(scale)?)));
        let product = scaled.map_or(inner, |(product, _)| product);
        matches!(product.op, Op::Dot(_) | Op::Convolution(_)).then_some((product, scaled.map(|(_, scale)| scale), bias))
    })?;
    builder.name_origin(product);
    let (bias, activation) = (bias.map(|bias| strided_view(builder, bias)), rectified.map(|_| Activation::Relu));
    product_work(builder, product, Some(last.results[0]), Epilogue { scale, bias, activation })
}

/// If the instruction applies `op`: each operand's definition that nothing else uses, with the other operand.
fn sides<'f>(
    builder: &PlanBuilder<'f>,
    instruction: &'f Instruction,
    op: BinaryOp,
) -> impl Iterator<Item = (&'f Instruction, Value)> {
    let orders = [(0, 1), (1, 0)].into_iter().filter(move |_| instruction.op == Op::Binary(op));
    orders.filter_map(move |(side, other)| {
        let (value, fact) = (instruction.operands[side], builder.facts().get(instruction.operands[side]));
        let definition =
            builder.facts().definitions.get(value).filter(|_| fact.uses == 1 && fact.depth == builder.depth())?;
        Some((definition, instruction.operands[other]))
    })
}

fn is_stored_anyway(builder: &PlanBuilder, value: Value) -> bool {
    let (base, ..) = trace_view(builder, value);
    let is_fusible = builder.facts().definitions.get(base).is_some_and(|definition| is_elementwise(&definition.op));
    !is_fusible || builder.facts().get(base).uses > 1 || builder.shape(base).len() < builder.shape(value).len()
}

fn as_bytes(view: &View) -> Result<View, Diagnostic> {
    let bytes = Shape::new(ElementType::U8, &[view.shape.byte_len()])?;
    Ok(View { offset: view.span().start, ..View::dense(view.buffer, bytes) })
}
