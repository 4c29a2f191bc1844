//! The losses of classification.

use crate::import::Result;
use crate::import::onnx::node::Node;
use crate::ir::expand::formula::Term;
use crate::ir::expand::indexing::{take, take_along};
use crate::ir::expand::reduction::log_softmax;
use crate::ir::{Emitter, Value};
use crate::tensor::{BinaryOp, Dims, ElementType};

#[derive(Clone, Copy)]
enum Total {
    Mean,
    Sum,
    None,
}

pub(super) fn cross_entropy(e: &mut Emitter, n: &Node<'_>) -> Result<Vec<Value>> {
    let logarithms = log_softmax(e, n.input(0)?, &[1])?;
    Ok(vec![negative_likelihood(e, n, logarithms)?, logarithms])
}

pub(super) fn negative_likelihood(e: &mut Emitter, n: &Node<'_>, logarithms: Value) -> Result<Value> {
    let labels = e.convert(n.input(1)?, ElementType::I64);
    let mut dims = e.dims(logarithms);
    e.dim(logarithms, 1)?;
    dims.remove(1);
    e.expect_dims(labels, &dims, "the labels")?;
    let column = e.unsqueeze(labels, 1)?;
    let chosen = take_along(e, logarithms, column, 1)?;
    let chosen = e.pick(chosen, 1, 0)?;
    let mut weights = match n.optional(2) {
        Some(weights) => take(e, weights, labels, 0, 0)?,
        None => e.float_like(chosen, 1.0)?,
    };
    let mut losses = chosen * weights * -1;
    if let Some(ignored) = n.optional_int("ignore_index")? {
        losses = labels.equals(ignored).choose(0, losses);
        weights = e.compute(labels.equals(ignored).choose(0, weights))?;
    }
    let (losses, axes) = (e.compute(losses)?, (0..dims.len()).collect::<Dims>());
    let (total, weight) = (e.reduce(BinaryOp::Add, losses, &axes)?, e.reduce(BinaryOp::Add, weights, &axes)?);
    match n.choice("reduction", &[("mean", Total::Mean), ("sum", Total::Sum), ("none", Total::None)])? {
        Total::Mean => e.compute(total / weight),
        Total::Sum => Ok(total),
        Total::None => Ok(losses),
    }
}
