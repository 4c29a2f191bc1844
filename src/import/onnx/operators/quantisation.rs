//! Linear quantisation, and the products of quantised tensors.

use super::convolution::{add_bias, unbiased};
use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::types;
use crate::ir::expand::contraction::batched_matmul;
use crate::ir::expand::formula::{Formula, Term};
use crate::ir::expand::precision::widen_half;
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::{F32, I32, U8};
use crate::tensor::{BinaryOp, Dims, ElementType, UnaryOp};

/// Lines up a scale or a zero point with `x`. It is one number, one for each position of `axis`, or whole already.
fn along(e: &mut Emitter, parameter: Value, x: Value, axis: i64) -> Result<Value> {
    if e.shape(parameter).len() == 1 {
        return e.reshape(parameter, &[]);
    }
    if e.rank(parameter) > 1 {
        return e.expand(parameter, &e.dims(x));
    }
    let axis = types::axis(axis, e.rank(x))?;
    e.expect_dims(parameter, &[e.dim(x, axis)?], "a scale or a zero point")?;
    e.starting_at(parameter, axis, e.rank(x))
}

/// As [`along`], by the node's `axis` and `block_size`.
fn parameter(e: &mut Emitter, n: &Node<'_>, parameter: Value, x: Value) -> Result<Value> {
    let (axis, block) = (n.int("axis", 1)?, types::size(n.int("block_size", 0)?)?);
    if block == 0 || e.shape(parameter).len() == 1 {
        return along(e, parameter, x, axis);
    }
    let (axis, mut blocks) = (types::axis(axis, e.rank(x))?, e.dims(x));
    let len = blocks[axis];
    blocks[axis] = len.div_ceil(block);
    e.expect_dims(parameter, &blocks, "a scale or a zero point")?;
    let copies = e.repeat(parameter, axis, block.min(len))?;
    e.narrow(copies, axis, 0, len)
}

/// Rounds a number of steps, moves it to the zero point, and saturates, as a conversion to an integer does.
fn to_steps(steps: Formula, zero: Option<Value>, element: ElementType) -> Formula {
    let rounded = steps.apply(UnaryOp::RoundEven).to(F32);
    zero.map_or(rounded.clone(), |zero| rounded + zero.to(F32)).to(element)
}

pub(super) fn quantize(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    // It applies only to floats of 8 bits.
    n.without_effect(&["saturate"]);
    let x = n.input(0)?;
    let (scale, zero) =
        (parameter(e, n, n.input(1)?, x)?, n.optional(2).map(|zero| parameter(e, n, zero, x)).transpose()?);
    let (stated, given) = (n.element("output_dtype")?, zero.map(|zero| e.element(zero)));
    let element = stated.or(given).unwrap_or(U8);
    ensure!(
        element.is_integer() && given.is_none_or(|given| given == element),
        "it gives integers of the zero point's type"
    );
    let precision = n.element("precision")?.or(Some(e.element(scale)).filter(|scale| scale.is_float())).unwrap_or(F32);
    e.compute(to_steps(x.to(precision) / scale.to(precision), zero, element))
}

pub(super) fn dequantize(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    ensure!(e.element(x).is_integer(), "it takes integers");
    let (scale, mut steps) = (parameter(e, n, n.input(1)?, x)?, x.to(F32));
    if let Some(zero) = n.optional(2) {
        steps = steps - parameter(e, n, zero, x)?.to(F32);
    }
    let element = n.element("output_dtype")?.unwrap_or(e.element(scale));
    e.compute((steps * scale.to(F32)).to(element))
}

pub(super) fn dynamic_quantize(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    let x = n.input(0)?;
    let axes: Dims = (0..e.rank(x)).collect();
    let (low, high) =
        (e.reduce(BinaryOp::Minimum, x, &axes)?.at_most(0), e.reduce(BinaryOp::Maximum, x, &axes)?.at_least(0));
    let width = e.compute(high - low.clone())?;
    // A tensor of zeros has no range, and any scale will do.
    let scale = e.compute(width.equals(0).choose(1, width / 255))?;
    let zero = e.compute(to_steps(low * -1 / scale, None, U8))?;
    Ok(vec![e.compute(to_steps(x / scale, Some(zero), U8))?, scale, zero])
}

/// An input less its zero point, as `i32`.
fn centred(e: &mut Emitter, n: &Node<'_>, [index, zero]: [usize; 2], axis: i64) -> Result<Value> {
    let x = n.input(index)?;
    ensure!(e.element(x).is_integer(), "input {index} must hold integers");
    let Some(zero) = n.optional(zero) else { return Ok(e.convert(x, I32)) };
    let zero = along(e, zero, x, axis)?;
    e.compute(x.to(I32) - zero.to(I32))
}

pub(super) fn matmul_integer(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (a, b) = (centred(e, n, [0, 2], -2)?, centred(e, n, [1, 3], -1)?);
    batched_matmul(e, a, b)
}

pub(super) fn conv_integer(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let operands = [centred(e, n, [0, 2], 1)?, centred(e, n, [1, 3], 0)?];
    unbiased(e, n, operands)
}

/// Quantises a sum of products. `axes` are those along which the scales of its factors and of the result may vary.
fn requantize(e: &mut Emitter, n: &Node<'_>, sums: Value, axes: [i64; 3]) -> Result<Value> {
    let [a, b, y] = [(1, axes[0]), (4, axes[1]), (6, axes[2])].map(|(index, axis)| {
        let scale = widen_half(e, n.input(index)?);
        along(e, scale, sums, axis)
    });
    let zero = along(e, n.input(7)?, sums, axes[2])?;
    e.compute(to_steps(sums.to(F32) * (a? * b? / y?), Some(zero), e.element(zero)))
}

pub(super) fn linear_matmul(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (a, b) = (centred(e, n, [0, 2], -2)?, centred(e, n, [3, 5], -1)?);
    let sums = batched_matmul(e, a, b)?;
    requantize(e, n, sums, [-2, -1, -2])
}

pub(super) fn linear_conv(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    ensure!(e.shape(n.input(1)?).len() == 1, "the input must have one scale");
    let operands = [centred(e, n, [0, 2], 1)?, centred(e, n, [3, 5], 0)?];
    let sums = unbiased(e, n, operands)?;
    let sums = add_bias(e, sums, n.optional(8))?;
    requantize(e, n, sums, [1; 3])
}
