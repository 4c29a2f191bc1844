//! Collectives, along any dimension and with any number of operands.

use super::node::OpNode;
use super::partitioning::Partitioning;
use super::walk::Translation;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::syntax::Attribute;
use crate::ir::{Emitter, Op, Value, Values, ensure, expand};
use crate::ops::{Collective, CollectiveKind, Devices, External};
use crate::tensor::BinaryOp;

pub(super) fn translate<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let kind = match node.operation.kind {
        "all_reduce" => CollectiveKind::AllReduce(reduction(translation, node)?),
        "cross-replica-sum" => CollectiveKind::AllReduce(BinaryOp::Add),
        "reduce_scatter" => CollectiveKind::ReduceScatter(reduction(translation, node)?),
        "all_gather" => CollectiveKind::AllGather,
        "all_to_all" => CollectiveKind::AllToAll,
        "collective_permute" => CollectiveKind::Permute,
        _ => CollectiveKind::Broadcast,
    };
    let Translation { emitter, partitioning, .. } = translation;
    let has_modes =
        matches!(kind, CollectiveKind::AllReduce(_) | CollectiveKind::ReduceScatter(_) | CollectiveKind::AllGather);
    let channel = Some(node.integer_or("handle", node.integer_or("channel_id", 0)?)?).filter(|&channel| channel > 0);
    let table = if kind == CollectiveKind::Permute { "source_target_pairs" } else { "replica_groups" };
    let groups = groups(partitioning, node, table)?;
    let global_ids = if has_modes { Some(node.flag("use_global_device_ids")?) } else { None };
    let op = Collective { kind, groups, channel, global_ids };
    ensure!(!node.flag("has_dynamic_root")?, "a root that is chosen at run time is not supported");
    if channel.is_some() {
        partitioning.note_collective();
    }
    ensure!(node.operands.len() == node.shapes.len(), "it has one result for each operand");
    let mut results = Values::new();
    for (&operand, shape) in node.operands.iter().zip(&node.shapes) {
        let operand = emitter.convert(operand, shape.element_type());
        let dimension = match kind {
            CollectiveKind::AllGather => node.natural("all_gather_dim")?,
            CollectiveKind::ReduceScatter(_) => node.natural("scatter_dimension")?,
            CollectiveKind::AllToAll => {
                results.push(all_to_all(emitter, partitioning.devices(), node, &op, operand)?);
                continue;
            }
            _ => {
                results.push(emitter.one(
                    Op::external(External::Collective(op.clone()), false),
                    &[operand],
                    shape.clone(),
                ));
                continue;
            }
        };
        let len = shape
            .dims()
            .get(dimension)
            .ok_or_else(|| Diagnostic::new(format!("{shape} has no dimension {dimension}")))?;
        results.push(expand::collective::along(emitter, op.clone(), operand, dimension, *len)?);
    }
    Ok(results)
}

fn all_to_all(
    emitter: &mut Emitter,
    devices: Devices,
    node: &OpNode<'_>,
    op: &Collective,
    operand: Value,
) -> Result<Value> {
    let dimensions = [node.natural("split_dimension")?, node.natural("concat_dimension")?];
    let everyone = if op.channel.is_some() { devices.partitions } else { devices.replicas };
    let count = op.groups.first().map_or(everyone, Vec::len);
    ensure!(
        node.integer_or("split_count", count as i64)? == count as i64,
        "`split_count` must be the size of a group, {count}"
    );
    expand::collective::all_to_all(emitter, op.clone(), operand, dimensions, count)
}

fn groups<'p>(partitioning: &Partitioning<'p>, node: &OpNode<'p>, name: &str) -> Result<Vec<Vec<u32>>> {
    let rows = match node.operation.get(name) {
        Some(Attribute::MeshGroups(groups)) => return partitioning.mesh(&groups.mesh)?.groups(&groups.axes),
        Some(Attribute::Dense(shape, _)) if shape.rank() == 2 => {
            node.integers(name)?.chunks(shape.dims()[1].max(1)).map(Into::into).collect()
        }
        // Reading the whole table first bounds its size.
        _ => node
            .optional(name, |rows| {
                rows.integers().and_then(|_| rows.items().iter().map(Attribute::integers).collect())
            })?
            .unwrap_or_else(Vec::new),
    };
    // Groups of different sizes are padded with −1.
    let ids =
        |row: &[i64]| row.iter().filter(|&&id| id != -1).map(|&id| u32::try_from(id).unwrap_or(u32::MAX)).collect();
    Ok(rows.iter().map(|row| ids(row)).collect())
}

/// The one operation that a collective's region applies to its two parameters. Sharding annotations may stand beside
/// it, since they emit no instruction.
fn reduction<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<BinaryOp> {
    let block = translation.block(node.region()?)?;
    if let (&[a, b], [only]) = (&block.parameters[..], &block.instructions[..])
        && let Op::Binary(op) = only.op
        && op.is_reduction()
        && (only.operands[..] == [a, b] || only.operands[..] == [b, a])
        && only.results[..] == block.results[..]
    {
        return Ok(op);
    }
    Err(Diagnostic::new("its region must be one addition, multiplication, minimum, maximum, and, or, or xor"))
}
