//! Collectives, along any dimension and with any number of operands.

use super::ops::external;
use super::{Node, Translator};
use crate::diagnostic::Diagnostic;
use crate::import::Result;
use crate::import::sharding::Mesh;
use crate::import::syntax::Attribute;
use crate::ir::{Op, Value, Values, ensure};
use crate::ops::{Collective, CollectiveKind, External};
use crate::tensor::BinaryOp;

impl<'p> Translator<'p> {
    pub(super) fn collective(&mut self, node: &Node<'p>) -> Result<Values> {
        let kind = match node.operation.kind {
            "all_reduce" => CollectiveKind::AllReduce(self.reduction(node)?),
            "cross-replica-sum" => CollectiveKind::AllReduce(BinaryOp::Add),
            "reduce_scatter" => CollectiveKind::ReduceScatter(self.reduction(node)?),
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
        self.partitioning.communicates |= channel.is_some();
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
    pub(super) fn along(&mut self, op: Collective, operand: Value, dimension: usize, len: usize) -> Result<Value> {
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

    pub(super) fn mesh(&self, mesh: &'p Attribute<'p>) -> Result<&'p Mesh<'p>> {
        match mesh.text().and_then(|name| self.symbols.get(name)?.get("mesh")).unwrap_or(mesh) {
            Attribute::Mesh(mesh) => Ok(mesh),
            _ => Err(Diagnostic::new("its mesh is not defined")),
        }
    }

    /// The one operation that a collective's region applies to its two parameters. Annotations emit nothing.
    fn reduction(&mut self, node: &Node<'p>) -> Result<BinaryOp> {
        let block = self.block(node.region()?)?;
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
}
