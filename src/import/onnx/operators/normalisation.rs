//! The normalisations.

use super::reduction::norm;
use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::types;
use crate::ir::expand::formula::Term;
use crate::ir::expand::precision::widen_half;
use crate::ir::expand::reduction::{mean, moments, standardise};
use crate::ir::expand::windows::{POINT, pool};
use crate::ir::{Emitter, Value};
use crate::ops::WindowDimension;
use crate::tensor::ElementType::{F32, F64};
use crate::tensor::{BinaryOp, Dims, ElementType, UnaryOp};

fn epsilon(n: &Node<'_>) -> Result<f64> {
    n.float("epsilon", 1e-5)
}

/// The first input, in a precision no lower than its own, `stash_type` or `f32`, and then `stash_type` itself.
fn stashed(e: &mut Emitter, n: &Node<'_>) -> Result<(Value, ElementType)> {
    let (x, stash) = (n.input(0)?, n.element("stash_type")?.unwrap_or(F32));
    ensure!(stash.is_float() && e.element(x).is_float(), "it computes with floats");
    Ok((if stash == F64 { e.convert(x, F64) } else { widen_half(e, x) }, stash))
}

/// An input whose axes are those of `x` from the channels on, with the type of `x` and lined up with it.
fn by_channel(e: &mut Emitter, n: &Node<'_>, index: usize, x: Value) -> Result<Value> {
    let given = e.convert(n.input(index)?, e.element(x));
    let fits = e.dims(x).get(1..).is_some_and(|dims| dims.starts_with(&e.dims(given)));
    ensure!(fits, "input {index} is {}, which does not fit the channels of {}", e.shape(given), e.shape(x));
    e.starting_at(given, 1, e.rank(x))
}

fn scale_and_shift(e: &mut Emitter, n: &Node<'_>, x: Value) -> Result<Value> {
    let (scale, shift) = (by_channel(e, n, 1, x)?, by_channel(e, n, 2, x)?);
    e.compute(x * scale + shift)
}

pub(super) fn batch(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    let given = n.input(0)?;
    let (x, dims) = (widen_half(e, given), e.dims(given));
    let x = if dims.len() == 1 { e.unsqueeze(x, 1)? } else { x };
    let [scale, shift, centre, variance] = [1, 2, 3, 4].map(|index| by_channel(e, n, index, x));
    let (scale, shift, centre, variance) = (scale?, shift?, centre?, variance?);
    let (momentum, is_spatial) = (n.float("momentum", 0.9)?, n.flag("spatial", true)?);
    let is_training = if n.opset < 14 { (1..5).any(|output| n.wants(output)) } else { n.flag("training_mode", false)? };
    let (mut used, mut running) = ([centre, variance], Vec::new());
    if is_training {
        let axes: Dims = (0..e.rank(x)).filter(|&axis| axis == 0 || axis > 1 && is_spatial).collect();
        used.copy_from_slice(&moments(e, x, &axes)?[1..]);
        for (index, old, new) in [(3, centre, used[0]), (4, variance, used[1])] {
            let like = e.shape(n.input(index)?).clone();
            let blend = e.compute((old * momentum + new * (1.0 - momentum)).to(like.element_type()))?;
            running.push(e.reshape(blend, like.dims())?);
        }
    }
    let gain = scale / (used[1] + epsilon(n)?).apply(UnaryOp::Sqrt);
    let y = e.compute(((x - used[0]) * gain + shift).to(e.element(given)))?;
    Ok([vec![e.reshape(y, &dims)?], running].concat())
}

pub(super) fn instance(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let [standard, ..] = standardise(e, x, &(2..e.rank(x)).collect::<Dims>(), epsilon(n)?)?;
    scale_and_shift(e, n, standard)
}

pub(super) fn group(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, _) = stashed(e, n)?;
    let (dims, groups) = (e.dims(x), e.group(x, 1, n.count("num_groups", None)?)?);
    let [standard, ..] = standardise(e, groups, &(2..=dims.len()).collect::<Dims>(), epsilon(n)?)?;
    // Before opset 21 the scale and the bias belong to the groups, and not to the channels.
    let standard = if n.opset < 21 { standard } else { e.reshape(standard, &dims)? };
    let y = scale_and_shift(e, n, standard)?;
    let y = e.reshape(y, &dims)?;
    Ok(e.convert(y, e.element(n.input(0)?)))
}

fn trailing_axes(e: &Emitter, n: &Node<'_>, x: Value) -> Result<Dims> {
    Ok((n.axis(-1, e.rank(x))?..e.rank(x)).collect())
}

pub(super) fn layer(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    let (x, stash) = stashed(e, n)?;
    let [standard, centre, gain] = standardise(e, x, &trailing_axes(e, n, x)?, epsilon(n)?)?;
    let mut y = standard * n.input(1)?.to(e.element(x));
    if let Some(shift) = n.optional(2) {
        y = y + shift.to(e.element(x));
    }
    Ok(vec![e.compute(y.to(e.element(n.input(0)?)))?, e.convert(centre, stash), e.convert(gain, stash)])
}

pub(super) fn root_mean_square(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let ((x, _), scale) = (stashed(e, n)?, n.input(1)?);
    let power = mean(e, x * x, &trailing_axes(e, n, x)?)?;
    e.compute((x * (power + epsilon(n)?).apply(UnaryOp::Rsqrt) * scale.to(e.element(x))).to(e.element(scale)))
}

pub(super) fn mean_variance(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let mut axes = types::axes(n.ints("axes")?.unwrap_or(&[0, 2, 3]), e.rank(x))?;
    if axes.is_empty() {
        axes = (0..e.rank(x)).collect();
    }
    let [centred, _, variance] = moments(e, x, &axes)?;
    e.compute(centred / (variance.apply(UnaryOp::Sqrt) + n.float("epsilon", 1e-9)?))
}

pub(super) fn by_norm(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let length = norm(e, x, &[n.axis(-1, e.rank(x))?], n.count("p", Some(2))?)?;
    e.compute(length.equals(0).choose(0, x / length))
}

pub(super) fn local_response(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, size) = (n.input(0)?, n.count("size", None)?);
    e.dim(x, 1)?;
    let mut window = vec![POINT; e.rank(x)];
    window[1] = WindowDimension { size, padding: ((size as i64 - 1) / 2, size as i64 / 2), ..POINT };
    let squares = e.compute(x * x)?;
    let power = pool(e, BinaryOp::Add, squares, &window)? * (n.float("alpha", 1e-4)? / size as f64);
    e.compute(x / (power + n.float("bias", 1.0)?).combine(BinaryOp::Power, n.float("beta", 0.75)?))
}
