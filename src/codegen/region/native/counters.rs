//! Finds the integers that every trip of a loop moves by the same amount.

use rustc_hash::FxHashMap;

use super::Translator;
use super::strategy::Strategy;
use crate::plan::{Access, BufferId, Expr, Nest, NodeId, Step, StoreMode};
use crate::tensor::{BinaryOp, ElementType};

/// What a buffer of one integer held when the trip began, plus a constant.
type Shifted = (BufferId, i128);

/// The buffers that the trip has written so far. `None` for anything but a [`Shifted`].
type Contents = FxHashMap<BufferId, Option<Shifted>>;

impl Translator<'_, '_> {
    /// The step of each buffer that counts the trips of a body.
    pub(super) fn counters(&self, body: &[Step]) -> FxHashMap<BufferId, i128> {
        let mut contents = Contents::default();
        for Step { work, .. } in body {
            match Strategy::of(work, self.fuses) {
                Strategy::Unrolled(nest, buffers) if nest.points() == 1 => self.follow(&nest, &buffers, &mut contents),
                _ => work.for_each_use(&mut |used| _ = used.writes.then(|| contents.insert(used.buffer, None))),
            }
        }
        let step = |(buffer, end): (BufferId, Option<Shifted>)| end.filter(|&(start, _)| start == buffer);
        contents.into_iter().filter_map(step).collect()
    }

    fn follow(&self, nest: &Nest, buffers: &[BufferId], contents: &mut Contents) {
        let is_one_integer = |access: &Access, element: ElementType| {
            element.is_integer()
                && access.indirect.is_empty()
                && self.traits[&buffers[access.slot]].cells == Some((element, 1))
        };
        let constant = |node: NodeId| match nest.nodes[node.index()].expr {
            Expr::Constant(scalar) => scalar.integer(),
            _ => None,
        };
        let mut nodes: Vec<Option<Shifted>> = Vec::with_capacity(nest.nodes.len());
        for node in &nest.nodes {
            let shifted = |from: NodeId, by: Option<i128>| {
                nodes[from.index()].and_then(|(start, so_far)| Some((start, so_far.checked_add(by?)?)))
            };
            nodes.push(match node.expr {
                Expr::Load(ref access) if is_one_integer(access, node.element) => {
                    let buffer = buffers[access.slot];
                    contents.get(&buffer).copied().unwrap_or(Some((buffer, 0)))
                }
                Expr::Binary(BinaryOp::Add, a, b) => shifted(a, constant(b)).or(shifted(b, constant(a))),
                Expr::Binary(BinaryOp::Subtract, a, b) => shifted(a, constant(b).map(|by| -by)),
                _ => None,
            });
        }
        for store in &nest.stores {
            let is_plain =
                store.mode == StoreMode::Assign && is_one_integer(&store.target, nest.element_of(store.value));
            contents.insert(buffers[store.target.slot], nodes[store.value.index()].filter(|_| is_plain));
        }
    }
}
