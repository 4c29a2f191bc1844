//! Collectives, and `shard_map`, in which every device is given the global arguments and gets the global results.

use std::sync::Arc;

use super::ops::external;
use super::{Node, Translator};
use crate::import::Result;
use crate::import::sharding::{Axis, Mesh};
use crate::import::syntax::{Attribute, Operation};
use crate::ir::{Op, Value, Values, ensure};
use crate::plan::{Collective, CollectiveKind, Diagnostic, External};
use crate::tensor::{BinaryOp, ElementType, Scalar, Shape, Tensor};

/// For each dimension of a tensor, the axes that one map splits it along.
type Splits<'p> = Vec<Vec<Axis<'p>>>;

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

    pub(super) fn collective(&mut self, node: &Node<'p>) -> Result<Values> {
        let kind = match node.operation.kind {
            "all_reduce" => CollectiveKind::AllReduce(reduction(node)?),
            "cross-replica-sum" => CollectiveKind::AllReduce(BinaryOp::Add),
            "reduce_scatter" => CollectiveKind::ReduceScatter(reduction(node)?),
            "all_gather" => CollectiveKind::AllGather,
            "all_to_all" => CollectiveKind::AllToAll,
            "collective_permute" => CollectiveKind::Permute,
            _ => CollectiveKind::Broadcast,
        };
        let has_modes =
            matches!(kind, CollectiveKind::AllReduce(_) | CollectiveKind::ReduceScatter(_) | CollectiveKind::AllGather);
        let channel =
            Some(node.integer_or("handle", node.integer_or("channel_id", 0)?)?).filter(|&channel| channel > 0);
        let groups =
            self.groups(node, if kind == CollectiveKind::Permute { "source_target_pairs" } else { "replica_groups" })?;
        let op = Collective {
            kind,
            groups,
            channel,
            global_ids: has_modes.then(|| node.flag("use_global_device_ids")).transpose()?,
        };
        ensure!(!node.flag("has_dynamic_root")?, "a root that is chosen at run time is not supported");
        // A program that communicates between partitions has been partitioned already.
        self.is_partitioned |= channel.is_some();
        ensure!(node.operands.len() == node.shapes.len(), "it has one result for each operand");
        let mut results = Values::new();
        for (&operand, shape) in node.operands.iter().zip(&node.shapes) {
            let operand = self.emitter.convert(operand, shape.element_type());
            let dimension = match kind {
                CollectiveKind::AllGather => node.natural("all_gather_dim")?,
                CollectiveKind::ReduceScatter(_) => node.natural("scatter_dimension")?,
                CollectiveKind::AllToAll => {
                    results.push(self.all_to_all(node, &op, operand)?);
                    continue;
                }
                _ => {
                    results.push(self.emitter.one(
                        external(External::Collective(op.clone()), false),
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
            results.push(self.along(op.clone(), operand, dimension, *len)?);
        }
        Ok(results)
    }

    /// Applies a collective along any dimension, whose size becomes `len`.
    fn along(&mut self, op: Collective, operand: Value, dimension: usize, len: usize) -> Result<Value> {
        let moved = self.emitter.move_dimension(operand, dimension, 0)?;
        let mut dims = self.emitter.dims(moved);
        dims[0] = len;
        let result = self.emitter.resized(external(External::Collective(op), false), &[moved], &dims)?;
        self.emitter.move_dimension(result, 0, dimension)
    }

    fn all_to_all(&mut self, node: &Node<'p>, op: &Collective, operand: Value) -> Result<Value> {
        let (split, concat) = (node.natural("split_dimension")?, node.natural("concat_dimension")?);
        let everyone = if op.channel.is_some() { self.devices.partitions } else { self.devices.replicas };
        let (count, len) = (op.groups.first().map_or(everyone, Vec::len), self.emitter.dim(operand, split)?);
        ensure!(
            node.integer_or("split_count", count as i64)? == count as i64,
            "`split_count` must be the size of a group, {count}"
        );
        ensure!(count > 0 && len % count == 0, "{len} cannot be split among {count} devices");
        self.emitter.dim(operand, concat)?;
        let mut dims = self.emitter.dims(operand);
        dims[split] /= count;
        let parts = self.emitter.reshape(operand, &[&dims[..split], &[count], &dims[split..]].concat())?;
        let parts = self.emitter.move_dimension(parts, split, 0)?;
        let received = self.along(op.clone(), parts, 0, count)?;
        let received = self.emitter.move_dimension(received, 0, concat)?;
        dims[concat] = dims[concat].saturating_mul(count);
        self.emitter.reshape(received, &dims)
    }

    fn groups(&self, node: &Node<'p>, name: &str) -> Result<Vec<Vec<u32>>> {
        let rows = match node.operation.get(name) {
            Some(Attribute::MeshGroups(groups)) => return self.mesh(&groups.mesh)?.groups(&groups.axes),
            Some(Attribute::Dense(shape, _)) if shape.rank() == 2 => {
                node.integers(name)?.chunks(shape.dims()[1].max(1)).map(Into::into).collect()
            }
            _ => node
                .optional(name, |rows| rows.items().iter().map(Attribute::integers).collect::<Option<Vec<_>>>())?
                .unwrap_or_default(),
        };
        // Groups of different sizes are padded with −1.
        let ids =
            |row: &[i64]| row.iter().filter(|&&id| id != -1).map(|&id| u32::try_from(id).unwrap_or(u32::MAX)).collect();
        Ok(rows.iter().map(|row| ids(row)).collect())
    }

    fn mesh(&self, mesh: &'p Attribute<'p>) -> Result<&'p Mesh<'p>> {
        match mesh.text().and_then(|name| self.symbols.get(name)?.get("mesh")).unwrap_or(mesh) {
            Attribute::Mesh(mesh) => Ok(mesh),
            _ => Err(Diagnostic::new("its mesh is not defined")),
        }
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
            let (devices, partitions) = (mesh.devices()?.len(), self.devices.partitions);
            ensure!(
                devices == partitions || mesh.axes.is_empty(),
                "its mesh has {devices} devices, but the program has {partitions}"
            );
            // The other axes belong to a map inside this one.
            let own = |axes: &Vec<Axis<'p>>| axes.iter().copied().filter(|axis| is_manual(axis.name)).collect();
            Ok((sharding.dimensions.iter().map(own).collect(), mesh))
        };
        listed(name)[tokens..].iter().map(check).collect()
    }

    /// Each device's own part of global tensors.
    pub(super) fn take_shards(&mut self, node: &Node<'p>, globals: &[Value]) -> Result<Values> {
        let mut shards = Values::new();
        for (&global, (splits, mesh)) in globals.iter().zip(self.shardings(node, "in_shardings", globals.len())?) {
            let mut dims = self.emitter.dims(global);
            ensure!(splits.len() == dims.len(), "a sharding must have the rank of its tensor");
            let mut operands = vec![global];
            for (len, axes) in dims.iter_mut().zip(&splits) {
                operands.push(self.shard_start(mesh, axes, len)?);
            }
            let is_whole = self.emitter.shape(global).dims() == &dims[..];
            shards.push(if is_whole { global } else { self.emitter.resized(Op::DynamicSlice, &operands, &dims)? });
        }
        Ok(shards)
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

    /// The global tensors that all devices' shards make up.
    pub(super) fn join_shards(&mut self, node: &Node<'p>, shards: &[Value]) -> Result<Values> {
        let mut globals = Values::from_slice(shards);
        for (global, (splits, mesh)) in globals.iter_mut().zip(self.shardings(node, "out_shardings", shards.len())?) {
            for (dimension, axes) in splits.iter().enumerate() {
                let groups = mesh.groups(axes)?;
                if let count @ 2.. = groups[0].len() {
                    ensure!(self.devices.replicas == 1, "replicas cannot be combined with `shard_map`");
                    let len = self.emitter.dim(*global, dimension)?.saturating_mul(count);
                    let op = Collective {
                        kind: CollectiveKind::AllGather,
                        groups,
                        channel: Some(1),
                        global_ids: Some(true),
                    };
                    *global = self.along(op, *global, dimension, len)?;
                }
            }
        }
        Ok(globals)
    }
}

/// The one operation that a collective's region applies to its two parameters.
fn reduction(node: &Node<'_>) -> Result<BinaryOp> {
    let region = node.region()?;
    let applied = match (&region.parameters[..], &region.operations[..]) {
        (&[(a, _), (b, _)], [op, ending]) if ending.operands.iter().copied().eq(op.results.clone()) => {
            super::elementwise::binary_op(op.kind).filter(|_| op.operands[..] == [a, b] || op.operands[..] == [b, a])
        }
        _ => None,
    };
    let refusal = "its region must be one addition, multiplication, minimum, maximum, and, or, or xor";
    applied.filter(|op| op.is_reduction()).ok_or_else(|| Diagnostic::new(refusal))
}
