//! The ops that only choose and move elements.

use super::array::{Array, assemble, indices, others, pick};
use super::scalar::{integer, order};
use crate::ir::{Gather, Indexing, Op};
use crate::ops::WindowDimension;
use crate::tensor::{Dims, ElementType, Scalar, Shape};

pub(super) fn evaluate(op: &Op, operands: &[Array], shape: &Shape) -> Array {
    let (x, element) = (&operands[0], shape.element_type());
    let (dims, rank) = (x.dims(), x.shape.rank());
    // Each element comes from the index of the operand whose coordinates `source` gives.
    let remap = |source: &dyn Fn(&[usize], usize) -> usize| {
        Array::by_index(shape, |index| x.at(&(0..rank).map(|dimension| source(&index, dimension)).collect::<Dims>()))
    };
    match op {
        Op::Reshape => Array { shape: shape.clone(), elements: x.elements.clone() },
        Op::Bitcast => {
            let bytes = x.bytes();
            Array::by_position(shape, |position| Scalar::from_bytes(element, &bytes[position * element.size()..]))
        }
        Op::Broadcast { dimensions } => remap(&|index, d| if dims[d] == 1 { 0 } else { index[dimensions[d]] }),
        Op::Transpose { permutation } => {
            Array::by_index(shape, |index| x.at(&assemble(rank, &[(permutation, &index)])))
        }
        Op::Reverse { dimensions } => {
            remap(&|index, d| if dimensions.contains(&d) { dims[d] - 1 - index[d] } else { index[d] })
        }
        Op::Slice { starts, strides } => remap(&|index, d| starts[d] + index[d] * strides[d]),
        Op::DynamicSlice => {
            remap(&|index, d| clamped(operands[1 + d].elements[0], dims[d] - shape.dims()[d]) + index[d])
        }
        Op::DynamicUpdateSlice => Array::by_index(shape, |index| {
            let update = &operands[1];
            let within = |d: usize| {
                let start = clamped(operands[2 + d].elements[0], dims[d] - update.dims()[d]);
                index[d].checked_sub(start).filter(|&offset| offset < update.dims()[d])
            };
            (0..rank).map(within).collect::<Option<Dims>>().map_or_else(|| x.at(&index), |offset| update.at(&offset))
        }),
        Op::Concatenate { dimension } => Array::by_index(shape, |mut index| {
            let mut part = 0;
            while index[*dimension] >= operands[part].dims()[*dimension] {
                index[*dimension] -= operands[part].dims()[*dimension];
                part += 1;
            }
            operands[part].at(&index)
        }),
        Op::Pad { low, interior } => Array::by_index(shape, |index| {
            let source = (0..rank).map(|d| undilate(index[d] as i64 - low[d], interior[d] + 1, dims[d]));
            source.collect::<Option<Dims>>().map_or(operands[1].elements[0], |source| x.at(&source))
        }),
        Op::Gather(gather) => Array::by_index(shape, |index| {
            let Gather { indexing, slice_sizes } = &**gather;
            let (starts, offsets) = locate(indexing, rank, &operands[1], &index);
            let coordinate = |d: usize| starts[d].clamp(0, (dims[d] - slice_sizes[d]) as i128) as usize + offsets[d];
            x.at(&(0..rank).map(coordinate).collect::<Dims>())
        }),
        _ => unreachable!("`{}` does not move elements", op.name()),
    }
}

fn clamped(start: Scalar, max: usize) -> usize {
    integer(start).clamp(0, max as i128) as usize
}

/// The element, of `len` that stand `dilation` apart, that is at `position`.
fn undilate(position: i64, dilation: usize, len: usize) -> Option<usize> {
    let position = usize::try_from(position).ok().filter(|position| position % dilation == 0)?;
    Some(position / dilation).filter(|&element| element < len)
}

/// The index of the input that an element of a window lies on, unless that is padding.
pub(super) fn under_window(
    window: &[WindowDimension],
    dims: &[usize],
    output: &[usize],
    offset: &[usize],
) -> Option<Dims> {
    let coordinate = |(d, window): (usize, &WindowDimension)| {
        let position = (output[d] * window.stride + offset[d] * window.window_dilation) as i64 - window.padding.0;
        undilate(position, window.input_dilation, dims[d])
    };
    window.iter().enumerate().map(coordinate).collect()
}

/// For an index of a gather's result or a scatter's update: where its window starts in the operand, and its offset.
pub(super) fn locate(indexing: &Indexing, rank: usize, starts: &Array, index: &[usize]) -> (Vec<i128>, Dims) {
    let batch = pick(index, &others(index.len(), &[&indexing.window_dims]));
    let batch_dims = others(starts.shape.rank(), &[&[indexing.index_vector_dim]]);
    let mut at = assemble(starts.shape.rank(), &[(&batch_dims, &batch)]);
    let mut start = vec![0; rank];
    for (component, &dimension) in indexing.index_map.iter().enumerate() {
        if let Some(coordinate) = at.get_mut(indexing.index_vector_dim) {
            *coordinate = component;
        }
        start[dimension] = integer(starts.at(&at));
    }
    for (&dimension, &paired) in indexing.operand_batching_dims.iter().zip(&indexing.indices_batching_dims) {
        start[dimension] = at[paired] as i128;
    }
    (start, window_in_operand(indexing, rank, index))
}

/// Moves the window dimensions' entries of `values` to the operand's dimensions. The others are 0.
pub(super) fn window_in_operand(indexing: &Indexing, rank: usize, values: &[usize]) -> Dims {
    let windowed = others(rank, &[&indexing.collapsed_dims, &indexing.operand_batching_dims]);
    assemble(rank, &[(&windowed, &pick(values, &indexing.window_dims))])
}

pub(super) fn top_k(input: &Array, shapes: &[&Shape]) -> Vec<Array> {
    let last = input.shape.rank() - 1;
    let (len, k) = (input.dims()[last], shapes[0].dims()[last]);
    let mut chosen = Vec::new();
    for row in 0..indices(&input.dims()[..last]).count() {
        let mut positions: Vec<usize> = (row * len..(row + 1) * len).collect();
        positions.sort_by(|&a, &b| order(input.elements[b], input.elements[a], true).expect("the order is total"));
        chosen.extend_from_slice(&positions[..k]);
    }
    vec![
        Array::by_position(shapes[0], |position| input.elements[chosen[position]]),
        Array::by_position(shapes[1], |position| Scalar::from_bits(ElementType::I32, (chosen[position] % len) as u128)),
    ]
}
