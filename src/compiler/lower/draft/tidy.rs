//! Puts a nest in its plainest form.

use rustc_hash::FxHashMap;

use crate::plan::{Access, BufferId, Expr, Nest, Node, NodeId, StoreMode, View, Work};
use crate::tensor::{Shape, row_major_strides};

/// Drops unused and repeated nodes, merges axes, and numbers the slots from zero.
pub(in crate::compiler::lower) fn tidy(mut nest: Nest, buffer_in: impl Fn(usize) -> BufferId) -> Work {
    let mut is_used = vec![false; nest.nodes.len()];
    nest.stores.iter().for_each(|store| store.for_each_operand(|operand| is_used[operand.index()] = true));
    for (id, node) in nest.nodes.iter().enumerate().rev() {
        if is_used[id] {
            node.expr.for_each_operand(|operand| is_used[operand.index()] = true);
        }
    }

    let mut buffers: Vec<BufferId> = Vec::new();
    let mut slots = FxHashMap::default();
    let mut renumber = |access: &mut Access| {
        let buffer = buffer_in(access.slot);
        access.slot = *slots.entry(buffer).or_insert_with(|| {
            buffers.push(buffer);
            buffers.len() - 1
        });
    };
    let mut known: FxHashMap<Node, NodeId> = FxHashMap::default();
    let mut renamed = vec![NodeId(0); nest.nodes.len()];
    for (id, mut node) in std::mem::take(&mut nest.nodes).into_iter().enumerate().filter(|&(id, _)| is_used[id]) {
        node.expr.map_operands(|operand| renamed[operand.index()]);
        if let Expr::Load(access) = &mut node.expr {
            renumber(access);
        }
        renamed[id] = *known.entry(node).or_insert_with_key(|node| {
            nest.nodes.push(node.clone());
            NodeId(nest.nodes.len() as u32 - 1)
        });
    }
    for store in &mut nest.stores {
        store.map_operands(|operand| renamed[operand.index()]);
        renumber(&mut store.target);
    }
    merge_axes(&mut nest);
    Work::Nest { nest, buffers }
}

fn merge_axes(nest: &mut Nest) {
    for axis in (0..nest.extents.len()).rev() {
        let Some(&inner) = nest.extents.get(axis + 1).filter(|_| nest.extents[axis] != 1) else {
            if nest.extents[axis] == 1 {
                remove_axis(nest, axis);
            }
            continue;
        };
        if axis + 1 != nest.ordered
            && let Some(merged) = inner.checked_mul(nest.extents[axis])
            && nest.affines_mut().all(|position| position.strides[axis] == position.strides[axis + 1] * inner as i64)
        {
            nest.extents[axis + 1] = merged;
            remove_axis(nest, axis);
        }
    }
}

fn remove_axis(nest: &mut Nest, axis: usize) {
    nest.extents.remove(axis);
    nest.ordered -= usize::from(axis < nest.ordered);
    for position in nest.affines_mut() {
        position.strides.remove(axis);
    }
}

/// The copy that a nest amounts to, if it is one block of memory or a transposition.
pub(in crate::compiler::lower) fn as_copy(nest: &Nest, buffers: &[BufferId]) -> Option<Work> {
    let ([Node { element, expr: Expr::Load(load) }], [store]) = (&nest.nodes[..], &nest.stores[..]) else {
        return None;
    };
    let (from, to) = (&load.position, &store.target.position);
    let is_plain =
        store.mode == StoreMode::Assign && store.target.indirect.is_empty() && load.slot != store.target.slot;
    let is_worthwhile = match from.strides[..] {
        [] | [1] => true,
        [ref outer @ .., inner] => inner > 1 && outer.contains(&1) && outer.iter().all(|&stride| stride > 0),
    };
    if !is_plain || !is_worthwhile || to.strides != row_major_strides(&nest.extents) {
        return None;
    }
    let shape = Shape::new(*element, &nest.extents).ok()?;
    let view = |access: &Access| View {
        buffer: buffers[access.slot],
        shape: shape.clone(),
        offset: access.position.offset as usize,
        strides: access.position.strides.clone(),
    };
    Some(Work::Copy { source: view(load), target: view(&store.target) })
}
