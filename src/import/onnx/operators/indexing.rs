//! The operators that choose elements by their positions.

use crate::diagnostic::{Diagnostic, ensure};
use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::import::onnx::types;
use crate::ir::expand::formula::{Formula, Term};
use crate::ir::expand::indexing::{coordinates_along, gather_at, require, scatter_at, take, take_along};
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::{F64, I64, U64};
use crate::tensor::{BinaryOp, Relation, Scalar, Shape};

/// A negative index counts from the end.
fn from_start(index: Value, len: impl Term) -> Formula {
    index.below(0).choose(index + len, index)
}

/// Positions along axes of `len`. A run ends with an error if one is out of range, as the standard says.
fn checked(e: &mut Emitter, positions: Formula, len: impl Term, x: Value) -> Result<Value> {
    let positions = e.compute(positions)?;
    let is_inside =
        e.compute(positions.is(Relation::GreaterOrEqual, 0).combine(BinaryOp::And, positions.below(len)))?;
    require(e, is_inside, format!("an index is outside {}", e.shape(x)))?;
    Ok(positions)
}

/// The indices that are input 1, for an axis of input 0 that has `len` positions.
fn indices(e: &mut Emitter, n: &Node<'_>, len: usize) -> Result<Value> {
    let indices = n.input(1)?;
    ensure!(e.element(indices).is_signed(), "the indices must be signed integers");
    let Some(known) = n.if_known(e, 1) else { return checked(e, from_start(indices, len), len, n.input(0)?) };
    for index in known.into_iter().filter_map(Scalar::integer) {
        ensure!((-(len as i128)..len as i128).contains(&index), "the index {index} is outside an axis of length {len}");
    }
    e.compute(from_start(indices, len))
}

/// The coordinates that are input 1, in the axes of `x` after the first `batch`.
fn coordinates(e: &mut Emitter, n: &Node<'_>, x: Value, batch: usize) -> Result<Value> {
    let (given, dims) = (n.input(1)?, e.dims(x));
    let count = e.dims(given).last().copied().unwrap_or(usize::MAX);
    ensure!(count.saturating_add(batch) <= dims.len(), "{} are not coordinates in {}", e.shape(given), e.shape(x));
    let lengths = e.table(Shape::new(I64, &[count])?, |axis| Scalar::from_integer(I64, dims[batch + axis] as i128))?;
    let given = e.convert(given, I64);
    checked(e, from_start(given, lengths), lengths, x)
}

pub(super) fn gather(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let axis = n.axis(0, e.rank(x))?;
    let len = e.dim(x, axis)?;
    // Exporters write `x[3]` so. As a slice it costs no copy.
    if let Some(&[only]) = n.if_known(e, 1).as_deref()
        && let Some(index) = only.integer().filter(|index| (-(len as i128)..len as i128).contains(index))
    {
        let slice = e.narrow(x, axis, index.rem_euclid(len as i128) as usize, 1)?;
        return e.regroup(slice, axis..axis + 1, &e.dims(n.input(1)?));
    }
    let at = indices(e, n, len)?;
    take(e, x, at, axis, 0)
}

pub(super) fn gather_elements(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let axis = n.axis(0, e.rank(x))?;
    let at = indices(e, n, e.dim(x, axis)?)?;
    take_along(e, x, at, axis)
}

pub(super) fn gather_nd(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let (x, batch) = (n.input(0)?, types::size(n.int("batch_dims", 0)?)?);
    let at = coordinates(e, n, x, batch)?;
    gather_at(e, x, at, batch)
}

fn scatter(e: &mut Emitter, n: &Node<'_>, at: Value) -> Result<Value> {
    use BinaryOp::*;
    let ops =
        [("none", None), ("add", Some(Add)), ("mul", Some(Multiply)), ("max", Some(Maximum)), ("min", Some(Minimum))];
    let operands = [n.input(0)?, at, n.input(2)?];
    if n.text("reduction")? == Some("mean") {
        return scatter_mean(e, operands);
    }
    scatter_at(e, operands, n.choice("reduction", &ops)?)
}

/// The mean of each element and its updates. That of integers is rounded down.
fn scatter_mean(e: &mut Emitter, [x, at, updates]: [Value; 3]) -> Result<Value> {
    let element = e.element(x);
    ensure!(element.is_float() || element.is_integer(), "only numbers have a mean");
    let wide = if element.is_float() {
        F64
    } else if element.is_signed() {
        I64
    } else {
        U64
    };
    let (x, updates) = (e.convert(x, wide), e.convert(updates, wide));
    let ones = [e.integer_like(x, 1)?, at, e.integer_like(updates, 1)?];
    let count = scatter_at(e, ones, Some(BinaryOp::Add))?;
    if element.is_float() {
        let total = scatter_at(e, [x, at, updates], Some(BinaryOp::Add))?;
        return e.compute((total / count).to(element));
    }
    // A sum of the terms could overflow, so their quotients and their remainders are summed apart.
    let divisors = gather_at(e, count, at, 0)?;
    let [whole, rest] = [BinaryOp::Divide, BinaryOp::Remainder].map(|op| {
        let operands = [e.compute(x.combine(op, count))?, at, e.compute(updates.combine(op, divisors))?];
        scatter_at(e, operands, Some(BinaryOp::Add))
    });
    let (whole, rest) = (whole?, rest?);
    e.compute((whole + rest / count - (rest % count).below(0).to(wide)).to(element))
}

pub(super) fn scatter_elements(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let axis = n.axis(0, e.rank(x))?;
    let at = indices(e, n, e.dim(x, axis)?)?;
    ensure!(e.rank(at) == e.rank(x), "the indices must have as many axes as the data");
    let at = coordinates_along(e, at, axis)?;
    scatter(e, n, at)
}

pub(super) fn scatter_nd(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let at = coordinates(e, n, n.input(0)?, 0)?;
    scatter(e, n, at)
}

pub(super) fn tensor_scatter(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [cache, update] = n.inputs()?;
    let (dims, is_circular) = (e.dims(cache), n.choice("mode", &[("linear", false), ("circular", true)])?);
    let axis = n.axis(-2, dims.len())?;
    ensure!(
        axis > 0 && e.rank(update) == dims.len(),
        "the update needs the cache's axes, and `axis` cannot be the batch"
    );
    let starts = n.optional(2).map_or_else(|| e.filled(I64, 0.0, &dims[..1]), Ok)?;
    e.expect_dims(starts, &dims[..1], "`write_indices`")?;
    let mut written = dims.clone();
    written[axis] = e.dim(update, axis)?;
    e.expect_dims(update, &written, "the update")?;
    let starts = e.starting_at(starts, 0, axis + 1)?;
    let mut at = starts + e.iota(I64, &written[..=axis], axis)?;
    if is_circular {
        at = at % dims[axis];
    }
    let at = checked(e, at, dims[axis], cache)?;
    let at = coordinates_along(e, at, axis)?;
    scatter_at(e, [cache, at, update], None)
}

pub(super) fn one_hot(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [indices, _, values] = n.inputs()?;
    let (rank, depth) = (e.rank(indices) + 1, types::size(n.known_float(e, 1, "depth")? as i64)?);
    let axis = n.axis(-1, rank)?;
    e.expect_dims(values, &[2], "`values`")?;
    let (indices, off, on) = (e.convert(indices, I64), e.pick(values, 0, 0)?, e.pick(values, 0, 1)?);
    let (indices, positions) = (e.unsqueeze(indices, axis)?, e.positions(I64, depth, rank - 1 - axis)?);
    let index = if n.opset < 11 { indices.formula() } else { from_start(indices, depth) };
    e.compute(index.equals(positions).choose(on, off))
}

pub(super) fn reverse_sequence(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [x, lengths] = n.inputs()?;
    let (batch, time) = (n.int("batch_axis", 1)?, n.int("time_axis", 0)?);
    ensure!(matches!((batch, time), (0, 1) | (1, 0)), "the batch and the time must be axes 0 and 1");
    let x = e.move_dimension(x, batch as usize, 0)?;
    let (lengths, step) = (e.unsqueeze(lengths, 1)?, e.positions(I64, e.dim(x, 1)?, 0)?);
    let at = e.compute(step.below(lengths).choose(lengths - 1 - step, step))?;
    let reversed = take(e, x, at, 1, 1)?;
    e.move_dimension(reversed, 0, batch as usize)
}

pub(super) fn triangle(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let x = n.input(0)?;
    let &[.., rows, columns] = &e.dims(x)[..] else {
        return Err(Diagnostic::new("it takes a matrix, or a batch of them"));
    };
    let diagonal = n.optional(1).map_or(Ok(0.formula()), |k| e.reshape(k, &[]).map(Term::formula))?;
    let kept = if n.flag("upper", true)? { Relation::GreaterOrEqual } else { Relation::LessOrEqual };
    let (row, column) = (e.positions(I64, rows, 1)?, e.positions(I64, columns, 0)?);
    e.compute((column - row).is(kept, diagonal).choose(x, 0))
}
