//! `jax.shard_map`. Every device is given the global arguments, takes its shards, and gathers the global results.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::ops::external;
use super::{Node, Translator};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::sharding::{Axis, Mesh, Splits, tiling};
use crate::import::syntax::{Attribute, Operation, ValueId};
use crate::ir::{Op, Value, Values, ensure};
use crate::ops::{Collective, CollectiveKind, External};
use crate::tensor::{BinaryOp, ElementType, Scalar, Shape, Tensor};

/// What a program has said about its partitions.
#[derive(Default)]
pub(super) struct Partitioning<'p> {
    /// Whether a map has said what each partition does.
    has_map: bool,
    /// Whether a collective joins partitions, as in a program that was written for one of them.
    pub communicates: bool,
    /// Whether a partition asks which one it is.
    pub tells_devices_apart: bool,
    /// Whether any sharding gives a device less than a whole tensor.
    is_split: bool,
    /// The axes of the maps' meshes, and whether some map covers each.
    mapped_axes: BTreeMap<&'p str, bool>,
    /// GSPMD annotates a global tensor with its sharding before it enters a map.
    pub tilings: FxHashMap<ValueId, &'p str>,
}

/// How one of a map's tensors is spread over the axes that the map covers.
struct Spread<'p> {
    mesh: &'p Mesh<'p>,
    splits: Splits<'p>,
    /// The axes along which the devices' tensors add up to the global one.
    summed: Vec<Axis<'p>>,
}

impl<'p> Translator<'p> {
    /// Takes note of an attribute if it is a sharding.
    pub(super) fn note_sharding(&mut self, name: &str, value: &'p Attribute<'p>) {
        if matches!(name, "sharding" | "sdy.sharding" | "mhlo.sharding" | "in_shardings" | "out_shardings") {
            self.partitioning.is_split |= self.splits(value);
        }
    }

    fn splits(&self, sharding: &'p Attribute<'p>) -> bool {
        match sharding {
            Attribute::Unit => false,
            Attribute::Array(each) => each.iter().any(|sharding| self.splits(sharding)),
            Attribute::Sharding(sharding) => {
                let sizes = self.mesh(&sharding.mesh).map_or(&[][..], |mesh| &mesh.axes);
                let mut axes = sharding.dimensions.iter().flatten().chain(&sharding.unreduced);
                axes.any(|axis| !sizes.contains(&(axis.name, 1)))
            }
            other => other.text().is_none_or(|text| text.contains("devices") || text.contains("unreduced")),
        }
    }

    /// Refuses a program that leaves it to XLA to say what each partition does.
    pub(super) fn settle_partitioning(&mut self, module: &Operation<'_>) {
        let Partitioning { has_map, communicates, tells_devices_apart, is_split, .. } = self.partitioning;
        let partitions = self.devices.partitions;
        let cause = match self.partitioning.mapped_axes.iter().find(|(_, is_manual)| !**is_manual) {
            Some((axis, _)) => format!("no map covers the axis \"{axis}\" of its mesh"),
            None if partitions <= 1 || has_map || communicates && !is_split => return,
            None if communicates => "it has collectives, but no map that gives each device its shard".to_owned(),
            None if is_split || tells_devices_apart => {
                format!("it is for {partitions} devices but does not say what each does")
            }
            None => {
                // Every partition would compute the same, so one is enough.
                self.devices.partitions = 1;
                return;
            }
        };
        self.emitter.place = self.place(module);
        self.fault(Diagnostic::new(format!(
            "the program needs automatic partitioning, which is not supported: {cause}. \
             Write the parallel part with `jax.shard_map` over every axis, or export for one device"
        )));
    }

    pub(super) fn manual_computation(&mut self, node: &Node<'p>) -> Result<Values> {
        let shards = self.take_shards(node, &node.operands)?;
        let results = self.inline(node.region()?, &shards)?;
        self.join_shards(node, &results)
    }

    /// How each of `count` tensors is spread.
    fn shardings(&mut self, node: &Node<'p>, name: &str, count: usize) -> Result<Vec<Spread<'p>>> {
        self.partitioning.has_map = true;
        let listed = |name| node.optional(name, Attribute::list).map(Option::unwrap_or_default);
        let (shardings, manual_axes) = (listed(name)?, listed("manual_axes")?);
        // Tokens have shardings too, and come first.
        let tokens =
            shardings.len().checked_sub(count).ok_or_else(|| Diagnostic::new(format!("`{name}` is too short")))?;
        let check = |sharding: &'p Attribute<'p>| {
            let Attribute::Sharding(sharding) = sharding else {
                return Err(Diagnostic::new(format!("`{name}` must hold shardings")));
            };
            let mesh = self.mesh(&sharding.mesh)?;
            let is_manual = |axis| manual_axes.iter().any(|manual| manual.text() == Some(axis));
            for &(axis, size) in &mesh.axes {
                *self.partitioning.mapped_axes.entry(axis).or_default() |= size == 1 || is_manual(axis);
            }
            self.check_devices(mesh)?;
            // The other axes belong to a map inside this one.
            let own = |axes: &Vec<Axis<'p>>| axes.iter().copied().filter(|axis| is_manual(axis.name)).collect();
            let (splits, summed): (_, Vec<_>) =
                (sharding.dimensions.iter().map(own).collect(), own(&sharding.unreduced));
            ensure!(
                summed.is_empty() || sharding.is_sum && name == "out_shardings",
                "`{name}` has `unreduced` axes, which are supported only for partial sums that leave a map: \
                 reduce them in the map that makes them"
            );
            Ok(Spread { mesh, splits, summed })
        };
        shardings[tokens..].iter().map(check).collect()
    }

    /// Each device's own part of global tensors.
    pub(super) fn take_shards(&mut self, node: &Node<'p>, globals: &[Value]) -> Result<Values> {
        let shardings = self.shardings(node, "in_shardings", globals.len())?;
        globals
            .iter()
            .zip(shardings)
            .map(|(&global, spread)| self.take_shard(global, &spread.splits, spread.mesh))
            .collect()
    }

    /// The global tensors that all devices' shards make up.
    pub(super) fn join_shards(&mut self, node: &Node<'p>, shards: &[Value]) -> Result<Values> {
        let shardings = self.shardings(node, "out_shardings", shards.len())?;
        let whole = |(&shard, Spread { mesh, splits, summed }): (&Value, Spread<'p>)| {
            let sum = self.sum_over(shard, &summed, mesh)?;
            self.join(sum, &splits, mesh)
        };
        shards.iter().zip(shardings).map(whole).collect()
    }

    fn sum_over(&mut self, part: Value, axes: &[Axis<'_>], mesh: &Mesh<'_>) -> Result<Value> {
        let Some(op) = self.among(CollectiveKind::AllReduce(BinaryOp::Add), axes, mesh)? else { return Ok(part) };
        Ok(self.emitter.retyped(external(External::Collective(op), false), &[part], self.emitter.element(part)))
    }

    /// A collective of the devices that differ only along `axes`, unless each is alone.
    fn among(&self, kind: CollectiveKind, axes: &[Axis<'_>], mesh: &Mesh<'_>) -> Result<Option<Collective>> {
        let groups = mesh.groups(axes)?;
        if groups[0].len() == 1 {
            return Ok(None);
        }
        ensure!(self.devices.replicas == 1, "replicas cannot be combined with `shard_map`");
        Ok(Some(Collective { kind, groups, channel: Some(1), global_ids: Some(true) }))
    }

    /// Crosses the boundary of a map as GSPMD spells it, where `sharding` is that of the global tensor.
    pub(super) fn cross_tiling(&mut self, node: &Node<'p>, sharding: &str, enters: bool) -> Result<Values> {
        self.partitioning.has_map = true;
        let [operand] = node.operands()?;
        ensure!(!sharding.contains("unreduced"), "`unreduced` is supported only in Shardy's shardings");
        let (splits, mesh) = tiling(sharding, self.emitter.shape(operand).rank()).ok_or_else(|| {
            Diagnostic::new(
                "it needs automatic partitioning, which is not supported: let `jax.shard_map` cover every axis",
            )
        })?;
        self.check_devices(&mesh)?;
        Ok(smallvec![if enters {
            self.take_shard(operand, &splits, &mesh)?
        } else {
            self.join(operand, &splits, &mesh)?
        }])
    }

    fn check_devices(&self, mesh: &Mesh<'_>) -> Result<()> {
        let (devices, partitions) = (mesh.devices()?.len(), self.devices.partitions);
        ensure!(
            devices == partitions || mesh.axes.is_empty(),
            "its mesh has {devices} devices, but the program has {partitions}"
        );
        Ok(())
    }

    fn take_shard(&mut self, global: Value, splits: &Splits<'_>, mesh: &Mesh<'_>) -> Result<Value> {
        let (mut dims, mut operands) = (self.emitter.dims(global), vec![global]);
        ensure!(splits.len() == dims.len(), "a sharding must have the rank of its tensor");
        for (len, axes) in dims.iter_mut().zip(splits) {
            operands.push(self.shard_start(mesh, axes, len)?);
        }
        if self.emitter.shape(global).dims() == &dims[..] {
            Ok(global)
        } else {
            self.emitter.resized(Op::DynamicSlice, &operands, &dims)
        }
    }

    /// Where this device's shard starts in a dimension. `len` becomes the shard's.
    fn shard_start(&mut self, mesh: &Mesh<'_>, axes: &[Axis<'_>], len: &mut usize) -> Result<Value> {
        let groups = mesh.groups(axes)?;
        let count = groups[0].len();
        if count == 1 {
            return self.emitter.splat(Scalar::zero(ElementType::I64), &[]);
        }
        ensure!(len.is_multiple_of(count), "{len} cannot be split among {count} devices");
        *len /= count;
        let mut starts = vec![0i64; groups.len() * count];
        for (position, &device) in groups.iter().flat_map(|group| group.iter().enumerate()) {
            starts[device as usize] = (position * *len) as i64;
        }
        let table = Tensor::from_slice(&[starts.len()], &starts)?;
        let shape = table.shape().clone();
        let table = self.emitter.one(Op::Constant(Arc::new(table)), &[], shape);
        let device = self.emitter.one(external(External::PartitionId, false), &[], Shape::scalar(ElementType::U32));
        let start = self.emitter.resized(Op::DynamicSlice, &[table, device], &[1])?;
        self.emitter.reshape(start, &[])
    }

    fn join(&mut self, mut shard: Value, splits: &Splits<'_>, mesh: &Mesh<'_>) -> Result<Value> {
        for (dimension, axes) in splits.iter().enumerate() {
            if let Some(op) = self.among(CollectiveKind::AllGather, axes, mesh)? {
                let len = self.emitter.dim(shard, dimension)?.saturating_mul(op.groups[0].len());
                shard = self.along(op, shard, dimension, len)?;
            }
        }
        Ok(shard)
    }
}
