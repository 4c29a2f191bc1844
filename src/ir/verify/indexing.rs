//! The rules of gather and scatter.

use super::ops::InstructionShapes;
use super::{Result, are_dimensions};
use crate::ir::{Gather, Indexing, ensure};
use crate::tensor::{Dims, Shape};

pub(super) fn gather(shapes: &InstructionShapes<'_>, Gather { indexing, slice_sizes }: &Gather) -> Result {
    let ([operand, indices], result) = (shapes.operands()?, shapes.result()?);
    let windowed = check(indexing, operand, indices, result)?;
    let fits = slice_sizes.len() == operand.rank() && slice_sizes.iter().zip(operand.dims()).all(|(a, b)| a <= b);
    ensure!(fits, "the slice sizes {slice_sizes:?} do not fit in the operand");
    for dimension in indexing.collapsed_dims.iter().chain(&indexing.operand_batching_dims) {
        let size = slice_sizes[*dimension];
        ensure!(size == 1 || size == 0 && result.is_empty(), "the slice size of dimension {dimension} must be 1");
    }
    let mut dims = Dims::from_slice(result.dims());
    for (&to, from) in indexing.window_dims.iter().zip(windowed) {
        dims[to] = slice_sizes[from];
    }
    shapes.gives(operand.element_type(), &dims)
}

pub(super) fn scatter(shapes: &InstructionShapes<'_>, indexing: &Indexing) -> Result {
    let count = shapes.results.len();
    ensure!(
        count > 0 && shapes.operands.len() == 2 * count + 1,
        "it takes an input and an update for each result, and indices"
    );
    let (inputs, indices, updates) = (&shapes.operands[..count], shapes.operands[count], &shapes.operands[count + 1..]);
    for (input, update) in inputs.iter().zip(updates) {
        let alike = input.dims() == inputs[0].dims() && update.dims() == updates[0].dims();
        ensure!(alike, "the inputs must have equal dimensions, and so must the updates");
        ensure!(input.element_type() == update.element_type(), "each update must have its input's element type");
    }
    for (&to, from) in indexing.window_dims.iter().zip(check(indexing, inputs[0], indices, updates[0])?) {
        ensure!(
            updates[0].dims()[to] <= inputs[0].dims()[from],
            "the update is larger than dimension {from} of the input"
        );
    }
    shapes.combiner(0, inputs)?;
    shapes.gives_each(inputs[0].dims())
}

/// Checks what both ops share, and returns the dimension of the operand that each window dimension runs along.
/// `windows` is a gather's result or a scatter's update.
fn check(indexing: &Indexing, operand: &Shape, indices: &Shape, windows: &Shape) -> Result<Dims> {
    let Indexing {
        window_dims,
        collapsed_dims,
        operand_batching_dims,
        indices_batching_dims,
        index_map,
        index_vector_dim,
    } = indexing;
    ensure!(indices.element_type().is_integer(), "the indices must be integers");
    ensure!(*index_vector_dim <= indices.rank(), "the indices have no dimension {index_vector_dim}");
    let components = indices.dims().get(*index_vector_dim).copied().unwrap_or(1);
    ensure!(index_map.len() == components, "the index map must name {components} dimensions");
    for (what, dimensions) in [("collapsed", collapsed_dims), ("indexed", index_map)] {
        let distinct = are_dimensions(dimensions.iter().chain(operand_batching_dims), operand.rank());
        ensure!(distinct, "the {what} and the batching dimensions must be distinct dimensions of the operand");
    }
    let distinct =
        are_dimensions(indices_batching_dims, indices.rank()) && !indices_batching_dims.contains(index_vector_dim);
    let paired = distinct
        && operand_batching_dims
            .iter()
            .map(|&d| operand.dims()[d])
            .eq(indices_batching_dims.iter().map(|&d| indices.dims()[d]));
    ensure!(paired, "the batching dimensions of the operand and of the indices must pair up");
    let is_windowed =
        |dimension: &usize| !collapsed_dims.contains(dimension) && !operand_batching_dims.contains(dimension);
    let windowed: Dims = (0..operand.rank()).filter(is_windowed).collect();
    let placed =
        window_dims.is_sorted() && are_dimensions(window_dims, windows.rank()) && window_dims.len() == windowed.len();
    ensure!(placed, "the window dimensions must be {} dimensions of {windows}, in order", windowed.len());
    let batch = (0..windows.rank()).filter(|d| !window_dims.contains(d)).map(|d| windows.dims()[d]);
    let starts = (0..indices.rank()).filter(|d| d != index_vector_dim).map(|d| indices.dims()[d]);
    ensure!(batch.eq(starts), "{windows} must have one window for each index");
    Ok(windowed)
}
