//! Linear quantisation, and the products of quantised tensors.

use super::cast::to_small_float;
use super::convolution::{add_bias, geometry};
use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::facts::Dequantised;
use crate::import::onnx::node::Node;
use crate::import::onnx::types;
use crate::ir::expand::formula::{Formula, Term};
use crate::ir::expand::precision::widen_half;
use crate::ir::expand::quantised::{self, Steps};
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
    let (x, saturates) = (n.input(0)?, n.flag("saturate", true)?);
    let (scale, zero) =
        (parameter(e, n, n.input(1)?, x)?, n.optional(2).map(|zero| parameter(e, n, zero, x)).transpose()?);
    let (stated, given) = (n.element("output_dtype")?, zero.map(|zero| e.element(zero)));
    let element = stated.or(given).unwrap_or(U8);
    ensure!(
        is_quantised(element) && given.is_none_or(|given| given == element),
        "it gives integers or floats of at most 8 bits, of the zero point's type"
    );
    let of_scale = Some(e.element(scale)).filter(|&scale| !is_quantised(scale));
    let precision = n.element("precision")?.or(of_scale).unwrap_or(F32);
    let steps = x.to(precision) / scale.to(precision);
    if element.is_integer() {
        return e.compute(to_steps(steps, zero, element));
    }
    // In ONNX's reference, a zero point of 0 leaves a −0 as it is in the floats of 8 bits, and only in those.
    let moved = match zero {
        Some(zero) if element.bits() < 8 => steps.to(F32) + zero.to(F32),
        Some(zero) => steps.to(F32) - (Formula::Integer(0) - zero.to(F32)),
        None => steps,
    };
    let moved = e.compute(moved)?;
    to_small_float(e, moved, element, saturates)
}

fn is_quantised(element: ElementType) -> bool {
    element.is_integer() || element.is_small()
}

pub(super) fn dequantize(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    ensure!(is_quantised(e.element(x)), "it takes integers, or floats of at most 8 bits");
    let scale = parameter(e, n, n.input(1)?, x)?;
    let zero = n.optional(2).map(|zero| parameter(e, n, zero, x)).transpose()?;
    let steps = Steps { values: x, zero: zero.filter(|_| !is_zero(e, n, 2)) };
    let element = n.element("output_dtype")?.unwrap_or(e.element(scale));
    let y = e.compute((steps.centred(F32) * scale.to(F32)).to(element))?;
    if [element, e.element(scale)] == [F32; 2] && steps.zero.is_none_or(|zero| e.element(zero) == e.element(x)) {
        n.note_dequantised(y, Dequantised { steps, scale });
    }
    Ok(y)
}

/// Whether an input is known to hold only zeros.
fn is_zero(e: &Emitter, n: &Node<'_>, index: usize) -> bool {
    n.if_known(e, index).is_some_and(|numbers| numbers.iter().all(|number| number.integer() == Some(0)))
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

/// An input and its zero point, which may vary along `axis`.
fn steps(e: &mut Emitter, n: &Node<'_>, [index, zero_index]: [usize; 2], axis: i64) -> Result<Steps> {
    let values = n.input(index)?;
    ensure!(e.element(values).is_integer(), "input {index} must hold integers");
    let zero = n.optional(zero_index).map(|zero| along(e, zero, values, axis)).transpose()?;
    let is_alike = zero.is_none_or(|zero| e.element(zero) == e.element(values));
    ensure!(is_alike, "input {index} and its zero point must have one element type");
    Ok(Steps { values, zero: zero.filter(|_| !is_zero(e, n, zero_index)) })
}

/// The sums of the node's convolution, as [`quantised::convolve`] gives them.
fn convolve(e: &mut Emitter, n: &Node<'_>, kernel: [usize; 2]) -> Result<Value> {
    let operands = [steps(e, n, [0, 2], 1)?, steps(e, n, kernel, 0)?];
    let (window, groups) = geometry(e, n, operands.map(|operand| operand.values))?;
    quantised::convolve(e, operands, window, groups)
}

pub(super) fn matmul_integer(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let operands = [steps(e, n, [0, 2], -2)?, steps(e, n, [1, 3], -1)?];
    quantised::matmul(e, operands)
}

pub(super) fn conv_integer(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let sums = convolve(e, n, [1, 3])?;
    Ok(e.convert(sums, I32))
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
    let operands = [steps(e, n, [0, 2], -2)?, steps(e, n, [3, 5], -1)?];
    let sums = quantised::matmul(e, operands)?;
    requantize(e, n, sums, [-2, -1, -2])
}

pub(super) fn linear_conv(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    ensure!(e.shape(n.input(1)?).len() == 1, "the input must have one scale");
    let sums = convolve(e, n, [3, 5])?;
    ensure!(n.optional(8).is_none_or(|bias| e.element(bias) == I32), "the bias must be of i32");
    let bias = n.optional(8).map(|bias| e.convert(bias, e.element(sums)));
    let sums = add_bias(e, sums, bias)?;
    requantize(e, n, sums, [1; 3])
}
