//! Collectives, along any dimension and with any number of operands.

use super::audit::refuse_unread;
use super::node::{OpNode, natural};
use super::partitioning::Partitioning;
use super::walk::Translation;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::stablehlo::text::attribute::{self as mlir, Aliases};
use crate::import::xla_common::cursor::{CURLY, Cursor};
use crate::import::xla_common::syntax::{ASYNC_CONFIG, Attribute, Attributes, Region};
use crate::ir::{Op, Values, ensure, expand};
use crate::ops::{Collective, CollectiveKind, Devices, External};
use crate::tensor::{BinaryOp, Strides};

pub(super) fn translate<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let kind = match node.operation.kind {
        "all_reduce" => CollectiveKind::AllReduce(reduction(translation, node.region()?)?),
        "cross-replica-sum" => CollectiveKind::AllReduce(BinaryOp::Add),
        "reduce_scatter" => CollectiveKind::ReduceScatter(reduction(translation, node.region()?)?),
        "all_gather" => CollectiveKind::AllGather,
        "all_to_all" => CollectiveKind::AllToAll,
        "collective_permute" => CollectiveKind::Permute,
        _ => CollectiveKind::Broadcast,
    };
    let channel = node.integer_or("handle", node.integer_or("channel_id", 0)?)?;
    let table = if kind == CollectiveKind::Permute { "source_target_pairs" } else { "replica_groups" };
    let groups = groups(&translation.partitioning, node, table)?;
    let global_ids = if has_modes(kind) { Some(node.flag("use_global_device_ids")?) } else { None };
    ensure!(!node.flag("has_dynamic_root")?, "a root that is chosen at run time is not supported");
    let op = Collective { kind, groups, channel: (channel > 0).then_some(channel), global_ids };
    emit(translation, node, &op, &|name| node.optional(name, Attribute::integer))
}

/// The custom calls that JAX makes for `psum_start` and its like. A start stands for the whole collective, since a thunk
/// that waits lets independent work go on anyway. Returns `None` for any other target.
pub(super) fn asynchronous<'p>(
    translation: &mut Translation<'p>,
    node: &OpNode<'p>,
    target: &str,
) -> Result<Option<Values>> {
    let mut reducer = || {
        let name = node.required("called_computations", |names| names.items().first()?.text())?;
        let function = translation.callees.function(name)?;
        reduction(translation, &function.regions[0])
    };
    let kind = match target.rsplit_once('-') {
        Some(("all-reduce" | "reduce-scatter" | "all-gather" | "all-to-all" | "collective-permute", "done")) => {
            return Ok(Some(node.operands.clone()));
        }
        Some(("all-reduce", "start")) => CollectiveKind::AllReduce(reducer()?),
        Some(("reduce-scatter", "start")) => CollectiveKind::ReduceScatter(reducer()?),
        Some(("all-gather", "start")) => CollectiveKind::AllGather,
        Some(("all-to-all", "start")) => CollectiveKind::AllToAll,
        Some(("collective-permute", "start")) => CollectiveKind::Permute,
        _ => return Ok(None),
    };
    let json = node.required("mhlo.frontend_attributes", |fields| fields.get(ASYNC_CONFIG)?.text())?;
    let config = json_fields(json).map_err(|fault| fault.within(format_args!("`{ASYNC_CONFIG}`")))?;
    let integer = |name: &str| {
        let name = if name == "all_gather_dim" { "all_gather_dimension" } else { name };
        let wrong = || Diagnostic::new(format!("`{name}` must be an integer"));
        config.get(name).map(|value| value.integer().ok_or_else(wrong)).transpose()
    };
    let table = if kind == CollectiveKind::Permute { "permutation" } else { "replica_groups" };
    let groups =
        config.get(table).and_then(rows).ok_or_else(|| Diagnostic::new(format!("it lacks a table `{table}`")))?;
    let global_ids = if has_modes(kind) { Some(integer("use_global_device_ids")? == Some(1)) } else { None };
    let op =
        Collective { kind, groups: ids(&groups), channel: integer("channel_id")?.filter(|&id| id > 0), global_ids };
    // JAX adds or removes the dimension of a collective that is not tiled by ops of their own.
    config.get("tiled");
    let results = emit(translation, node, &op, &integer)?;
    refuse_unread(target, config.unread()).map(|()| Some(results))
}

/// A JSON object of integers, truth values and lists, which MLIR spells in the same way.
fn json_fields(json: &str) -> Result<Attributes<'_>> {
    let mut fields = Attributes::default();
    fields.extend(Cursor::new(json).list::<_, Vec<_>>(CURLY, |cursor| {
        cursor.expect("\"")?;
        let name = cursor.word();
        cursor.expect("\"").and_then(|()| cursor.expect(":"))?;
        Ok((name, mlir::attribute(cursor, &Aliases::default())?))
    })?);
    Ok(fields)
}

fn has_modes(kind: CollectiveKind) -> bool {
    matches!(kind, CollectiveKind::AllReduce(_) | CollectiveKind::ReduceScatter(_) | CollectiveKind::AllGather)
}

/// `integer` reads the attribute that StableHLO gives this name.
fn emit(
    translation: &mut Translation<'_>,
    node: &OpNode<'_>,
    op: &Collective,
    integer: &dyn Fn(&str) -> Result<Option<i64>>,
) -> Result<Values> {
    let Translation { emitter, partitioning, .. } = translation;
    if op.channel.is_some() {
        partitioning.note_collective();
    }
    let dimension = |name: &str| {
        natural(integer(name)?.ok_or_else(|| Diagnostic::new(format!("the attribute `{name}` is missing")))?, name)
    };
    ensure!(node.operands.len() == node.shapes.len(), "it has one result for each operand");
    let mut results = Values::new();
    for (&operand, shape) in node.operands.iter().zip(&node.shapes) {
        let operand = emitter.convert(operand, shape.element_type());
        let along = match op.kind {
            CollectiveKind::AllGather => dimension("all_gather_dim")?,
            CollectiveKind::ReduceScatter(_) => dimension("scatter_dimension")?,
            CollectiveKind::AllToAll => {
                let dimensions = [dimension("split_dimension")?, dimension("concat_dimension")?];
                let Devices { replicas, partitions } = partitioning.devices();
                let count =
                    op.groups.first().map_or(if op.channel.is_some() { partitions } else { replicas }, Vec::len);
                ensure!(
                    integer("split_count")?.is_none_or(|stated| stated == count as i64),
                    "`split_count` must be the size of a group, {count}"
                );
                results.push(expand::collective::all_to_all(emitter, op.clone(), operand, dimensions, count)?);
                continue;
            }
            _ => {
                let op = Op::external(External::Collective(op.clone()), false);
                results.push(emitter.one(op, &[operand], shape.clone()));
                continue;
            }
        };
        let len =
            shape.dims().get(along).ok_or_else(|| Diagnostic::new(format!("{shape} has no dimension {along}")))?;
        results.push(expand::collective::along(emitter, op.clone(), operand, along, *len)?);
    }
    Ok(results)
}

fn groups<'p>(partitioning: &Partitioning<'p>, node: &OpNode<'p>, name: &str) -> Result<Vec<Vec<u32>>> {
    let table = match node.operation.get(name) {
        Some(Attribute::MeshGroups(groups)) => return partitioning.mesh(&groups.mesh)?.groups(&groups.axes),
        Some(Attribute::Dense(shape, _)) if shape.rank() == 2 => {
            node.integers(name)?.chunks(shape.dims()[1].max(1)).map(Into::into).collect()
        }
        _ => node.optional(name, rows)?.unwrap_or_default(),
    };
    Ok(ids(&table))
}

fn rows(table: &Attribute<'_>) -> Option<Vec<Strides>> {
    // Reading the whole table first bounds its size.
    table.integers().and_then(|_| table.items().iter().map(Attribute::integers).collect())
}

/// Groups of different sizes are padded with −1.
fn ids(table: &[Strides]) -> Vec<Vec<u32>> {
    let id = |&id: &i64| (id != -1).then(|| u32::try_from(id).unwrap_or(u32::MAX));
    table.iter().map(|row| row.iter().filter_map(id).collect()).collect()
}

/// The one operation that a collective's region applies to its two parameters. Sharding annotations may stand beside
/// it, since they emit no instruction.
fn reduction<'p>(translation: &mut Translation<'p>, region: &'p Region<'p>) -> Result<BinaryOp> {
    let block = translation.block(region)?;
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
