//! `jax.shard_map`. Every device is given the global arguments, takes its shards, and gathers the global results.

use std::sync::Arc;

use smallvec::smallvec;

use super::ops::external;
use super::{Node, Translator};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::sharding::{Axis, Mesh, Splits, tiling};
use crate::import::syntax::{Attribute, Operation};
use crate::ir::{Op, Value, Values, ensure};
use crate::ops::{Collective, CollectiveKind, External};
use crate::tensor::{ElementType, Scalar, Shape, Tensor};

impl<'p> Translator<'p> {
    pub(super) fn check_partitioning(&mut self, module: &Operation<'_>) {
        let partitions = self.devices.partitions;
        let cause = match self.mapped_axes.iter().find(|(_, is_manual)| !**is_manual) {
            Some((axis, _)) => format!("no map covers the axis \"{axis}\" of its mesh"),
            None if partitions == 1 || self.is_partitioned => return,
            None => format!("it is for {partitions} devices but does not say what each does"),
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

    /// The splits of each of `count` tensors, with its mesh.
    fn shardings(&mut self, node: &Node<'p>, name: &str, count: usize) -> Result<Vec<(Splits<'p>, &'p Mesh<'p>)>> {
        self.is_partitioned = true;
        let listed = |name| node.operation.get(name).map_or(&[][..], Attribute::items);
        // Tokens have shardings too, and come first.
        let tokens =
            listed(name).len().checked_sub(count).ok_or_else(|| Diagnostic::new(format!("`{name}` is too short")))?;
        let check = |sharding: &'p Attribute<'p>| {
            let Attribute::Sharding(sharding) = sharding else {
                return Err(Diagnostic::new(format!("`{name}` must hold shardings")));
            };
            let mesh = self.mesh(&sharding.mesh)?;
            let is_manual = |axis| listed("manual_axes").iter().any(|manual| manual.text() == Some(axis));
            for &(axis, size) in &mesh.axes {
                *self.mapped_axes.entry(axis).or_default() |= size == 1 || is_manual(axis);
            }
            self.check_devices(mesh)?;
            // The other axes belong to a map inside this one.
            let own = |axes: &Vec<Axis<'p>>| axes.iter().copied().filter(|axis| is_manual(axis.name)).collect();
            Ok((sharding.dimensions.iter().map(own).collect(), mesh))
        };
        listed(name)[tokens..].iter().map(check).collect()
    }

    /// Each device's own part of global tensors.
    pub(super) fn take_shards(&mut self, node: &Node<'p>, globals: &[Value]) -> Result<Values> {
        let shardings = self.shardings(node, "in_shardings", globals.len())?;
        globals.iter().zip(shardings).map(|(&global, (splits, mesh))| self.take_shard(global, &splits, mesh)).collect()
    }

    /// The global tensors that all devices' shards make up.
    pub(super) fn join_shards(&mut self, node: &Node<'p>, shards: &[Value]) -> Result<Values> {
        let shardings = self.shardings(node, "out_shardings", shards.len())?;
        shards.iter().zip(shardings).map(|(&shard, (splits, mesh))| self.join(shard, &splits, mesh)).collect()
    }

    /// Crosses the boundary of a map as GSPMD spells it, where `sharding` is that of the global tensor.
    pub(super) fn cross_tiling(&mut self, node: &Node<'p>, sharding: &str, enters: bool) -> Result<Values> {
        self.is_partitioned = true;
        let [operand] = node.operands()?;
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
            let groups = mesh.groups(axes)?;
            if let count @ 2.. = groups[0].len() {
                ensure!(self.devices.replicas == 1, "replicas cannot be combined with `shard_map`");
                let len = self.emitter.dim(shard, dimension)?.saturating_mul(count);
                let op =
                    Collective { kind: CollectiveKind::AllGather, groups, channel: Some(1), global_ids: Some(true) };
                shard = self.along(op, shard, dimension, len)?;
            }
        }
        Ok(shard)
    }
}
