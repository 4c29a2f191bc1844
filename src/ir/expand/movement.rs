//! Slices, padding and gathers, from the parameters that formats usually give for them.

use super::Result;
use crate::diagnostic::Diagnostic;
use crate::ir::{Emitter, Gather, Op, Value, ensure};
use crate::tensor::{Dims, Scalar, Shape, Strides};

/// Keeps `start..limit` of each dimension, in steps of its stride.
pub(crate) fn slice(emitter: &mut Emitter, operand: Value, [starts, limits, mut strides]: [Dims; 3]) -> Result<Value> {
    let mut dims = emitter.dims(operand);
    ensure!([starts.len(), limits.len(), strides.len()] == [dims.len(); 3], "it needs one range for each dimension");
    for (dimension, len) in dims.iter_mut().enumerate() {
        let (start, limit, stride) = (starts[dimension], limits[dimension], strides[dimension]);
        ensure!(
            start <= limit && limit <= *len && stride > 0,
            "{start}:{limit}:{stride} is not a range of a dimension of size {len}"
        );
        *len = (limit - start).div_ceil(stride);
        if *len <= 1 {
            strides[dimension] = 1;
        }
    }
    emitter.resized(Op::Slice { starts, strides }, &[operand], &dims)
}

/// A slice of `shape` that starts where the vector `starts` says at run time.
pub(crate) fn dynamic_slice(emitter: &mut Emitter, operand: Value, starts: Value, shape: &Shape) -> Result<Value> {
    let mut operands = vec![operand];
    for dimension in 0..emitter.shape(operand).rank() {
        let start = emitter.narrow(starts, 0, dimension, 1)?;
        operands.push(emitter.reshape(start, &[])?);
    }
    Ok(emitter.one(Op::DynamicSlice, &operands, shape.clone()))
}

/// Puts `fill` before, after and between the elements of each dimension. Negative padding at an end removes elements.
pub(crate) fn pad(
    emitter: &mut Emitter,
    [operand, fill]: [Value; 2],
    [low, high]: [Strides; 2],
    interior: Dims,
) -> Result<Value> {
    let mut dims = emitter.dims(operand);
    ensure!([low.len(), high.len(), interior.len()] == [dims.len(); 3], "it needs padding for each dimension");
    for (dimension, len) in dims.iter_mut().enumerate() {
        let gaps = len.saturating_sub(1) as i128 * interior[dimension] as i128;
        let padded = i128::from(low[dimension]) + *len as i128 + gaps + i128::from(high[dimension]);
        *len = usize::try_from(padded)
            .map_err(|_| Diagnostic::new(format!("dimension {dimension} is padded to {padded}")))?;
    }
    emitter.resized(Op::Pad { low, interior }, &[operand, fill], &dims)
}

/// A gather with a result of `shape`, which may read from an empty operand or take empty slices.
pub(crate) fn gather(
    emitter: &mut Emitter,
    [operand, indices]: [Value; 2],
    mut gather: Gather,
    shape: &Shape,
) -> Result<Value> {
    // StableHLO leaves it open what is gathered from an empty slice. Here it is zero if the operand is empty too, and
    // otherwise the element at which the slice starts.
    if !shape.is_empty() {
        if emitter.shape(operand).is_empty() {
            return emitter.splat(Scalar::zero(emitter.element(operand)), shape.dims());
        }
        for &dimension in gather.indexing.collapsed_dims.iter().chain(&gather.indexing.operand_batching_dims) {
            if let Some(size) = gather.slice_sizes.get_mut(dimension) {
                *size = (*size).max(1);
            }
        }
    }
    Ok(emitter.one(Op::Gather(Box::new(gather)), &[operand, indices], shape.clone()))
}
