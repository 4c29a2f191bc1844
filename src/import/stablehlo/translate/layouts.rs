//! The layouts that a custom call states, and calls of library ops that honour them.

use super::node::{OpNode, naturals};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::Attribute;
use crate::ir::{Emitter, Op, Value, Values, ensure};
use crate::ops::{LibraryOp, are_dimensions};
use crate::tensor::{Dims, Shape};

/// Emits an op that stands for a routine of XLA's, which reads matrices by columns if `by_columns`, and all else by rows.
/// The routine sees only memory, so a tensor that is laid out in any other way stands for another tensor.
pub(super) fn call(emitter: &mut Emitter, node: &OpNode<'_>, op: LibraryOp, by_columns: bool) -> Result<Values> {
    let matrix_rank = node.operands.iter().map(|&operand| emitter.shape(operand).rank()).max().unwrap_or(0);
    let rearrange = |emitter: &mut Emitter, values: &[Value], name: &str, are_results: bool| {
        let layouts = node.optional(name, Attribute::list)?.unwrap_or_default();
        let one = |(position, &value): (usize, &Value)| {
            let rank = emitter.shape(value).rank();
            let mut stated = order(layouts.get(position), name, emitter.shape(value))?;
            if stated.is_empty() {
                return Ok(value);
            }
            stated.reverse();
            let mut assumed: Dims = (0..rank).collect();
            if by_columns && rank == matrix_rank && rank >= 2 {
                assumed.swap(rank - 2, rank - 1);
            }
            let (from, to) = if are_results { (assumed, stated) } else { (stated, assumed) };
            reinterpret(emitter, value, &from, &to)
        };
        values.iter().enumerate().map(one).collect::<Result<Values>>()
    };
    let operands = rearrange(emitter, &node.operands, "operand_layouts", false)?;
    let results = node.with_operands(operands).emit(emitter, Op::Library(op));
    rearrange(emitter, &results, "result_layouts", true)
}

/// The dimensions in memory order, fastest first, or none if that is not stated. HLO may leave a layout out.
pub(super) fn order(layout: Option<&Attribute<'_>>, name: &str, shape: &Shape) -> Result<Dims> {
    let order = layout.map_or(Some(Default::default()), Attribute::integers);
    let order = naturals(&order.ok_or_else(|| Diagnostic::new(format!("`{name}` must hold layouts")))?, name)?;
    let is_order = order.is_empty() || order.len() == shape.rank() && are_dimensions(&order, shape.rank());
    ensure!(is_order, "`{name}` has {order:?}, which does not order the dimensions of {shape}");
    Ok(order)
}

/// The tensor of the same shape whose memory, in the order `to`, is that of `value` in the order `from`.
/// Both list the slowest dimension first.
fn reinterpret(emitter: &mut Emitter, value: Value, from: &[usize], to: &[usize]) -> Result<Value> {
    if from == to {
        return Ok(value);
    }
    let (dims, mut back) = (emitter.dims(value), Dims::from_slice(to));
    to.iter().enumerate().for_each(|(position, &dimension)| back[dimension] = position);
    let stored = emitter.transpose(value, from)?;
    let stored = emitter.reshape(stored, &to.iter().map(|&dimension| dims[dimension]).collect::<Dims>())?;
    emitter.transpose(stored, &back)
}
