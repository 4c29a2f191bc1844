//! Reductions that are more than one op: means, softmax, the position of an extreme, and running totals.

use super::Result;
use super::formula::Term;
use crate::ir::{Block, Emitter, Op, Value};
use crate::ops::WindowDimension;
use crate::tensor::UnaryOp::{Abs, Exp, IsFinite, Log, Log1p, Negate, Rsqrt};
use crate::tensor::{BinaryOp, Dims, ElementType, Relation, Scalar, Shape};

/// Reduces, and leaves each of `axes` with a length of 1.
pub(crate) fn keeping(emitter: &mut Emitter, op: BinaryOp, x: impl Term, axes: &[usize]) -> Result<Value> {
    let x = emitter.compute(x)?;
    if axes.is_empty() {
        return Ok(x);
    }
    let dims = emitter.dims(x).into_iter().enumerate().map(|(axis, len)| if axes.contains(&axis) { 1 } else { len });
    let reduced = emitter.reduce(op, x, axes)?;
    emitter.reshape(reduced, &dims.collect::<Dims>())
}

/// It keeps the axes, as the other reductions here do.
pub(crate) fn sum(emitter: &mut Emitter, x: impl Term, axes: &[usize]) -> Result<Value> {
    keeping(emitter, BinaryOp::Add, x, axes)
}

pub(crate) fn mean(emitter: &mut Emitter, x: impl Term, axes: &[usize]) -> Result<Value> {
    let x = emitter.compute(x)?;
    let reduced = emitter.dims(x).into_iter().enumerate().filter(|(axis, _)| axes.contains(axis));
    let total = sum(emitter, x, axes)?;
    emitter.compute(total / reduced.map(|(_, len)| len).product::<usize>())
}

/// `x` less its mean, then the mean, and then the variance.
pub(crate) fn moments(emitter: &mut Emitter, x: Value, axes: &[usize]) -> Result<[Value; 3]> {
    let centre = mean(emitter, x, axes)?;
    let centred = emitter.compute(x - centre)?;
    Ok([centred, centre, mean(emitter, centred * centred, axes)?])
}

/// `x` with a mean of 0 and a variance of 1, then its mean, and then the reciprocal of its standard deviation.
pub(crate) fn standardise(emitter: &mut Emitter, x: Value, axes: &[usize], epsilon: f64) -> Result<[Value; 3]> {
    let [centred, centre, variance] = moments(emitter, x, axes)?;
    let gain = emitter.compute((variance + epsilon).apply(Rsqrt))?;
    Ok([emitter.compute(centred * gain)?, centre, gain])
}

pub(crate) fn softmax(emitter: &mut Emitter, x: Value, axes: &[usize]) -> Result<Value> {
    let largest = keeping(emitter, BinaryOp::Maximum, x, axes)?;
    let powers = emitter.compute((x - largest).apply(Exp))?;
    let total = sum(emitter, powers, axes)?;
    emitter.compute(powers / total)
}

pub(crate) fn log_softmax(emitter: &mut Emitter, x: Value, axes: &[usize]) -> Result<Value> {
    let largest = keeping(emitter, BinaryOp::Maximum, x, axes)?;
    let shifted = emitter.compute(x - largest)?;
    // The largest term is 1. It is kept out of the sum, where it would round away the loss of a confident prediction.
    let is_largest = emitter.compute(shifted.equals(0))?;
    let rest = sum(emitter, is_largest.choose(0, shifted.apply(Exp)), axes)?;
    let ties = sum(emitter, is_largest.to(emitter.element(x)), axes)?;
    emitter.compute(shifted - (ties - 1 + rest).apply(Log1p))
}

pub(crate) fn log_sum_exp(emitter: &mut Emitter, x: Value, axes: &[usize]) -> Result<Value> {
    let largest = keeping(emitter, BinaryOp::Maximum, x, axes)?;
    let shift = emitter.compute(largest.apply(IsFinite).choose(largest, 0))?;
    let total = sum(emitter, (x - shift).apply(Exp), axes)?;
    emitter.compute(total.apply(Log) + shift)
}

/// Reduces `x` to its largest or its smallest elements, with the least of their `positions`. NaN wins over any number.
/// `op` is a reduction or a windowed one, with results of `dims`.
pub(crate) fn extremes(
    emitter: &mut Emitter,
    op: Op,
    [x, positions]: [Value; 2],
    largest: bool,
    dims: &[usize],
) -> Result<[Value; 2]> {
    let (extreme, beats) =
        if largest { (BinaryOp::Maximum, Relation::Greater) } else { (BinaryOp::Minimum, Relation::Less) };
    let (element, index) = (emitter.element(x), emitter.element(positions));
    let worst = emitter.splat(Scalar::identity(extreme, element), &[])?;
    let nowhere = emitter.splat(Scalar::identity(BinaryOp::Minimum, index), &[])?;
    let region = emitter.block([element, index, element, index].map(Shape::scalar), |emitter, given| {
        let (a, i, b, j) = (given[0], given[1], given[2], given[3]);
        let first = i.below(j);
        let as_nan = a.differs(a) & (b.equals(b) | first.clone());
        let wins = emitter.compute(a.is(beats, b) | (a.equals(b) & first) | as_nan)?;
        Ok(vec![emitter.select(wins, a, b), emitter.select(wins, i, j)])
    })?;
    let shapes = [Shape::new(element, dims)?, Shape::new(index, dims)?];
    let results = emitter.push(op, &[x, positions, worst, nowhere], shapes, vec![region]);
    Ok([results[0], results[1]])
}

/// The first position of the largest or the smallest element along an axis, as an `i32` and without that axis.
pub(crate) fn arg_extreme(emitter: &mut Emitter, x: Value, axis: usize, largest: bool) -> Result<Value> {
    crate::ir::ensure!(emitter.dim(x, axis)? > 0, "an empty axis has no extreme");
    let mut dims = emitter.dims(x);
    let positions = emitter.iota(ElementType::I32, &dims, axis)?;
    dims.remove(axis);
    Ok(extremes(emitter, Op::Reduce { dimensions: Dims::from_slice(&[axis]) }, [x, positions], largest, &dims)?[1])
}

/// The running reduction along an axis, from its start or from its end.
pub(crate) fn running(emitter: &mut Emitter, op: BinaryOp, x: Value, axis: usize, backwards: bool) -> Result<Value> {
    let element = emitter.element(x);
    let initial = if op == BinaryOp::Add { Scalar::zero(element) } else { Scalar::identity(op, element) };
    let (initial, region) = (emitter.splat(initial, &[])?, emitter.combiner(op, element)?);
    prefixes(emitter, [x, initial], region, axis, backwards)
}

pub(crate) fn running_log_sum_exp(emitter: &mut Emitter, x: Value, axis: usize) -> Result<Value> {
    let element = emitter.element(x);
    let initial = emitter.filled(element, f64::NEG_INFINITY, &[])?;
    let region = emitter.block([element; 2].map(Shape::scalar), |emitter, pair| {
        let (a, b) = (pair[0], pair[1]);
        // Two equal infinities have no difference.
        let gap = a.equals(b).choose(0, (a - b).apply(Abs).apply(Negate));
        Ok(vec![emitter.compute(a.at_least(b) + gap.apply(Exp).apply(Log1p))?])
    })?;
    prefixes(emitter, [x, initial], region, axis, false)
}

/// The compiler knows this window, and lowers it in linear time.
fn prefixes(emitter: &mut Emitter, operands: [Value; 2], region: Block, axis: usize, backwards: bool) -> Result<Value> {
    let (len, shape) = (emitter.dim(operands[0], axis)?, emitter.shape(operands[0]).clone());
    if shape.is_empty() {
        return Ok(operands[0]);
    }
    let mut window = vec![super::windows::POINT; shape.rank()];
    let padding = if backwards { (0, len as i64 - 1) } else { (len as i64 - 1, 0) };
    window[axis] = WindowDimension { size: len, padding, ..window[axis] };
    Ok(emitter.push(Op::ReduceWindow(window), &operands, [shape], vec![region])[0])
}
