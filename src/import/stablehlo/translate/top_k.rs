//! The ops and custom calls that choose the first few elements.

use super::callees::Callees;
use super::config::CallConfig;
use super::node::{OpNode, natural};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::ir::{Emitter, Op, Values, expand};
use crate::tensor::{ElementType, Shape};

pub(super) fn exact(emitter: &mut Emitter, node: &OpNode<'_>, k: usize, largest: bool) -> Result<Values> {
    let [input] = node.operands()?;
    expand::sorting::top_k(emitter, input, k, largest)
}

/// The exact answer is a valid approximation.
pub(super) fn approximate<'p>(
    emitter: &mut Emitter,
    callees: &mut Callees<'p>,
    node: &OpNode<'p>,
    config: &CallConfig<'p>,
) -> Result<Values> {
    let dimension = natural(config.integer("reduction_dim")?, "reduction_dim")?;
    let len = node.shapes.first().and_then(|shape| shape.dims().get(dimension).copied());
    let len = len.filter(|_| node.operands.len() == 2 * node.shapes.len());
    let len = len.ok_or_else(|| Diagnostic::new("it takes an input and an initial value for each result"))?;
    let comparator = callees.id(node.required("called_computations", |names| names.items().first()?.text())?, None)?;
    expand::sorting::sorted_prefix(emitter, &node.operands[..node.shapes.len()], dimension, len, |emitter, pairs| {
        emitter.one(Op::Call(comparator), pairs, Shape::scalar(ElementType::Bool))
    })
}
