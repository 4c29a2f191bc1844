//! Moves the indices of a nest's stores into a nest of their own, so that the targets are known before it runs.

use crate::plan::{Access, Affine, BufferId, Expr, Nest, NodeId, Store, StoreMode};
use crate::tensor::{Dims, Strides, row_major_strides};

/// Whether an index may depend on what the nest itself has stored. `overlap` says whether two slots share memory.
pub(super) fn follows_own_stores(nest: &Nest, index: NodeId, overlap: impl Fn(usize, usize) -> bool) -> bool {
    // With no ordered axis, every load sees what was there before the nest.
    if nest.ordered == 0 {
        return false;
    }
    let is_stored = |load: &Access| nest.stores.iter().any(|store| overlap(load.slot, store.target.slot));
    let mut nodes = nest.nodes.iter().zip(needed_by(nest, [index]));
    nodes.any(|(node, is_needed)| is_needed && matches!(&node.expr, Expr::Load(load) if is_stored(load)))
}

/// The extents of a nest, with 1 along the axes on which an index does not change.
pub(super) fn extents_of(nest: &Nest, index: NodeId) -> Dims {
    nest.extents.iter().zip(nest.axes_of(index)).map(|(&extent, varies)| if varies { extent } else { 1 }).collect()
}

/// Where each point of a nest finds an index with these extents, once it is staged.
pub(super) fn strides_of(extents: &[usize]) -> Strides {
    extents
        .iter()
        .zip(row_major_strides(extents))
        .map(|(&extent, stride)| if extent > 1 { stride } else { 0 })
        .collect()
}

/// Returns a nest that stores `index` in `staged`, from where `nest` now loads it.
pub(super) fn stage(nest: &mut Nest, buffers: &mut Vec<BufferId>, index: NodeId, staged: BufferId) -> Nest {
    let extents = extents_of(nest, index);
    let position = Affine { offset: 0, strides: strides_of(&extents) };
    let access = Access { slot: buffers.len(), position, indirect: Vec::new() };
    buffers.push(staged);
    let stores = vec![Store { target: access.clone(), value: index, mode: StoreMode::Assign }];
    let mut first = Nest { extents, ordered: 0, nodes: nest.nodes.clone(), stores };
    remove_unused_nodes(&mut first);
    nest.nodes[index.index()].expr = Expr::Load(access);
    first
}

pub(super) fn remove_unused_nodes(nest: &mut Nest) {
    let mut stored = Vec::new();
    nest.stores.iter().for_each(|store| store.for_each_operand(|operand| stored.push(operand)));
    let is_needed = needed_by(nest, stored);
    let mut renamed = Vec::new();
    for (mut node, is_needed) in std::mem::take(&mut nest.nodes).into_iter().zip(is_needed) {
        renamed.push(NodeId(nest.nodes.len() as u32));
        if is_needed {
            node.expr.map_operands(|operand| renamed[operand.index()]);
            nest.nodes.push(node);
        }
    }
    nest.stores.iter_mut().for_each(|store| store.map_operands(|operand| renamed[operand.index()]));
}

/// For each node, whether one of `roots` is computed from it.
fn needed_by(nest: &Nest, roots: impl IntoIterator<Item = NodeId>) -> Vec<bool> {
    let mut is_needed = vec![false; nest.nodes.len()];
    roots.into_iter().for_each(|root| is_needed[root.index()] = true);
    for (id, node) in nest.nodes.iter().enumerate().rev() {
        if is_needed[id] {
            node.expr.for_each_operand(|operand| is_needed[operand.index()] = true);
        }
    }
    is_needed
}
