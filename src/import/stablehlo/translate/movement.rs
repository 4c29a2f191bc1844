//! Slices, padding, tuples, and the ops that take their sizes from an operand.

use smallvec::smallvec;

use super::node::{OpNode, constant_sizes, naturals};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::Type;
use crate::ir::{Emitter, Op, Value, Values, ensure, expand, known_integers};
use crate::tensor::Strides;

/// One instruction on the node's first `count` operands. One more operand follows, which states the result's sizes.
pub(super) fn with_stated_sizes(emitter: &mut Emitter, node: &OpNode<'_>, op: Op, count: usize) -> Result<Values> {
    ensure!(node.operands.len() == count + 1, "it takes {} operands", count + 1);
    if let Some(stated) = known_integers(emitter, node.operands[count]) {
        let shape = node.shape()?;
        ensure!(
            stated.iter().map(|&len| len as usize).eq(shape.dims().iter().copied()),
            "{shape} is not of the sizes {stated:?}"
        );
    }
    Ok(smallvec![emitter.one(op, &node.operands[..count], node.shape()?.clone())])
}

pub(super) fn tuple_element(node: &OpNode<'_>) -> Result<Values> {
    let index = node.natural("index")?;
    match node.operand_types().collect::<Vec<_>>()[..] {
        [Type::Tuple(members)] if index < members.len() => {
            let start: usize = members[..index].iter().map(Type::leaves).sum();
            Ok(Values::from_slice(&node.operands[start..][..members[index].leaves()]))
        }
        _ => Err(Diagnostic::new(format!("it takes a tuple that has an element {index}"))),
    }
}

pub(super) fn slice(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    let [operand] = node.operands()?;
    let ranges = [node.integers("start_indices")?, node.integers("limit_indices")?, node.integers("strides")?];
    static_slice(emitter, operand, ranges)
}

fn static_slice(emitter: &mut Emitter, operand: Value, [starts, limits, strides]: [Strides; 3]) -> Result<Value> {
    let (starts, strides) = (naturals(&starts, "start_indices")?, naturals(&strides, "strides")?);
    expand::movement::slice(emitter, operand, [starts, naturals(&limits, "limit_indices")?, strides])
}

pub(super) fn real_dynamic_slice(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    let [operand, starts, limits, strides] = node.operands()?;
    let strides = constant_sizes(emitter, strides)?;
    if let (Some(starts), Some(limits)) = (known_integers(emitter, starts), known_integers(emitter, limits)) {
        return static_slice(emitter, operand, [starts, limits, strides]);
    }
    ensure!(strides.iter().all(|&stride| stride == 1), "a slice whose start is not a constant must have strides of 1");
    expand::movement::dynamic_slice(emitter, operand, starts, node.shape()?)
}

pub(super) fn pad(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    let (operands, ends, interior) = if node.operation.kind == "pad" {
        let ends = [node.integers("edge_padding_low")?, node.integers("edge_padding_high")?];
        (node.operands()?, ends, node.integers("interior_padding")?)
    } else {
        let [operand, fill, low, high, interior] = node.operands()?;
        let ends = [constant_sizes(emitter, low)?, constant_sizes(emitter, high)?];
        ([operand, fill], ends, constant_sizes(emitter, interior)?)
    };
    expand::movement::pad(emitter, operands, ends, naturals(&interior, "interior_padding")?)
}
