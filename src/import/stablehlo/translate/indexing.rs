//! Gathers, and the dimension numbers that they share with scatters.

use super::node::{OpNode, constant_sizes, natural, naturals};
use crate::import::Result;
use crate::ir::{Emitter, Gather, Indexing, Value, expand};

/// The attributes that hold the fields of [`Indexing`], in order.
const GATHER_NAMES: [&str; 5] =
    ["offset_dims", "collapsed_slice_dims", "operand_batching_dims", "start_indices_batching_dims", "start_index_map"];
const SCATTER_NAMES: [&str; 5] = [
    "update_window_dims",
    "inserted_window_dims",
    "input_batching_dims",
    "scatter_indices_batching_dims",
    "scatter_dims_to_operand_dims",
];

fn read(node: &OpNode<'_>, names: [&str; 5]) -> Result<Indexing> {
    Ok(Indexing {
        window_dims: node.dims(names[0])?,
        collapsed_dims: node.dims(names[1])?,
        operand_batching_dims: node.dims(names[2])?,
        indices_batching_dims: node.dims(names[3])?,
        index_map: node.dims(names[4])?,
        index_vector_dim: natural(node.integer_or("index_vector_dim", 0)?, "index_vector_dim")?,
    })
}

pub(super) fn of_scatter(node: &OpNode<'_>) -> Result<Indexing> {
    read(node, SCATTER_NAMES)
}

pub(super) fn gather(emitter: &mut Emitter, node: &OpNode<'_>) -> Result<Value> {
    let (operands, gather) = gather_parts(emitter, node)?;
    expand::movement::gather(emitter, operands, gather, node.shape()?)
}

pub(super) fn gather_parts(emitter: &Emitter, node: &OpNode<'_>) -> Result<([Value; 2], Gather)> {
    let (operands, slice_sizes) = if node.operation.kind == "gather" {
        (node.operands()?, node.dims("slice_sizes")?)
    } else {
        let [operand, indices, sizes] = node.operands()?;
        ([operand, indices], naturals(&constant_sizes(emitter, sizes)?, "slice_sizes")?)
    };
    Ok((operands, Gather { indexing: read(node, GATHER_NAMES)?, slice_sizes }))
}
