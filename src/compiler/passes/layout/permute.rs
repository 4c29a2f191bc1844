//! Rewrites one instruction for tensors that have an axis moved to the end.

use smallvec::smallvec;

use crate::compiler::analysis::inverse;
use crate::diagnostic::Diagnostic;
use crate::ir::{Emitter, Indexing, Instruction, Op, Value, Values};
use crate::tensor::{Dims, Shape};

/// The axes of a tensor, with one moved to the end.
pub(super) fn with_last(axis: usize, rank: usize) -> Dims {
    (0..rank).filter(|&other| other != axis).chain([axis]).collect()
}

fn permuted<T: Copy, List: FromIterator<T>>(list: &[T], order: &[usize]) -> List {
    order.iter().map(|&from| list[from]).collect()
}

fn sorted(mut axes: Dims) -> Dims {
    axes.sort_unstable();
    axes
}

pub(super) fn moved_shape(shape: &Shape, axis: usize) -> Result<Shape, Diagnostic> {
    Ok(Shape::new(shape.element_type(), &permuted::<_, Dims>(shape.dims(), &with_last(axis, shape.rank())))?)
}

pub(super) fn move_last(out: &mut Emitter, value: Value, axis: usize) -> Result<Value, Diagnostic> {
    out.move_dimension(value, axis, out.shape(value).rank() - 1)
}

/// Defines `value` as the tensor that has its `axis` last, transposed back.
pub(super) fn move_back(out: &mut Emitter, moved: Value, axis: usize, value: Value) {
    let op = Op::Transpose { permutation: inverse(&with_last(axis, out.shape(value).rank())) };
    let (operands, results, place) = (smallvec![moved], smallvec![value], out.place.clone());
    out.keep(Instruction { op, operands, results, regions: Vec::new(), place });
}

/// Emits an instruction whose results have `axis` last, and returns those. The old results are defined from them.
/// Each operand that has an entry in `axes` has had that axis moved already.
pub(super) fn emit_moved(
    out: &mut Emitter,
    Instruction { mut op, mut operands, results, regions, place }: Instruction,
    axis: usize,
    axes: &[Option<usize>],
) -> Result<Values, Diagnostic> {
    let order = with_last(axis, out.shape(results[0]).rank());
    let back = inverse(&order);
    let order_of = |at: usize| {
        let rank = out.shape(operands[at]).rank();
        axes.get(at).copied().flatten().map_or_else(|| (0..rank).collect(), |axis| with_last(axis, rank))
    };
    let back_of = |at: usize| inverse(&order_of(at));
    match &mut op {
        Op::Convolution(dimensions) => dimensions.output = permuted(&back, &dimensions.output),
        Op::Slice { starts, strides } => (*starts, *strides) = (permuted(starts, &order), permuted(strides, &order)),
        Op::Pad { low, interior } => (*low, *interior) = (permuted(low, &order), permuted(interior, &order)),
        Op::ReduceWindow(window) => *window = permuted(window, &order),
        Op::Concatenate { dimension } => *dimension = back[*dimension],
        Op::Reverse { dimensions } => *dimensions = permuted(&back, dimensions),
        Op::Reduce { dimensions } => *dimensions = permuted(&back_of(0), dimensions),
        Op::Broadcast { dimensions } => *dimensions = order_of(0).iter().map(|&from| back[dimensions[from]]).collect(),
        Op::Transpose { permutation } => {
            *permutation = permuted(&back_of(0), &permuted::<_, Dims>(permutation, &order));
        }
        Op::Gather(gather) => {
            gather.slice_sizes = permuted(&gather.slice_sizes, &order_of(0));
            renumber(&mut gather.indexing, &back_of(0), &back_of(1), &back);
        }
        Op::Scatter(indexing) => renumber(indexing, &back, &back_of(results.len()), &back_of(results.len() + 1)),
        Op::DynamicSlice | Op::DynamicUpdateSlice => {
            let starts: Values = operands.drain(operands.len() - order.len()..).collect();
            operands.extend(permuted::<_, Values>(&starts, &order));
        }
        _ => {}
    }
    out.place = place;
    let shapes = results.iter().map(|&result| moved_shape(out.shape(result), axis)).collect::<Result<Vec<_>, _>>()?;
    let moved = out.push(op, &operands, shapes, regions);
    moved.iter().zip(results).for_each(|(&moved, result)| move_back(out, moved, axis, result));
    Ok(moved)
}

/// Each list gives the new number of each axis of one tensor. `windows` is a gather's result or a scatter's updates.
fn renumber(indexing: &mut Indexing, operand: &[usize], indices: &[usize], windows: &[usize]) {
    *indexing = Indexing {
        window_dims: sorted(permuted(windows, &indexing.window_dims)),
        collapsed_dims: permuted(operand, &indexing.collapsed_dims),
        operand_batching_dims: permuted(operand, &indexing.operand_batching_dims),
        indices_batching_dims: permuted(indices, &indexing.indices_batching_dims),
        index_map: permuted(operand, &indexing.index_map),
        index_vector_dim: indices.get(indexing.index_vector_dim).copied().unwrap_or(indices.len()),
    };
}
