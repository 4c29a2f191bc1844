//! The operators that reduce, accumulate or rank along axes.

use super::elementwise::as_float;
use crate::diagnostic::ensure;
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::node::missing;
use crate::import::onnx::types;
use crate::ir::expand::formula::Term;
use crate::ir::expand::reduction::{arg_extreme, keeping, running, running_log_sum_exp, sum};
use crate::ir::expand::sorting;
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::{I32, I64};
use crate::tensor::{BinaryOp, Dims, UnaryOp};

/// `compute` keeps the axes that it reduces. They are an input from the opset `since` on.
pub(super) fn reduce(
    e: &mut Emitter,
    n: &Node<'_>,
    since: i64,
    compute: impl FnOnce(&mut Emitter, Value, &[usize]) -> Result<Value>,
) -> Result<Value> {
    let x = n.input(0)?;
    let dims = e.dims(x);
    let mut axes = types::axes(&n.moved_list(e, "axes", 1, since)?.unwrap_or_default(), dims.len())?;
    if !n.flag("noop_with_empty_axes", false)? && axes.is_empty() {
        axes = (0..dims.len()).collect();
    }
    axes.sort_unstable();
    let reduced = compute(e, x, &axes)?;
    if n.flag("keepdims", true)? {
        return Ok(reduced);
    }
    e.reshape(reduced, &(0..dims.len()).filter(|axis| !axes.contains(axis)).map(|axis| dims[axis]).collect::<Dims>())
}

pub(super) fn by(e: &mut Emitter, n: &Node<'_>, op: BinaryOp) -> Result<Value> {
    reduce(e, n, 18, |e, x, axes| keeping(e, op, x, axes))
}

/// For the reductions that take a root or a logarithm, even of integers.
pub(super) fn reduce_as_float(
    e: &mut Emitter,
    n: &Node<'_>,
    compute: fn(&mut Emitter, Value, &[usize]) -> Result<Value>,
) -> Result<Value> {
    reduce(e, n, 18, |e, x, axes| {
        let float = as_float(e, x);
        compute(e, float, axes).map(|reduced| e.convert(reduced, e.element(x)))
    })
}

pub(super) fn log_sum(e: &mut Emitter, x: Value, axes: &[usize]) -> Result<Value> {
    sum(e, x, axes).map(|total| e.unary(UnaryOp::Log, total))
}

pub(super) fn norm(e: &mut Emitter, x: Value, axes: &[usize], p: usize) -> Result<Value> {
    norm_by(e, x, p, |e, powers| sum(e, powers, axes))
}

/// The `p`-norm, where `total` adds up the terms.
pub(super) fn norm_by(
    e: &mut Emitter,
    x: Value,
    p: usize,
    total: impl FnOnce(&mut Emitter, Value) -> Result<Value>,
) -> Result<Value> {
    let powers = e.compute(match p {
        1 => x.apply(UnaryOp::Abs),
        2 => x * x,
        _ => x.apply(UnaryOp::Abs).combine(BinaryOp::Power, p),
    })?;
    let total = total(e, powers)?;
    e.compute(match p {
        1 => total.formula(),
        2 => total.apply(UnaryOp::Sqrt),
        _ => total.combine(BinaryOp::Power, 1.0 / p as f64),
    })
}

/// For softmax and its kin. Before opset 13 they take all the axes from `axis` on as one.
pub(super) fn along_axis(
    e: &mut Emitter,
    n: &Node<'_>,
    compute: fn(&mut Emitter, Value, usize) -> Result<Value>,
) -> Result<Value> {
    let x = n.input(0)?;
    let dims = e.dims(x);
    if n.opset >= 13 {
        return compute(e, x, n.axis(-1, dims.len())?);
    }
    let axis = n.axis(1, dims.len())?;
    let rows = e.merge(x, axis..dims.len())?;
    let rows = compute(e, rows, axis)?;
    e.reshape(rows, &dims)
}

pub(super) fn hardmax(e: &mut Emitter, x: Value, axis: usize) -> Result<Value> {
    let best = arg_extreme(e, x, axis, true)?;
    let (best, positions) = (e.unsqueeze(best, axis)?, e.iota(I32, &e.dims(x), axis)?);
    e.compute(best.equals(positions).to(e.element(x)))
}

pub(super) fn arg(e: &mut Emitter, n: &Node<'_>, largest: bool) -> Result<Value> {
    let x = n.input(0)?;
    let axis = n.axis(0, e.rank(x))?;
    let position = if n.flag("select_last_index", false)? {
        let reversed = e.reverse(x, axis);
        (e.dim(x, axis)? as i64 - 1).formula() - arg_extreme(e, reversed, axis, largest)?
    } else {
        arg_extreme(e, x, axis, largest)?.formula()
    };
    let position = e.compute(position.to(I64))?;
    if n.flag("keepdims", true)? { e.unsqueeze(position, axis) } else { Ok(position) }
}

pub(super) fn top_k(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    // The results are sorted even where any order would do.
    n.without_effect(&["sorted"]);
    let x = n.input(0)?;
    let k = if n.opset < 10 { n.count("k", None)? } else { n.known_size(e, 1, "K")? };
    let (axis, last) = (n.axis(-1, e.rank(x))?, e.rank(x) - 1);
    ensure!(k <= e.dim(x, axis)?, "axis {axis} of {} has fewer than {k} positions", e.shape(x));
    let rows = e.move_dimension(x, axis, last)?;
    let found = sorting::top_k(e, rows, k, n.flag("largest", true)?)?;
    let positions = e.convert(found[1], I64);
    Ok(vec![e.move_dimension(found[0], last, axis)?, e.move_dimension(positions, last, axis)?])
}

pub(super) fn cumulative(e: &mut Emitter, n: &Node<'_>, op: BinaryOp) -> Result<Value> {
    let (mut x, backwards) = (n.input(0)?, n.flag("reverse", false)?);
    let axis = types::axis(n.known_int(e, 1)?.ok_or_else(|| missing("axis"))?, e.rank(x))?;
    if n.flag("exclusive", false)? && !e.shape(x).is_empty() {
        let first = e.filled(e.element(x), if op == BinaryOp::Add { 0.0 } else { 1.0 }, &[])?;
        x = e.pad_with(x, axis, if backwards { [-1, 1] } else { [1, -1] }, first)?;
    }
    running(e, op, x, axis, backwards)
}

pub(super) fn log_cumulative(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    running_log_sum_exp(e, x, n.axis(0, e.rank(x))?)
}
