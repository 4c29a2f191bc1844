//! The operators whose results are known when loading.

use crate::import::Result;
use crate::import::onnx::node::Node;
use std::sync::Arc;

use crate::diagnostic::ensure;
use crate::import::onnx::node::missing;
use crate::import::onnx::types;
use crate::ir::expand::formula::Term;
use crate::ir::{Emitter, Value};
use crate::tensor::ElementType::{Bool, F32, F64, I64};
use crate::tensor::{Scalar, Tensor};

pub(super) fn constant(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let tensor = if let Some(tensor) = n.tensor("value")?.or(n.sparse_tensor("sparse_value")?) {
        tensor
    } else if let Some(list) = n.ints("value_ints")? {
        Arc::new(Tensor::from_slice(&[list.len()], list)?)
    } else if let Some(list) = n.floats("value_floats")? {
        Arc::new(Tensor::from_slice(&[list.len()], list)?)
    } else if let Some(number) = n.optional_int("value_int")? {
        return e.splat(Scalar::from_integer(I64, number.into()), &[]);
    } else {
        let number = n.optional_float("value_float")?.ok_or_else(|| missing("a value that is not a string"))?;
        return e.filled(F32, number, &[]);
    };
    Ok(e.constant(tensor))
}

pub(super) fn of_shape(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let value = n.tensor("value")?;
    ensure!(value.as_ref().is_none_or(|value| value.shape().len() == 1), "`value` must have one element");
    e.splat(value.map_or(Scalar::zero(F32), |value| value.scalar_at(0)), &n.known_sizes(e, 0, "shape")?)
}

pub(super) fn eye_like(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let like = n.input(0)?;
    let ([rows, columns], element) = (e.lengths(like)?, n.element("dtype")?.unwrap_or(e.element(like)));
    let (row, column) = (e.positions(I64, rows, 1)?, e.positions(I64, columns, 0)?);
    e.compute((column - row).equals(n.int("k", 0)?).to(element))
}

/// A plain tensor is an optional that always has its element.
pub(super) fn has_element(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    e.splat(Scalar::from_integer(Bool, n.optional(0).is_some().into()), &[])
}

pub(super) fn range(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let [start, _, step] = n.inputs()?;
    let (element, stash) = (e.element(start), n.element("stash_type")?.unwrap_or(F32));
    let count = if element.is_float() {
        let [start, limit, step] = [0, 1, 2].map(|index| n.known_float(e, index, "its bounds"));
        let count = ((limit? - start?) / step?).ceil();
        ensure!(count.is_finite(), "the step must not be 0, and the bounds must be finite");
        count as i64
    } else {
        let [start, limit, step] = [0, 1, 2].map(|index| n.known_int(e, index).map(|x| i128::from(x.unwrap_or(0))));
        let (distance, step) = (limit? - start?, step?);
        ensure!(step != 0, "the step must not be 0");
        i64::try_from((distance + step - step.signum()) / step).unwrap_or(i64::MAX)
    };
    let wide = match element {
        F32 | F64 => F64,
        _ if element.is_float() => stash,
        _ => element,
    };
    let (start, step) = (e.reshape(start, &[])?, e.reshape(step, &[])?);
    let positions = e.positions(wide, types::size(count.max(0))?, 0)?;
    e.compute((positions * step.to(wide) + start.to(wide)).to(element))
}

pub(super) fn shape(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    let dims: Vec<i64> = e.dims(n.input(0)?).into_iter().map(|len| len as i64).collect();
    let rank = dims.len() as i64;
    let [start, end] =
        [n.int("start", 0)?, n.int("end", rank)?].map(|at| (if at < 0 { at + rank } else { at }).clamp(0, rank));
    let part = &dims[start as usize..end.max(start) as usize];
    Ok(e.constant(Arc::new(Tensor::from_slice(&[part.len()], part)?)))
}

pub(super) fn size(e: &mut Emitter, n: &Node<'_>) -> Result<Value> {
    e.splat(Scalar::from_integer(I64, e.shape(n.input(0)?).len() as i128), &[])
}
