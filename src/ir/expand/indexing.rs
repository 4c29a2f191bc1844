//! Gathers and scatters in the forms that array libraries give them.
//!
//! A gather clamps an index that is out of range, and a scatter drops it.

use super::{Result, movement};
use crate::ir::{Emitter, Gather, Indexing, Op, Value, ensure};
use crate::tensor::{BinaryOp, Dims, Shape};

/// Ends a run with `message`, unless every element of a predicate is true.
pub(crate) fn require(emitter: &mut Emitter, holds: Value, message: String) -> Result<()> {
    let holds = emitter.reduce(BinaryOp::And, holds, &(0..emitter.rank(holds)).collect::<Dims>())?;
    // `Ahead` finds instructions by their results, so even this one has to have a result.
    let branches = [None, Some(Op::Fail { message })].map(|failure| {
        emitter.block([], |emitter, _| {
            failure.into_iter().for_each(|op| drop(emitter.push(op, &[], [], Vec::new())));
            Ok(vec![holds])
        })
    });
    let branches = branches.into_iter().collect::<Result<_>>()?;
    emitter.push(Op::Case, &[holds], [emitter.shape(holds).clone()], branches);
    Ok(())
}

/// Gathers whole slices of `x`, which have one position along each axis that is indexed or batched.
fn gather(emitter: &mut Emitter, [x, indices]: [Value; 2], indexing: Indexing, dims: &[usize]) -> Result<Value> {
    let mut slice_sizes = emitter.dims(x);
    for &axis in indexing.collapsed_dims.iter().chain(&indexing.operand_batching_dims) {
        slice_sizes[axis] = slice_sizes[axis].min(1);
    }
    let shape = Shape::new(emitter.element(x), dims)?;
    movement::gather(emitter, [x, indices], Gather { indexing, slice_sizes }, &shape)
}

/// NumPy's `take`: the axes of `indices` replace `axis`. The two share their first `batch` axes, which precede it.
pub(crate) fn take(emitter: &mut Emitter, x: Value, indices: Value, axis: usize, batch: usize) -> Result<Value> {
    emitter.dim(x, axis)?;
    let (from, by) = (emitter.dims(x), emitter.dims(indices));
    ensure!(batch <= axis && by.get(..batch) == Some(&from[..batch]), "the indices must have the operand's batch");
    let dims = [&from[..axis], &by[batch..], &from[axis + 1..]].concat();
    let indexing = Indexing {
        window_dims: (batch..axis).chain(axis + by.len() - batch..dims.len()).collect(),
        collapsed_dims: Dims::from_slice(&[axis]),
        operand_batching_dims: (0..batch).collect(),
        indices_batching_dims: (0..batch).collect(),
        index_map: Dims::from_slice(&[axis]),
        index_vector_dim: by.len(),
    };
    gather(emitter, [x, indices], indexing, &dims)
}

/// NumPy's `take_along_axis`. The other axes of `indices` may be shorter than those of `x`.
pub(crate) fn take_along(emitter: &mut Emitter, mut x: Value, indices: Value, axis: usize) -> Result<Value> {
    let dims = emitter.dims(indices);
    ensure!(dims.len() == emitter.rank(x) && axis < dims.len(), "the indices must have as many axes as the operand");
    let others: Dims = (0..dims.len()).filter(|&other| other != axis).collect();
    for &other in &others {
        x = emitter.narrow(x, other, 0, dims[other])?;
    }
    let indexing = Indexing {
        window_dims: Dims::new(),
        collapsed_dims: Dims::from_slice(&[axis]),
        operand_batching_dims: others.clone(),
        indices_batching_dims: others,
        index_map: Dims::from_slice(&[axis]),
        index_vector_dim: dims.len(),
    };
    gather(emitter, [x, indices], indexing, &dims)
}

/// How `coordinates`, whose last axis indexes the axes of `x` after the first `batch`, choose slices, and the
/// dimensions of all those slices together.
fn by_coordinates(emitter: &Emitter, x: Value, coordinates: Value, batch: usize) -> Result<(Indexing, Vec<usize>)> {
    let (from, mut by) = (emitter.dims(x), emitter.dims(coordinates));
    let end = by.pop().map_or(usize::MAX, |count| count.saturating_add(batch));
    let fits = batch <= by.len() && end <= from.len();
    ensure!(fits, "{} are not coordinates in {}", emitter.shape(coordinates), emitter.shape(x));
    let dims = [&by, &from[end..]].concat();
    let indexing = Indexing {
        window_dims: (by.len()..dims.len()).collect(),
        collapsed_dims: (batch..end).collect(),
        operand_batching_dims: (0..batch).collect(),
        indices_batching_dims: (0..batch).collect(),
        index_map: (batch..end).collect(),
        index_vector_dim: by.len(),
    };
    Ok((indexing, dims))
}

/// The slices at `coordinates`, which lie along its last axis. The two share their first `batch` axes.
pub(crate) fn gather_at(emitter: &mut Emitter, x: Value, coordinates: Value, batch: usize) -> Result<Value> {
    let (indexing, dims) = by_coordinates(emitter, x, coordinates, batch)?;
    gather(emitter, [x, coordinates], indexing, &dims)
}

/// Replaces the slices at `coordinates` with `updates`, or combines them by `op`.
pub(crate) fn scatter_at(
    emitter: &mut Emitter,
    [x, coordinates, updates]: [Value; 3],
    op: Option<BinaryOp>,
) -> Result<Value> {
    let (indexing, dims) = by_coordinates(emitter, x, coordinates, 0)?;
    emitter.expect_dims(updates, &dims, "the updates")?;
    let element = emitter.element(x);
    let region = match op {
        Some(op) => emitter.combiner(op, element)?,
        None => emitter.block([element; 2].map(Shape::scalar), |_, pair| Ok(vec![pair[1]]))?,
    };
    let shapes = [emitter.shape(x).clone()];
    Ok(emitter.push(Op::Scatter(Box::new(indexing)), &[x, coordinates, updates], shapes, vec![region])[0])
}

/// The coordinates of each element of `indices`, with that along `axis` replaced by the element itself.
pub(crate) fn coordinates_along(emitter: &mut Emitter, indices: Value, axis: usize) -> Result<Value> {
    let (element, dims) = (emitter.element(indices), emitter.dims(indices));
    let part = |other| if other == axis { Ok(indices) } else { emitter.iota(element, &dims, other) };
    let parts = (0..dims.len()).map(part).collect::<Result<Vec<_>>>()?;
    emitter.stack(&parts, dims.len())
}
