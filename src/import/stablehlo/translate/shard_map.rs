//! `jax.shard_map`. Every device is given the global arguments, takes its shards, and gathers the global results.
//!
//! Outside a map a tensor is always whole, so partial results are reduced as they leave one.

use smallvec::smallvec;

use super::node::OpNode;
use super::partitioning::Partitioning;
use super::walk::Translation;
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::xla_common::sharding::{DimensionSplits, Mesh, MeshAxis, tiling};
use crate::import::xla_common::syntax::Attribute;
use crate::ir::{Emitter, Op, Value, Values, ensure, expand};
use crate::ops::{Collective, CollectiveKind, Devices, External};
use crate::tensor::BinaryOp;

/// How one of a map's tensors is spread over the axes that the map covers.
struct Spread<'p> {
    mesh: &'p Mesh<'p>,
    splits: DimensionSplits<'p>,
    /// The axes along which the devices' tensors must be reduced to give the global one.
    unreduced: Vec<MeshAxis<'p>>,
    reduction: BinaryOp,
}

pub(super) fn manual_computation<'p>(translation: &mut Translation<'p>, node: &OpNode<'p>) -> Result<Values> {
    let shards = take_shards(&mut translation.emitter, &mut translation.partitioning, node, &node.operands)?;
    let results = translation.inline(node.region()?, &shards)?;
    join_shards(&mut translation.emitter, &mut translation.partitioning, node, &results)
}

/// How each of `count` tensors is spread.
fn shardings<'p>(
    partitioning: &mut Partitioning<'p>,
    node: &OpNode<'p>,
    name: &str,
    count: usize,
) -> Result<Vec<Spread<'p>>> {
    partitioning.note_map();
    let listed = |name| node.optional(name, Attribute::list).map(Option::unwrap_or_default);
    let (shardings, manual_axes) = (listed(name)?, listed("manual_axes")?);
    // Tokens have shardings too, and come first.
    let tokens = shardings.len().checked_sub(count).ok_or_else(|| Diagnostic::new(format!("`{name}` is too short")))?;
    let check = |sharding: &'p Attribute<'p>| {
        let Attribute::Sharding(sharding) = sharding else {
            return Err(Diagnostic::new(format!("`{name}` must hold shardings")));
        };
        let mesh = partitioning.mesh(&sharding.mesh)?;
        let is_manual = |axis| manual_axes.iter().any(|manual| manual.text() == Some(axis));
        for &(axis, size) in &mesh.axes {
            partitioning.note_axis(axis, size == 1 || is_manual(axis));
        }
        partitioning.check_devices(mesh)?;
        // The other axes belong to a map inside this one.
        let own = |axes: &Vec<MeshAxis<'p>>| axes.iter().copied().filter(|axis| is_manual(axis.name)).collect();
        let splits = sharding.dimensions.iter().map(own).collect();
        Ok(Spread { mesh, splits, unreduced: own(&sharding.unreduced), reduction: sharding.reduction })
    };
    shardings[tokens..].iter().map(check).collect()
}

/// Each device's own part of global tensors.
pub(super) fn take_shards<'p>(
    emitter: &mut Emitter,
    partitioning: &mut Partitioning<'p>,
    node: &OpNode<'p>,
    globals: &[Value],
) -> Result<Values> {
    let shardings = shardings(partitioning, node, "in_shardings", globals.len())?;
    let own = |(&global, Spread { mesh, splits, unreduced, reduction }): (&Value, Spread<'p>)| {
        let shard = take_shard(emitter, global, &splits, mesh)?;
        // The maximum or minimum of copies of a tensor is that tensor.
        if reduction != BinaryOp::Add || unreduced.is_empty() {
            return Ok(shard);
        }
        expand::collective::own_term(emitter, shard, &mesh.groups(&unreduced)?)
    };
    globals.iter().zip(shardings).map(own).collect()
}

/// The global tensors that all devices' shards make up.
pub(super) fn join_shards<'p>(
    emitter: &mut Emitter,
    partitioning: &mut Partitioning<'p>,
    node: &OpNode<'p>,
    shards: &[Value],
) -> Result<Values> {
    let shardings = shardings(partitioning, node, "out_shardings", shards.len())?;
    let whole = |(&part, Spread { mesh, splits, unreduced, reduction }): (&Value, Spread<'p>)| {
        let shard = match among(partitioning.devices(), CollectiveKind::AllReduce(reduction), &unreduced, mesh)? {
            Some(op) => emitter.retyped(Op::external(External::Collective(op), false), &[part], emitter.element(part)),
            None => part,
        };
        join(emitter, partitioning.devices(), shard, &splits, mesh)
    };
    shards.iter().zip(shardings).map(whole).collect()
}

/// A collective among the devices that differ only along `axes`. It is `None` if each group has just one device.
fn among(devices: Devices, kind: CollectiveKind, axes: &[MeshAxis<'_>], mesh: &Mesh<'_>) -> Result<Option<Collective>> {
    let groups = mesh.groups(axes)?;
    if groups[0].len() == 1 {
        return Ok(None);
    }
    ensure!(devices.replicas == 1, "replicas cannot be combined with `shard_map`");
    Ok(Some(Collective { kind, groups, channel: Some(1), global_ids: Some(true) }))
}

/// Crosses the boundary of a map as GSPMD spells it, where `sharding` is that of the global tensor.
pub(super) fn cross_tiling<'p>(
    emitter: &mut Emitter,
    partitioning: &mut Partitioning<'p>,
    node: &OpNode<'p>,
    sharding: &str,
    enters: bool,
) -> Result<Values> {
    partitioning.note_map();
    let [operand] = node.operands()?;
    ensure!(!sharding.contains("unreduced"), "`unreduced` is supported only in Shardy's shardings");
    let (splits, mesh) = tiling(sharding, emitter.shape(operand).rank()).ok_or_else(|| {
        Diagnostic::new("it needs automatic partitioning, which is not supported: let `jax.shard_map` cover every axis")
    })?;
    partitioning.check_devices(&mesh)?;
    Ok(smallvec![if enters {
        take_shard(emitter, operand, &splits, &mesh)?
    } else {
        join(emitter, partitioning.devices(), operand, &splits, &mesh)?
    }])
}

fn join(
    emitter: &mut Emitter,
    devices: Devices,
    mut shard: Value,
    splits: &DimensionSplits<'_>,
    mesh: &Mesh<'_>,
) -> Result<Value> {
    for (dimension, axes) in splits.iter().enumerate() {
        if let Some(op) = among(devices, CollectiveKind::AllGather, axes, mesh)? {
            let len = emitter.dim(shard, dimension)?.saturating_mul(op.groups[0].len());
            shard = expand::collective::along(emitter, op, shard, dimension, len)?;
        }
    }
    Ok(shard)
}

fn take_shard(emitter: &mut Emitter, global: Value, splits: &DimensionSplits<'_>, mesh: &Mesh<'_>) -> Result<Value> {
    ensure!(splits.len() == emitter.shape(global).rank(), "a sharding must have the rank of its tensor");
    let groups = splits.iter().map(|axes| mesh.groups(axes)).collect::<Result<Vec<_>>>()?;
    expand::collective::own_shard(emitter, global, &groups)
}
