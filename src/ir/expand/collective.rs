//! Collectives along any dimension, where the IR's own work along the first, and a device's share of a tensor.

use std::sync::Arc;

use super::Result;
use crate::ir::{Emitter, Op, Value, ensure};
use crate::ops::{Collective, External};
use crate::tensor::{ElementType, Relation, Scalar, Shape, Tensor};

/// Applies a collective along any dimension, whose size becomes `len`.
pub(crate) fn along(
    emitter: &mut Emitter,
    op: Collective,
    operand: Value,
    dimension: usize,
    len: usize,
) -> Result<Value> {
    let moved = emitter.move_dimension(operand, dimension, 0)?;
    let mut dims = emitter.dims(moved);
    dims[0] = len;
    let result = emitter.resized(Op::external(External::Collective(op), false), &[moved], &dims)?;
    emitter.move_dimension(result, 0, dimension)
}

/// Cuts dimension `split` into a part for each of `count` devices, and joins the parts that arrive along `concat`.
pub(crate) fn all_to_all(
    emitter: &mut Emitter,
    op: Collective,
    operand: Value,
    [split, concat]: [usize; 2],
    count: usize,
) -> Result<Value> {
    let len = emitter.dim(operand, split)?;
    ensure!(count > 0 && len % count == 0, "{len} cannot be split among {count} devices");
    emitter.dim(operand, concat)?;
    let mut dims = emitter.dims(operand);
    dims[split] /= count;
    let parts = emitter.reshape(operand, &[&dims[..split], &[count], &dims[split..]].concat())?;
    let parts = emitter.move_dimension(parts, split, 0)?;
    let received = along(emitter, op, parts, 0, count)?;
    let received = emitter.move_dimension(received, 0, concat)?;
    dims[concat] = dims[concat].saturating_mul(count);
    emitter.reshape(received, &dims)
}

/// This device's own part of `global`. Each dimension has its groups of partitions, and is split among the members of
/// a group in their order. A dimension's groups are of one size, and list every partition once.
pub(crate) fn own_shard(emitter: &mut Emitter, global: Value, groups: &[Vec<Vec<u32>>]) -> Result<Value> {
    let (mut dims, mut operands) = (emitter.dims(global), vec![global]);
    for (len, groups) in dims.iter_mut().zip(groups) {
        let count = groups[0].len();
        ensure!(len.is_multiple_of(count), "{len} cannot be split among {count} devices");
        *len /= count;
        operands.push(shard_start(emitter, groups, *len)?);
    }
    if emitter.shape(global).dims() == &dims[..] {
        Ok(global)
    } else {
        emitter.resized(Op::DynamicSlice, &operands, &dims)
    }
}

/// This device's term of a sum over its group that comes to `total`: all of it on the first member, and else zeros.
pub(crate) fn own_term(emitter: &mut Emitter, total: Value, groups: &[Vec<u32>]) -> Result<Value> {
    let dims = emitter.dims(total);
    let rank = shard_start(emitter, groups, 1)?;
    let first = emitter.integer_like(rank, 0)?;
    let is_first = emitter.compare(Relation::Equal, rank, first);
    let is_first = emitter.spread(is_first, &dims)?;
    let zeros = emitter.splat(Scalar::zero(emitter.element(total)), &dims)?;
    Ok(emitter.select(is_first, total, zeros))
}

/// Where this device's shard, of `len` elements, starts in a dimension.
fn shard_start(emitter: &mut Emitter, groups: &[Vec<u32>], len: usize) -> Result<Value> {
    let count = groups[0].len();
    if count == 1 {
        return emitter.splat(Scalar::zero(ElementType::I64), &[]);
    }

    let mut starts = vec![0i64; groups.len() * count];
    for (position, &device) in groups.iter().flat_map(|group| group.iter().enumerate()) {
        starts[device as usize] = (position * len) as i64;
    }
    let table = Tensor::from_slice(&[starts.len()], &starts)?;
    let shape = table.shape().clone();
    let table = emitter.one(Op::Constant(Arc::new(table)), &[], shape);
    let device = emitter.one(Op::external(External::PartitionId, false), &[], Shape::scalar(ElementType::U32));
    let start = emitter.resized(Op::DynamicSlice, &[table, device], &[1])?;
    emitter.reshape(start, &[])
}
